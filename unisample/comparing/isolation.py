"""Reading a loader without moving anything that another loader, or its owner, depends on."""

import copy
import functools
import inspect
import random
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from unisample.comparing.values import SCALARS
from unisample.dialects.seeds import saved_seeds
from unisample.generators import generators_kept
from unisample.samplers.epochs import SamplerBase

_MOST_PARTS, _LONGEST = 5000, 64  # a longer container holds data, and not a loader's machinery


@contextmanager
def own_globals() -> Iterator[None]:
    """Put the global generators back afterwards, so that each loader meets the same ones."""
    with generators_kept(), ExitStack() as undo:
        for restore in saved_seeds():
            undo.callback(restore)
        yield


def hold(loader: Any, undo: ExitStack) -> None:
    """Have `undo` put back the epochs and generators that are found inside a loader."""
    for part in parts(loader):
        own = _attributes(part)
        if isinstance(part, SamplerBase):
            undo.callback(setattr, part, "epoch_cursor", part.epoch_cursor)
            part.epoch_cursor = copy.deepcopy(part.epoch_cursor)
        elif isinstance(part, np.random.Generator):
            undo.callback(setattr, part.bit_generator, "state", part.bit_generator.state)
        elif type(part) is random.Random:
            undo.callback(part.setstate, part.getstate())
        elif hasattr(type(part), "save_draws"):  # the dialects' generators and samplers
            undo.callback(part.save_draws())
        elif isinstance(part, np.random.RandomState) or _is_generator(part):
            undo.callback(part.set_state, part.get_state())
        elif own.get("persistent_workers") and own.get("_iterator", True) is None:
            undo.callback(setattr, part, "_iterator", None)  # ends the workers that we start
        elif hasattr(type(part), "set_epoch") and type(own.get("epoch")) is int:
            undo.callback(setattr, part, "epoch", part.epoch)


def parts(loader: Any) -> list[Any]:
    """The loader and the objects that it holds, nearest first."""
    found, seen = [loader], {id(loader)}
    for part in found:
        for child in _children(part):
            if type(child) not in SCALARS and id(child) not in seen and len(found) < _MOST_PARTS:
                seen.add(id(child))
                found.append(child)
    return found


def _children(part: Any) -> list[Any]:
    if type(part) in (list, tuple, dict):
        return list(part.values() if type(part) is dict else part) if len(part) <= _LONGEST else []
    if isinstance(part, functools.partial):
        return [part.func, part.args, part.keywords]
    if inspect.ismethod(part):
        return [part.__self__]
    if inspect.isfunction(part):  # such as `lambda: iter(loader)`
        named = [part.__globals__.get(name) for name in part.__code__.co_names]
        cells = [cell for cell in part.__closure__ or () if cell != type(cell)()]
        inside = [*named, *(cell.cell_contents for cell in cells), part.__defaults__]
        return [value for value in inside if not inspect.isfunction(value)]
    if inspect.ismodule(part) or inspect.isclass(part):
        return []
    return list(_attributes(part).values())


def _attributes(part: Any) -> dict[str, Any]:
    return vars(part) if type(part).__dictoffset__ and not inspect.isclass(part) else {}


def _is_generator(part: Any) -> bool:
    return all(hasattr(type(part), name) for name in ("manual_seed", "get_state", "set_state"))
