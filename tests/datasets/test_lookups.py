"""A dataset that only looks rows up is read a batch at a time, and gives what its rows would."""

import io

import jax.numpy as jnp
import mindspore
import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils import data as real

import unisample as us
from tests.dialects.test_torch_dialect_batches import described
from tests.reading import items
from unisample.datasets.sources.lookups import look_up
from unisample.dialects import torch as dialect

X = np.arange(24, dtype=np.float32).reshape(8, 3)


class Table:
    def __init__(self, x=X, y=range(8)):
        self.x, self.y = x, y

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.x[index], self.y[index]


def table(getitem, *columns, **members):
    return type("Own", (Table,), {"__getitem__": getitem, **members})(*columns)


def row_by_row(dataset):
    return table(lambda self, index: dataset[index])


def with_locals(self, index):
    x, y = self.x[index], self.y[index]
    return {"pair": (y, x), "again": x}


LOOKUPS = {
    "arrays": lambda: Table(X.astype(">f2"), X[:, 0] > 5),
    "tensors": lambda: Table(torch.from_numpy(X).T.contiguous().T, torch.arange(8).int()),
    "bfloat16": lambda: Table(torch.from_numpy(X).bfloat16()),
    "jax": lambda: Table(jnp.asarray(X)),
    "mindspore": lambda: Table(mindspore.Tensor(X)),
    "lists": lambda: Table(list(torch.from_numpy(X)), list("abcdefgh")),
    "records": lambda: table(lambda self, i: self.x[i], [{"a": (n, "b")} for n in range(8)]),
    "locals": lambda: table(with_locals),
    "subset": lambda: real.Subset(real.Subset(Table(), range(8)[::-1]), np.arange(8) // 2),
}


@pytest.mark.parametrize("make", LOOKUPS.values(), ids=LOOKUPS)
@pytest.mark.parametrize("loader", [us.Loader, dialect.DataLoader], ids=["Loader", "dialect"])
def test_batches_are_those_of_the_rows(make, loader):
    dataset = make()
    assert look_up(dataset, [0, 1]) is not None
    ours, expected = (
        list(loader(one, 3, backend="torch")) for one in (dataset, row_by_row(dataset))
    )
    assert described(ours) == described(expected)


def stores(self, index):
    self.y = index
    return self.x[index]


def replaced():
    dataset = Table()
    dataset.__getitem__ = str
    return dataset


OTHERS = {
    "a call": lambda: table(lambda self, i: abs(self.x[i])),
    "a branch": lambda: table(lambda self, i: self.x[i] if self.y else self.y[i]),
    "an assignment": lambda: table(stores),
    "arithmetic": lambda: table(lambda self, i: self.x[i - 1]),
    "another index": lambda: table(lambda self, i: self.x[self.y[i]]),
    "a part": lambda: table(lambda self, i: self.x[i][0]),
    "an attribute of the row": lambda: table(lambda self, i: self.x[i].T),
    "a whole column": lambda: table(lambda self, i: (self.x[i], self.y)),
    "a row as a key": lambda: table(lambda self, i: {self.y[i]: self.x[i]}),
    "a property": lambda: table(Table.__getitem__, y=property(lambda _: X, lambda *_: None)),
    "__getattribute__": lambda: table(
        Table.__getitem__, __getattribute__=lambda *names: object.__getattribute__(*names)
    ),
    "a method of the object": replaced,
    "a column with code": lambda: Table(row_by_row(X)),
    "gradients": lambda: Table(torch.ones(8, requires_grad=True)),
    "a mask": lambda: Table(np.ma.masked_equal(X, 1)),
    "raw bytes": lambda: Table(np.zeros(8, "V4")),
    "a short column": lambda: Table(X[:1]),
}


@pytest.mark.parametrize("make", OTHERS.values(), ids=OTHERS)
def test_any_other_dataset_is_read_row_by_row(make):
    assert look_up(make(), [0, 1]) is None


def test_a_batch_owns_each_of_its_columns():
    dataset = table(lambda self, i: (self.x[i], self.x[i]), torch.zeros(8))
    first, second = next(iter(dialect.DataLoader(dataset, 8)))
    first += 1
    assert not second.any()
    assert not dataset.x.any()


def test_odd_indices_and_new_columns_mean_what_they_do_in_torch():
    def read(api):
        dataset = Table(torch.from_numpy(X))
        for batch in api.DataLoader(dataset, batch_sampler=[[0, 1], [-1, 2], [2, 3]]):
            yield batch
            dataset.x = dataset.x + 100

    assert items(read(dialect)) == items(read(real))


def test_a_listed_image_that_fails_late_is_skipped():
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (9, 9), np.uint8)).save(
        file := io.BytesIO(), "PNG"
    )
    images = [Image.open(io.BytesIO(file.getvalue()[: 60 if n == 5 else None])) for n in range(8)]
    ((_, labels),) = us.Loader(Table(images), 8, skip_errors=1)
    assert labels.tolist() == [0, 1, 2, 3, 4, 6, 7]
