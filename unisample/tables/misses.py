"""What to say of a name that no table has. page/search.js does the same."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from unisample.tables.entries import entries
from unisample.tables.files import folded
from unisample.tables.naming import ON_AN_OBJECT, ends_in_any, last_part, readings
from unisample.tables.schema import Column, Table
from unisample.tables.words import words_of

FRAMEWORK_OF_PACKAGE: dict[str, Column] = {
    "torch": "torch",
    "torchvision": "torch",
    "mindspore": "mindspore",
    "jax": "jax",
    "flax": "jax",
    "grain": "jax",
    "unisample": "unisample",
}
MOST_HINTS = 5
KNOWN_NAMES = Path(__file__).with_name("known_names.txt")


@functools.cache
def known_names() -> dict[str, list[str]]:
    """The public names in the frameworks' data, layer and random modules, by module."""
    lines = (line.split() for line in KNOWN_NAMES.read_text("utf-8").splitlines())
    return {module: names for module, *names in lines}


def known_as(name: str) -> list[str]:
    """The frameworks' full names that this may stand for."""
    last, names = last_part(name), readings(name)
    if re.match(ON_AN_OBJECT, name, re.ASCII):
        names += [f"Dataset.{last}", f"MapDataset.{last}"]
    found = [f"{module}.{last}" for module, known in known_names().items() if last in known]
    return [full for full in found if ends_in_any(full, names)]


def classes_spelt(question: str) -> list[str]:
    """The frameworks' classes whose name is all that is asked.

    >>> classes_spelt("what is cross entropy loss?")
    ['CrossEntropyLoss']
    """
    joined = "".join(words_of(question))
    names = (name for known in known_names().values() for name in known if name[0].isupper())
    return list(dict.fromkeys(name for name in names if name.lower() == joined))


def suggestions(name: str, tables: Iterable[Table]) -> list[str]:
    """The names that are a slip or two away, and then those that it is a part of."""
    word = folded(last_part(name.replace(" ", "")))
    if len(word) < 3:
        return []
    kinds: dict[str, int] = {}
    for table in tables:
        for entry in entries(table):
            short = last_part(entry.name)
            kinds[short] = min(entry.kind, kinds.get(short, entry.kind))
    most, ranked = 1 if len(word) < 7 else 2, []
    for short, kind in kinds.items():
        other = folded(short)
        if (slips := _slips(word, other, most)) <= most:
            ranked.append((slips, kind, len(short), short))
        elif word in other:
            ranked.append((3 if other.startswith(word) else 4, kind, len(short), short))
    first_spellings: dict[str, str] = {}
    for *_, short in sorted(ranked):
        first_spellings.setdefault(folded(short), short)
    return list(first_spellings.values())[:MOST_HINTS]


def _slips(first: str, second: str, most: int) -> int:
    """How many letters were added, dropped, changed or swapped, counted up to `most + 1`."""
    if abs(len(first) - len(second)) > most:
        return most + 1
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    if not (first and second):
        return len(first + second)
    if most == 0:
        return 1
    rests = [(first[1:], second), (first, second[1:]), (first[1:], second[1:])]
    if first[:2] == second[:2][::-1]:
        rests.append((first[2:], second[2:]))
    return 1 + min(_slips(*rest, most - 1) for rest in rests)
