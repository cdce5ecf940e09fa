"""The part of the `torch` namespace that data code uses, on NumPy. See docs/dialect-torch.md.

>>> from unisample.dialects.torch import tensors
>>> tensors.stack([tensors.arange(2), tensors.tensor([4, 6])]) / 2
tensor([[0. , 0.5],
        [2. , 3. ]])
"""

from math import e, inf, nan, pi
from typing import Any

from unisample.dialects.torch.functions import functions_of
from unisample.dialects.torch.tensors import autograd as autograd
from unisample.dialects.torch.tensors import cuda as cuda
from unisample.dialects.torch.tensors import functional as functional
from unisample.dialects.torch.tensors import linalg as linalg
from unisample.dialects.torch.tensors import nn as nn
from unisample.dialects.torch.tensors.arithmetic import (
    add,
    allclose,
    atan2,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    bmm,
    div,
    divide,
    dot,
    eq,
    equal,
    floor_divide,
    fmod,
    ge,
    ger,
    gt,
    isclose,
    le,
    logical_and,
    logical_or,
    logical_xor,
    lt,
    matmul,
    maximum,
    minimum,
    mm,
    mul,
    multiply,
    mv,
    ne,
    outer,
    pow,
    remainder,
    sub,
    subtract,
    true_divide,
)
from unisample.dialects.torch.tensors.casting import (
    TYPED,
    clone,
    detach,
    is_floating_point,
    is_tensor,
    no_grad,
)
from unisample.dialects.torch.tensors.core import Size, Tensor, from_numpy, missing
from unisample.dialects.torch.tensors.creation import (
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    finfo,
    frombuffer,
    full,
    full_like,
    get_default_dtype,
    iinfo,
    inclusive_range,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from unisample.dialects.torch.tensors.drawing import (
    bernoulli,
    get_rng_state,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randint_like,
    randn,
    randn_like,
    randperm,
    set_rng_state,
)
from unisample.dialects.torch.tensors.dtypes import DTYPES, device, dtype
from unisample.dialects.torch.tensors.elementwise import (
    abs,
    acos,
    asin,
    atan,
    bitwise_not,
    ceil,
    clamp,
    clamp_max,
    clamp_min,
    clip,
    cos,
    deg2rad,
    exp,
    expm1,
    floor,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    log2,
    log10,
    logical_not,
    nan_to_num,
    neg,
    rad2deg,
    reciprocal,
    relu,
    round,
    rsqrt,
    sigmoid,
    sign,
    sin,
    sqrt,
    square,
    tan,
    tanh,
    tril,
    triu,
    trunc,
)
from unisample.dialects.torch.tensors.framework import FRAMEWORK
from unisample.dialects.torch.tensors.handover import hand_over_functions, hand_over_methods
from unisample.dialects.torch.tensors.indexing import (
    argwhere,
    gather,
    index_add,
    index_copy,
    index_fill,
    index_select,
    masked_fill,
    masked_select,
    nonzero,
    scatter,
    scatter_add,
    take,
    where,
)
from unisample.dialects.torch.tensors.joining import (
    cat,
    chunk,
    column_stack,
    concat,
    concatenate,
    dstack,
    flip,
    fliplr,
    flipud,
    hstack,
    pad_sequence,
    repeat_interleave,
    roll,
    rot90,
    split,
    stack,
    tensor_split,
    tile,
    unbind,
    vstack,
)
from unisample.dialects.torch.tensors.linalg import cdist, cross, diag, einsum, inverse
from unisample.dialects.torch.tensors.reductions import (
    all,
    amax,
    amin,
    any,
    argmax,
    argmin,
    count_nonzero,
    cumprod,
    cumsum,
    diff,
    max,
    mean,
    min,
    norm,
    prod,
    softmax,
    std,
    sum,
    var,
)
from unisample.dialects.torch.tensors.saved import load
from unisample.dialects.torch.tensors.saving import save
from unisample.dialects.torch.tensors.shapes import (
    broadcast_to,
    flatten,
    meshgrid,
    moveaxis,
    movedim,
    narrow,
    numel,
    permute,
    ravel,
    reshape,
    select,
    squeeze,
    swapaxes,
    t,
    transpose,
    unsqueeze,
)
from unisample.dialects.torch.tensors.sorting import (
    argsort,
    bincount,
    bucketize,
    isin,
    median,
    searchsorted,
    sort,
    topk,
    unique,
)
from unisample.dialects.torch.tensors.spectra import hann_window, stft

bool = DTYPES["bool"]
uint8 = DTYPES["uint8"]
int8 = DTYPES["int8"]
int16 = short = DTYPES["int16"]
int32 = int = DTYPES["int32"]
int64 = long = DTYPES["int64"]
float16 = half = DTYPES["float16"]
bfloat16 = DTYPES["bfloat16"]
float32 = float = DTYPES["float32"]
float64 = double = DTYPES["float64"]
uint16 = DTYPES["uint16"]
uint32 = DTYPES["uint32"]
uint64 = DTYPES["uint64"]

BoolTensor = TYPED["bool"]
ByteTensor = TYPED["uint8"]
CharTensor = TYPED["int8"]
ShortTensor = TYPED["int16"]
IntTensor = TYPED["int32"]
LongTensor = TYPED["int64"]
HalfTensor = TYPED["float16"]
BFloat16Tensor = TYPED["bfloat16"]
FloatTensor = TYPED["float32"]
DoubleTensor = TYPED["float64"]

range = inclusive_range
default_collate = functions_of(FRAMEWORK).default_collate
default_convert = functions_of(FRAMEWORK).default_convert


def __getattr__(name: str) -> Any:
    raise missing(f"torch.{name}")


# fmt: off
__all__ = [  # noqa: RUF022
    "BFloat16Tensor", "BoolTensor", "ByteTensor", "CharTensor", "DoubleTensor", "FloatTensor",
    "HalfTensor", "IntTensor", "LongTensor", "ShortTensor", "Size", "Tensor", "abs", "acos", "add",
    "all", "allclose", "amax", "amin", "any", "arange", "argmax", "argmin", "argsort", "argwhere",
    "as_tensor", "asin", "atan", "atan2", "bernoulli", "bfloat16", "bincount", "bitwise_and",
    "bitwise_not", "bitwise_or", "bitwise_xor", "bmm", "bool", "broadcast_to", "bucketize", "cat",
    "cdist", "ceil", "chunk", "clamp", "clamp_max", "clamp_min", "clip", "clone", "column_stack",
    "concat", "concatenate", "cos", "count_nonzero", "cross", "cumprod", "cumsum",
    "default_collate", "default_convert", "deg2rad", "detach", "device", "diag", "diff", "div",
    "divide", "dot", "double", "dstack", "dtype", "e", "einsum", "empty", "empty_like", "eq",
    "equal", "exp", "expm1", "eye", "finfo", "flatten", "flip", "fliplr", "flipud", "float",
    "float16", "float32", "float64", "floor", "floor_divide", "fmod", "from_numpy", "frombuffer",
    "full", "full_like", "gather", "ge", "ger", "get_default_dtype", "get_rng_state", "gt", "half",
    "hann_window", "hstack", "iinfo", "index_add", "index_copy", "index_fill", "index_select",
    "inf", "int", "int16", "int32", "int64", "int8", "inverse", "is_floating_point", "is_tensor",
    "isclose", "isfinite", "isin", "isinf", "isnan", "le", "linspace", "load", "log", "log10",
    "log1p", "log2", "logical_and", "logical_not", "logical_or", "logical_xor", "long", "lt",
    "masked_fill", "masked_select", "matmul", "max", "maximum", "mean", "median", "meshgrid", "min",
    "minimum", "mm", "moveaxis", "movedim", "mul", "multinomial", "multiply", "mv", "nan",
    "nan_to_num", "narrow", "ne", "neg", "no_grad", "nonzero", "norm", "normal", "numel", "ones",
    "ones_like", "outer", "pad_sequence", "permute", "pi", "pow", "prod", "rad2deg", "rand",
    "rand_like", "randint", "randint_like", "randn", "randn_like", "randperm", "range", "ravel",
    "reciprocal", "relu", "remainder", "repeat_interleave", "reshape", "roll", "rot90", "round",
    "rsqrt", "save", "scatter", "scatter_add", "searchsorted", "select", "set_rng_state", "short",
    "sigmoid", "sign", "sin", "softmax", "sort", "split", "sqrt", "square", "squeeze", "stack",
    "std", "stft", "sub", "subtract", "sum", "swapaxes", "t", "take", "tan", "tanh", "tensor",
    "tensor_split", "tile", "topk", "transpose", "tril", "triu", "true_divide", "trunc", "uint16",
    "uint32", "uint64", "uint8", "unbind", "unique", "unsqueeze", "var", "vstack", "where", "zeros",
    "zeros_like",
]
# fmt: on

hand_over_functions(globals(), "torch", __all__)
hand_over_functions(vars(functional), "torch.nn.functional", functional.__all__)
hand_over_functions(vars(linalg), "torch.linalg", linalg.__all__)
hand_over_methods()
