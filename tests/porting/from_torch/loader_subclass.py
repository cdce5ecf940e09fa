from torch import Generator
from torch.utils.data import DataLoader as Base


class Doubling(Base):
    def __iter__(self):
        for batch in super().__iter__():
            yield [2 * value for value in batch.tolist()]


def cycle(loader: "Base"):
    while True:
        yield from loader


kind = {"plain": Base, "doubling": Doubling}["doubling"]
steps = cycle(kind(range(7), batch_size=3, shuffle=True, generator=Generator().manual_seed(9)))
print([next(steps) for _ in range(10)])
