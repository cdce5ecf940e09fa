"""Model.train under msrun."""

import contextlib

import mindspore as ms
from mindspore import communication
from mindspore.train import LambdaCallback, Model
from report import refusal, write

import unisample as us
from unisample.adapters.mindspore import as_dataset


def make():
    return us.Loader(range(21), 2, shuffle=True, distributed=True, backend="mindspore")


early = refusal(make)  # RANK_ID is set already, also in the scheduler
with contextlib.suppress(SystemError):  # see "NumPy 2" in docs/mindspore.md
    ms.Tensor([1.0]) + ms.Tensor([1.0])
communication.init()

loader, epochs = make(), []
record = LambdaCallback(
    on_train_epoch_begin=lambda _: epochs.append([]),
    on_train_step_end=lambda c: epochs[-1].append(
        c.original_args().train_dataset_element[0].asnumpy().tolist()
    ),
)
Model(ms.nn.Identity()).train(2, as_dataset(loader), callbacks=[record])
write(loader.rank, {"epochs": epochs, "state": loader.state_dict(), "early": early})
