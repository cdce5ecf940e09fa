"""Any mix of passes, peeks, epochs, saves, loads, rank counts and copies, against a plain model."""

import copy
import pickle
from collections import Counter
from typing import NamedTuple

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

import unisample as us
from tests.chunks import SizedNumbers
from tests.reading import flat, items, one_state, real_rows
from tests.samplers.test_sampler_contract import BATCH_KINDS, KINDS


class Setup(NamedTuple):
    way: str
    ranks: int
    size: int


class Place(NamedTuple):
    epoch: int
    done: tuple = ()
    finished: bool = False
    in_order: bool = True
    """Whether `done` is the start of the global order, as it is until spans are dealt out."""

    def onward(self):
        return Place(self.epoch + 1) if self.finished else self


WAYS = ["short", "pad", "batch_shard", "shard_batch", "spans"]
SETUPS = st.builds(Setup, st.sampled_from(WAYS), st.integers(1, 4), st.integers(2, 5))


def chunks(size):
    return us.ChunkDataset(SizedNumbers([5, 0, 9, 1, 6]), size, cross_chunk_shuffle_count=2)


def build(kind, setup, rank):
    way, ranks, size = setup
    options = {
        "num_replicas": ranks,
        "rank": rank,
        "last_batch": "pad" if way == "pad" else "short",
    }
    if kind == "chunks":
        return us.Loader(chunks(size), **options)
    sampler = (KINDS | BATCH_KINDS)[kind]()
    batches = sampler.batch(size) if kind in KINDS else sampler
    if way in ("short", "pad"):
        return us.Loader(range(sampler.size), batch_sampler=batches, **options)
    if way == "shard_batch" and kind in KINDS:
        return sampler.shard(ranks, rank, uneven="exact").batch(size)
    layout = "contiguous" if way == "spans" and kind in KINDS else "strided"
    return batches.shard(ranks, rank, uneven="exact", layout=layout)


class Ranks(RuleBasedStateMachine):
    @initialize(kind=st.sampled_from([*KINDS, *BATCH_KINDS, "chunks"]), setup=SETUPS)
    def begin(self, kind, setup):
        self.kind, self.setup, self.checkpoints = kind, setup, []
        self.streams = self.group(setup)
        self.move(Place(0))

    def group(self, setup):
        return [build(self.kind, setup, rank) for rank in range(setup.ranks)]

    def move(self, place, loaded=False):
        self.saved, self.next = place, place.onward()
        self.loaded, self.peeked = place if loaded else None, False

    def order(self, epoch):
        whole = chunks(4) if self.kind == "chunks" else (KINDS | BATCH_KINDS)[self.kind]()
        whole.set_epoch(epoch)
        return flat(items(whole))

    def delivered(self, steps, start):
        """The place after these steps, which must hold rows that are still due."""
        way, ranks, _ = self.setup
        assert all(len(step) for own in steps for step in own)
        order, rows = self.order(start.epoch), real_rows(steps, way == "pad")
        if self.kind == "pk":  # it draws further batches to complete the last step
            rows = rows[: len(order) - len(start.done)]
        spans = ranks > 1 and (self.kind == "chunks" or (way == "spans" and self.kind in KINDS))
        done, in_order = (*start.done, *rows), start.in_order and not spans
        assert not Counter(done) - Counter(order)
        if in_order:
            assert sorted(done) == sorted(order[: len(done)])
            assert way == "shard_batch" or rows == order[len(start.done) : len(done)]
        return Place(start.epoch, done, len(done) == len(order), in_order)

    @rule(count=st.sampled_from([1, 1, 2, 3, None]))
    def iterate(self, count):
        start, steps = self.next, [items(stream, count) for stream in self.streams]
        ended = count is None or len(steps[0]) < count
        if start.finished:
            assert not any(steps)
        self.saved = start if start.finished else self.delivered(steps, start)
        assert self.saved.finished or not ended
        peek = count == 1 and not ended and not self.saved.finished
        if not peek or self.peeked:
            self.next, self.loaded = Place(start.epoch + 1), None
        self.peeked = peek

    @rule()
    def make_an_iterator_and_drop_it(self):
        iter(self.streams[0])

    @rule(ahead=st.integers(-1, 2))
    def set_epoch(self, ahead):
        epoch, loaded = max(self.saved.epoch + ahead, 0), self.loaded
        inside = loaded is not None and loaded.done and not loaded.finished
        if inside and epoch != loaded.epoch and not (self.peeked and epoch == loaded.epoch + 1):
            with pytest.raises(ValueError, match="would discard"):
                self.streams[0].set_epoch(epoch)
            return
        for stream in self.streams:
            stream.set_epoch(epoch)
        if loaded is not None and epoch == loaded.epoch:
            self.move(loaded, loaded=True)
            self.next = loaded
        else:
            self.move(Place(epoch))

    @rule()
    def save(self):
        self.checkpoints.append((one_state(self.streams), self.saved))

    @precondition(lambda self: self.checkpoints)
    @rule(number=st.integers(0, 9))
    def load(self, number):
        self.resume(self.streams, self.setup, *self.checkpoints[number % len(self.checkpoints)])

    @rule(setup=SETUPS)
    def reshard(self, setup):
        self.resume(self.group(setup), setup, one_state(self.streams), self.saved)

    def resume(self, streams, setup, state, place):
        left = len(self.order(place.epoch)) - len(place.done)
        if setup.way in ("shard_batch", "spans") and 0 < left < setup.ranks:
            return  # an "exact" shard of indices may then be empty
        refusals = []
        for stream in streams:
            try:
                stream.load_state_dict(state)
            except ValueError as error:
                refusals.append(str(error))
        if refusals:
            assert len(refusals) == len(streams)
            assert setup.way != "pad"
            assert "'pad'" in refusals[0]
        else:
            self.streams, self.setup = streams, setup
            self.move(place, loaded=True)

    @rule(
        clone=st.sampled_from([copy.copy, copy.deepcopy, lambda s: pickle.loads(pickle.dumps(s))])
    )
    def copy(self, clone):
        self.streams = [clone(stream) for stream in self.streams]

    @invariant()
    def all_ranks_report_the_model(self):
        state, place = one_state(self.streams), self.saved.onward()
        assert (state["epoch"], state["just_finished"]) == (place.epoch, self.saved.finished)
        assert not place.in_order or state["position"] == len(place.done)
        assert {len(stream) for stream in self.streams} == {
            len(build(self.kind, self.setup, rank=0))
        }


TestRanks = Ranks.TestCase
TestRanks.settings = settings(max_examples=60, stateful_step_count=25)
