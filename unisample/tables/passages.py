"""Answering a question in words with the table, row or case that has most of them.

page/passages.js does the same. Scores are whole numbers, so that the two agree.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

from unisample.tables.entries import Entry, Kind, entries
from unisample.tables.naming import last_part
from unisample.tables.schema import Table
from unisample.tables.words import stems_of, synonyms

WEIGHTS = {"name": 12, "wholeName": 12, "summary": 14, "detail": 8, "context": 6}
"""What a word counts, by where it is. A name adds `wholeName` times the share that is asked for."""
PERCENT = {"synonym": 65, "priority": 4, "enough": 51, "enoughByName": 28, "aside": 75}
"""What a synonym counts, what a step of priority adds, how much of a question must be found, how
much if that is the whole of a table's name, and what a row counts that no framework has."""
UNKNOWN_AS = 4
"""A word that no table has weighs as much as one that this many have."""
MOST_MATCHES = 8
_ASIDE = ("unisample", "libtorch", "djl")


class Passage(NamedTuple):
    """An API, a parameter, a member or a case, as stems."""

    entry: Entry
    names: list[list[str]]
    summary: list[str]
    detail: list[str]
    percent: int
    """What it counts: less for a row that only unisample, libtorch or DJL has."""


def passages(table: Table) -> list[Passage]:
    """The API's first."""
    named: dict[tuple[Kind, int | None], list[Entry]] = {}
    for entry in entries(table):
        kind = Kind.TOPIC if entry.row is None else entry.kind
        named.setdefault((kind, entry.row), []).append(entry)

    def passage(entry: Entry, summary: str, *details: str) -> Passage:
        own = named.get((entry.kind, entry.row), [])
        names = [*map(list, dict.fromkeys(tuple(stems_of(last_part(e.name))) for e in own))]
        is_aside = entry.row is not None and all(one.column in _ASIDE for one in own)
        percent = PERCENT["aside"] if is_aside else 100
        return Passage(entry, names, stems_of(summary), stems_of(" ".join(details)), percent)

    notes = [*(api.note for api in table.api.values()), *table.instead.values()]
    found = [passage(Entry(Kind.TOPIC, None, table.concept), table.summary, *notes)]
    for (kind, place), (first, *_) in named.items():
        if place is not None and kind == Kind.PARAMETER:
            row = table.parameters[place]
            found.append(passage(first, row.meaning, *(s.note for s in row.columns.values())))
        elif place is not None:
            member = table.members[place]
            notes = [*member.notes.values(), *member.instead.values()]
            found.append(passage(first, member.meaning, *notes))
    for case in table.cases:
        if case.silent or len(stems_of(case.summary)) > 4:  # more than "All agree."
            found.append(passage(Entry(Kind.CASE, None, case.id), case.summary, case.safe))
    return found


def matching(
    question: str, tables: list[Table], named: Collection[str] = ()
) -> list[tuple[Table, Entry]]:
    """Each table's best passage if it has enough of the question, best first.

    `named` holds the concepts whose APIs the question names. They always answer, and count double.
    """
    forms = {word: {word, *synonyms().get(word, ())} for word in stems_of(question)}
    read = [(table, passages(table)) for table in tables]
    vocabularies = [{word for one in found for word in _stems(one)} for _, found in read]
    rarity = {}
    for word, meant in forms.items():
        count = sum(word in v for v in vocabularies) or sum(bool(meant & v) for v in vocabularies)
        rarity[word] = round(10 * math.log(1 + len(tables) / (count or UNKNOWN_AS)))
    best = []
    for (table, found), vocabulary in zip(read, vocabularies, strict=True):
        present = [word for word, meant in forms.items() if meant & vocabulary]
        is_named = table.concept in named
        spelt = [name for name in found[0].names if name and rarity.keys() >= set(name)]
        answers = is_named or any(_is_enough(name, rarity, "enoughByName") for name in spelt)
        if not (answers or _is_enough(present, rarity)):
            continue
        totals = [
            (one.percent * sum(rarity[word] * score for word, score in scores.items()), one.entry)
            for one in found
            if (scores := _scores(present, one, found[0]))
            and (answers or _is_enough(list(scores), rarity))
        ]
        if totals:
            total, entry = max(totals, key=lambda pair: pair[0])
            total *= (100 + PERCENT["priority"] * table.priority) * (1 + is_named)
            best.append((-total, table.concept, table, entry))
    best.sort(key=lambda one: one[:2])
    return [(table, entry) for _, _, table, entry in best[:MOST_MATCHES]]


def _stems(passage: Passage) -> list[str]:
    return [*(word for name in passage.names for word in name), *passage.summary, *passage.detail]


def _is_enough(found: list[str], rarity: dict[str, int], limit: str = "enough") -> bool:
    return 100 * sum(rarity[word] for word in found) >= PERCENT[limit] * sum(rarity.values())


def _scores(asked: list[str], passage: Passage, api: Passage) -> dict[str, int]:
    """What each word counts here, where it counts. The API's names count for its rows too."""
    meant = {form for word in asked for form in (word, *synonyms().get(word, ()))}
    places = [
        (name, WEIGHTS["name"] + WEIGHTS["wholeName"] * len(meant.intersection(name)) // len(name))
        for name in (*passage.names, *api.names)
        if name
    ]
    places += [(passage.summary, WEIGHTS["summary"]), (passage.detail, WEIGHTS["detail"])]
    places.append((api.summary, WEIGHTS["context"]))
    scores = {}
    for word in asked:
        forms = [(word, 100), *((other, PERCENT["synonym"]) for other in synonyms().get(word, ()))]
        counts = [weight * share for form, share in forms for at, weight in places if form in at]
        if counts:
            scores[word] = max(counts)
    return scores
