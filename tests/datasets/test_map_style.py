"""Other libraries' datasets: each pass reads them as they are, and functions get their own rows."""

from dataclasses import dataclass
from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils import data as real

import unisample as us
from tests.reading import flat, items
from unisample.dialects.torch import on_numpy

both_apis = pytest.mark.parametrize("api", [real, on_numpy], ids=["torch", "dialect"])
as_given_or_viewed = pytest.mark.parametrize("view", [lambda d: d, lambda d: us.wrap(d)[:]])


@both_apis
@as_given_or_viewed
def test_new_indices_and_tensors_are_seen(api, view):
    tensors = api.TensorDataset(torch.arange(6))
    subset = api.Subset(tensors, [0, 1, -1])
    loader = us.Loader(view(subset), 3)
    assert flat(items(loader)) == [0, 1, 5]
    subset.indices = [4, 2, 3]
    assert flat(items(loader)) == [4, 2, 3]
    subset.indices[0] = 0
    tensors.tensors = (torch.arange(6) * 10,)
    assert flat(items(loader)) == flat(items(view(subset))) == [0, 20, 30]
    assert loader.engine.fetcher.layout is not None


@as_given_or_viewed
def test_a_hugging_face_transform_or_format_that_is_set_later(view):
    data = datasets.Dataset.from_dict({"x": [1, 2], "y": [3, 4]})
    loader = us.Loader(view(data), 2)
    assert items(loader) == [{"x": [1, 2], "y": [3, 4]}]
    data.set_transform(lambda batch: {"x": [-x for x in batch["x"]]})
    assert items(loader) == [{"x": [-1, -2]}]
    data.set_format(None, columns=["y"])
    assert items(loader) == [{"y": [3, 4]}]


def test_a_column_that_is_added_to_a_table():
    frame = pd.DataFrame({"x": [1, 2]})
    loader = us.Loader(frame, 2)
    frame["y"] = [3, 4]
    assert items(loader) == [{"x": [1, 2], "y": [3, 4]}]


def test_a_subset_of_a_randomly_mapped_dataset():
    data = us.wrap(range(5)).random_map(lambda row, rng: row + rng.random())
    assert items(us.Loader(real.Subset(data, [3, 1]), 2)) == items(
        us.Loader(data.subset([3, 1]), 2)
    )


def ended(rows):
    return np.array([row + [50256] for row in rows])  # noqa: RUF005


@pytest.mark.parametrize(
    "loader",
    [
        lambda d: us.Loader(us.wrap(d).map(lambda row: {"ids": row["ids"] + [50256]}), 2),
        lambda d: us.Loader(us.wrap(d).map(lambda ids: ended([ids])[0], columns="ids"), 2),
        lambda d: us.Loader(us.wrap(d).random_map(lambda r, _: {"ids": r["ids"] + [50256]}), 2),
        lambda d: us.Loader(d, 2, batchify={"ids": ended}),
        lambda d: us.Loader(d, 2, batchify=lambda rows: {"ids": ended([r["ids"] for r in rows])}),
        lambda d: us.Loader(us.wrap(d).map_batch(dict, batchify={"ids": ended}), 2),
        lambda d: us.Loader(us.wrap(d)[:1] + real.Subset(d, [1]), 2, batchify={"ids": ended}),
    ],
)
def test_a_function_gets_hugging_faces_lists_as_lists(loader):
    data = datasets.Dataset.from_dict({"ids": [[1, 2, 3], [4, 5, 6]]})
    assert items(loader(data)) == [{"ids": [[1, 2, 3, 50256], [4, 5, 6, 50256]]}]


def test_the_columns_that_no_function_gets_keep_arrows_types():
    data = datasets.Dataset.from_dict({"x": np.ones((2, 3), "f4"), "text": ["a", "b"]})
    assert us.Loader(us.wrap(data).map(len, columns="text"), 2).peek()["x"].dtype == np.float32


def test_a_function_gets_tensors_as_tensors():
    formatted = datasets.Dataset.from_dict({"x": [[1.0], [2.0]]}).with_format("torch")
    for data, key in [(real.TensorDataset(torch.ones(2, 1)), 0), (formatted, "x")]:
        is_tensor = us.wrap(data).map(lambda row, key=key: torch.is_tensor(row[key]))
        assert items(us.Loader(is_tensor, 2)) == [[True, True]]


@dataclass
class Sample:
    values: np.ndarray


class Reusing:
    """Fills one buffer for each row that `reuses` picks."""

    def __init__(self, shape=lambda buffer: buffer, reuses=lambda index: True):
        self.buffer, self.shape, self.reuses, self.reads = np.zeros((1, 2), "u1"), shape, reuses, 0

    def __len__(self):
        return 64

    def __getitem__(self, index):
        self.reads += 1
        buffer = self.buffer if self.reuses(index) else np.empty_like(self.buffer)
        buffer[:] = index
        return self.shape(buffer)


class Batched(us.RandomAccessDataset):
    def __init__(self, rows):
        self.rows = rows

    def available_size(self):
        return 64

    def get_batch(self, indices):
        return [self.rows[index] for index in indices]


class BlockCache(Reusing):
    def __getitem__(self, index):
        self.buffer[0] = index // 2 * 2 + np.arange(2)
        return self.buffer[0, index % 2 :][:1]


def first_number(value):
    while not isinstance(value, int | np.integer):
        if isinstance(value, Sample | SimpleNamespace):
            value = value.values
        value = next(iter(value.values())) if isinstance(value, dict) else value[0]
    return int(value)


def firsts(batch):
    while isinstance(batch, tuple | dict):
        batch = next(iter(batch.values())) if isinstance(batch, dict) else batch[0]
    return list(map(first_number, batch))


REUSING = {
    "image": lambda: Reusing(lambda b: Image.frombuffer("L", (2, 1), b, "raw", "L", 0, 1)),
    "series": lambda: Reusing(lambda b: pd.Series(b[0], ["a", "b"], copy=False)),
    "dataclass": lambda: Reusing(Sample),
    "object": lambda: Reusing(lambda b: (SimpleNamespace(values=b), 0)),
    "tensor": lambda: Reusing(lambda b: {"x": {"y": torch.from_numpy(b)}}),
    "a tenth": lambda: Reusing(reuses=lambda index: index % 10 == 3),
    "changing type": lambda: Reusing(lambda b: b if b[0, 0] % 3 else b.astype(int)),
    "block cache": BlockCache,
    "get_batch": lambda: Batched(Reusing()),
    "get_batch of views": lambda: Batched(Reusing(lambda b: {"x": b[0]})),
    "StackDataset": lambda: real.StackDataset(Reusing(), range(64)),
    "dialect's StackDataset": lambda: on_numpy.StackDataset(x=Reusing()),
    "Subset": lambda: real.Subset(real.StackDataset(Reusing()), range(64)),
    "map": lambda: us.wrap(range(64)).map(Reusing().__getitem__),
}


@pytest.mark.parametrize("make", REUSING.values(), ids=REUSING)
@pytest.mark.parametrize(
    "view", [lambda d: d, lambda d: d.map(lambda r: r), lambda d: d[:9] + d[9:]]
)
def test_a_reused_buffer_gives_no_wrong_row(make, view):
    loader = us.Loader(view(us.wrap(make())), 32, shuffle=True)
    assert flat(list(map(firsts, loader))) == list(us.RandomSampler(64))


@pytest.mark.parametrize("shape", [lambda b: b, lambda b: [b, 0], lambda b: torch.from_numpy(b)])
def test_a_reused_buffer_in_the_torch_dialect(shape):
    batches = on_numpy.DataLoader(on_numpy.StackDataset(Reusing(shape)), 8)
    rows = [batch[0][0] if isinstance(batch[0], list) else batch[0] for batch in batches]
    assert np.concatenate(rows)[:, 0, 0].tolist() == list(range(64))


def test_each_row_is_read_once():
    data = Reusing()
    items(us.Loader(data, 8))
    assert data.reads == 64


@pytest.mark.parametrize("hold", [Sample, lambda row: SimpleNamespace(values=row, more=[{}])])
def test_an_object_with_a_row_of_a_tensor_is_copied_without_the_other_rows(hold):
    table = torch.zeros(1000, 2)
    (batch,) = us.Loader(us.wrap(range(2)).map(lambda index: hold(table[index])), 2)
    assert [row.values.untyped_storage().nbytes() for row in batch] == [8, 8]
