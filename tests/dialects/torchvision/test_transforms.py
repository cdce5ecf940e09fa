"""The dialect's transforms against torchvision's: the pixels, and the generators afterwards."""

from collections import namedtuple

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import tv_tensors

from tests.dialects.torchvision.sides import DIALECTS, ORIGINAL, assert_close, assert_same, photo
from unisample.dialects.torchvision.host import host_of
from unisample.dialects.torchvision.images import realized
from unisample.dialects.torchvision.kernels.values import planes_of
from unisample.dialects.torchvision.pending import Pending
from unisample.vision import resampling

pytestmark = pytest.mark.slow
versions = pytest.mark.parametrize("version", ["v1", "v2"])

MOVING = [
    "T.CenterCrop(20)",
    "T.CenterCrop((40, 55))",
    "T.CenterCrop((22, 57))",
    "T.FiveCrop(20)",
    "T.TenCrop((20, 21), vertical_flip=True)",
    "T.Pad(3)",
    "T.Pad((1, 2), fill=1)",
    "T.Pad([1, 2, 3, 4], padding_mode='edge')",
    "T.Pad([5], padding_mode='reflect')",
    "T.Pad((-2, 3, 4, -1), padding_mode='symmetric')",
    "T.Pad(-2)",
    "T.RandomHorizontalFlip()",
    "T.RandomVerticalFlip(0.3)",
    "T.RandomCrop(20)",
    "T.RandomCrop((37, 50))",
    "T.RandomCrop((37, 20))",
    "T.RandomCrop(32, padding=4, padding_mode='reflect')",
    "T.RandomCrop((45, 60), padding=(1, 2), pad_if_needed=True, fill=1)",
    "T.Resize(20, T.InterpolationMode.NEAREST)",
    "T.Resize((61, 33), T.InterpolationMode.NEAREST_EXACT)",
    "T.RandomApply([T.RandomCrop(20), T.RandomHorizontalFlip()], 0.6)",
    "T.RandomChoice([T.RandomCrop(20), T.Pad(1), T.CenterCrop(9)])",
    "T.RandomChoice([T.RandomCrop(20), T.Pad(1), T.CenterCrop(9)], [1, 2, 5])",
    "T.RandomOrder([T.RandomCrop(20), T.Pad(1), T.RandomVerticalFlip()])",
    "T.Compose([T.Lambda(lambda image: image), T.RandomCrop(9)])",
    "T.RandomInvert()",
]
RESIZING = [
    "T.Resize(20)",
    "T.Resize(37)",
    "T.Resize((80, 13), Image.BICUBIC)",
    "T.Resize([30], max_size=35)",
    "T.Resize((21, 70), antialias=False)",
    "T.Resize((21, 70), 3, antialias=None)",
    "T.RandomResizedCrop(16)",
    "T.RandomResizedCrop((30, 20), (0.5, 1), (1, 1), T.InterpolationMode.BICUBIC)",
    "T.RandomResizedCrop(16, (0.9, 1), (3, 4))",
    "T.RandomResizedCrop(16, (0.9, 1), (0.1, 0.2))",
]
COLOURING = [
    "T.ColorJitter(0.4)",
    "T.ColorJitter(contrast=(0.2, 1.9))",
    "T.ColorJitter(saturation=1.5)",
    "T.ColorJitter(hue=0.5)",
    "T.Grayscale()",
    "T.Grayscale(3)",
    "T.RandomGrayscale(0.5)",
    "T.RandomAutocontrast()",
    "T.RandomAdjustSharpness(2)",
    "T.RandomSolarize(0.6)",
]
WARPING = [
    "T.RandomRotation(40)",
    "T.RandomRotation((10, 170), T.InterpolationMode.BILINEAR, expand=True, fill=1)",
    "T.RandomRotation(90, center=(5, 9))",
    "T.RandomAffine(0, (0.2, 0.3))",
    "T.RandomAffine(30, (0.1, 0.1), (0.7, 1.3), 10, fill=1)",
    "T.RandomAffine(9, shear=(-5, 9, 3, 20), interpolation=2, center=(3, 4))",
    "T.RandomPerspective()",
    "T.RandomPerspective(0.3, 0.9, T.InterpolationMode.NEAREST, 1)",
]
ON_BYTES = ["T.RandomPosterize(3)", "T.RandomEqualize()", "T.RandomSolarize(128)"]
POLICIES = [
    "T.RandAugment()",
    "T.RandAugment(3, 7, 11, T.InterpolationMode.BILINEAR, [9])",
    "T.TrivialAugmentWide()",
    "T.TrivialAugmentWide(interpolation=T.InterpolationMode.BICUBIC, fill=128)",
    "T.AutoAugment()",
    "T.AutoAugment(T.AutoAugmentPolicy.CIFAR10)",
    "T.AutoAugment(T.AutoAugmentPolicy.SVHN)",
]
ONLY_PIL = [
    "T.Resize(20, Image.LANCZOS)",
    "T.Resize(20, T.InterpolationMode.BOX)",
    "T.Resize(60, T.InterpolationMode.HAMMING)",
    "T.ColorJitter(0.4, 0.4, 0.4, 0.1)",
]


def repeated(recipe, version, form, times=6):
    def code(side):
        names = {"T": side.transforms(version), "Image": Image, "torch": side.torch}
        transform = eval(recipe, names)
        return [transform(side.image(form)) for _ in range(times)]

    return code


@versions
@pytest.mark.parametrize("mode", ["RGB", "L"])
@pytest.mark.parametrize("recipe", MOVING + RESIZING + COLOURING + WARPING + ON_BYTES + ONLY_PIL)
def test_pil_images_get_the_same_bits(recipe, version, mode):
    assert_same(repeated(recipe, version, mode))


@versions
@pytest.mark.parametrize("recipe", POLICIES)
def test_policies_give_the_same_bits(recipe, version):
    assert_same(repeated(recipe, version, "RGB", 120))


@pytest.mark.parametrize("form", ["pil", "uint8"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("recipe", MOVING + RESIZING + COLOURING + WARPING + ON_BYTES + POLICIES)
def test_pixels_that_wait_come_out_the_same(recipe, channels, form):
    side = DIALECTS["numpy"]
    T, image = side.transforms("v2"), side.image("RGB" if channels == 3 else "L")
    steps = [T.RandomVerticalFlip(), eval(recipe, {"T": T, "Image": Image}), T.CenterCrop(30)]
    steps.insert(0 if form == "uint8" else 3, T.ToImage())
    if form == "uint8" and "BICUBIC, fill" in recipe:
        steps[2].interpolation = T.InterpolationMode.BILINEAR  # as tensors have no bicubic warp

    def results(source):
        return side.run(lambda _: [realized(T.Compose(steps)(source())) for _ in range(12)])

    planes = planes_of(image)
    waited, state = results(lambda: Pending(host_of("numpy"), planes, planes.shape))
    expected, expected_state = results(lambda: image)
    assert_close(waited, expected)
    assert state == expected_state


@pytest.mark.parametrize("mode", ["P", "RGBA", "1", "I", "F", "LA", "CMYK", "I;16"])
@pytest.mark.parametrize(
    "recipe",
    [
        "T.ToTensor()",
        "T.PILToTensor()",
        "T.CenterCrop(45)",
        "T.Pad(2, 1)",
        "T.Pad(2, padding_mode='reflect')",
        "T.Resize(20, 0)",
        "T.RandomRotation(30, fill=1)",
    ],
)
def test_other_modes(recipe, mode):
    assert_same(repeated(recipe, "v1", mode, 1))


@versions
@pytest.mark.parametrize("form", ["uint8", "float32"])
@pytest.mark.parametrize(
    "recipe",
    [
        *MOVING,
        "T.RandomErasing()",
        "T.RandomErasing(1, (0.9, 1), value=(1, 0, 1))",
        "T.ToPILImage()",
    ],
)
def test_tensors_are_moved_exactly(recipe, version, form):
    assert_same(repeated(recipe, version, form))


@versions
@pytest.mark.parametrize("form", ["uint8", "float32"])
@pytest.mark.parametrize("recipe", [*RESIZING, *COLOURING, "T.GaussianBlur((3, 7))"])
def test_tensors_are_within_rounding(recipe, version, form):
    assert_same(repeated(recipe, version, form), levels=1)


@versions
@pytest.mark.parametrize("form", ["uint8", "float32"])
@pytest.mark.parametrize("recipe", WARPING)
def test_warped_tensors_differ_only_where_two_pixels_are_as_near(recipe, version, form):
    assert_same(repeated(recipe, version, form), levels=1, share=0.002)


@versions
@pytest.mark.parametrize("recipe", ["T.RandAugment(1)", "T.TrivialAugmentWide()", *ON_BYTES])
def test_policies_on_tensors(recipe, version):
    assert_same(repeated(recipe, version, "uint8", 60), levels=1, share=0.02)


@versions
def test_blurred_pil_images_are_within_a_level_and_seldom_that(version):
    code = repeated("T.GaussianBlur(9)", version, "RGB")
    assert_same(code, levels=1)
    assert_same(code, share=0.001)


@versions
def test_erasing_with_noise(version):
    assert_same(repeated("T.RandomErasing(1, value='random')", version, "float32"), levels=1)


@pytest.mark.parametrize("simd", {False, resampling.HAS_SIMD})
@pytest.mark.parametrize("recipe", [*RESIZING, "T.Resize(17, 'lanczos')"])
def test_v2_resizes_bytes_exactly(recipe, simd, monkeypatch):
    monkeypatch.setattr(resampling, "HAS_SIMD", simd)
    assert_same(repeated(recipe, "v2", "uint8"))


@versions
@pytest.mark.parametrize(
    "steps",
    [
        "T.ToTensor(), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))",
        "T.ToTensor(), T.Normalize([0.5], [0.3], inplace=True), T.ToPILImage()",
        "T.PILToTensor(), T.ConvertImageDtype(torch.float32), T.ConvertImageDtype(torch.uint8)",
        "T.PILToTensor(), T.ConvertImageDtype(torch.int16), T.ConvertImageDtype(torch.uint8)",
        "T.PILToTensor(), T.ConvertImageDtype(torch.float64), T.Normalize([0.1], [0.7])",
        "T.PILToTensor(), T.ConvertImageDtype(torch.float16)",
        "T.Lambda(lambda image: __import__('numpy').array(image)), T.ToTensor()",
        "T.Lambda(lambda image: __import__('numpy').array(image)), T.ToPILImage('HSV')",
    ],
)
def test_conversions_give_the_same_bits(steps, version):
    assert_same(repeated(f"T.Compose([{steps}])", version, "RGB", 1))


@pytest.mark.parametrize("form", ["RGB", "L", "uint8"])
@pytest.mark.parametrize(
    "recipe",
    [
        "T.Compose([T.ToImage(), T.ToDtype(torch.float32, scale=True), T.ToPureTensor()])",
        "T.Compose([T.ToImage(), T.ToDtype(torch.int64), T.Identity()])",
        "T.Compose([T.ToImage(), T.ToDtype({'others': torch.float32})])",
        "T.Compose([T.Grayscale(), T.RGB(), T.Resize(None, 'nearest', 30)])",
        "T.RandomResize(10, 30)",
        "T.RandomShortestSize([20, 30], 35)",
        "T.RandomChannelPermutation()",
        "T.RandomErasing(value=7)",
    ],
)
def test_what_only_v2_has(recipe, form):
    assert_same(repeated(recipe, "v2", form))


Sample = namedtuple("Sample", "image extra")


@pytest.mark.parametrize("first", ["Identity", "ToImage", "PILToTensor"])
def test_v2_finds_the_images_among_its_inputs(first):
    def code(side):
        T, image = side.transforms("v2"), side.image
        steps = T.Compose([getattr(T, first)(), T.RandomCrop(20), T.RandomHorizontalFlip()])
        return [
            steps(image("RGB"), image("L"), 3, "text"),
            steps(image("uint8"), image("float32")),
            steps({"tensor": image("uint8"), "more": [Sample(image("RGB"), None)]}),
            T.Compose([steps, T.ToPureTensor(), T.Pad(1)])(image("RGB"), image("L")),
            T.Resize(9)(photo(20, 30)),
        ]

    assert_same(code)


def test_subclasses_and_get_params():
    def code(side):
        T, v2, image = side.transforms("v1"), side.transforms("v2"), side.image("RGB")

        class Paired(T.RandomResizedCrop):
            def forward(self, image, mask):
                box = self.get_params(image, self.scale, self.ratio)
                crop = T.functional.resized_crop
                return crop(image, *box, self.size, self.interpolation), crop(
                    mask, *box, self.size, 0
                )

        class Cornered(T.RandomCrop):
            @staticmethod
            def get_params(img, output_size):
                assert isinstance(img, Image.Image)
                return 0, 1, *output_size

        class Halved(v2.Transform):
            def make_params(self, flat_inputs):
                return {"size": [length // 2 for length in v2.query_size(flat_inputs)]}

            def transform(self, inpt, params):
                return self._call_kernel(v2.functional.resize, inpt, **params)

        return [
            Paired(12)(image, side.image("L")),
            Cornered(9, padding=2)(image),
            Halved()(image, 3),
            T.RandomCrop.get_params(image, (5, 6)),
            v2.RandomCrop.get_params(image, (37, 6)),
            T.ColorJitter.get_params((0.5, 1.5), None, (1, 2), None),
            T.RandomRotation.get_params([-3, 9]),
            T.RandomAffine.get_params([0, 5], (0.1, 0.2), None, [1, 2], [50, 37]),
            T.RandomPerspective.get_params(50, 37, 0.5),
            T.RandomErasing.get_params(side.image("float32"), (0.1, 0.2), (1, 2), [0.5]),
            T.GaussianBlur.get_params(0.1, 2),
            T.AutoAugment.get_params(25),
        ]

    assert_same(code)


@versions
@pytest.mark.parametrize("form", ["RGB", "uint8", "float32"])
@pytest.mark.parametrize(
    "call",
    [
        "F.get_dimensions(x), F.get_image_size(x), F.get_image_num_channels(x)",
        "F.crop(x, -3, 40, 20, 30), F.crop(x, top=50, left=-2, height=4, width=5)",
        "F.adjust_gamma(x, 0.7, 1.1), F.gaussian_blur(x, 5), F.gaussian_blur(x, [3, 5], [0.5, 2])",
        "F.rotate(x, 90, expand=True), F.rotate(x, 20, 2, fill=[1, 0, 1])",
        "F.affine(x, 10, [1, 2], 1.1, 5.0), F.affine(x, 0, (0, 0), 1, [7], 2)",
        "F.perspective(x, [[0,0],[49,0],[40,30],[0,36]], [[3, 1], [45, 4], [47, 30], [2, 33]])",
    ],
)
def test_functions(call, version, form):
    def code(side):
        return eval(call, {"F": side.transforms(version).functional, "x": side.image(form)})

    assert_same(code, levels=form != "RGB" or "blur" in call)


@versions
@pytest.mark.parametrize(
    "recipe",
    [
        "T.Resize(20)",
        "T.Pad(2)",
        "T.GaussianBlur(3)",
        "T.ColorJitter(0.3, 0.3, 0.3)",
        "T.RandomAffine(20, interpolation=2)",
        "T.Normalize([0.1, 0.2, 0.3], [2])",
    ],
)
def test_batches_of_tensors(recipe, version):
    def code(side):
        batch = np.stack([photo(30, 40, seed) for seed in (0, 1)]).transpose(0, 3, 1, 2) / 255
        return eval(recipe, {"T": side.transforms(version)})(
            side.torch.from_numpy(batch.astype("f4"))
        )

    assert_same(code, levels=1)


def test_a_missing_value_spreads_no_further_than_in_torchvision():
    def code(side):
        image = side.image("float32")
        image.numpy()[0, 20, 20] = np.nan
        return np.isnan(side.transforms("v1").Resize((21, 31))(image).numpy())

    assert_same(code)


def test_torchs_default_type_is_followed():
    code = repeated("T.Compose([T.RandomResizedCrop(9), T.ToTensor()])", "v1", "RGB")
    torch.set_default_dtype(torch.float64)
    try:
        assert_close(*(list(side.run(code)) for side in (DIALECTS["torch"], ORIGINAL)))
    finally:
        torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("T.Resize(9)(np.zeros((9, 9, 3), 'u1'))", TypeError, "ToPILImage"),
        ("T.Normalize([0], [1])(pil)", TypeError, "ToTensor"),
        ("T.Normalize([0], [1])(torch.zeros(1, 2, 2).byte())", TypeError, "must hold floats"),
        ("T.Normalize([0, 0], [1])(torch.zeros(3, 2, 2))", ValueError, "mean must have one"),
        ("T.Normalize([0], [0])(torch.zeros(3, 2, 2))", ValueError, "std must not be 0"),
        ("T.ToTensor()(torch.zeros(3, 2, 2))", TypeError, "pic must be a PIL image"),
        (
            "T.Pad(1)(torch.zeros(3, 2, 2).as_subclass(type('Mask', (torch.Tensor,), {})))",
            TypeError,
            "no gradient",
        ),
        ("T.Resize(9, 'box')(torch.zeros(3, 2, 2))", ValueError, "before ToTensor"),
        ("T.Resize(9, 'cubic')", ValueError, "interpolation must be one of"),
        ("T.RandomCrop(99)(pil)", ValueError, "pad_if_needed"),
        ("T.GaussianBlur(4)", ValueError, "must be odd"),
        ("T.v2.RandomCrop(5)(pil, pil.resize((9, 9)))", ValueError, "of one size"),
        ("T.v2.Pad(1)(tv_tensors.Mask(torch.zeros(2, 2)))", TypeError, "plain tensor"),
    ],
)
def test_bad_input_is_named(call, error, words):
    side = DIALECTS["torch"]
    names = {"T": side.transforms("v1"), "pil": side.image("RGB"), "tv_tensors": tv_tensors}
    with pytest.raises(error, match=words):
        eval(call, globals() | names)
