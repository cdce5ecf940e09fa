"""Seeing, before it is loaded, that a pickle takes time and memory in proportion to its size.

The unpickler allocates what a pickle declares. And by references, a few bytes can stand for a value
of any size or depth, which hashing or printing it would then walk through.
"""

import pickletools
from collections.abc import Sized
from dataclasses import dataclass
from typing import Any

_MAX_DEPTH = 32
_MAX_REPEATS = 16  # how many times its own size a pickle may refer to
_IN_PLACE = {"APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD"}


@dataclass(slots=True)
class _Value:
    size: int = 1
    """With its references written out."""
    depth: int = 0
    is_held: bool = False
    """By another, whose size would be wrong if this one changed."""


def check_bounded(content: bytes) -> None:
    try:
        is_bounded = _is_bounded(content)
    except (LookupError, ValueError) as error:
        raise ValueError(f"its pickle is damaged ({error}); copy it again") from None
    if not is_bounded:
        raise ValueError("its pickle is damaged, or is no plain data; copy it again")


def _is_bounded(content: bytes) -> bool:
    stack: list[_Value] = []
    marks: list[int] = []
    memo: dict[Any, _Value] = {}
    allowance = _MAX_REPEATS * len(content)
    for count, (opcode, argument, _) in enumerate(pickletools.genops(content)):
        name, taken = opcode.name, opcode.stack_before
        if name == "MARK":
            marks.append(len(stack))
        elif name == "MEMOIZE" or name.endswith("PUT"):
            memo[len(memo) if argument is None else argument] = stack[-1]
            if (argument or 0) > count:
                return False
        elif name == "DUP" or name.endswith("GET"):
            stack.append(stack[-1] if argument is None else memo[argument])
            if (allowance := allowance - stack[-1].size) < 0:
                return False
        elif name.startswith("POP"):  # only values that contain themselves need it
            return False
        elif taken:
            in_place = name in _IN_PLACE
            has_mark = pickletools.markobject in taken
            first = marks.pop() if has_mark else len(stack) - len(taken) + in_place
            parts, stack[first:] = stack[first:], [] if in_place else [_Value()]
            if not _add(stack[-1], parts):
                return False
        elif opcode.stack_after:
            stack.append(_Value(1 + len(argument) if isinstance(argument, Sized) else 1))
    return True


def _add(whole: _Value, parts: list[_Value]) -> bool:
    for part in parts:
        part.is_held = True
        whole.size, whole.depth = whole.size + part.size, max(whole.depth, part.depth + 1)
    return not whole.is_held and whole.depth <= _MAX_DEPTH
