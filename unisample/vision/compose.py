"""Transforms that are made of others."""

from collections.abc import Callable, Iterable
from itertools import accumulate
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import flag, integer, show
from unisample.trees import Array
from unisample.vision.canvas import Canvas, Draws
from unisample.vision.erasing import RandomErasing
from unisample.vision.mixing import Mix, MixChoice
from unisample.vision.normalize import Normalize
from unisample.vision.options import number
from unisample.vision.running import RowLayout
from unisample.vision.transform import Transform


class Lambda(Transform):
    """A function of yours, from an image to another. Masks and boxes do not follow it.

    It gets a uint8 array with its channels last, or with `pil` a PIL image.
    """

    stacks = False
    releases_gil = False

    def __init__(self, function: Callable[[Any], Any], *, pil: bool = False) -> None:
        if not callable(function):
            raise TypeError(f"a transform must be callable, got {show(function)}")
        self.function, self.pil = function, flag("pil", pil)
        libraries = {base.__module__.partition(".")[0] for base in type(function).__mro__}
        if not pil and libraries & {"torch", "torchvision"}:  # v2 would hand an array back as it is
            raise TypeError(
                f"{type(function).__name__} is torchvision's and takes no array. Use the transform "
                "of that name in unisample.vision (Normalize also does what ToTensor does); where "
                "there is none, pass Lambda(transform, pil=True), which keeps torch's own draws"
            )

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.call(self._on_pil_image if self.pil else self.function)

    def _on_pil_image(self, pixels: Array) -> Any:
        return self.function(Image.fromarray(pixels))


class _Group(Transform):
    """Its properties are worked out on use, so that an edit of `transforms` takes effect."""

    _own_draws = 0

    def __init__(self, transforms: Iterable[Any]) -> None:
        if not isinstance(transforms, Iterable):
            raise TypeError(f"transforms must be a list, got {show(transforms)}")
        self.transforms = list(map(_as_transform, transforms))

    @property
    def draw_count(self) -> int:  # type: ignore[override]
        return self._own_draws + sum(step.draw_count for step in self.transforms)

    @property
    def keeps_shape(self) -> bool:  # type: ignore[override]
        return all(step.keeps_shape for step in self.transforms)

    @property
    def stacks(self) -> bool:  # type: ignore[override]
        same_for_all = self.keeps_shape or not self._own_draws
        return same_for_all and all(step.stacks for step in self.transforms)

    @property
    def blends(self) -> bool:  # type: ignore[override]
        return any(step.blends for step in self.transforms)

    @property
    def crops_at_random(self) -> bool:  # type: ignore[override]
        return any(step.crops_at_random for step in self.transforms)

    @property
    def needs_colour(self) -> bool:
        return any(step.needs_colour for step in self.transforms)

    @property
    def releases_gil(self) -> bool:  # type: ignore[override]
        return all(step.releases_gil for step in self.transforms)

    def row_layout(self) -> RowLayout:
        _check_order(self)
        return RowLayout()

    def _in_turn(self, canvas: Canvas, draws: Draws) -> None:
        start = 0
        for step in self.transforms:
            step.apply(canvas, draws[start : (start := start + step.draw_count)])


class Compose(_Group):
    """Several transforms in turn. It decodes only what they need, and writes into the batch.

    Applied to whole rows, it finds these in the columns that you name:

    Args:
        image: The image's column, or a list of several. They get the same draws.
        mask: The same for masks. They follow the image's geometry, by nearest neighbour.
        boxes: The column of boxes: (left, top, right, bottom), in pixels. They are clipped.
        per_box: Columns with an entry for each box. If given, even as [], a box with no area left
            is dropped, with its entries.
        mask_fill: A mask's value where the image is padded.
        approximate: Whether a large JPEG may be decoded at a smaller scale, and a bicubic or
            Lanczos filter be the fast one. By default, only if there is a random crop.
        max_pixels: A larger encoded image is refused before decoding; by default `MAX_PIXELS`.

    >>> from unisample.vision import Resize
    >>> row = {"image": np.zeros((4, 8), np.uint8), "boxes": [[2, 0, 4, 2]]}
    >>> Compose([Resize(2)], boxes="boxes")(row)["boxes"]
    array([[1., 0., 2., 1.]], dtype=float32)
    """

    def __init__(
        self,
        transforms: Iterable[Any],
        *,
        image: Any = "image",
        mask: Any = None,
        boxes: Any = None,
        per_box: Any = None,
        mask_fill: float = 0,
        approximate: bool | None = None,
        max_pixels: int | None = None,
    ) -> None:
        super().__init__(transforms)
        if per_box is not None and boxes is None:
            raise ValueError(f"per_box={show(per_box)} needs boxes=")
        if not _names(image):
            raise ValueError(f"image must name at least one column, got {show(image)}")
        self._layout = RowLayout(
            _names(image),
            _names(mask),
            boxes,
            None if per_box is None else _names(per_box),
            mask_fill if mask_fill != mask_fill else number("mask_fill", mask_fill),
            None if approximate is None else flag("approximate", approximate),
            None if max_pixels is None else integer("max_pixels", max_pixels, 1),
        )
        _check_order(self)

    def row_layout(self) -> RowLayout:
        _check_order(self)
        return self._layout

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        self._in_turn(canvas, draws)

    def __repr__(self) -> str:
        return f"Compose({self.transforms})"


class RandomApply(_Group):
    """All the transforms in turn, with probability `p`."""

    _own_draws = 1

    def __init__(self, transforms: Iterable[Any], p: float = 0.5) -> None:
        super().__init__(transforms)
        self.p = number("p", p, 0, 1)

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        canvas.where(draws[0] < self.p, self._in_turn, draws[1:])


class RandomChoice(_Group):
    """One of the transforms, by the weights `p`. Of MixUp and CutMix, it picks one per batch."""

    _own_draws = 1

    def __new__(cls, transforms: Any = (), p: Any = None) -> Any:
        if isinstance(transforms, list | tuple) and any(isinstance(one, Mix) for one in transforms):
            return MixChoice(transforms, _shares(p, len(transforms)))
        return super().__new__(cls)

    def __init__(self, transforms: Iterable[Any], p: Iterable[float] | None = None) -> None:
        super().__init__(transforms)
        self.p = _shares(p, len(self.transforms))

    def apply(self, canvas: Canvas, draws: Draws) -> None:
        chosen, start = np.searchsorted([*accumulate(self.p[:-1])], draws[0], "right"), 1
        for place, (step, _) in enumerate(zip(self.transforms, self.p, strict=True)):
            own = draws[start : (start := start + step.draw_count)]
            canvas.where(chosen == place, step.apply, own)


def _as_transform(value: Any) -> Transform:
    if isinstance(value, Transform):
        return value
    if isinstance(value, Mix):
        raise TypeError(f"{type(value).__name__} mixes a batch's rows; pass it to loader.map")
    if isinstance(value, type) and issubclass(value, Transform):
        raise TypeError(f"a transform must be an instance; write {value.__name__}(...)")
    return Lambda(value)


def _check_order(group: _Group, normalized: bool = False) -> bool:
    """Refuse what cannot run on normalised values. Returns whether they are, after the group."""
    for step in group.transforms:
        if not isinstance(step, Transform):
            raise TypeError(f"a function added to `transforms` must be a Lambda, got {show(step)}")
        if isinstance(step, Compose) and step._layout != RowLayout():
            raise ValueError("only the outermost Compose takes keywords; move them there")
        if isinstance(step, _Group):
            normalized = _check_order(step, normalized)
        elif normalized and not isinstance(step, RandomErasing):
            raise ValueError(
                f"only RandomErasing may follow Normalize, got {show(step)}; put it before "
                "Normalize, or apply it with dataset.map"
            )
        elif isinstance(step, Normalize):
            normalized = True
    if group._own_draws and _has_normalize(group):
        raise ValueError(
            f"Normalize must apply to every image; put it after {type(group).__name__}"
        )
    return normalized


def _has_normalize(step: Transform) -> bool:
    if isinstance(step, _Group):
        return any(map(_has_normalize, step.transforms))
    return isinstance(step, Normalize)


def _names(columns: Any) -> tuple[Any, ...]:
    if columns is None:
        return ()
    return tuple(columns) if isinstance(columns, list | tuple) else (columns,)


def _shares(weights: Iterable[float] | None, count: int) -> list[float]:
    given = [1.0] * count if weights is None else [number("p", weight, 0) for weight in weights]
    if len(given) != count or not any(given):
        raise ValueError(f"p must have a weight for each of {count} transforms, got {show(given)}")
    return [weight / sum(given) for weight in given]
