"""The dialect's tensors in the frameworks' own calls, and theirs in its calls."""

import copy
import pickle

import jax
import jax.numpy as jnp
import mindspore
import numpy as np
import pytest
import torch

from tests.dialects.tensors.against_torch import INPUTS
from unisample import init
from unisample.backends import to_numpy
from unisample.dialects.torch import tensors

pytestmark = pytest.mark.slow

STILL_TORCHS = [
    "torch.repeat_interleave(i, 2)",
    "torch.cat([x, real], dim=1)",
    "torch.add(real, other=x)",
    "real[i[:3]]",
    "real[:, i]",
    "real[i[1]]",
    "real[: i[0]]",
    "real[m]",
    "real[i[:3], i[:3]]",
    "real + x",
    "x + real",
    "x * layer.weight[0]",
    "x @ real.T",
    "x > real",
    "real == x",
    "layer(x)",
    "embedding(i)",
    "torch.nn.functional.cross_entropy(real, i[:3])",
    "torch.nn.functional.pad(x, (1, 1))",
    "torch.nn.utils.rnn.pad_sequence([x, x[:1]])",
    "torch.nn.utils.rnn.pack_padded_sequence(x, i[:1].repeat(4)).data",
    "torch.as_tensor(x)",
    "torch.tensor(x)",
    "torch.from_numpy(x.numpy())",
    "torch.from_dlpack(x)",
    "torch.zeros(x.shape, dtype=i.dtype, device=x.device)",
    "real.to(i.dtype)",
    "real.to(x.device)",
    "real.type(own.LongTensor)",
    "real.view(x.T.shape)",
    "real.copy_(x)",
    "real.__setitem__(0, x[1]) or real",
    "torch.neg_(x) + x",
    "torch.tensor(real.dtype == x.dtype and real.device == x.device and real.shape == x.shape)",
    "torch.utils.data.default_collate([x, x])",
    "torch.utils.data.TensorDataset(x, real)[1][1]",
]


@pytest.mark.parametrize("code", STILL_TORCHS)
def test_a_call_that_is_still_torchs_takes_them(code):
    def run(own):
        torch.manual_seed(0)
        names = {name: own.from_numpy(array.copy()) for name, array in INPUTS.items()}
        layers = {"layer": torch.nn.Linear(4, 2), "embedding": torch.nn.Embedding(3, 2)}
        return eval(code, {**names, **layers, "torch": torch, "own": own, "real": torch.rand(3, 4)})

    got, expected = run(tensors), run(torch)
    assert type(got) is type(expected)
    assert got.requires_grad == expected.requires_grad
    torch.testing.assert_close(got, expected, rtol=0, atol=0)


@pytest.mark.parametrize("make", [np.array, torch.tensor, jnp.asarray, mindspore.Tensor])
def test_functions_take_any_frameworks_tensors(make):
    values, places = make(np.float32([3, 1, 2])), make(np.int32([2, 0]))
    own = tensors.arange(3)
    assert tensors.stack([values, own]).tolist() == [[3, 1, 2], [0, 1, 2]]
    assert tensors.sort(values).indices.tolist() == [1, 2, 0]
    assert tensors.tensor([values, values]).dtype == tensors.float32
    assert tensors.as_tensor(places).dtype == tensors.int32
    assert own[places].tolist() == [2, 0]
    assert (own + values).tolist() == [3, 2, 4]
    assert tensors.zeros_like(values).shape == (3,)
    assert isinstance(values, tensors.Tensor) == (make is not np.array)
    assert isinstance(values, tensors.FloatTensor) == (make is not np.array)


def test_a_tensor_that_records_gradients_goes_to_torch():
    weight = torch.ones(2, requires_grad=True)
    (tensors.ones(2) * 3 * tensors.stack([weight, tensors.ones(2)])).sum().backward()
    assert weight.grad.tolist() == [3, 3]
    with pytest.raises(ValueError, match=r"detach\(\)"):
        tensors.ones(2).add_(weight)
    with tensors.no_grad():
        assert tensors.stack([weight * 2]).tolist() == [[2, 2]]


def test_initializers_fill_them():
    assert init.ones_(tensors.zeros(2)).tolist() == [1, 1]


def test_torchs_own_types_and_generators_are_taken():
    assert tensors.zeros(1, dtype=torch.int8, device=torch.device("cpu")).dtype == torch.int8
    assert tensors.ones(1).to(torch.long).dtype is tensors.long
    ours, theirs = (torch.Generator().manual_seed(1) for _ in range(2))
    assert tensors.randn(20, generator=ours).tolist() == torch.randn(20, generator=theirs).tolist()
    assert tensors.rand(2, generator=ours).tolist() == torch.rand(2, generator=theirs).tolist()


def test_jax_and_mindspore_take_them():
    own = tensors.tensor([1.0, 2.0])
    assert jnp.asarray(own).tolist() == jnp.array([own])[0].tolist() == [1, 2]
    assert (jnp.ones(2) + own).tolist() == [2, 3]
    assert jax.dlpack.from_dlpack(own).tolist() == [1, 2]
    assert mindspore.Tensor(np.asarray(own)).asnumpy().tolist() == [1, 2]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_and_pickles(duplicate):
    tensor = tensors.arange(6).view(2, 3).T
    other = duplicate(tensor)
    assert other.equal(tensor)
    assert not np.shares_memory(to_numpy(other), to_numpy(tensor))
    assert duplicate(tensor.shape).numel() == 6
    assert duplicate(tensors.default_collate)([1]).tolist() == [1]
    for name in set(tensors.__all__) - {"nan", "default_collate", "default_convert"}:
        assert duplicate(getattr(tensors, name)) == getattr(tensors, name), name
