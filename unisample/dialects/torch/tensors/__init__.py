"""The part of the `torch` namespace that data code uses, on NumPy. See docs/dialect-torch.md."""

from unisample.dialects.torch.tensors.core import Size, Tensor, from_numpy
from unisample.dialects.torch.tensors.dtypes import DTYPES, device, dtype

bool = DTYPES["bool"]
uint8, uint16, uint32, uint64 = (DTYPES[f"uint{bits}"] for bits in (8, 16, 32, 64))
int8, bfloat16 = DTYPES["int8"], DTYPES["bfloat16"]
int16 = short = DTYPES["int16"]
int32 = int = DTYPES["int32"]
int64 = long = DTYPES["int64"]
float16 = half = DTYPES["float16"]
float32 = float = DTYPES["float32"]
float64 = double = DTYPES["float64"]

__all__ = ["Size", "Tensor", "device", "dtype", "from_numpy"]
