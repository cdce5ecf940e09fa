import hashlib
import io
import pickle

import numpy as np
import pytest
from PIL import Image

import unisample as us
from tests.vision.pictures import MEAN, STD, by_pillow, encode, gap, noise, photo, rng
from unisample import vision as v
from unisample.datasets import draws
from unisample.datasets.sources.base import RngContext
from unisample.vision.buffers import Buffers
from unisample.vision.jpeg import Jpeg

STEPS = [
    v.RandomCrop(14, padding=3, fill=(1, 2, 3)),
    v.RandomCrop(20, pad_if_needed=True, padding_mode="reflect"),
    v.RandomResizedCrop(12),
    v.Resize(10, "nearest"),
    v.Resize((20, 9), "bicubic"),
    v.CenterCrop(9),
    v.RandomHorizontalFlip(),
    v.RandomVerticalFlip(),
    v.RandomRotation(40, "bilinear"),
    v.RandomAffine(30, (0.2, 0.2), (0.8, 1.2), 10),
    v.ColorJitter(0.4, 0.4, 0.4, 0.2),
    v.Grayscale(),
    v.RandomGrayscale(0.5),
    v.GaussianBlur(5),
    v.RandAugment(3, 15),
    v.RandomErasing(value="random"),
    v.RandomApply([v.RandomVerticalFlip(), v.ColorJitter(0.5)], 0.6),
    v.RandomChoice([v.RandomHorizontalFlip(1), v.GaussianBlur(3)], [1, 2]),
    v.Compose([v.RandomHorizontalFlip(), v.Normalize(MEAN, STD), v.RandomErasing(value="random")]),
    v.Compose([v.RandomVerticalFlip(), v.Normalize(0.5, 0.2, layout="HWC"), v.RandomErasing()]),
]


def first_batch(dataset, size=32):
    return us.Loader(dataset, size, shuffle=True, seed=3).peek()


@pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
def test_a_batch_at_a_time_equals_a_call_for_each_row(step):
    images = noise(32 * 16, 18).reshape(32, 16, 18, 3)
    data, before = us.ArrayDataset(image=images), images.copy()
    together = first_batch(data.random_map(step, columns="image"))["image"]
    apart = first_batch(data.random_map(lambda image, rng: step(image, rng), columns="image"))
    np.testing.assert_array_equal(together, apart["image"], strict=True)
    np.testing.assert_array_equal(images, before)
    assert together.flags.c_contiguous


@pytest.mark.parametrize("step", STEPS, ids=lambda step: type(step).__name__)
def test_the_input_is_neither_edited_nor_shared(step):
    pixels = noise(16, 18)
    pixels.flags.writeable = False
    result = pickle.loads(pickle.dumps(step))(pixels, rng())
    assert result.flags.writeable
    assert not np.shares_memory(result, pixels)
    np.testing.assert_array_equal(result, step(pixels, rng()))


def test_first_words_are_the_generators():
    context = RngContext(5, 2, rng().integers(0, 2**62, 500))
    for place in range(1, 9):
        expected = [draws.first_word(one) for one in draws.row_generators(context, place)]
        assert draws.first_words(context, place).tolist() == expected


def test_a_seed_keeps_its_draws():
    steps = [v.RandomResizedCrop(8, interpolation="nearest"), v.RandomCrop(8, 2)]
    steps += [v.RandomHorizontalFlip(), v.RandomErasing()]
    images = np.arange(32 * 16 * 18).astype(np.uint8).reshape(32, 16, 18)
    batch = first_batch(us.wrap(images).random_map(v.Compose(steps)))
    assert hashlib.sha256(batch).hexdigest()[:16] == "f2b6e14c6e1b1dfc"


def test_planned_work_equals_one_step_at_a_time():
    """Crops, flips and resizes are merged; with single outcomes, each can also run alone."""
    choices = [
        *(v.Resize(size) for size in (40, (31, 57))),
        *(v.CenterCrop(size) for size in (25, (36, 19), 60)),
        *(v.RandomHorizontalFlip(1), v.RandomVerticalFlip(1), v.Pad((1, 2, 3, 4))),
    ]
    data, random = encode(photo(83, 71)), rng()
    for _ in range(200):
        steps = [choices[number] for number in random.integers(len(choices), size=4)]
        expected = by_pillow(data)
        for step in steps:
            expected = step(expected, random)
        assert gap(v.Compose(steps)(data, random), expected) <= 1


def test_every_form_of_an_image_gives_the_same_pixels(tmp_path):
    data = encode(photo(60, 80))
    (path := tmp_path / "a.jpg").write_bytes(data)
    pipeline = v.Compose([v.RandomResizedCrop(48), v.RandomHorizontalFlip()])
    forms = [bytearray(data), memoryview(data), np.frombuffer(data, np.uint8), path, str(path)]
    forms += [{"bytes": data, "path": "a.jpg"}, {"bytes": None, "path": str(path)}]
    forms += [by_pillow(data), Image.open(io.BytesIO(data)), encode(by_pillow(data), "PNG")]
    for form in forms:
        np.testing.assert_array_equal(pipeline(form, rng()), pipeline(data, rng()))


def test_grey_stays_grey_until_normalize_asks_for_three_channels():
    grey = noise(8, 9)[..., 0]
    assert v.CenterCrop(4)(grey).shape == v.CenterCrop(4)(Image.fromarray(grey)).shape == (4, 4)
    assert v.CenterCrop(4)(grey[..., None]).shape == (4, 4, 1)
    assert v.CenterCrop(4)(encode(grey)).shape == (4, 4, 3)
    assert v.Normalize(0.1, 0.3)(grey).shape == (1, 8, 9)
    for layout in "CHW", "HWC":
        normalize = v.Normalize(MEAN, STD, layout=layout)
        np.testing.assert_array_equal(normalize(grey), normalize(grey[..., None].repeat(3, 2)))


@pytest.mark.parametrize(
    ("steps", "approximate", "reduction"),
    [
        ([v.RandomResizedCrop(50, (1, 1), (1, 1))], None, 8),
        ([v.RandomResizedCrop(51, (1, 1), (1, 1))], None, 4),
        ([v.RandomResizedCrop(201, (1, 1), (1, 1))], None, 1),
        ([v.RandomResizedCrop(50, (1, 1), (1, 1), "nearest")], None, 1),
        ([v.RandomResizedCrop(50, (1, 1), (1, 1))], False, 1),
        ([v.Resize(200), v.RandomCrop(150)], None, 2),
        ([v.Resize(100), v.CenterCrop(90)], None, 1),
        ([v.Resize(100), v.CenterCrop(90)], True, 4),
    ],
)
def test_scaled_decoding_only_under_random_crops(steps, approximate, reduction, monkeypatch):
    data, asked, decode = encode(photo(400, 400)), [], Jpeg.decode_checked
    exact = v.Compose(steps, approximate=False)(data, rng())
    monkeypatch.setattr(
        Jpeg, "decode_checked", lambda *given: asked.append(given[2]) or decode(*given)
    )
    result = v.Compose(steps, approximate=approximate)(data, rng())
    assert asked == [reduction]
    assert np.abs(result.astype(int) - exact).mean() < (8 if reduction == 8 else 3)


def test_scaled_decoding_keeps_the_crop_in_place():
    ramp = np.add.outer(np.arange(903), np.arange(1001)) * 255 // 1904
    data, crop = encode(ramp.astype(np.uint8), quality=100), [v.RandomResizedCrop(40)]
    for seed in range(20):
        fast, exact = (v.Compose(crop, approximate=one)(data, rng(seed)) for one in (True, False))
        assert abs(fast.mean() - exact.mean()) < 0.4


def test_images_of_several_sizes_can_be_padded():
    rows = [{"image": noise(20, width), "label": 1} for width in (20, 20, 40, 30)]
    resized = us.wrap(rows).map(v.Compose([v.Resize(10), v.Normalize(0, 1)]))
    batch = us.Loader(resized, 4, batchify={"image": "list"}).peek()
    for image, row in zip(batch["image"], resized, strict=True):
        np.testing.assert_array_equal(image, row["image"])
    assert [image.shape[2] for image in batch["image"]] == [10, 10, 20, 15]


def test_a_function_in_a_compose_gets_an_array_of_its_own():
    def invert(pixels):
        pixels ^= 255
        return pixels

    pixels = noise(8, 8)
    np.testing.assert_array_equal(v.Compose([invert, v.CenterCrop(4)])(pixels), ~pixels[2:6, 2:6])
    assert not v.Compose([invert]).releases_gil


def test_an_edit_reaches_the_next_pass():
    pipeline = v.Compose([v.Resize(4)])
    loader = us.Loader(us.wrap([noise(8, 8)] * 2).map(pipeline), 2, num_workers=1)
    assert next(iter(loader)).shape == (2, 4, 4, 3)
    pipeline.transforms[0] = v.Resize(6)
    assert next(iter(loader)).shape == (2, 6, 6, 3)


MOVES = [
    *(v.RandomResizedCrop((50, 70)), v.RandomCrop(64, 9), v.RandomHorizontalFlip()),
    *(v.RandomVerticalFlip(), v.RandomRotation(30, "bilinear", expand=True), v.Resize(47)),
    *(v.RandomAffine(20, (0.1, 0.1), (0.8, 1.2), 10), v.CenterCrop(90), v.GaussianBlur(3)),
]


@pytest.mark.parametrize("step", MOVES, ids=lambda step: type(step).__name__)
def test_masks_and_boxes_follow_their_image(step):
    mask = np.zeros((60, 80), np.int64)
    mask[20:45, 25:50] = 1000
    row = {"image": (mask // 4).astype(np.uint8), "mask": mask, "boxes": [[25, 20, 50, 45]]}
    pipeline = v.Compose([step], mask="mask", boxes="boxes", mask_fill=-1)
    for seed in range(8):
        moved = pipeline(row, rng(seed))
        assert moved["mask"].dtype == np.int64
        assert set(moved["mask"].ravel()) <= {-1, 0, 1000}
        assert np.mean((moved["image"] > 125) != (moved["mask"] > 0)) < 0.02
        rows, columns = np.nonzero(moved["mask"] > 0)
        around = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
        assert gap(moved["boxes"], around) < 2


def test_a_palette_mask_keeps_its_indices_and_ignores_colours():
    mask = Image.fromarray(noise(20, 20)[..., 0] % 5).convert("P")
    mask.putpalette(list(noise(1, 256).ravel()))
    steps = [v.ColorJitter(0.9), v.Normalize(MEAN, STD), v.RandomErasing(1)]
    row = {"image": encode(noise(20, 20)), "mask": encode(mask, "PNG")}
    np.testing.assert_array_equal(v.Compose(steps, mask="mask")(row, rng())["mask"], mask)


def test_boxes_that_left_the_image_are_dropped_with_their_labels():
    row = {"image": noise(20, 20), "boxes": [[0, 0, 4, 4], [4, 4, 9, 9]], "names": ["a", "b"]}
    kept = v.Compose([v.CenterCrop(10)], boxes="boxes", per_box="names")(row)
    assert (kept["boxes"].tolist(), kept["names"]) == ([[0, 0, 4, 4]], ["b"])
    clipped = v.Compose([v.CenterCrop(10)], boxes="boxes")(row)
    assert clipped["boxes"].tolist() == [[0, 0, 0, 0], [0, 0, 4, 4]]
    none = v.Compose([v.CenterCrop(10)], boxes="boxes")(row | {"boxes": []})
    assert none["boxes"].shape == (0, 4)


def test_masks_follow_a_stack():
    images = noise(16 * 12, 12).reshape(16, 12, 12, 3)
    pipeline = v.Compose([v.RandomCrop(12, 3), v.RandomHorizontalFlip()], mask="mask")
    batch = first_batch(us.ArrayDataset(image=images, mask=images[..., 1]).random_map(pipeline))
    np.testing.assert_array_equal(batch["mask"], batch["image"][..., 1])


def _pair():
    return us.ArrayDataset(image=noise(16, 8).reshape(2, 8, 8, 3), mask=np.ones((2, 8, 8), "u1"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: v.RandomHorizontalFlip()(noise(4, 4)), "random_map"),
        (lambda: us.wrap([1]).map(v.RandomHorizontalFlip()), "random_map"),
        (lambda: v.Resize(2)(np.zeros((4, 4, 3), np.float32)), "must be uint8"),
        (lambda: v.Resize(2)(np.zeros((3, 8, 8), np.uint8)), "channels last"),
        (lambda: v.Resize(2)(None), "an image must be"),
        (lambda: v.Resize(2)((noise(4, 4), 1)), "columns=0"),
        (lambda: v.Resize(2)({"jpg": b""}), "'image', but the columns are"),
        (lambda: v.Resize(0), "size must be at least 1"),
        (lambda: v.Resize(2, "cubic"), "interpolation must be one of"),
        (lambda: v.RandomCrop(9)(noise(4, 4), rng()), "pad_if_needed"),
        (lambda: v.Normalize([123.7, 116.3, 103.5], STD), "0-1 scale"),
        (lambda: v.Normalize(MEAN, 0), "above 0"),
        (lambda: v.ColorJitter(hue=0.6), "hue must be"),
        (lambda: v.GaussianBlur(4), "odd"),
        (lambda: v.Compose([v.Normalize(0, 1), v.Resize(2)]), "only RandomErasing may follow"),
        (lambda: v.RandomApply([v.Normalize(0, 1)])(noise(4, 4), rng()), "every image"),
        (lambda: v.Compose([v.MixUp()]), "loader.map"),
        (lambda: v.Compose([v.RandomHorizontalFlip]), "an instance"),
        (lambda: v.Compose([v.Compose([], mask="m")]), "outermost"),
        (lambda: v.Compose([], mask="m")({"image": noise(4, 4), "m": noise(5, 4)}), "its image's"),
        (lambda: v.Compose([], boxes="b")({"image": noise(9, 9), "b": [[5, 5, 2, 2]]}), "COCO"),
        (lambda: v.Compose([], mask="mask", mask_fill=-1)(_pair()[0]), "mask_fill must fit"),
        (lambda: _pair().map(v.Resize(4), columns=["image", "mask"])[0], "mask="),
    ],
)
def test_errors_name_the_remedy(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_torchvisions_transforms_need_a_pil_image():
    from torchvision.transforms import v2

    invert, pixels = v2.RandomInvert(1), noise(4, 4)
    for wrapper in lambda one: v.Compose([one]), v.Lambda:
        with pytest.raises(TypeError, match=r"Lambda\(transform, pil=True\)"):
            wrapper(invert)
    np.testing.assert_array_equal(v.Lambda(invert, pil=True)(pixels), ~pixels)


@pytest.mark.parametrize("mode", ["L", "P"])
def test_an_encoded_mask_among_the_columns_is_refused(mode):
    image = Image.fromarray(noise(8, 8))
    rows = us.wrap([{"image": encode(image), "mask": encode(image.convert(mode), "PNG")}])
    with pytest.raises(ValueError, match="'mask' is grey or has a palette"):
        rows.map(v.Resize(4), columns=["image", "mask"])[0]
    assert rows.map(v.CenterCrop(4), columns=["image", "mask"])[0]["mask"].shape == (4, 4, 3)


def test_grey_among_colour_images():
    images = us.wrap([Image.fromarray(noise(8, 8)).convert(mode) for mode in ("L", "RGB")])
    assert images.map(v.Pad(1, (1, 2, 3)))[[0, 1]][:, 0, 0].tolist() == [[1, 2, 3]] * 2
    assert v.decode(images[0]).shape == (8, 8, 3)
    with pytest.raises(ValueError, match="three means"):
        images.map(v.Normalize(0.5, 0.5))[[0, 1]]


def test_a_batchs_memory_is_reused_only_once_every_view_is_gone():
    buffers = Buffers()
    first = buffers.empty((1 << 20, 2), np.uint8)
    address, view = first.ctypes.data, first[5:].T
    del first
    second = buffers.empty((1 << 20, 2), np.uint8)
    assert not np.shares_memory(second, view)
    del view
    assert buffers.empty((1 << 19,), np.float32).ctypes.data == address


def test_map_batch_takes_a_transform():
    data = us.ArrayDataset(image=np.full((2, 4, 5, 3), 255, np.uint8))
    batch = us.Loader(data.map_batch(v.Normalize(0, 1), columns="image"), 2).peek()
    assert np.array_equal(batch["image"], np.ones((2, 3, 4, 5)))
