"""Spectrograms, as speech datasets make them."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from unisample.dialects.torch.tensors.core import ShapeError, Tensor, fresh, wrap
from unisample.dialects.torch.tensors.creation import new_type
from unisample.dialects.torch.tensors.dtypes import FLOAT32, FLOAT64, NeedsTorch
from unisample.dialects.torch.tensors.functional import pad
from unisample.dialects.torch.tensors.operands import array_of


def hann_window(
    window_length: int, periodic: bool = True, *, dtype: Any = None, device: Any = None
) -> Tensor:
    values = np.hanning(window_length + (periodic and window_length > 1))[:window_length]
    return wrap(values.astype(new_type(dtype, device, False, FLOAT32)))


def stft(
    input: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Tensor:
    """Of (..., frequencies, frames, 2): the real and the imaginary part."""
    if return_complex:
        raise NeedsTorch("return_complex must be False, as the dialect has no complex numbers")
    signal, length = array_of(input), win_length or n_fft
    if signal.dtype not in (FLOAT32, FLOAT64):
        raise RuntimeError(f"stft needs float32 or float64, got {signal.dtype}; use .float()")
    if center:
        signal = pad(signal, [n_fft // 2] * 2, pad_mode).numpy()
    weights = np.ones(length) if window is None else array_of(window).astype(FLOAT64)
    if weights.shape != (length,) or not length <= n_fft <= signal.shape[-1]:
        raise ShapeError(
            "the window must have win_length values, at most n_fft, and the signal at least n_fft; "
            f"got shape {weights.shape}, {length}, {n_fft} and {signal.shape[-1]}"
        )
    before = (n_fft - length) // 2
    weights = np.pad(weights, (before, n_fft - length - before))
    frames = sliding_window_view(signal, n_fft, -1)[..., :: hop_length or n_fft // 4, :]
    transform = np.fft.fft if onesided is False else np.fft.rfft
    spectrum = transform(frames * weights, norm="ortho" if normalized else None).swapaxes(-1, -2)
    return fresh(np.stack([spectrum.real, spectrum.imag], -1).astype(signal.dtype))
