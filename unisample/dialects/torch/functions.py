"""The functions whose results depend on the backend."""

import functools
import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec

import numpy as np

from unisample.arguments import integer, show
from unisample.backends import to_numpy
from unisample.dialects.rng.torch_draws import weighted
from unisample.dialects.seeds import seed_models
from unisample.dialects.torch.collation import TorchCollator
from unisample.dialects.torch.generators import (
    Generator,
    default_of,
    draws_of,
    share_with_torch,
    torch_seed,
)
from unisample.dialects.torch.weights import drawable
from unisample.dialects.torch_backend import loaded_torch

P = ParamSpec("P")


class Functions:
    """A bound module exports these methods as its functions."""

    def __init__(self, backend: Any) -> None:
        self._backend = backend
        # Each method is kept as one object, so that `loader.collate_fn is default_collate`.
        vars(self).update({name: getattr(self, name) for name in NAMES})

    def __reduce__(self) -> tuple[Any, ...]:
        return functions_of, (self._backend,)

    @functools.cached_property
    def _collator(self) -> TorchCollator:
        return TorchCollator(self._backend)

    def default_collate(self, batch: Any) -> Any:
        """Stack rows field by field, with the structure that torch's function gives.

        >>> functions_of("numpy").default_collate([(1, 0.5), (2, 1.5)])
        [array([1, 2]), array([0.5, 1.5])]
        """
        return self._collator.collate(batch)

    def default_convert(self, data: Any) -> Any:
        """Turn the arrays in one row into tensors, and its tuples into lists.

        >>> functions_of("numpy").default_convert((np.int8(1), "a"))
        [array(1, dtype=int8), 'a']
        """
        return self._collator.convert(data)

    def delivers(self, function: Callable[P, Any]) -> Callable[P, Any]:
        """Decorates a function that makes batches with no `DataLoader`.

        The tensors in what it returns or yields become the backend's, as a `collate_fn`'s do.

        >>> from unisample.dialects.torch import tensors
        >>> functions_of("numpy").delivers(lambda: (tensors.arange(2), "a"))()
        (array([0, 1]), 'a')
        """

        @functools.wraps(function)
        def delivering(*args: P.args, **options: P.kwargs) -> Any:
            finish = self._collator.finisher(custom=True, pin=False, owned=False)
            assert finish is not None
            made = function(*args, **options)
            return (finish(one) for one in made) if inspect.isgenerator(made) else finish(made)

        return delivering

    def manual_seed(self, seed: int, *, with_torch: bool = False) -> Generator:
        """Seed `default_generator`, `unisample.init` and the frameworks' global generators.

        Args:
            with_torch: If torch is loaded, draw from its global generator from now on. Data code
                and unported code then take turns in one stream, as they did before the port.
        """
        generator = default_of(self._backend).manual_seed(seed)  # loads torch, if it is the backend
        share_with_torch(with_torch or self._backend == "torch")
        absent = self._backend == "torch" and loaded_torch() is None
        seed_models(torch_seed(seed), "numpy" if absent else self._backend)
        return generator

    def initial_seed(self) -> int:
        """The seed of `default_generator`."""
        return default_of(self._backend).initial_seed()

    def randperm(self, n: int, *, generator: Any = None) -> Any:
        """The numbers below `n`, shuffled.

        >>> functions_of("numpy").randperm(5, generator=Generator().manual_seed(0))
        array([4, 0, 1, 3, 2])
        """
        tensor = self._collator.tensor  # first, as loading torch changes the default generator
        return tensor(draws_of(generator, self._backend).permutation(integer("n", n)))

    def randint(
        self, low: Any = None, high: Any = None, size: Any = None, *, generator: Any = None
    ) -> Any:
        """`randint(high, size)` or `randint(low, high, size)`: integers below `high`.

        >>> functions_of("numpy").randint(10, (3,), generator=Generator().manual_seed(0))
        array([4, 9, 3])
        """
        if size is None:
            low, high, size = None, low, high
        elif high is None:
            low, high = None, low
        if not isinstance(size, Sequence):
            raise TypeError(f"size must be a tuple such as (5,), got {show(size)}")
        low = 0 if low is None else integer("low", low, -(2**63))
        high = integer("high", high, low + 1)
        shape = [integer("size", length) for length in size]
        tensor, draws = self._collator.tensor, draws_of(generator, self._backend)
        return tensor(draws.integers(low, high, math.prod(shape)).reshape(shape))

    def multinomial(
        self, input: Any, num_samples: int, replacement: bool = False, *, generator: Any = None
    ) -> Any:
        """Indices drawn in proportion to the weights in `input`, or in each row of it.

        >>> functions_of("numpy").multinomial(np.eye(2), 1).tolist()
        [[0], [1]]
        """
        given, count = np.asarray(to_numpy(input)), integer("num_samples", num_samples, 1)
        if given.ndim not in (1, 2):
            raise ValueError(f"input must have one or two axes, got shape {given.shape}")
        rows = [drawable(row, count, replacement) for row in np.atleast_2d(given)]
        tensor, draws = self._collator.tensor, draws_of(generator, self._backend)
        drawn = np.array([weighted(draws, row, count, replacement) for row in rows], np.int64)
        return tensor(drawn.reshape(*given.shape[:-1], count))


NAMES = [name for name in vars(Functions) if not name.startswith("_")]


@functools.cache
def functions_of(backend: Any) -> Functions:
    return Functions(backend)
