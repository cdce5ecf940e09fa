"""JAX: the "jax" backend, `batches` and `as_initializer`."""

from unisample.backends import needs_extra

with needs_extra("jax"):
    import jax  # noqa: F401

from unisample.adapters.jax.initializers import as_initializer
from unisample.adapters.jax.loaders import batches

__all__ = ["as_initializer", "batches"]
