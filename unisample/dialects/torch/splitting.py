"""`random_split`."""

import math
import numbers
from collections.abc import Callable, Sequence
from itertools import accumulate, count, pairwise
from typing import Any

from unisample.arguments import integer, show
from unisample.backends import to_numpy
from unisample.dialects.torch.datasets import Subset
from unisample.dialects.torch.generators import default_of, draws_of, never_seeded
from unisample.order.keys import derive_key

_unseeded_calls = count()


def bind_split(backend: str, module: str) -> Callable[..., list[Subset[Any]]]:
    """The `random_split` of the module that is bound to `backend`."""
    default = default_of(backend)

    def random_split(
        dataset: Any, lengths: Sequence[int | float], generator: Any = default
    ) -> list[Subset[Any]]:
        """Disjoint subsets of these lengths, or of these fractions of the dataset.

        If nothing was ever seeded, every rank and every run gets the same split.
        """
        sizes = _sizes(len(dataset), [to_numpy(length) for length in lengths])
        draws = draws_of(generator, backend)
        if never_seeded(default if generator is None else generator):
            # With entropy, each rank would train on the other ranks' validation rows.
            draws = draws.spawn(derive_key("unseeded split", next(_unseeded_calls)))
        order = draws.permutation(len(dataset))
        cuts = pairwise(accumulate(sizes, initial=0))
        return [Subset(dataset, order[start:stop].tolist()) for start, stop in cuts]

    random_split.__module__, random_split.__qualname__ = module, "random_split"
    return random_split


def _sizes(size: int, lengths: list[Any]) -> list[int]:
    for length in lengths:
        if not isinstance(length, numbers.Number) and getattr(length, "ndim", None) != 0:
            raise TypeError(f"lengths must be numbers, got {show(length)}")
        if length < 0:
            raise ValueError(f"lengths must not be negative, got {show(lengths)}")
    if math.isclose(sum(lengths), 1):
        # Floats, not exact shares: torch floors 100 * 0.29 to 28.
        sizes = [math.floor(size * fraction) for fraction in lengths]
        rounds, extra = divmod(size - sum(sizes), len(sizes))
        return [floor + rounds + (part < extra) for part, floor in enumerate(sizes)]
    if sum(lengths) != size:
        raise ValueError(
            f"lengths must add up to the dataset's {size} rows, or as fractions to 1, got "
            f"{show(lengths)}, which add up to {sum(lengths)}"
        )
    return [integer("each of lengths", length) for length in lengths]
