"""Finding tables by any name in them. page/search.js does the same, and a test compares the two."""

import re
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from unisample.tables.entries import Entry, Kind, entries, likeness
from unisample.tables.files import Folder, Shelf, folded
from unisample.tables.misses import FRAMEWORK_OF_PACKAGE, classes_spelt, known_as, suggestions
from unisample.tables.naming import (
    AFTER_AN_ALIAS,
    CODE_IN_WORDS,
    IN_WORDS,
    ON_AN_OBJECT,
    cleaned,
    ends_in_any,
    full_names,
    last_part,
    readings,
)
from unisample.tables.pairs import view_of
from unisample.tables.passages import matching
from unisample.tables.schema import (
    BORROWERS,
    COLUMNS,
    Case,
    Column,
    Member,
    Parameter,
    Table,
    column_named,
    family_of,
    framework_of,
)

_Row = TypeVar("_Row", Parameter, Member, Case)
_SUITING = 3  # how many parts of a rank say whether an entry suits the frameworks
MAX_LENGTH = 200
MOST_ANSWERS = 3
"""Further hits are only named."""


class Hit(NamedTuple):
    table: Table
    entry: Entry
    """The best of the table's names that fit."""
    columns: list[Column]
    """Where that name was found."""
    is_secondary: bool
    """Whether an earlier hit is about the same API, or suits the frameworks asked about better."""


class Found(NamedTuple):
    """The answer to a search. Without hits, the other fields say why."""

    name: str
    hits: list[Hit]
    uncovered: list[str]
    """The frameworks' names that it may stand for, and that no table has."""
    suggestions: list[str]
    is_by_words: bool = False
    """Whether the hits only have the question's words, and not its name."""

    def explanation(self) -> str:
        if self.uncovered:
            return f"not covered: no table has {' or '.join(self.uncovered)}"
        missing = f"no table has {self.name!r}"
        if self.suggestions:
            return f"{missing}; did you mean {' or '.join(self.suggestions)}?"
        return missing


def lookup(
    name: str, to: str | None = None, *, source: str | None = None, tables: Folder = None
) -> list[Table]:
    """The tables with this API, concept or parameter, best first, with silent differences first.

    With `to`, each keeps only that framework and the one that the name is from, or `source`.

    >>> [table.concept for table in lookup("nn.init.xavier_uniform_")]
    ['xavier_uniform', 'jax_xavier_uniform']
    """
    origin, target = (None if one is None else column_named(one) for one in (source, to))
    found = search(name, Shelf(tables), origin, target)
    if not found.hits:
        raise ValueError(found.explanation())
    results = []
    for table, _, named, _ in found.hits:
        kept = [*view_of(table, named, origin, target).columns, *named] if target else table.api
        results.append(narrowed(table, set(kept)))
    return results


def search(
    typed: str, shelf: Shelf, source: Column | None = None, to: Column | None = None
) -> Found:
    """By name, or else by words. A framework's name that no table has gets no near answer."""
    typed = typed[:MAX_LENGTH].strip()
    found = _by_name(typed, shelf, source, to)
    if found.hits or found.uncovered:
        return found
    is_question = bool(re.match(IN_WORDS, typed, re.ASCII))
    near = [] if is_question and " " in typed else suggestions(found.name, shelf.containing())
    if is_question:
        answer = found if near else _by_words(typed, shelf, source, to)
    else:  # perhaps a keyword that an API has under a like name
        owner, _, keyword = found.name.rpartition(".")
        tables = [hit.table for hit in _by_name(owner, shelf, source, to).hits[:1]]
        answer = _matched(typed, matching(keyword, tables))
        near += [owner] if tables else []
    return answer if answer.hits or answer.uncovered else found._replace(suggestions=near)


def _by_words(question: str, shelf: Shelf, source: Column | None, to: Column | None) -> Found:
    names = [*re.findall(CODE_IN_WORDS, question, re.ASCII), *classes_spelt(question)]
    parts = [_by_name(name, shelf, source, to) for name in names]
    named = [
        hit.table.concept
        for part in parts
        for hit in part.hits[:1]
        if hit.entry.kind in (Kind.FUNCTION, Kind.METHOD)
    ]
    for part in () if named else parts:
        is_first_word = re.fullmatch("[A-Z][a-z]+", part.name) and question.startswith(
            f"{part.name} "
        )
        if part.uncovered and not (part.hits or is_first_word):
            return part
    return _matched(question, matching(question, shelf.containing(), named))


def _matched(typed: str, matches: list[tuple[Table, Entry]]) -> Found:
    hits = [Hit(table, e, [e.column] if e.column else [], False) for table, e in matches]
    return Found(typed, hits, [], [], is_by_words=bool(hits))


def _by_name(typed: str, shelf: Shelf, source: Column | None, to: Column | None) -> Found:
    name = cleaned(typed)
    last, names = last_part(name), readings(name)
    candidates = [
        (table, entry)
        for table in (shelf.containing(last) if last else ())
        for entry in entries(table)
        if folded(entry.name).endswith(folded(last))
    ]
    fitting = [pair for pair in candidates if any(ends_in_any(p, names) for p in _paths(*pair))]
    if not fitting and re.match(ON_AN_OBJECT, name, re.ASCII):
        callable_on = [pair for pair in candidates if pair[1].kind in (Kind.METHOD, Kind.MEMBER)]
        fitting = [pair for pair in callable_on if last_part(pair[1].name) == last]
    known = known_as(name)
    if not fitting and not known:
        loose = [folded(one) for one in names]
        fitting = [p for p in candidates if any(ends_in_any(folded(f), loose) for f in _paths(*p))]

    if hits := _ranked(fitting, source, to, is_bare="." not in name and " " not in name):
        is_foreign = _is_elsewhere(hits[0].entry.column, source, to)
        return Found(name, hits, _from_source(known, source, to) if is_foreign else [], [])
    if not known and (aliased := re.match(AFTER_AN_ALIAS, name, re.ASCII)):
        return _by_name(aliased[1], shelf, source, to)._replace(name=name)
    owner = name[: -len(last) - 1] if last and " " not in name else ""
    if not known and (owners := known_as(owner)) and not _by_name(owner, shelf, None, None).hits:
        known = owners
    return Found(name, [], _from_source(known, source, to) or known, [])


def _paths(table: Table, entry: Entry) -> list[str]:
    if entry.row is None or entry.column is None or "." in entry.name:
        return [entry.name]
    return [f"{owner}.{entry.name}" for owner in full_names(table.api[entry.column])]


def _is_elsewhere(column: Column | None, source: Column | None, to: Column | None) -> bool:
    """Whether a name in this column is not from where the asker is porting from."""
    if column is None:
        return False
    if source:
        return framework_of(column) != framework_of(source)
    return to is not None and column in family_of(to)


def _from_source(known: list[str], source: Column | None, to: Column | None) -> list[str]:
    homes = {full: FRAMEWORK_OF_PACKAGE[full.partition(".")[0]] for full in known}
    return [full for full in known if not _is_elsewhere(homes[full], source, to)]


def _ranked(
    fitting: Iterable[tuple[Table, Entry]], source: Column | None, to: Column | None, is_bare: bool
) -> list[Hit]:
    """A hit for each table, by its best entry."""

    def rank(pair: tuple[Table, Entry]) -> tuple[int | str, ...]:
        table, entry = pair
        answers = to is None or any(c in table.api or c in table.instead for c in family_of(to))
        return (
            _is_elsewhere(entry.column, source, to),
            not answers,
            entry.column in BORROWERS and entry.column != source,
            entry.kind,
            -table.priority if (is_bare or "." in entry.name) and entry.row is not None else 0,
            COLUMNS.index(entry.column) if entry.column else 0,
            -likeness(table, entry.column),
            table.concept,
        )

    hits: dict[str, Hit] = {}
    apis = set()
    ordered = sorted(fitting, key=rank)
    for table, entry in ordered:
        api = table.api[entry.column].name if entry.column else table.concept
        suits_less = rank((table, entry))[:_SUITING] != rank(ordered[0])[:_SUITING]
        hit = hits.setdefault(table.concept, Hit(table, entry, [], suits_less or api in apis))
        if entry.column and entry.row == hit.entry.row:
            hit.columns.append(entry.column)
            apis.add(api)
    return list(hits.values())


def narrowed(table: Table, columns: set[Column]) -> Table:
    """The table with only these columns, and its silent differences first."""

    def kept(rows: list[_Row]) -> list[_Row]:
        cut = (
            replace(r, columns={c: v for c, v in r.columns.items() if c in columns}) for r in rows
        )
        return [row for row in cut if row.columns]

    cases = sorted(kept(table.cases), key=lambda case: not case.silent)
    parameters = kept(table.parameters)
    for case in cases:
        case.about = case.about and [row.id for row in parameters if row.id in case.about]
        for column, outcome in case.columns.items():
            targets = [target for target in outcome.translates_to if target in columns]
            case.columns[column] = replace(outcome, translates_to=targets)
    api = {column: value for column, value in table.api.items() if column in columns}
    return replace(table, api=api, parameters=parameters, members=kept(table.members), cases=cases)
