"""Both dialects resume at any step with the unbroken run's batches."""

import random

import numpy as np
import pytest
import torch

import unisample as us
from tests.reading import flat, items, plain, saved
from unisample.dialects import torch as on_torch
from unisample.dialects.mindspore import on_numpy as ds
from unisample.dialects.torch import on_numpy

N, EPOCHS = 14, 3


class Rows:
    def __init__(self, augmented=False):
        self.read, self.augmented = [], augmented

    def __len__(self):
        return N

    def __getitem__(self, index):
        self.read.append(int(index))
        return index + np.random.rand() + random.random() if self.augmented else index


class Shuffler:
    """A sampler that draws lazily, from NumPy's global generator and from its own."""

    def __init__(self):
        self.rng = random.Random()

    def __len__(self):
        return N

    def __iter__(self):
        for index in np.random.permutation(N):
            yield (int(index) + self.rng.randrange(N)) % N


def seeded(api):
    return api.Generator().manual_seed(random.randrange(2**32))


def unrelated_start():
    """As in a new process: nothing but the state may decide the resumed run."""
    for seed in (random.seed, np.random.seed, on_numpy.manual_seed, ds.config.set_seed):
        seed(random.SystemRandom().randrange(2**31))


FORKS = {"num_workers": 2, "multiprocessing_context": "fork"}
LOADERS = {
    "in order": lambda api: api.DataLoader(Rows(), 4),
    "default generator": lambda api: api.DataLoader(Rows(), 4, True),
    "own generator": lambda api: api.DataLoader(Rows(), 2, True, generator=seeded(api)),
    "unbatched": lambda api: api.DataLoader(Rows(), None, True),
    "columns": lambda api: api.DataLoader(np.arange(N), 4, True, generator=seeded(api)),
    "columns, workers": lambda api: api.DataLoader(np.arange(N), 2, True, **FORKS),
    "replacement": lambda api: api.DataLoader(
        np.arange(N), 30, sampler=api.RandomSampler(range(N), True, 100, seeded(api))
    ),
    "weighted": lambda api: api.DataLoader(
        Rows(), 4, sampler=api.WeightedRandomSampler(range(N), 9), drop_last=True
    ),
    "subset": lambda api: api.DataLoader(
        np.arange(N), 2, sampler=api.SubsetRandomSampler(range(5))
    ),
    "distributed": lambda api: api.DataLoader(
        Rows(), 2, sampler=api.DistributedSampler(range(N), 2, 1)
    ),
    "home-made": lambda api: api.DataLoader(Rows(), 4, sampler=Shuffler()),
    "torch's": lambda api: api.DataLoader(
        Rows(), 4, sampler=torch.utils.data.RandomSampler(range(N))
    ),
    "unisample's": lambda api: api.DataLoader(Rows(), batch_sampler=us.RandomSampler(N).batch(4)),
    "workers": lambda api: api.DataLoader(Rows(True), 5, True, **FORKS),
    "persistent": lambda api: api.DataLoader(Rows(True), 5, True, persistent_workers=True, **FORKS),
    "home-made, workers": lambda api: api.DataLoader(Rows(), 5, sampler=Shuffler(), **FORKS),
}


def train(loader, first_epoch=0, checkpoints=None):
    seen = []
    for epoch in range(first_epoch, EPOCHS):
        if isinstance(loader.sampler, on_torch.DistributedSampler):
            loader.sampler.set_epoch(epoch)
        for batch in loader:
            seen.append(plain(batch))
            torch.rand(3), on_numpy.randperm(3)  # as dropout does
            if checkpoints is not None:
                checkpoints.append((epoch, len(seen), saved(loader)))
        if checkpoints is not None:
            checkpoints.append((epoch + 1, len(seen), saved(loader)))
    return seen


@pytest.mark.parametrize("api", [on_numpy, on_torch], ids=["numpy", "torch"])
@pytest.mark.parametrize("make", LOADERS.values(), ids=LOADERS)
@pytest.mark.slow
def test_the_torch_dialect_resumes_at_every_step(api, make):
    loader = make(api)
    checkpoints = [(0, 0, saved(loader))]
    expected = train(loader, 0, checkpoints)
    for epoch, done, state in checkpoints[:: 3 if loader.num_workers else 1]:
        unrelated_start()
        loader = make(api)
        loader.load_state_dict(state)
        assert saved(loader) == state
        assert train(loader, epoch) == expected[done:]


def test_a_resumed_torch_loader_reads_no_skipped_row_and_can_be_saved_again():
    loader, expected = on_numpy.DataLoader(Rows(), 2, True), None
    running = iter(loader)
    next(running)
    state, expected = saved(loader), items(running)
    for batch in expected:
        loader = on_numpy.DataLoader(Rows(), 2, True)
        loader.load_state_dict(state)
        assert items(loader, 1) == [batch] == [loader.dataset.read]
        state = saved(loader)


def test_the_order_resumes_with_another_number_of_workers():
    first, second = (on_numpy.DataLoader(Rows(), 2, True, **options) for options in (FORKS, {}))
    running = iter(first)
    items(running, 3)
    second.load_state_dict(saved(first))
    assert items(second) == items(running)


def mid_pass(loader):
    items(loader, 2)
    return saved(loader)


def test_what_the_torch_dialect_cannot_resume_is_refused():
    class Stream(on_numpy.IterableDataset):
        def __iter__(self):
            return iter(range(N))

    class Unrepeatable(Shuffler):
        def __iter__(self):
            return iter(np.random.default_rng().permutation(N).tolist())

    def resume(make, state=None, then=lambda loader: None):
        loader = make()
        loader.load_state_dict(state or mid_pass(make()))
        then(loader)
        iter(loader)

    with pytest.raises(ValueError, match="IterableDataset"):
        resume(lambda: on_numpy.DataLoader(Stream(), 2))
    with pytest.raises(ValueError, match="in_order=False"):
        resume(lambda: on_numpy.DataLoader(Rows(), 2, in_order=False, **FORKS))
    with pytest.raises(ValueError, match="now gives other items"):
        resume(lambda: on_numpy.DataLoader(Rows(), 6, sampler=Unrepeatable()))
    with pytest.raises(ValueError, match="would discard the loaded position"):
        resume(lambda: LOADERS["distributed"](on_numpy), then=lambda one: one.sampler.set_epoch(1))
    state = mid_pass(on_numpy.DataLoader(Rows(), 2, True))
    with pytest.raises(ValueError, match="batch_size is '2' in the state and '3' here"):
        resume(lambda: on_numpy.DataLoader(Rows(), 3, True), state)
    with pytest.raises(ValueError, match="damaged or was edited"):
        resume(lambda: on_numpy.DataLoader(Rows(), 2, True), state | {"open_pass": None})


def rows(**options):
    return ds.GeneratorDataset(Rows(), "n", **options)


def numbers(**options):
    return ds.NumpySlicesDataset(list(range(N)), "n", **options)


PIPELINES = {
    "source": lambda: rows(),
    "batches": lambda: rows().batch(4),
    "columns": lambda: numbers().shuffle(5).batch(4, drop_remainder=True),
    "repeat": lambda: numbers().batch(5).repeat(2),
    "filter": lambda: rows().filter(lambda n: n % 3).shuffle(4).batch(2),
    "random filter": lambda: numbers().filter(lambda n: np.random.rand() < 0.6).batch(2),
    "zip": lambda: ds.zip((numbers(), numbers().rename("n", "m"))).batch(4),
    "concat": lambda: (numbers() + rows()).skip(3).take(17).batch(4),
    "weighted": lambda: numbers(sampler=ds.WeightedRandomSampler(list(range(N)))).batch(4),
    "home-made": lambda: rows(sampler=Shuffler()).batch(4),
    "unisample's": lambda: rows(sampler=us.RandomSampler(N)).batch(4),
    "stream": lambda: ds.GeneratorDataset(lambda: iter(Shuffler.__iter__(SHARED)), "n").batch(3),
    "threads": lambda: rows(num_parallel_workers=2, python_multiprocessing=False).batch(4),
}
SHARED = Shuffler()


@pytest.mark.parametrize("seed", [5489, 1], ids=["unseeded", "seeded"])
@pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)
def test_the_mindspore_dialect_resumes_at_every_step(seed, make):
    ds.config.set_seed(seed)
    iterator, expected = make().create_dict_iterator(num_epochs=EPOCHS), []
    checkpoints = [(0, 0, saved(iterator))]
    for epoch in range(EPOCHS):
        for row in iterator:
            expected.append(plain(row))
            checkpoints.append((epoch, len(expected), saved(iterator)))
        checkpoints.append((epoch + 1, len(expected), saved(iterator)))
    for epoch, done, state in checkpoints:
        unrelated_start()
        iterator = make().create_dict_iterator(num_epochs=EPOCHS)
        iterator.load_state_dict(state)
        assert [row for _ in range(epoch, EPOCHS) for row in items(iterator)] == expected[done:]


@pytest.mark.slow
def test_a_resumed_pipeline_reads_no_skipped_batch_and_keeps_its_workers_draws():
    def make(**options):
        source = Rows(augmented=bool(options))
        return source, ds.GeneratorDataset(source, "n", **options).batch(2).create_tuple_iterator()

    for options in ({}, {"num_parallel_workers": 2}):
        (_, first), (source, second) = make(**options), make(**options)
        items(first), items(first, 3)
        second.load_state_dict(saved(first))
        rest = items(second)
        assert rest == items(first)
        assert source.read == ([] if options else flat(rest))


def test_what_the_mindspore_dialect_cannot_resume_is_refused():
    def unrepeatable():
        return iter(np.random.default_rng().permutation(N))

    for first, second, message in [
        (numbers().batch(2), numbers().batch(3), "another pipeline"),
        (*(numbers(num_shards=2, shard_id=rank) for rank in (0, 1)), "other items"),
        (*(ds.GeneratorDataset(unrepeatable, "n").batch(6) for _ in range(2)), "other items"),
    ]:
        with pytest.raises(ValueError, match=message):
            iter(second).load_state_dict(mid_pass(iter(first)))


@pytest.mark.parametrize(
    "reader",
    [
        lambda sampler: on_numpy.DataLoader(range(100), 4, sampler=sampler, **FORKS),
        lambda sampler: on_numpy.DataLoader(np.arange(100), 4, sampler=sampler, **FORKS),
        lambda sampler: ds.NumpySlicesDataset(list(range(100)), sampler=sampler).batch(4),
    ],
)
def test_a_sampler_that_a_dialect_reads_ahead_does_not_guess_its_position(reader):
    sampler = us.RandomSampler(100)
    running = iter(reader(sampler))
    items(running, 2)
    with pytest.raises(ValueError, match="consumed"):
        sampler.state_dict()
    assert sampler.state_dict(consumed=8)["position"] == 8
    items(running)
    assert (sampler.state_dict()["epoch"], sampler.state_dict()["position"]) == (1, 0)


@pytest.mark.parametrize("name", ["default generator", "columns", "home-made", "persistent"])
def test_a_peek_after_a_load_keeps_the_torch_dialects_position(name):
    loader = LOADERS[name](on_numpy)
    checkpoints = []
    expected = train(loader, 0, checkpoints)
    state = checkpoints[0][2]
    loader = LOADERS[name](on_numpy)
    loader.load_state_dict(state)
    iter(loader)
    assert plain(next(iter(loader))) == expected[1]
    assert train(loader) == expected[1:]

    loader.load_state_dict(state)
    next(iter(loader)), next(iter(loader))
    with pytest.raises(ValueError, match="would discard the loaded position"):
        iter(loader)


@pytest.mark.parametrize("inner", [list, lambda loader: next(iter(loader))], ids=["pass", "peek"])
def test_an_inner_pass_does_not_move_the_torch_dialects_state(inner):
    loader, resumed = (LOADERS["own generator"](on_numpy) for _ in range(2))
    seen = []
    for step, batch in enumerate(loader):
        seen.append(plain(batch))
        if step == 2:
            inner(loader)
            resumed.load_state_dict(saved(loader))
    assert items(resumed) == seen[3:]
    assert items(resumed) == items(loader)
