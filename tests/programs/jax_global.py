"""Global arrays over two JAX processes with two devices each."""

import sys

import jax
import numpy as np
from loopback_jax import initialize
from report import refusal, write

import unisample as us
from unisample.adapters.jax import batches
from unisample.dialects.torch.on_jax import distributed

address, rank = sys.argv[2], int(sys.argv[3])
initialize(address, rank)

mesh = jax.make_mesh((2, 2), ("hosts", "chips"))
rows = jax.NamedSharding(mesh, jax.P(("hosts", "chips")))
everywhere = jax.jit(lambda tree: tree, out_shardings=jax.NamedSharding(mesh, jax.P()))


def real_ids(steps):
    return [np.asarray(ids)[np.asarray(mask)].tolist() for ids, mask in map(everywhere, steps)]


def loader(data=range(21), batch_size=4, **options):
    usual = {"shuffle": True, "last_batch": "pad", "distributed": True, "backend": "jax"}
    return us.Loader(data, batch_size, **usual | options)


def refused(*arguments, **options):
    return refusal(lambda: list(batches(loader(*arguments, **options), sharding=rows)))


def streamed(source):
    steps = us.Loader(us.StreamDataset(source), 8, backend="jax", distributed=True)
    return refusal(lambda: list(steps))


split, within = loader(), loader(device=jax.NamedSharding(mesh, jax.P("chips")))
write(
    rank,
    {
        "epochs": [real_ids(batches(split, sharding=rows)) for _ in range(2)],
        "dialect": [distributed.get_rank(), distributed.get_world_size(), distributed.barrier()],
        "state": split.state_dict(),
        "within": [within.num_replicas, real_ids(within)],
        "unsharded": real_ids(batches(loader(batch_size=8, distributed=False), sharding=rows)),
        "tail": refused(range(22), last_batch="short"),
        "batch_size": refused(batch_size=2 + 2 * rank),
        "seed": refused(seed=rank),
        "width": refused(np.ones((8, 1 + rank))),
        "ragged": refused([[0] * n for n in range(1, 9)], batchify="pad", shuffle=False),
        "whole stream": streamed(range(1000)),
        "sharded stream": streamed(range(rank, 1000, 2)),
        "same_rank": refused(distributed=False, num_replicas=2, rank=0),
    },
)
jax.distributed.shutdown()
