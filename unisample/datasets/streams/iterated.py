"""The user's iterable, or function that returns one, as a stage."""

import copy
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from inspect import isgenerator
from typing import Any

import msgspec

from unisample.arguments import is_iterable, show
from unisample.datasets.columns import is_table
from unisample.datasets.streams import foreign
from unisample.datasets.streams.one_shot import is_one_shot, one_shots_in
from unisample.datasets.streams.stage import BLOCK, Block, Blocks, Reading, Stage, take
from unisample.datasets.streams.trail import ReplayError, Tip, Trail

_MAX_STATE = 4096  # bytes of JSON

_OTHER_ROWS = (
    "the stream's source gave other rows than before, so a resume or several ranks would lose "
    "some and repeat others. Restore the data, and make the source give the same rows whenever "
    "it is read in one epoch: seed it, or leave chance to the stream's shuffle and random_map"
)
_START_AGAIN = (
    "pass a function that makes a new one each time, such as the generator function itself or "
    "`lambda: open(path)`"
)


class Iterated(Stage):
    """It resumes by the source's own state where that proves right, and else by a replay."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        _check_rows("source must be", source, may_be_function=True)
        if is_one_shot(type(source)):
            raise TypeError(
                f"source must be able to start again, for each epoch and for a resume, but "
                f"{show(source)} can be read only once; {_START_AGAIN}"
            )
        self.source = source
        self._latest: tuple[Iterator[Any]] | None = None  # in a tuple of each reading's own
        self._had_rows = False
        self._unfinished: Tip | None = None
        """If the last reading has left rows unread: the checksum of its first block."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": None}

    def _step(self) -> str:
        return "source"

    def _blocks(self, reading: Reading, mark: Any) -> Blocks:
        start, state = mark or ((0, 0), None)
        if state is not None and not self._resumes(state, start, reading.due(self)):
            state = None
        trail = reading.trail(self, (0, 0) if state is None else start, _OTHER_ROWS)
        held = one_shots_in(self.source) if self._unfinished else {}
        with self._opened(state) as (source, iterator):
            own = self._latest
            while trail.count < start[0]:
                take(iterator, min(BLOCK, start[0] - trail.count), rows := list[Any]())
                if not rows:
                    raise ReplayError(_OTHER_ROWS)
                trail.add(rows)
            saves = _has_state(source) and not foreign.state_loses_rows(source)
            while True:
                if self._latest is not own and self._latest and self._latest[0] is iterator:
                    raise ValueError(
                        f"another pass has restarted {show(source)}, which is its own iterator; "
                        "make its __iter__ a generator, or pass a function that builds a new one"
                    )
                # A source may lack its state's attributes until it has begun.
                mark = trail.tip, _state_of(source) if saves and trail.count else None
                try:
                    take(iterator, BLOCK, rows := list[Any]())
                except Exception as error:
                    row = trail.count + len(rows)
                    error.add_note(f"unisample was reading row {row} of the stream's source")
                    trail.add(rows)
                    yield Block(rows, mark)
                    raise
                self._check_not_used_up(bool(trail.count or rows))
                is_first = not trail.count
                trail.add(rows)
                if is_first:
                    self._check_started_again(trail.tip, held)
                if ended := len(rows) < BLOCK:
                    self._unfinished = None
                    trail.end()
                yield Block(rows, mark)
                if ended:
                    return

    def _resumes(self, state: str, start: Tip, due: Tip | None) -> bool:
        """Whether the source's state leads to the rows that followed it. Many are off by one."""
        if due is None or not _has_state(self.source) or foreign.state_loses_rows(self.source):
            return False
        trail = Trail(start, due, _OTHER_ROWS)
        with suppress(ReplayError), self._opened(state) as (_, iterator):
            while not trail.confirmed:
                take(iterator, BLOCK, rows := list[Any]())
                trail.add(rows)
                if len(rows) < BLOCK:
                    trail.end()
        return trail.confirmed

    @contextmanager
    def _opened(self, state: str | None) -> Iterator[tuple[Any, Iterator[Any]]]:
        """What is being iterated, and its iterator."""
        source = iterable = self.source
        if _has_state(source):
            source = iterable = _private_copy(source)
            if state is not None:
                source.load_state_dict(msgspec.json.decode(state))
        elif not is_iterable(source):
            _check_rows("source must return", iterable := source(), may_be_function=False)
        iterator = foreign.rows_of(iterable)
        if self._latest and self._latest[0] is iterator and is_one_shot(type(iterator)):
            raise TypeError(
                f"source has given the same iterator twice, and {show(iterator)} can be read only "
                f"once; {_START_AGAIN}"
            )
        self._latest = (iterator,)
        try:
            yield source, iterator
        finally:
            if isgenerator(iterator):
                iterator.close()

    def _check_started_again(self, first: Tip, held: dict[int, Any]) -> None:
        """Other first rows may be a new shuffle, unless it still holds an iterator from before."""
        if first != self._unfinished and held:
            for key in held.keys() & one_shots_in(self.source).keys():
                raise ValueError(
                    "the stream's source has not started again from its first row, so it seems "
                    f"to read on from {show(held[key])}, and the rows read before would be lost; "
                    "make that inside the function, or inside __iter__"
                )
        self._unfinished = first

    def _check_not_used_up(self, has_rows: bool) -> None:
        if self._had_rows and not has_rows:
            raise ValueError(
                "the stream's source had rows before and has none now, so it seems to read from "
                "an iterator that is used up; make that inside the function, or inside __iter__"
            )
        self._had_rows = has_rows


def _check_rows(rule: str, source: Any, *, may_be_function: bool) -> None:
    """Refuse what would iterate as something else than its rows."""
    if isinstance(source, str | bytes | os.PathLike):
        fix = "open the file with a reader or a dataset, or pass `lambda: open(path)`"
    elif isinstance(source, Mapping):
        fix = "from a dict of splits pick one, and for columns pass ArrayDataset(**columns)"
    elif isinstance(source, set | frozenset):
        fix = "a set has another order in each process, so pass sorted(source)"
    elif is_table(source):
        fix = "a table iterates as its columns, so pass wrap(table)"
    elif is_iterable(source) or (may_be_function and callable(source)):
        return
    else:
        fix = "pass a generator function, or an object with __iter__"
    raise TypeError(f"{rule} an iterable of rows, got {show(source)}; {fix}")


def _has_state(source: Any) -> bool:
    methods = ("__iter__", "state_dict", "load_state_dict")
    return all(hasattr(type(source), name) for name in methods)


def _private_copy(source: Any) -> Any:
    """Reading moves such a source, and a peek or an unfinished pass must not move the user's."""
    try:
        return copy.deepcopy(source)
    except Exception as error:
        error.add_note(
            "unisample reads a copy of a source that has state_dict(). Open its files in "
            "__iter__, or pass StreamDataset a function that builds the source"
        )
        raise


def _state_of(source: Any) -> str | None:
    """Its state, if that is small and JSON holds it unchanged."""
    state = source.state_dict()
    try:
        text = msgspec.json.encode(state)
    except TypeError:
        return None
    return text.decode() if len(text) <= _MAX_STATE and msgspec.json.decode(text) == state else None
