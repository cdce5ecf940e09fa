"""The dialect beside the live MindSpore: one program is run on each, and the outputs compared."""

import inspect
import random

import mindspore
import mindspore.dataset as live
import numpy as np
import pytest
from mindspore.dataset import transforms, vision

import unisample.dialects.mindspore as plain
from unisample.dialects.mindspore import on_numpy as ours

A = np.asarray


@pytest.fixture(autouse=True)
def unseeded():
    yield
    ours.config.set_seed(5489)


class Numbers:
    def __init__(self, size, width=1, start=0):
        self.size, self.width, self.start = size, width, start

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return tuple(A(self.start + index + 100 * column) for column in range(self.width))


def rows(ds, size=10, names="a", start=0, **options):
    return ds.GeneratorDataset(Numbers(size, len(names), start), list(names), **options)


def ordered(ds, size=10, names="abc", start=0):
    return rows(ds, size, names, start, shuffle=False)


def described(value):
    if isinstance(value, dict):
        return {key: described(item) for key, item in value.items()}
    return str(value.dtype), value.tolist()


def epochs(dataset, count=3):
    iterator = dataset.create_tuple_iterator(num_epochs=count, output_numpy=True)
    return [[[described(value) for value in row] for row in iterator] for _ in range(count)]


def same(program, seed=7):
    results = []
    for ds in (live, ours):
        ds.config.set_seed(seed)
        results.append(program(ds))
    assert results[1] == results[0]
    return results[1]


def added(dataset, *samplers):
    for sampler in samplers:
        dataset.add_sampler(sampler)
    return dataset


def using(dataset, sampler):
    dataset.use_sampler(sampler)
    return dataset


class Counting:
    """The commonest home-made sampler: it counts epochs in `__iter__`, and reseeds NumPy."""

    epoch = 0

    def __iter__(self):
        self.epoch += 1
        np.random.seed(self.epoch)
        return iter(np.random.permutation(10)[::2].tolist())

    def __len__(self):
        return 5


class Unsized:
    def __iter__(self):
        yield from np.random.permutation(10)[:6]


def subclass(ds):
    class Rolling(ds.Sampler):
        turn = 0

        def __iter__(self):
            return iter(np.roll(np.arange(self.dataset_size), self.turn))

        def reset(self):
            self.turn += 1

    return Rolling(7)


class Noisy(Numbers):
    def __getitem__(self, index):
        return A(index + np.random.rand() + random.random())


class Stream:
    passes = 0

    def __iter__(self):
        self.passes += 1
        return (A(10 * self.passes + n) for n in range(4))

    def __len__(self):
        return 4


def generate():
    for n in range(9):
        yield A(n), A([n, n], np.float32)


def stamp(a, info):
    return ([A([info.get_epoch_num(), info.get_batch_num(), value]) for value in a],)


def three(ds):
    return ordered(ds, 5, "a") + rows(ds, 3, start=100) + ordered(ds, 4, "a", 200).map(abs)


IMAGES = np.arange(240, dtype=np.uint8).reshape(4, 4, 5, 3)
X = np.arange(46, dtype=np.float32).reshape(23, 2)


def slices(ds, **options):
    return ds.NumpySlicesDataset({"x": X, "y": X[:, :1].astype(np.int32)}, **options)


ORDERS = {
    "default": lambda ds: rows(ds, 101),
    "one row": lambda ds: rows(ds, 1),
    "two rows": lambda ds: rows(ds, 2),
    "num_samples": lambda ds: rows(ds, num_samples=6),
    "num_samples 0": lambda ds: rows(ds, num_samples=0),
    "first rows": lambda ds: rows(ds, num_samples=6, shuffle=False),
    "random": lambda ds: rows(ds, sampler=ds.RandomSampler(num_samples=4)),
    "capped": lambda ds: rows(ds, sampler=ds.RandomSampler(True, 25)),
    "sequential": lambda ds: rows(ds, sampler=ds.SequentialSampler(7, 9)),
    "subset": lambda ds: rows(ds, sampler=ds.SubsetSampler([4, 0, 2], 2)),
    "subset random": lambda ds: rows(ds, sampler=ds.SubsetRandomSampler([9, 4, 0, 2, 7, 1], 5)),
    "shards": lambda ds: rows(ds, num_shards=3, shard_id=2),
    "shards in order": lambda ds: rows(ds, num_shards=3, shard_id=1, shuffle=False),
    "more shards than rows": lambda ds: rows(ds, 2, num_shards=5, shard_id=3),
    "shard cut": lambda ds: rows(ds, sampler=ds.DistributedSampler(3, 1, num_samples=2)),
    "offset": lambda ds: rows(ds, sampler=ds.DistributedSampler(3, 0, offset=2)),
    "offset 3": lambda ds: rows(ds, sampler=ds.DistributedSampler(3, 1, False, offset=3)),
    "chain": lambda ds: added(rows(ds, 20), ds.RandomSampler(True), ds.DistributedSampler(2, 1)),
    "use_sampler": lambda ds: using(rows(ds), ds.SequentialSampler(3)),
    "list": lambda ds: rows(ds, sampler=[3, 1, 3]),
    "range": lambda ds: rows(ds, sampler=range(12), num_samples=11),
    "home-made": lambda ds: rows(ds, sampler=Counting()),
    "unsized": lambda ds: rows(ds, sampler=Unsized()),
    "subclass": lambda ds: rows(ds, sampler=subclass(ds)),
    "sharded subclass": lambda ds: added(
        rows(ds, sampler=subclass(ds)), ds.DistributedSampler(2, 1, False)
    ),
    "repeat": lambda ds: rows(ds).repeat(2).batch(4).repeat(2),
    "repeated shards": lambda ds: rows(ds, num_shards=2, shard_id=0).repeat(2),
    "buffer": lambda ds: ordered(ds, 400, "a").shuffle(7),
    "buffer 2": lambda ds: rows(ds).shuffle(2).repeat(2),
    "whole buffer": lambda ds: slices(ds).shuffle(23),
    "large buffer": lambda ds: slices(ds).batch(2).shuffle(1000),
    "take": lambda ds: rows(ds, 30).shuffle(4).take(5).repeat(2),
    "take of repeat": lambda ds: slices(ds).repeat(2).skip(3).take(5),
    "take of concat": lambda ds: (rows(ds, 3) + rows(ds, start=50)).take(5),
    "zip": lambda ds: ds.zip((rows(ds, 4), rows(ds, 9, "bc"))),
    "concat": three,
    "mixed concat": lambda ds: using(three(ds), ds.RandomSampler()),
    "sharded concat": lambda ds: using(three(ds), ds.DistributedSampler(3, 1, False)),
    "noise": lambda ds: ds.GeneratorDataset(Noisy(11), "a").batch(4, True),
    "shuffled noise": lambda ds: ds.GeneratorDataset(Noisy(11), "a").skip(2).shuffle(4),
}
STEPS = {
    "generator function": lambda ds: ds.GeneratorDataset(generate, ["n", "v"]).shuffle(3).batch(2),
    "generator object": lambda ds: ds.GeneratorDataset(generate(), ["n", "v"], num_samples=5),
    "array": lambda ds: ds.GeneratorDataset(X, "x").batch(5),
    "zip object": lambda ds: ds.GeneratorDataset(zip(X, X, strict=True), ["x", "y"]),
    "slices": lambda ds: slices(ds).project(["y", "x"]).batch(4, drop_remainder=True),
    "slices of tuple": lambda ds: ds.NumpySlicesDataset((X, X + 1)).batch(2, True).batch(3),
    "text": lambda ds: ds.NumpySlicesDataset(A([["a"], ["bcd"], ["ef"]]), ["s"]).batch(2),
    "dicts": lambda ds: ds.GeneratorDataset([{"k": A(n), "p": n} for n in range(5)], "d").batch(2),
    "map of first": lambda ds: ordered(ds).map(lambda a: a * 0.5),
    "map chain": lambda ds: ordered(ds).map(
        [np.ndarray.item, lambda n: (n, [n, n])], "b", ["x", "y"]
    ),
    "map to fewer": lambda ds: ordered(ds).map(np.add, ["c", "b"], "x"),
    "map in place": lambda ds: ordered(ds).map(lambda c, a: (c, a), ["c", "a"], ["x", "y"]),
    "map of batches": lambda ds: slices(ds).batch(5).map(lambda x: x.sum(0), "x"),
    "filter": lambda ds: rows(ds, names="ab").filter(lambda a, b: a % 3 > 0).batch(4),
    "filter column": lambda ds: ordered(ds).filter(lambda b: b > 105, ["b"]),
    "rename": lambda ds: ordered(ds).rename(["a", "c"], ["z", "a"]).project("a"),
    "apply": lambda ds: ordered(ds).apply(lambda d: d.batch(3)),
    "info": lambda ds: rows(ds).batch(4, per_batch_map=stamp, input_columns="a").repeat(2),
    "per batch": lambda ds: ordered(ds).batch(4, per_batch_map=lambda a, b, c, _: (c, A(b), a)),
    "per batch to fewer": lambda ds: ordered(ds).batch(
        4, per_batch_map=lambda c, b, _: (b,), input_columns=["c", "b"], output_columns=["x"]
    ),
    "growing": lambda ds: rows(ds).batch(lambda i: i.get_batch_num() + i.get_epoch_num() + 1, True),
    "batch_sampler": lambda ds: rows(ds, names="ab", batch_sampler=[[0, 1, 5], [3]]).repeat(2),
    "collate_fn": lambda ds: rows(
        ds, names="ab", batch_sampler=[[0, 1], [3]], collate_fn=lambda a, b: (A(b), a)
    ),
    "PIL transforms": lambda ds: ds.GeneratorDataset(IMAGES, "image").map(
        transforms.Compose([vision.ToPIL(), vision.Resize(3), vision.ToTensor(), np.square])
    ),
    "transforms": lambda ds: (
        ds.GeneratorDataset(IMAGES, "image")
        .map([vision.Resize(3), vision.Rescale(0.5, 1), vision.HWC2CHW()])
        .map(transforms.TypeCast(mindspore.float16), num_parallel_workers=2)
        .batch(2)
    ),
}


@pytest.mark.parametrize("name", ORDERS | STEPS)
def test_a_seeded_pipeline_gives_mindspores_epochs(name):
    if name == "dicts" and mindspore.__version__.startswith("2.7."):
        pytest.skip("MindSpore 2.7 cannot batch these dicts itself")
    assert same(lambda ds: epochs((ORDERS | STEPS)[name](ds)))[0]


@pytest.mark.parametrize("name", [*STEPS, "shards", "offset", "repeat", "zip", "sharded concat"])
def test_a_pipeline_describes_itself_as_in_mindspore(name):
    def program(ds):
        data = (ORDERS | STEPS)[name](ds)
        counts = len(data), data.get_batch_size(), data.get_repeat_count()
        return counts, data.get_col_names(), data.output_shapes(), data.output_types()

    same(program)


@pytest.mark.parametrize("name", ["default", "shards", "buffer", "home-made", "subset random"])
def test_each_fresh_iterator_repeats_the_first_epoch_as_in_mindspore(name):
    def program(ds):
        data = ORDERS[name](ds)
        return epochs(data, 1), epochs(data, 1)

    first, second = same(program, seed=2**32 - 3)
    assert first == second


@pytest.mark.parametrize("size", [65535, 65536])
def test_large_shuffles(size):
    def program(ds):
        # Only a sample is read, but every swap decides it.
        data = added(rows(ds, size), ds.SubsetSampler(range(0, size, 499)))
        return epochs(data.batch(1000), 2)

    same(program)


@pytest.mark.parametrize("size", [300_001, 3_000_000_000])
def test_draws_that_skip_words(size):
    same(lambda ds: epochs(rows(ds, size, sampler=ds.RandomSampler(size > 1e6, 200)).batch(200), 2))


@pytest.mark.parametrize("replacement", [True, False])
@pytest.mark.parametrize("seed", [0, 42])
def test_the_first_weighted_epoch(replacement, seed):
    weights = (np.random.default_rng(0).random(300).round(1) * 7).tolist()

    def program(ds):
        data = rows(ds, 310, sampler=ds.WeightedRandomSampler(weights, 200, replacement))
        data.output_shapes()
        next(data.create_tuple_iterator(output_numpy=True))
        return epochs(data, 1)

    same(program, seed)


@pytest.mark.parametrize("sizes", [[0.35, 0.35, 0.3], [0.5, 0.5], [1 / 3] * 3, [20, 3]])
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("mapped", [False, True])
def test_split_has_mindspores_sizes_and_members(sizes, shuffle, mapped):
    def program(ds):
        data = rows(ds, 23, shuffle=shuffle)
        parts = (data.map(abs) if mapped else data).split(sizes, len(sizes) < 3 or shuffle)
        return [(len(part), epochs(part, 1 if shuffle else 2)) for part in parts]

    same(program)


def test_a_part_can_be_sharded_and_split_again():
    def program(ds):
        train, _ = ordered(ds, 30, "a").split([24, 6])
        inner = epochs(train.split([0.5, 0.5])[1])
        return inner, epochs(using(train, ds.DistributedSampler(2, 1)))

    same(program)


def test_an_iterable_source_is_iterated_as_often():
    same(lambda ds: epochs(ds.GeneratorDataset(Stream(), "a")))


def test_breaking_out_continues_and_the_last_epoch_is_the_last():
    def program(ds):
        iterator = rows(ds, 5, "ab").create_dict_iterator(num_epochs=2, output_numpy=True)
        seen = [described(next(iterator))], list(map(described, iterator))
        second = list(map(described, iterator))
        with pytest.raises(RuntimeError):
            next(iterator)
        return seen, second

    same(program)


def test_an_endless_repeat():
    def program(ds):
        data = rows(ds, 4).repeat().batch(6, True)
        iterator = data.create_tuple_iterator(["a"], output_numpy=True)
        steps = [next(iterator)[0].tolist() for _ in range(5)]
        return steps, len(data), data.get_repeat_count(), data.output_shapes()

    same(program)


def test_starting_from_a_later_step():
    def program(ds):
        data = rows(ds).batch(3)
        data.set_init_step(6)
        iterator = data.create_tuple_iterator(num_epochs=3, output_numpy=True)
        return [[row[0].tolist() for row in iterator] for _ in range(2)]

    same(program)


def test_mindspores_own_seed_counts_and_the_latest_call_wins():
    for seed_with in (mindspore.set_seed, plain.set_seed, live.config.set_seed):
        seed_with(seed := random.Random(seed_with.__qualname__).randrange(1000))
        assert plain.config.get_seed() == live.config.get_seed() == seed
        for options in ({}, {"num_shards": 2, "shard_id": 0}):
            assert epochs(rows(plain, **options)) == epochs(rows(live, **options))


def test_mindspores_random_transforms_draw_anew_for_each_row_and_epoch():
    def program():
        plain.config.set_seed(1)
        images = np.tile(np.arange(100, dtype=np.uint8).reshape(10, 10, 1), (12, 1, 1, 1))
        data = plain.NumpySlicesDataset(images).map(vision.RandomCrop(1)).batch(12)
        return [tuple(batch.asnumpy().ravel()) for _ in range(2) for (batch,) in data]

    first, second = program()
    assert len(set(first)) > 6
    assert first != second
    assert program() == [first, second]
    assert live.config.get_seed() == 1


def test_model_train_takes_a_dataset():
    def weights(ds):
        ds.config.set_seed(3)
        net = mindspore.nn.Dense(2, 1, "ones", "zeros")
        optimizer = mindspore.nn.SGD(net.trainable_params(), 1e-4)
        data = ds.NumpySlicesDataset((X, X[:, :1])).batch(8)
        mindspore.Model(net, mindspore.nn.MSELoss(), optimizer).train(2, data)
        return net.weight.asnumpy().tolist()

    mindspore.Tensor([1.0]) + mindspore.Tensor([1.0])  # the first operation can fail on NumPy 2
    assert weights(plain) == weights(live) != [[1, 1]]


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, p.default) for p in found if p.kind is not p.KEYWORD_ONLY]


@pytest.mark.parametrize("name", sorted(set(ours.__all__) - {"Dataset", "Shuffle", "config"}))
def test_signatures(name):
    theirs = mindspore.set_seed if name == "set_seed" else getattr(live, name, None)
    assert parameters(getattr(ours, name)) == parameters(theirs or getattr(live.samplers, name))


def test_the_signatures_of_methods_and_settings():
    pairs = [(ours.Dataset, live.Dataset), (ours.GeneratorDataset, live.GeneratorDataset)]
    for mine, theirs in [*pairs, (ours.config, live.config)]:
        for name in dir(mine):
            own = ("sampler", "set_global_seed", "use_sampler" if mine is ours.Dataset else "")
            if name[0] != "_" and name not in own:
                assert parameters(getattr(mine, name)) == parameters(getattr(theirs, name))
    assert {m.name: m.value for m in ours.Shuffle} == {m.name: m.value for m in live.Shuffle}
