"""One pipeline, written for torch, gives the same batches with the dialect's tensors."""

import dataclasses
import importlib
import subprocess
import sys
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import unisample as us
from unisample.backends import adapter_for, to_numpy
from unisample.dialects.torch import on_numpy, tensors

pytestmark = pytest.mark.slow

MODULES = {"torch": "", "numpy": ".on_numpy", "jax": ".on_jax", "mindspore": ".on_mindspore"}
Pair = namedtuple("Pair", "x y")


def dialect(backend):
    return importlib.import_module(f"unisample.dialects.torch{MODULES[backend]}")


def namespace(own):
    return tensors if own else torch


class Noisy:
    def __init__(self, own):
        self.own = own

    def __len__(self):
        return 10

    def __getitem__(self, index):
        t = namespace(self.own)
        tokens = t.randint(100, (1 + index % 4,))
        return {"x": t.full((2,), index) + t.rand(2), "y": t.tensor(index), "tokens": tokens}


class Nested:
    def __init__(self, values, mask):
        self.values, self.mask = values, mask


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    nested: Nested
    rest: list


@dataclasses.dataclass
class Collate:
    own: bool

    def __call__(self, rows):
        t = tensors if self.own else torch.utils.data
        pad = tensors.pad_sequence if self.own else torch.nn.utils.rnn.pad_sequence
        padded = pad([row.pop("tokens") for row in rows], True, -1)
        batch = t.default_collate(rows)
        pair = Pair(batch["x"].unsqueeze(0).transpose(0, 2), batch["y"].max())
        return {"all": Frozen(Nested(padded, padded < 0), [pair, "text"])}


def leaves(batch):
    nested, (pair, text) = batch["all"].nested, batch["all"].rest
    assert (type(batch["all"]), type(nested), type(pair), text) == (Frozen, Nested, Pair, "text")
    return [nested.values, nested.mask, *pair]


def backend_of(value):
    return "numpy" if type(value) is np.ndarray else adapter_for(type(value)).name


def values(batches):
    return [[to_numpy(leaf).tolist() for leaf in batch] for batch in batches]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("backend", ["numpy", "jax", "mindspore"])
def test_random_rows_and_a_collate_function_give_torchs_batches(backend, workers):
    def batches(api, seed, own, **options):
        seed(4)
        options |= {"num_workers": workers, "collate_fn": Collate(own)}
        loader = api.DataLoader(Noisy(own), 4, shuffle=True, **options)
        return [leaves(batch) for _ in range(2) for batch in loader]

    context = {"multiprocessing_context": "fork"} if workers and backend != "jax" else {}
    got = batches(dialect(backend), dialect(backend).manual_seed, True, **context)
    assert {backend_of(leaf) for batch in got for leaf in batch} == {backend}
    assert values(got) == values(batches(torch.utils.data, torch.manual_seed, False))


@pytest.mark.parametrize("backend", MODULES)
@pytest.mark.parametrize("batch_size", [None, 2])
def test_rows_reach_the_loop_as_the_backends_tensors(backend, batch_size):
    rows = [(tensors.ones(2) * index, tensors.tensor(index).int()) for index in range(4)]
    batches = list(dialect(backend).DataLoader(rows, batch_size))
    assert {backend_of(leaf) for batch in batches for leaf in batch} == {backend}
    real = [tuple(map(torch.as_tensor, row)) for row in rows]
    assert values(batches) == values(torch.utils.data.DataLoader(real, batch_size))


@pytest.mark.parametrize("backend", ["torch", "numpy"])
def test_a_users_object_is_copied_and_what_it_refers_to_is_left(backend):
    held = SimpleNamespace(x=tensors.zeros(2), data=on_numpy.TensorDataset(tensors.zeros(2)))
    held.itself, held.plain = held, SimpleNamespace(a=[np.ones(1)])
    (batch,) = dialect(backend).DataLoader([held], batch_size=None)
    assert backend_of(batch.x) == backend
    assert type(held.x) is tensors.Tensor
    assert (batch.data, id(batch.plain)) == (held.data, id(held.plain))


def test_a_refilled_buffer_does_not_change_earlier_jax_batches():
    memory = np.zeros(64, np.float32)
    aligned = memory[-memory.ctypes.data % 64 // 4 :][:16]  # JAX would take this with no copy
    buffer = tensors.from_numpy(aligned)
    loader = dialect("jax").DataLoader(range(3), collate_fn=lambda rows: buffer.fill_(rows[0]))
    assert [batch[0] for batch in list(loader)] == [0, 1, 2]


def test_a_tensor_dataset_is_read_by_column(monkeypatch):
    data = on_numpy.TensorDataset(tensors.arange(8.0).view(4, 2), tensors.arange(4))
    assert [one.tolist() for one in data[tensors.tensor([1])]] == [[[2, 3]], [1]]
    monkeypatch.setattr(tensors.Tensor, "__getitem__", None)
    subset = on_numpy.Subset(data, tensors.tensor([3, 0]))
    assert values(on_numpy.DataLoader(subset, 2)) == [[[[6, 7], [0, 1]], [3, 0]]]


class Own:
    """A sampler that yields tensors, as many do."""

    def __init__(self, t):
        self.t = t

    def __iter__(self):
        return iter(self.t.randperm(6))


ORDERS = {
    "weights": lambda t, api, data: (data, api.WeightedRandomSampler(t.rand(6), 9)),
    "listed weights": lambda t, api, data: (data, api.WeightedRandomSampler(list(t.rand(6)), 9)),
    "indices": lambda t, api, data: (data, api.SubsetRandomSampler(t.arange(1, 5))),
    "own": lambda t, api, data: (data, Own(t)),
    "tensor": lambda t, api, data: (data, t.randperm(6)),
    "subset": lambda t, api, data: (api.Subset(data, t.randperm(6)[:4]), None),
    "joined": lambda t, api, data: (api.ConcatDataset([api.Subset(data, [5, 1]), data]), Own(t)),
    "split": lambda t, api, data: (api.random_split(data, list(t.tensor([4, 2])))[0], None),
}


@pytest.mark.parametrize("name", ORDERS)
@pytest.mark.parametrize("by_column", [False, True])
def test_samplers_and_subsets_take_them(name, by_column):
    def batches(t, api, seed):
        seed(1)
        data = api.TensorDataset(t.arange(6)) if by_column else [(i,) for i in range(6)]
        data, sampler = ORDERS[name](t, api, data)
        return values(api.DataLoader(data, 2, sampler=sampler))

    expected = batches(torch, torch.utils.data, torch.manual_seed)
    assert batches(tensors, on_numpy, on_numpy.manual_seed) == expected


@pytest.mark.parametrize("workers", [0, 2])
def test_a_resumed_pass_draws_the_same_normal_values(workers):
    class Rows:
        def __len__(self):
            return 9

        def __getitem__(self, index):
            return (tensors.randn(1),)  # an odd count, which leaves a value in the generator

    def make():
        return on_numpy.DataLoader(Rows(), 1, shuffle=True, num_workers=workers)

    on_numpy.manual_seed(0)
    loader, resumed = make(), make()
    batches = iter(loader)
    values([next(batches) for _ in range(3)])
    state, rest = loader.state_dict(), values(batches)
    resumed.load_state_dict(state)
    assert values(resumed) == rest


def test_unisamples_own_loader_takes_them():
    rows = [{"x": tensors.full((2,), index)} for index in range(3)]
    assert next(iter(us.Loader(rows, batch_size=3)))["x"].tolist() == [[0, 0], [1, 1], [2, 2]]
    loader = us.Loader(us.ArrayDataset(tensors.arange(4)), batch_size=4)
    assert next(iter(loader))[0].tolist() == [0, 1, 2, 3]


def test_they_load_no_framework_and_fit_torch_once_it_is_loaded():
    code = (
        "import sys; from unisample.dialects.torch import on_numpy, tensors\n"
        "with tensors.no_grad(): rows = [tensors.rand(2)]\n"
        "list(on_numpy.DataLoader(rows, collate_fn=tensors.stack))\n"
        "assert not on_numpy.distributed.is_initialized()\n"
        "assert not {'torch', 'jax', 'mindspore'} & set(sys.modules)\n"
        "import torch\n"
        "assert type(next(iter(torch.utils.data.DataLoader(rows)))) is torch.Tensor"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
