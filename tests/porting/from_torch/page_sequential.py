"""The sequential sampler of MindSpore's difference page, on the torch side."""

import torch
from torch.utils.data import SequentialSampler


class Four(torch.utils.data.Dataset):
    def __init__(self):
        self.items = list(range(4))

    def __getitem__(self, index):
        return self.items[index]

    def __len__(self):
        return len(self.items)


ds = Four()
for data in torch.utils.data.DataLoader(ds, sampler=SequentialSampler(ds)):
    print(data.tolist())
