"""Drawing from a real `torch.Generator`, for the torch-shaped dialect."""

import numpy as np
import torch
from numpy.typing import DTypeLike

from unisample.arguments import Ints
from unisample.dialects.rng.torch_draws import MAX_PERMUTATION
from unisample.order.keys import Words
from unisample.trees import Array


class GeneratorDraws:
    """The `Draws` of a real generator."""

    def __init__(self, generator: torch.Generator) -> None:
        self._generator, self._device = generator, generator.device

    def permutation(self, size: int) -> Ints:
        drawn = torch.randperm(size, generator=self._generator, device=self._device)
        return drawn.numpy(force=True)

    def skip_permutation(self, size: int) -> None:
        if self._device.type == "cpu" and 1000 < size <= MAX_PERMUTATION:
            self._blank(size - 1, torch.uint8).random_(generator=self._generator)  # a word each
        else:
            self.permutation(size)

    def integers(self, low: int, high: int, count: int) -> Ints:
        drawn = torch.randint(low, high, (count,), generator=self._generator, device=self._device)
        return drawn.numpy(force=True)

    def long_words(self, count: int) -> Words:
        drawn = self._blank(count).random_(-(2**63), None, generator=self._generator)
        return drawn.numpy(force=True).view(np.uint64)

    def uniform(self, low: float, high: float, count: int, dtype: DTypeLike) -> Array:
        blank = self._blank(count, getattr(torch, np.dtype(dtype).name))
        return _array(blank.uniform_(low, high, generator=self._generator), dtype)

    def normal(self, mean: float, std: float, count: int, dtype: DTypeLike) -> Array:
        blank = self._blank(count, getattr(torch, np.dtype(dtype).name))
        return _array(blank.normal_(mean, std, generator=self._generator), dtype)

    def next_seed(self) -> int:
        return int(self._blank(1).random_(generator=self._generator).item())

    def spawn(self, seed: int) -> "GeneratorDraws":
        return GeneratorDraws(torch.Generator().manual_seed(seed))

    def _blank(self, count: int, dtype: torch.dtype = torch.int64) -> torch.Tensor:
        return torch.empty(count, dtype=dtype, device=self._device)


def _array(values: torch.Tensor, dtype: DTypeLike) -> Array:
    """By way of the bytes, as `numpy()` refuses bfloat16."""
    return values.view(torch.uint8).numpy(force=True).view(dtype)
