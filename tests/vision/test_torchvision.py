"""Each transform against torchvision's own, on PIL images."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy.stats import ks_2samp
from torchvision import transforms as theirs
from torchvision import tv_tensors
from torchvision.transforms import InterpolationMode, autoaugment, v2

import unisample as us
from tests.vision.pictures import MEAN, STD, encode, gap, noise, photo, rng
from unisample import vision
from unisample.vision import adjusting, randaugment, resampling
from unisample.vision.stack import Stack

BILINEAR, BICUBIC = InterpolationMode.BILINEAR, InterpolationMode.BICUBIC
IMAGES = [noise(37, 53), photo(120, 75), noise(64, 64)[..., 0], noise(9, 200) // 128 * 255]

# Name, arguments, and the largest difference. The random ones are given a single choice.
CASES = [
    ("Resize", (24,), {}, 1),
    ("Resize", (100,), {}, 1),
    ("Resize", ((31, 90),), {}, 1),
    ("Resize", ([20],), {"max_size": 25}, 1),
    ("Resize", (30, InterpolationMode.NEAREST), {}, 0),
    ("Resize", (30, BICUBIC), {}, 0),
    ("Resize", ((50, 20), InterpolationMode.LANCZOS), {}, 0),
    ("CenterCrop", (8,), {}, 0),
    ("CenterCrop", ((40, 61),), {}, 0),
    ("Pad", (3,), {"fill": 7}, 0),
    ("Pad", ((1, 2),), {"padding_mode": "edge"}, 0),
    ("Pad", ((1, 2, 3, 4),), {"padding_mode": "reflect"}, 0),
    ("Pad", ((1, 2, 3, 4),), {"padding_mode": "symmetric"}, 0),
    ("RandomHorizontalFlip", (1,), {}, 0),
    ("RandomVerticalFlip", (1,), {}, 0),
    ("RandomVerticalFlip", (0,), {}, 0),
    ("RandomResizedCrop", (20, (9, 9), (1, 1)), {}, 1),
    ("Grayscale", (), {}, 0),
    ("Grayscale", (3,), {}, 0),
    ("RandomGrayscale", (1,), {}, 0),
    ("GaussianBlur", (5, 1.5), {}, 1),
    ("GaussianBlur", ((17, 3), 0.5), {}, 1),
    *[("ColorJitter", (), {"brightness": (f, f)}, 0) for f in (0.25, 1.75)],
    *[("ColorJitter", (), {"contrast": (f, f)}, 0) for f in (0.25, 1.75)],
    *[("ColorJitter", (), {"saturation": (f, f)}, 0) for f in (0, 1.75)],
    *[("ColorJitter", (), {"hue": (f, f)}, 0) for f in (-0.5, -0.125, 0.25)],
    *[("RandomRotation", ((a, a),), {"fill": 9}, 0) for a in (-33, 17.5, 90, 180)],
    *[("RandomRotation", ((a, a), BILINEAR, True), {}, 1) for a in (-33, 45, 90, 180)],
    ("RandomRotation", ((20, 20), BICUBIC), {"center": (3, 9)}, 1),
    ("RandomAffine", ((20, 20), None, (1.25, 1.25), (10, 10, -5, -5)), {}, 0),
    ("RandomAffine", ((-70, -70), None, (0.5, 0.5), (10, 10), BILINEAR), {"center": (5, 2)}, 1),
]


@pytest.mark.parametrize(("name", "arguments", "keywords", "levels"), CASES, ids=str)
def test_same_pixels(name, arguments, keywords, levels):
    ours, peer = (getattr(module, name)(*arguments, **keywords) for module in (vision, theirs))
    for pixels in IMAGES:
        image = Image.fromarray(pixels)
        assert gap(ours(pixels, rng()), peer(image)) <= levels
        assert gap(ours(image, rng()), peer(image)) <= levels


def test_every_turned_hue_has_pillows_bits():
    """Every value and saturation, at every hue."""
    highest, lowest = np.array(np.tril_indices(256), np.uint8)
    planes = np.stack([highest, lowest, lowest])[None, :, None]
    _, *others = resampling.to_pil(planes[0].transpose(1, 2, 0)).convert("HSV").split()
    for level in range(256):
        expected = Image.merge("HSV", [Image.new("L", others[0].size, level), *others])
        turned = adjusting.hue(planes, (level + 0.5) / 255)[0].transpose(1, 2, 0)
        assert np.array_equal(turned, expected.convert("RGB"))


@pytest.mark.parametrize("side", [100, 200])
def test_equalize_has_pillows_bits(side):
    pixels = photo(side, side)
    result = adjusting.equalize(pixels.transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)
    assert gap(result, ImageOps.equalize(Image.fromarray(pixels))) == 0


@pytest.mark.parametrize("simd", [True, False])
@pytest.mark.parametrize("size", [(375, 500), (333, 257), (100, 90), (900, 1300)])
def test_evaluation_pipeline(size, simd, monkeypatch):
    monkeypatch.setattr(resampling, "HAS_SIMD", simd)
    data = encode(noise(*size), quality=95)
    ours = [vision.Resize(256), vision.CenterCrop(224), vision.Normalize(MEAN, STD)]
    peer = [theirs.Resize(256), theirs.CenterCrop(224), theirs.ToTensor()]
    peer = theirs.Compose([*peer, theirs.Normalize(MEAN, STD)])
    result, expected = vision.Compose(ours)(data), peer(Image.fromarray(vision.decode(data)))
    assert result.dtype == np.float32
    levels = np.reshape(STD, (3, 1, 1)) * 255
    assert gap(result * levels, expected.numpy() * levels) < 1.001


@pytest.mark.parametrize("layout", ["CHW", "HWC"])
def test_normalize(layout):
    pixels = noise(20, 30)
    expected = theirs.Normalize(MEAN, STD)(theirs.ToTensor()(pixels)).numpy()
    expected = expected if layout == "CHW" else expected.transpose(1, 2, 0)
    assert gap(vision.Normalize(MEAN, STD, layout=layout)(pixels), expected) < 1e-6


@pytest.mark.parametrize("magnitude", [0, 9, 17, 30])
@pytest.mark.parametrize("name", randaugment.OPERATIONS[1:])
def test_randaugment_operations(name, magnitude):
    for pixels in [*IMAGES, np.full((8, 8, 3), 5, np.uint8)]:
        space = theirs.RandAugment()._augmentation_space(31, pixels.shape[:2])
        assert tuple(space) == randaugment.OPERATIONS
        amounts, signed = space[name]
        for draw, sign in [(0.9, 1), (0.1, -1 if signed else 1)]:
            amount = sign * amounts[magnitude].item() if amounts.ndim else 0.0
            image = Image.fromarray(pixels)
            expected = autoaugment._apply_op(image, name, amount, BILINEAR, None)
            stack = Stack(np.atleast_3d(pixels).transpose(2, 0, 1)[None], np.empty)
            ours = vision.RandAugment(1, magnitude, interpolation="bilinear")
            ours.operate(name, stack, [draw])
            assert gap(stack.pixels()[0], np.atleast_3d(np.asarray(expected))) <= 1


RANDOM = [
    ("RandomResizedCrop", (12,), {}),
    ("RandomResizedCrop", (12, (0.9, 1)), {}),
    ("RandomCrop", (20, 4), {}),
    ("RandomCrop", ((30, 8), None, True), {}),
    ("RandomHorizontalFlip", (0.3,), {}),
    ("RandomRotation", (60,), {}),
    ("RandomAffine", (20, (0.1, 0.4), (0.7, 1.5), 20), {}),
    ("ColorJitter", (0.6, 0.5, 0.9, 0.2), {}),
    ("GaussianBlur", (7,), {}),
    ("RandAugment", (2, 20), {}),
    ("RandomErasing", (0.7,), {}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "arguments", "keywords"), RANDOM, ids=str)
def test_same_distribution(name, arguments, keywords):
    rows, columns = np.mgrid[:24, :36]
    pixels = np.stack([rows * 10, columns * 7, noise(24, 36)[..., 0]], -1).astype(np.uint8)
    data = us.ArrayDataset(image=np.repeat(pixels[None], 1500, 0))
    ours = us.Loader(data.random_map(getattr(vision, name)(*arguments, **keywords)), 1500).peek()
    torch.manual_seed(0)
    peer, image = getattr(v2, name)(*arguments, **keywords), Image.fromarray(pixels)
    expected = np.array([peer(image) for _ in range(1500)])

    def features(images):
        left = images[:, :, : images.shape[2] // 2]
        found = [images.mean((1, 2)), images.std((1, 2)), left.mean((1, 2))]
        return np.concatenate(found, 1).round().T

    for one, other in zip(features(ours["image"]), features(expected), strict=True):
        assert ks_2samp(one, other, method="asymp").pvalue > 1e-4


@pytest.mark.parametrize(
    "build",
    [
        lambda module: module.Resize((30, 90)),
        lambda module: module.CenterCrop((20, 70)),
        lambda module: module.Pad((1, 2, 3, 4)),
        lambda module: module.RandomHorizontalFlip(1),
        lambda module: module.RandomVerticalFlip(1),
        lambda module: module.RandomRotation((25, 25)),
        lambda module: module.RandomAffine((20, 20), None, (0.75, 0.75), (10, 10)),
    ],
)
def test_boxes(build):
    pixels, boxes = noise(40, 60), np.array([[10, 12, 30, 25], [0, 0, 60, 40.0]])
    ours = vision.Compose([build(vision)], boxes="boxes")({"image": pixels, "boxes": boxes}, rng())
    given = tv_tensors.BoundingBoxes(boxes, format="XYXY", canvas_size=(40, 60))
    assert gap(ours["boxes"], build(v2)(Image.fromarray(pixels), given)[1]) < 1e-3
