"""A dataset that draws from the global generator, and tensors that are made for a dataset."""

import torch
from torch.utils.data import DataLoader, Dataset, TensorDataset


class Noisy(Dataset):
    def __init__(self, rows):
        self.rows = rows

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        x, y = self.rows[index]
        return x.flip(0) if torch.rand(1).item() < 0.5 else x + torch.rand(2), y


def make_rows(count):
    features = torch.rand(count, 2)
    labels = torch.randint(0, 3, (count,))
    order = torch.randperm(count)
    return TensorDataset(features[order], labels[order])


torch.manual_seed(0)
for workers in 0, 2:
    loader = DataLoader(Noisy(make_rows(6)), batch_size=2, shuffle=True, num_workers=workers)
    print([(x.tolist(), y.tolist()) for x, y in loader])
