"""Stands for `mindspore.dtype` in data code. Each name is a NumPy dtype.

>>> int32
dtype('int32')
"""

import numpy as np

__all__ = [
    "bool",
    "bool_",
    "byte",
    "double",
    "float16",
    "float32",
    "float64",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "intc",
    "intp",
    "short",
    "single",
    "string",
    "ubyte",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "ushort",
]

bool = bool_ = np.dtype(np.bool_)
int8 = byte = np.dtype(np.int8)
int16 = short = np.dtype(np.int16)
int32 = intc = np.dtype(np.int32)
int64 = intp = np.dtype(np.int64)
uint8 = ubyte = np.dtype(np.uint8)
uint16 = ushort = np.dtype(np.uint16)
uint32 = uintc = np.dtype(np.uint32)
uint64 = uintp = np.dtype(np.uint64)
float16 = half = np.dtype(np.float16)
float32 = single = np.dtype(np.float32)
float64 = double = np.dtype(np.float64)
string = np.dtype(np.str_)
