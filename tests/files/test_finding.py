import threading

import pytest

from unisample.files import progress
from unisample.files.paths import find


def names(root, *patterns):
    found = find([f"{root}/{pattern}" for pattern in patterns], (".tar",), {})
    return [file.path.removeprefix(f"{root}/") for file in found]


def touch(root, *files):
    for name in files:
        (root / name).parent.mkdir(exist_ok=True)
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
