"""The sequential sampler of MindSpore's difference page, with the array rows that NumPy 2 needs."""

import mindspore as ms
import numpy as np
from mindspore.dataset import SequentialSampler


class Four:
    def __init__(self):
        self.items = list(range(4))

    def __getitem__(self, index):
        return np.array(self.items[index])

    def __len__(self):
        return len(self.items)


ds = Four()
for data in ms.dataset.GeneratorDataset(ds, column_names=["data"], sampler=SequentialSampler()):
    print([column.tolist() for column in data])
