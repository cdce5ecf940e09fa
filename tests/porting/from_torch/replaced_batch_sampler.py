"""A loader that keeps one endless iterator, as several vision libraries have."""

from itertools import chain, islice, repeat

import torch


class Endless:
    def __init__(self, batches):
        self.batches = batches

    def __iter__(self):
        return chain.from_iterable(repeat(self.batches))


class Lasting(torch.utils.data.DataLoader):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        object.__setattr__(self, "batch_sampler", Endless(self.batch_sampler))
        self.iterator = super().__iter__()

    def __iter__(self):
        return islice(self.iterator, len(self.batch_sampler.batches))


loader = Lasting(range(9), 4, shuffle=True, generator=torch.Generator().manual_seed(2))
for _ in range(3):
    print([batch.tolist() for batch in loader])
