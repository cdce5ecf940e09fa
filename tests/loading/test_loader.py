import copy
import io
import pickle

import numpy as np
import pytest
import torch
from tqdm import tqdm

import unisample as us
from tests.reading import flat, items

TEN = us.ArrayDataset(x=np.arange(10))


def by_rank(size, batch_size, ranks, **options):
    return [
        items(us.Loader(range(size), batch_size, num_replicas=ranks, rank=rank, **options))
        for rank in range(ranks)
    ]


def test_the_order_is_the_random_samplers(backend):
    loader = us.Loader(us.ArrayDataset(np.arange(50)), 8, shuffle=True, seed=3, backend=backend)
    sampler = us.RandomSampler(50, seed=3).batch(8)
    for _ in range(3):
        assert [batch for (batch,) in items(loader)] == items(sampler)


def test_an_empty_dataset_gives_an_empty_epoch(backend):
    for data in ([], us.ArrayDataset(x=[], y=np.zeros((0, 3)))):
        for last_batch in ("short", "drop", "pad"):
            loader = us.Loader(
                data, 4, shuffle=True, backend=backend, last_batch=last_batch, num_replicas=2
            )
            assert (len(loader), list(loader)) == (0, [])


@pytest.mark.parametrize("ranks", range(1, 6))
@pytest.mark.parametrize("batch_size", range(1, 5))
def test_by_default_each_row_once_in_equal_steps(ranks, batch_size):
    for size in range(1, 45):
        if size < ranks or (batch_size == 1 and size % ranks):
            with pytest.raises(ValueError, match=r"'pad'.*'drop'"):
                by_rank(size, batch_size, ranks)
            continue
        steps = [list(step) for step in zip(*by_rank(size, batch_size, ranks), strict=True)]
        assert flat(steps) == list(range(size))
        assert len(steps) == -(-size // (ranks * batch_size))
        assert all(0 < len(batch) <= batch_size for step in steps for batch in step)
        assert all(len(batch) == batch_size for step in steps[:-2] for batch in step)


def test_a_metric_over_all_ranks_is_exact():
    assert np.mean(flat(by_rank(10, 2, 3))) == 4.5


def test_pad_fills_up_with_masked_real_rows():
    assert by_rank(5, 2, 2, last_batch="pad") == [
        [[[0, 1], [True, True]], [[4, 0], [True, False]]],
        [[[2, 3], [True, True]], [[1, 2], [False, False]]],
    ]


def test_far_more_ranks_than_rows():
    padded = by_rank(4, 1, 9, last_batch="pad")
    assert [rows for [(rows, _)] in padded] == [[rank % 4] for rank in range(9)]
    assert sum(mask[0] for [(_, mask)] in padded) == 4
    assert by_rank(4, 1, 9, last_batch="drop") == [[]] * 9


def test_drop_leaves_out_the_incomplete_step():
    assert by_rank(11, 2, 2, last_batch="drop") == [[[0, 1], [4, 5]], [[2, 3], [6, 7]]]


@pytest.mark.parametrize("layout", ["strided", "contiguous"])
@pytest.mark.parametrize(("uneven", "real"), [("pad", 9), ("exact", 9), ("drop", 8)])
def test_the_mask_also_covers_a_shards_own_padding(layout, uneven, real):
    shards = [us.RandomSampler(9).shard(2, r, uneven=uneven, layout=layout) for r in range(2)]
    steps = [items(us.Loader(range(9), 2, sampler=shard, last_batch="pad")) for shard in shards]
    rows = [row for rank in steps for one in rank for row, kept in zip(*one, strict=True) if kept]
    assert len(steps[0]) == len(steps[1])
    assert len(rows) == len(set(rows)) == real


def test_lists_as_samplers():
    assert items(us.Loader(range(10), 2, sampler=[3, 1, 2])) == [[3, 1], [2]]
    assert items(us.Loader(range(10), batch_sampler=[[3], [1, 2]])) == [[3], [1, 2]]


SHARD = us.RandomSampler(10).shard(2, 0, uneven="pad")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_size": 0}, "batch_size must be at least 1"),
        ({"batch_size": 2.0}, "batch_size must be an integer"),
        ({"batch_size": None}, "batch_size must be given"),
        ({"backend": "tensorflow"}, "'numpy', 'torch', 'mindspore' or 'jax', got 'tensorflow'"),
        ({"backend": torch}, "backend must be a name"),
        ({"last_batch": "keep"}, "last_batch"),
        ({"shuffle": True, "sampler": [1]}, "shuffle=True conflicts with sampler"),
        ({"batch_sampler": [[1]]}, "batch_size conflicts"),
        ({"batch_size": None, "batch_sampler": [[1], []]}, "no empty batch"),
        ({"batch_size": None, "batch_sampler": SHARD}, "must yield batches"),
        ({"sampler": SHARD.batch(2)}, "batch_sampler="),
        ({"sampler": us.SubsetSampler([10])}, "up to 10, out of range"),
        ({"sampler": us.RandomSampler(11)}, "out of range"),
        ({"sampler": us.WeightedRandomSampler([1, 2])}, "one value per row"),
        ({"sampler": torch.utils.data.RandomSampler(range(10))}, "unisample's samplers"),
        ({"sampler": SHARD, "num_replicas": 2}, "already sharded"),
        ({"sampler": us.DistributedSequentialSampler(10, 2), "num_replicas": 2}, "already sharded"),
        ({"num_replicas": 2, "rank": 2}, "rank must be below"),
        ({"distributed": True}, "needs a backend with a process group"),
        ({"distributed": True, "backend": "torch"}, "init_process_group"),
        ({"distributed": True, "backend": "jax"}, "jax.distributed.initialize"),
        ({"distributed": True, "backend": "mindspore"}, "communication.init"),
        ({"distributed": True, "backend": "torch", "num_replicas": 2}, "conflicts"),
        ({"group": "dp"}, "distributed=True"),
        ({"device": "cuda"}, "numpy backend"),
        ({"device": "nowhere", "backend": "torch"}, "device"),
        ({"device": "nowhere", "backend": "jax"}, "device"),
        ({"device": "nowhere", "backend": "mindspore"}, "device"),
        ({"num_workers": -1}, "num_workers"),
        ({"prefetch": 2}, "needs num_workers"),
        ({"batchify": "padding"}, "batchify"),
        ({"key": 1}, "key"),
        ({"dataset": iter([1])}, r"list\(dataset\)"),
        ({"dataset": torch.utils.data.ChainDataset([])}, r"list\(dataset\)"),
        ({"dataset": {"x": [1]}}, r"ArrayDataset\(\*\*columns\)"),
        ({"dataset": "train.csv"}, "load the file"),
    ],
)
def test_bad_arguments_are_refused_at_construction(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        us.Loader(**{"dataset": TEN, "batch_size": 2} | options)


def test_the_cpu_is_a_device_on_every_backend(backend):
    assert items(us.Loader(range(2), 2, backend=backend, device="cpu")) == [[0, 1]]


def test_a_dataset_that_has_grown_is_noticed():
    rows = [1, 2]
    loader = us.Loader(rows, 2)
    rows.append(3)
    with pytest.raises(ValueError, match="had 2 rows"):
        list(loader)


def test_batches_share_no_memory():
    x = np.arange(12)
    for data in (us.ArrayDataset(x), us.ArrayDataset(x[:6]) + us.ArrayDataset(x[6:])):
        arrays = [x] + [batch for (batch,) in us.Loader(data, 4)]
        assert not any(np.shares_memory(a, b) for n, a in enumerate(arrays) for b in arrays[:n])


def test_a_fourth_backend():
    class Tuples(us.Converter):
        def tensor(self, array):
            return tuple(array.tolist())

        def converter(self, device):
            return self

    assert list(us.Loader([{"n": 1, "s": "a"}], 1, backend=Tuples())) == [{"n": (1,), "s": ["a"]}]


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_is_independent(backend, clone):
    loader = us.Loader(TEN.random_split([8, 2])[0], 4, shuffle=True, backend=backend)
    items(loader)
    other = clone(loader)
    assert items(other) == items(loader)


def test_info_and_progress_after_a_resume(backend):
    first = us.Loader(TEN[2:], 3)
    items(first, 1)
    loader = us.Loader(TEN[2:], 3, with_info=True, last_batch="pad", backend=backend)
    loader.load_state_dict(first.state_dict())
    assert tqdm(loader, file=io.StringIO()).total == 3
    steps = list(loader)
    assert [(info.indices.tolist(), *info[1:]) for _, _, info in steps] == [
        ([3, 4, 5], 0, 1, 3),
        ([6, 7, 0], 0, 2, 3),
    ]


def test_large_batches_are_copied_on_several_threads_unchanged(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    x = np.random.default_rng(0).integers(0, 255, (20, 2**20), np.uint8)
    order = us.RandomSampler(20).indices(0, 13)
    for data in (x, list(x)):
        assert np.array_equal(next(iter(us.Loader(data, 13, shuffle=True))), x[order])
