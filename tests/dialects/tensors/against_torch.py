"""Running one piece of code on torch and on the dialect's tensors, and comparing what it gives."""

import warnings

import numpy as np
import pytest
import torch

from unisample.backends import to_numpy
from unisample.dialects.torch import on_numpy, tensors

THEIRS = {"F": torch.nn.functional, "pad_sequence": torch.nn.utils.rnn.pad_sequence}
OURS = {"F": tensors.functional, "pad_sequence": tensors.pad_sequence}
ROUNDING = {"float16": 2e-3, "bfloat16": 2e-2, "float32": 2e-6, "float64": 1e-13}


def _inputs():
    rng = np.random.default_rng(0)
    return {
        "x": rng.normal(size=(3, 4)).astype(np.float32),
        "y": rng.normal(size=(3, 4)).astype(np.float32),
        "d": rng.normal(size=4),
        "cube": rng.normal(size=(2, 3, 4)).astype(np.float32),
        "image": rng.integers(0, 256, (5, 6, 3), dtype=np.uint8),
        "n": rng.integers(-5, 6, (3, 4)),
        "ties": rng.integers(0, 4, 200),
        "i": np.array([2, 0, 1, 2]),
        "m": rng.random((3, 4)) < 0.5,
        "odd": np.array([1.5, np.nan, -np.inf, 0, 2.5, np.inf, -0.5], np.float32),
    }


INPUTS = _inputs()


def run(code, module):
    """The value of the last of some statements, then the inputs as it left them, then a draw."""
    arrays = {name: array.copy() for name, array in INPUTS.items()}
    names = {name: module.from_numpy(array) for name, array in arrays.items()}
    api, more = (torch, THEIRS) if module is torch else (on_numpy, OURS)
    names |= {"torch": module, "np": np, "g": api.Generator().manual_seed(5), **more}
    (torch.default_generator if module is torch else api.default_generator).manual_seed(3)
    *statements, last = code.split("; ")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if module is torch else "error")
        exec("\n".join(statements), names)
        value = eval(last, names)
    return value, arrays, module.randint(2**20, (1,)).item()


def check(code, exact=False):
    expected, left, draw = run(code, torch)
    got, our_left, our_draw = run(code, tensors)
    assert_same(got, expected, exact)
    assert_same(list(our_left.values()), list(left.values()), exact)
    assert our_draw == draw
    pairs = zip(_tensors_in(got), _tensors_in(expected), strict=True)
    for ours, theirs in pairs:
        assert ours.is_contiguous() or not theirs.is_contiguous()  # or `view` would fail
        assert _sharers(ours, our_left) == _sharers(theirs, left)


def _tensors_in(value):
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if tensors.is_tensor(value) else []


def _sharers(tensor, arrays):
    return [name for name, array in arrays.items() if np.shares_memory(to_numpy(tensor), array)]


def assert_same(got, expected, exact=False):
    if isinstance(expected, torch.Tensor | np.ndarray):
        assert type(got) is (np.ndarray if type(expected) is np.ndarray else tensors.Tensor)
        got, expected = to_numpy(got), to_numpy(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        if expected.dtype.name not in ROUNDING:
            return np.testing.assert_array_equal(got, expected)
        rounding = 0 if exact else ROUNDING[expected.dtype.name]
        np.testing.assert_allclose(got.astype(float), expected.astype(float), rounding, rounding)
    elif isinstance(expected, list | tuple):
        assert isinstance(got, list) == isinstance(expected, list)
        for ours, theirs in zip(got, expected, strict=True):
            assert_same(ours, theirs, exact)
    else:
        assert got == expected
        assert type(got).__name__ == type(expected).__name__
    return None


PINNED_TORCH = pytest.mark.skipif(torch.__version__ < "2.14", reason="it draws other 16-bit floats")
