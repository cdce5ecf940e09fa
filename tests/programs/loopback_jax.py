"""Joining two JAX processes on 127.0.0.1."""

import jax
from jax._src import xla_bridge


def initialize(address, rank):
    jax.distributed.initialize(
        address, 2, rank, cluster_detection_method="deactivate", coordinator_bind_address=address
    )
    # Gloo would otherwise listen on whatever the machine's name resolves to.
    gloo = xla_bridge._jax.make_gloo_tcp_collectives
    xla_bridge._jax.make_gloo_tcp_collectives = lambda **more: gloo(hostname="127.0.0.1", **more)
