import mindspore.dataset as ds
import numpy as np

ds.config.set_seed(8)
rows = [(np.array(i),) for i in range(9)]
for sampler in (
    ds.RandomSampler(),
    ds.RandomSampler(replacement=True, num_samples=5),
    ds.SequentialSampler(2, 4),
    ds.SubsetSampler([4, 0, 2]),
    ds.DistributedSampler(2, 1),
):
    iterator = ds.GeneratorDataset(rows, "id", sampler=sampler).create_tuple_iterator(num_epochs=3)
    print([[row[0].tolist() for row in iterator] for _ in range(3)])
