"""Images that differ, side by side."""

from typing import Any, NamedTuple

import numpy as np

from unisample.comparing.result import Comparison, RowDifference
from unisample.comparing.tolerance import as_numbers
from unisample.trees import Array

_MOST_PAIRS = 4
_SMALLEST_SIDE = 8
_CHANNELS = (1, 3, 4)


class ImagePair(NamedTuple):
    column: str
    row: RowDifference
    a: Array
    """Height, width, channels."""
    b: Array


def differing_images(result: Comparison) -> list[ImagePair]:
    """Those that differ most, taken from each column of images in turn."""
    ranked = []
    for column in result.differences:
        for rank, row in enumerate(column.examples):
            a, b = _image(row.a), _image(row.b)
            if a is not None and b is not None:
                ranked.append((rank, ImagePair(column.name, row, a, b)))
    return [pair for _, pair in sorted(ranked, key=lambda one: one[0])[:_MOST_PAIRS]]


def draw_images(figure: Any, pairs: list[ImagePair]) -> None:
    """A line for each pair: a, b and their difference."""
    for pair, (left, middle, right) in zip(
        pairs, figure.subplots(len(pairs), 3, squeeze=False), strict=True
    ):
        row = pair.row
        shown = zip(
            "ab", (left, middle), _on_one_scale(pair.a, pair.b), (row.a, row.b), strict=True
        )
        for side, axes, image, value in shown:
            grey = image.shape[2] == 1
            axes.imshow(
                image[..., 0] if grey else image[..., :3],
                "gray",
                vmin=0,
                vmax=1,
                interpolation="nearest",
            )
            axes.set_title(f"{side}: {np.shape(value)}", fontsize=10)
            axes.set(xticks=[], yticks=[])
        label = f"column {pair.column}\nepoch {row.epoch}, step {row.step}, row {row.row}"
        left.set_ylabel(label, fontsize=9, parse_math=False)
        if row.amount is None:
            right.axis("off")
            right.text(0.5, 0.5, "the shapes differ", ha="center", va="center")
            continue
        with np.errstate(invalid="ignore"):
            gap = np.abs(pair.a - pair.b).max(2)
        figure.colorbar(right.imshow(gap, "magma", vmin=0, interpolation="nearest"), ax=right)
        right.set_title(f"difference, up to {row.amount:.3g}", fontsize=10)
        right.set(xticks=[], yticks=[])


def _image(value: Any) -> Array | None:
    rows = as_numbers([value])
    if rows is None or rows.ndim not in (3, 4) or rows.dtype.kind == "c":
        return None
    image = np.atleast_3d(rows[0].astype(np.float64))
    if image.shape[2] not in _CHANNELS:
        image = image.transpose(1, 2, 0)
    return image if image.shape[2] in _CHANNELS and min(image.shape[:2]) >= _SMALLEST_SIDE else None


def _on_one_scale(a: Array, b: Array) -> list[Array]:
    """Both from 0 to 1 by the same rule, so that a wrong normalisation shows."""
    finite = np.concatenate([image[np.isfinite(image)] for image in (a, b)])
    low, high = (finite.min(), finite.max()) if finite.size else (0, 1)
    return [np.nan_to_num((image - low) / (high - low or 1)).clip(0, 1) for image in (a, b)]
