"""The options that name columns."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from unisample.arguments import show


def require_known(option: str, names: Iterable[Any], columns: Collection[str]) -> None:
    for name in names:
        if name not in columns:
            raise ValueError(f"{option} names {name!r}, but the columns are {list(columns)[:100]}")


def by_column(option: str, values: Any, columns: Collection[str]) -> dict[str, Any]:
    if values is not None and not isinstance(values, Mapping):
        raise TypeError(f"{option} must be a dict by column, got {show(values)}")
    require_known(option, values or {}, columns)
    return dict(values or {})


def filler(name: str, value: Any, kinds: Collection[str]) -> Any:
    """`fill_null`'s value as the type of its column, whose values' types have these names."""
    value = value.item() if isinstance(value, np.generic) else value
    kind = type(value).__name__
    if kind == "int" and "float" in kinds and abs(value) <= 2**53:
        return float(value)
    widens = kind == "float" and "int" in kinds  # as NaN does
    if value is None or (kinds and kind not in kinds and not widens):
        raise ValueError(
            f"fill_null's {show(value)} does not fit {name!r}, which is "
            f"{' or '.join(kinds) or 'empty'}; give a value of that type"
        )
    return value
