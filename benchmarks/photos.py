"""Photo-like JPEGs for the benchmarks: collages of scikit-learn's two sample photographs."""

import io
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

_CLASSES, _TILE = 10, 250
_SHAPES = [(500, 375), (500, 333), (375, 500), (500, 400), (333, 500), (480, 360), (640, 427)]


def write_folder(root: Path, count: int, enlarged: float = 1) -> Path:
    """Sizes around 500 x 375, times `enlarged`. Detail is a photograph's at its own scale."""
    rng = np.random.default_rng(0)
    originals = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    for number in range(count):
        width, height = (round(side * enlarged) for side in _SHAPES[number % len(_SHAPES)])
        image = Image.new("RGB", (width, height))
        for top in range(0, height, _TILE):
            for left in range(0, width, _TILE):
                source = originals[rng.integers(2)]
                x, y = rng.integers(np.subtract(source.size, _TILE)).tolist()
                image.paste(source.crop((x, y, x + _TILE, y + _TILE)), (left, top))
        folder = root / f"{number % _CLASSES}"
        folder.mkdir(parents=True, exist_ok=True)
        image.save(folder / f"{number}.jpg", quality=92 if enlarged == 1 else 88)
    return root


def write_shards(folder: Path, target: Path, count: int = 4) -> list[str]:
    """The folder's images as WebDataset shards."""
    files, shards = sorted(folder.glob("*/*.jpg")), [f"{target}-{n}.tar" for n in range(count)]
    for number, shard in enumerate(shards):
        with tarfile.open(shard, "w") as archive:
            for file in files[number::count]:
                for kind, data in ("jpg", file.read_bytes()), ("cls", file.parent.name.encode()):
                    member = tarfile.TarInfo(f"{file.stem}.{kind}")
                    member.size = len(data)
                    archive.addfile(member, io.BytesIO(data))
    return shards
