"""From uint8 pixels to a model's input. Each framework splits that into other steps.

A run of such steps comes to one mean, one std and one layout, from which the target's are written.
"""

import ast
from typing import NamedTuple

from unisample.tables.calls import Values
from unisample.tables.dtypes import dtype_name
from unisample.tables.expressions import equal, parse, substitute
from unisample.tables.schema import Column

TRANSPOSING = ("to_tensor", "hwc2chw")
CASTING = ("type_cast", "convert_image_dtype")
CONCEPTS = (*TRANSPOSING, *CASTING, "rescale", "normalize")

_TORCH, _MINDSPORE = "torchvision.transforms", "mindspore.dataset.vision"
_ZERO, _ONE = ast.Constant(0), ast.Constant(1)


class Levels(NamedTuple):
    """The values are `(pixel / 255 * scale + shift - mean) / std`."""

    scale: ast.expr = ast.Constant(255)
    shift: ast.expr = _ZERO
    mean: ast.expr | None = None
    std: ast.expr | None = None
    is_float: bool = False
    is_hwc: bool = True

    def after(self, concept: str, values: Values) -> "Levels | None":
        """With one more step, given its parameters by id. None if that has no such form."""
        if concept == "hwc2chw":
            return self._replace(is_hwc=False) if self.is_hwc else None
        if concept in CASTING:
            return self._cast(values, concept)
        if self.mean is not None:
            return None
        if concept == "to_tensor":
            is_plain = self.is_hwc and _is_float32(values.get("output_type"))
            return self._divided()._replace(is_hwc=False) if is_plain else None
        if concept == "rescale":
            return self._rescaled(_worked_out(values["rescale"]), _worked_out(values["shift"]))
        if not equal(values["is_hwc"], ast.Constant(self.is_hwc)):
            return None
        return self._replace(mean=values["mean"], std=values["std"], is_float=True)

    def _cast(self, values: Values, concept: str) -> "Levels | None":
        scales = values.get("scale", ast.Constant(concept == "convert_image_dtype"))
        if not _is_float32(values.get("dtype")) or not isinstance(scales, ast.Constant):
            return None
        if scales.value and not self.is_float:
            return self._divided()
        return self._replace(is_float=True)

    def _divided(self) -> "Levels":
        scale, shift = (substitute("x / 255", {"x": x}) for x in (self.scale, self.shift))
        return self._replace(scale=scale, shift=shift, is_float=True)

    def _rescaled(self, factor: ast.expr, shift: ast.expr) -> "Levels":
        names = {"scale": self.scale, "old": self.shift, "factor": factor, "shift": shift}
        shift = shift if equal(self.shift, _ZERO) else substitute("old * factor + shift", names)
        return self._replace(scale=substitute("scale * factor", names), shift=shift, is_float=True)

    def steps(self, target: Column) -> list[ast.expr]:
        """The steps that give these values there."""
        mean, std = self._on_unit_scale()
        only_scales = self.mean is None and equal(self.scale, _ONE) and equal(self.shift, _ZERO)
        if target == "unisample":
            layout = ", layout='HWC'" * self.is_hwc
            texts = [f"unisample.vision.Normalize({mean}, std={std}{layout})"]
        elif target == "torch":
            texts = [f"{_TORCH}.ToTensor()"]
            texts += [f"{_TORCH}.Normalize({mean}, std={std})"] * (not only_scales)
            texts += ["lambda tensor: tensor.permute(1, 2, 0)"] * self.is_hwc
        else:
            layout = ", is_hwc=False" * (not self.is_hwc)
            texts = [f"{_MINDSPORE}.{'Rescale(1 / 255, 0)' if self.is_hwc else 'ToTensor()'}"]
            texts += [f"{_MINDSPORE}.Normalize({mean}, std={std}{layout})"] * (not only_scales)
        return [parse(text) for text in texts]

    def _on_unit_scale(self) -> tuple[str, str]:
        """The mean and the std for pixels from 0 to 1, as lists."""
        mean, std = self.mean or _ZERO, self.std or _ONE
        mean, std = _listed_like(mean, std), _listed_like(std, mean)
        if not equal(self.shift, _ZERO):
            mean = substitute("reduced(x, shift)", {"x": mean, "shift": self.shift})
        if not equal(self.scale, _ONE):
            mean, std = (
                substitute("divided(x, scale)", {"x": _worked_out(x), "scale": self.scale})
                for x in (mean, std)
            )
        return ast.unparse(mean), ast.unparse(std)


def _worked_out(node: ast.expr) -> ast.expr:
    return substitute(ast.unparse(node), {})


def _listed_like(node: ast.expr, other: ast.expr) -> ast.expr:
    """A number as a list that is as long as the other, as MindSpore wants."""
    if not isinstance(node, ast.Constant):
        return node
    if isinstance(other, ast.List | ast.Tuple | ast.Constant):
        return ast.List([node] * len(getattr(other, "elts", [other])))
    return substitute("[x] * len(other)", {"x": node, "other": other})


def _is_float32(dtype: ast.expr | None) -> bool:
    """No type stands for the default."""
    return dtype is None or dtype_name(ast.unparse(dtype)) == "float32"
