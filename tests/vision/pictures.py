"""Images for the tests, and ways to compare them."""

import io

import numpy as np
from PIL import Image

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def noise(height, width, seed=0):
    """The hardest case for any resampling."""
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def photo(height, width, seed=0):
    """Smooth colour with some grain."""
    coarse = Image.fromarray(noise(height // 24 + 2, width // 24 + 2, seed))
    smooth = np.asarray(coarse.resize((width, height), Image.Resampling.BICUBIC))
    return (smooth * 0.85 + noise(height, width, seed) * 0.1).astype(np.uint8)


def encode(image, kind="JPEG", **options):
    image = Image.fromarray(image) if isinstance(image, np.ndarray) else image
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def by_pillow(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def exif(orientation):
    block = Image.Exif()
    block[0x0112] = orientation
    return block


def gap(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    return np.abs(ours.astype(float) - theirs).max()


def rng(seed=0):
    return np.random.default_rng(seed)


def write_folder(root, count=12, size=(40, 50)):
    """JPEGs of several sizes in three classes."""
    for number in range(count):
        folder = root / ("ant", "bee", "cat")[number % 3]
        folder.mkdir(parents=True, exist_ok=True)
        pixels = photo(size[0] + number, size[1] - number, number)
        (folder / f"{number:03}.jpg").write_bytes(encode(pixels))
    return root
