"""The dialect's `distributed`."""

import pytest
import torch
from torch.testing._internal.distributed.fake_pg import FakeStore

import unisample.dialects.torch as on_torch
from unisample.dialects.torch import on_jax, on_mindspore, on_numpy

every_module = pytest.mark.parametrize("api", [on_torch, on_numpy, on_jax, on_mindspore])


@pytest.fixture
def third_of_four():
    torch.distributed.init_process_group("fake", rank=2, world_size=4, store=FakeStore())
    yield
    torch.distributed.destroy_process_group()


@every_module
@pytest.mark.parametrize("name", ["get_rank", "get_world_size", "barrier"])
def test_with_no_group_it_fails_as_torchs_does(api, name):
    assert (api.distributed.is_available(), api.distributed.is_initialized()) == (True, False)
    for distributed in (torch.distributed, api.distributed):
        with pytest.raises(ValueError, match="process group"):
            getattr(distributed, name)()


@every_module
def test_a_group_that_torch_started_answers(api, third_of_four):
    distributed, pair = api.distributed, torch.distributed.new_group([1, 2])
    assert distributed.is_initialized()
    assert (distributed.get_rank(), distributed.get_world_size()) == (2, 4)
    assert (distributed.get_rank(pair), distributed.get_world_size(group=pair)) == (1, 2)
    distributed.barrier()
    expected = list(torch.utils.data.DistributedSampler(range(9)))
    assert list(api.DistributedSampler(range(9))) == expected


@pytest.mark.slow
def test_a_fresh_interpreter_knows_its_loaders_rank(third_of_four):
    class Shard(on_numpy.IterableDataset):
        def __iter__(self):
            if on_numpy.distributed.is_initialized():
                yield on_numpy.distributed.get_rank(), on_numpy.distributed.get_world_size()

    loader = on_numpy.DataLoader(Shard(), None, num_workers=1, multiprocessing_context="spawn")
    assert list(loader) == [[2, 4]]
