"""What the adapter needs of JAX's private names."""

import jax

from unisample.adapters.private_names import attribute, lookup


def post(key: str, value: str) -> str:
    """A `Bulletin` on the key-value store of `jax.distributed`'s coordinator."""
    client = lookup("jax._src.distributed:global_state.client")
    try:
        attribute("jax", client, "key_value_set")(key, value)
    except jax.errors.JaxRuntimeError:  # the key is taken; any other failure comes again here
        return str(attribute("jax", client, "key_value_try_get")(key))
    return value
