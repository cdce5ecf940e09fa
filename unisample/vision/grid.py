"""`Loader.show`: one batch as a grid of images with their labels."""

import copy
import math
import sys
from collections.abc import Mapping, Sequence
from itertools import chain, compress
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageShow

from unisample import arguments, backends
from unisample.datasets.collate.records import to_rows
from unisample.datasets.sources.base import Source
from unisample.reachable import reachable
from unisample.trees import Array, children, is_branch, keys, map_columns, name_of
from unisample.vision.mixing import channels_last
from unisample.vision.normalize import Normalize
from unisample.vision.resampling import to_pil

_SMALLEST_CELL, _LARGEST_CELL, _GAP, _CAPTION, _FONT_SIZE = 112, 320, 6, 20, 13


def show(
    loader: Any,
    path: Any = None,
    *,
    image: Any = None,
    label: Any = None,
    classes: Sequence[str] | None = None,
    normalize: Normalize | None = None,
    count: int = 64,
) -> Image.Image:
    """The first `count` rows of the Loader's next batch. Its place does not change.

    Args:
        path: Where to save it. Without one it is displayed: by a notebook, or in a viewer.
        image: The images' column. By default "image", or else the only one with images.
        label: The labels' column. By default "label", "cls" or a pair's other value.
        classes: The labels' names. By default the dataset's.
        normalize: What to undo. By default the Loader's own `Normalize`; where it has none,
            floats are stretched from their lowest value to their highest.
    """
    count = arguments.integer("count", count, 1)
    step = _as_lists(loader.engine).peek(backends.find("numpy").converter(None))
    batch = step[0] if loader.with_info or loader.last_batch == "pad" else step
    if loader.last_batch == "pad":
        batch = map_columns(lambda column: list(compress(column, step[1])), batch)
    columns = dict(zip(keys(batch), children(batch), strict=True)) if is_branch(batch) else {}
    if columns:
        image = _image_column(columns) if image is None else name_of(batch, image, "image=")
    label = _label_column(columns, image) if label is None else name_of(batch, label, "label=")

    parts = [*chain.from_iterable(reachable(loader.engine.source))]
    images = _levels((columns[image] if columns else batch)[:count], normalize, parts)
    names = _classes(loader.dataset, parts, label) if classes is None else classes
    labels = [] if label is None else to_rows(columns[label])[:count]
    grid = _draw(images, [_caption(value, names) for value in labels])
    if path is not None:
        grid.save(path)
    elif "ipykernel" not in sys.modules and not ImageShow.show(grid):
        raise RuntimeError("there is no image viewer here; pass a path, such as show('batch.png')")
    return grid


def _as_lists(engine: Any) -> Any:
    """Unless the user's code needs them stacked, images may have several sizes."""
    if engine.source.rule is not None or engine.source.functions:
        return engine
    engine = copy.copy(engine)
    engine.source = copy.copy(engine.source)
    engine.source.rule = "list"
    return engine


def _image_column(columns: Mapping[Any, Any]) -> Any:
    found = [name for name, column in columns.items() if np.ndim(next(iter(column))) in (2, 3)]
    if "image" not in columns and len(found) != 1:
        raise ValueError(f"pass image= to say which of the columns {list(columns)} has the images")
    return "image" if "image" in columns else found[0]


def _label_column(columns: Mapping[Any, Any], image: Any) -> Any:
    others = [name for name in columns if name != image]
    usual = [name for name in others if name in ("label", "labels", "cls") or len(others) == 1]
    return usual[0] if usual else None


def _levels(images: Any, normalize: Normalize | None, parts: list[Any]) -> list[Array]:
    """Each image as uint8, with its channels last."""
    arrays = [np.asarray(image) for image in images]
    if any(array.ndim not in (2, 3) or array.dtype.kind not in "uif" for array in arrays):
        raise TypeError(f"show needs decoded images, got {arguments.show(images)}; decode them")
    if arrays[0].dtype == np.uint8:
        return [channels_last(array[None], _layout_of(array))[0] for array in arrays]
    if normalize is None:
        found = {repr(part): part for part in parts if isinstance(part, Normalize)}
        if len(found) > 1:
            raise ValueError(f"pass normalize= to say which to undo: {', '.join(found)}")
        normalize = next(iter(found.values()), None)
    layout = None if normalize is None else normalize.layout
    arrays = [channels_last(array[None], layout)[0] for array in arrays]
    if normalize is None:
        low, high = min(map(np.min, arrays)), max(map(np.max, arrays))
        levels = [(array - low) / (high - low or 1) * 255 for array in arrays]
    else:
        levels = list(map(normalize.undo, arrays))
    return [np.rint(array).clip(0, 255).astype(np.uint8) for array in levels]


def _layout_of(levels: Array) -> str | None:
    return "HWC" if levels.shape[-1] in (1, 3) else None


def _classes(dataset: Any, parts: list[Any], label: Any) -> Sequence[str]:
    """The dataset's own, or those of the folders behind a view, if they agree."""
    holders = [dataset, *(part for part in parts if isinstance(part, Source))]
    found = {tuple(holder.classes) for holder in holders if hasattr(holder, "classes")}
    hugging_face: Any = getattr(sys.modules.get("datasets"), "Dataset", ())
    features = [part.features.get(label) for part in parts if isinstance(part, hugging_face)]
    found |= {tuple(feature.names) for feature in features if hasattr(feature, "names")}
    return found.pop() if len(found) == 1 else ()


def _caption(value: Any, classes: Sequence[str]) -> str:
    def name(label: int) -> str:
        return str(classes[label] if 0 <= label < len(classes) else label)

    if isinstance(value, int | np.integer):
        return name(int(value))
    if isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind == "f":
        heaviest = np.argsort(-value, kind="stable")[:2]  # as after MixUp
        return "\n".join(f"{name(one)} ({value[one]:.0%})" for one in heaviest if value[one] > 0)
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    return " ".join(text.split())


def _draw(images: list[Array], captions: list[str]) -> Image.Image:
    longest = max(max(pixels.shape[:2]) for pixels in images)
    side = min(longest * math.ceil(_SMALLEST_CELL / longest), _LARGEST_CELL)
    across = math.ceil(math.sqrt(len(images)))
    lines = max((caption.count("\n") + 1 for caption in captions), default=0)
    width, height = side + _GAP, side + _GAP + _CAPTION * lines
    size = across * width + _GAP, math.ceil(len(images) / across) * height + _GAP
    grid, font = Image.new("RGB", size, "white"), ImageFont.load_default(_FONT_SIZE)
    for number, pixels in enumerate(images):
        cell = Image.new("RGB", (side, height - _GAP), "white")  # it cuts a long caption
        shown = tuple(max(length * side // longest, 1) for length in pixels.shape[1::-1])
        resample = Image.Resampling.NEAREST if side > longest else Image.Resampling.BILINEAR
        cell.paste(to_pil(pixels).resize((shown[0], shown[1]), resample))
        if captions:
            ImageDraw.Draw(cell).text((0, shown[1] + 2), captions[number], "black", font)
        grid.paste(cell, (_GAP + number % across * width, _GAP + number // across * height))
    return grid
