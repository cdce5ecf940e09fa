import sys
import threading
from types import SimpleNamespace

import pytest

from unisample.files import progress
from unisample.files.identity import Stamp
from unisample.files.opening import open_stream
from unisample.files.paths import find

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def whole(path, **options):
    (file,) = find(path, (), options)
    with open_stream(file, Stamp.of(file)) as stream:
        return stream.read()


def test_zstd_in_several_frames_and_with_a_long_window(tmp_path):
    long = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    packed = zstd.compress(b"one ") + long.compress(b"two") + long.flush()
    (tmp_path / "a.zst").write_bytes(packed)
    assert whole(tmp_path / "a.zst") == b"one two"
    (tmp_path / "a.zst").write_bytes(packed[:-1])
    with pytest.raises(EOFError):
        whole(tmp_path / "a.zst")


def test_local_files_go_to_threads_only_once_the_caller_has_waited(monkeypatch):
    now = [0]
    monkeypatch.setattr(
        progress, "time", SimpleNamespace(monotonic=lambda: now[0], thread_time=lambda: 0)
    )

    def work(number):
        now[0] += number == 1
        return number, threading.current_thread() is threading.main_thread()

    done = progress.each_local_file(work, range(4), "Opening")
    assert done == [(0, True), (1, True), (2, False), (3, False)]
