"""Batches from a function and from a class, with no DataLoader."""

import numpy as np
import torch

tokens = torch.from_numpy(np.arange(50) * 7 % 11)


def get_batch(source, device="cpu"):
    starts = torch.randint(len(source) - 4, (3,))
    inputs = torch.stack([source[start : start + 4] for start in starts])
    return inputs.to(device), inputs[:, -1].unsqueeze(1).to(device)


class Chunks:
    def __init__(self, rows, device):
        self.rows, self.device = rows, device

    def __len__(self):
        return len(self.rows) // 2

    def __iter__(self):
        for start in range(0, len(self.rows), 2):
            yield {"ids": torch.tensor(self.rows[start : start + 2], device=self.device)}


torch.manual_seed(2)
batches = [*get_batch(tokens), *(batch["ids"] for batch in Chunks([1, 2, 3, 4], "cpu"))]
print([batch.tolist() for batch in batches])
print([type(batch).__module__.startswith("unisample") for batch in batches])
