"""Every private name of torch and its trainers that the adapter depends on.

Each is looked up when it is used, and is an error if it has changed.
"""

import sys
from types import FrameType
from typing import Any

import torch

from unisample.adapters.private_names import changed, lookup, require_uses

_PREPARED = "_is_accelerate_prepared"
_LIGHTNING_PACKAGES = ("lightning.fabric", "lightning_fabric")


def set_worker_info(**info: Any) -> None:
    """Set what `get_worker_info` returns; with nothing, None."""
    module = lookup("torch.utils.data._utils.worker")
    worker_info = lookup("torch.utils.data._utils.worker:WorkerInfo")(**info) if info else None
    module._worker_info = worker_info
    if torch.utils.data.get_worker_info() is not worker_info:
        raise changed("torch", "torch.utils.data._utils.worker._worker_info")


def cuda_seed_is_pending() -> bool:
    """Whether `manual_seed` has left its note to seed CUDA once that starts."""
    return lookup("torch.cuda:_lazy_seed_tracker.manual_seed_all_cb") is not None


def is_lightning_setting_epoch(frame: FrameType) -> bool:
    """Whether this frame is Lightning's call of a sampler's `set_epoch`."""
    setters = [
        lookup(f"{package}.utilities.data:_set_sampler_epoch")
        for package in _LIGHTNING_PACKAGES
        if package in sys.modules
    ]
    return any(frame.f_code is setter.__code__ for setter in setters)


class AcceleratePrepared:
    """A loader that tells Accelerate's `prepare` whether to leave it alone."""

    def needs_no_preparing(self) -> bool:
        raise NotImplementedError

    @property
    def _is_accelerate_prepared(self) -> bool:
        return self.needs_no_preparing()

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, value: bool) -> None:
        """Accelerate marks whatever it returns."""


def check_accelerate() -> None:
    """Refuse an Accelerate that no longer asks for that mark: it would shard a loader twice."""
    if "accelerate" in sys.modules:
        require_uses("accelerate:Accelerator.prepare_data_loader", _PREPARED)
