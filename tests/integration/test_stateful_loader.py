"""Any mix of passes, `peek`, `steps`, bad rows, failures, resumes and workers, against a model.

The model is a place in a list of rows. What `test_stateful.py` shows of a Loader over such a list,
it takes for granted.
"""

import copy
import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cache
from itertools import count
from typing import NamedTuple

import cloudpickle
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import unisample as us
from tests.bad_rows import Flaky
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items, one_state, plain

Stream = us.StreamDataset


def chunks(reader, size):
    return us.ChunkDataset(reader([5, 0, 9, 1, 6]), size, cross_chunk_shuffle_count=2)


DATA = {
    "indexed": lambda fn, size: us.wrap(range(23)).map(fn),
    "chunks": lambda fn, size: chunks(SizedNumbers, size).map(fn),
    "unsized chunks": lambda fn, size: chunks(Numbers, size).map(fn),
    "stream": lambda fn, size: Stream(lambda: iter(range(75))).filter(bool).shuffle(9).map(fn),
    "early map": lambda fn, size: Stream(us.wrap(range(23))).map(fn).shuffle(5).limit(20),
    "mix": lambda fn, size: Stream.mix([range(9), range(9, 22)], [2, 1], stop="once").map(fn),
    "chained": lambda fn, size: (Stream(chunks(Numbers, 2)) + Stream(range(21, 25))).map(fn),
}


class Setup(NamedTuple):
    ranks: int
    size: int
    last_batch: str


class Place(NamedTuple):
    epoch: int
    position: int = 0


class Step(NamedTuple):
    batches: list
    """The good rows of each rank."""
    bad: list
    after: Place


RANKS, SIZES = st.sampled_from([1, 1, 1, 2, 3]), st.sampled_from([2, 1, 3, 4, 7])
SETUPS = st.builds(Setup, RANKS, SIZES, st.sampled_from(["short", "short", "pad"]))
BAD = frozenset(row for row in range(75) if row % 5 < 3)  # so many that whole batches fail


def build(kind, fn, size, **options):
    if kind.endswith("chunks"):
        return us.Loader(DATA[kind](fn, size), **options)
    shuffle = {"shuffle": True} if kind == "indexed" else {}
    return us.Loader(DATA[kind](fn, size), size, **shuffle, **options)


@cache
def order(kind, epoch):
    loader = build(kind, int, 4)
    loader.set_epoch(epoch)
    return flat(items(loader))


class Loaders(RuleBasedStateMachine):
    def __init__(self, kind, bad, workers):
        super().__init__()
        self.kind, self.rows, self.workers = kind, Flaky(bad), workers
        self.loaders, self.checkpoints = [], []

    @initialize(setup=SETUPS)
    def begin(self, setup):
        self.regroup(setup)
        self.move(Place(0))

    def regroup(self, setup):
        if self.kind.endswith("chunks"):  # their ranks take spans, and not turns
            setup = setup._replace(ranks=1)
        if setup.ranks > 1:  # or a rank could be left with no row
            setup = setup._replace(last_batch="pad")
        options = {"last_batch": setup.last_batch, "skip_errors": len(self.rows.bad)}
        options |= self.workers | {"num_replicas": setup.ranks}
        self.setup = setup
        self.replace(
            build(self.kind, self.rows, setup.size, rank=rank, **options)
            for rank in range(setup.ranks)
        )

    def replace(self, loaders):
        loaders = list(loaders)
        self.teardown()
        self.loaders, self.listed_from = loaders, None

    def teardown(self):
        for loader in self.loaders:
            loader.close()

    def move(self, place):
        self.saved = self.next = place
        self.peeked = False

    def planned(self, start):
        """The steps from there to the epoch's end, also those with no good row."""
        (ranks, size, _), rows, bad = self.setup, order(self.kind, start.epoch), self.rows.bad
        for first in range(start.position, len(rows), ranks * size):
            own = rows[first : (stop := first + ranks * size)]
            batches = [own[rank * size :][:size] for rank in range(ranks)]
            yield Step(
                [[row for row in batch if row not in bad] for batch in batches],
                [row for row in own if row in bad],
                Place(start.epoch, stop) if stop < len(rows) else Place(start.epoch + 1),
            )

    def due(self, start):
        is_padded = self.setup.last_batch == "pad"
        return [step for step in self.planned(start) if is_padded or any(step.batches)]

    def endless(self, start):
        yield from ((start, step) for step in self.due(start))
        for epoch in count(start.epoch + 1):
            yield from ((Place(epoch), step) for step in self.due(Place(epoch)))

    def real(self, steps):
        if self.setup.last_batch == "short":
            return plain(steps)
        assert {len(batch) for batch, _ in steps} == {self.setup.size}
        assert self.rows.bad.isdisjoint(flat([plain(batch) for batch, _ in steps]))
        return [batch[mask].tolist() for batch, mask in steps]

    def receive(self, iterators, start, step):
        assert self.real([next(iterator) for iterator in iterators]) == step.batches
        if self.listed_from is None or not start.position:
            self.listed_from = start
        self.saved, first = step.after, self.listed_from
        if first.epoch != start.epoch:
            self.listed_from = first = start
        rows = order(self.kind, start.epoch)[first.position : step.after.position or None]
        listed = [str(row.error) for loader in self.loaders for row in loader.skipped]
        assert sorted(listed) == sorted(f"bad row {row}" for row in rows if row in self.rows.bad)

    @rule(most=st.sampled_from([1, 2, 3, None]))
    def iterate(self, most):
        start, steps = self.next, self.due(self.next)
        if most == 1 and self.peeked:
            most = 2  # the other model has two such passes in a row
        with ExitStack() as stack:
            iterators = [stack.enter_context(closing(iter(loader))) for loader in self.loaders]
            for step in steps[:most]:
                self.receive(iterators, start, step)
            if ended := most is None or most > len(steps):
                assert not any(map(list, iterators))
                self.saved = Place(start.epoch + 1)
        self.peeked = most == 1 and not ended and self.saved.epoch == start.epoch
        self.next = start if self.peeked else Place(start.epoch + 1)

    @rule(n=st.integers(1, 9))
    def steps(self, n):
        model = self.endless(self.next if self.peeked else self.saved)
        iterators = [loader.steps(n) for loader in self.loaders]
        for _ in range(n):
            start, step = next(model)
            self.receive(iterators, start, step)
        assert not any(map(list, iterators))
        self.next, self.peeked = Place(start.epoch + 1), False

    @rule()
    def peek(self):
        _, step = next(self.endless(self.next))
        assert self.real([loader.peek() for loader in self.loaders]) == step.batches

    @precondition(lambda self: self.setup.last_batch == "short" and not self.rows.bad)
    @rule(number=st.integers(0, 9))
    def fail(self, number):
        """An error that is no row's fault. The next pass starts at its batch."""
        start, steps = self.next, self.due(self.next)
        number %= len(steps)
        self.rows.fatal = steps[number].batches[0][-1]
        iterators = [iter(self.loaders[0])]
        for step in steps[:number]:
            self.receive(iterators, start, step)
        with pytest.raises(MemoryError):
            next(iterators[0])
        self.rows.fatal = None
        if number:
            self.move(self.saved)
        else:
            self.load_state(self.loaders[0].state_dict(), start if self.peeked else self.saved)

    @rule(ahead=st.integers(0, 2), setup=SETUPS)
    def start_an_epoch(self, ahead, setup):
        self.regroup(setup)
        self.move(Place(self.saved.epoch + ahead))
        for loader in self.loaders:
            loader.set_epoch(self.saved.epoch)

    @rule()
    def save(self):
        self.checkpoints.append((one_state(self.loaders), self.saved))

    @precondition(lambda self: self.checkpoints)
    @rule(number=st.integers(0, 9))
    def load(self, number):
        self.load_state(*self.checkpoints[number % len(self.checkpoints)])

    @rule(setup=SETUPS)
    def reshard(self, setup):
        state = one_state(self.loaders)
        self.regroup(setup)
        self.load_state(state, self.saved)

    def load_state(self, state, place):
        for loader in self.loaders:
            loader.load_state_dict(state)
        self.move(place)
        self.listed_from = None

    @rule(deep=st.booleans())
    def copy(self, deep):
        if deep and "executor" not in self.workers:
            self.rows, loaders = pickle.loads(cloudpickle.dumps((self.rows, self.loaders)))
        else:
            loaders = map(copy.copy, self.loaders)
        self.replace(loaders)

    @invariant()
    def all_ranks_report_the_model(self):
        state = one_state(self.loaders)
        assert state["epoch"] == self.saved.epoch
        assert self.kind == "unsized chunks" or state["position"] == self.saved.position


def run(kind, bad, examples, **workers):
    options = settings(max_examples=examples, stateful_step_count=15)
    run_state_machine_as_test(lambda: Loaders(kind, bad, workers), settings=options)


@pytest.mark.slow
@pytest.mark.parametrize("bad", [BAD, frozenset()], ids=["bad rows", "good rows"])
@pytest.mark.parametrize("kind", DATA)
def test_in_the_caller_and_on_threads(kind, bad):
    run(kind, bad, 8)
    run(kind, bad, 3, num_workers=2, workers="threads")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "kind"), [("fork", "indexed"), ("fork", "chunks"), ("spawn", "stream")]
)
def test_on_processes(workers, kind):
    run(kind, BAD, 3, num_workers=1 if workers == "spawn" else 2, workers=workers)


@pytest.mark.slow
def test_on_executors():
    with ThreadPoolExecutor(2) as threads:
        run("unsized chunks", BAD, 5, executor=threads)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        run("mix", BAD, 4, executor=processes)
