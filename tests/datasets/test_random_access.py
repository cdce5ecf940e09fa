"""RandomAccessDataset, its views, and datasets from other libraries."""

from concurrent.futures import ThreadPoolExecutor

import datasets
import numpy as np
import pytest
import torch
from PIL import Image

import unisample as us
from tests.reading import flat, items, plain
from unisample.datasets.sources import concat


class Tens(us.RandomAccessDataset):
    def available_size(self):
        return 100

    def get(self, index):
        assert type(index) is int
        return {"x": index * 10}


class Counting(us.RandomAccessDataset):
    def __init__(self, size):
        self.rows, self.single, self.batched = size, 0, 0

    def available_size(self):
        return self.rows

    def get(self, index):
        self.single += 1
        return (index,)

    def get_batch(self, indices):
        self.batched += 1
        return (indices,)


def test_limit_keeps_the_first_records_even_when_shuffling(backend):
    data = Tens(limit=7, usage="test", batch_size=3, shuffle=True, backend=backend)
    assert (len(data), data.size(), data.available_size(), data.usage) == (7, 7, 100, "test")
    assert sorted(flat([batch["x"] for batch in items(data.get_data())])) == list(range(0, 70, 10))
    assert data[-1] == {"x": 60}
    with pytest.raises(IndexError):
        data[7]


def test_get_data_takes_either_kind_of_sampler_for_that_call_only():
    data = Tens(limit=4, batch_size=4, shuffle=True)
    assert items(data.get_data(sampler=us.SubsetSampler([3, 1]))) == [{"x": [30, 10]}]
    assert items(data.get_data(sampler=us.SequentialSampler(2).batch(1))) == [
        {"x": [0]},
        {"x": [10]},
    ]
    assert items(data.get_data(2, shuffle=False))[1] == {"x": [20, 30]}
    assert len(items(data.get_data())[0]["x"]) == 4


def test_views_inherit_the_defaults_and_the_tag():
    with ThreadPoolExecutor(5) as executor:
        data = Tens(limit=32, usage="train", batch_size=2, executor=executor, prefetch=4)
        view = data[8:].map(dict)
        assert (len(list(view.get_data())), view.usage) == (12, "train")
    assert (view.tag("validation").usage, view.usage) == ("validation", "train")


@pytest.mark.parametrize(
    ("batch_size", "last_batch", "sizes"),
    [
        (27, "short", [27, 27, 27, 19]),
        (33, "drop", [33] * 3),
        (101, "drop", []),
        (101, "short", [100]),
    ],
)
def test_batch_counts(batch_size, last_batch, sizes):
    assert [
        len(batch["x"]) for batch in Tens().get_data(batch_size, last_batch=last_batch)
    ] == sizes


@pytest.mark.parametrize(
    ("view", "rows"),
    [
        (lambda d: d[10:25], list(range(10, 25))),
        (lambda d: d[5:2], []),
        (lambda d: d[-3:], [97, 98, 99]),
        (lambda d: d[20:5:-7], [20, 13, 6]),
        (lambda d: d.subset([24, 3, 24]), [24, 3, 24]),
        (lambda d: d.subset([]), []),
        (lambda d: d.limit(2), [0, 1]),
        (lambda d: d[98:].limit(9), [98, 99]),
        (lambda d: d[10::10].subset([4, 0, 2])[1:], [10, 30]),
        (lambda d: d[:2].concat(d[:0], d[50:52]) + d.subset([7]), [0, 1, 50, 51, 7]),
        (lambda d: (d[:3] + d[90:])[2:5], [2, 90, 91]),
    ],
)
@pytest.mark.parametrize("make", [lambda: us.ArrayDataset(np.arange(100)), lambda: Counting(100)])
def test_views(view, rows, make):
    data = view(make())
    assert len(data) == len(rows)
    assert flat(items(data)) == flat(items(us.Loader(data, 2))) == rows
    order = us.RandomSampler(len(rows))
    assert flat(items(us.Loader(data, 3, shuffle=True))) == [rows[index] for index in order]


def test_views_keep_the_batched_read():
    source = Counting(2000)
    data = (source.subset(range(0, 1000, 2)) + source[1500:]).map(tuple)
    assert len(items(us.Loader(data, 100))) == 10
    assert (source.batched, source.single) == (10, 0)


def test_a_long_concat_of_arrays():
    x = np.arange(60_000).reshape(-1, 3)
    parts = [us.ArrayDataset(x=part, y=part[:, 0]) for part in np.split(x, [7, 9000, 9000])]
    joined, whole = parts[0].concat(*parts[1:]), us.ArrayDataset(x=x, y=x[:, 0])
    for shuffle in (False, True):
        assert items(us.Loader(joined, 99, shuffle=shuffle)) == items(
            us.Loader(whole, 99, shuffle=shuffle)
        )


def test_a_concat_of_many_parts():
    parts = [us.ArrayDataset(np.arange(start, start + 2)) for start in range(0, 600, 2)]
    assert flat(items(us.Loader(parts[0].concat(*parts[1:]), 64, shuffle=True))) == list(
        us.RandomSampler(600)
    )


def test_concat_of_unlike_parts_changes_no_value():
    data = us.ArrayDataset(x=np.int8([1]), s=["a"]).concat([{"s": "b", "x": 2.5}])
    assert items(us.Loader(data, 2)) == [{"x": [1, 2.5], "s": ["a", "b"]}]
    with pytest.raises(ValueError, match="column 's'"):
        items(us.Loader(data + us.ArrayDataset(x=[1]), 3))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Tens(limit=-1), "limit"),
        (lambda: Tens(usage="val"), "'train', 'validation', 'test'"),
        (lambda: Tens(batchsize=2), "unknown argument 'batchsize'"),
        (lambda: Tens(limit=5).subset([5]), "below 5, got 5"),
        (lambda: Tens().subset([-1]), "negative"),
        (lambda: Tens().limit(-1), "count"),
        (lambda: Tens()["x"], "integer, a slice or a list"),
        (lambda: us.Loader(us.RandomAccessDataset(), 2), "must define get"),
    ],
)
def test_bad_input(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_a_subclass_that_redefines_rows_is_obeyed():
    class ByItem(us.ArrayDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)[0] + 1

    class ByGet(Counting):
        def get(self, index):
            return index + 1

    class Dunders(us.RandomAccessDataset):
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return index + 1

    for data in (ByItem(range(2)), ByGet(2), Dunders()):
        assert items(us.Loader(data, 2)) == [[1, 2]]
        assert items(data.subset([1])) == [2]


def test_a_batched_read_alone_is_enough_and_is_copied_and_checked():
    class Batched(us.RandomAccessDataset):
        buffer = np.zeros(2)

        def available_size(self):
            return 5

        def get_batch(self, indices):
            self.buffer[: len(indices)] = indices
            return {"x": self.buffer}

    assert plain(list(us.Loader(Batched(limit=4), 2))) == [{"x": [0, 1]}, {"x": [2, 3]}]
    with pytest.raises(ValueError, match=r"column 'x'.* must return 1 rows in each column, got 2"):
        Batched()[4]


def test_a_list_of_indices_gives_a_batch():
    assert plain(Tens()[[3, 1]]) == {"x": [30, 10]}


@pytest.mark.parametrize("as_columns", [False, True])
def test_torch_getitems(as_columns):
    class Torch(torch.utils.data.Dataset):
        def __len__(self):
            return 4

        def __getitem__(self, index):
            raise AssertionError

        def __getitems__(self, indices):
            assert type(indices) is list
            if as_columns:
                return torch.tensor(indices), -torch.tensor(indices)
            return [(torch.tensor(index), -index) for index in indices]

    subset = torch.utils.data.Subset(Torch(), [3, 1])
    assert items(us.Loader(subset, 2, backend="torch")) == [[[3, 1], [-3, -1]]]


def hugging_face():
    return datasets.Dataset.from_dict(
        {
            "x": np.arange(12, dtype="f4").reshape(6, 2),
            "tokens": [[n] * (n + 1) for n in range(6)],
            "text": list("abcdef"),
            "meta": [{"id": n} for n in range(6)],
        }
    )


HUGGING_FACE = {
    "plain": lambda d: d,
    "shuffled": lambda d: d.shuffle(seed=0).select([4, 1, 0, 2]),
    "chunks": lambda d: datasets.concatenate_datasets([d, d.select([1, 2]).flatten_indices()]),
    "torch": lambda d: d.with_format("torch"),
    "numpy": lambda d: d.with_format("numpy"),
    "some_columns": lambda d: d.with_format(None, columns=["tokens"]),
    "transform": lambda d: d.with_transform(lambda batch: {"tokens": batch["tokens"]}),
}


@pytest.mark.parametrize("form", HUGGING_FACE)
def test_hugging_face_batches_equal_its_rows(form, backend):
    data = HUGGING_FACE[form](hugging_face())
    options = {"shuffle": True, "batchify": {"tokens": "pad"}, "backend": backend}
    assert items(us.Loader(data, 3, **options)) == items(us.Loader(list(data), 3, **options))
    assert items(us.wrap(data)) == plain(list(data))


def test_hugging_face_keeps_its_types_and_decodes_images():
    assert next(iter(us.Loader(hugging_face().select_columns("x"), 2)))["x"].dtype == np.float32
    photos = datasets.Dataset.from_dict({"image": [Image.new("RGB", (3, 2))] * 2})
    assert next(iter(us.Loader(photos, 2)))["image"].shape == (2, 2, 3, 3)
    sizes = us.wrap(photos).map(lambda image: image.size, columns="image")
    assert plain(sizes[0]) == {"image": [3, 2]}
    with pytest.raises(TypeError, match=r"list\(dataset\)"):
        us.Loader(hugging_face().to_iterable_dataset(), 2)


@pytest.mark.parametrize("num_workers", [0, 1])
def test_a_memmap_larger_than_memory(tmp_path, num_workers):
    rows = 2**28  # a sparse file of 256 GiB
    written = np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "f4", (rows, 256))
    written[-1] = 7
    data = us.ArrayDataset(np.load(tmp_path / "x.npy", mmap_mode="r")[:, ::2])
    loader = us.Loader(data, 2, sampler=[0, rows - 1], num_workers=num_workers, workers="processes")
    assert items(loader) == [[[[0] * 128, [7] * 128]]]
    assert len(next(iter(us.Loader(data.random_split([9, 1])[0], 8, shuffle=True)))[0]) == 8


def test_subclasses_that_mix_the_styles():
    class Batched(us.RandomAccessDataset):
        def __len__(self):
            return 3

        def get_batch(self, indices):
            return indices

    class Shifted(Batched):
        def get(self, index):
            return super().get(index) + 1

    assert items(us.Loader(Shifted(), 3)) == [[1, 2, 3]]
    with pytest.raises(TypeError, match="available_size"):
        Batched(limit=2).get_data(3)


def test_a_transform_can_fill_a_hugging_face_gap():
    data = us.wrap(datasets.Dataset.from_dict({"n": [1, None]}))
    assert items(us.Loader(data.map(lambda n: n or 0, columns="n"), 2)) == [{"n": [1, 0]}]
    with pytest.raises(ValueError, match="missing"):
        items(us.Loader(data, 2))


def test_a_tensor_dataset_keeps_the_hooks_of_its_subclass():
    class Doubled(torch.utils.data.TensorDataset):
        def __getitems__(self, indices):
            return [(2 * self[index][0],) for index in indices]

    class Shifted(torch.utils.data.TensorDataset):
        def set_epoch(self, epoch):
            self.tensors = (torch.arange(2) + epoch,)

    doubled, shifted = Doubled(torch.arange(2)), us.Loader(Shifted(torch.arange(2)), 2)
    assert plain(list(us.Loader(doubled, 2))) == plain(
        list(torch.utils.data.DataLoader(doubled, 2))
    )
    assert [plain(list(shifted)) for _ in range(2)] == [[[[0, 1]]], [[[1, 2]]]]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_batched_read_may_give_a_tuple_of_rows_as_in_torch(size):
    class Tuples(torch.utils.data.Dataset):
        def __len__(self):
            return 5

        def __getitems__(self, indices):
            return tuple(np.array([index, -index]) for index in indices)

    ours, theirs = us.Loader(Tuples(), size), torch.utils.data.DataLoader(Tuples(), size)
    assert plain(list(ours)) == plain(list(theirs))


@pytest.mark.parametrize("dtype", ["<f4", ">f4"])
def test_batches_of_a_concat_outlast_the_next_rows(dtype, monkeypatch):
    monkeypatch.setattr(concat, "_STAGE_BYTES", 300)
    x, y = np.arange(150, dtype=dtype).reshape(50, 3), np.arange(50)
    parts = us.ArrayDataset(x[:21], y[:21]) + us.ArrayDataset(np.asfortranarray(x[21:]), y[21:])
    ours, whole = (list(us.Loader(one, 4, shuffle=True)) for one in (parts, us.ArrayDataset(x, y)))
    np.testing.assert_equal(ours, whole)
