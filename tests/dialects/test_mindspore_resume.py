"""Random pipelines of all the dialect's steps resume at every step with the unbroken run's rows."""

import json
import random

import numpy as np
import pytest

import unisample as us
from tests.reading import items, plain, saved
from unisample.backends import Converter
from unisample.dialects.mindspore import on_numpy as ds
from unisample.dialects.mindspore import stages, transforms, vision

EPOCHS, SIZE = 3, 14
PROCESSES = {"num_parallel_workers": 2, "python_multiprocessing": True}


@pytest.fixture(autouse=True)
def unseeded():
    yield
    ds.config.set_seed(5489)


@pytest.fixture(scope="module")
def one_pool():
    """For all pipelines, as fresh interpreters are slow to start."""
    pool = stages.WorkerPool()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stages, "WorkerPool", lambda: pool)
        yield
    pool.close()


class Noise:
    """Draws from a global generator, or from an unseeded one of its own."""

    def __init__(self, kind):
        self.kind, self.rng = kind, np.random.default_rng() if kind == "own" else None

    def below(self, count):
        if self.kind == "normal":  # every other draw is one that NumPy has kept
            return int(abs(np.random.randn()) * 1000) % count
        source = {"numpy": np.random, "random": random, "own": self.rng}[self.kind]
        return int(source.random() * count)

    def __call__(self, x):
        return x + np.uint8(self.below(256))

    def __len__(self):
        return SIZE

    def __getitem__(self, index):
        return self(image(index))

    def stream(self):
        return (self[index] for index in range(SIZE - self.below(4)))

    def per_batch(self, rows, info):
        return [self(row) for row in rows]


class Shuffler:
    def __init__(self, source):
        self.source = source

    def __len__(self):
        return SIZE

    def __iter__(self):
        return (self.source.below(SIZE) for _ in range(SIZE))


def image(index):
    return (np.arange(27).reshape(3, 3, 3) + 9 * index).astype("uint8")


def noise(pick):
    return Noise(pick.choice(["numpy", "numpy", "normal", "random", "own"]))


def images(**options):
    return ds.NumpySlicesDataset(np.stack(list(map(image, range(SIZE)))), "x", **options)


def mixed(data):
    data.use_sampler(ds.RandomSampler())
    return data


def flips():
    return [vision.RandomHorizontalFlip(), vision.RandomVerticalFlip()]


def merged(*rows):
    """One row again, of several columns or of a batch."""
    return np.sum(np.concatenate([np.reshape(row, (-1, 3, 3, 3)) for row in rows]), 0, "uint8")


def sizer(source):
    return lambda info: 1 + source.below(3)


def kept(source):
    return lambda x: source.below(4) > 0


SOURCES = [
    lambda pick: images(),
    lambda pick: images(sampler=Shuffler(noise(pick))),
    lambda pick: images(sampler=us.RandomSampler(SIZE)),
    lambda pick: images(sampler=ds.WeightedRandomSampler(list(range(SIZE)))),
    lambda pick: ds.GeneratorDataset(noise(pick), "x"),
    lambda pick: ds.GeneratorDataset(noise(pick), "x", sampler=Shuffler(noise(pick))),
    lambda pick: ds.GeneratorDataset(noise(pick).stream, "x"),
    lambda pick: ds.GeneratorDataset(noise(pick), "x", batch_sampler=[[3, 1], [4]] * 3).map(merged),
]
BATCHES = [
    lambda data, pick: data.batch(pick.randint(2, 3), pick.random() < 0.5),
    lambda data, pick: data.batch(sizer(noise(pick))),
    lambda data, pick: data.batch(2, per_batch_map=noise(pick).per_batch),
    lambda data, pick: data.padded_batch(2, pad_info={}),
    lambda data, pick: data.bucket_batch_by_length(["x"], [128], [2, 3], lambda x: x.flat[0]),
]
STEPS = [
    *[lambda data, pick: data.map(noise(pick))] * 3,
    *[lambda data, pick: data.shuffle(pick.randint(2, 9))] * 3,
    lambda data, pick: data.map(flips(), num_parallel_workers=pick.randint(1, 2)),
    lambda data, pick: data.map([noise(pick), vision.RandomCrop(3, 1)], num_parallel_workers=1),
    lambda data, pick: data.map([vision.ToPIL(), *flips(), vision.ToNumpy()], "x", None, 1),
    lambda data, pick: data.map(transforms.RandomOrder([noise(pick), np.invert]), "x", None, 1),
    lambda data, pick: data.map(transforms.RandomApply([noise(pick)]), num_parallel_workers=1),
    lambda data, pick: data.filter(kept(noise(pick))),
    lambda data, pick: data.filter(lambda x: x.flat[0] % 4),
    lambda data, pick: pick.choice(BATCHES)(data, pick).map(merged),
    lambda data, pick: data.repeat(2),
    lambda data, pick: data.repeat().take(11),
    lambda data, pick: data.skip(pick.randint(1, 3)),
    lambda data, pick: data.take(pick.randint(5, 12)),
    lambda data, pick: data + pipeline(pick, 1).take(4),
    lambda data, pick: mixed(data.take(8) + images()),
    lambda data, pick: data.zip(pipeline(pick, 1).rename("x", "y")).map(merged, ["x", "y"], "x"),
]
ON_PROCESSES = [
    lambda data, pick: data.map(noise(pick), **PROCESSES),
    lambda data, pick: data.map([noise(pick), *flips()], **PROCESSES),
    lambda data, pick: data.batch(2, per_batch_map=noise(pick).per_batch, **PROCESSES).map(merged),
    lambda data, pick: data.take(5) + ds.GeneratorDataset(noise(pick), "x", **PROCESSES),
]


def pipeline(pick, most, extra=()):
    steps = [*pick.choices(STEPS, k=pick.randint(0, most)), *extra]
    pick.shuffle(steps)
    data = pick.choice(SOURCES)(pick)
    for step in steps:
        data = step(data, pick)
    return data


class OneAhead(Converter):
    """As a device's converter is."""

    def converter(self, device):
        return self

    def stream(self, batches):
        held = []
        for batch in batches:
            yield from held
            held = [batch]
        yield from held


def check_every_step(make, loop_draws, seed, stride=1):
    def train(iterator, first_epoch, checkpoints=None):
        seen = []
        for epoch in range(first_epoch, EPOCHS):
            for row in iterator:
                seen.append(plain(row))
                if loop_draws:
                    seen[-1].append((np.random.randn(), random.random()))
                if checkpoints is not None:
                    checkpoints.append((epoch, len(seen), saved(iterator)))
            if checkpoints is not None:
                checkpoints.append((epoch + 1, len(seen), saved(iterator)))
        return seen

    def start(generators):
        ds.config.set_seed(seed)
        np.random.seed(generators), random.seed(generators)
        return make().create_tuple_iterator(num_epochs=EPOCHS)

    iterator = start(0)
    checkpoints = [(0, 0, saved(iterator))]
    expected = train(iterator, 0, checkpoints)
    for epoch, done, state in checkpoints[::stride]:
        iterator = start(done + 1)
        iterator.load_state_dict(state)
        assert saved(iterator) == state
        found = train(iterator, epoch)
        if state["journal"]["now"] or not loop_draws:
            assert found == expected[done:]
        else:  # with none of the user's code, the generators are the loop's alone
            assert [row[:-1] for row in found] == [row[:-1] for row in expected[done:]]


def check_pipeline(number, processes=False, stride=1):
    def make():
        pick = random.Random(number)
        data = pipeline(pick, 4, [pick.choice(ON_PROCESSES)] * processes)
        data = pick.choice(BATCHES)(data, pick) if pick.random() < 0.7 else data
        data._backend = OneAhead() if pick.random() < 0.2 else "numpy"
        return data

    check_every_step(make, number % 2, 5489 if number % 3 else 1, stride)


@pytest.mark.parametrize("number", range(1, 9))
def test_a_random_pipeline(number):
    check_pipeline(number)


@pytest.mark.slow
@pytest.mark.parametrize("number", [1, 3])
def test_a_random_pipeline_on_processes(number, one_pool):
    check_pipeline(number, processes=True, stride=9)


@pytest.mark.slow
def test_a_stored_generator_that_a_filter_shares_with_workers(one_pool):
    def make():
        shared = Noise("own")
        return images().filter(kept(shared)).map(shared, **PROCESSES).batch(2)

    check_every_step(make, False, 1, stride=8)


def test_a_source_that_makes_another_generator_for_each_epoch():
    class Source:
        epoch = 0

        def __iter__(self):
            self.epoch += 1
            self.rng = [random.Random, np.random.default_rng][self.epoch % 2](self.epoch)
            return (self.rng.random() + first.random() for _ in range(5))

    def make():
        first.seed()
        return ds.GeneratorDataset(Source(), "x").shuffle(2).batch(2)

    first = random.Random()
    check_every_step(make, True, 1)


@pytest.mark.parametrize(
    "whole", [images, lambda: images().map(Noise("numpy"))], ids=["source", "map"]
)
def test_a_split_resumes_only_with_the_same_members(whole):
    def make():
        data = whole().split([10, 4])[0].shuffle(3).batch(3)
        data.set_init_step(2)
        return data

    check_every_step(make, True, 1)
    with pytest.raises(ValueError, match="a split now gives other items"):
        check_every_step(make, True, 5489)


def test_the_state_does_not_grow_while_the_loop_draws_too():
    def sizes(iterator):
        for _ in iterator:
            np.random.rand()
            yield len(json.dumps(iterator.state_dict()))

    data = ds.NumpySlicesDataset(list(range(2000))).map(lambda x: np.random.rand())
    *_, early, late = list(sizes(iter(data.shuffle(10).batch(50))))[4::30]
    assert late < 1.05 * early


def test_turns_on_seeds_of_their_own_repeat_no_draw():
    data = ds.NumpySlicesDataset(list(range(500))).map(lambda x: np.random.rand())
    draws = [[*batch, np.random.rand()] for (batch,) in data.shuffle(2).batch(50)]
    assert len(np.unique(draws)) == 510


def test_a_shuffle_after_choices_that_cannot_be_repeated_is_refused():
    def make(count):
        passes = iter([count, SIZE])
        data = ds.GeneratorDataset(lambda: iter(range(next(passes))), "n")
        return data.shuffle(4).create_tuple_iterator()

    first = make(5)
    items(first), items(first, 2)
    with pytest.raises(ValueError, match="other items"):
        make(6).load_state_dict(saved(first))
