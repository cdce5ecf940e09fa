"""SVHN, STL-10, Pascal VOC and CelebA against torchvision's, on small made-up files."""

import io
import sys
import zipfile
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.io

from tests.dialects.torchvision import files
from tests.dialects.torchvision.sides import ORIGINAL, assert_same
from unisample.dialects.torchvision.on_numpy import datasets

pytestmark = pytest.mark.filterwarnings("ignore:.*checksum is not the published one")

THING = "<object><name>cat</name><pose/><bndbox><xmin> 1 </xmin></bndbox></object>"


def svhn_files(rng):
    arrays = {
        "X": rng.integers(0, 256, (32, 32, 3, 4), "u1"),
        "y": np.uint8([[10], [1], [9], [10]]),
    }
    scipy.io.savemat(file := io.BytesIO(), arrays)
    return {"test_32x32.mat": file.getvalue()}


def stl_files(rng):
    found = {"class_names.txt": b"bird\ncar\n", "fold_indices.txt": b"0 1 \n2 0 \n"}
    for part in "train", "test", "unlabeled":
        found[f"{part}_X.bin"] = rng.bytes(3 * 3 * 96 * 96)
        found[f"{part}_y.bin"] = rng.integers(1, 11, 3, "u1").tobytes()
    return {f"stl10_binary/{name}": content for name, content in found.items()}


def voc_files():
    found = {f"ImageSets/{task}/val.txt": b"0\n1\n2\n" for task in ("Main", "Segmentation")}
    for row in range(3):
        found[f"JPEGImages/{row}.jpg"] = files.encoded("JPEG", seed=row)
        found[f"SegmentationClass/{row}.png"] = files.encoded("PNG", "P", seed=row)
        found[f"Annotations/{row}.xml"] = f"<annotation><a>1</a>{THING * row}</annotation>".encode()
    tops = "VOCdevkit/VOC2012", "TrainVal/VOCdevkit/VOC2011"
    return {f"{top}/{name}": content for top in tops for name, content in found.items()}


def celeba_files(rng):
    def table(heading, values):
        rows = (f"{row}.jpg  {'  '.join(map(str, one))}\n" for row, one in enumerate(values))
        return (heading + "".join(rows)).encode()

    found = {
        "list_eval_partition.txt": table("", [[0], [1], [0], [2]]),
        "identity_CelebA.txt": table("", rng.integers(0, 99, (4, 1))),
        "list_bbox_celeba.txt": table("4\nid x y w h\n", rng.integers(0, 99, (4, 4))),
        "list_landmarks_align_celeba.txt": table("4\nx y\n", rng.integers(0, 99, (4, 2))),
        "list_attr_celeba.txt": table("4\nBald Young \n", rng.choice([-1, 1], (4, 2))),
        **{f"img_align_celeba/{row}.jpg": files.encoded("JPEG", seed=row) for row in range(4)},
    }
    return {f"celeba/{name}": content for name, content in found.items()}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    files.write(root, svhn_files(rng) | stl_files(rng) | voc_files() | celeba_files(rng))
    return str(root)


@pytest.mark.parametrize(
    ("name", "options", "attributes"),
    [
        ("SVHN", {"split": "test"}, "data labels url file_md5 split_list"),
        *(
            ("STL10", {"split": split}, "data labels classes url")
            for split in datasets.STL10.splits
        ),
        ("STL10", {"split": "train+unlabeled", "folds": 1}, "labels train_list test_list tgz_md5"),
        ("VOCSegmentation", {"image_set": "val"}, "images masks url md5"),
        ("VOCDetection", {"year": "2011", "image_set": "val"}, "images annotations url md5"),
        ("CelebA", {}, "filename attr attr_names file_list"),
        ("CelebA", {"split": "All", "target_type": ["identity", "bbox", "landmarks"]}, "identity"),
        ("CelebA", {"target_type": []}, "bbox landmarks_align"),
    ],
)
def test_rows_and_attributes(name, options, attributes, root, monkeypatch):
    original = getattr(ORIGINAL.datasets, name)
    monkeypatch.setattr(original, "_check_integrity", lambda _: True, raising=False)

    def code(side):
        T, kind = side.transforms("v1"), getattr(side.datasets, name)
        steps = T.Compose([T.RandomCrop(20), T.ToTensor()])
        bare, changed = kind(root, **options), kind(root, transform=steps, **options)
        rows = [[one[row] for row in range(len(one))] for one in (bare, changed)]
        return [rows, repr(bare), [getattr(bare, one) for one in attributes.split()]]

    assert_same(code)


@pytest.mark.parametrize("name", ["SVHN", "STL10", "VOCDetection", "CelebA"])
def test_a_missing_file_is_named(name, tmp_path):
    with pytest.raises(RuntimeError, match=f"there is no {tmp_path}.*pass download=True"):
        getattr(datasets, name)(tmp_path)


def test_another_checksum_warns(root):
    with pytest.warns(UserWarning, match=r"test_32x32\.mat is used") as caught:
        datasets.SVHN(root, "test")
    assert caught[0].filename == __file__


def test_celeba_comes_through_gdown(tmp_path, monkeypatch):
    stored = {name[7:]: one for name, one in celeba_files(np.random.default_rng(0)).items()}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in [name for name in stored if name.endswith(".jpg")]:
            archive.writestr(name, stored.pop(name))
    stored["img_align_celeba.zip"] = packed.getvalue()
    listed = [(name, files.md5(content), name) for name, content in stored.items()]
    monkeypatch.setattr(datasets.CelebA, "file_list", listed)
    monkeypatch.setitem(sys.modules, "gdown", None)
    with pytest.raises(RuntimeError, match="needs gdown"):
        datasets.CelebA(tmp_path, download=True)
    gdown = SimpleNamespace(
        __spec__=ModuleSpec("gdown", None),
        download=lambda id, output, quiet: Path(output).write_bytes(stored[id]),
    )
    monkeypatch.setitem(sys.modules, "gdown", gdown)
    assert datasets.CelebA(tmp_path, download=True)[1][0].size == (83, 61)
