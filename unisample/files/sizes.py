"""Sizes that are set in the environment."""

import os
import re

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([kmgt])(i?))?b?", re.IGNORECASE)


def size_setting(variable: str, default: str) -> int:
    """In bytes."""
    given = os.environ.get(variable) or default
    if not (match := _SIZE.fullmatch(given.strip())):
        raise ValueError(f"{variable} must be a size such as 500MB or 20GiB, got {given!r}")
    number, prefix, binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(float(number) * (1024 if binary else 1000) ** power)
