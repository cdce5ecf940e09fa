"""Each operator, called directly, beside MindSpore's."""

import inspect
import subprocess
import sys
from enum import Enum

import jax.numpy as jnp
import numpy as np
import pytest
import torch
from PIL import Image

from tests.dialects.mindspore_operators import (  # noqa: F401
    OURS,
    THEIRS,
    assert_same,
    built,
    default_settings,
    encoded,
    photo,
)
from unisample.dialects.mindspore import dtype, transforms, vision
from unisample.vision import ImageError

pytestmark = pytest.mark.slow

COLOUR = [photo(37, 53), photo(64, 41, 1), photo(40, 40, 2)]
GREY = [COLOUR[0][..., 0].copy(), COLOUR[1][..., :1].copy()]
FLOAT = [COLOUR[0].astype(np.float32)]

BOTH_WAYS = [
    *(f"Resize({size}, Inter.{n})" for size in (23, 80, (20, 70)) for n in ("NEAREST", "CUBIC")),
    *("Resize(23)", "Resize(37)", "Resize((70, 20))", "CenterCrop(24)", "CenterCrop((45, 30))"),
    *("CenterCrop(70)", "Pad(3)", "Pad((1, 2), (9, 8, 7))", "Pad([1, 2, 3, 4], 5)"),
    *(f"Pad((1, 2, 3, 4), padding_mode=Border.{n})" for n in ("EDGE", "REFLECT", "SYMMETRIC")),
    *("RandomCrop(20)", "RandomCrop(40, 4)", "RandomCrop((37, 40))", "RandomCrop(45, 1, True, 7)"),
    "RandomCrop((70, 60), (1, 2, 3, 4), True, padding_mode=Border.REFLECT)",
    *("RandomHorizontalFlip()", "RandomVerticalFlip(0.3)", "RandomResizedCrop(24)"),
    "RandomResizedCrop((20, 30), (0.5, 1.0), (0.5, 2.0), Inter.BICUBIC)",
    "RandomResizedCrop(24, (1.0, 1.0), (1.1, 1.2), max_attempts=2)",
    *("AdjustBrightness(1.37)", "AdjustGamma(0.7)", "AdjustGamma(1.5, 1.2)"),
    "ToTensor()",
]
COLOUR_BOTH_WAYS = [
    *("AdjustContrast(0.63)", "AdjustContrast(1.9)", "AdjustSaturation(1.41)", "AdjustHue(0.2)"),
    *("RandomColorAdjust(0.4, 0.4, 0.4)", "RandomColorAdjust(0.4, (0.5, 2), 0.2, (0, 0.3))"),
    *(
        "Invert()",
        "RandomColorAdjust(saturation=0.5)",
        "RandomColor()",
        "RandomSharpness((0.5, 3.0))",
    ),
    *("RandomRotation(30)", "RandomRotation((-10, 80), Inter.BILINEAR, True, None, (1, 90, 200))"),
    "RandomRotation((0, 400), Inter.BICUBIC, center=(5, 9))",
    "RandomAffine(15, (-0.1, 0.2), (0.8, 1.2), 10)",
    "RandomAffine((0, 0), (0.1, 0.1, -0.2, 0.3), None, (1, 5, -9, 9), Inter.BICUBIC, (1, 90, 200))",
    "RandomAffine(0, shear=(-20, 20), resample=Inter.BILINEAR)",
    "RandomApply([RandomCrop(20), RandomHorizontalFlip(), RandomCrop(9)], 0.6)",
    "RandomChoice([RandomCrop(20), Invert(), RandomColor()])",
    "Compose([Resize(30), Compose([RandomCrop(20), RandomVerticalFlip()]), ToTensor()])",
]
BYTES_BOTH_WAYS = ["Equalize()", "AutoContrast()", "AutoContrast(10.5, [100, 101])"]
ON_ARRAYS = [
    *("Resize(23, Inter.AREA)", "Crop((3, 5), (10, 20))", "HorizontalFlip()", "VerticalFlip()"),
    *("ResizedCrop(1, 2, 30, 20, 25)", "RandomResize(25)", "Rescale(1 / 255, 0)", "HWC2CHW()"),
    *("Rescale(1 / 0.3081, -0.1307 / 0.3081)", "Normalize([100.5], [51.3])", "ToType(np.float16)"),
    *("Rotate(33.3)", "Rotate(-100, Inter.BILINEAR, True)", "Rotate(90, expand=True)"),
    *("Affine(20, (0.1, -0.2), 1.1, (5, -7), Inter.BILINEAR, 9)", "Affine(0, (0, 0), 1, 17)"),
    *("GaussianBlur(5)", "GaussianBlur((3, 7))", "GaussianBlur((7, 3), (1.5, 0.7))"),
    *("AdjustSharpness(1.7)", "RandomAdjustSharpness(0.2)", "Solarize(128)", "Solarize((90, 140))"),
    *("RandomSolarize()", "ToNumpy()", "ToTensor(np.float64)"),
]
ON_COLOUR_ARRAYS = [
    *("Resize((20, 70), Inter.PILCUBIC)", "Normalize([1.5, 2, 3], (4, 5.5, 6))", "AdjustHue(-0.3)"),
    *(f"ConvertColor(ConvertMode.COLOR_RGB2{to})" for to in ("GRAY", "BGR", "RGBA")),
    *("Posterize(3)", "RandomPosterize((2, 6))", "RandomInvert()", "RandomEqualize()"),
    *("RandomAutoContrast(5)", "CutOut(12, 3)", "RandomColorAdjust(hue=0.4)"),
    "Compose([HWC2CHW(), CutOut(9, is_hwc=False), Normalize([1, 2, 3], [4, 5, 6], False)])",
    "Compose([ToTensor(), RandomErasing(0.8)])",
    "Compose([ToTensor(), RandomErasing(1, value='random'), RandomErasing(value=(1, 2, 3))])",
    "Compose([Resize(20), lambda image: image[::2].copy(), RandomCrop(5)])",
    "RandomSelectSubpolicy([[(Invert(), 0.5), (RandomCrop(20), 0.7)], [(RandomColor(), 1)]])",
    "ToPIL()",
]
ON_PIL = [
    *("Resize(23, Inter.ANTIALIAS)", "Grayscale()", "Grayscale(3)", "RandomGrayscale(0.5)"),
    *("FiveCrop(20)", "TenCrop((20, 11), True)", "HWC2CHW()", "Crop((3, 5), 10)", "ToNumpy()"),
    "RandomOrder([RandomCrop(30), Invert(), Pad(2)])",
]


def both(code, *values, seed=0):
    results = []
    for side in OURS, THEIRS:
        side.ds.config.set_seed(seed)
        operator = built(code, side)
        results.append([operator(*[value.copy() for value in values]) for _ in range(2)])
    return results


def check(code, images, tolerance=0):
    for image in images:
        for seed in range(6 if "Random" in code or "CutOut" in code else 1):
            assert_same(*both(code, image, seed=seed), tolerance)


@pytest.mark.parametrize(
    "code", BOTH_WAYS + COLOUR_BOTH_WAYS + BYTES_BOTH_WAYS + ON_ARRAYS + ON_COLOUR_ARRAYS
)
def test_colour_arrays_get_mindspores_very_values(code):
    check(code, COLOUR)


@pytest.mark.parametrize("code", BOTH_WAYS + BYTES_BOTH_WAYS + ON_ARRAYS)
def test_grey_arrays_keep_their_axes(code):
    check(code, GREY)


@pytest.mark.parametrize("code", BOTH_WAYS + ON_ARRAYS + COLOUR_BOTH_WAYS[:3])
def test_float_arrays(code):
    check(code, FLOAT, 1e-4)


@pytest.mark.parametrize("code", BOTH_WAYS + COLOUR_BOTH_WAYS + BYTES_BOTH_WAYS + ON_PIL)
def test_pil_images_get_mindspores_very_values(code):
    check(code, map(Image.fromarray, COLOUR))


@pytest.mark.parametrize("code", BOTH_WAYS + BYTES_BOTH_WAYS + ON_PIL)
def test_grey_pil_images(code):
    check(code, [Image.fromarray(GREY[0])])


@pytest.mark.parametrize(
    "code",
    [
        *("Resize(20)", "CenterCrop(45)", "VerticalFlip()", "RandomHorizontalFlip()"),
        *("RandomResizedCrop(9)", "Normalize([1, 2, 3], [4, 5, 6])", "Rotate(20)"),
    ],
)
def test_frames_of_a_video(code):
    check(code, [np.stack([photo(30, 50, seed) for seed in range(3)])])


@pytest.mark.parametrize(
    "code", ["RandomCrop(9, 2)", "RandomHorizontalFlip()", "RandomResizedCrop(9)"]
)
def test_an_image_and_its_mask_take_the_same_draws(code):
    for seed in range(4):
        assert_same(*both(code, COLOUR[0], GREY[0], seed=seed))


@pytest.mark.parametrize(
    "code",
    [
        *("RandAugment()", "RandAugment(1, 17, 22, Inter.BICUBIC, 9)", "TrivialAugmentWide()"),
        *("TrivialAugmentWide(7, Inter.BILINEAR, (1, 90, 200))", "AutoAugment()"),
        "AutoAugment(AutoAugmentPolicy.CIFAR10, Inter.BILINEAR, (1, 90, 200))",
        "AutoAugment(AutoAugmentPolicy.SVHN)",
    ],
)
def test_automatic_augmentation(code):
    def rows(side):
        side.ds.config.set_seed(1)
        data = side.ds.NumpySlicesDataset([COLOUR[0]] * 150, ["image"], shuffle=False)
        data = data.map(built(code, side), num_parallel_workers=2)
        return list(data.batch(50).create_tuple_iterator(num_epochs=1, output_numpy=True))

    assert_same(rows(OURS), rows(THEIRS))


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


FILES = {
    "4:2:0": encoded(photo(77, 101)),
    "4:2:0, even": encoded(photo(64, 96), quality=95),
    "4:2:2": encoded(photo(77, 101), subsampling=1),
    "4:4:4": encoded(photo(77, 101), subsampling=0),
    "progressive": encoded(photo(77, 101), progressive=True),
    "restarts": encoded(photo(77, 101), restart_marker_blocks=3),
    "saturated": encoded(np.where(photo(77, 101) > 127, 255, 0).astype(np.uint8)),
    "grey": encoded(photo(77, 101), mode="L"),
    "turned": encoded(photo(77, 101), exif=turned()),
    "cmyk": encoded(photo(77, 101), mode="CMYK"),
    "png": encoded(photo(30, 40), "PNG", "RGBA", exif=turned()),
    "palette": encoded(photo(30, 40), "PNG", "P"),
    "bmp": encoded(photo(30, 40), "BMP"),
}


@pytest.mark.parametrize("name", FILES)
def test_files_are_decoded_as_mindspore_does(name):
    tolerance = name == "cmyk"
    check("Decode()", [FILES[name]], tolerance)
    check("Decode(to_pil=True)", [FILES[name]])
    assert_same(vision.Decode()(FILES[name].tobytes()), vision.Decode()(FILES[name]))
    for seed in range(60):
        assert_same(*both("RandomCropDecodeResize(50)", FILES[name], seed=seed), tolerance)


@pytest.mark.parametrize("code", ["Decode()", "RandomCropDecodeResize(8, (1, 1))"])
@pytest.mark.parametrize("name", ["4:2:0", "png"])
def test_damaged_files_are_refused(code, name):
    for data in FILES[name][: len(FILES[name]) // 2], FILES[name][:0], FILES[name][5:]:
        with pytest.raises(ImageError):
            built(code, OURS)(data)


def test_a_crop_of_a_jpeg_with_lost_data_is_refused():
    data = np.delete(FILES["4:2:0"], slice(700, -200))
    for seed in range(8):
        OURS.ds.config.set_seed(seed)
        with pytest.raises(ImageError, match="damaged"):
            vision.RandomCropDecodeResize(8, (0.5, 0.6))(data)


TOKENS, GRID, WORDS = np.array([3, 1, 3, 0]), np.arange(12.0).reshape(3, 4), np.array(["a", "bc"])


@pytest.mark.parametrize(
    ("code", "values"),
    [
        ("TypeCast(dtype.int32)", [GRID - 5.5]),
        ("TypeCast(np.bool_)", [TOKENS]),
        ("TypeCast(dtype.float32)", [np.array(3, np.uint32)]),
        ("OneHot(5)", [np.array(3, np.int32)]),
        ("OneHot(5)", [np.array([3], np.uint8)]),
        ("OneHot(5)", [TOKENS]),
        ("OneHot(5)", [TOKENS[:, None]]),
        ("OneHot(5, 0.1)", [np.array(3)]),
        ("Fill(2.7)", [TOKENS]),
        ("Fill('long')", [WORDS]),
        ("PadEnd([6], -1)", [TOKENS]),
        ("PadEnd([2, 5])", [GRID]),
        ("PadEnd([3], '<pad>')", [WORDS]),
        ("Slice(1)", [TOKENS]),
        ("Slice(slice(1, 9, 2))", [TOKENS]),
        ("Slice([2, 0], [1, -1])", [GRID]),
        ("Slice(..., -1)", [GRID]),
        ("Concatenate(0, np.array([7]), np.array([8, 9]))", [TOKENS, TOKENS]),
        ("Concatenate(append=np.array(['end']))", [WORDS]),
        ("Duplicate()", [GRID]),
        ("Mask(Relational.GE, 1.5)", [TOKENS]),
        ("Mask(Relational.NE, 'a', dtype.int32)", [WORDS]),
        ("Unique()", [TOKENS.reshape(2, 2)]),
        ("Compose([OneHot(4), TypeCast(dtype.float32)])", [TOKENS]),
    ],
)
def test_general_operators(code, values):
    assert_same(*both(code, *values))


@pytest.mark.parametrize(
    "given", [dtype.float16, THEIRS.dtype.float16, torch.float16, jnp.float16, "float16", np.half]
)
def test_a_type_may_be_any_frameworks(given):
    assert transforms.TypeCast(given)(TOKENS).dtype == np.float16


@pytest.mark.parametrize("name", dtype.__all__)
def test_types_are_mindspores(name):
    assert transforms.TypeCast(getattr(THEIRS.dtype, name)).data_type == getattr(dtype, name)


@pytest.mark.parametrize(
    ("side", "name"), [(side, name) for side in "vt" for name in getattr(OURS, side).__all__]
)
def test_signatures_are_mindspores(side, name):
    ours, theirs = (getattr(getattr(one, side), name) for one in (OURS, THEIRS))
    if issubclass(ours, Enum):
        assert dict(ours.__members__) == dict(theirs.__members__)
        return

    def described(kind):
        parameters = inspect.signature(kind).parameters.values()
        return [(one.name, one.kind, one.name == "dtype" or one.default) for one in parameters]

    assert described(ours) == described(theirs)


def test_mindspores_enumerations_are_taken():
    resize = vision.Resize(9, THEIRS.v.Inter.CUBIC)
    assert_same(resize(COLOUR[0]), vision.Resize(9, vision.Inter.CUBIC)(COLOUR[0]))


@pytest.mark.parametrize("code", ["CenterCrop(9)", "RandomVerticalFlip(0)", "TypeCast('uint8')"])
def test_a_result_owns_its_memory(code):
    assert not np.shares_memory(built(code, OURS)(COLOUR[0]), COLOUR[0])


def test_with_no_seed_each_call_draws_anew():
    crop = vision.RandomCrop(5)
    assert len({crop(COLOUR[0]).tobytes() for _ in range(20)}) > 10


@pytest.mark.parametrize(
    ("code", "error", "message"),
    [
        ("Resize(0)", ValueError, "size"),
        ("Resize(8, 2)", TypeError, "Inter.NEAREST"),
        ("Resize(8)(np.zeros(90, 'uint8'))", ValueError, r"Decode\(\) first"),
        ("Resize(8)(np.zeros((9, 9), 'int64'))", TypeError, "int64"),
        ("Decode()(np.zeros((9, 9, 3), 'uint8'))", TypeError, "decoded already"),
        ("RandomCrop(10)(np.zeros((9, 9)))", ValueError, "pad_if_needed"),
        ("RandomCrop(2)(np.zeros((9, 9)), np.zeros((8, 9)))", ValueError, "one height"),
        ("Crop((5, 5), 5)(np.zeros((9, 9)))", ValueError, "inside the image"),
        ("Normalize([1, 2, 3], [1, 2, 3])(np.zeros((3, 9, 9)))", ValueError, "is_hwc=False"),
        ("Normalize([1], [0])", ValueError, "std"),
        ("Grayscale()(np.zeros((9, 9, 3)))", TypeError, "ToPIL"),
        ("RandomColorAdjust(0.4)(np.zeros((3, 9, 9)))", ValueError, "before HWC2CHW"),
        ("RandomHorizontalFlip(1.5)", ValueError, "prob"),
        ("HWC2CHW()(np.zeros((9, 9)), np.zeros((9, 9)))", TypeError, "one value"),
        ("OneHot(3)(np.array([-1]))", ValueError, "got -1"),
        ("OneHot(3)(np.array(1.0))", TypeError, "integers"),
        ("TypeCast('decimal')", TypeError, "data_type"),
        ("Compose([Decode])", TypeError, r"Decode\(...\)"),
        ("Concatenate()(np.zeros(1), np.zeros(1, int))", ValueError, "one type"),
    ],
)
def test_bad_input_is_named(code, error, message):
    with pytest.raises(error, match=message):
        built(code, OURS)


def test_only_the_operators_that_run_on_opencv_need_it():
    program = """if True:
        import sys
        sys.modules.update(cv2=None, mindspore=None, PIL=None)
        from unisample.dialects.mindspore import transforms
        transforms.OneHot(3)(1)
        del sys.modules["PIL"]
        from unisample.dialects.mindspore import vision
        vision.Resize(2)(vision.Resize(4)(vision.ToPIL()(transforms.Fill(0)([[1.0]]).astype("u1"))))
        print("so far")
        vision.Resize(2)([[1.0]])
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout == "so far\n"
    assert "unisample[opencv]" in done.stderr
