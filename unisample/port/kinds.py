"""What a framework's name is for."""

import functools
import re

# The first that matches decides.
_KINDS = {
    "constant": r"timm\.data\.(constants\.)?[A-Z_\d]+$",
    "init": r"torch\.nn\.init\b|mindspore\.common\.initializer\b|jax\.nn\.initializers\b",
    "reader": r"mindspore\.dataset\.\w+Dataset|torch\w+\.datasets\b|torchdata\b",
    "transform": r"mindspore\.dataset\.(vision|transforms|text|audio)\b|\w+\.transforms\b"
    r"|torchvision\.(io|tv_tensors)\b|timm\.data\b|albumentations\b",
    "loading": r"torch\.utils\.data\b|mindspore\.dataset\b|mind\w+\.data(sets?)?\b",
    "device": r"torch\.(cuda|accelerator|backends|mps|xpu|npu|device)\b"
    r"|mindspore\.(context|[gs]et_(auto_parallel_)?context|set_device|ParallelMode|\w+_MODE)\b",
    "other": r"torch\.nn\.(functional|utils\.rnn)\b",
    "model": r"\w+\.(nn|models|optim|train|Model|Parameter|autograd|amp|jit|compile|hub)\b"
    r"|mindspore\.mint\.nn\b|(timm|flax|optax|lightning|pytorch_lightning|transformers)\b",
}
DATA_KINDS = ("reader", "transform", "loading")


@functools.lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    """One of the kinds that docs/porting.md lists.

    >>> kind_of("torch.nn.Linear"), kind_of("torchvision.datasets.MNIST"), kind_of("torch.cat")
    ('model', 'reader', 'other')
    """
    return next((kind for kind, pattern in _KINDS.items() if re.match(pattern, name)), "other")
