"""Evidence that a pass's items have gone into a prefetcher's buffer, and not yet to the loop.

The evidence never changes an order: it is only a reason to refuse, at once or in `state_dict`.
There is none against a buffer that fills on the loop's own thread while the loop asks for an item.
That makes the very calls of a loop which takes several items at once, and is right to count them.
"""

import functools
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from inspect import CO_GENERATOR
from types import CodeType, FrameType
from typing import Literal


@dataclass(slots=True)
class Drawers:
    """Who has drawn from a pass."""

    openers: frozenset[CodeType] = frozenset()
    """The calls that were making an iterator as it began. Nobody had asked those for an item."""
    threads: set[int] = field(default_factory=set)

    def run_ahead(self) -> bool:
        """Whether they hand the items on to the caller, who may not have had them all.

        The main thread is no prefetcher, so any thread may save a loop that runs there.
        """
        if self.threads - {threading.get_ident(), threading.main_thread().ident}:
            return True
        return bool(self.openers) and not self.openers <= openers()


def openers() -> frozenset[CodeType]:
    """The calls under way that will return an iterator: an `__iter__`, or one's constructor."""
    found = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        code = frame.f_code
        if code.co_name == "__iter__" and not code.co_flags & CO_GENERATOR:
            found.append(code)
        elif code.co_name == "__init__" and code.co_argcount:
            made = frame.f_locals.get(code.co_varnames[0])
            found += [code] if issubclass(type(made), Iterator) else []
        frame = frame.f_back
    return frozenset(found)


Caller = Literal["loop", "reads ahead", "copies"]

# These loaders are refused even where they leave no such evidence: trainers put buffers on top of
# them. The first package that holds a module decides.
_PACKAGES: dict[str, Caller] = {
    "torch.utils.data._utils": "loop",  # a dataset's own code, which gives each row when asked
    "mindspore.dataset.dataloader._utils": "loop",
    "mindspore.dataset.engine.samplers": "copies",
    "mindspore.dataset": "reads ahead",
    "torch.utils.data": "reads ahead",
    "torchdata": "reads ahead",
}


def is_in_loader(drawing: FrameType) -> bool:
    """Whether this frame draws for a loader, which may hold indices back from the training loop."""
    caller = None
    frame: FrameType | None = drawing
    while frame is not None and caller is None:
        caller, frame = _caller_in(frame.f_globals.get("__name__")), frame.f_back
    if caller == "copies":
        raise ValueError(
            "GeneratorDataset copies its sampler, and would repeat one epoch; pass "
            "unisample.adapters.mindspore.as_sampler(sampler), also to a sampler that wraps it"
        )
    if caller is None:  # a loader that has moved to another module is still known when unwrapped
        return str(drawing.f_globals.get("__name__")).partition(".")[0] in ("torch", "mindspore")
    return caller == "reads ahead"


@functools.cache
def _caller_in(module: str | None) -> Caller | None:
    inside = (one for name, one in _PACKAGES.items() if f"{module}.".startswith(f"{name}."))
    return next(inside, None)
