"""How the conformance checks prepare a framework, and read what unisample made through it.

`indices`, `items` and `parts` are the values of a case's `observe`. Frameworks are imported only as
a check needs them, as any of them may be missing.
"""

import contextlib
import functools
import importlib
from typing import Any

import numpy as np

import unisample as us
from unisample.tables.schema import Case
from unisample.tables.showing import unwrapped_rows

_SUBMODULES = {
    "mindspore": ("common.initializer",),
    "torch": ("utils.data",),
}


@functools.cache
def package(name: str) -> Any:
    for submodule in _SUBMODULES.get(name, ()):
        importlib.import_module(f"{name}.{submodule}")
    module = importlib.import_module(name)
    if name == "mindspore":
        with contextlib.suppress(SystemError):  # see "NumPy 2" in docs/mindspore.md
            module.Tensor([1.0]) + module.Tensor([1.0])
    return module


def prepare(route: str) -> None:
    """Make a check repeatable, whatever ran before it."""
    np.random.seed(0)
    us.init.seed(0)
    if route == "torch":
        package("torch").manual_seed(0)
    if route == "mindspore":
        package("mindspore").dataset.config.set_seed(5489)  # which means unseeded
        np.random.seed(0)


def indices(sampler: Any, route: str, case: Case) -> Any:
    """What the framework's loader reads through our sampler."""
    source: Any = list(range(case.rows))
    batched = "BatchSampler" in str(type(sampler).__mro__)
    argument = "batch_sampler" if batched else "sampler"
    if route == "jax" or not len(sampler):
        loader = us.Loader(source, None if batched else 1, **{argument: sampler})
        passes = _passes(loader, route, case)
        return _single([one if batched else [row[0] for row in one] for one in passes])
    adapter = importlib.import_module(f"unisample.adapters.{route}")
    given = {argument: adapter.as_sampler(sampler)}
    if route == "mindspore":
        loader = package(route).dataset.GeneratorDataset(adapter.as_source(source), ["x"], **given)
    else:
        unbatched = {} if batched else {"batch_size": None}
        loader = package(route).utils.data.DataLoader(source, **given, **unbatched)
    return _single(_passes(loader, route, case))


def items(made: Any, route: str, case: Case) -> Any:
    """What iterating our loader or dataset through the adapter gives."""
    if isinstance(made, us.Loader):
        return _single(_passes(made, route, case))
    if isinstance(made, us.ChunkDataset):
        return _single(_passes(us.Loader(made), route, case))
    passes = _passes(us.Loader(made, 1), route, case)
    return _single([list(map(_first_row, batches)) for batches in passes])


def parts(made: Any, route: str, case: Case) -> Any:
    """The items of each of several datasets."""
    return [items(part, route, case) for part in made]


def is_string_for(string: str, kind: type) -> bool:
    try:
        lazy = package("mindspore").common.initializer.initializer(string, (2, 2))
    except ValueError:
        return False
    except TypeError as error:  # the class was found, and needs an argument
        return kind.__name__ in str(error)
    return type(lazy.init) is kind


def _passes(made: Any, route: str, case: Case) -> list[list[Any]]:
    """Each epoch's rows. A Loader is read through the route's adapter."""
    if isinstance(made, us.Loader):
        adapter = importlib.import_module(f"unisample.adapters.{route}")
        if route == "jax":
            return [unwrapped_rows(adapter.batches(made)) for _ in range(case.epochs)]
        made = adapter.as_dataloader(made) if route == "torch" else adapter.as_dataset(made)
    if hasattr(made, "create_tuple_iterator"):
        made = made.create_tuple_iterator(num_epochs=case.epochs, output_numpy=True)
    return [unwrapped_rows(made) for _ in range(case.epochs)]


def _first_row(batch: Any) -> Any:
    return [column[0] for column in batch] if isinstance(batch, list | tuple) else batch[0]


def _single(passes: list[list[Any]]) -> Any:
    return passes[0] if len(passes) == 1 else passes
