"""The dialect's readers of images beside MindSpore's, on the same files."""

import gzip
import json
import os
import pickle
import struct
import subprocess
import sys

import mindspore.dataset as live
import numpy as np
import pytest
from PIL import Image

from tests.dialects.test_mindspore_dialect import (  # noqa: F401
    Counting,
    Unsized,
    added,
    epochs,
    same,
    subclass,
    unseeded,
    using,
)
from unisample.dialects.mindspore import on_numpy as ours
from unisample.dialects.mindspore import on_torch

UNTIDY = [
    *("b/1.jpg", "b/10.JPG", "b/2.png", "b/.DS_Store", "b/._1.jpg", "b/notes.txt", "b/bare"),
    *("B/x.jpg", ".ipynb_checkpoints/h.jpg", "b-c/é.jpg", "b-c/z.jpg", "猫/a b.jpg", "top.jpg"),
]


def folder_with(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(name.encode())
    return str(root)


@pytest.fixture(scope="module")
def untidy(tmp_path_factory):
    root = tmp_path_factory.mktemp("untidy")
    (root / "a, empty").mkdir()
    return folder_with(root, UNTIDY)


def write_mnist(folder, split, count):
    rng = np.random.default_rng(count)
    images = struct.pack(">4I", 2051, count, 28, 28) + rng.bytes(count * 784)
    labels = struct.pack(">2I", 2049, count) + rng.integers(0, 10, count, np.uint8).tobytes()
    (folder / f"{split}-images-idx3-ubyte").write_bytes(images)
    (folder / f"{split}-labels-idx1-ubyte").write_bytes(labels)


@pytest.fixture(scope="module")
def mnist(tmp_path_factory):
    root = tmp_path_factory.mktemp("mnist")
    write_mnist(root, "train", 23)
    write_mnist(root, "t10k", 6)
    return str(root)


def write_cifar(path, count, labels):
    rng = np.random.default_rng(list(path.name.encode()))
    records = np.frombuffer(bytearray(rng.bytes(count * (3072 + labels))), np.uint8)
    records = records.reshape(count, -1)
    records[:, :labels] %= 10
    path.write_bytes(records.tobytes())


def facts(data):
    questions = "get_col_names output_shapes output_types num_classes get_class_indexing"
    return [getattr(data, question)() for question in questions.split()]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"extensions": [".jpg"]},
        {"extensions": [".JPG", ".png", ""]},
        {"class_indexing": {"b-c": 5, "B": -7, "猫": 5}},
        {"decrypt": lambda path: path.encode()[::-1]},
    ],
    ids="-".join,
)
def test_files_and_classes_of_a_folder(untidy, options):
    def program(ds):
        data = ds.ImageFolderDataset(untidy, shuffle=False, **options)
        return facts(data), facts(data.take(1).batch(1)), epochs(data, 1)

    same(program)


ORDERS = {
    "default": lambda ds, read: read(),
    "num_samples": lambda ds, read: read(num_samples=5),
    "first rows": lambda ds, read: read(num_samples=5, shuffle=False),
    "shard": lambda ds, read: read(num_shards=5, shard_id=4),
    "shard in order": lambda ds, read: read(num_shards=5, shard_id=3, shuffle=False, num_samples=2),
    "sequential": lambda ds, read: read(sampler=ds.SequentialSampler(2, 4)),
    "subset": lambda ds, read: read(sampler=ds.SubsetRandomSampler([5, 1, 7, 2])),
    "list": lambda ds, read: read(sampler=[3, 0, 3]),
    "home-made": lambda ds, read: read(sampler=range(8, 2, -1)),
    "counts its epochs": lambda ds, read: read(sampler=Counting()),
    "of unknown length": lambda ds, read: read(sampler=Unsized()),
    "subclass": lambda ds, read: read(sampler=subclass(ds)),
    "pk": lambda ds, read: read(sampler=ds.PKSampler(3)),
    "pk shuffled": lambda ds, read: read(sampler=ds.PKSampler(3, shuffle=True, num_samples=11)),
    "pk used": lambda ds, read: using(read(), ds.PKSampler(2, shuffle=True)),
    "pk sharded": lambda ds, read: added(
        read(sampler=ds.PKSampler(4)), ds.DistributedSampler(2, 1)
    ),
    "split": lambda ds, read: read(shuffle=False).split([0.7, 0.3])[1],
    "steps": lambda ds, read: (read() + read().skip(2)).shuffle(4).repeat(2).project("label"),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("reader", ["ImageFolderDataset", "MnistDataset"])
def test_seeded_orders(untidy, mnist, reader, order):
    def program(ds):
        def read(**options):
            return getattr(ds, reader)(mnist if reader == "MnistDataset" else untidy, **options)

        data = ORDERS[order](ds, read)
        return data.get_dataset_size(), epochs(data)

    same(program)


@pytest.mark.parametrize("classes", [1, 2, 3, 6, 7])
def test_pk_draws_rows_after_any_number_of_classes(tmp_path, classes):
    root = folder_with(tmp_path, [f"{c}/{n}" for c in range(classes) for n in range(5 + c)])
    same(lambda ds: epochs(ds.ImageFolderDataset(root, sampler=ds.PKSampler(4, shuffle=True))))


@pytest.mark.parametrize("usage", [None, "train", "test", "all"])
@pytest.mark.parametrize("reader", ["MnistDataset", "FashionMnistDataset", "KMnistDataset"])
def test_the_mnist_family(mnist, reader, usage):
    def program(ds):
        data = getattr(ds, reader)(mnist, usage)
        return facts(data), len(data), epochs(data.batch(4), 1)

    same(program)


@pytest.mark.slow
def test_cifar(tmp_path):
    (ten := tmp_path / "10").mkdir(), (hundred := tmp_path / "100").mkdir()
    write_cifar(ten / "data_batch_2.bin", 10_000, 1)
    write_cifar(ten / "test_batch.bin", 10_005, 1)
    write_cifar(hundred / "test.bin", 10_000, 2)
    (ten / "batches.meta.txt").write_text("airplane\n")

    def program(ds):
        datasets = [ds.Cifar10Dataset(str(ten), usage) for usage in (None, "train", "test")]
        datasets.append(ds.Cifar100Dataset(str(hundred), sampler=ds.PKSampler(2)))
        return [(facts(data), len(data), epochs(data.batch(5).take(2), 1)) for data in datasets]

    same(program)


def test_short_cifar_files_and_gzipped_mnist_are_read_too(tmp_path):
    write_cifar(tmp_path / "data_batch_1.bin", 7, 1)
    assert len(ours.Cifar10Dataset(tmp_path)) == 7
    write_mnist(tmp_path, "train", 5)
    expected = epochs(ours.MnistDataset(tmp_path, shuffle=False), 1)
    plain = list(tmp_path.glob("*ubyte"))
    for path in plain:
        path.with_suffix(".gz").write_bytes(gzip.compress(path.read_bytes()))
    assert epochs(ours.MnistDataset(tmp_path, shuffle=False), 1) == expected
    for path in plain:
        path.unlink()
    assert epochs(ours.MnistDataset(tmp_path, shuffle=False), 1) == expected


@pytest.mark.parametrize("workers", [None, 2])
def test_decoding(tmp_path, workers):
    rng = np.random.default_rng(0)
    for number, (mode, suffix) in enumerate(
        [("RGB", "png"), ("L", "png"), ("RGB", "jpg"), ("RGBA", "png")]
    ):
        (tmp_path / str(number)).mkdir()
        image = Image.fromarray(rng.integers(0, 256, (6, 9, 3), np.uint8)).convert(mode)
        image.save(tmp_path / str(number) / f"image.{suffix}")

    def program(ds):
        data = ds.ImageFolderDataset(str(tmp_path), decode=True, num_parallel_workers=workers)
        return epochs(data.map(lambda image: image[1:], "image").batch(2))

    same(program)


def test_the_size_counts_only_the_classes_that_are_read(untidy):
    assert len(ours.ImageFolderDataset(untidy, class_indexing={"b-c": 0})) == 2
    assert len(live.ImageFolderDataset(untidy, class_indexing={"b-c": 0})) == 12


def test_parts_under_pk_share_no_row(untidy):
    parts = ours.ImageFolderDataset(untidy, sampler=ours.PKSampler(4)).split([0.5, 0.5])
    first, second = ({str(row) for rows in epochs(part, 9) for row in rows} for part in parts)
    assert first
    assert second
    assert not first & second


def test_a_reader_resumes_pickles_and_yields_the_backends_tensors(mnist):
    data = on_torch.MnistDataset(mnist, sampler=ours.PKSampler(2, shuffle=True)).batch(3)
    iterator = data.create_tuple_iterator()
    list(iterator), next(iterator)
    resumed = pickle.loads(pickle.dumps(data)).create_tuple_iterator()
    resumed.load_state_dict(json.loads(json.dumps(iterator.state_dict())))
    pairs = list(zip(iterator, resumed, strict=True))
    assert pairs
    assert all(mine[0].equal(theirs[0]) for mine, theirs in pairs)


def test_refusals(tmp_path, untidy, mnist):
    nested = folder_with(tmp_path / "nested", ["train/cat/1.jpg"])
    write_mnist(tmp_path, "train", 3)
    os.link(f"{mnist}/t10k-labels-idx1-ubyte", tmp_path / "t10k-labels-idx1-ubyte")
    (tmp_path / "test_batch.bin").write_bytes(b"cut short")
    refusals = {
        "there is none at": lambda: ours.MnistDataset(tmp_path / "absent"),
        "train/cat is a folder": lambda: ours.ImageFolderDataset(nested),
        "dot and case": lambda: ours.ImageFolderDataset(untidy, extensions=["jpg"]),
        "are not among": lambda: ours.ImageFolderDataset(untidy, class_indexing={"dog": 0}),
        r"cannot read .*notes\.txt": lambda: ours.ImageFolderDataset(
            untidy, extensions=[".txt"], decode=True
        ),
        "must not be negative": lambda: ours.MnistDataset(mnist, sampler=range(-1, 2)),
        "must be below 29": lambda: ours.MnistDataset(mnist, sampler=range(30)),
        "first sampler": lambda: added(ours.MnistDataset(mnist), ours.PKSampler(2)),
        "pairs like": lambda: ours.MnistDataset(tmp_path),
        "usage must be": lambda: ours.MnistDataset(mnist, "valid"),
        "binary version": lambda: ours.Cifar10Dataset(mnist),
        "whole records": lambda: ours.Cifar10Dataset(tmp_path),
    }
    for message, program in refusals.items():
        with pytest.raises((ValueError, OSError), match=message):
            list(program())


@pytest.mark.parametrize("shard", range(3))
def test_padded_rows_even_out_the_shards(untidy, shard):
    filler = {"image": np.zeros(1, np.uint8), "label": np.array(-1, np.int32)}

    def program(ds):
        images = ds.ImageFolderDataset(untidy, shuffle=False, extensions=[".jpg"])
        data = ds.PaddedDataset([filler] * 2) + images
        data.use_sampler(ds.DistributedSampler(3, shard, shuffle=False))
        return len(data), data.num_classes(), epochs(data, 2)

    same(program)


def test_a_cache_changes_nothing(mnist):
    cached = ours.MnistDataset(mnist, shuffle=False, cache=ours.DatasetCache(session_id=1, size=0))
    assert epochs(cached, 1) == epochs(ours.MnistDataset(mnist, shuffle=False), 1)


def test_operators_are_attributes_that_load_when_they_are_asked_for():
    program = """
import sys
import unisample.dialects.mindspore as plain
from unisample.dialects.mindspore import on_jax, on_numpy, on_torch
assert "unisample.dialects.mindspore.vision" not in sys.modules
for ds in on_numpy, on_jax, on_torch, plain:
    assert ds.vision.Decode and ds.transforms.TypeCast and ds.text.Vocab
    assert not hasattr(ds, "audio")
    assert not {"vision", "transforms", "text", "communication"} & set(ds.__all__)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
