"""Small made-up copies of the standard datasets."""

import gzip
import hashlib
import io
import pickle
import struct
import tarfile

import numpy as np
from PIL import Image

from tests.dialects.torchvision.sides import photo


def md5(content):
    return hashlib.md5(content).hexdigest()


def idx_files(train="train", test="t10k", count=24):
    rng, files = np.random.default_rng(0), {}
    for split in train, test:
        images, labels = (
            rng.integers(0, 256, (count, 28, 28), "u1"),
            rng.integers(0, 10, count, "u1"),
        )
        files[f"{split}-images-idx3-ubyte"] = (
            struct.pack(">4I", 0x803, count, 28, 28) + images.tobytes()
        )
        files[f"{split}-labels-idx1-ubyte"] = struct.pack(">2I", 0x801, count) + labels.tobytes()
    return files


def gzipped(files):
    return {f"{name}.gz": gzip.compress(content, mtime=0) for name, content in files.items()}


def cifar_files(kind):
    """The files for a CIFAR class, and a subclass that has their checksums."""
    rng, files = np.random.default_rng(0), {}
    key = "labels" if kind.__name__ == "CIFAR10" else "fine_labels"
    for name, _ in kind.train_list + kind.test_list:
        batch = {"data": rng.integers(0, 256, (6, 3072), "u1"), key: rng.integers(0, 3, 6).tolist()}
        files[name] = pickle.dumps(batch, 2)
    files[kind.meta["filename"]] = pickle.dumps({kind.meta["key"]: ["a", "b", "c"]}, 2)

    class Small(kind):
        train_list = tuple((name, md5(files[name])) for name, _ in kind.train_list)
        test_list = tuple((name, md5(files[name])) for name, _ in kind.test_list)
        meta = kind.meta | {"md5": md5(files[kind.meta["filename"]])}

    return {f"{kind.base_folder}/{name}": content for name, content in files.items()}, Small


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def encoded(kind, mode="RGB", size=(61, 83), seed=0, **options):
    Image.fromarray(photo(*size, seed)).convert(mode).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def turned():
    exif = Image.Exif()
    exif[0x0112] = 6
    return exif


def image_files():
    """Every kind of file that a folder of photographs turns out to hold."""
    plain = encoded("JPEG", seed=9)
    return {
        **{
            f"b/{n}.jpg": encoded("JPEG", size=(40 + 7 * n, 90), seed=n, subsampling=n % 3)
            for n in range(12)
        },
        "a/grey.JPEG": encoded("JPEG", "L"),
        "a/cmyk.jpg": encoded("JPEG", "CMYK"),
        "a/progressive.jpg": encoded("JPEG", progressive=True),
        "a/restarts.jpg": encoded("JPEG", restart_marker_rows=1),
        "a/turned.jpg": encoded("JPEG", exif=turned()),
        "a/damaged.jpg": plain[: len(plain) * 2 // 3] + b"\xff\xd9",
        "a/png inside.jpg": encoded("PNG"),
        "a/.hidden.jpg": plain,
        "a/notes.txt": b"",
        "a/x/alpha.png": encoded("PNG", "RGBA"),
        "a/x/y/palette.png": encoded("PNG", "P"),
        "a/x-1/one.bmp": encoded("BMP"),
        ".cache/one.webp": encoded("WEBP"),
        "loose.jpg": plain,
    }
