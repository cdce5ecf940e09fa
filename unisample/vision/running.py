"""Running a transform over a batch's records: finding the images, and writing the results."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from unisample.arguments import show
from unisample.backends import to_numpy
from unisample.datasets.collate.collator import fields_of
from unisample.datasets.collate.records import FreshRows, to_rows
from unisample.datasets.transforms import Blame
from unisample.trees import Array, Tree, children, is_branch, keys, name_of, rebuild
from unisample.vision.buffers import Buffers
from unisample.vision.canvas import Canvas, Draws
from unisample.vision.decoding import (
    checked_pixels,
    in_colour,
    is_stored_image,
    open_image,
    open_mask,
)
from unisample.vision.jpeg import Jpeg
from unisample.vision.picture import Picture
from unisample.vision.resampling import copy_pixels
from unisample.vision.stack import Stack
from unisample.vision.targets import Boxes, Mask

SMALL = 96 * 96
"""Images of up to so many pixels, if they come as one array, are transformed together."""


class RowLayout(NamedTuple):
    """Which of a row's columns are what, and how to read them. See `Compose`."""

    images: tuple[Any, ...] = ("image",)
    masks: tuple[Any, ...] = ()
    boxes: Any = None
    per_box: tuple[Any, ...] | None = None
    mask_fill: float = 0
    approximate: bool | None = None
    max_pixels: int | None = None


class Steps(Protocol):
    @property
    def stacks(self) -> bool: ...
    @property
    def blends(self) -> bool: ...
    @property
    def crops_at_random(self) -> bool: ...
    @property
    def needs_colour(self) -> bool: ...
    @property
    def buffers(self) -> Buffers: ...
    def apply(self, canvas: Canvas, draws: Draws) -> None: ...


class Job:
    """One batch. `draws` has a column for each row."""

    def __init__(self, steps: Steps, layout: RowLayout, draws: Array | None, blame: Blame) -> None:
        self._steps, self._layout, self._draws, self._blame = steps, layout, draws, blame
        chosen, self._needs_colour = layout.approximate, steps.needs_colour
        self._approximate = steps.crops_at_random if chosen is None else chosen

    def run(self, records: Tree, columns: Sequence[Any] | None) -> Tree:
        layout = self._layout
        fields = fields_of(records, whole_rows=columns is not None)
        if columns is None and not (layout.masks or layout.boxes is not None):
            if fields is None or is_stored_image(fields):
                return self._images(records).column
            if not isinstance(fields, Mapping) and layout.images == RowLayout().images:
                raise TypeError("the rows are tuples, so say which is the image: pass columns=0")
        argument = "image=" if columns is None else "columns="
        names = [name_of(fields, name, argument) for name in columns or layout.images]
        results = dict(zip(keys(fields), children(fields), strict=True))
        if columns and len(names) > 1 and self._steps.blends:
            for name in names:
                self._refuse_mask(name, _values(results[name])[0])
        images = {name: self._images(results[name]) for name in names}
        results |= {name: image.column for name, image in images.items()}
        self._follow(fields, results, images[names[0]])
        return rebuild(fields, results.values())

    def _refuse_mask(self, name: Any, value: Any) -> None:
        if np.atleast_3d(open_mask(value, self._layout.max_pixels)).shape[2] == 1:
            raise ValueError(
                f"{name!r} is grey or has a palette, as a mask does, and would get blended values; "
                "in place of columns=, name it in Compose([...], mask=...), or in its image=[...]"
            )

    def _images(self, column: Tree) -> "_Results":
        is_stack = isinstance(column, np.ndarray) and column.ndim > 2
        if is_stack and self._steps.stacks and column.shape[1] * column.shape[2] <= SMALL:
            return self._together(column)
        values = _values(column)
        results = _Results(len(values), self._steps.buffers)
        for row, (value, draws) in enumerate(zip(values, self._rows_draws(values), strict=True)):
            try:
                source = open_image(value, self._layout.max_pixels)
                picture = Picture(source, results.allocate, self._approximate)
                if self._needs_colour and _channels(source) == 1:
                    picture.recolor(lambda planes: planes.repeat(3, 1))
                results.note(picture)
                self._steps.apply(picture, draws)
                results.add(picture.stack(), _has_channel_axis(value))
            except Exception as error:
                if isinstance(value, str):
                    error.add_note(f"the image is {value}")
                self._blame(error, row)
                raise
        return results

    def _together(self, column: Array) -> "_Results":
        results = _Results(len(column), self._steps.buffers, together=True)

        def single(pixels: Array) -> Picture:
            return Picture(pixels, results.allocate, self._approximate)

        try:
            pixels = column.reshape(-1, *checked_pixels(column[0]).shape)
            planes = (in_colour(pixels) if self._needs_colour else pixels).transpose(0, 3, 1, 2)
            stack = Stack(planes, results.allocate, single)
            results.note(stack)
            self._steps.apply(
                stack, np.empty((0, len(column))) if self._draws is None else self._draws
            )
            results.add(stack, _has_channel_axis(column[0]))
        except Exception as error:
            self._blame(error, 0)  # it rests on their shape or type, which all have alike
            raise
        return results

    def _follow(self, fields: Tree, results: dict[Any, Any], image: "_Results") -> None:
        """Replace the masks and boxes in `results` by those that go with the new images."""
        layout = self._layout
        if not layout.masks and layout.boxes is None:
            return
        masks = [name_of(fields, name, "mask=") for name in layout.masks]
        boxes = [] if layout.boxes is None else [name_of(fields, layout.boxes, "boxes=")]
        per_box = [name_of(fields, name, "per_box=") for name in layout.per_box or ()]
        given = {name: _values(results[name]) for name in [*masks, *boxes, *per_box]}
        results.update({name: FreshRows() for name in given})
        for row, draws in enumerate(self._rows_draws(image.sizes)):
            (before, after), values = image.sizes[row], {name: given[name][row] for name in given}
            try:
                for name in masks:
                    mask = Mask(open_mask(values[name], layout.max_pixels), layout.mask_fill)
                    self._move(mask, draws, before, after)
                    results[name].append(mask.result())
                for name in boxes:
                    self._move(moved := Boxes(values[name], *before), draws, before, after)
                    kept = {name: moved.result()}
                    if layout.per_box is not None:
                        kept = _visible(moved, kept | {other: values[other] for other in per_box})
                    for column, value in kept.items():
                        results[column].append(value)
            except Exception as error:
                self._blame(error, row)
                raise

    def _move(self, target: Canvas, draws: Draws, before: "Size", after: "Size") -> None:
        if (target.height, target.width) != before:
            raise ValueError(
                f"a mask must have its image's (height, width), {before}, got "
                f"{(target.height, target.width)}; with several channels, put those last"
            )
        self._steps.apply(target, draws)
        if (target.height, target.width) != after:
            raise ValueError("masks and boxes cannot follow a function that changes the size")

    def _rows_draws(self, rows: Sequence[Any]) -> list[Draws]:
        return [()] * len(rows) if self._draws is None else self._draws.T.tolist()


Size = tuple[int, int]


class _Results:
    """A column of transformed images: one array while they are alike, and else separate rows."""

    def __init__(self, count: int, buffers: Buffers, together: bool = False) -> None:
        self._buffers = buffers
        self._count, self._at_a_time = count, count if together else 1
        self._batch: Array | None = None
        self._apart: FreshRows | None = None
        self._before: Size = 0, 0
        self._channels: set[int] = set()
        self.sizes: list[tuple[Size, Size]] = []
        """Each image's, before and after."""

    @property
    def column(self) -> Tree:
        if len(self._channels) > 1:
            raise ValueError(
                "the batch has grey images and colour ones; give Normalize three means, which "
                "makes all colour, or add Grayscale()"
            )
        return self._batch if self._apart is None else self._apart

    def note(self, canvas: Canvas) -> None:
        """Before the next images are transformed."""
        self._before = canvas.height, canvas.width

    def allocate(self, shape: tuple[int, ...], dtype: Any) -> Array:
        done = len(self.sizes)
        if self._batch is None:
            self._batch = self._buffers.empty((self._count, *shape), dtype)
        if self._apart is None and shape == self._batch.shape[1:]:
            return self._batch[done : done + self._at_a_time]
        if self._apart is None:
            self._apart = FreshRows(image.copy() for image in self._batch[:done])
        place = np.empty((1, *shape), dtype)
        self._apart.append(place[0])
        return place

    def add(self, stack: Stack, channel_axis: bool) -> None:
        if not stack.converted:
            pixels = stack.pixels()
            shape = pixels.shape[1:] if channel_axis or pixels.shape[3] > 1 else pixels.shape[1:3]
            copy_pixels(self.allocate(shape, np.uint8).reshape(pixels.shape), pixels)
        self._channels.add(stack.planes.shape[1])
        self.sizes += [(self._before, (stack.height, stack.width))] * self._at_a_time


def _values(column: Tree) -> Sequence[Any]:
    """Each row's value, uncopied."""
    return to_rows(column) if is_branch(column) else column


def _channels(source: Jpeg | Array) -> int:
    return source.channels if isinstance(source, Jpeg) else int(source.shape[2])


def _has_channel_axis(value: Any) -> bool:
    """A grey image comes out as (height, width), unless it came as (height, width, 1)."""
    return tuple(getattr(value, "shape", ())[2:]) == (1,)


def _visible(boxes: Boxes, columns: dict[Any, Any]) -> dict[Any, Any]:
    """The entries of the boxes that have any area left."""
    visible = boxes.visible()
    kept: dict[Any, Any] = {}
    for name, values in columns.items():
        if not hasattr(values, "__len__") or len(values) != len(visible):
            raise ValueError(
                f"{name!r} must have an entry for each of {len(visible)} boxes, got {show(values)}"
            )
        if isinstance(values, list | tuple):
            kept[name] = [value for value, keep in zip(values, visible, strict=True) if keep]
        else:
            kept[name] = np.asarray(to_numpy(values))[visible]
    return kept
