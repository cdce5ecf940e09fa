"""A torch script's data and weights, for the walk-through in docs/porting.md."""

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, random_split


class Points(Dataset):
    def __len__(self) -> int:
        return 100

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        return np.float32([index, index / 2]), index % 3


generator = torch.Generator().manual_seed(0)
train, test = random_split(Points(), [80, 20], generator=generator)
loader = DataLoader(train, batch_size=16, shuffle=True, generator=generator)  # new order each epoch

weight = torch.empty(3, 2)
nn.init.normal_(weight, 0.0, 0.02)
