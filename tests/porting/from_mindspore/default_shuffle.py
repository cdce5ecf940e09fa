import mindspore.dataset as ds
import numpy as np

for seed in 1, 2:
    ds.config.set_seed(seed)
    data = ds.GeneratorDataset([(np.array(i),) for i in range(13)], ["id"]).batch(4)
    batches = data.create_dict_iterator(num_epochs=3, output_numpy=True)
    for _ in range(3):
        print(data.get_dataset_size(), [batch["id"].tolist() for batch in batches])
