"""The MindSpore-shaped dialect, yielding JAX's arrays."""

from unisample.dialects.mindspore import *  # noqa: F403
from unisample.dialects.mindspore import __all__ as __all__
from unisample.dialects.mindspore.binding import bind

globals().update(bind("jax", __name__))
