"""A job's training and then its evaluation, as one of msrun's two workers."""

import contextlib
import pickle
from dataclasses import replace

import mindspore as ms
from mindspore import communication
from report import FOLDER, write

from tests.trainers.drivers import with_mindspore

with contextlib.suppress(SystemError):  # see "NumPy 2" in docs/mindspore.md
    ms.Tensor([1.0]) + ms.Tensor([1.0])
communication.init()
ms.set_auto_parallel_context(parallel_mode="data_parallel")

ranks = communication.get_group_size(), communication.get_rank()
job = replace(pickle.loads((FOLDER / "call").read_bytes()), ranks=ranks)
write(ranks[1], [with_mindspore.train(job), with_mindspore.evaluate(job)])
