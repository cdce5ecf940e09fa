import torch.utils.data as data
from torch import Generator


def make(rows, train, **extra):
    options = {"batch_size": 4, "shuffle": train, "pin_memory": False} | extra
    return data.DataLoader(rows, **options)


rows = [(index, index / 4) for index in range(10)]
for loader in make(rows, True, generator=Generator().manual_seed(3)), make(rows, False):
    for _ in range(2):
        print([(x.tolist(), y.tolist()) for x, y in loader], len(loader.dataset))
