"""How far `Compose`'s shortcuts move pixels: the table in docs/vision.md."""

import tempfile
from pathlib import Path

import numpy as np

import unisample as us
from benchmarks import photos
from unisample import vision

CASES = [
    ("JPEGs decoded at 1/2, 1/4 or 1/8 scale, on 3-megapixel photos", 4, "bilinear"),
    ("Bicubic and Lanczos by a faster library, on 500 x 375 photos (bicubic)", 1, "bicubic"),
]


def main() -> None:
    for name, enlarged, interpolation in CASES:
        with tempfile.TemporaryDirectory() as folder:
            root = photos.write_folder(Path(folder), 128, enlarged)
            crop = [vision.RandomResizedCrop(224, interpolation=interpolation)]
            fast, exact = (
                us.Loader(us.ImageFolder(root, vision.Compose(crop, approximate=one)), 128).peek()
                for one in (True, False)
            )
        gaps = np.abs(fast["image"].astype(np.int16) - exact["image"])
        print(f"| {name} | {gaps.mean():.2f} | {np.quantile(gaps, 0.99):.0f} | {gaps.max()} |")


if __name__ == "__main__":
    main()
