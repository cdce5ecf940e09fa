"""Conformance: every test here is generated from compat_tables/."""

import builtins
import importlib
import inspect
import pkgutil
from pathlib import Path

import grain
import mindspore.dataset as ds
import numpy as np
import pytest
from mindspore.dataset import dataloader
from torch.utils.data import DataLoader

import unisample as us
from tests.reading import flat, items
from unisample import tables
from unisample.adapters import jax, mindspore, torch

TABLES = tables.load_all()


def through_generator_dataset(sampler, source):
    rows = ds.GeneratorDataset([np.array(row) for row in source], ["row"], sampler=sampler)
    return rows.create_tuple_iterator(num_epochs=1)


def through_mindspore_adapter(sampler, source):
    if len(sampler):
        return through_generator_dataset(mindspore.as_sampler(sampler), source)
    return mindspore.as_dataset(us.Loader(source, 2, sampler=sampler))


# How a sampler of each column is run in its own loader; ours runs in all of them.
ROUTES = {
    "torch": {"DataLoader": lambda s, source: DataLoader(source, sampler=s)},
    "mindspore": {"GeneratorDataset": through_generator_dataset},
    "mindspore_dataloader": {
        "DataLoader": lambda s, source: dataloader.DataLoader(source, sampler=s)
    },
    "jax": {"Grain": lambda s, source: grain.DataLoader(data_source=source, sampler=s)},
    "unisample": {
        "torch": lambda s, source: DataLoader(source, sampler=torch.as_sampler(s)),
        "mindspore": through_mindspore_adapter,
        "jax": lambda s, source: jax.batches(us.Loader(source, 2, sampler=s)),
    },
}

COLUMNS = [
    pytest.param(table, column, id=f"{table.concept}-{column}")
    for table in TABLES.values()
    for column in table.api
]
CASES = [
    pytest.param(
        table.api[column], case, outcome, route, id=f"{table.concept}-{case.id}-{column}-{name}"
    )
    for table in TABLES.values()
    for case in table.cases
    for column, outcome in case.columns.items()
    for name, route in ROUTES[column].items()
]


@pytest.mark.parametrize(("table", "column"), COLUMNS)
def test_signature_and_version(table, column):
    api = table.api[column]
    installed = [
        (position, found.name, None if found.default is found.empty else repr(found.default))
        for position, found in enumerate(inspect.signature(resolve(api)).parameters.values())
    ]
    spellings = [row.columns[column] for row in table.parameters if column in row.columns]
    assert sorted((s.position, s.name, s.default) for s in spellings if s.name) == installed
    package = importlib.import_module(api.name.partition(".")[0])
    assert package.__version__.partition("+")[0] == api.verified


@pytest.mark.parametrize(("api", "case", "outcome", "route"), CASES)
def test_case(api, case, outcome, route):
    source = list(range(case.rows))

    def run():
        names = {"api": resolve(api), "source": source, "numpy": np}
        return flat(items(route(eval(f"api({outcome.arguments})", names), source)))

    if outcome.error is None:
        assert run() == outcome.result
    else:
        with pytest.raises(getattr(builtins, outcome.error)):
            run()


def resolve(api):
    return pkgutil.resolve_name(api.name)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rows = 4", 'rows = "4"', r"cases\[0\]\.rows"),
        ("position = 1,", "place = 1,", "unknown field `place`"),
        ("silent = true\nsafe", "silent = true\n# safe", "needs `safe`"),
        ('"source", result = []', '"source"', "exactly one of result and error"),
        ("\njax = {", "\n# jax = {", "'jax' is used"),
        ("format = 1", "format = ", "line 1"),
    ],
)
def test_a_broken_table_names_file_and_key(tmp_path, old, new, message):
    text = (Path(__file__).parents[1] / "compat_tables/sequential_sampler.toml").read_text()
    (tmp_path / "mine.toml").write_text(text.replace(old, new))
    with pytest.raises(ValueError, match=rf"mine\.toml: .*{message}"):
        tables.load(tmp_path / "mine.toml")
