"""How the conformance checks see a sampler, a dataset or an initializer in each framework.

A function here has the name of a case's `observe`. Frameworks are imported only as a check needs
them, as any of them may be missing.
"""

import contextlib
import functools
import importlib
import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np

import unisample as us
from unisample.tables.schema import Case, Column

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
        if importlib.util.find_spec("mindspore.dataset.dataloader"):  # MindSpore 2.7 has none
            importlib.import_module("mindspore.dataset.dataloader")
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


def _source(case: Case, column: Column) -> list[Any]:
    return [np.array(row) if column == "mindspore" else row for row in range(case.rows)]


def _dataset(case: Case, column: Column) -> Any:
    source = _source(case, column)
    if column == "mindspore":
        return package(column).dataset.GeneratorDataset(source, ["x"], shuffle=False)
    if column == "jax":
        return package("grain").MapDataset.source(source)
    return us.wrap(source) if column == "unisample" else source


FIXTURES: dict[str, Callable[[Case, Column], Any]] = {
    "source": _source,
    "dataset": _dataset,
    "tensor": lambda case, _: package("torch").empty(case.shape),
    "key": lambda *_: package("jax").random.key(0),
    # What `translate` writes for the arguments that its user has to supply.
    "size": lambda case, _: case.rows,
    "column_names": lambda *_: ["x"],
}


def value(made: Any, column: Column, route: str, case: Case) -> Any:
    return made


def indices(sampler: Any, column: Column, route: str, case: Case) -> Any:
    """What a loader reads through the sampler from `source`."""
    source, batched = _source(case, column), "BatchSampler" in str(type(sampler).__mro__)
    given = {"batch_sampler" if batched else "sampler": sampler}
    if column == "unisample":
        if route in ("numpy", "jax") or not len(sampler):
            loader = us.Loader(source, None if batched else 1, **given)
            passes = _passes(loader, route, case)
            return _single([one if batched else [row[0] for row in one] for one in passes])
        adapter = importlib.import_module(f"unisample.adapters.{route}")
        given = {name: adapter.as_sampler(sampler) for name in given}
        source = adapter.as_source(source) if route == "mindspore" else source
    if column == "jax":
        loader = package("grain").DataLoader(data_source=source, sampler=sampler)
    elif route == "mindspore" and column != "mindspore_dataloader":
        loader = package(route).dataset.GeneratorDataset(source, ["x"], **given)
    else:
        root = package(route)
        module = root.utils.data if route == "torch" else root.dataset.dataloader
        loader = module.DataLoader(source, **given if batched else given | {"batch_size": None})
    return _single(_passes(loader, route, case))


def items(made: Any, column: Column, route: str, case: Case) -> Any:
    """What iterating gives. A row of one column counts as that column."""
    if column != "unisample" or isinstance(made, us.Loader):
        return _single(_passes(made, route, case))
    if isinstance(made, us.ChunkDataset):
        return _single(_passes(us.Loader(made), route, case))
    passes = _passes(us.Loader(made, 1), route, case)
    return _single([list(map(_first_row, batches)) for batches in passes])


def parts(made: Any, column: Column, route: str, case: Case) -> Any:
    """The items of each of several datasets."""
    return [items(part, column, route, case) for part in made]


def weights(made: Any, column: Column, route: str, case: Case) -> Any:
    """A tensor as it is, or what an initializer makes of the case's shape."""
    if hasattr(made, "shape"):
        return made
    if route == "jax":
        return made(package("jax").random.key(0), tuple(case.shape))
    return package("mindspore").common.initializer.initializer(made, tuple(case.shape))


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
    if isinstance(made, us.Loader) and route != "numpy":
        adapter = importlib.import_module(f"unisample.adapters.{route}")
        if route == "jax":
            return [list(map(_unwrapped, adapter.batches(made))) for _ in range(case.epochs)]
        made = adapter.as_dataloader(made) if route == "torch" else adapter.as_dataset(made)
    if hasattr(made, "create_tuple_iterator"):
        made = made.create_tuple_iterator(num_epochs=case.epochs, output_numpy=True)
    return [list(map(_unwrapped, made)) for _ in range(case.epochs)]


def _first_row(batch: Any) -> Any:
    return [column[0] for column in batch] if isinstance(batch, list | tuple) else batch[0]


def _unwrapped(row: Any) -> Any:
    return row[0] if isinstance(row, list | tuple) and len(row) == 1 else row


def _single(passes: list[list[Any]]) -> Any:
    return passes[0] if len(passes) == 1 else passes
