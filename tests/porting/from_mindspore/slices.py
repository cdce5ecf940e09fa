import mindspore.dataset as ds
import numpy as np

ds.config.set_seed(21)
columns = {"x": np.arange(30).reshape(15, 2), "y": np.arange(15)[:, None], "z": np.ones((15, 1))}
data = ds.NumpySlicesDataset(columns).skip(1).take(12).project(["y", "x"]).batch(5)
batches = data.create_dict_iterator(num_epochs=3)
print(data.get_col_names(), data.get_batch_size())
for _ in range(3):
    print([{name: values.tolist() for name, values in batch.items()} for batch in batches])
