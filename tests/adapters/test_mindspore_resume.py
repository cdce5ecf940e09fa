import time

import mindspore as ms
from mindspore.train import LambdaCallback, Model

import unisample as us
from unisample.adapters.mindspore import as_dataset


def test_a_resumed_run_reads_nothing_past_its_last_epoch():
    read, passes_of_a_callback = [], []
    loader = us.Loader(us.wrap(range(4)).map(lambda row: read.append(row) or row), 2)
    dataset, other = as_dataset(loader), as_dataset(us.Loader(range(4), 2))
    read.clear()

    def epoch_end(context):
        time.sleep(0.1)  # for the pipeline to read ahead
        iterator = other.create_tuple_iterator(num_epochs=3)
        passes_of_a_callback.extend(len(list(iterator)) for _ in range(3))

    callback = LambdaCallback(on_train_epoch_end=epoch_end)
    Model(ms.nn.Identity()).train(3, dataset, callbacks=[callback], initial_epoch=2)
    assert (read, passes_of_a_callback) == ([0, 1, 2, 3], [2, 2, 2])
