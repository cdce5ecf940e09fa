"""An image folder, with torchvision's transforms and two of the program's own."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision.transforms.functional as TF
from PIL import Image, ImageOps
from torch import nn
from torchvision import datasets, transforms
from torchvision.transforms import InterpolationMode, v2


class Solarize:
    def __call__(self, image):
        return ImageOps.solarize(image) if torch.rand(1) < 0.5 else TF.vflip(image)


class Noise(nn.Module):
    def __init__(self, scale):
        super().__init__()
        self.scale = scale

    def forward(self, image):
        return image + torch.rand(image.size()) * self.scale


def pipelines():
    steps = [transforms.RandomResizedCrop(16, interpolation=InterpolationMode.BICUBIC)]
    steps += [transforms.RandomHorizontalFlip(), Solarize(), transforms.ToTensor()]
    steps.append(Noise(0.25))
    yield transforms.Compose([*steps, transforms.Normalize([0.5] * 3, [0.25] * 3)])
    yield v2.Compose([v2.Resize(20), v2.RandomCrop(16), v2.ToImage(), v2.ToDtype(torch.float32)])


with tempfile.TemporaryDirectory() as folder:
    pixels = np.random.default_rng(0).integers(256, size=(6, 30, 40, 3), dtype=np.uint8)
    for number, image in enumerate(pixels):
        Path(folder, "ab"[number % 2]).mkdir(exist_ok=True)
        Image.fromarray(image).save(Path(folder, "ab"[number % 2], f"{number}.jpg"))
    torch.manual_seed(1)
    for transform in pipelines():
        rows = datasets.ImageFolder(folder, transform)
        for images, labels in torch.utils.data.DataLoader(rows, 4, shuffle=True):
            digest = hashlib.md5(np.float32(images.tolist())).hexdigest()
            print(tuple(images.shape), digest, labels.tolist())
