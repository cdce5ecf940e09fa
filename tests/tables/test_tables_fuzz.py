"""Every valid call translates, and a damaged table gives a result or a ValueError."""

import ast
import itertools
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from unisample import tables
from unisample.cli.answers import answer_lines
from unisample.tables import page, reference
from unisample.tables.files import Shelf
from unisample.tables.schema import PYTHON_COLUMNS
from unisample.tables.search import search

ROUNDS = 120
TABLES = tables.load_all()
VALUES = [
    *("0", "-1", "1e999", "10**400", "2j", "None", "True", "...", "'a'", "b''", "f'{x}'", "x"),
    *("[]", "()", "{}", "[*x]", "{**x}", "lambda: 0", "(y := 1)", "slice()"),
    *("length()", "sizes(1, 2)", "x[0]", "a if b else c", "torch.half", "Normal(1)", "x.batch(2)"),
]


def call_of(table, column, value_for, optional=()):
    """A call with every required argument, and with the `optional` ones that it has."""
    api, positional, keywords = table.api[column], {}, []
    for id, spelling in table.spellings(column).items():
        if spelling.name and spelling.name.isidentifier():
            if spelling.default is None and spelling.position is not None:
                positional[spelling.position] = value_for(spelling.name)
            elif spelling.default is None or id in optional:
                keywords.append(f"{spelling.name}={value_for(spelling.name)}")
    name, arguments = api.name, [positional[place] for place in sorted(positional)] + keywords
    if api.form == "method":
        name, arguments = f"dataset.{name.rpartition('.')[2]}", arguments[1:]
    return name if api.form == "value" else f"{name}({', '.join(arguments)})"


def directions(table):
    return list(itertools.permutations([c for c in table.api if c in PYTHON_COLUMNS], 2))


@pytest.mark.parametrize("concept", [name for name in TABLES if directions(TABLES[name])])
@pytest.mark.slow
def test_every_valid_call_translates_whatever_its_arguments(concept):
    table = TABLES[concept]
    rng, ids = random.Random(concept), [row.id for row in table.parameters]
    for source, target in directions(table):
        calls = [call_of(table, source, str)] + [
            call_of(table, source, lambda _: rng.choice(VALUES), rng.sample(ids, min(len(ids), 2)))
            for _ in range(3)
        ]
        for call in calls:
            result = tables.translate(call, target, source=source)
            ast.parse(result.call)
            assert TABLES[result.concept].api[target].name.rpartition(".")[2] in result.call, call
            assert result.exact or result.notes, call


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("*x", "write the arguments out"),
        ("w, **x", "write the arguments out"),
        ("", "needs the argument tensor"),
        ("w, 1, 2, g, 4", "takes 4 positional arguments, got 5"),
        ("w, tensor=w", "two values for tensor"),
        ("w, sigma=1", "no parameter 'sigma'"),
        ("w, ,", "not one Python expression"),
    ],
)
def test_an_invalid_call_is_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        tables.translate(f"torch.nn.init.normal_({arguments})", "jax")


@pytest.mark.parametrize("concept", ["init_normal", "take"])
def test_loader(concept, tmp_path):
    rng, loaded = random.Random(0), 0
    text = (Path(tables.__file__).parents[1] / f"compat_tables/{concept}.toml").read_text()
    spots = [found.span(1) for found in re.finditer(r'= ("[^"]*"|\w+)', text)]
    for _ in range(ROUNDS):
        start, stop = rng.choice(spots)
        value = rng.choice(
            [*(f'"{v}"' for v in VALUES), '""', "-1", "nan", "[]", "{}", "1979-05-27"]
        )
        (tmp_path / "t.toml").write_text(text[:start] + value + text[stop:])
        with suppress(ValueError):
            table = tables.load(tmp_path / "t.toml")
            loaded += 1
            assert reference.markdown([table])
            assert page.html([table])
            assert list(answer_lines(search(concept, Shelf(tmp_path)), None, "jax", whole=True))
            for call in ("torch.nn.init.normal_(w, 1)", "Normal(2)", "d.take(2)"):
                for to in ("torch", "jax", "mindspore", "unisample"):
                    with suppress(ValueError):
                        ast.parse(tables.translate(call, to, tables=tmp_path).call)
    assert loaded > ROUNDS / 10


@pytest.mark.parametrize(
    ("call", "to", "expected"),
    [
        (
            "initializer(Normal(0.5), (2, 3), ms.half)",
            "torch",
            "torch.nn.init.normal_(torch.empty((2, 3), dtype=torch.float16), std=0.5)",
        ),
        ("initializer('ones', 3)", "unisample", "unisample.init.ones(3)"),
        ("initializer(2, w.shape)", "jax", "jax.nn.initializers.constant(2)(key, w.shape)"),
    ],
)
def test_mindspores_initializer_call(call, to, expected):
    assert tables.translate(call, to)[:2] == (expected, True)
