"""A built-in reader with a sampler, and operators that are put together in a function."""

import hashlib
import tempfile
from pathlib import Path

import mindspore as ms
import mindspore.dataset as ds
import mindspore.dataset.vision as C
import numpy as np
from mindspore import dtype as mstype
from mindspore.dataset import transforms
from mindspore.dataset.vision import Inter
from PIL import Image


def operators(training):
    steps = [C.Decode(), C.Resize(20, Inter.NEAREST)]
    steps += [C.RandomCrop(16), C.RandomHorizontalFlip()] if training else [C.CenterCrop(16)]
    return [*steps, C.HWC2CHW(), transforms.TypeCast(mstype.float32)]


with tempfile.TemporaryDirectory() as folder:
    pixels = np.random.default_rng(0).integers(256, size=(6, 30, 40, 3), dtype=np.uint8)
    for number, image in enumerate(pixels):
        Path(folder, "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(image).save(Path(folder, "ab"[number % 2], f"{number}.png"))
    ms.set_seed(1)
    for training, sampler in (True, ds.RandomSampler()), (False, ds.SequentialSampler(1)):
        rows = ds.ImageFolderDataset(folder, sampler=sampler, num_parallel_workers=1)
        rows = rows.map(operators(training), "image", num_parallel_workers=1)
        rows = rows.map(transforms.TypeCast(ms.int32), "label", num_parallel_workers=1)
        for images, labels in rows.batch(4).create_tuple_iterator(num_epochs=1):
            digest = hashlib.md5(np.float32(images.tolist())).hexdigest()
            print(tuple(images.shape), digest, labels.tolist())
