"""Images through a Loader, from a folder, from Parquet and from Hugging Face."""

import json
import multiprocessing
import shutil

import numpy as np
import pytest
from PIL import Image

import unisample as us
from tests.vision.pictures import MEAN, STD, by_pillow, encode, exif, gap, photo, write_folder
from unisample import vision

TRAINING = vision.Compose(
    [
        vision.RandomResizedCrop(12),
        vision.RandomHorizontalFlip(),
        vision.ColorJitter(0.4),
        vision.Normalize(MEAN, STD),
    ]
)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("images"))


def images_of(dataset, batch_size=4, **options):
    with us.Loader(dataset, batch_size, shuffle=True, seed=1, **options) as loader:
        return np.concatenate([us.backends.to_numpy(batch["image"]) for batch in loader])


def test_rows_are_torchvisions(root):
    from torchvision import datasets, transforms

    ours, theirs = us.ImageFolder(root), datasets.ImageFolder(root)
    assert (ours.class_to_idx, ours.labels.tolist()) == (theirs.class_to_idx, theirs.targets)
    for number, (image, label) in enumerate(theirs):
        assert (gap(ours[number]["image"], image), ours[number]["label"]) == (0, label)
        assert ours.path(number) == theirs.samples[number][0]
    pipeline = transforms.Compose([transforms.CenterCrop(9), transforms.ToTensor()])
    assert (
        gap(us.Loader(us.ImageFolder(root, pipeline), 2).peek()["image"][1], pipeline(theirs[1][0]))
        == 0
    )


def test_a_folder_as_people_have_it(tmp_path):
    (folder := tmp_path / "things").mkdir()
    image = Image.fromarray(photo(30, 40))
    files = {
        "a.JPG": encode(image.convert("CMYK")),
        "b.jpg": encode(image.convert("RGBA"), "PNG"),
        "c.png": encode(image.transpose(Image.Transpose.ROTATE_90), exif=exif(6)),
        "d.webp": encode(image, "WEBP"),
        "e.TIFF": encode(image, "TIFF"),
        "._a.JPG": b"Mac OS X",
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    for transform in None, vision.CenterCrop((30, 40)):
        images = us.Loader(us.ImageFolder(tmp_path, transform), 8).peek()["image"]
        assert images.shape == (5, 30, 40, 3)
        assert np.abs(images.astype(int) - image).mean((1, 2, 3)).max() < 8


def test_labels_serve_splits_and_samplers(root):
    folder = us.ImageFolder(root)
    _, held = folder.random_split([3, 1], stratify=folder.labels)
    assert sorted(row["label"] for row in held) == [0, 1, 2]
    assert len(us.ClassBalancedSampler(folder.labels)) == 12


@pytest.mark.parametrize(
    "options",
    [
        {"batch_size": 5},
        {"num_workers": 2},
        {"num_workers": 2, "workers": "fork"},
        pytest.param({"num_workers": 1, "workers": "spawn"}, marks=pytest.mark.slow),
        *({"backend": name} for name in ("torch", "jax", "mindspore")),
    ],
    ids=str,
)
def test_pixels_are_the_same_however_they_are_loaded(root, options):
    folder = us.ImageFolder(root, TRAINING)
    np.testing.assert_array_equal(images_of(folder, **options), images_of(folder), strict=True)


def test_pixels_are_the_same_on_ranks_and_after_a_resume(root):
    folder = us.ImageFolder(root, TRAINING)
    expected = images_of(folder)
    loader = us.Loader(folder, 4, shuffle=True, seed=1)
    list(loader.steps(1))
    for rank in range(2):
        resumed = us.Loader(folder, 4, shuffle=True, seed=1, num_replicas=2, rank=rank)
        resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
        (batch,) = resumed
        np.testing.assert_array_equal(batch["image"], expected[4 + 4 * rank :][:4])


def test_a_transform_that_is_added_later_plans_the_decoding_too(root):
    folder, expected = us.ImageFolder(root), images_of(us.ImageFolder(root, TRAINING))
    for dataset in folder, folder[:5] + folder[5:], folder.map(int, columns="label"):
        for view in dataset.random_map(TRAINING), dataset.random_map(TRAINING, columns="image"):
            np.testing.assert_array_equal(images_of(view), expected)


def test_a_function_before_the_transform_gets_pixels(root):
    def darken(pixels):
        return pixels // 2

    folder, crop = us.ImageFolder(root), vision.CenterCrop(8)
    expected = images_of(folder.map(crop)) // 2
    np.testing.assert_array_equal(
        images_of(folder.map(darken, columns="image").map(crop)), expected
    )
    twice = folder.map(crop).map_batch(darken, columns="image").map(crop)
    np.testing.assert_array_equal(images_of(twice), expected)


def test_threads_are_the_default(root):
    before = set(multiprocessing.active_children())
    loader = us.Loader(us.ImageFolder(root, TRAINING), 2, num_workers=2)
    for _ in loader.map(vision.MixUp(num_classes=3)):
        assert set(multiprocessing.active_children()) == before
    assert loader.engine.fetcher.releases_gil


@pytest.mark.parametrize("transform", [None, TRAINING])
def test_the_folders_limit_holds(root, transform):
    with pytest.raises(vision.ImageError, match="past the limit of 100"):
        us.Loader(us.ImageFolder(root, transform, max_pixels=100), 2).peek()


@pytest.mark.slow
def test_hugging_face_and_parquet(root, tmp_path):
    import datasets

    folder = us.ImageFolder(root)
    paths = [folder.path(number) for number in range(12)]
    expected = images_of(us.ImageFolder(root, TRAINING))
    features = datasets.Features({"image": datasets.Image()})
    for values in paths, [{"bytes": open(path, "rb").read(), "path": None} for path in paths]:  # noqa: SIM115
        table = datasets.Dataset.from_dict({"image": values}, features)
        np.testing.assert_array_equal(images_of(us.wrap(table).random_map(TRAINING)), expected)

    table.to_parquet(tmp_path / "images.parquet")
    chunks = us.ChunkDataset(us.ParquetReader(tmp_path / "images.parquet"), 12, shuffle=False)
    (batch,) = chunks.map(vision.CenterCrop(8), columns="image")
    assert gap(batch["image"], [vision.CenterCrop(8)(path) for path in paths]) == 0

    grey = encode(photo(8, 8)[..., 0], "PNG")
    digits = us.wrap(datasets.Dataset.from_dict({"image": [grey]}, features))
    digits = digits.map(vision.CenterCrop(8))
    assert gap(images_of(digits)[0], digits[0]["image"]) == 0
    assert gap(digits[0]["image"], by_pillow(grey)[..., 0]) == 0


def test_the_transforms_limit_holds_on_a_folder(root):
    with pytest.raises(vision.ImageError, match="past the limit of 100"):
        us.Loader(us.ImageFolder(root, vision.Compose([], max_pixels=100)), 1).peek()


def test_a_transform_cannot_be_set_afterwards(root):
    with pytest.raises(AttributeError, match=r"dataset\.map"):
        us.ImageFolder(root).transform = TRAINING


def test_views_keep_classes_and_labels(root):
    folder = us.ImageFolder(root)
    view = (folder.random_split([1, 1])[0] + folder[::5]).map(vision.CenterCrop(4))[1:]
    assert view.classes == folder.classes
    assert view.labels.tolist() == [row["label"] for row in view]
    assert not hasattr(view.map(abs, columns="label"), "labels")


def test_folders_that_number_their_classes_differently_do_not_join(root, tmp_path):
    shutil.copytree(root / "bee", tmp_path / "bee")
    with pytest.raises(ValueError, match="allow_empty"):
        us.ImageFolder(root) + us.ImageFolder(tmp_path)
    (tmp_path / "ant").mkdir()
    both = us.ImageFolder(root) + us.ImageFolder(tmp_path, allow_empty=True)
    assert both.labels[12:].tolist() == [1] * 4


def test_a_url_is_refused_with_the_remedy():
    with pytest.raises(ValueError, match="TarDataset"):
        us.ImageFolder("memory://photos")
