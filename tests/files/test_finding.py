import threading

import pytest

import unisample as us
from unisample.files import progress
from unisample.files.paths import find


def names(root, *patterns):
    found = find([f"{root}/{pattern}" for pattern in patterns], (".tar",), {})
    return [file.path.removeprefix(f"{root}/") for file in found]


def touch(root, *files):
    for name in files:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def test_braces(tmp_path):
    touch(tmp_path, "s-08.tar", "s-09.tar", "s-10.tar", "s-11.tar", "{a,b}/x.tar")
    assert names(tmp_path, "s-{08..10}.tar") == ["s-08.tar", "s-09.tar", "s-10.tar"]
    assert names(tmp_path, "s-{11,08}.t*") == ["s-08.tar", "s-11.tar"]
    assert names(tmp_path, "{a,b}") == names(tmp_path, "{a,b}/*.tar") == ["{a,b}/x.tar"]
    with pytest.raises(FileNotFoundError, match=r"s-12\.tar"):
        names(tmp_path, "s-{08..12}.tar")
    with pytest.raises(ValueError, match=r"s-09\.tar twice"):
        names(tmp_path, "s-{08..11}.tar", "s-09.tar")


def test_a_folder_of_several_splits_is_refused(tmp_path):
    touch(tmp_path, "in-train-0.tar", "in-val-0.tar", "latest-eval.tar")
    with pytest.raises(ValueError, match=r"splits \['train', 'val'\]"):
        names(tmp_path, "")
    assert len(names(tmp_path, "*")) == 3


def test_only_long_work_shows_a_bar(capsys, monkeypatch):
    assert progress.each_file(abs, [-1, -2], "Indexing") == [1, 2]
    assert not capsys.readouterr().err
    go, threads = threading.Event(), set(threading.enumerate())

    def wait(futures, *arguments, real=progress.wait):
        found = real(futures, 0)
        go.set()
        return found

    monkeypatch.setattr(progress, "wait", wait)
    assert progress.each_file(lambda n: go.wait() and n, [1, 2], "Indexing") == [1, 2]
    assert "Indexing" in capsys.readouterr().err
    assert set(threading.enumerate()) <= threads


@pytest.mark.parametrize(
    "files",
    [
        ["train.tar", "test.tar"],
        ["train-0.tar", "test-0.tar"],
        ["Train.tar", "DEV.tar"],
        ["test-cases-train.tar", "test-cases-test.tar"],
        ["en-00000-of-00001.tar", "fr-00000-of-00001.tar"],
        ["imdb-train.tar", "imdb-unsupervised.tar", "dataset_info.json"],
    ],
)
def test_splits_by_any_name(tmp_path, files):
    touch(tmp_path, *files)
    with pytest.raises(ValueError, match="holds the splits"):
        names(tmp_path, "")
    assert len(names(tmp_path, "*")) == 2


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("lost", range(3))
def test_a_missing_shard(tmp_path, first, lost):
    shards = [f"d/train-{first + n:05}-of-00003.tar" for n in range(3)]
    touch(tmp_path, *shards)
    assert names(tmp_path, "d") == shards
    assert names(tmp_path, f"d/*-0000[{first}]-*") == shards[:1]
    (tmp_path / shards.pop(lost)).unlink()
    for pattern in ("d", "d/train-*", "*", "**/*.tar"):
        with pytest.raises(FileNotFoundError, match=r"2 of 3 shards: train-0000.-of-00003"):
            names(tmp_path, pattern)
    assert names(tmp_path, *shards) == shards


@pytest.mark.parametrize("other", ["./d/a.tar", "d/../d/a.tar", "d//a.tar", "e/a.tar", "b.tar"])
def test_one_file_by_two_names(tmp_path, other):
    touch(tmp_path, "d/a.tar")
    (tmp_path / "e").symlink_to("d")
    (tmp_path / "b.tar").symlink_to("d/a.tar")
    with pytest.raises(ValueError, match="twice"):
        names(tmp_path, "d/a.tar", other)


def test_links_may_share_a_blob(tmp_path):
    touch(tmp_path, "blob", "d/README")
    for name in ("d/0.tar", "d/1.tar"):
        (tmp_path / name).symlink_to("../blob")
    assert names(tmp_path, "d") == ["d/0.tar", "d/1.tar"]


@pytest.mark.parametrize(
    "log", ["data/_delta_log/0.json", "data/.hoodie/a", "metadata/1.metadata.json"]
)
def test_a_table_with_a_log(tmp_path, log):
    touch(tmp_path, "data/k=1/a.tar", log)
    for pattern in ("data", "data/k=1", "data/*/*.tar", "**/*.tar"):
        with pytest.raises(ValueError, match="rows that were removed"):
            names(tmp_path, pattern)
    assert names(tmp_path, "data/k=1/a.tar") == ["data/k=1/a.tar"]


def test_a_folder_of_other_names_asks_for_a_glob(tmp_path):
    (tmp_path / "part-00000").write_text("a")
    with pytest.raises(FileNotFoundError, match=r"pass a glob such as .*/\*$"):
        us.TextDataset(tmp_path)
    assert len(us.TextDataset(tmp_path / "*")) == 1
