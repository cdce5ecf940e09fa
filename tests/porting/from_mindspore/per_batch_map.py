import mindspore.dataset as ds
import numpy as np


def padded(tokens, info):
    width = max(map(len, tokens))
    return ([np.pad(row, (0, width - len(row))) + info.get_batch_num() for row in tokens],)


rows = [(np.arange(i % 4 + 1), np.array(i)) for i in range(9)]
data = ds.GeneratorDataset(rows, ["tokens", "id"], shuffle=False)
data = data.map(lambda i: (i, i * 2), "id", ["id", "twice"])
data = data.batch(4, per_batch_map=padded, input_columns=["tokens"])
for _ in range(2):
    print([sorted((k, v.tolist()) for k, v in row.items()) for row in data.create_dict_iterator()])
