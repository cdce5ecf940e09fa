"""Finding tables by any name in them."""

import difflib
import re
from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from unisample.tables.files import Folder, load_all
from unisample.tables.schema import Api, Case, Column, Member, Parameter, Table, column_named

_Row = TypeVar("_Row", Parameter, Member, Case)
_SHORT = {
    "ds": "mindspore.dataset",
    "de": "mindspore.dataset",
    "ms": "mindspore",
    "us": "unisample",
}


def lookup(name: str, to: str | None = None, *, tables: Folder = None) -> list[Table]:
    """The tables with this API, concept or parameter, with their silent differences first.

    With `to`, each keeps only that column and those in which the name was found.

    >>> [table.concept for table in lookup("nn.init.xavier_uniform_")]
    ['xavier_uniform', 'jax_xavier_uniform']
    """
    target = None if to is None else column_named(to)
    name = name.strip().removesuffix("()")
    candidates = tables_with(_parts(name)[-1], tables)
    for matches in (_by_api, _by_name_ignoring_case, _by_parameter):
        if found := [(t, columns) for t in candidates if (columns := matches(t, name)) is not None]:
            found.sort(key=lambda pair: target not in pair[0].api)
            return [
                narrowed(t, {target, *columns} if target else set(t.api)) for t, columns in found
            ]
    known = {
        word.lower(): word for table in load_all(tables).values() for word in _all_names(table)
    }
    close = difflib.get_close_matches(_parts(name)[-1].lower()[:100], known, 4, 0.7)
    hint = f"; did you mean {' or '.join(known[word] for word in close)}?" if close else ""
    raise ValueError(f"no table has {name!r}{hint}")


def tables_with(word: str, tables: Folder) -> list[Table]:
    """The tables that have the word, those whose concept is most like it first."""
    return sorted(load_all(tables, word).values(), key=lambda table: -similarity(word, table))


def similarity(word: str, table: Table) -> float:
    return difflib.SequenceMatcher(None, word.lower(), table.concept).ratio()


def matches_api(name: str, api: Api) -> bool:
    """Whether `name` is the API's full name, or what is left of it after an import."""
    given = _parts(name)
    for full in map(_parts, (api.name, *api.aliases)):
        # A name may also run through a private module: torch.utils.data.sampler.RandomSampler.
        inner = given[:-2] + given[-1:] == full and given[-2].lower() == given[-2] != "dataloader"
        if given == full[-len(given) :] or inner:
            return True
    return False


def _parts(name: str) -> list[str]:
    first, *rest = re.split(r"\.|::", name)
    return [*_SHORT.get(first, first).split("."), *rest] if rest else [first]


def _by_api(table: Table, name: str) -> list[Column] | None:
    found = [c for c, api in table.api.items() if matches_api(name, api) or name in api.strings]
    return found or (list(table.api) if name == table.concept else None)


def _by_name_ignoring_case(table: Table, name: str) -> list[Column] | None:
    words = {word.lower() for word in (table.concept, *_api_names(table))}
    return list(table.api) if name.lower() in words else None


def _by_parameter(table: Table, name: str) -> list[Column] | None:
    *owner, last = _parts(name)
    found = [
        column
        for column, api in table.api.items()
        if last in _parameter_names(table, column)
        and (not owner or matches_api(".".join(owner), api))
    ]
    return found or None


def _api_names(table: Table) -> Iterable[str]:
    for api in table.api.values():
        yield from (_parts(name)[-1] for name in (api.name, *api.aliases, *api.strings))


def _parameter_names(table: Table, column: Column) -> list[str]:
    """A column's parameters and members."""
    names = [spelling.name for spelling in table.spellings(column).values()]
    names += [member.columns.get(column) for member in table.members]
    return [name.lstrip("*").partition("(")[0] for name in names if name]


def _all_names(table: Table) -> list[str]:
    inner = [word for column in table.api for word in _parameter_names(table, column)]
    return [*inner, table.concept, *_api_names(table)]


def narrowed(table: Table, columns: set[Column]) -> Table:
    """The table with only these columns, and its silent differences first."""

    def kept(rows: list[_Row]) -> list[_Row]:
        cut = (
            replace(r, columns={c: v for c, v in r.columns.items() if c in columns}) for r in rows
        )
        return [row for row in cut if row.columns]

    cases = sorted(kept(table.cases), key=lambda case: not case.silent)
    for case in cases:
        for column, outcome in case.columns.items():
            targets = [target for target in outcome.translates_to if target in columns]
            case.columns[column] = replace(outcome, translates_to=targets)
    api = {column: value for column, value in table.api.items() if column in columns}
    return replace(
        table, api=api, parameters=kept(table.parameters), members=kept(table.members), cases=cases
    )
