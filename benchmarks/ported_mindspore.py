"""The image pipelines of MindSpore's model zoo, on MindSpore and as `port` leaves them."""

import struct
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import mindspore.dataset
import numpy as np

from benchmarks import photos
from benchmarks.timing import Result, drain, race
from unisample.dialects.mindspore import on_numpy, transforms, vision

_PHOTOS, _SMALL = 1024, 10_000
_MEAN, _STD = [123.675, 116.28, 103.53], [58.395, 57.12, 57.375]


class Modules(NamedTuple):
    ds: Any
    vision: Any
    transforms: Any


OURS = Modules(on_numpy, vision, transforms)
THEIRS = Modules(mindspore.dataset, mindspore.dataset.vision, mindspore.dataset.transforms)


def cases() -> Iterator[Result]:
    on_numpy.config.set_seed(1)  # which is MindSpore's too
    with tempfile.TemporaryDirectory() as folder:
        for work, program, rows, target in programs(Path(folder)):
            ours, theirs = (partial(_epoch, program(side)) for side in (OURS, THEIRS))
            yield race(work, ours, rows, "mindspore.dataset", theirs, target, repeats=3)


def programs(root: Path) -> Iterator[tuple[str, Callable[[Modules], Any], int, float]]:
    folder = str(photos.write_folder(root / "photos", _PHOTOS))
    _write_small(root)
    for work, operators, target in [
        ("training", _training, 1.5),
        ("training with RandomColorAdjust", _colour, 1.5),
        ("training, decoded first", _decoded_first, 1.5),
        ("evaluation", _evaluation, 1.5),
        ("training on PIL images", _on_pil, 1.5),
        ("training with a function of the user's", _with_function, 1),
    ]:
        yield f"ImageFolder, {work}", partial(_photos, folder, operators), _PHOTOS, target
    yield "CIFAR-10, training", partial(_cifar, str(root), 32), _SMALL, 1.5
    yield "CIFAR-10, training at 224 x 224", partial(_cifar, str(root), 224), _SMALL, 1.5
    yield "MNIST, a map for each operator", partial(_mnist, str(root)), _SMALL, 1.5


def _epoch(dataset: Any) -> None:
    drain(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True))


def _write_small(root: Path) -> None:
    rng = np.random.default_rng(0)
    images = struct.pack(">4I", 2051, _SMALL, 28, 28) + rng.bytes(_SMALL * 28 * 28)
    (root / "train-images-idx3-ubyte").write_bytes(images)
    (root / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, _SMALL) + bytes(_SMALL))
    (root / "data_batch_1.bin").write_bytes(rng.bytes(_SMALL * 3073))


def _finish(v: Any) -> list[Any]:
    return [v.Normalize(_MEAN, _STD), v.HWC2CHW()]


def _training(v: Any, *more: Any) -> list[Any]:
    return [v.RandomCropDecodeResize(224), v.RandomHorizontalFlip(), *more, *_finish(v)]


def _colour(v: Any) -> list[Any]:
    return _training(v, v.RandomColorAdjust(0.4, 0.4, 0.4))


def _with_function(v: Any) -> list[Any]:
    return _training(v, lambda image: 255 - image)


def _decoded_first(v: Any) -> list[Any]:
    return [v.Decode(), v.RandomResizedCrop(224), v.RandomHorizontalFlip(), *_finish(v)]


def _evaluation(v: Any) -> list[Any]:
    return [v.Decode(), v.Resize(256), v.CenterCrop(224), *_finish(v)]


def _on_pil(v: Any) -> list[Any]:
    normalize = v.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225], is_hwc=False)
    crop = [v.Decode(to_pil=True), v.RandomResizedCrop(224), v.RandomHorizontalFlip()]
    return [*crop, v.ToTensor(), normalize]


def _batches(side: Modules, dataset: Any, *maps: Any) -> Any:
    for operators in maps:
        dataset = dataset.map(operators, "image")
    return dataset.map(side.transforms.TypeCast(np.int32), "label").batch(32, drop_remainder=True)


def _photos(folder: str, operators: Callable[[Any], list[Any]], side: Modules) -> Any:
    return _batches(side, side.ds.ImageFolderDataset(folder), operators(side.vision))


def _cifar(folder: str, size: int, side: Modules) -> Any:
    v = side.vision
    operators = [v.RandomCrop(32, 4), v.RandomHorizontalFlip(), v.Resize(size)]
    operators += [v.Rescale(1 / 255, 0), v.Normalize([0.49, 0.48, 0.45], [0.2] * 3), v.HWC2CHW()]
    return _batches(side, side.ds.Cifar10Dataset(folder, "train"), operators)


def _mnist(folder: str, side: Modules) -> Any:
    v = side.vision
    maps = v.Resize(32), v.Rescale(1 / 255, 0), v.Normalize([0.1307], [0.3081]), v.HWC2CHW()
    return _batches(side, side.ds.MnistDataset(folder, "train"), *maps)
