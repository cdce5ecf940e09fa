"""The dialect's datasets against torchvision's: attributes, rows, and a loader's batches."""

import json
import pickle
import platform

import numpy as np
import pytest
import torch
from PIL import Image, ImageFile, ImageOps

from tests.dialects.torchvision import files
from tests.dialects.torchvision.sides import DIALECTS, ORIGINAL, assert_close, assert_same
from unisample.dialects import torch as on_torch
from unisample.dialects.torch import on_numpy
from unisample.dialects.torch.collation import TorchCollator
from unisample.dialects.torchvision.datasets import vision
from unisample.dialects.whole_batches import whole_batch

pytestmark = pytest.mark.slow

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
END = "T.ToTensor(), T.Normalize(MEAN, STD)"
V2_END = "T.ToDtype(torch.float32, scale=True), T.Normalize(MEAN, STD), T.ToPureTensor()"
PIPELINES = [
    ("v1", f"T.RandomResizedCrop(24), T.RandomHorizontalFlip(), {END}"),
    ("v1", f"T.Resize(32, 3), T.CenterCrop(28), {END}"),
    ("v1", f"T.RandomCrop(32, padding=4, fill=(1, 2, 300)), T.RandomVerticalFlip(), {END}"),
    (
        "v1",
        f"T.RandomCrop(32, 4, padding_mode='reflect'), T.RandAugment(), {END}, T.RandomErasing()",
    ),
    ("v1", "T.CenterCrop(64), T.RandomHorizontalFlip(), T.Resize(9), T.PILToTensor()"),
    (
        "v1",
        "T.RandomCrop(20), T.ToTensor(), T.RandomApply([T.Normalize([1], [3])])",
    ),
    ("v1", "T.RandomHorizontalFlip(), T.RandomCrop(20), T.Grayscale(), T.ToTensor(), T.Pad(1)"),
    ("v1", "T.Resize((9, 9)), T.PILToTensor(), T.ConvertImageDtype(torch.float32)"),
    ("v2", f"T.RandomResizedCrop(24), T.ColorJitter(0.3, hue=0.1), T.ToImage(), {V2_END}"),
    ("v2", f"T.ToImage(), T.RGB(), T.RandomResizedCrop(24), T.RandomHorizontalFlip(), {V2_END}"),
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    files.write(root / "images", files.image_files())
    for name in "MNIST", "FashionMNIST", "KMNIST":
        files.write(root / name / "raw", files.idx_files())
    files.write(root / "EMNIST/raw", files.idx_files("emnist-bymerge-train", "emnist-bymerge-test"))
    for kind in ORIGINAL.datasets.CIFAR10, ORIGINAL.datasets.CIFAR100:
        files.write(root, files.cifar_files(kind)[0])
    return root


def composed(side, version, steps):
    T = side.transforms(version)
    return T.Compose(eval(f"[{steps}]", globals() | {"T": T, "torch": side.torch}))


def make(side, name, root, **options):
    kind = getattr(side.datasets, name)
    if name == "ImageFolder":
        return kind(root / "images", **options)
    if name == "EMNIST":
        return kind(root, "bymerge", **options)
    return (files.cifar_files(kind)[1] if "CIFAR" in name else kind)(root, **options)


def batches(side, dataset, **options):
    data = torch.utils.data if side is ORIGINAL else on_numpy if side.own else on_torch
    loader = data.DataLoader(data.random_split(dataset, [0.9, 0.1])[0], 5, shuffle=True, **options)
    return [list(loader), list(loader)]


def whole(side, dataset):
    """Most of the rows, backwards, as one batch."""
    subset = on_numpy.Subset(dataset, range(len(dataset))[::-1])
    rows = range(1, len(subset))
    if side is ORIGINAL:
        return torch.utils.data.default_collate([subset[row] for row in rows])
    return whole_batch(subset, rows, TorchCollator("numpy" if side.own else "torch"))


def test_a_folder_has_torchvisions_files_and_pixels(root):
    def code(side):
        data = make(side, "ImageFolder", root)
        assert data.imgs is data.samples
        return data.classes, data.class_to_idx, data.samples, data.targets, list(data)

    assert_same(code)


@pytest.mark.parametrize(
    "name", ["MNIST", "FashionMNIST", "KMNIST", "EMNIST", "CIFAR10", "CIFAR100"]
)
@pytest.mark.parametrize("train", [True, False])
def test_stored_datasets(root, name, train):
    def code(side):
        data = make(side, name, root, train=train, target_transform=str)
        kinds = [type(data.data).__name__, type(data.targets).__name__]
        return kinds, data.data, data.targets, data.classes, data.class_to_idx, list(data)

    assert_same(code)


def test_the_addresses_and_checksums_are_torchvisions():
    names = (
        "mirrors resources url md5 tgz_md5 filename train_list test_list meta classes_split_dict"
    )
    for kind in "MNIST", "FashionMNIST", "KMNIST", "EMNIST", "CIFAR10", "CIFAR100":
        ours, theirs = (getattr(side.datasets, kind) for side in (DIALECTS["numpy"], ORIGINAL))
        for name in names.split():
            assert getattr(ours, name, None) == getattr(theirs, name, None)


@pytest.mark.parametrize("name", ["ImageFolder", "CIFAR10"])
@pytest.mark.parametrize(("version", "steps"), PIPELINES)
def test_rows_and_batches_have_the_same_bits(root, name, version, steps):
    def code(side):
        data = make(side, name, root, transform=composed(side, version, steps))
        return whole(side, data), list(data), batches(side, data)

    assert_same(code)


def test_the_loader_reads_whole_batches(root, monkeypatch):
    side = DIALECTS["numpy"]
    data = make(side, "MNIST", root, transform=composed(side, "v1", "T.ToTensor()"))
    monkeypatch.setattr(vision.Pairs, "__getitem__", None)
    assert [images.shape[0] for images, _ in on_numpy.DataLoader(data, 20)] == [20, 4]


def test_workers_draw_as_torchs_do(root):
    def code(side):
        data = make(side, "ImageFolder", root, transform=composed(side, *PIPELINES[0]))
        return batches(side, data, num_workers=2)

    assert_same(code)


def test_a_workers_batch_travels_as_bytes(root):
    data = make(side := DIALECTS["numpy"], "CIFAR10", root)
    data.transform, rows = composed(side, "v1", END), range(len(data))
    expected = whole_batch(data, rows, TorchCollator("numpy"))
    message = pickle.dumps(whole_batch(data, rows, TorchCollator("numpy"), sent=True))
    assert len(message) < expected[0].nbytes / 3
    assert_close(pickle.loads(message), expected)


def test_a_batchs_pixels_may_be_made_on_threads(root, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    steps = f"T.RandomResizedCrop(256), T.RandomHorizontalFlip(), {END}, T.RandomErasing()"
    assert_same(
        lambda side: whole(
            side, make(side, "ImageFolder", root, transform=composed(side, "v1", steps))
        )
    )


def test_a_program_may_change_the_attributes(root):
    def code(side):
        digits, folder = make(side, "MNIST", root), make(side, "ImageFolder", root)
        digits.transform = composed(
            side, "v1", "T.Resize(9), T.ToTensor(), T.Normalize([0.1], [0.3])"
        )
        digits.data, digits.targets = (
            side.torch.from_numpy(one.numpy()[5:15]) for one in (digits.data, digits.targets)
        )
        folder.samples = [(path, f"class {label}") for path, label in folder.samples[::2]]
        folder.transform = composed(side, *PIPELINES[1])
        folder.transform.transforms.insert(0, side.transforms("v1").RandomCrop(30))
        return batches(side, digits), batches(side, folder), digits[np.int64(-1)]

    assert_same(code)


def test_a_row_owns_its_memory(root):
    side = DIALECTS["numpy"]
    data = make(side, "MNIST", root, transform=side.transforms("v1").PILToTensor())
    assert not np.shares_memory(data[0][0].numpy(), data.data.numpy())


def test_users_code_gets_the_pil_image_with_its_exif(root):
    def code(side):
        T = side.transforms("v1")
        steps = T.Compose([T.CenterCrop((20, 30)), ImageOps.exif_transpose, T.ToTensor()])
        return list(make(side, "ImageFolder", root, transform=steps))

    assert_same(code)


def test_subclasses_and_wrappers_keep_their_own_rows(root):
    def code(side):
        class Numbered(side.datasets.ImageFolder):
            def __getitem__(self, index):
                return *super().__getitem__(index), index

            def find_classes(self, directory):
                return ["b"], {"b": 7}

        class Doubled:
            def __init__(self, inner):
                self.inner = inner

            def __getattr__(self, name):
                return getattr(self.inner, name)

            def __len__(self):
                return len(self.inner)

            def __getitem__(self, index):
                return self.inner[index], self.inner[index]

        steps = composed(side, *PIPELINES[0])
        wrapped = Doubled(make(side, "CIFAR10", root, transform=steps))
        for own in Numbered(root / "images", steps), wrapped:
            assert whole_batch(own, [0, 1], TorchCollator("numpy")) is None
        return batches(side, Numbered(root / "images", steps)), batches(side, wrapped)

    assert_same(code)


def test_a_cut_file_is_treated_as_pillow_is_told_to(tmp_path, monkeypatch):
    files.write(tmp_path, {"a/cut.jpg": files.encoded("JPEG")[:-400]})

    def code(side):
        return side.datasets.ImageFolder(tmp_path, side.transforms("v1").ToTensor())[0]

    with pytest.raises(OSError, match="truncated"):
        code(DIALECTS["numpy"])
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    assert_same(code)


def test_pillows_limit_on_pixels_holds(root, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    side = DIALECTS["numpy"]
    with pytest.raises(Image.DecompressionBombError):
        make(side, "ImageFolder", root, transform=side.transforms("v1").ToTensor())[-1]


def test_dataset_folders_and_empty_classes(root):
    def code(side):
        kind, top = side.datasets.DatasetFolder, root / "images"
        with pytest.raises(FileNotFoundError):
            kind(top, len, (".txt",))
        some = kind(top, len, is_valid_file=lambda path: "1" in path[-9:], allow_empty=True)
        return list(kind(top, str.upper, ".txt", allow_empty=True)), some.samples

    assert_same(code)


def test_fake_data():
    def code(side):
        data = side.datasets.FakeData(40, (3, 220, 231), 7, random_offset=2)
        return list(data), side.datasets.FakeData(
            2, (1, 4, 4), target_transform=lambda label: label
        )[1]

    expected = list(ORIGINAL.run(code))
    assert_close(list(DIALECTS["torch"].run(code)), expected)
    assert_close(
        list(DIALECTS["numpy"].run(code)),
        expected,
        share=0 if platform.machine() == "x86_64" else 1e-3,
    )


@pytest.mark.parametrize("has_pycocotools", [True, False])
def test_coco(root, tmp_path, monkeypatch, has_pycocotools):
    if not has_pycocotools:
        monkeypatch.setattr("unisample.dialects.torchvision.datasets.coco.find_spec", {}.get)
    notes = [
        {"id": 5, "image_id": 9, "category_id": 1, "area": 4, "iscrowd": 0, "caption": "one"},
        {"id": 2, "image_id": 9, "category_id": 2, "area": 50, "iscrowd": 1, "caption": "two"},
    ]
    content = {
        "images": [{"id": 9, "file_name": "grey.JPEG"}, {"id": 3, "file_name": "turned.jpg"}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": notes,
    }
    (path := tmp_path / "notes.json").write_text(json.dumps(content))
    datasets = DIALECTS["numpy"].datasets
    data = datasets.CocoDetection(root / "images/a", path, transform=np.shape)
    assert list(pickle.loads(pickle.dumps(data))) == [((61, 83, 3), []), ((61, 83, 3), notes)]
    assert (data.ids, data.coco.getImgIds(), data.coco.getImgIds(catIds=[1, 2])) == (
        [3, 9],
        [9, 3],
        [9],
    )
    assert data.coco.getAnnIds(9, iscrowd=False) == data.coco.getAnnIds(areaRng=[0, 9]) == [5]
    assert data.coco.loadCats(data.coco.getCatIds("dog")) == content["categories"][1:]
    assert datasets.CocoCaptions(root / "images/a", path)[1][1] == ["one", "two"]


@pytest.mark.parametrize("mode", ["UNCHANGED", "GRAY", "RGB", "GRAY_ALPHA", "RGBA"])
@pytest.mark.parametrize(
    "kind",
    [
        "JPEG RGB",
        "JPEG L",
        "PNG RGB",
        "PNG RGBA",
        "PNG L",
        "PNG LA",
        "PNG P",
        "PNG I;16",
        "WEBP RGB",
        "WEBP RGBA",
        "GIF P",
    ],
)
def test_decoding(tmp_path, kind, mode):
    (path := tmp_path / "image").write_bytes(files.encoded(*kind.split(), exif=files.turned()))
    if kind.startswith(("JPEG", "PNG I")) and mode.endswith("A"):
        with pytest.raises(ValueError, match="no alpha"):
            DIALECTS["numpy"].io.decode_image(path, mode)
        return
    if kind == "PNG P" and mode.endswith("A"):  # torchvision gives memory that it never wrote
        assert DIALECTS["numpy"].io.decode_image(path, mode).numpy()[-1].min() == 255
        return

    def code(side):
        io = side.io
        upright = io.decode_image(io.read_file(str(path)), mode, apply_exif_orientation=True)
        return io.read_image(str(path), io.ImageReadMode[mode]), upright

    assert_same(code)
