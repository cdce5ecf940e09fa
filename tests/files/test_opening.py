import sys

import pytest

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
