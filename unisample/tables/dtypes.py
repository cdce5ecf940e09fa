"""Element types, by the names that code gives them."""

import ast
import re

from unisample.tables.expressions import parse
from unisample.tables.schema import Column

_SIZED = re.compile(r"bfloat16|float(16|32|64)|u?int(8|16|32|64)|complex(64|128)|bool")
_ALIASES = {
    "half": "float16",
    "single": "float32",
    "double": "float64",
    "bool_": "bool",
    "byte": "int8",
    "ubyte": "uint8",
    "short": "int16",
    "intc": "int32",
    "float": "float32",
    "int": "int32",
    "long": "int64",
}
_HOMES = {"torch": "torch", "jax": "jax.numpy"}


def dtype_name(full: str) -> str | None:
    """NumPy's name for a framework's element type.

    >>> dtype_name("torch.long"), dtype_name("x.dtype")
    ('int64', None)
    """
    module, _, last = full.rpartition(".")
    name = _ALIASES.get(last, last)
    return name if module and _SIZED.fullmatch(name) else None


def dtype_in(name: str, column: Column) -> ast.expr:
    if column == "unisample":
        return ast.Constant(name)
    return parse(f"{_HOMES.get(column, 'mindspore')}.{name}")
