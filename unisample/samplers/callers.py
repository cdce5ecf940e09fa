"""Whether a framework's loader is drawing from a sampler that was handed to it without an adapter.

Frameworks have no hook for this, so it is read from the call stack, through any wrappers. The
answer never changes an order: it is only a reason to refuse, at once or in `state_dict`.
"""

import functools
from types import FrameType
from typing import Literal

Caller = Literal["loop", "reads ahead", "copies"]

# The first package that holds a module decides.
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
