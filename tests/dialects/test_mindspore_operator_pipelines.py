"""The operators in `map`, beside MindSpore's: the same batches, draws included."""

import json
import random

import numpy as np
import pytest

from tests.dialects.mindspore_operators import (  # noqa: F401
    OURS,
    THEIRS,
    assert_same,
    built,
    default_settings,
    encoded,
    photo,
)

pytestmark = pytest.mark.slow

ds, vision = OURS.ds, OURS.v

FILES = [encoded(photo(100 + 7 * n % 40, 140 - 11 * n % 50, n)) for n in range(14)]
SMALL = np.stack([photo(32, 32, n) for n in range(75)])
FINISH = "Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4]), HWC2CHW()"
TRAIN = f"[RandomCropDecodeResize(96), RandomHorizontalFlip(), {FINISH}]"
CIFAR = f"[RandomCrop(32, 4), RandomHorizontalFlip(), Rescale(1 / 255, 0), {FINISH}]"


def files(side, **options):
    rows = [(file, np.array(n, np.int32)) for n, file in enumerate(FILES)]
    return side.ds.GeneratorDataset(rows, ["image", "label"], **options)


def small(side, images=SMALL, **options):
    return side.ds.NumpySlicesDataset(
        {"image": images, "label": np.arange(len(images))[:, None]}, **options
    )


def epochs(dataset, count=3):
    iterator = dataset.create_tuple_iterator(num_epochs=count, output_numpy=True)
    return [list(iterator) for _ in range(count)]


def check(pipeline, workers=2):
    results = []
    for side in OURS, THEIRS:
        side.ds.config.set_seed(11)
        side.ds.config.set_num_parallel_workers(workers)
        results.append(epochs(pipeline(side)))
    assert_same(*results)


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize(
    "code",
    [
        TRAIN,
        f"[Decode(), Resize(110), CenterCrop(96), {FINISH}]",
        f"[Decode(), RandomResizedCrop(96), RandomColorAdjust(0.4, 0.4, 0.4, 0.1), {FINISH}]",
        "[Decode(), RandomResize(100), RandomCrop(96), RandomRotation(9), ToTensor(), "
        "CutOut(20, 2, False), Normalize([0.5], [0.2], False), TypeCast(dtype.float16)]",
        "Compose([Decode(), RandomApply([RandomVerticalFlip(), RandomColor()]), CenterCrop(9)])",
        "[Decode(), RandomChoice([RandomCrop(20), RandomResizedCrop(20)]), Rescale(2, 1)]",
        "[Decode(), lambda image: image[::2], RandomCrop(30), lambda image: image + 1, ToTensor()]",
        "[Decode(True), Resize(50), CenterCrop(40), lambda image: image.rotate(9), Resize(20)]",
    ],
)
def test_pipelines_on_files(code, workers):
    check(lambda side: files(side).map(built(code, side), "image").batch(4, True), workers)


@pytest.mark.parametrize(
    "code",
    [
        f"[Decode(True), RandomResizedCrop(30), RandomColorAdjust(0.4), ToNumpy(), {FINISH}]",
        "[Decode(), RandomCrop(40), ToPIL(), RandomHorizontalFlip(), ToTensor(), RandomErasing()]",
        "[Decode(True), RandomApply([Invert()]), RandomChoice([Pad(1), Invert()]), CenterCrop(9)]",
    ],
)
def test_python_operators_draw_from_the_global_generator_on_one_worker(code):
    check(lambda side: files(side).map(built(code, side), "image").batch(4), workers=1)


def test_functions_on_both_sides_of_a_crop_draw_row_by_row():
    def noisy(image):
        return image + np.uint8(random.randrange(9))

    check(lambda side: small(side).map([noisy, side.v.RandomCrop(9), noisy]).batch(8), workers=1)


@pytest.mark.parametrize("images", [SMALL, SMALL[..., :1], SMALL[..., 0], SMALL / np.float32(3)])
@pytest.mark.parametrize("together", [False, True])
def test_small_images(images, together):
    def pipeline(side):
        code = (
            "[RandomCrop(28), Resize(32), Rescale(1 / 255, 0), Normalize([0.1], [0.3]), HWC2CHW()]"
        )
        data = small(side, images).map(built("[OneHot(75), TypeCast(np.float32)]", side), "label")
        for operations in [built(code, side)] if together else built(code, side):
            data = data.map(operations, "image")
        return data.batch(32)

    check(pipeline)


@pytest.mark.parametrize(
    "after",
    [
        lambda data: data,
        lambda data: data.shuffle(5).batch(4),
        lambda data: data.batch(4, True).repeat(2),
        lambda data: data.take(5),
        lambda data: data.skip(5),
        lambda data: data.filter(lambda label: label.item() % 3 > 0, "label"),
        lambda data: data.map(lambda image: image * 2, "image").batch(4),
        lambda data: data.project(["label", "image"]),
    ],
)
@pytest.mark.parametrize(
    ("source", "code"), [(files, TRAIN), (small, CIFAR), (small, "RandomHorizontalFlip()")]
)
def test_later_steps_do_not_move_the_draws(source, code, after):
    check(lambda side: after(source(side).map(built(code, side), "image", num_parallel_workers=2)))


@pytest.mark.parametrize("code", [CIFAR, "[lambda image: image, RandomCrop(9)]"])
@pytest.mark.parametrize("processes", [False, True])
def test_one_worker_asked_for_in_map(code, processes):
    options = {"num_parallel_workers": 1, "python_multiprocessing": processes}
    check(lambda side: small(side).map(built(code, side), "image", **options).batch(8))


def test_after_repeat_and_after_batch():
    def pipeline(side):
        data = small(side).repeat(2).map(side.v.RandomCrop(9), "image").batch(8)
        return data.map(side.v.RandomHorizontalFlip(), "image").map(side.t.OneHot(75), "label")

    check(pipeline)


def test_several_columns():
    def pipeline(side):
        data = small(side).map(side.t.Duplicate(), "image", ["image", "mask"])
        operations = built("[RandomHorizontalFlip(), RandomCrop(9), RandomResizedCrop(5)]", side)
        return data.map(operations, ["image", "mask"], ["small", "mask"]).batch(8)

    check(pipeline)


def test_rows_of_different_shapes():
    check(lambda side: files(side).map(built(f"[Decode(), {FINISH}]", side), "image"))


@pytest.mark.parametrize("code", [CIFAR, "[lambda image: image, RandomCrop(9)]"])
def test_on_processes(code):
    options = {"num_parallel_workers": 2, "python_multiprocessing": True}
    check(lambda side: small(side).map(built(code, side), "image", **options).batch(8))


def test_a_pipeline_of_ours_may_hold_mindspores_operators():
    operations = [vision.Decode(), THEIRS.v.Resize(20), vision.CenterCrop(9), vision.HWC2CHW()]
    expected = built("[Decode(), Resize(20), CenterCrop(9), HWC2CHW()]", THEIRS)
    found = epochs(files(OURS, shuffle=False).map(operations), 1)
    assert_same(found, epochs(files(THEIRS, shuffle=False).map(expected), 1))


def test_a_function_may_edit_what_it_is_given():
    def blank(image):
        assert image.flags.c_contiguous
        image[:] = 0
        return image

    images = SMALL.copy()
    for code in "[CenterCrop(9)]", "[ToPIL(), ToNumpy()]", "[RandomVerticalFlip(0)]":
        assert not epochs(small(OURS, images).map([*built(code, OURS), blank]), 1)[0][0][0].any()
    assert_same(images, SMALL)


def corners(operations, **options):
    """Each row is one pixel of an image whose pixels all differ."""
    image = np.indices((250, 250), np.uint8).transpose(1, 2, 0)[..., [0, 1, 1]]
    data = small(OURS, np.broadcast_to(image, (200, 250, 250, 3))).map(operations, **options)
    return np.array([[row[0][0, 0, :2] for row in epoch] for epoch in epochs(data, 2)])


@pytest.mark.parametrize("code", ["RandomCrop(1)", "[ToPIL(), RandomCrop(1)]"])
def test_with_no_seed_draws_are_new_and_even(code):
    drawn = np.concatenate([corners(built(code, OURS), num_parallel_workers=2) for _ in range(2)])
    assert len(np.unique(drawn.reshape(-1, 2), axis=0)) > 750
    assert abs(drawn.mean() - 124.5) < 12


def test_python_operators_on_threads_follow_the_seed():
    runs = []
    for seed in 1, 1, 2:
        ds.config.set_seed(seed)
        runs.append(corners([vision.ToPIL(), vision.RandomCrop(1)], num_parallel_workers=2))
    assert_same(runs[0], runs[1])
    assert (runs[0] != runs[2]).mean() > 0.9
    assert len(np.unique(runs[0].reshape(-1, 2), axis=0)) > 380


def test_direct_calls_on_processes_are_not_duplicated():
    ds.config.set_seed(1)
    crop = vision.RandomCrop(1)
    drawn = corners(lambda image: crop(image), num_parallel_workers=2, python_multiprocessing=True)
    assert len(np.unique(drawn.reshape(-1, 2), axis=0)) > 380


@pytest.mark.parametrize("seed", [5489, 3])
@pytest.mark.parametrize("taken", [0, 2, 4])
@pytest.mark.parametrize(
    "code", [TRAIN, "[Decode(), RandomCrop(50), RandomApply([RandomCrop(40), Pad(5)]), ToTensor()]"]
)
def test_a_resume_gives_the_same_pixels(code, taken, seed):
    ds.config.set_seed(seed)
    data = files(OURS).map(built(code, OURS), "image").shuffle(4).batch(3, True)
    iterator = data.create_tuple_iterator()
    for _ in range(2):
        list(iterator)
    for _ in range(taken):
        next(iterator)
    resumed = data.create_tuple_iterator()
    resumed.load_state_dict(json.loads(json.dumps(iterator.state_dict())))
    assert_same([list(resumed), list(resumed)], [list(iterator), list(iterator)])


@pytest.mark.parametrize("seed", [5489, 3])
def test_a_split_does_not_fix_the_draws(seed):
    ds.config.set_seed(seed)
    part, _ = small(OURS, shuffle=False).map(vision.RandomCrop(9)).split([50, 25], False)
    passes = [*epochs(part.batch(50), 2), *epochs(part.batch(50), 1)]
    assert len({batches[0][0].tobytes() for batches in passes}) == 3


def test_the_parts_of_a_split_are_disjoint():
    ds.config.set_seed(1)
    parts = small(OURS).map(built(CIFAR, OURS), "image").split([50, 25])
    for first, second in zip(*map(epochs, parts), strict=True):
        assert sorted(label.item() for _, label in first + second) == list(range(75))
