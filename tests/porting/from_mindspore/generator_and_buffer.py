import mindspore
import numpy as np


def numbers():
    for number in range(17):
        yield (np.array([number]),)


mindspore.dataset.config.set_seed(4)
data = mindspore.dataset.GeneratorDataset(numbers, ["n"]).shuffle(buffer_size=5).batch(6)
batches = data.create_tuple_iterator(num_epochs=3)
for _ in range(3):
    print([batch[0].tolist() for batch in batches])
