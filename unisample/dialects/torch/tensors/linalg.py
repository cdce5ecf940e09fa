"""The linear algebra of cameras, poses and point clouds. `__all__` is `torch.linalg`'s part."""

from typing import Any

import numpy as np

from unisample.dialects.torch.tensors import reductions
from unisample.dialects.torch.tensors.arithmetic import sub
from unisample.dialects.torch.tensors.core import ShapeError, Tensor, fresh, missing
from unisample.dialects.torch.tensors.dtypes import FLOAT32, FLOAT64
from unisample.dialects.torch.tensors.methods import method
from unisample.dialects.torch.tensors.operands import array_of

__all__ = ["inv", "norm"]


def inv(A: Any) -> Tensor:
    if (array := array_of(A)).dtype not in (FLOAT32, FLOAT64):
        raise RuntimeError(f"an inverse needs float32 or float64, got {array.dtype}; use .float()")
    try:
        return fresh(np.linalg.inv(array))
    except np.linalg.LinAlgError as error:
        raise RuntimeError(f"a tensor of shape {array.shape} has no inverse: {error}") from None


def norm(input: Any, ord: Any = None, dim: Any = None, keepdim: bool = False) -> Tensor:
    """Of vectors along one `dim`, or of matrices along two."""
    if ord is None:
        return reductions.norm(input, 2, dim, keepdim)
    array, axes = array_of(input), tuple(dim) if isinstance(dim, list) else dim
    return fresh(np.linalg.norm(array.astype(FLOAT64), ord, axes, keepdim).astype(array.dtype))


@method
def inverse(input: Any) -> Tensor:
    return inv(input)


@method
def diag(input: Any, diagonal: int = 0) -> Tensor:
    return fresh(np.diag(array_of(input), diagonal).copy())


@method
def cross(input: Any, other: Any, dim: int | None = None) -> Tensor:
    """Along `dim`, or else the first axis of three."""
    left, right = array_of(input), array_of(other)
    if (3 not in left.shape) if dim is None else left.shape[dim] != 3:
        raise ShapeError(f"cross needs an axis of 3, got shape {left.shape} and dim {dim}")
    return fresh(np.cross(left, right, axis=left.shape.index(3) if dim is None else dim))


def cdist(x1: Any, x2: Any, p: float = 2.0) -> Tensor:
    """The distance of each row of (..., N, D) from each of (..., M, D)."""
    return reductions.norm(sub(array_of(x1)[..., None, :], array_of(x2)[..., None, :, :]), p, -1)


def einsum(equation: str, *operands: Any) -> Tensor:
    given = operands[0] if isinstance(operands[0], list | tuple) else operands
    return fresh(np.einsum(equation, *map(array_of, given)))


def __getattr__(name: str) -> Any:
    raise missing(f"torch.linalg.{name}")
