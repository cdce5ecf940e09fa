import torch
from torch.utils.data import DataLoader, Sampler


class Repeated(Sampler[int]):
    """Each row three times, dealt to two ranks."""

    def __init__(self, size, rank):
        self.size, self.rank, self.epoch = size, rank, 0

    def __iter__(self):
        g = torch.Generator()
        g.manual_seed(self.epoch)
        order = torch.randperm(self.size, generator=g).tolist()
        return iter([index for index in order for _ in range(3)][self.rank :: 2])

    def __len__(self):
        return self.size * 3 // 2


loader = DataLoader(range(8), batch_size=5, sampler=Repeated(8, 1))
for epoch in range(3):
    loader.sampler.epoch = epoch
    print(len(loader), [batch.tolist() for batch in loader])
