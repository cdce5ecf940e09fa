"""A torch script's input pipeline, for the walk-through in docs/porting.md."""

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, random_split
from torchvision import transforms


class Stripes(Dataset):
    def __init__(self, transform: transforms.Compose) -> None:
        self.transform = transform

    def __len__(self) -> int:
        return 100

    def __getitem__(self, index: int) -> tuple[torch.Tensor, torch.Tensor]:
        pixels = np.arange(32 * 32 * 3).reshape(32, 32, 3) * (index + 1) % 251
        return self.transform(Image.fromarray(pixels.astype(np.uint8))), torch.tensor(index % 3)


torch.manual_seed(0)
augment = [transforms.RandomResizedCrop(24), transforms.RandomHorizontalFlip()]
train, test = random_split(Stripes(transforms.Compose([*augment, transforms.ToTensor()])), [80, 20])
loader = DataLoader(train, batch_size=16, shuffle=True)
