import mindspore as ms
import mindspore.dataset.engine as de
import numpy as np

ms.set_seed(3)
rows = [(np.array(i),) for i in range(11)]
for rank in range(3):
    options = {"num_shards": 3, "shard_id": rank} if rank else {"shuffle": False}
    data = de.GeneratorDataset(source=rows, column_names=["id"], **options).batch(2)
    batches = data.create_tuple_iterator(num_epochs=3)
    print([[ids.tolist() for (ids,) in batches] for _ in range(3)])
