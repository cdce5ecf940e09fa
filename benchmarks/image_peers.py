"""The other image loaders, each set up as its own docs advise. All give float32 torch tensors."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torchvision
from torch.utils import data
from torchvision import transforms
from torchvision.transforms import v2

from benchmarks.timing import drain, epochs_of

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
LEVELS = [255 * one for one in MEAN], [255 * one for one in STD]
BATCH, WORKERS = 64, 2

Epoch = Callable[[], object]


def on_pil(*steps: Any) -> Any:
    return transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(MEAN, STD)])


def training(module: Any) -> list[Any]:
    return [module.RandomResizedCrop(224), module.RandomHorizontalFlip()]


def in_dataloader(dataset: Any, batch_size: int = BATCH, shuffle: bool = True) -> Epoch:
    options = {"num_workers": WORKERS, "persistent_workers": True}
    return epochs_of(data.DataLoader(dataset, batch_size, shuffle, **options))


def torchvision_pil(root: Path, steps: list[Any]) -> Epoch:
    return in_dataloader(torchvision.datasets.ImageFolder(root, on_pil(*steps)))


def torchvision_tensors(root: Path) -> Epoch:
    def read(path: str) -> torch.Tensor:
        return torchvision.io.decode_image(path, "RGB")

    steps = [*training(v2), v2.ToDtype(torch.float32, scale=True), v2.Normalize(MEAN, STD)]
    return in_dataloader(torchvision.datasets.ImageFolder(root, v2.Compose(steps), loader=read))


def dali(root: Path, count: int) -> Epoch:
    from nvidia.dali import fn, pipeline_def, types

    # On the CPU this executor is the faster one, and it does no work between the timed runs.
    plain = {"exec_async": False, "exec_pipelined": False, "exec_dynamic": False}

    @pipeline_def(batch_size=BATCH, num_threads=WORKERS, device_id=None, **plain)
    def build() -> Any:
        files, labels = fn.readers.file(file_root=str(root), random_shuffle=True, initial_fill=128)
        images = fn.decoders.image_random_crop(files, device="cpu", output_type=types.RGB)
        images = fn.resize(images, resize_x=224, resize_y=224)
        options = {"mean": LEVELS[0], "std": LEVELS[1], "mirror": fn.random.coin_flip()}
        return fn.crop_mirror_normalize(images, dtype=types.FLOAT, **options), labels

    pipeline = build()
    steps = range(count // BATCH)
    return lambda: drain(torch.from_dlpack(pipeline.run()[0].as_tensor()) for _ in steps)


def mlx_data(root: Path) -> Epoch:
    import mlx.data

    files = [{"image": bytes(file), "label": int(file.parent.name)} for file in root.glob("*/*")]
    mean, std = np.array(LEVELS, np.float32)[..., None, None]

    def normalize(pixels: np.ndarray) -> np.ndarray:
        planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        planes -= mean
        planes /= std
        return planes

    def epoch() -> None:
        stream = mlx.data.buffer_from_vector(files).shuffle().to_stream().load_image("image")
        stream = stream.image_random_area_crop("image", (0.08, 1.0), (3 / 4, 4 / 3))
        stream = stream.image_resize("image", 224, 224).image_random_h_flip("image", 0.5)
        stream = stream.key_transform("image", normalize)
        drain(torch.from_numpy(one["image"]) for one in stream.batch(BATCH).prefetch(4, WORKERS))

    return epoch


def mindspore_evaluation(root: Path) -> Epoch:
    import mindspore.dataset as ds
    from mindspore.dataset import vision

    steps = [vision.Decode(), vision.Resize(256), vision.CenterCrop(224)]
    steps += [vision.Normalize(*LEVELS), vision.HWC2CHW()]
    dataset = ds.ImageFolderDataset(str(root), num_parallel_workers=WORKERS)
    dataset = dataset.map(steps, "image", num_parallel_workers=WORKERS).batch(BATCH)
    # An iterator for several epochs would read ahead between the timed runs.
    return lambda: drain(dataset.create_tuple_iterator(num_epochs=1, output_numpy=True))


def webdataset(shards: list[str]) -> Epoch:
    import webdataset as wds

    rows = wds.WebDataset(shards, shardshuffle=len(shards)).shuffle(200).decode("pil")
    rows = rows.to_tuple("jpg", "cls").map_tuple(on_pil(*training(transforms)), int)
    return in_dataloader(rows, shuffle=False)
