"""Element types, by the names that code gives them."""

import ast
import re
from collections.abc import Mapping

from unisample.tables.expressions import parse
from unisample.tables.schema import Column, Spelling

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


def dtype_of(spelling: Spelling | None, given: Mapping[str, ast.expr]) -> str | None:
    """NumPy's name for the element type of a call, if it passes one or the table states one."""
    if spelling is None:
        return None
    argument = given.get(spelling.name or "")
    written = ast.unparse(argument) if argument else spelling.default
    is_omitted = written == spelling.default
    return dtype_name(((spelling.unset or spelling.gives) if is_omitted else written) or "")


def dtype_in(name: str, column: Column) -> ast.expr:
    if column == "unisample":
        return ast.Constant(name)
    return parse(f"{_HOMES.get(column, 'mindspore')}.{name}")
