"""Stands for the `dataset.vision.c_transforms` of older MindSpore: the forms for arrays."""

from typing import Any

from unisample.arguments import flag
from unisample.dialects.mindspore import vision
from unisample.dialects.mindspore.transforms.one_form import in_one_form
from unisample.dialects.mindspore.transforms.operator import Operator


class Decode(vision.Decode):
    """To an RGB array."""

    def __init__(self, rgb: bool = True) -> None:
        if not flag("rgb", rgb):
            raise ValueError("rgb must be True, got False; add ConvertColor after Decode for BGR")
        super().__init__()


def _on_arrays(member: Any) -> Any:
    return in_one_form(member, __name__, False) if issubclass(member, Operator) else member


_OTHERS = {name: getattr(vision, name) for name in vision.__all__ if name != "Decode"}
_MEMBERS = {n: _on_arrays(one) for n, one in _OTHERS.items() if not getattr(one, "python", False)}

__all__ = ["Decode"]
__all__ += _MEMBERS

globals().update(_MEMBERS)
