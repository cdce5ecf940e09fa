"""The torch-shaped dialect, yielding JAX arrays."""

from unisample.dialects.torch import *  # noqa: F403
from unisample.dialects.torch import __all__ as __all__
from unisample.dialects.torch.binding import bind

globals().update(bind("jax", __name__))
