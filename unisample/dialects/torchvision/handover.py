"""A program may transform its model's tensors too. Those go to torchvision, if it is installed."""

from typing import Any, cast

from unisample.backends import adapter
from unisample.dialects.torch.tensors.handover import hand_over_functions
from unisample.dialects.torch_backend import TorchFramework
from unisample.dialects.torchvision.options import InterpolationMode


def hand_over(module: dict[str, Any]) -> None:
    """Do so for the functions in the globals of a `functional` module."""
    names = [name for name in module["__all__"] if not hasattr(module[name], "_backend")]
    home = module["__name__"].removeprefix("unisample.dialects.")
    hand_over_functions(module, home, names, _torchvisions)


def _torchvisions(argument: Any) -> Any:
    if type(argument) is not InterpolationMode:
        return argument
    torch = cast(TorchFramework, adapter("torch"))
    return torch.call("torchvision.transforms.InterpolationMode", [argument.value], {})
