"""What ported code asks of `unisample.init` besides the common distributions."""

import jax
import numpy as np
import pytest
import torch
from flax import nnx

from unisample import init
from unisample.dialects.torch import on_jax


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("eye", (5, 2), ()),
        ("eye", (2, 5), ()),
        ("dirac", (4, 6, 3), ()),
        ("dirac", (6, 2, 2, 3), (2,)),
        ("dirac", (6, 4, 1, 2, 3), (3,)),
    ],
)
def test_identities_are_torchs(name, shape, arguments):
    expected = getattr(torch.nn.init, f"{name}_")(torch.empty(shape), *arguments).tolist()
    assert getattr(init, name)(shape, *arguments).tolist() == expected
    assert getattr(init, f"{name}_")(torch.rand(shape), *arguments).tolist() == expected


def test_sparse_zeroes_as_many_as_torch_and_other_rows_in_each_column():
    zeros = init.sparse((50, 40), 0.25, seed=0) == 0
    theirs = torch.nn.init.sparse_(torch.empty(50, 40), 0.25) == 0
    assert zeros.sum(0).tolist() == theirs.sum(0).tolist()
    assert len(np.unique(zeros.T, axis=0)) == 40


def test_a_generator_decides_the_values_and_moves_on():
    def draws(generator):
        return [init.normal_(np.empty(2), generator=generator).tolist() for _ in range(2)]

    first, second = draws(torch.Generator().manual_seed(1))
    assert first != second
    assert draws(on_jax.Generator().manual_seed(1)) == [first, second]
    assert draws(torch.Generator().manual_seed(2)) != [first, second]


def test_also_seed_seeds_and_passes_the_value_on():
    assert init.also_seed("7") == "7"
    values = init.normal(3).tolist()
    init.seed(7)
    assert init.also_seed(None) is None
    assert init.normal(3).tolist() == values


def test_a_flax_variable_keeps_its_type_and_device():
    device = jax.devices()[-1]
    variable = nnx.Param(jax.device_put(np.zeros((2, 3), np.float16), device))
    assert init.xavier_uniform_(variable, seed=1, layout="jax") is variable
    assert variable[...].devices() == {device}
    assert variable[...].T.tolist() == init.xavier_uniform((3, 2), seed=1, dtype="f2").tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: init.eye((2, 2, 2)), "must have 2 dimensions"),
        (lambda: init.dirac((3, 2, 2), 2), "groups must divide"),
        (lambda: init.sparse((3, 2), -1), "sparsity must be at least 0"),
        (lambda: init.normal_(np.empty(2), generator=3), "generator must be"),
        (lambda: init.normal_(np.empty(2), generator=torch.Generator(), seed=1), "one of them"),
        (lambda: jax.vmap(lambda x: init.ones_(nnx.Param(x)))(np.ones(2)), "JAX transform"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_sharded_parameter_gets_its_part_of_the_whole():
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.tensor import Shard, zeros
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=1, world_size=2, store=FakeStore())
    try:
        weight = zeros(4, 3, device_mesh=init_device_mesh("cpu", (2,)), placements=[Shard(0)])
        init.normal_(weight, seed=1)
    finally:
        torch.distributed.destroy_process_group()
    assert weight.to_local().tolist() == init.normal((4, 3), seed=1)[2:].tolist()
