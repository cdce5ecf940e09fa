"""The format of a difference table. Loading one executes nothing in it."""

import tomllib
from importlib import resources
from importlib.resources.abc import Traversable
from typing import Any, Literal

import msgspec
from msgspec import UNSET, UnsetType

Column = Literal["torch", "mindspore", "mindspore_dataloader", "jax", "unisample"]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, frozen=True, kw_only=True):
    pass


class Api(_Strict, frozen=True):
    """One column: a full name, and the version of its package on which the table was verified."""

    name: str
    verified: str


class Spelling(_Strict, frozen=True):
    """A parameter in one column. `relation` is to unisample's, and `default` is Python source."""

    relation: Literal["same", "renamed", "converted", "absent"]
    name: str | None = None
    position: int | None = None
    default: str | None = None
    note: str = ""

    def __post_init__(self) -> None:
        if self.relation != "absent" and self.name is None:
            raise ValueError(f"a parameter that is {self.relation!r} needs a name")


class Parameter(_Strict, frozen=True):
    """One meaning across the columns. A column that is left out has no such parameter."""

    meaning: str
    columns: dict[Column, Spelling]


class Outcome(_Strict, frozen=True):
    """A call's arguments as Python source, and either its result or its exception's name."""

    arguments: str
    result: Any | UnsetType = UNSET
    error: str | None = None

    def __post_init__(self) -> None:
        if (self.result is UNSET) == (self.error is None):
            raise ValueError("give exactly one of result and error")


class Case(_Strict, frozen=True):
    """One behaviour across the columns, on a dataset `source` of the numbers below `rows`."""

    id: str
    summary: str
    rows: int
    columns: dict[Column, Outcome]
    silent: bool = False
    """Whether the columns differ with no error to show it."""
    safe: str = ""
    """How to write the call so that they agree."""

    def __post_init__(self) -> None:
        if self.silent and not self.safe:
            raise ValueError("a silent difference needs `safe`, the safe way to write it")


class Table(_Strict, frozen=True):
    """One concept. `kind` says how a call's result is observed."""

    format: Literal[1]
    concept: str
    kind: Literal["sampler"]
    summary: str
    api: dict[Column, Api]
    parameters: list[Parameter]
    cases: list[Case]

    def __post_init__(self) -> None:
        for row in (*self.parameters, *self.cases):
            if unknown := row.columns.keys() - self.api.keys():  # type: ignore[attr-defined]
                raise ValueError(f"the column {min(unknown)!r} is used, but has no entry in `api`")
        if len({case.id for case in self.cases}) < len(self.cases):
            raise ValueError("two cases have the same id")


def load(file: Traversable) -> Table:
    """Read and check one table. An error names the file and the key."""
    try:
        return msgspec.convert(tomllib.loads(file.read_text("utf-8-sig")), Table)
    except (msgspec.ValidationError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise ValueError(f"{file}: {error}") from None


def load_all() -> dict[str, Table]:
    """The tables that ship with unisample, by concept.

    >>> load_all()["sequential_sampler"].api["torch"].name
    'torch.utils.data.SequentialSampler'
    """
    files = (resources.files("unisample") / "compat_tables").iterdir()
    tables = [load(file) for file in sorted(files, key=str) if file.name.endswith(".toml")]
    return {table.concept: table for table in tables}
