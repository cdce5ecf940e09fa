"""Translated image pipelines are run, and give the original's pixels or say that they do not."""

import io
from types import SimpleNamespace

import mindspore
import mindspore.dataset as ds
import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from torchvision.transforms import v2

import unisample
from unisample import tables, vision

pytestmark = pytest.mark.slow

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
NAMES = {
    **{module.__name__: module for module in (mindspore, torch, torchvision, unisample)},
    "T": torchvision.transforms,
    "v2": v2,
    "C": ds.vision,
    "us": SimpleNamespace(vision=vision),
    "mean": MEAN,
    "std": STD,
    "rescale": 1 / 200,
    "shift": 0.1,
}
LEVEL = 1.001 / 255 / min(STD)
"""One grey level, after Normalize."""


def photo(height, width, channels=3):
    """Smooth shapes under fine noise."""
    rng = np.random.default_rng(0)
    smooth = Image.fromarray(rng.integers(0, 200, (6, 8, 3), np.uint8)).resize((width, height))
    return (smooth + rng.integers(0, 56, (height, width, 3), np.uint8))[..., :channels]


IMAGENET, CIFAR, MNIST = photo(375, 500), photo(32, 32), photo(28, 28, 1)


def run(code, framework, pixels, count=1):
    """The pipeline's results, given the image as that framework's datasets hold it."""
    made = eval(code, NAMES)
    image = Image.fromarray(pixels.squeeze())
    if framework == "torch":
        torch.manual_seed(0)
        return np.array([np.asarray(made(image)) for _ in range(count)])
    if framework == "unisample":
        rng = np.random.default_rng(0)
        return np.array([made(pixels, rng) for _ in range(count)])
    if "Decode" in code:
        image.save(file := io.BytesIO(), "PNG")
        pixels = np.frombuffer(file.getvalue(), np.uint8)
    data = ds.NumpySlicesDataset({"image": np.stack([pixels] * count)})
    rows = data.map(made, num_parallel_workers=1).create_tuple_iterator(
        num_epochs=1, output_numpy=True
    )
    return np.array([row[0] for row in rows])


def both(code, source, to, pixels, count=1):
    result = tables.translate(code, to, source=source)
    old, new = run(code, source, pixels, count), run(result.call, to, pixels, count)
    assert (new.shape, new.dtype) == (old.shape, old.dtype)
    return result, old, new


def directions(pipelines):
    return [
        pytest.param(source, code, pixels, to, id=f"{source}-{name}-to-{to}")
        for name, (source, code, pixels) in pipelines.items()
        for to in ("torch", "mindspore", "unisample")
        if to != source
    ]


def of_torch(steps, pixels=CIFAR, finish="T.ToTensor(), T.Normalize(mean, std)"):
    return "torch", f"T.Compose([{steps}, {finish}])", pixels


def of_unisample(steps, pixels=CIFAR):
    return "unisample", f"us.vision.Compose([{steps}])", pixels


# The random steps have bounds that leave one outcome.
BOX = "224, scale=(1, 1), ratio=(1, 1)"
EXACT = {
    "imagenet-evaluation": of_torch("T.Resize(256), T.CenterCrop(224)", IMAGENET),
    "bicubic": of_torch("T.Resize(236, T.InterpolationMode.BICUBIC), T.CenterCrop(224)", IMAGENET),
    "imagenet-training": of_torch(
        f"T.RandomResizedCrop({BOX}), T.RandomHorizontalFlip(1), T.ColorJitter(hue=(0.1, 0.1))",
        photo(300, 300),
    ),
    "cifar": of_torch("T.RandomCrop(40, 4, padding_mode='reflect'), T.RandomHorizontalFlip(1)"),
    "mnist": of_torch("T.Pad(2)", MNIST, "T.ToTensor(), T.Normalize((0.1307,), (0.3081,))"),
    "only-scaled": of_torch("T.Resize(20)", finish="T.ToTensor()"),
    "groups": of_torch(
        "T.RandomApply([T.Resize(20), T.RandomGrayscale(1)], 1), T.Compose([T.CenterCrop(17)]), "
        "T.RandomChoice([T.RandomRotation((30, 30), fill=(9, 99, 199))])"
    ),
    "own-step": of_torch("T.Lambda(lambda image: image.rotate(9)), T.Resize(20)"),
    "v2": of_torch(
        "v2.Resize(20, 'nearest')",
        finish="v2.ToImage(), v2.ToDtype(torch.float32, scale=True), v2.Normalize(mean, std)",
    ),
    "pil-evaluation": (
        "mindspore",
        "[C.Decode(True), C.Resize(256), C.CenterCrop(224), C.ToTensor(), "
        "C.Normalize(mean, std, is_hwc=False)]",
        IMAGENET,
    ),
    "levels": (
        "mindspore",
        "[C.Decode(), C.Normalize([0.485 * 255], [58.4]), C.HWC2CHW()]",
        CIFAR,
    ),
    "rescaled-cifar": (
        "mindspore",
        "[C.RandomCrop((40, 40), (4, 4, 4, 4)), C.RandomHorizontalFlip(1)] "
        "+ [C.Rescale(rescale, shift), C.Normalize(mean, std), C.HWC2CHW()]",
        CIFAR,
    ),
    "rescaled-mnist": (
        "mindspore",
        "[C.Rescale(1.0 / 255.0, 0.0), C.Rescale(1 / 0.3081, -0.1307 / 0.3081), C.HWC2CHW()]",
        MNIST,
    ),
    "only-cast": ("mindspore", "[C.Pad(1), C.ToType(mindspore.float32)]", CIFAR),
    "channels-last": ("mindspore", "[C.Rescale(1 / 255, 0), C.Normalize(mean, std)]", CIFAR),
    "evaluation": of_unisample(
        "us.vision.Resize(256), us.vision.CenterCrop(224), us.vision.Normalize(mean, std)", IMAGENET
    ),
    "for-flax": of_unisample("us.vision.Normalize(0.5, std, layout='HWC')"),
}


@pytest.mark.parametrize(("source", "code", "pixels", "to"), directions(EXACT))
def test_an_exact_translation_gives_the_same_pixels(source, code, pixels, to):
    result, old, new = both(code, source, to, pixels)
    assert result.exact, result.notes
    is_ours = "unisample" in (source, to)
    # A hue turns a difference of one level into a few.
    tolerance = (8 if "hue" in code else 1) * LEVEL if is_ours else 1e-5
    np.testing.assert_allclose(new, old, rtol=1e-6, atol=tolerance)


RANDOM = {
    "cifar": of_torch("T.RandomCrop(32, padding=1), T.RandomHorizontalFlip()"),
    "rescaled-cifar": (
        "mindspore",
        "[C.ToPIL(), C.RandomCrop(32, 1), C.RandomHorizontalFlip(), C.Rescale(1 / 255, 0), "
        "C.Normalize(mean, std), C.HWC2CHW()]",
        CIFAR,
    ),
}


@pytest.mark.parametrize(("source", "code", "pixels", "to"), directions(RANDOM))
def test_a_random_pipeline_keeps_its_outcomes(source, code, pixels, to):
    result, *results = both(code, source, to, pixels, 400)
    assert result.exact
    levels = [np.rint((images.transpose(0, 2, 3, 1) * STD + MEAN) * 255) for images in results]
    old, new = ({image.astype(int).tobytes() for image in images} for images in levels)
    assert len(old) == 3 * 3 * 2
    assert new == old


def test_mindspores_coupled_draws_are_named():
    code = "[C.RandomCrop(32, 1), C.RandomHorizontalFlip(), C.ToTensor()]"
    result, *results = both(code, "mindspore", "torch", CIFAR, 400)
    assert [len(np.unique(images, axis=0)) for images in results] == [12, 18]
    assert not result.exact
    assert "RandomCrop and RandomHorizontalFlip draw the same numbers" in result.notes[0]


@pytest.mark.parametrize("to", ["mindspore", "unisample"])
def test_imagenet_training_keeps_its_distribution(to):
    """Where each corner of the result comes from, in an image whose colours are coordinates."""
    down, across = np.mgrid[:60, :80].astype(np.uint8) * 3
    _, code, pixels = of_torch(
        "T.RandomResizedCrop(8), T.RandomHorizontalFlip()", np.dstack([down, across, down])
    )
    result, *results = both(code, "torch", to, pixels, 1500)
    assert result.exact
    old, new = (images[:, :2, ::7, ::7] for images in results)
    for statistic in (np.mean, np.std):
        assert (abs(statistic(new, 0) - statistic(old, 0)) < 0.2 * old.std(0)).all()


@pytest.mark.parametrize("to", ["torch", "unisample"])
@pytest.mark.parametrize(
    ("steps", "pixels", "note"),
    [
        ("C.Decode(), C.Resize(256), C.CenterCrop(224)", IMAGENET, "does not antialias"),
        (f"C.RandomCropDecodeResize({BOX})", photo(300, 300), "does not antialias"),
        ("C.CenterCrop(29)", CIFAR, "one pixel further"),
        ("C.Resize(8, C.Inter.NEAREST)", CIFAR, "first pixel of each cell"),
        ("C.ToPIL(), C.Pad(1), lambda image: image, C.Resize(8)", CIFAR, "does not antialias"),
    ],
)
def test_mindspores_array_forms_differ_and_say_so(steps, pixels, note, to):
    code = f"[{steps}, C.Normalize([124, 116, 104], [58, 57, 57]), C.HWC2CHW()]"
    result, old, new = both(code, "mindspore", to, pixels)
    assert abs(new - old).max() > 3 * LEVEL
    assert not result.exact
    assert note in result.notes[0]


@pytest.mark.parametrize("to", ["mindspore", "unisample"])
def test_v2s_leading_to_image_goes_last(to):
    steps = "v2.ToImage(), v2.Resize(20, antialias=True), v2.ToDtype(torch.float32, scale=True)"
    result, old, new = both(f"v2.Compose([{steps}, v2.Normalize(mean, std)])", "torch", to, CIFAR)
    np.testing.assert_allclose(new, old, rtol=0, atol=2 * LEVEL)
    assert "come before it" in result.notes[0]


@pytest.mark.parametrize(
    ("code", "to", "note"),
    [
        ("[T.ToTensor(), T.RandomHorizontalFlip()]", "mindspore", "Move it before"),
        ("[T.ToTensor(), T.RandomApply([T.Pad(1)])]", "mindspore", "Move it before"),
        ("[T.ToTensor(), normalize]", "unisample", "Not translated: normalize"),
        ("[T.ToTensor(), Noise()]", "mindspore", "Noise() gets a tensor"),
        ("[T.Pad(1), T.AugMix()]", "mindspore", "AugMix is not covered"),
        ("[T.Pad(1), T.Normalize(m, s)]", "unisample", "divides by 255 itself"),
        ("[T.RandomApply([T.Grayscale(3), T.RandomInvert()])]", "mindspore", "Put ToPIL() before"),
        ("[C.Pad(1), Mine()]", "torch", "Mine() gets a tensor or a PIL image"),
        ("[C.ToTensor(), C.Normalize(m, s)]", "torch", "is_hwc=True becomes False"),
        ("[us.vision.RandomErasing()]", "torch", "needs the channels first"),
        ("T.ColorJitter(0.4)", "mindspore", "On an array"),
        ("[T.ColorJitter(0.4)]", "mindspore", "goes through HSV"),
        ("T.RandomAffine(0, (0.1, 0.1))", "mindspore", "never down"),
    ],
)
def test_what_does_not_carry_over_is_named(code, to, note):
    result = tables.translate(code, to)
    assert not result.exact
    assert note in " ".join(result.notes)


def test_steps_whose_array_forms_agree_stay_on_arrays():
    assert "ToPIL" not in tables.translate("[T.Pad(4), T.RandomCrop(32)]", "mindspore").call


@pytest.mark.parametrize(
    ("code", "to", "expected"),
    [
        ("TF.to_tensor(TF.hflip(x))", "mindspore", "ToTensor()(HorizontalFlip()(x))"),
        ("vision.Invert()", "torch", "lambda img: invert(img)"),
        ("vision.Invert()(x)", "torch", "invert(x)"),
        ("C2.TypeCast(mstype.int32)", "torch", "torchvision.transforms.v2.ToDtype(torch.int32)"),
    ],
)
def test_functions_and_operators_take_each_others_place(code, to, expected):
    call = tables.translate(code, to).call.replace("mindspore.dataset.vision.", "")
    assert call.replace("torchvision.transforms.functional.", "") == expected


def test_a_function_that_torch_nn_has_too_needs_its_full_name():
    with pytest.raises(ValueError, match=r"torch\.nn\.functional\.pad"):
        tables.translate("F.pad(x, (1, 1))", "mindspore")
