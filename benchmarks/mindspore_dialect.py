"""The MindSpore-shaped dialect beside MindSpore: the same program, giving the same batches."""

import struct
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import mindspore.dataset
import numpy as np
from PIL import Image

import unisample.dialects.mindspore
from benchmarks.arrays import Pairs
from benchmarks.timing import Result, drain, race

_ROWS, _PHOTOS = 20_000, 512


def cases() -> Iterator[Result]:
    x = np.random.default_rng(0).random((_ROWS, 32), np.float32)
    y = np.arange(_ROWS, dtype=np.int32)[:, None]  # MindSpore refuses scalars under NumPy 2
    names = ["x", "y"]

    def slices(ds: Any, **options: Any) -> Any:
        return ds.NumpySlicesDataset((x, y), names, **options)

    def rows(ds: Any) -> Any:
        return ds.GeneratorDataset(Pairs(x, y), names)

    def chain(ds: Any) -> Any:
        train, _ = slices(ds, shuffle=False).split([_ROWS - 1, 1])
        return train.shuffle(1000).project("x").skip(1).batch(256)

    def generated(ds: Any) -> Any:
        return ds.GeneratorDataset(lambda: zip(x, y, strict=True), names).batch(256)

    unisample.dialects.mindspore.config.set_seed(0)
    yield _race("NumpySlicesDataset, shuffled batches", lambda ds: slices(ds).batch(256), 20)
    yield _race("NumpySlicesDataset, split, shuffle, project, skip", chain, 10)
    yield _race("A Python row source", lambda ds: rows(ds).batch(256), 2)
    yield _race("A Python row source, unbatched", rows, 2)
    yield _race("A map per row", lambda ds: rows(ds).map(lambda x: x * 2, "x").batch(256), 2)
    yield _race("A generator function", generated, 2)
    yield from _padding()
    with tempfile.TemporaryDirectory() as folder:
        yield from _small_images(Path(folder))
        yield from _photos(Path(folder, "photos"))
        yield from _text(Path(folder))


def _padding() -> Iterator[Result]:
    rows = [(np.arange(n % 60 + 1), np.array([n])) for n in range(_ROWS)]

    def padded(ds: Any) -> Any:
        return ds.GeneratorDataset(rows, ["ids", "y"]).padded_batch(256, pad_info={})

    def buckets(ds: Any) -> Any:
        data = ds.GeneratorDataset(rows, ["ids", "y"])
        return data.bucket_batch_by_length(["ids"], [20, 40], [256, 256, 256])

    yield _race("padded_batch", padded, 2)
    yield _race("bucket_batch_by_length", buckets, 2)


def _small_images(folder: Path) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    images = struct.pack(">4I", 2051, _ROWS, 28, 28) + rng.bytes(_ROWS * 28 * 28)
    (folder / "train-images-idx3-ubyte").write_bytes(images)
    (folder / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, _ROWS) + bytes(_ROWS))
    for number in range(1, _ROWS // 10_000 + 1):
        (folder / f"data_batch_{number}.bin").write_bytes(rng.bytes(10_000 * 3073))
    yield _reader("MnistDataset", lambda ds: ds.MnistDataset(str(folder)).batch(256))
    yield _reader("Cifar10Dataset", lambda ds: ds.Cifar10Dataset(str(folder)).batch(256))


def _photos(folder: Path) -> Iterator[Result]:
    coarse = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    photo = Image.fromarray(coarse).resize((500, 375))
    for number in range(_PHOTOS):  # of one size, so that they stack undecoded too
        (folder / str(number % 8)).mkdir(parents=True, exist_ok=True)
        photo.save(folder / str(number % 8) / f"{number}.jpg", quality=90)

    def program(decode: bool) -> Callable[[Any], Any]:
        return lambda ds: ds.ImageFolderDataset(str(folder), decode=decode).batch(32)

    yield _reader("ImageFolderDataset", program(False), _PHOTOS)
    yield _reader("ImageFolderDataset, decoding", program(True), _PHOTOS)


def _text(folder: Path) -> Iterator[Result]:
    for part in range(4):
        lines = (f'{n},{n / 7:.4f},"row {n}, with a few more words"\n' for n in range(_ROWS // 4))
        (folder / f"{part}.csv").write_text("".join(lines))
    files, names = str(folder / "*.csv"), ["n", "x", "words"]
    yield _reader("TextFileDataset", lambda ds: ds.TextFileDataset(files).batch(256))
    yield _reader("CSVDataset", lambda ds: ds.CSVDataset(files, ",", [0, 0.0], names).batch(256))


def _reader(name: str, program: Callable[[Any], Any], rows: int = _ROWS) -> Result:
    """Making the dataset is timed too: ours opens its files then, and MindSpore's in each loop."""
    return race(
        f"{name}, opened and read in shuffled batches",
        lambda: drain(program(unisample.dialects.mindspore)),
        rows,
        "mindspore.dataset",
        lambda: drain(program(mindspore.dataset)),
        2,
        repeats=3,
    )


def _race(work: str, program: Callable[[Any], Any], target: float) -> Result:
    ours, theirs = program(unisample.dialects.mindspore), program(mindspore.dataset)
    return race(
        work,
        lambda: drain(ours),
        _ROWS,
        "mindspore.dataset",
        lambda: drain(theirs),
        target,
        repeats=3,
    )
