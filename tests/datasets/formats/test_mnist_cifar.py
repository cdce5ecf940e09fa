import gzip
import io
import pickle
import shutil
import struct
import tarfile
from typing import ClassVar

import numpy as np
import pytest

import unisample as us
from unisample.datasets.formats.plain_pickle import load_plain_dict

RNG = np.random.default_rng(0)
DIGITS, LABELS = RNG.integers(0, 256, (6, 28, 28), np.uint8), np.uint8([5, 0, 4, 1, 9, 2])
PHOTOS = RNG.integers(0, 256, (12, 32, 32, 3), np.uint8)
PLANES = PHOTOS.transpose(0, 3, 1, 2).reshape(12, -1)
TEN, FINE, COARSE = (RNG.integers(0, classes, 12) for classes in (10, 100, 20))
PARTS = {True: slice(0, 10), False: slice(10, 12)}


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


def write_mnist(folder, joint="-", suffix="", pack=bytes):
    folder.mkdir(parents=True, exist_ok=True)
    for split, part in {"train": slice(0, 4), "t10k": slice(4, 6)}.items():
        for name, array in {"images{}idx3": DIGITS, "labels{}idx1": LABELS}.items():
            path = folder / f"{split}-{name.format(joint)}-ubyte{suffix}"
            path.write_bytes(pack(idx(array[part])))
    return folder


class Python2(pickle._Pickler):
    """Writes as Python 2 did, whose strings were bytes."""

    def save_string(self, value):
        value = value.encode() if isinstance(value, str) else value
        self.write(pickle.BINSTRING + struct.pack("<i", len(value)) + value)

    dispatch: ClassVar = pickle._Pickler.dispatch | {str: save_string, bytes: save_string}


def as_python_2(value):
    Python2(stream := io.BytesIO(), 2).dump(value)
    return stream.getvalue().replace(b"numpy._core", b"numpy.core")


def write_cifar(root, classes, binary, dump=as_python_2):
    if classes == 10:
        folder = root / f"cifar-10-batches-{'bin' if binary else 'py'}"
        batches = {f"data_batch_{n + 1}": slice(2 * n, 2 * n + 2) for n in range(5)}
        batches["test_batch"], labels = PARTS[False], {"labels": TEN}
        meta, names = "batches.meta", {"label_names": 10}
    else:
        folder = root / f"cifar-100-{'binary' if binary else 'python'}"
        batches = {"train": PARTS[True], "test": PARTS[False]}
        labels = {"coarse_labels": COARSE, "fine_labels": FINE}
        meta, names = "meta", {"coarse_label_names": 20, "fine_label_names": 100}
    folder.mkdir(parents=True)
    for name, part in batches.items():
        if binary:
            records = np.column_stack([*labels.values(), PLANES])[part].astype(np.uint8)
            (folder / f"{name}.bin").write_bytes(records.tobytes())
        else:
            batch = {key: values[part].tolist() for key, values in labels.items()}
            (folder / name).write_bytes(dump(batch | {"data": PLANES[part], "batch_label": "x"}))
    names = {key: [f"class {n}" for n in range(count)] for key, count in names.items()}
    for key, listed in names.items() if binary else ():
        (folder / f"{meta if classes == 10 else key}.txt").write_text("\n".join(listed) + "\n\n")
    if not binary:
        (folder / meta).write_bytes(dump(names))
    return folder


def check(data, images, labels):
    (batch,) = us.Loader(data, len(images))
    assert (list(batch), batch["image"].dtype, batch["label"].dtype) == (
        ["image", "label"],
        np.uint8,
        np.int64,
    )
    assert np.array_equal(batch["image"], images)
    assert batch["label"].tolist() == data.labels.tolist() == list(labels)
    assert data.images.flags.c_contiguous


@pytest.mark.parametrize("place", ["", "MNIST/raw", "raw", "mnist"])
@pytest.mark.parametrize(
    "spelling",
    [("-", "", bytes), (".", "", bytes), ("-", ".gz", gzip.compress), ("-", ".gz", bytes)],
)
def test_mnist_as_people_have_it(tmp_path, place, spelling):
    write_mnist(tmp_path / place, *spelling)
    check(us.MNIST(tmp_path), DIGITS[:4], LABELS[:4])
    check(us.MNIST(str(tmp_path), train=False), DIGITS[4:], LABELS[4:])


def test_one_mnist_is_not_taken_for_the_other(tmp_path):
    write_mnist(tmp_path / "MNIST/raw")
    with pytest.raises(FileNotFoundError, match=r"FashionMNIST/raw.*Nothing is downloaded"):
        us.FashionMNIST(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("images-idx3", idx(DIGITS[:4])[:-784], "cut short"),
        ("images-idx3", idx(DIGITS[:4]) + b"x", "has more"),
        ("images-idx3", gzip.compress(idx(DIGITS[:4]))[:-3], "ended before"),
        ("images-idx3", struct.pack(">4I", 2051, 2**32 - 1, 28, 28), "cut short after 0"),
        ("images-idx3", idx(DIGITS[:4, :20]), r"shape \(28, 28\)"),
        ("images-idx3", idx(LABELS), "IDX mark"),
        ("images-idx3", b"", "IDX mark"),
        ("labels-idx1", idx(LABELS), "each of 4 images"),
        ("labels-idx1", idx(LABELS[:4] + 5), "row 0 has 10"),
    ],
    ids=range(9),
)
def test_wrong_mnist_files(tmp_path, name, content, message):
    (write_mnist(tmp_path) / f"train-{name}-ubyte").write_bytes(content)
    with pytest.raises(ValueError, match=f"train-{name}-ubyte: .*{message}"):
        us.MNIST(tmp_path)


def test_a_transform_gets_each_image(tmp_path):
    data = us.MNIST(write_mnist(tmp_path), transform=lambda image: np.asarray(image)[0])
    assert np.array_equal(data[[0, 1]]["image"], DIGITS[:2, 0])


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("classes", [10, 100])
def test_cifar_as_people_have_it(tmp_path, classes, binary):
    folder = write_cifar(tmp_path / "unpacked", classes, binary)
    archive = tmp_path / f"cifar-{classes}-{'binary' if binary else 'python'}.tar.gz"
    with tarfile.open(archive, "w:gz") as packed:
        packed.add(folder, folder.name)
    kind, labels = (us.CIFAR10, TEN) if classes == 10 else (us.CIFAR100, FINE)
    for root in folder, folder.parent, archive, archive.parent:
        for train, part in PARTS.items():
            check(data := kind(root, train), PHOTOS[part], labels[part])
            assert data.classes == [f"class {n}" for n in range(classes)]
    with pytest.raises(FileNotFoundError, match="root must hold"):
        (us.CIFAR100 if classes == 10 else us.CIFAR10)(archive)
    archive.write_bytes(archive.read_bytes()[:-2])
    with pytest.raises(ValueError, match=archive.name):
        kind(archive)


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_cifar_that_python_3_saved_again(tmp_path, protocol):
    write_cifar(tmp_path, 10, False, lambda value: pickle.dumps(value, protocol))
    check(us.CIFAR10(tmp_path), PHOTOS[:10], TEN[:10])


def test_coarse_labels_and_the_standard_names(tmp_path):
    for path in write_cifar(tmp_path, 100, True).glob("*.txt"):
        path.unlink()
    fine, coarse = us.CIFAR100(tmp_path), us.CIFAR100(tmp_path, coarse=True)
    check(coarse, PHOTOS[:10], fine.coarse_labels)
    assert (coarse.labels.tolist(), coarse.classes) == (COARSE[:10].tolist(), fine.coarse_classes)
    assert (len(fine.classes), len(coarse.classes)) == (100, 20)
    assert all(names == sorted(names) for names in (fine.classes, coarse.classes))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("data_batch_2.bin", bytes(3073 + 3072), "whole records of 3073"),
        ("data_batch_2.bin", b"\x0a" * 3073, "row 0 has 10"),
        ("batches.meta.txt", b"cat\n", "10 classes, got 1"),
        ("data_batch_2", as_python_2({"data": PLANES, "labels": [0] * 12})[:-9000], "bytes"),
        ("data_batch_2", as_python_2({"data": PLANES, "labels": [0]}), "each of 12"),
        ("data_batch_2", as_python_2({"data": PLANES, "labels": [0.5] * 12}), "integer label"),
        ("data_batch_2", as_python_2({"data": PHOTOS, "labels": [0] * 12}), "3072 values"),
        ("data_batch_2", as_python_2({"data": PLANES}), "another dataset"),
    ],
    ids=range(8),
)
def test_wrong_cifar_files(tmp_path, name, content, message):
    folder = write_cifar(tmp_path, 10, "." in name)
    (folder / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        us.CIFAR10(tmp_path)


def test_a_missing_batch_is_named(tmp_path):
    (write_cifar(tmp_path, 10, False) / "data_batch_4").unlink()
    with pytest.raises(FileNotFoundError, match="lacks data_batch_4"):
        us.CIFAR10(tmp_path)


def test_only_plain_data_is_unpickled(tmp_path):
    class Removes:
        def __reduce__(self):
            return shutil.rmtree, (str(tmp_path),)

    refused = {
        pickle.dumps({"data": Removes()}): "shutil.rmtree",
        pickle.dumps({"data": np.array([None])}): "must hold integers",
        b"\x80\x04\x8e" + struct.pack("<Q", 1 << 40) + b".": "bytes",
        b"\x80\x02}r\xff\xff\xff\x7f.": "damaged",
    }
    for content, message in refused.items():
        with pytest.raises(ValueError, match=message):
            load_plain_dict(content)
    assert tmp_path.exists()


@pytest.mark.slow
@pytest.mark.parametrize("train", [True, False])
@pytest.mark.parametrize("name", ["MNIST", "FashionMNIST", "CIFAR10", "CIFAR100"])
def test_rows_are_torchvisions(tmp_path, monkeypatch, name, train):
    from torchvision import datasets

    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)  # the real files' MD5
    if "MNIST" in name:
        write_mnist(tmp_path / name / "raw")
    else:
        write_cifar(tmp_path, int(name[5:]), False)
    ours, theirs = (getattr(library, name)(tmp_path, train) for library in (us, datasets))
    check(ours, np.asarray(theirs.data), np.asarray(theirs.targets))
    assert ours.classes == theirs.classes


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Mnist", "Cifar10", "Cifar100"])
def test_rows_are_mindspores(tmp_path, name):
    import mindspore.dataset

    if name == "Mnist":
        folder = write_mnist(tmp_path)
    else:  # MindSpore takes only files of the real length
        folder = write_cifar(tmp_path, int(name[5:]), True)
        (path,) = folder.glob("test*.bin")
        path.write_bytes(path.read_bytes() * 5000)
    theirs = getattr(mindspore.dataset, f"{name}Dataset")(str(folder), "test", 2, shuffle=False)
    rows = list(theirs.create_dict_iterator(1, output_numpy=True))
    ours = getattr(us, name.upper())(folder, train=False)
    assert np.array_equal(ours.images[:2], [row["image"].squeeze() for row in rows])
    assert ours.labels[:2].tolist() == [row.get("label", row.get("fine_label")) for row in rows]
    if name == "Cifar100":
        assert ours.coarse_labels[:2].tolist() == [row["coarse_label"] for row in rows]
