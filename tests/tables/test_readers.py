"""Translating datasets: their paths, their parts, their transforms and the loader around them."""

import ast
import copy

import mindspore.dataset
import PIL.Image
import pytest

from unisample import tables, translate
from unisample.tables import probes
from unisample.tables.expressions import parse, substitute


@pytest.mark.parametrize(
    ("template", "path", "expected"),
    [
        ("inside(x, 'a/b')", "'data/'", "'data/a/b'"),
        ("inside(x, 'a/b')", "''", "'./a/b'"),
        ("inside(x, 'a/b')", "'/'", "'/a/b'"),
        ("inside(x, 'a/b')", "'data/a/b'", "'data/a/b/a/b'"),
        ("inside(x, 'a/b')", "args.root", "f'{args.root}/a/b'"),
        ("outside(x, 'a/b')", "'data/a/b/'", "'data'"),
        ("outside(x, 'a/b')", "'/a/b'", "'/'"),
        ("outside(x, 'a/b')", "'data/b'", "'data/b'"),
        ("outside(x, 'a/b')", "f'{root}/a/b'", "root"),
        ("outside(x, 'a/b')", "f'{root}/c/a/b'", "f'{root}/c'"),
        ("outside(x, 'a/b')", "root", "root"),
    ],
)
def test_paths(template, path, expected):
    assert ast.unparse(substitute(template, {"x": parse(path)})) == expected


@pytest.mark.parametrize(
    ("call", "to", "expected"),
    [
        (
            "datasets.MNIST(root, train=is_train, transform=steps)",
            "mindspore",
            "MnistDataset(f'{root}/MNIST/raw', usage='train' if is_train else 'test', "
            "shuffle=False).map(steps, 'image')",
        ),
        (
            "ds.MnistDataset('d/MNIST/raw', 'test', shuffle=False).map(steps, ['image'])",
            "torch",
            "MNIST('d', train=False, transform=steps)",
        ),
        (
            "ds.MnistDataset(d, 'test', shuffle=False).map(shift, 'label')",
            "unisample",
            "MNIST(d, train=False).map(fn=shift, columns='label')",
        ),
        (
            "ds.EMnistDataset('d/EMNIST/raw', 'letters', 'test', shuffle=False)",
            "torch",
            "EMNIST('d', split='letters', train=False)",
        ),
        (
            "DataLoader(TensorDataset(a, b), 4, True)",
            "mindspore",
            "NumpySlicesDataset((a, b), shuffle=True).batch(4, drop_remainder=False)",
        ),
        ("pad_sequence(rows, True, PAD)", "unisample", "Pad(value=PAD)(rows)"),
        ("unisample.Pad(-1, length=8, truncate=True)", "mindspore", "{column: ([8], -1)})"),
    ],
)
def test_exact(call, to, expected):
    result = translate(call, to)
    assert result.call.endswith(expected)
    assert result.exact


@pytest.mark.parametrize(
    ("call", "to", "expected", "note"),
    [
        ("ds.MnistDataset('d/MNIST/raw')", "torch", "MNIST('d')", "train_and_test=True"),
        ("ds.MnistDataset(d, 'train')", "torch", "MNIST(d, ", "becomes f'{d}/MNIST/raw'"),
        ("datasets.CIFAR10('d')", "mindspore", "'d/cifar-10-batches-bin'", "becomes 'binary'"),
        ("datasets.CIFAR100('d')", "mindspore", "Cifar100Dataset", "'fine_label'"),
        ("ds.VOCDataset('d/VOCdevkit/VOC2007')", "torch", "Segmentation('d', year='2007')", "RGB"),
        ("ds.VOCDataset(d, 'Detection')", "torch", "VOCDetection(d)", "x, y, width, height"),
        ("ds.CocoDataset(d, file, 'Captioning')", "torch", "CocoCaptions", "'dropped'"),
        ("ds.CocoDataset(d, file, 'Keypoint')", "torch", "CocoDetection", "'Keypoint'"),
        ("ds.CSVDataset(file, shuffle=False)", "unisample", "CsvDataset(file", "'inferred'"),
        ("pad_sequence(rows)", "unisample", "Pad()(rows)", "batch_first=False"),
        ("d.padded_batch(4, pad_info=info)", "unisample", "value=...", "does not cover"),
        ("unisample.Loader(d, 4, batchify=unisample.Pad())", "torch", "DataLoader", "lambda rows"),
        ("DataLoader(ImageFolder(d), batch_sampler=b)", "mindspore", "Folder", "batch_sampler=b"),
    ],
)
def test_what_differs_is_said(call, to, expected, note):
    result = translate(call, to)
    assert expected in result.call
    assert note in " ".join(result.notes)
    assert not result.exact


@pytest.mark.parametrize("shuffle", [False, True])
def test_a_loader_around_a_dataset_keeps_its_shuffle(tmp_path, shuffle):
    for label in range(20):
        (tmp_path / f"{label:02}").mkdir()
        PIL.Image.new("RGB", (2, 2)).save(tmp_path / f"{label:02}/1.png")
    call = translate(f"DataLoader(ImageFolder(root), 20, {shuffle})", "mindspore").call
    made = eval(call, {"mindspore": mindspore, "root": str(tmp_path)})
    ((_, labels),) = tables.rows_of(made)
    assert sorted(labels) == list(range(20))
    assert (labels != sorted(labels)) == shuffle


def test_a_member_may_be_set_by_the_constructor_but_must_exist():
    table = copy.deepcopy(tables.load_all()["image_folder"])
    assert probes.signature_mismatch(table, "unisample") is None
    table.members[0].columns["unisample"] = "class_names"
    assert probes.signature_mismatch(table, "unisample") == "it has no class_names"
