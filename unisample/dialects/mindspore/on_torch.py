"""The MindSpore-shaped dialect, yielding torch's tensors."""

from unisample.dialects.mindspore import *  # noqa: F403
from unisample.dialects.mindspore import __all__ as __all__
from unisample.dialects.mindspore.binding import bind

globals().update(bind("torch", __name__))
