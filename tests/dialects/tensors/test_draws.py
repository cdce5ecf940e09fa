"""Uniform and normal values, against torch's CPU generator."""

import numpy as np
import pytest
import torch

from tests.dialects.tensors.against_torch import PINNED_TORCH
from unisample.adapters.torch.draws import GeneratorDraws
from unisample.dialects.rng.torch_draws import Twister

COUNTS = [1, 1, 0, 3, 15, 16, 1, 17, 32, 1000, 2]


@pytest.mark.parametrize(
    "dtype", [pytest.param("float16", marks=PINNED_TORCH), "float32", "float64"]
)
@pytest.mark.parametrize("bounds", [(0, 1), (0.08, 1.0), (-0.2877, 0.2877), (3, 3), (-10, 170)])
def test_uniform_values_are_torchs(dtype, bounds):
    ours, theirs = Twister(3), GeneratorDraws(torch.Generator().manual_seed(3))
    for count in COUNTS:
        got, expected = (draws.uniform(*bounds, count, dtype) for draws in (ours, theirs))
        rounding = 1e-13 if dtype == "float64" and bounds != (0, 1) else 0
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=0, atol=rounding)


@pytest.mark.parametrize(
    ("dtype", "atol"),
    [pytest.param("float16", 4e-3, marks=PINNED_TORCH), ("float32", 1e-5), ("float64", 1e-13)],
)
def test_normal_values_and_states_are_torchs(dtype, atol):
    generator = torch.Generator().manual_seed(3)
    ours, theirs = Twister(3), GeneratorDraws(generator)
    for count in COUNTS:
        got, expected = (draws.normal(0.5, 2.0, count, dtype) for draws in (ours, theirs))
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got, expected, rtol=0, atol=atol)
        state = generator.get_state().numpy()  # exchanged, with the spare value of an odd count
        generator.set_state(torch.from_numpy(ours.get_state()))
        ours.set_state(state)
    assert ours.next_seed() == theirs.next_seed()


def test_seeding_forgets_the_spare_normal_value():
    draws = Twister(0)
    first = draws.normal(0, 1, 1, "float32")
    draws.restart(0)
    assert draws.normal(0, 1, 1, "float32") == first
