"""The part of `torchvision.ops` that data code uses: boxes whose sides lie along the axes."""

from typing import Any

import numpy as np

from unisample.arguments import choice
from unisample.dialects.torch import tensors
from unisample.dialects.torch.tensors.dtypes import NeedsTorch
from unisample.dialects.torchvision.handover import hand_over
from unisample.dialects.torchvision.images import array_of, like

__all__ = [
    "box_area",
    "box_convert",
    "box_iou",
    "clip_boxes_to_image",
    "generalized_box_iou",
    "masks_to_boxes",
    "nms",
    "remove_small_boxes",
]

_FORMATS = ("xyxy", "xywh", "cxcywh")
_ROTATED = ("xywhr", "cxcywhr", "xyxyxyxy")


def box_convert(boxes: Any, in_fmt: str, out_fmt: str) -> Any:
    """Boxes of (..., 4) in another format.

    >>> box_convert(tensors.tensor([[1, 2, 3, 4]]), "xywh", "xyxy")
    tensor([[1, 2, 4, 6]])
    """
    if _format("in_fmt", in_fmt) == _format("out_fmt", out_fmt):
        return _as(boxes, _own(boxes).clone())
    low, high = _corners(_own(boxes), in_fmt)
    first = (low + high) / 2 if out_fmt == "cxcywh" else low
    return _as(boxes, tensors.cat([first, high if out_fmt == "xyxy" else high - low], -1))


def box_area(boxes: Any, fmt: str = "xyxy") -> Any:
    return _as(boxes, _area(_own(boxes), fmt))


def box_iou(boxes1: Any, boxes2: Any, fmt: str = "xyxy") -> Any:
    """The intersection over the union of each pair, as (..., N, M)."""
    shared, union = _overlap(*_pairs(boxes1, boxes2), fmt)
    return _as(boxes1, shared / union)


def generalized_box_iou(boxes1: Any, boxes2: Any) -> Any:
    """`box_iou`, less the share of the box around a pair that neither covers."""
    first, second = _pairs(boxes1, boxes2)
    shared, union = _overlap(first, second, "xyxy")
    around = _between(first.minimum(second)[..., :2], first.maximum(second)[..., 2:])
    return _as(boxes1, shared / union - (around - union) / around)


def clip_boxes_to_image(boxes: Any, size: tuple[int, int]) -> Any:
    """`size` is the height and the width."""
    own, (height, width) = _own(boxes), size
    sides = own[..., ::2].clamp(0, width), own[..., 1::2].clamp(0, height)
    return _as(boxes, tensors.stack(sides, -1).reshape(own.shape))


def remove_small_boxes(boxes: Any, min_size: float) -> Any:
    """The indices of the boxes with no side under `min_size`."""
    low, high = _corners(_own(boxes), "xyxy")
    return _as(boxes, tensors.where((high - low >= min_size).all(-1))[0])


def masks_to_boxes(masks: Any) -> Any:
    """The first and last column and row that each mask covers, or zeros if it is empty."""
    covered = array_of(masks) != 0
    boxes = np.zeros((len(covered) if covered.size else 0, 4), np.float32)
    for box, mask in zip(boxes, covered, strict=False):
        columns, rows = np.flatnonzero(mask.any(0)), np.flatnonzero(mask.any(1))
        if rows.size:
            box[:] = columns[0], rows[0], columns[-1], rows[-1]
    return like(masks, boxes)


def nms(boxes: Any, scores: Any, iou_threshold: float) -> Any:
    """The indices, best first, of the boxes that overlap no better one that is kept by more."""
    own, kept = _own(boxes), []
    left = _own(scores).argsort(descending=True, stable=True)
    while len(left):
        kept.append(int(left[0]))
        shared, union = _overlap(own[kept[-1]], own[left := left[1:]], "xyxy")
        left = left[~((shared / union).double() > iou_threshold)]
    return like(boxes, np.array(kept, np.int64))


def _own(tensor: Any) -> Any:
    return tensors.from_numpy(array_of(tensor))


def _as(model: Any, result: Any) -> Any:
    return like(model, result.numpy())


def _format(argument: str, fmt: str) -> str:
    if fmt in _ROTATED:
        raise NeedsTorch(f"{argument} must be one of {_FORMATS} without torchvision, got {fmt!r}")
    return choice(argument, fmt, _FORMATS)


def _pairs(boxes1: Any, boxes2: Any) -> tuple[Any, Any]:
    return _own(boxes1).unsqueeze(-2), _own(boxes2).unsqueeze(-3)


def _corners(boxes: Any, fmt: str) -> tuple[Any, Any]:
    """Of (..., 2) each: the top left, and the bottom right."""
    if boxes.shape[-1:] != (4,):
        raise ValueError(f"boxes must have a last axis of 4, got shape {tuple(boxes.shape)}")
    first, second = boxes[..., :2], boxes[..., 2:]
    if _format("fmt", fmt) == "cxcywh":
        return first - second / 2, first + second / 2
    return first, second if fmt == "xyxy" else first + second


def _wide(values: Any) -> Any:
    """In at least 32 bits, so that a product does not overflow."""
    if values.element_size() >= 4:
        return values
    return values.float() if values.is_floating_point() else values.int()


def _area(boxes: Any, fmt: str) -> Any:
    low, high = _corners(boxes := _wide(boxes), fmt)
    sides = high - low if fmt == "xyxy" else boxes[..., 2:]
    return sides[..., 0] * sides[..., 1]


def _between(low: Any, high: Any) -> Any:
    sides = _wide(high - low).clamp(min=0)
    return sides[..., 0] * sides[..., 1]


def _overlap(first: Any, second: Any, fmt: str) -> tuple[Any, Any]:
    """The areas of the intersection and of the union."""
    (low, high), (other_low, other_high) = _corners(first, fmt), _corners(second, fmt)
    shared = _between(low.maximum(other_low), high.minimum(other_high))
    return shared, _area(first, fmt) + _area(second, fmt) - shared


hand_over(globals())
