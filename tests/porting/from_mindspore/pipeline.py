import numpy as np
from mindspore import dataset as de
from mindspore import set_seed


class Pairs:
    def __len__(self):
        return 10

    def __getitem__(self, index):
        return np.full(2, index, np.float32), np.array(index % 3, np.int32)


def create(train, batch_size=3):
    data = de.GeneratorDataset(Pairs(), column_names=["image", "label"], shuffle=train)
    data = data.map(operations=[lambda x: x / 2, lambda x: x + 1], input_columns="image")
    return data.batch(batch_size, drop_remainder=train).repeat(2 if train else 1)


set_seed(5)
for data in create(True), create(False):
    for _ in range(2):
        print(len(data), [(image.tolist(), label.tolist()) for image, label in data])
