"""What the dialect does on its own: backends, MindSpore's defects put right, workers, errors."""

import importlib
import os
import random
import subprocess
import sys
import threading
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unisample as us
import unisample.dialects.mindspore as plain
from unisample.backends import to_numpy
from unisample.dialects.mindspore import on_numpy as ds
from unisample.dialects.mindspore import seeding
from unisample.dialects.rng import mindspore_draws, mindspore_streams


@pytest.fixture(autouse=True)
def unseeded():
    ds.config.set_seed(5489)
    yield
    ds.config.set_seed(5489)


def numbers(size=10, **options):
    return ds.GeneratorDataset(range(size), "n", **options)


def values(rows):
    return [row[0].tolist() for row in rows]


def epochs(dataset, count=3):
    iterator = dataset.create_tuple_iterator(num_epochs=count)
    return [values(iterator) for _ in range(count)]


@given(st.data(), st.integers(0, 40))
def test_swaps_done_at_once_equal_swaps_done_in_turn(data, size):
    partners, expected = [data.draw(st.integers(0, n)) for n in range(size)], list(range(size))
    for slot, partner in enumerate(partners):
        expected[slot], expected[partner] = expected[partner], expected[slot]
    assert mindspore_draws._swapped(np.array(partners, np.int64)).tolist() == expected


def test_the_wide_twister_has_the_value_that_the_cpp_standard_requires():
    assert next(islice(mindspore_streams.wide_twister(5489), 9999, None)) == 9981545732273789042


def test_each_module_yields_its_backends_tensors(backend):
    name = plain.__name__ + ("" if backend == "mindspore" else f".on_{backend}")
    module = importlib.import_module(name)
    assert module.__all__ == plain.__all__

    class Mine(module.GeneratorDataset):
        def __init__(self, **options):
            self.sampler = None
            rows = [(n, np.float32(n), "x" * n, {"k": n, "s": "é"}) for n in range(4)]
            super().__init__(rows, list("abcd"), **options)

    data = Mine(shuffle=False).split([3, 1], False)[0].map(abs)
    kind = type(next(iter(us.Loader([1], 1, backend=backend))))
    for dataset, expected in (data.batch(2), [0, 1]), (data, 0):
        a, b, c, d = next(iter(dataset))
        assert {type(a), type(b), type(d["k"])} == {kind}
        assert to_numpy(a).tolist() == to_numpy(d["k"]).tolist() == expected
        assert (type(c), type(d["s"]), c.dtype.kind) == (np.ndarray, np.ndarray, "U")
    assert type(next(data.create_dict_iterator(output_numpy=True))["a"]) is np.ndarray
    assert isinstance(data, module.Dataset)
    assert isinstance(module.NumpySlicesDataset([1]), module.GeneratorDataset)
    assert type(next(iter(module.NumpySlicesDataset([1])))[0]) is kind
    assert type(next(iter(ds.NumpySlicesDataset([1], backend=backend).repeat(2)))[0]) is kind


def test_importing_needs_no_framework_and_using_only_the_backend():
    code = (
        "import sys\n"
        "class Block:\n"
        "    def find_spec(name, *_): assert name != 'mindspore'\n"
        "sys.meta_path.insert(0, Block)\n"
        "from unisample.dialects.mindspore import on_jax, on_numpy, on_torch as ds\n"
        "assert not {'torch', 'jax'} & set(sys.modules)\n"
        "ds.set_seed(7)\n"
        "print(next(iter(ds.NumpySlicesDataset(list(range(5))).batch(5)))[0])"
    )
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd=root)
    ds.config.set_seed(7)
    assert done.stdout == f"tensor({values(numbers(5))})\n", done.stderr


@pytest.mark.parametrize("set_seed", [ds.set_seed, ds.config.set_seed])
def test_a_seed_reaches_the_global_generators(set_seed):
    set_seed(3)
    assert ds.config.get_seed() == 3
    assert random.random() == random.Random(3).random()
    assert np.random.rand() == np.random.RandomState(3).rand()


def test_with_no_seed_orders_vary_but_shards_stay_disjoint():
    assert values(numbers(50)) != values(numbers(50))
    assert values(numbers(50, shuffle=False).shuffle(50)) != values(numbers(50))

    def added(rank):
        data = numbers(12)
        data.add_sampler(ds.DistributedSampler(3, rank))
        return data

    def joined(rank):
        data = numbers(5).map(abs) + numbers(7).map(lambda n: n + 5)
        data.use_sampler(ds.DistributedSampler(3, rank, False))
        return data

    for shard in (
        lambda rank: numbers(12, num_shards=3, shard_id=rank),
        lambda rank: numbers(12, sampler=range(12), num_shards=3, shard_id=rank),
        lambda rank: numbers(12, sampler=ds.DistributedSampler(3, rank, offset=-2)),
        added,
        joined,
    ):
        for parts in zip(*[epochs(shard(rank)) for rank in range(3)], strict=True):
            assert sorted(np.concatenate(parts)) == list(range(12))


def test_a_shard_with_an_offset_is_not_given_anothers_row():
    shards = [numbers(2, sampler=ds.DistributedSampler(4, n, False, offset=0)) for n in range(4)]
    assert list(map(values, shards)) == [[0], [1], [], []]


class Shuffler:
    def __iter__(self):
        return iter(np.random.permutation(40))


SPLIT = {
    "shuffled": lambda: numbers(40),
    "mapped": lambda: numbers(40).map(abs),
    "buffer": lambda: numbers(40, shuffle=False).shuffle(9),
    "batched": lambda: numbers(40).batch(1).map(lambda n: n[0]),
    "home-made": lambda: numbers(40, sampler=Shuffler()),
    "home-made, mapped": lambda: numbers(40, sampler=Shuffler()).map(abs),
    "weighted": lambda: numbers(40, sampler=ds.WeightedRandomSampler(list(range(40)))),
    "drawn, mapped": lambda: numbers(40, num_samples=40).map(abs),
    "listed twice": lambda: numbers(40, sampler=[*range(20)] * 2),
    "generator": lambda: ds.GeneratorDataset(lambda: iter(range(40)), "n").shuffle(5),
}


@pytest.mark.parametrize("name", SPLIT)
@pytest.mark.parametrize("seed", [5489, 1])
@pytest.mark.parametrize("randomize", [True, False])
def test_a_split_never_leaks(name, seed, randomize):
    ds.config.set_seed(seed)
    parts = SPLIT[name]().split([0.75, 0.25], randomize)
    seen = [epochs(part) for part in parts]
    ds.config.set_seed(2)
    seen = [[*old, values(part)] for old, part in zip(seen, parts, strict=True)]
    assert [set(map(len, passes)) for passes in seen] == [{30}, {10}]
    assert not set(np.ravel(seen[0])) & set(np.ravel(seen[1]))
    if name != "listed twice":
        assert seen[0][0] != seen[0][1] != seen[0][2]


def test_ranks_agree_on_an_unseeded_split_whichever_part_they_read_first(monkeypatch):
    def held_out(sharded_first):
        monkeypatch.setattr(seeding._state, "splits", 0)
        train, held = numbers(40).split([30, 10])
        train.use_sampler(ds.DistributedSampler(2, 0))
        if sharded_first:
            values(train)
        return sorted(values(held))

    assert held_out(True) == held_out(False) != sorted(values(numbers(40).split([30, 10])[1]))


def test_a_split_that_would_leak_is_refused():
    with pytest.raises(ValueError, match="split after repeat"):
        numbers().repeat(2).split([10, 10])
    with pytest.raises(ValueError, match="some rows twice"):
        values(numbers(sampler=[1, 1]).batch(1).split([1, 1])[0])
    ds.config.set_seed(0)
    parts = ds.GeneratorDataset(lambda: iter(np.random.permutation(30)), "n").split([20, 10])
    values(parts[0])
    with pytest.raises(ValueError, match="other rows on each pass"):
        next(iter(parts[1]))
    noisy = ds.GeneratorDataset(lambda: iter(np.random.permutation(30) + np.random.rand()), "n")
    with pytest.raises(ValueError, match="other rows on each pass"):
        [values(part) for part in noisy.split([20, 10])]


@pytest.mark.parametrize("replacement", [True, False])
def test_a_seeded_weighted_draw_changes_each_epoch_however_it_is_read(replacement):
    def build():
        ds.config.set_seed(1)
        return numbers(40, sampler=ds.WeightedRandomSampler(np.arange(40) % 2, 10, replacement))

    expected, data = epochs(build()), build()
    assert len(set(map(tuple, expected))) == 3
    assert (np.array(expected) % 2).all()
    assert [values(data) for _ in range(3)] == expected
    assert values(build().repeat(3)) == np.ravel(expected).tolist()
    data = build().batch(5)
    assert len({tuple(next(iter(data))[0]) for _ in range(4)}) == 3  # only one look is free


def test_extreme_weights():
    data = numbers(5, sampler=ds.WeightedRandomSampler([0, 0, 1, 0, 1], 4, False))
    assert (len(data), sorted(values(data))) == (2, [2, 4])
    assert set(values(numbers(200, sampler=ds.WeightedRandomSampler([1e308] * 3)))) == {0, 1, 2}


def test_what_crashes_mindspore():
    assert values(numbers(sampler=[])) == values(numbers(sampler=ds.SubsetRandomSampler([]))) == []
    assert values(numbers(sampler=ds.SubsetSampler([3, 1], 0))) == [3, 1]
    assert values(numbers(0).shuffle(2).repeat().batch(2)) == []


def test_unisamples_own_samplers_keep_their_epochs():
    sampler, twin = us.RandomSampler(10, seed=3), us.RandomSampler(10, seed=3)
    data = numbers(sampler=sampler)
    assert (len(data), data.output_shapes()) == (10, [[]])
    assert [values(data), *epochs(data, 2)] == [list(twin) for _ in range(3)]
    labels = np.arange(12) % 3
    data, twin = numbers(12, batch_sampler=us.PKSampler(labels, 2, 2)), us.PKSampler(labels, 2, 2)
    assert epochs(data) == [[batch.tolist() for batch in twin] for _ in range(3)]


def test_reused_buffers_and_edits_in_place_change_nothing():
    buffer, table = np.zeros(1), np.arange(6.0)[:, None]

    def fill(n):
        buffer[:] = n
        return buffer

    def spoil(row):
        row += 1
        return row

    class Source(list):
        def __getitem__(self, index):
            return fill(index)

    for data in (
        ds.GeneratorDataset(Source(range(6)), "n", shuffle=False),
        ds.GeneratorDataset(lambda: map(fill, range(6)), "n"),
        ds.GeneratorDataset((fill(n) for n in range(6)), "n"),
        numbers(6, shuffle=False).map(fill),
        ds.GeneratorDataset(list(table), "n", shuffle=False),
        ds.NumpySlicesDataset(table, shuffle=False),
    ):
        assert epochs(data.map(spoil).batch(6), 2) == [[(np.arange(6)[:, None] + 1).tolist()]] * 2
        for (row,) in data:
            row += 1
    assert table.ravel().tolist() == list(range(6))


def test_slices_take_lists_scalars_and_ragged_rows():
    data = ds.NumpySlicesDataset({"n": [1, 2], "v": [[1], [2, 3]], "s": ["a", "bc"]}, shuffle=False)
    assert [[value.tolist() for value in row] for row in data] == [[1, [1], "a"], [2, [2, 3], "bc"]]
    assert data[1] == (2, [2, 3], "bc")
    with pytest.raises(ValueError, match=r"column 'v'.*\(1,\) and \(2,\)"):
        list(data.batch(2))


def test_take_ends_an_endless_source():
    def forever():
        while True:
            yield 1

    assert epochs(ds.GeneratorDataset(forever, "n").take(2)) == [[1, 1]] * 3
    assert list(map(len, epochs(numbers(3).repeat().take(7)))) == [7] * 3


def test_an_error_names_its_row_and_does_not_pass_for_the_end():
    iterator = ds.GeneratorDataset([1, 2, None], "n", shuffle=False).create_tuple_iterator()
    with pytest.raises(TypeError, match="got None") as caught:
        list(iterator)
    assert "index 2" in caught.value.__notes__[0]
    with pytest.raises(RuntimeError, match="met an error"):
        next(iterator)
    with pytest.raises(RuntimeError, match="StopIteration"):
        list(numbers().map(lambda n: next(iter(()))))


def augmented():
    class Augmented:  # local, so that workers need not import this file and its frameworks
        def __len__(self):
            return 60

        def __getitem__(self, index):
            return index, np.random.rand() + random.random(), os.getpid()

    return Augmented()


def columns(dataset, count=2):
    iterator = dataset.create_tuple_iterator(num_epochs=count)
    return [
        np.concatenate(c) for c in zip(*[r for _ in range(count) for r in iterator], strict=True)
    ]


def test_the_number_of_processes_changes_neither_the_order_nor_the_draws(monkeypatch):
    def read(cores):
        monkeypatch.setattr(os, "cpu_count", lambda: cores)
        ds.config.set_seed(1)
        source = ds.GeneratorDataset(augmented(), list("nrp"), num_parallel_workers=8)
        return columns(source.map(lambda n: n + 1, python_multiprocessing=True).batch(4))

    one, two = read(1), read(2)
    assert [len(set(run[2]) - {os.getpid()}) for run in (one, two)] == [1, 2]
    assert np.array_equal(one[:2], two[:2])
    assert len(set(two[1])) == 120
    assert np.random.rand() == np.random.RandomState(1).rand()
    assert two[0].tolist() == (np.ravel(epochs(numbers(60), 2)) + 1).tolist()


def test_a_map_runs_on_threads_only_if_it_asks_to():
    def mark(n):
        return n, threading.get_ident()

    data = numbers(60, shuffle=False).map(mark, "n", ["n", "first"], num_parallel_workers=2)
    n, second, first = columns(data.map(mark, "n", ["n", "second"]).batch(4), 1)
    assert n.tolist() == list(range(60))
    assert set(second) == {threading.get_ident()}
    assert threading.get_ident() not in first


def test_a_source_that_cannot_be_sent_is_forked_as_in_mindspore():
    source = augmented()
    source.unsendable = (n for n in range(3))
    data = ds.GeneratorDataset(source, list("nrp"), shuffle=False, num_parallel_workers=2)
    n, _, pids = columns(data.batch(4), 1)
    assert (n.tolist(), os.getpid() in pids) == (list(range(60)), False)


REFUSED = {
    "column_names must be given": lambda: ds.GeneratorDataset([1]),
    "source must have": lambda: ds.GeneratorDataset(3, "n"),
    "row of 1 columns": lambda: list(ds.GeneratorDataset([1], ["a", "b"])),
    "unisample.PKSampler": lambda: numbers(sampler=ds.PKSampler(2)),
    "shuffle=False conflicts": lambda: numbers(sampler=ds.RandomSampler(), shuffle=False),
    "may be a shard already": lambda: numbers(sampler=range(5), num_shards=2, shard_id=0),
    "given together": lambda: numbers(num_shards=2),
    "shard_id must be at most 1": lambda: numbers(num_shards=2, shard_id=2),
    "only once": lambda: numbers(sampler=iter([1])),
    "needs a source with __getitem__": lambda: ds.GeneratorDataset({1}, "n", sampler=[0]),
    "collate_fn needs": lambda: numbers(collate_fn=list),
    "one or more indices": lambda: list(numbers(batch_sampler=[1])),
    "indices must be below 10": lambda: list(numbers(sampler=[10])),
    "start_index must be below": lambda: list(numbers(sampler=ds.SequentialSampler(10))),
    "(?i)weights.*nan": lambda: ds.WeightedRandomSampler([1, float("nan")]),
    "weights must": lambda: ds.WeightedRandomSampler([0, 0]),
    "at most one value per row": lambda: list(numbers(1, sampler=ds.WeightedRandomSampler([1, 1]))),
    "file readers": lambda: numbers(shuffle=ds.Shuffle.FILES),
    "same length": lambda: ds.NumpySlicesDataset(([1], [1, 2])),
    "names the column 'x'": lambda: numbers().map(abs, "x"),
    "column that is kept": lambda: ds.NumpySlicesDataset({"a": [1], "b": [1]}).map(abs, "a", "b"),
    "one value for each": lambda: list(numbers().map(lambda n: (n, n))),
    "call project": lambda: numbers().map(abs, column_order=["n"]),
    "DSCallback": lambda: numbers().map(abs, callbacks=[object()]),
    "batch_size must be at least 1": lambda: numbers().batch(0),
    "count must be positive": lambda: numbers().repeat(0),
    "distinct column names": lambda: ds.zip((numbers(), numbers())),
    "same columns": lambda: numbers() + numbers().rename("n", "m"),
    "add up to the dataset's 10": lambda: numbers().split([1, 2]),
    "each part one": lambda: numbers().split([0.01, 0.99]),
    "seed must be at most": lambda: ds.config.set_seed(2**32),
    "backend must be": lambda: numbers(backend="tensorflow"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input(message):
    with pytest.raises((TypeError, ValueError), match=message):
        REFUSED[message]()
