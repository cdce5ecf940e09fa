"""The tables as files, and what they cover."""

import inspect
from pathlib import Path

import jax.nn.initializers
import mindspore.common.initializer
import mindspore.dataset.dataloader
import pytest
import torch

from unisample import tables

TABLES = tables.load_all()
TEXT = (Path(__file__).parents[2] / "compat_tables/sequential_sampler.toml").read_text()
APIS = [api for table in TABLES.values() for api in table.api.values()]


def public(module):
    names = getattr(module, "__all__", dir(module))
    return [name for name in names if not name.startswith("_") and callable(getattr(module, name))]


@pytest.mark.parametrize(
    ("module", "ending"),
    [
        (torch.nn.init, ""),
        (mindspore.common.initializer, ""),
        (jax.nn.initializers, ""),
        (torch.utils.data, "Sampler"),
        (torch.utils.data, "Dataset"),
        (mindspore.dataset, "Sampler"),
        (mindspore.dataset.dataloader, ""),
    ],
    ids=lambda value: getattr(value, "__name__", value),
)
def test_every_public_name_has_a_table(module, ending):
    wanted = {f"{module.__name__}.{name}" for name in public(module) if name.endswith(ending)}
    assert wanted
    assert wanted - {name for api in APIS for name in (api.name, *api.aliases)} == set()


def test_every_mindspore_string_alias_has_a_table():
    known = inspect.getattr_static(mindspore.common.initializer, "_INITIALIZER_ALIAS")
    assert {string for api in APIS for string in api.strings} == set(known)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("rows = 4", 'rows = "4"', r"cases\[0\]\.rows"),
        ("position = 1,", "place = 1,", r"unknown field `place` - at `\$\.parameters"),
        ("silent = true\nsafe", "silent = true\n# safe", "needs `safe`"),
        (", result = [] }", " }", "exactly one of result, error"),
        ("\njax = {", "\n# jax = {", "'jax' is used"),
        ("\njax = {", "\nkeras = {", "'keras'"),
        ('"renamed"', '"same"', "is not 'same'"),
        ('id = "empty"', 'id = "window"', "two of the `cases` have the id 'window'"),
        ("format = 1", "format = ", "line 1"),
        ("format = 1", "format = 2", r"\$\.format"),
        ("format = 1", "format = 1\n" + "#" * 2**20, "at most"),
    ],
    ids=lambda text: text[:25],
)
def test_a_broken_table_names_file_and_key(tmp_path, old, new, message):
    (tmp_path / "mine.toml").write_text(TEXT.replace(old, new))
    with pytest.raises(ValueError, match=rf"mine\.toml: .*{message}"):
        tables.load(tmp_path / "mine.toml")


def test_a_table_saved_on_windows_is_the_same(tmp_path):
    (tmp_path / "mine.toml").write_text(TEXT, "utf-8-sig", newline="\r\n")
    assert tables.load(tmp_path / "mine.toml") == TABLES["sequential_sampler"]
    (tmp_path / "mine.toml").write_text(TEXT, "utf-16")
    with pytest.raises(ValueError, match="must be UTF-8"):
        tables.load(tmp_path / "mine.toml")


def test_a_folder_needs_tables_with_distinct_concepts(tmp_path):
    with pytest.raises(ValueError, match=r"no \.toml table"):
        tables.load_all(tmp_path)
    for name in "ab":
        (tmp_path / f"{name}.toml").write_text(TEXT)
    with pytest.raises(ValueError, match=r"b\.toml: another table"):
        tables.load_all(tmp_path)


def test_a_stored_table_of_format_1_opens_whole():
    table = tables.load(Path(__file__).parents[1] / "data/tables/isclose.toml")
    assert table.spellings("torch")["rtol"].default == "1e-05"
    assert (table.cases[0].safe, table.cases[0].columns["jax"].result) == ("Write rtol out.", True)
