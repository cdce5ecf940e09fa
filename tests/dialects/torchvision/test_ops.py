"""The dialect's operations on boxes against torchvision's."""

import numpy as np
import pytest
import torch
import torchvision

from tests.dialects.torchvision.sides import assert_same
from unisample.dialects.torchvision import ops

FORMATS = ("xyxy", "xywh", "cxcywh")


def boxes(side, kind, count=30, seed=0):
    rng = np.random.default_rng(seed)
    low = rng.uniform(-5, 30, (count, 2))
    return side.torch.from_numpy(
        np.hstack([low, low + rng.uniform(1, 40, (count, 2))]).astype(kind)
    )


@pytest.mark.parametrize("count", [0, 30])
@pytest.mark.parametrize("kind", ["float32", "float64", "float16", "int64", "int16"])
def test_boxes(kind, count):
    def code(side):
        own, some, others = side.package.ops, boxes(side, kind, count), boxes(side, kind, 4, 1)
        return [
            [own.box_convert(some, old, new) for old in FORMATS for new in FORMATS],
            [[own.box_area(some, fmt), own.box_iou(some, others, fmt)] for fmt in FORMATS],
            own.generalized_box_iou(some, others),
            own.box_iou(some[None], others[None]),
            own.clip_boxes_to_image(some, (20, 25)),
            own.remove_small_boxes(some, 9),
        ]

    assert_same(code)


@pytest.mark.parametrize("threshold", [0, 0.2, 0.5])
def test_nms(threshold):
    def code(side):
        scores = side.torch.arange(30.0) % 7
        return side.package.ops.nms(boxes(side, "float32"), scores, threshold)

    assert_same(code)


@pytest.mark.parametrize("shape", [(9, 3, 4), (0, 3, 4), (2, 0, 4)])
def test_masks(shape):
    masks = np.random.default_rng(0).random(shape) < 0.1
    assert_same(lambda side: side.package.ops.masks_to_boxes(side.torch.from_numpy(masks)))


def test_gradients_and_rotated_boxes_go_to_torchvision():
    assert ops.box_area(torch.ones(1, 4, requires_grad=True)).requires_grad
    turned = torch.ones(1, 5), "xywhr", "cxcywhr"
    assert torch.equal(ops.box_convert(*turned), torchvision.ops.box_convert(*turned))


def test_what_data_code_asks_of_the_package():
    def code(side):
        own = side.package
        return [own.get_image_backend(), bool(own._is_tracing()), own.__version__.split(".")[:2]]

    assert_same(code)
