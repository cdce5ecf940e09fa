"""Any input to `translate` or the table loader gives a result or a ValueError."""

import ast
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from unisample import tables
from unisample.cli.terminal import table_lines
from unisample.tables import reference
from unisample.tables.schema import PYTHON_COLUMNS

ROUNDS = 120
VALUES = [
    *("0", "-1", "1e999", "10**400", "2j", "None", "True", "...", "'a'", "b''", "f'{x}'", "x"),
    *("[]", "()", "{}", "[*x]", "{**x}", "*x", "**x", "lambda: 0", "(y := 1)", "slice()"),
    *("length()", "sizes(1, 2)", "x[0]", "a if b else c", "torch.half", "Normal(1)", "x.batch(2)"),
]


def calls():
    for table in tables.load_all().values():
        for column, api in table.api.items():
            if column in PYTHON_COLUMNS:
                names = [s.name for s in table.spellings(column).values() if s.name]
                yield api.name, [name for name in names if name.isidentifier()]


def test_translate():
    rng, known, translated = random.Random(0), list(calls()), 0
    for _ in range(ROUNDS):
        name, keys = rng.choice(known)
        chosen = rng.sample(keys[1:], min(rng.randrange(3), len(keys[1:])))
        arguments = [rng.choice(VALUES) for _ in range(rng.choice((0, 1, 1, 1, 2)))]
        arguments += [f"{key}={rng.choice(VALUES)}" for key in chosen]
        with suppress(ValueError):
            result = tables.translate(f"{name}({', '.join(arguments)})", rng.choice(PYTHON_COLUMNS))
            ast.parse(result.call)
            translated += 1
    assert translated > ROUNDS / 20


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
            assert list(table_lines(table))
            assert reference.markdown([table])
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
