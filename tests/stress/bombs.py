"""Small files that stand for a great deal of memory or time. Each is refused, or read, within caps.

Run it in an empty folder: `python -m tests.stress.bombs`.
"""

import bz2
import gzip
import lzma
import re
import struct
import tarfile
import zlib
from functools import partial
from pathlib import Path

import pytest
from PIL import Image

import unisample as us
from tests.files.test_opening import zstd
from tests.stress.capped import faults_in
from tests.stress.formats import tar_of, written
from unisample import vision
from unisample.files import expansion

PACKERS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
HUGE, PIECE = 3 << 30, 1 << 20


def file(name, content):
    Path(name).write_bytes(content)
    return name


def packed(name, head, filler=b"\0"):
    """Each of these formats goes on through several streams."""
    pack = PACKERS[name.rpartition(".")[2]]
    return file(name, pack(head) + pack(filler * PIECE) * (HUGE // PIECE))


def member(name, kind=tarfile.REGTYPE):
    header = tarfile.TarInfo(name)
    header.size, header.type = HUGE, kind
    return header.tobuf(tarfile.GNU_FORMAT)


def text(suffix):
    us.TextDataset(packed(f"a.txt.{suffix}", b"a\n", b"\n"))


def tar(suffix, kind=tarfile.REGTYPE):
    us.TarDataset(packed(f"a.tar.{suffix}", member("a.x", kind)), index=False).read_chunk(0)


def dotted_names():
    us.TarDataset(file("a.tar", tar_of({f"{n}.{n}.jpg": b"" for n in range(1001)})))


def mnist():
    file("train-labels-idx1-ubyte", b"")
    packed("train-images-idx3-ubyte.gz", struct.pack(">4I", 0x803, HUGE // 784, 28, 28))
    us.MNIST(".")


def cifar(pickled):
    file("test_batch", b"\x80\x02" + pickled + b".")
    us.CIFAR10(".", train=False)


def png():
    data = written(partial(Image.new("1", (1, 1)).save, format="PNG"))
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    vision.decode(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])


def jpeg(side, scans):
    data = written(partial(Image.new("L", (8, 8)).save, format="JPEG", progressive=True))
    data = re.sub(rb"(?<=\xff\xc2\0\x0b\x08)....", side.to_bytes(2) * 2, data)
    vision.decode(data[:-2] + data[data.rindex(b"\xff\xda") : -2] * scans + data[-2:])


def npy():
    us.NumpyReader(file("a.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff" + bytes(2 * PIECE)))


def quotes():
    """Each line opens a field that the next closes, as when lines have lost their outer quotes."""
    rows = us.CsvDataset(file("a.csv", b"x,y\n" + b"1,2\n" * 200 + b'a","b\n' * 40_000))
    assert (len(rows), rows.bad_row_count) == (40_200, 40_000)
    rows[200]


DOUBLED = b"K\1q\0" + b"h\0\x86q\0" * 60  # t = t, t
UNPACKS = "unpacks to more than the limit"
BOMBS = {
    **{f"text, {suffix}": (partial(text, suffix), UNPACKS) for suffix in PACKERS},
    **{f"tar, {suffix}": (partial(tar, suffix), UNPACKS) for suffix in PACKERS},
    "a long name in a tar": (partial(tar, "gz", tarfile.GNUTYPE_LONGNAME), UNPACKS),
    "a column for each sample": (dotted_names, "1,001 different extensions"),
    "MNIST": (mnist, UNPACKS),
    "CIFAR": (lambda: us.CIFAR10(packed("cifar.tar.gz", member("data_batch_1"))), UNPACKS),
    "a doubled key": (partial(cifar, b"}" + DOUBLED + b"Ns"), "no plain data"),
    "a deep key": (partial(cifar, b"})" + b"\x85" * 10**6 + b"Ns"), "no plain data"),
    "a list in itself": (partial(cifar, b"]q\0(h\0h\0e"), "no plain data"),
    "PNG": (png, "too many pixels"),
    "JPEG": (partial(jpeg, 60_000, 0), "past the limit of 89"),
    "JPEG scans": (partial(jpeg, 9000, 50_000), "past the limit of 500 scans"),
    "npy": (npy, r"cannot read .*a\.npy"),
    "CSV": (quotes, "line 202.* quote"),
}


def attempt(name):
    open_bomb, message = BOMBS[name]
    with pytest.raises(ValueError, match=message):
        open_bomb()


if __name__ == "__main__":
    expansion._FLOOR >>= 5  # it only saves time
    for name, fault in faults_in(attempt, BOMBS).items():
        print(f"{name}: {fault!r}")
