"""The names that differ from one backend's module to another's."""

from typing import Any

from unisample.dialects.mindspore.settings import Config
from unisample.dialects.mindspore.sources import GeneratorDataset, NumpySlicesDataset


def bind(backend: str, module: str) -> dict[str, Any]:
    """The sources and settings for `backend`. The classes pickle as members of `module`."""

    def subclass(base: type, *more: type) -> type:
        members = {"_backend": backend, "__module__": module, "__doc__": base.__doc__}
        return type(base.__name__, (base, *more), members)

    config, generated = Config(backend), subclass(GeneratorDataset)
    return {
        "GeneratorDataset": generated,
        "NumpySlicesDataset": subclass(NumpySlicesDataset, generated),
        "config": config,
        "set_seed": config.set_global_seed,
    }
