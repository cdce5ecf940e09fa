import os
import pickle
import shutil

import numpy as np
import pytest

import unisample as us
from unisample.datasets.base import View
from unisample.datasets.formats.class_folders import ClassFolders
from unisample.datasets.selection import Selection

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
SUFFIXES = ("jpg", ".PNG")


def write(root, *names):
    """Files that hold their own names."""
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(name))
    return root


def dataset(root, **options):
    source = ClassFolders(root, SUFFIXES, **options)
    return View(source, Selection(source.size))


def rows(root, **options):
    return [(os.fsdecode(row["image"]), row["label"]) for row in dataset(root, **options)]


@pytest.mark.slow
def test_classes_and_order_are_torchvisions(tmp_path):
    from torchvision.datasets import DatasetFolder

    odd = os.fsdecode(b"caf\xe9")
    names = ["10.jpg", "9.JPG", "B.png", "a b.Png", "é.jpg", f"{odd}.jpg", "caf\U0001f600.jpg"]
    folders = ["b", "b/x", "b/x/y", "b/x-1", "b/x.jpg", "b-1", "B", "10", "9", "_c", "猫", odd]
    root = write(tmp_path / "root", *(f"{folder}/{name}" for folder in folders for name in names))
    write(root, "b/notes.txt", "README", "deep/only/here/1.jpg")
    write(tmp_path, "outside/1.jpg", "outside/more/2.jpg")
    (root / "linked").symlink_to(tmp_path / "outside")
    (root / "b/linked").symlink_to(tmp_path / "outside")
    (root / "b/link.jpg").symlink_to(tmp_path / "outside/1.jpg")
    ours, theirs = ClassFolders(root, SUFFIXES), DatasetFolder(root, str, (".jpg", ".png"))
    assert ours.classes == theirs.classes
    assert [(ours.path(n), ours.labels[n]) for n in range(ours.size)] == theirs.samples
    batch = ours.read(np.arange(ours.size)[::-1], None)
    assert batch["label"].tolist() == theirs.targets[::-1]
    assert batch["image"] == [(root / path).read_bytes() for path, _ in theirs.samples[::-1]]


def test_a_folder_of_several_blocks_stays_sorted(tmp_path, monkeypatch):
    monkeypatch.setattr("unisample.datasets.formats.class_folders._BLOCK", 3)
    monkeypatch.setattr("unisample.files.names._BLOCK", 5)
    names = sorted(f"a/{number}.jpg" for number in range(20))
    write(tmp_path, *(f"a/{number}.txt" for number in range(9)), "a/.7.jpg", "a/8.jpg.txt")
    assert rows(write(tmp_path, *names)) == [(name, 0) for name in names]


def test_hidden_files_and_folders_shift_no_label(tmp_path):
    write(tmp_path, "a/1.jpg", "b/2.jpg", ".DS_Store", "a/._1.jpg", "__MACOSX/a/1.jpg")
    write(tmp_path, ".ipynb_checkpoints/1.jpg", "a/.ipynb_checkpoints/1.jpg", "b/Thumbs.db")
    assert rows(tmp_path) == [("a/1.jpg", 0), ("b/2.jpg", 1)]


def test_labels_are_read_only_also_in_a_copy(tmp_path):
    source = ClassFolders(write(tmp_path, "a/1.jpg", "b/1.jpg", "b/c/2.jpg"), SUFFIXES)
    for labels in source.labels, pickle.loads(pickle.dumps(source)).labels:
        assert (labels.tolist(), labels.dtype, labels.flags.writeable) == ([0, 1, 1], "i8", False)


def test_an_empty_class_is_refused_or_keeps_its_label(tmp_path):
    write(tmp_path, "a/notes.txt", "b/1.jpg")
    with pytest.raises(FileNotFoundError, match=r"none in \['a'\].*allow_empty=True"):
        dataset(tmp_path)
    assert rows(tmp_path, allow_empty=True) == [("b/1.jpg", 1)]


def test_images_in_the_root(tmp_path):
    with pytest.raises(FileNotFoundError, match="name the folder above it"):
        dataset(write(tmp_path, "cover.jpg"))
    with pytest.warns(UserWarning, match=r"1 image with no class, such as .*cover\.jpg"):
        assert rows(write(tmp_path, "a/1.jpg")) == [("a/1.jpg", 0)]


def test_files_that_may_be_images_are_not_left_out_silently(tmp_path):
    with pytest.warns(UserWarning, match=r"2 files with the suffixes \['', '.heic'\]"):
        assert len(dataset(write(tmp_path, "a/1.jpg", "a/2.HEIC", "a/3", "a/1.json"))) == 1


@pytest.mark.parametrize(
    "links", [{"a/x": "a"}, {"a/x": "."}, {"c": "."}, {"a/x": ".."}, {"a/x": "b", "b/x": "a"}]
)
def test_a_link_loop_is_refused(tmp_path, links):
    write(tmp_path, "a/1.jpg", "b/1.jpg")
    for link, target in links.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    with pytest.raises(ValueError, match="leads back to"):
        dataset(tmp_path)


@pytest.mark.parametrize("link", ["a/2.jpg", "a/more", "b"])
def test_a_broken_link_is_refused(tmp_path, link):
    (write(tmp_path, "a/1.jpg") / link).symlink_to("gone")
    with pytest.raises(FileNotFoundError, match=f"{link} is a broken link"):
        dataset(tmp_path)


def test_an_unreadable_folder_is_refused(tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # permissions would not stop root
        if path.endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    write(tmp_path, "a/1.jpg", "a/locked/2.jpg")
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        with pytest.raises(PermissionError, match="locked"):
            dataset(tmp_path)


@pytest.mark.parametrize("root", ["~/data", "data"])
def test_the_root_is_settled_at_construction(tmp_path, monkeypatch, root):
    write(tmp_path / "data", "a/1.jpg")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    data = dataset(root)
    monkeypatch.chdir("/")
    assert data[0]["image"] == b"a/1.jpg"


def test_a_failed_read_names_the_row_and_the_file(tmp_path):
    source = ClassFolders(write(tmp_path, "a/1.jpg", "a/2.jpg"), SUFFIXES)
    os.remove(source.where(1))
    with pytest.raises(FileNotFoundError, match=r"(?s)a/2\.jpg.*row at index 1"):
        source.read(np.array([1, 0]), None)


def test_a_state_fits_a_copy_but_not_other_files(tmp_path):
    root = write(tmp_path / "one", *(f"{kind}/{n}.jpg" for kind in "ab" for n in range(3)))
    loader = us.Loader(dataset(root), 2, shuffle=True)
    batches = iter(loader)
    next(batches), next(batches)
    state, copy = loader.state_dict(), shutil.copytree(root, tmp_path / "two")
    resumed = us.Loader(dataset(copy), 2, shuffle=True)
    resumed.load_state_dict(state)
    assert [batch["image"] for batch in resumed] == [batch["image"] for batch in batches]
    (copy / "a/2.jpg").rename(copy / "a/3.jpg")
    with pytest.raises(ValueError, match="split is"):
        us.Loader(dataset(copy), 2, shuffle=True).load_state_dict(state)
