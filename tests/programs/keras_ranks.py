"""A job's training and then its evaluation, as one of two Keras processes."""

import os
import pickle
import sys
from dataclasses import replace

from report import FOLDER, write

backend, job = (FOLDER / "backend").read_text(), pickle.loads((FOLDER / "call").read_bytes())
os.environ.update(KERAS_BACKEND=backend, JAX_NUM_CPU_DEVICES="1")
if backend == "jax":
    from loopback_jax import initialize

    initialize(sys.argv[2], rank := int(sys.argv[3]))
else:
    import torch

    torch.distributed.init_process_group("gloo")
    rank = torch.distributed.get_rank()

import keras  # noqa: E402
import with_keras  # noqa: E402

if backend == "jax":
    keras.distribution.set_distribution(keras.distribution.DataParallel(auto_shard_dataset=False))
job = replace(job, ranks=(2, rank))
write(rank, [with_keras.train(job), with_keras.evaluate(job)])
