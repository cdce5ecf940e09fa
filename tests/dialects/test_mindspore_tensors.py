"""The dialect's `Tensor` and `communication`."""

import copy
import inspect
import pickle

import mindspore
import numpy as np
import pytest
import torch

from tests.dialects.test_mindspore_dialect import described, epochs, same, unseeded  # noqa: F401
from unisample.dialects.mindspore import on_jax, on_numpy, on_torch
from unisample.dialects.mindspore.tensors import Tensor

VALUES = [
    *(1.5, 1, True, [], (1, 2), [1, 2.5], [[True]], np.float64(1), [np.float64(0.1)]),
    *(np.ones(2), np.ones(2, "i4"), [np.ones(2)], [np.ones(2, "i4")], [np.ones(2, "f2")]),
    *([np.ones(2, "u1")], np.arange(6).reshape(2, 3).T, [1.7, 0.1]),
]


@pytest.mark.parametrize("dtype", [None, "float64", "int32", "uint8"])
@pytest.mark.parametrize("value", VALUES, ids=repr)
def test_types_and_values(value, dtype):
    def seen(tensor):
        arrays = tensor.asnumpy(), tensor.astype("float32").asnumpy(), np.asarray(tensor)
        return list(map(described, arrays)), tensor.shape, tensor.ndim, tensor.size

    theirs = mindspore.Tensor(value, dtype and getattr(mindspore, dtype))
    assert seen(Tensor(value, dtype and np.dtype(dtype))) == seen(theirs)


def test_tensors_in_rows_maps_and_batches():
    def program(ds):
        kind = Tensor if ds is on_numpy else mindspore.Tensor

        class Source:
            def __len__(self):
                return 5

            def __getitem__(self, index):
                return kind([index, 0.5]), kind([[1, 2], [3, 4]])[int(index) % 2]

        def summed(column, info):
            return ([kind(sum(column)).asnumpy() for _ in column],)

        data = ds.GeneratorDataset(Source(), ["x", "y"])
        alone = ds.GeneratorDataset(lambda: iter([kind([1, 2])]), ["x"])
        return epochs(data.batch(2, per_batch_map=summed, input_columns=["x"])), epochs(alone)

    same(program)


def test_a_tensor_reaches_the_loop_as_the_backends():
    data = on_torch.GeneratorDataset([(Tensor([0.5]), {"n": Tensor(2)})] * 2, ["x", "more"])
    ((x, more), _), ((batch, _),) = data, data.map(lambda x: Tensor(x, int), "x").batch(2)
    assert (x.dtype, more["n"].dtype, batch.tolist()) == (torch.float32, torch.int64, [[0], [0]])


def test_memory_and_copies():
    array = np.zeros(2)
    own, shared = Tensor(array), Tensor.from_numpy(array)
    twins = copy.deepcopy(shared), pickle.loads(pickle.dumps(shared))
    array += 1
    assert [tensor.tolist() for tensor in (own, *twins, shared)] == [[0, 0]] * 3 + [[1, 1]]
    assert [int(number) for number in Tensor([Tensor(3), Tensor(4)])] == [3, 4]


@pytest.mark.parametrize(
    "use", [lambda t: t / 255, lambda t: 1 - t, lambda t: t == 1, lambda t: t.permute(1, 0)]
)
def test_anything_else_is_refused(use):
    with pytest.raises((TypeError, AttributeError), match=r"compute on tensor\.asnumpy"):
        use(Tensor([1]))


@pytest.mark.parametrize("ds", [on_numpy, on_torch, on_jax])
def test_ranks_with_no_process_group(ds, monkeypatch):
    assert (ds.communication.get_rank(), ds.communication.get_group_size()) == (0, 1)
    with pytest.raises(RuntimeError, match="init needs a process group"):
        ds.communication.init()
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(RuntimeError, match="WORLD_SIZE=2"):
        ds.communication.get_rank()


def test_ranks_come_from_the_backends_group():
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=2, world_size=3, store=FakeStore())
    try:
        ranks = on_torch.communication
        ranks.init("nccl")
        assert (ranks.get_rank(), ranks.get_group_size("nccl_world_group")) == (2, 3)
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize("name", ["init", "get_rank", "get_group_size"])
def test_the_signatures_of_communication(name):
    mine, theirs = (
        inspect.signature(getattr(module.communication, name)) for module in (on_numpy, mindspore)
    )
    assert list(mine.parameters) == list(theirs.parameters)
