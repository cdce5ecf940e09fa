"""The note that tells which rows an exception came from.

Where it is raised, only the rows' indices in the innermost source are known. On the way out, the
first reader that holds that source adds their files, and their positions in the epoch.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from unisample.arguments import Ints

_FILES_SHOWN = 8


class Suspects(NamedTuple):
    """The row that has failed, or the rows that a failing function was given together."""

    indices: Ints
    place: int | None = None
    """For one row, its place in the read. That tells it from a repeat with other draws."""
    traced: bool = False
    """Whether the fields below have been filled in."""
    positions: Ints | None = None
    """None outside a Loader."""
    where: str | None = None


class _Note(str):
    suspects: Suspects

    @classmethod
    def of(cls, suspects: Suspects) -> "_Note":
        if len(indices := suspects.indices) == 1:
            rows = f"row at index {indices[0]}"
        else:
            shown = np.array2string(indices, max_line_width=10**6, threshold=1024, separator=", ")
            rows = f"rows at indices {shown}"
        origin = f", from {suspects.where}" if suspects.where else ""
        note = cls(f"unisample was reading the {rows}{origin}")
        note.suspects = suspects
        return note


def add(error: Exception, suspects: Suspects) -> None:
    error.add_note(_Note.of(suspects))


def carry(error: Exception, index: int, place: int) -> None:
    """For the error of a row that has since moved to this index. Its file stays known."""
    where = next((one.where for _, one in _latest_first(error)), None)
    add(error, Suspects(np.array([index], np.int64), place, where=where))


def trace(
    error: Exception, where: Callable[[int], str | None], indices: Ints, positions: Ints | None
) -> None:
    """Complete the note from a failed read of `indices`, unless an inner read has done so."""
    notes = _latest_first(error)
    for at, (number, suspects) in enumerate(notes):
        if suspects.traced:
            if positions is None or _among(suspects, positions).any():
                return
        elif len(places := _places(suspects, indices)):
            files = _listed(map(where, indices[places].tolist()))
            # A user's dataset knows no file, but may have indexed one of ours that does.
            inner = [one.where for _, one in notes[at + 1 : at + 2] if one.positions is None]
            own = None if positions is None else positions[places]
            traced = Suspects(
                indices[places], None, True, own, files or suspects.where or _listed(inner)
            )
            error.__notes__[number] = _Note.of(traced)
            return


def name_files(error: BaseException, where: Callable[[int, int], str | None]) -> None:
    """Name the rows' files, where that takes each one's position besides its index."""
    for number, suspects in _latest_first(error)[:1]:
        if suspects.positions is not None and suspects.where is None:
            files = _listed(map(where, suspects.indices.tolist(), suspects.positions.tolist()))
            error.__notes__[number] = _Note.of(suspects._replace(where=files))


def suspects_in(error: Exception, positions: Ints) -> Suspects | None:
    """Which of the rows at these positions it came from. None if it came from no row."""
    found = (one for _, one in _latest_first(error) if _among(one, positions).any())
    return next(found, None)


def _latest_first(error: BaseException) -> list[tuple[int, Suspects]]:
    """Our notes, numbered. There may be others' too: a dataset may raise one object many times."""
    notes = list(enumerate(getattr(error, "__notes__", ())))
    return [(number, note.suspects) for number, note in notes[::-1] if isinstance(note, _Note)]


def _among(suspects: Suspects, positions: Ints) -> np.typing.NDArray[np.bool_]:
    return np.isin(positions, [] if suspects.positions is None else suspects.positions)


def _places(suspects: Suspects, indices: Ints) -> Ints:
    places = np.flatnonzero(np.isin(indices, suspects.indices))
    if len(suspects.indices) > 1:
        return places
    return places[places == suspects.place] if suspects.place in places else places[:1]


def _listed(names: Iterable[str | None]) -> str | None:
    distinct = list(filter(None, dict.fromkeys(names)))
    more = [f"and {len(distinct) - _FILES_SHOWN} more"] if len(distinct) > _FILES_SHOWN else []
    return "; ".join([*distinct[:_FILES_SHOWN], *more]) or None
