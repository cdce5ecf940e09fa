"""The format of a difference table. docs/tables.md describes it for users."""

from collections import Counter
from keyword import iskeyword
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, UnsetType, field

Column = Literal[
    "torch",
    "mindspore",
    "mindspore_dataloader",
    "mindspore_mint",
    "jax",
    "unisample",
    "libtorch",
    "djl",
]
COLUMNS: tuple[Column, ...] = get_args(Column)
PYTHON_COLUMNS = COLUMNS[:6]
TITLES: dict[Column, str] = {
    "torch": "torch",
    "mindspore": "MindSpore",
    "mindspore_dataloader": "MindSpore dataloader",
    "mindspore_mint": "MindSpore mint",
    "jax": "JAX",
    "unisample": "unisample",
    "libtorch": "libtorch",
    "djl": "DJL",
}
BORROWERS: tuple[Column, ...] = ("mindspore_dataloader", "mindspore_mint", "unisample", "libtorch")
"""The columns that borrow other columns' names, so that a short name is not read as theirs."""

Identifier = Annotated[str, msgspec.Meta(pattern=r"\A[A-Za-z_][A-Za-z0-9_]*\Z")]
Count = Annotated[int, msgspec.Meta(ge=0)]


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class Api(_Strict):
    """One column: a full name, and the version of its package on which the table was verified."""

    name: str
    verified: str
    aliases: list[str] = []
    """Other full names that take the same arguments."""
    functions: list[str] = []
    """The full names of functions that take an image, and then the same arguments."""
    relatives: list[str] = []
    """Full names that do the same with other arguments. They are found, but not translated."""
    strings: list[str] = []
    """The strings by which MindSpore's layers know this initializer."""
    form: Literal["call", "method", "value"] = "call"
    """A method is called on its first parameter. A value is used without being called."""
    takes: Literal["", "array", "pil", "either", "planes"] = ""
    """The form of image that a MindSpore operator works on. Planes have their channels first."""
    draws: bool = False
    """Whether a MindSpore operator draws random numbers in C++, when it is given an array."""
    needs: list[str] = []
    """The packages that it imports only when it is used."""
    note: str = ""


class Spelling(_Strict):
    """A parameter in one column. All but `relation`, `name`, `position` and `note` are Python."""

    relation: Literal["same", "renamed", "converted", "absent"]
    name: str | None = None
    position: Count | None = None
    default: str | None = None
    unset: str | None = None
    """What the default amounts to, where that is another value."""
    gives: str | None = None
    """The parameter's value, from this column's own parameters."""
    write: str | None = None
    """This column's argument, from the parameters' ids."""
    chain: str | None = None
    """A method call to append, where the column has no argument for it."""
    choices: dict[str, str | Annotated[list[str], msgspec.Meta(min_length=1)]] = {}
    """How this column writes each of the parameter's values. The first of a list is written."""
    code: str = ""
    """What a user writes, where the keys above do not show it. It is only displayed."""
    note: str = ""

    def __post_init__(self) -> None:
        if (self.relation == "absent") != (self.name is None):
            raise ValueError("a parameter has a name unless it is 'absent'")

    def forms_of(self, choice: str) -> list[str]:
        forms = self.choices.get(choice, [])
        return [forms] if isinstance(forms, str) else forms


class Parameter(_Strict):
    """One meaning across the columns. A column that is left out has no such parameter."""

    id: Identifier
    meaning: str
    columns: dict[Column, Spelling]
    minor: bool = False
    """Whether a call has the same result without it."""
    layout: bool = False
    """Whether it names an axis of a weight, which each framework's layers lay out their way."""
    initializes: Literal["kernel", "array"] | None = None
    """What it is a layer's initializer of: a kernel, which Flax transposes, or another array."""

    def __post_init__(self) -> None:
        for spelling in self.columns.values():
            same = (spelling.name or "").lstrip("*") == self.id
            if spelling.relation in ("same", "renamed") and same != (spelling.relation == "same"):
                raise ValueError(f"{spelling.name!r} is not {spelling.relation!r} from {self.id!r}")


class Member(_Strict):
    """A method or attribute, by its name in each column that has it."""

    meaning: str
    columns: dict[Column, str]
    instead: dict[Column, str] = {}
    """What to do in a column that lacks it."""
    notes: dict[Column, str] = {}


class Distribution(_Strict):
    mean: float
    std: float
    min: float | None = None
    max: float | None = None


class Outcome(_Strict):
    """Code, and exactly one of what it may give: a result, an error, a distribution or a crash."""

    call: str
    result: Any | UnsetType = UNSET
    error: str | None = None
    distribution: Distribution | None = None
    crash: bool = False
    translates_to: list[Column] = []
    """The columns into which `translate` turns this call with the same outcome."""
    defect: bool = False
    """For libtorch: a recorded result that unisample does not share."""

    def __post_init__(self) -> None:
        given = self.result is not UNSET, self.error is not None, self.distribution is not None
        if sum(given) + self.crash != 1:
            raise ValueError("give exactly one of result, error, distribution and crash")


class Case(_Strict):
    """One behaviour across the columns."""

    id: str
    summary: str
    columns: dict[Column, Outcome]
    observe: Literal["value", "indices", "items", "parts", "weights"] = "value"
    rows: Count = 5
    shape: list[Count] = field(default_factory=lambda: [400, 100])
    epochs: Annotated[int, msgspec.Meta(ge=1)] = 1
    then: str = "x"
    """What is compared, as Python over the observed value `x`."""
    shows: str = ""
    """What the compared value is, in a few words."""
    use: dict[Column, str] = {}
    """In place of the table's `use`."""
    about: list[str] | None = None
    """The ids of the parameters that it concerns."""
    isolated: bool = False
    """Whether it changes global state, and so needs a process of its own."""
    silent: bool = False
    """Whether the columns differ, or one surprises, with no error to show it."""
    safe: str = ""
    """How to write the call so that it does not."""
    inexact: bool = False
    """Whether a translation has this difference whatever the data, and so is not exact."""
    only_on: Literal["", "array", "pil"] = ""
    """The one form of image on which MindSpore's operator has it."""
    when: str = "True"
    """Python over the parameters' ids. Where it is false, a translation is not warned of it."""

    def __post_init__(self) -> None:
        if self.silent and not self.safe:
            raise ValueError("a silent difference needs `safe`, the safe way to write it")


class Table(_Strict):
    """One concept."""

    format: Literal[1]
    concept: Identifier
    summary: str
    api: dict[Column, Api]
    parameters: list[Parameter] = []
    members: list[Member] = []
    cases: list[Case] = []
    instead: dict[Column, str] = {}
    """What to do in a framework that has no counterpart."""
    terms: list[Identifier] = []
    """Other words by which people look for it."""
    priority: int = 0
    """Among tables that have a name, the highest comes first."""
    setup: dict[Identifier, str] = {}
    """The statements that define each name which the cases use."""
    use: dict[Column, str] = {}
    """How a column's cases use what their call `made`, in place of `observe`."""

    def __post_init__(self) -> None:
        rows: list[Parameter | Member | Case] = [*self.parameters, *self.members, *self.cases]
        used = {column for row in rows for column in row.columns}
        used |= {to for case in self.cases for o in case.columns.values() for to in o.translates_to}
        if unknown := used - self.api.keys():
            raise ValueError(f"the column {min(unknown)!r} is used, but has no entry in `api`")
        about = {id for case in self.cases for id in case.about or ()}
        if strangers := about - {row.id for row in self.parameters}:
            raise ValueError(f"a case is `about` {min(strangers)!r}, which is no parameter's id")
        for column in self.api.keys() & PYTHON_COLUMNS:
            names = [s.name.lstrip("*") for s in self.spellings(column).values() if s.name]
            for name in (*self.api[column].name.split("."), *names):
                if not name.isidentifier() or iskeyword(name):
                    raise ValueError(f"each `name` in {column} must be Python's, got {name!r}")
        for key, ids in (
            ("cases", [c.id for c in self.cases]),
            ("parameters", [p.id for p in self.parameters]),
        ):
            if twice := [name for name, count in Counter(ids).items() if count > 1]:
                raise ValueError(f"two of the `{key}` have the id {twice[0]!r}")

    def spellings(self, column: Column) -> dict[str, Spelling]:
        """A column's parameters by id, including those that it lists as absent."""
        return {row.id: row.columns[column] for row in self.parameters if column in row.columns}


def framework_of(column: Column) -> Column:
    """MindSpore has several columns."""
    return "mindspore" if column.startswith("mindspore") else column


def family_of(column: Column) -> list[Column]:
    """The columns that a framework's name stands for."""
    return [other for other in COLUMNS if column in (other, framework_of(other))]


def column_named(name: str, allowed: tuple[Column, ...] = COLUMNS) -> Column:
    for column in allowed:
        if column == str(name).lower():
            return column
    raise ValueError(f"the framework must be one of {', '.join(allowed)}, got {name!r}")
