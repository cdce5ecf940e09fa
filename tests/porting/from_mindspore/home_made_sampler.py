import numpy as np
from mindspore.dataset import GeneratorDataset


class DistributedSampler:
    """Only its name is MindSpore's."""

    def __init__(self, size, rank, ranks):
        self.size, self.rank, self.ranks, self.epoch = size, rank, ranks, 0

    def __iter__(self):
        self.epoch += 1
        order = np.random.RandomState(self.epoch).permutation(self.size).tolist()
        return iter(order[self.rank :: self.ranks])

    def __len__(self):
        return self.size // self.ranks


rows = [(np.array(i),) for i in range(12)]
data = GeneratorDataset(rows, ["id"], sampler=DistributedSampler(12, 1, 2)).batch(4)
batches = data.create_tuple_iterator(num_epochs=3, output_numpy=True)
for _ in range(3):
    print([batch[0].tolist() for batch in batches])
