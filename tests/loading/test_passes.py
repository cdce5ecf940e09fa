"""`peek`, `steps`, passes that fail, and what a dataset is told about the epoch."""

import os
import random

import numpy as np
import pytest
import torch

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.processes import children
from tests.reading import flat, items, plain, saved

MAKERS = {
    "rows": lambda **options: us.Loader(range(10), 3, shuffle=True, **options),
    "padded": lambda **options: us.Loader(
        range(10), 3, last_batch="pad", with_info=True, **options
    ),
    "chunks": lambda **options: us.Loader(us.ChunkDataset(SizedNumbers([4, 6]), 3), **options),
    "unsized": lambda **options: us.Loader(us.ChunkDataset(Numbers([4, 6]), 3), **options),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture
def run(make):
    """Three epochs of four steps."""
    loader = make()
    return [step for _ in range(3) for step in items(loader)]


def resumed(make, steps):
    first, second = make(), make()
    items(first.steps(steps))
    second.load_state_dict(saved(first))
    return second


@pytest.mark.parametrize("at", range(9))
def test_peek_gives_the_next_pass_and_changes_nothing(make, run, at):
    loader = resumed(make, at)
    state = saved(loader)
    assert [plain(loader.peek()) for _ in range(3)] == [run[at]] * 3
    assert (saved(loader), items(loader, 1)) == (state, [run[at]])


def test_peek_inside_a_loop(make, run):
    loader, seen = make(), []
    for step in loader:
        state = saved(loader)
        seen += [plain(step), plain(loader.peek())]
        assert saved(loader) == state
    assert seen[::2] == run[:4]
    assert seen[3::2] == [run[4]] * 3


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "fork"}])
def test_peek_has_the_passs_random_draws_and_starts_no_worker(options, backend):
    stored, pids = np.random.default_rng(0), []

    def row(n):
        pids.append(os.getpid())
        return stored.random(), np.random.rand(), random.random(), torch.rand(())

    data = us.wrap(range(8)).map(row).random_map(lambda row, rng: (*row, rng.random()))
    loader, before = us.Loader(data, 4, backend=backend, **options), children()
    peeked = plain(loader.peek())
    assert (set(pids), children()) == ({os.getpid()}, before)
    assert plain(loader.peek()) == peeked == items(loader)[0]


@pytest.mark.parametrize("size", [1, 2, 3, 4, 5, 12])
@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "threads"}])
def test_steps_go_on_across_calls_and_epochs(make, run, size, options):
    loader = make(**options)
    assert [step for _ in range(12 // size) for step in items(loader.steps(size))] == run[
        : 12 - 12 % size
    ]


def test_steps_resume_at_every_step(make, run):
    loader = make()
    for done, _ in enumerate(loader.steps(11), 1):
        other = make()
        other.load_state_dict(saved(loader))
        assert items(other.steps(12 - done)) == run[done:]


def test_endless_steps_whose_iterator_is_kept(make, run):
    loader = make()
    kept = loader.steps()
    assert items(kept, 3) + items(loader.steps(3)) + items(loader.steps(3)) == run[:9]
    assert items(loader.steps(0)) == []


def test_steps_after_a_peek_a_break_and_set_epoch(make, run):
    loader = make()
    next(iter(loader))
    assert items(loader.steps(2)) == run[:2]
    assert items(loader, 2) + items(loader.steps(3)) == run[4:9]
    loader.set_epoch(1)
    assert items(loader.steps(5)) == run[4:9]


def test_an_epoch_with_no_batch_is_an_error():
    loader = us.Loader(range(2), 3, last_batch="drop")
    for use in (loader.peek, lambda: list(loader.steps())):
        with pytest.raises(ValueError, match="no batch: it has too few rows"):
            use()
    with pytest.raises(ValueError, match="n must be at least 0"):
        loader.steps(-1)


def test_two_peeks_may_not_discard_a_loaded_position(make, run):
    loader = resumed(make, 5)
    assert items(loader, 1) == items(loader, 1) == [run[5]]
    with pytest.raises(ValueError, match=r"peek\(\).*steps\(n\)"):
        items(loader)
    loader.set_epoch(1)
    assert items(loader) == run[5:8]


@pytest.mark.parametrize("at", [2, 3, 4])
def test_the_state_describes_the_open_loop_after_a_whole_pass_inside_it(make, run, at):
    loader = make()
    for done, _ in enumerate(loader, 1):
        if done == at:
            list(loader), list(loader)
            assert saved(loader) == saved(resumed(make, at))
    assert items(loader) == run[4:8]


def test_a_kept_peek_is_no_open_loop(make):
    loader = make()
    kept = iter(loader)
    next(kept)
    list(loader), list(loader)
    assert saved(loader) == saved(resumed(make, 8))


@pytest.mark.parametrize("workers", [None, "threads", "fork"])
@pytest.mark.parametrize("bad", [0, 4, 9])
@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("pin", [False, True])
def test_a_pass_goes_on_at_the_batch_that_failed(workers, bad, chunked, pin, tmp_path):
    def flaky(row):
        if row == bad and not (tmp_path / "mended").exists():
            raise OSError("flaky")
        return row

    options = {"num_workers": 2, "workers": workers} if workers else {}
    data = us.ChunkDataset(SizedNumbers([4, 6]), 3) if chunked else us.wrap(range(10))
    loader, clean, seen = us.Loader(data.map(flaky), 3, **options), us.Loader(data, 3), []
    for _ in range(2):
        with pytest.raises(OSError, match="flaky"):
            seen.extend(loader)
    (tmp_path / "mended").touch()
    if pin:
        loader.set_epoch(0)
    assert [plain(seen) + items(loader), items(loader)] == [items(clean), items(clean)]


class Told:
    def __init__(self):
        self.epoch, self.calls = 0, []

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.epoch

    def set_epoch(self, epoch):
        self.epoch = epoch
        self.calls.append(epoch)


def test_a_new_loader_keeps_the_epoch_that_the_dataset_was_given():
    data = Told()
    for epoch in range(3):
        data.set_epoch(epoch)
        assert flat(items(us.Loader(data, 2))) == [epoch] * 4
    loader = us.Loader(data, 2)
    loader.set_epoch(0)
    assert flat([items(loader), items(loader)]) == [0] * 4 + [1] * 4


def test_a_second_loader_inside_an_epoch_leaves_it_alone():
    data, seen = Told(), []
    outer, inner = us.Loader(data, 1), us.Loader(us.wrap(data)[:2], 2)
    outer.set_epoch(5)
    for batch in outer:
        seen += [plain(batch), items(inner), plain(outer.peek())]
    assert (set(flat(seen)), data.calls) == ({5}, [5])
    for _ in outer:
        inner.set_epoch(1)
        assert (flat(items(inner)), data.epoch) == ([1, 1], 6)


def test_a_dataset_is_told_once_per_epoch_and_not_changed_by_a_peek():
    data = Told()
    loader = us.Loader(torch.utils.data.Subset(data, [0, 1, 2]), 1)
    assert flat([items(loader.steps(2)) for _ in range(3)]) == [0, 0, 0, 1, 1, 1]
    assert data.calls == [0, 1]
    assert (plain(loader.peek()), data.epoch) == ([2], 1)


@pytest.mark.parametrize(
    "sampler",
    [
        lambda **seed: {"sampler": us.MixtureSampler([4, 4], **seed), "batch_size": 2},
        lambda **seed: {"sampler": us.ClassBalancedSampler([0, 1] * 4, **seed), "batch_size": 2},
        lambda **seed: {"batch_sampler": us.RandomSampler(8, **seed).batch(2)},
        lambda **seed: {"batch_sampler": us.TokenBudgetSampler([1] * 8, 2, **seed)},
    ],
)
def test_the_loaders_seed_does_not_pass_for_the_samplers(sampler):
    with pytest.raises(ValueError, match=r"pass seed=3 to the \w+Sampler too"):
        us.Loader(range(8), seed=3, **sampler())
    assert items(us.Loader(range(8), seed=3, **sampler(seed=0))) == items(
        us.Loader(range(8), **sampler())
    )


SPLITS = {
    "random_split": lambda data, seed: data.random_split([1, 1], seed=seed)[0],
    "other part": lambda data, seed: data.random_split([1, 1])[seed],
    "stratified": lambda data, seed: data.random_split([1, 1], seed=seed, stratify=[0] * 20)[0],
    "kfold": lambda data, seed: data.kfold(2)[seed][0].map(abs),
    "slice": lambda data, seed: data[seed * 10 :][:10],
    "concat": lambda data, seed: data[:5] + data.subset(np.arange(5) + seed),
    "torch": lambda data, seed: torch.utils.data.random_split(
        data, [10, 10], torch.Generator().manual_seed(seed)
    )[0],
}


@pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)
def test_another_splits_state_is_refused(split):
    first, same, other = (us.Loader(split(us.wrap(range(20)), seed), 2) for seed in (0, 0, 1))
    items(first, 2)
    same.load_state_dict(saved(first))
    assert len(items(same)) == 3
    with pytest.raises(ValueError, match="split is"):
        other.load_state_dict(saved(first))


class Derived:
    """It keeps no epoch, only what it makes of one."""

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.offset + index

    def set_epoch(self, epoch):
        self.offset, self.cache = 10 * epoch, None


class Private(Derived):
    _epoch, offset = -1, -10

    def set_epoch(self, epoch):
        self._epoch, self.offset = epoch, 10 * epoch


@pytest.mark.parametrize("dataset", [Derived, Private])
def test_epoch_0_is_given_only_to_a_dataset_that_has_no_epoch(dataset):
    data = dataset()
    loader = us.Loader(data, 2)
    assert items(loader.steps(1)) == [[0, 1]]
    state = saved(loader)
    assert flat(items(loader.steps(3))) == [2, 3, 10, 11, 12, 13]
    loader.load_state_dict(state)
    assert items(loader) == [[2, 3]]
    data.set_epoch(3)
    assert items(us.Loader(data, 4)) == [[30, 31, 32, 33]]
