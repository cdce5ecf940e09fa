"""For each parser: sound files, and a reading of any bytes that is held against another parser."""

import csv
import gzip
import io
import json
import pickle
import tarfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from PIL import Image, features

import unisample as us
from tests.chunks import Numbers
from tests.datasets.formats.test_mnist_cifar import DIGITS, LABELS, PLANES, as_python_2, idx
from tests.reading import items, plain
from unisample import vision


class Format(NamedTuple):
    name: str
    """Of the file. An error must have it, or else the folder's."""
    samples: Callable[[], list[bytes]]
    """It may also write the files that belong beside it."""
    check: Callable[[Path, bytes], None]
    repair: Callable[[bytes], bytes] = bytes
    """Makes checksums fit, so that damage gets past them."""


def written(write):
    write(stream := io.BytesIO())
    return stream.getvalue()


def tar_of(files, form=tarfile.GNU_FORMAT):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w", format=form) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
        size = archive.offset + 1024
    return stream.getvalue()[:size]


def tars():
    files = {"a.x": b"1" * 600, "a.y": b"", "é" * 60 + ".x": b"3", "c.x": "a.x"}
    return [tar_of(files, form) for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)]


def with_checksums(data):
    blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
    return b"".join(
        b"%b%06o\0 %b" % (block[:148], sum(block[:148] + block[156:]) + 256, block[156:])
        if block[257:262] == b"ustar"
        else block
        for block in blocks
    )


def check_tar(path, data):
    rows = list(us.TarDataset(path))
    columns = us.TarDataset(path, index=False).read_chunk(0)
    assert {name: [row[name] for row in rows] for name in columns} == plain(columns)
    ours = {value for row in rows for value in row.values() if isinstance(value, bytes)}
    with suppress(tarfile.TarError), tarfile.open(path, "r:") as archive:
        theirs = {archive.extractfile(one).read() for one in archive if one.isreg()}
        assert ours <= theirs or archive.offset < len(data.rstrip(b"\0"))  # it gives up in silence


def check_packed_tar(path, data):
    assert plain(us.TarDataset(path, index=False).read_chunk(0))["x"][0] == b"1" * 600


def good_rows(dataset):
    """Exactly the rows that were counted as bad must fail, each with its line."""
    rows, errors = [], []
    for number in range(len(dataset)):
        try:
            rows.append(dataset[number])
        except ValueError as error:
            errors.append(str(error))
    assert len(errors) == dataset.bad_row_count
    assert all(", line " in error for error in errors)
    return rows


TEXT = "one\r\n\ntwo é\rthree\n  \nfour".encode()


def check_text(path, data):
    rows = [row["text"] for row in good_rows(us.TextDataset(path))]
    wide = data.startswith((b"\xff\xfe", b"\xfe\xff", b"\0\0\xfe\xff"))
    encoding = json.detect_encoding(data) if wide else "utf-8-sig"
    lines = io.StringIO(data.decode(encoding, "surrogateescape"), newline=None)
    assert rows == [
        line.rstrip("\n") for line in lines if line.encode(errors="ignore").decode() == line
    ]


def check_packed_text(path, data):
    rows = [row["text"] for row in us.TextDataset(path)]
    assert rows == TEXT.decode().splitlines() or not data


JSONL = b'{"a": 1, "b": [1.5, {"c": "x\\n"}]}\n\n{"a": NaN, "b": []}\r\n{"a": 2e3, "d": null}'


def check_jsonl(path, data):
    dataset = us.JsonlDataset(path)
    rows = good_rows(dataset)
    if not dataset.bad_row_count and b"\0" not in data:
        lines = filter(None, (line.strip(b" \t\x1a") for line in data.splitlines()))
        for row, line in zip(rows, lines, strict=True):
            theirs = dict.fromkeys(row) | json.loads(line, parse_int=float)
            assert repr(json.loads(json.dumps(row), parse_int=float)) == repr(theirs)


CSV = b'id,text,score\r\n1,"a, ""b""\nc",0.5\n2,plain,\n\n3,"",1e3\n4,x"y,7\n'


def check_csv(path, data):
    good_rows(us.CsvDataset(path))


def check_csv_fields(path, data):
    options = {"delimiter": ",", "header": False}
    names = us.CsvDataset(path, **options).columns
    dataset = us.CsvDataset(path, types=dict.fromkeys(names, str), **options)
    rows = [list(row.values()) for row in good_rows(dataset)]
    if not dataset.bad_row_count and data.isascii() and len(names) > 1:
        theirs = csv.reader(io.StringIO(data.decode(), newline=""))
        assert rows == [row for row in theirs if len(row) > 1]


def only_chunk(reader):
    chunks = [reader.read_chunk(number) for number in range(reader.chunk_count())]
    return plain(chunks[0]) if chunks else []


def npys():
    arrays = np.arange(12).reshape(4, 3), np.ones(3, "u1,(2,)>f4"), np.ones((2, 3), order="F")
    return [
        written(lambda stream: np.lib.format.write_array(stream, array, version))  # noqa: B023
        for array in arrays
        for version in [(1, 0), (3, 0)]
    ]


def check_npy(path, data):
    reader = us.NumpyReader(path)
    ours, theirs = only_chunk(reader), np.load(stream := io.BytesIO(data))
    assert reader.chunk_sizes() == [len(theirs)][: len(theirs)]
    assert not stream.read().startswith(np.lib.format.MAGIC_PREFIX)
    assert theirs.dtype.names or repr(ours) == repr(theirs.tolist())


def npzs():
    return [written(partial(save, a=[1, 2, 3])) for save in (np.savez, np.savez_compressed)]


def check_npz(path, data):
    for name, values in dict(only_chunk(us.NumpyReader(path))).items():
        assert values == [1, 2, 3], name


def check_tokens(path, data):
    rows = us.TokenDataset(path, 2)
    assert plain(rows[0]["tokens"]) == np.load(path).ravel()[:2].tolist()


def arrows():
    columns = {"n": [1, 2, 3], "text": ["a", "bc", None], "list": [[1], [], [2, 3]]}
    table = pa.table(columns | {"kind": pa.array(["x", "y", "x"]).dictionary_encode()})

    def write(new, stream):
        with new(stream, table.schema) as writer:
            writer.write_table(table, max_chunksize=2)

    return [written(lambda s: write(new, s)) for new in (pa.ipc.new_file, pa.ipc.new_stream)]  # noqa: B023


def check_arrow(path, data):
    reader = us.ArrowReader(path)
    items(us.Loader(us.ChunkDataset(reader, 2), batchify="list"))
    chunks = [plain(reader.read_chunk(number)) for number in range(reader.chunk_count())]
    for chunk, size in zip(chunks, reader.chunk_sizes(), strict=True):
        assert {len(column) for column in chunk.values()} == {size}
    opener = pa.ipc.open_file if data.startswith(b"ARROW1") else pa.ipc.open_stream
    with suppress(pa.ArrowException, OSError):
        theirs = opener(data).read_all()
        if chunks and "n" in theirs.column_names and pa.types.is_integer(theirs["n"].type):
            assert [n for chunk in chunks for n in chunk["n"]] == theirs["n"].to_pylist()


def idxs():
    Path("train-labels-idx1-ubyte").write_bytes(idx(LABELS[:2]))
    return [idx(DIGITS[:2]), gzip.compress(idx(DIGITS[:2]), mtime=0)]


def check_idx(path, data):
    images = us.MNIST(path.parent).images
    assert idx(images) == (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)


def pickles():
    batch = {"labels": [3, 4], "filenames": [b"a", b"b"], "data": PLANES[:2] // 128}
    return [as_python_2(batch), *(pickle.dumps(batch, protocol) for protocol in (2, 4, 5))]


def check_cifar(path, data):
    dataset = us.CIFAR10(path.parent, train=False)
    assert dataset.images.shape == (len(dataset.labels), 32, 32, 3)
    assert set(dataset.labels) <= set(range(10))


def pictures(*kinds):
    image = Image.fromarray(PLANES[0].reshape(32, 32, 3)[:20, :24])
    exif = Image.Exif()
    exif[0x0112] = 6
    return [
        written(lambda stream: image.convert(mode).save(stream, kind, exif=exif, **options))  # noqa: B023
        for kind, mode, options in kinds
    ]


def jpegs():
    options = {}, {"progressive": True}, {"restart_marker_blocks": 1}
    return pictures(*(("JPEG", mode, one) for mode in ("RGB", "L", "CMYK") for one in options))


def other_pictures():
    kinds = "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "JPEG2000"
    kinds += ("AVIF",) * ("avif" in features.get_supported_modules())  # from Pillow 11.3
    return pictures(*((kind, mode, {}) for kind in kinds for mode in ("RGB", "L")))


def check_picture(path, data):
    with suppress(vision.ImageError):
        pixels = vision.decode(data, max_pixels=1 << 20)
        assert (pixels.dtype, pixels.shape[2:]) == ("uint8", (3,))
        crop = vision.Compose([vision.CenterCrop(1)])
        assert crop(data).shape == (1, 1, 3)


ROWS = [{"n": n, "text": "é" * n, "ids": np.arange(n), "grid": np.ones((2, n))} for n in range(5)]


def stored(name):
    us.write(ROWS, ".", overwrite=True)
    return [Path(name).read_bytes()]


def check_manifest(path, data):
    assert items(us.read(path.parent)) == plain(ROWS)


def check_part(path, data):
    rows = list(us.read(path.parent))
    assert [list(row) for row in rows] == [list(row) for row in ROWS]


def loaders():
    stream = us.StreamDataset.mix([range(9), range(10, 15)]).filter(bool).shuffle(4)
    chunks = us.ChunkDataset(Numbers([4, 0, 7]), 3)
    return us.Loader(range(14), 3, shuffle=True), us.Loader(stream, 3), us.Loader(chunks)


def states():
    used = [loader for loader in loaders() if list(loader.steps(2))]
    return [json.dumps(loader.state_dict()).encode() for loader in used]


def check_state(path, data):
    try:
        state = json.loads(data)
    except ValueError:
        return
    for loader, unbroken in zip(loaders(), loaders(), strict=True):
        with suppress(ValueError, TypeError):
            loader.load_state_dict(state)
            assert items(loader) == items(unbroken)[2:]


PART = "part-00000-of-00001.arrow"
FORMATS = {
    "tar": Format("a.tar", tars, check_tar, with_checksums),
    "packed tar": Format("a.tgz", lambda: [gzip.compress(tars()[0], mtime=0)], check_packed_tar),
    "text": Format("a.txt", lambda: [TEXT, TEXT.decode().encode("utf-16")], check_text),
    "packed text": Format("a.txt.gz", lambda: [gzip.compress(TEXT, mtime=0)], check_packed_text),
    "jsonl": Format("a.jsonl", lambda: [JSONL], check_jsonl),
    "csv": Format("a.csv", lambda: [CSV, b"sep=;\na; b\n1; 2\n3; 4\n"], check_csv),
    "csv fields": Format("a.csv", lambda: [CSV], check_csv_fields),
    "npy": Format("a.npy", npys, check_npy),
    "npz": Format("a.npz", npzs, check_npz),
    "tokens": Format("a.npy", lambda: npys()[:2], check_tokens),
    "arrow": Format("a.arrow", arrows, check_arrow),
    "idx": Format("train-images-idx3-ubyte", idxs, check_idx),
    "pickle": Format("test_batch", pickles, check_cifar),
    "jpeg": Format("a.jpg", jpegs, check_picture),
    "pictures": Format("a.png", other_pictures, check_picture),
    "manifest": Format("_unisample.json", lambda: stored("_unisample.json"), check_manifest),
    "part": Format(PART, lambda: stored(PART), check_part),
    "state": Format("state.json", states, check_state),
}
