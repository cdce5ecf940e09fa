import numpy as np
from mindspore.dataset import GeneratorDataset, config

config.set_seed(6)
data = GeneratorDataset([(np.array(i),) for i in range(20)], ["id"], shuffle=False)
for part in data.split([0.7, 0.3]):
    for _ in range(2):
        print(part.get_dataset_size(), [row[0].tolist() for row in part])
