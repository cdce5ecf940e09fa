import random

import numpy as np
import torch
from torch.utils.data import DataLoader


class Noisy:
    def __len__(self):
        return 8

    def __getitem__(self, index):
        return index, random.randrange(1000), np.random.randint(1000)


def seed_worker(worker_id):
    np.random.seed(torch.initial_seed() % 2**32)


g = torch.Generator().manual_seed(0)
loader = DataLoader(Noisy(), 2, True, num_workers=2, worker_init_fn=seed_worker, generator=g)
for _ in range(2):
    print([[column.tolist() for column in batch] for batch in loader])
