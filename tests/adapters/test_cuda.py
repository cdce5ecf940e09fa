"""The paths that need a GPU. They are the only tests that may skip."""

import numpy as np
import pytest
import torch

import unisample as us
from tests.reading import flat, items, saved

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def numbered(size=64, width=2**18):
    return us.ArrayDataset(x=np.arange(size, dtype="f4")[:, None].repeat(width, 1), s=["a"] * size)


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}])
def test_batches_are_whole_and_not_reused_under_a_slow_step(options):
    sums, side = [], torch.cuda.Stream()
    with torch.cuda.stream(side):
        for batch in us.Loader(numbered(), 4, backend="torch", device="cuda", **options):
            assert batch["s"] == ["a"] * 4
            torch.cuda._sleep(20_000_000)  # the host runs ahead, and frees the batch meanwhile
            sums.append(batch["x"].mean(1))
    side.synchronize()
    assert torch.cat(sums).tolist() == list(range(64))


def test_the_copy_is_pinned_and_on_another_stream_than_the_step():
    with torch.profiler.profile(acc_events=True) as profile:
        for batch in us.Loader(numbered(), 8, backend="torch", device="cuda"):
            batch["x"].sum()
        torch.cuda.synchronize()
    events = [e for e in profile.events() if e.device_type == torch.autograd.DeviceType.CUDA]
    copies = {e.device_resource_id for e in events if "Pinned -> Device" in e.name}
    steps = {e.device_resource_id for e in events if "reduce" in e.name}
    assert len(copies) == len(steps) == 1
    assert copies != steps


def test_the_batch_copied_ahead_is_not_in_the_state():
    first, second = us.Loader(range(8), 2, backend="torch", device="cuda:0"), us.Loader(range(8), 2)
    items(first, 2)
    second.load_state_dict(saved(first))
    assert flat(items(second)) == [4, 5, 6, 7]


def test_cuda_tensors_as_columns_and_rows():
    x = torch.arange(4, device="cuda").bfloat16()
    for data in (x, list(x)):
        (batch,) = us.Loader(data, 4, backend="torch", device="cuda")
        assert torch.equal(batch, x)


def test_jax_on_the_gpu():
    import jax

    from unisample.adapters.jax import batches

    if jax.default_backend() != "gpu":
        pytest.skip("run with JAX_PLATFORMS=cuda,cpu")
    everywhere = jax.NamedSharding(jax.make_mesh((jax.device_count(),), ("data",)), jax.P("data"))
    for place in (None, "gpu", everywhere):
        got = [batch["x"] for batch in batches(us.Loader(numbered(width=4), 8), place)]
        assert {device.platform for x in got for device in x.devices()} == {"gpu"}
        assert np.concatenate(got)[:, 0].tolist() == list(range(64))


def test_initializers_give_the_same_bits_on_the_gpu():
    weight = torch.nn.Parameter(torch.zeros(5, 3, device="cuda", dtype=torch.bfloat16))
    us.init.normal_(weight.T, seed=1)
    made = us.init.normal((3, 5), seed=1, dtype="bfloat16", backend="torch", device="cuda")
    assert torch.equal(weight.T, made)
    assert made.tolist() == us.init.normal((3, 5), seed=1, dtype="bfloat16").tolist()
