"""What the torch dialect's datasets and DataLoader deliver, against the live torch."""

import abc
import collections
import copy
import importlib
import pickle
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
import pytest
import torch
from torch.utils import data as real

import unisample as us
from unisample.backends import adapter, adapter_for, find, to_numpy
from unisample.dialects import torch as plain
from unisample.dialects.torch import gathering, on_jax, on_numpy

Point = collections.namedtuple("Point", "x y")
X, Y = np.arange(36, dtype=np.float32).reshape(12, 3), np.arange(12)


@pytest.fixture
def api(backend):
    suffix = "" if backend == "torch" else f".on_{backend}"
    return importlib.import_module(f"unisample.dialects.torch{suffix}")


def described(value, backend="torch", narrow=False):
    """Containers, types and values. Every tensor must be the backend's."""
    if isinstance(value, Mapping):
        return type(value), [(key, described(value[key], backend, narrow)) for key in value]
    if isinstance(value, list | tuple):
        return type(value), [described(item, backend, narrow) for item in value]
    if not hasattr(value, "shape") or isinstance(value, str):
        return value
    assert adapter_for(type(value)) is (None if backend == "numpy" else adapter(backend))
    array = to_numpy(value)
    return array.dtype.kind if narrow else array.dtype, array.shape, array.tolist()


def assert_same(ours, theirs, backend):
    narrow = backend == "jax"  # it has 32-bit types
    assert described(ours, backend, narrow) == described(theirs, "torch", narrow)


ROWS = {
    "numbers": lambda i: (i, i / 2, i > 2, np.float32(i), np.uint8(i), np.bool_(i)),
    "arrays": lambda i: (X[i], np.array(i), np.zeros((0, 2), np.int16)),
    "tensors": lambda i: [torch.from_numpy(X[i]), torch.tensor(i)],
    "text": lambda i: (str(i), b"x", {"name": str(i)}, ["a", "b"]),
    "bare text": str,
    "nested": lambda i: {"a": Point(i, [i, 2 * i]), "b": {"c": (i,)}, "d": range(i, i + 2)},
    "mappings": lambda i: (
        collections.OrderedDict(b=i, a=i),
        collections.UserDict(a=X[i]),
        MappingProxyType({"a": i}),
    ),
}


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize("size", [None, 1, 3])
def test_batch_structure(api, backend, row, size):
    rows = [row(i) for i in range(4)]
    assert_same(api.default_collate(rows * 60), real.default_collate(rows * 60), backend)
    assert_same(list(api.DataLoader(rows, size)), list(real.DataLoader(rows, size)), backend)
    assert_same(api.default_convert(rows), real.default_convert(rows), backend)


def nested(api, x, y):
    whole = api.TensorDataset(x, y)
    part = api.Subset(whole, [5, 1, 7, 7])
    return [
        whole,
        api.Subset(part, np.array([3, 0])),
        api.Subset(whole, range(2, 9)),
        api.Subset(api.ConcatDataset([part, api.Subset(whole, []), whole]), torch.tensor([0, 9])),
        api.Subset(whole, torch.tensor([-1, 2])),
        whole + part,
        api.StackDataset(whole, y),
        api.Subset(whole, np.array([-1, 2])),
        api.StackDataset(a=part, b=[1, 2, 3, 4]),
        x,
    ]


@pytest.mark.parametrize("source", ["numpy", "torch", "mindspore", "jax"])
def test_columns_of_any_framework(api, backend, source):
    make = find(source).converter(None).tensor
    y = Y.astype(np.int32)
    theirs = nested(real, torch.from_numpy(X), torch.from_numpy(y))
    for ours, expected in zip(nested(api, make(X.copy()), make(y.copy())), theirs, strict=True):
        assert_same(list(api.DataLoader(ours, 5)), list(real.DataLoader(expected, 5)), backend)


def test_columns_are_gathered_unless_a_subclass_changes_the_rows():
    class Doubled(plain.TensorDataset):
        def __getitem__(self, index):
            return 2 * super().__getitem__(index)[0]

    class Negated(plain.Subset):
        def __getitem__(self, index):
            return -super().__getitem__(index)[0]

    for api in (plain, real):
        whole = api.TensorDataset(torch.from_numpy(X))
        joined = api.Subset(whole + api.Subset(whole, [1, 2]), [0, 13])
        assert gathering.columns_behind(joined) is not None
        assert next(iter(plain.DataLoader(joined, 2)))[0].tolist() == X[[0, 2]].tolist()
    assert next(iter(plain.DataLoader(plain.Subset(Doubled(Y), [1, 2]), 2))).tolist() == [2, 4]
    negated = Negated(plain.TensorDataset(Y), [1, 2])
    assert next(iter(plain.DataLoader(negated, 2))).tolist() == [-1, -2]
    for ours in (us.ArrayDataset(X, Y), us.ArrayDataset(x=X, y=Y)):
        assert_same(list(plain.DataLoader(ours, 5)), list(real.DataLoader(ours, 5)), "torch")


def test_edits_between_epochs_are_seen_and_batches_own_their_memory():
    column = torch.arange(4)
    part = plain.Subset(plain.TensorDataset(column), [0, 1])
    loader = on_numpy.DataLoader(part, 4)
    next(iter(loader))[0].fill(0)
    assert next(iter(loader))[0].tolist() == [0, 1]
    column += 10
    part.indices[0] = 3
    assert next(iter(loader))[0].tolist() == [13, 11]
    part.dataset.tensors = (-column,)
    part.indices.append(0)
    assert next(iter(loader))[0].tolist() == [-13, -11, -10]


def test_an_index_out_of_range_is_an_error():
    for sampler in ([1, 12], plain.SequentialSampler(range(13))):
        with pytest.raises(IndexError):
            list(plain.DataLoader(plain.TensorDataset(X), 2, sampler=sampler))


def test_gradients_and_small_floats_survive():
    x = torch.ones(4, 2, requires_grad=True)
    for (batch,) in plain.DataLoader(plain.TensorDataset(x), 3):
        batch.sum().backward()
    assert x.grad.tolist() == x.tolist()
    halves = plain.TensorDataset(torch.arange(4).bfloat16())
    assert next(iter(plain.DataLoader(halves, 4)))[0].dtype == torch.bfloat16


def test_collate_fn(api, backend):
    rows = [(X[i], i) for i in range(4)]
    given = next(iter(api.DataLoader(rows, 2, collate_fn=lambda batch: (batch, X))))
    assert given[0][1] is rows[1]
    assert given[1] is X
    assert api.DataLoader(rows).collate_fn is api.default_collate

    def through(module):
        return lambda batch: (module.default_collate(batch), {"n": [torch.tensor(len(batch))]})

    theirs = list(real.DataLoader(rows, 3, collate_fn=through(real)))
    for module in (api, real):
        assert_same(list(api.DataLoader(rows, 3, collate_fn=through(module))), theirs, backend)


def test_batched_reads():
    class Batched(on_numpy.Dataset):
        def __getitems__(self, indices):
            calls.append(indices)
            return indices

        def __len__(self):
            return 4

    calls = []
    list(on_numpy.DataLoader(on_numpy.Subset(Batched(), [3, 2, 0]), 2))
    assert calls == [[3, 2], [0]]


def test_a_batch_sampler_as_the_sampler(api):
    whole = api.TensorDataset(api.default_convert(Y))
    loader = api.DataLoader(whole, None, sampler=api.BatchSampler(range(3), 2, False))
    assert [to_numpy(batch).tolist() for (batch,) in loader] == [[0, 1], [2]]


@pytest.mark.parametrize("size", [None, 2, 5])
def test_streams(size):
    def program(api, drop_last):
        class Counter(api.IterableDataset):
            def __iter__(self):
                self.left = 5
                return self

            def __next__(self):
                self.left -= 1
                if self.left < 0:
                    raise StopIteration
                return self.left

            def __len__(self):
                return 5

        loaders = [api.DataLoader(d, size, drop_last=drop_last) for d in (Counter(),) * 2]
        return [(len(loader), list(loader)) for loader in loaders]

    for drop_last in {False, size is not None}:
        assert_same(program(plain, drop_last), program(real, drop_last), "torch")


class Three(real.IterableDataset):
    def __iter__(self):
        return iter(range(3))


def test_chains_take_torchs_own_streams():
    chained = on_numpy.ChainDataset([Three(), Three()]) + Three()
    assert [b.tolist() for b in on_numpy.DataLoader(chained, 5)] == [[0, 1, 2, 0, 1], [2, 0, 1, 2]]


@pytest.mark.parametrize(
    "options",
    [
        {"sampler": [0], "shuffle": True},
        {"batch_sampler": [[0]], "batch_size": 2},
        {"batch_sampler": [[0]], "batch_size": None},
        {"batch_sampler": [[0]], "shuffle": True},
        {"batch_sampler": [[0]], "sampler": [0]},
        {"batch_sampler": [[0]], "drop_last": True},
        {"batch_size": None, "drop_last": True},
        {"batch_size": 0},
        {"num_workers": -1},
        {"timeout": -1},
        {"prefetch_factor": 2},
        {"persistent_workers": True},
        {"multiprocessing_context": "spawn"},
        {"num_workers": 1, "multiprocessing_context": "thread"},
        {"dataset": Three(), "shuffle": True},
        {"dataset": Three(), "sampler": [0]},
        {"dataset": Three(), "batch_sampler": [[0]]},
    ],
    ids=lambda options: "-".join(options),
)
def test_conflicts(options):
    for api in (real, plain):
        with pytest.raises(ValueError, match=list(options)[-1]):
            api.DataLoader(**{"dataset": [1, 2]} | options)


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ([{"x": X[0]}, {"x": X[0, :2]}], RuntimeError, r"'x'.*\(3,\), \(2,\).*collate_fn"),
        ([[1], [1, 2]], RuntimeError, "lengths"),
        ([(1, None)] * 2, TypeError, "'1'.*NoneType"),
        ([np.array(["a"])] * 2, TypeError, "collate_fn"),
    ],
)
def test_rows_that_do_not_stack(rows, error, message):
    with pytest.raises(error):
        real.default_collate(rows)
    with pytest.raises(error, match=message):
        plain.default_collate(rows)


def test_a_pass_goes_on_after_a_bad_batch():
    batches = iter(on_numpy.DataLoader({0: 1, 2: 3, 3: 4}))
    assert (len(batches), next(batches).tolist()) == (3, [1])
    with pytest.raises(KeyError):
        next(batches)
    assert next(batches).tolist() == [3]


def test_attributes_copies_and_subclasses(api):
    loader = api.DataLoader(rows := list(range(5)), 2, True, drop_last=True)
    assert (loader.dataset, loader.batch_size, loader.drop_last) == (rows, 2, True)
    assert isinstance(loader.sampler, api.RandomSampler)
    assert loader.batch_sampler.sampler is loader.sampler
    for other in (pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader)):
        assert len(list(other)) == len(loader) == 2
    with pytest.raises(ValueError, match="batch_size cannot be set"):
        loader.batch_size = 3

    class Swapped(api.DataLoader[int]):
        def __init__(self, *args, **kwargs):
            self.device = "mine"
            super().__init__(*args, **kwargs)
            self._DataLoader__initialized = False
            self.batch_sampler = [[4]]

    swapped = Swapped(rows, batch_size=2)
    assert ([to_numpy(batch).tolist() for batch in swapped], swapped.device) == ([[4]], "mine")


def test_isinstance_and_bases(api):
    class Loose(api.Dataset):
        @abc.abstractmethod
        def unused(self): ...

    class Strict(Loose, abc.ABC):
        @abc.abstractmethod
        def needed(self): ...

    class Old(api.Sampler):
        def __init__(self, source):
            super().__init__(source)

    assert isinstance(Loose(), api.Dataset)
    assert isinstance(Old([1]), api.Sampler)
    with pytest.raises(TypeError, match="abstract"):
        Strict()
    assert [isinstance(Three(), api.IterableDataset) for _ in range(2)] == [True] * 2
    assert isinstance(Three(), api.Dataset)
    assert isinstance(real.DataLoader([1]), api.DataLoader)
    assert isinstance(api.Generator(), api.Generator)
    assert not isinstance(Three(), Loose | api.Sampler)
    assert not isinstance(Loose(), api.IterableDataset)


def test_backend_and_device(backend):
    loader = plain.DataLoader(plain.TensorDataset(X), 12, backend=backend, device="cpu")
    assert_same(list(loader), [[torch.from_numpy(X)]], backend)
    for data, collate in ((plain.TensorDataset(X), None), ([(X[0],)], real.default_collate)):
        assert next(iter(plain.DataLoader(data, collate_fn=collate, device="meta")))[0].is_meta


def test_pin_memory_reaches_users_batches(monkeypatch):
    class Batch:
        def __init__(self, rows): ...

        def pin_memory(self):
            return "pinned"

    monkeypatch.setattr(torch.accelerator, "is_available", lambda: True)
    assert list(plain.DataLoader([1], collate_fn=Batch, pin_memory=True)) == ["pinned"]


def test_jax_refuses_integers_that_it_would_wrap():
    for data in ([2**40], on_jax.TensorDataset(np.array([2**40]))):
        with pytest.raises(OverflowError, match="jax_enable_x64"):
            list(on_jax.DataLoader(data))
