"""The words in a dataset's or a Loader's `repr`."""

from typing import Any

import numpy as np

from unisample.backends import global_generators, to_numpy
from unisample.datasets.collate.records import RowUse, is_array_like, to_rows
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import RngContext, Source
from unisample.generators import find_generators, generators_kept
from unisample.samplers.epochs import SamplerBase
from unisample.trees import Path, columns

_SHOWN = 12


def count_of(count: int | None, noun: str) -> str:
    plural = f"{noun}es" if noun.endswith("ch") else f"{noun}s"
    if count is None or count < 0:
        return f"an unknown number of {plural}"
    return f"1 {noun}" if count == 1 else f"{count:,} {plural}"


def position_of(order: SamplerBase[Any, Any]) -> str:
    step = order.steps_received()
    return f"epoch {order.epoch}" + ("" if step is None else f", step {step}")


def listed(types: dict[str, str]) -> str:
    named = [f"{name}: {kind}" if name else kind for name, kind in types.items()]
    more = [f"and {len(named) - _SHOWN} more"] if len(named) > _SHOWN else []
    return ", ".join([*named[:_SHOWN], *more])


def columns_of(source: Source, rows: Selection) -> str:
    """Each column's type and row shape. Where those may vary, they are the first row's."""
    try:
        if (layout := source.layout) is not None:
            return listed({_name(path): _typed(dtype, shape) for path, dtype, shape in layout})
        if not rows.size:
            return "no row to show"
        source, first = source.for_pass(RowUse(whole_rows=True)), np.zeros(1, np.int64)
        with generators_kept([*global_generators().values(), *find_generators(source)]):
            (row,) = to_rows(source.read(rows.locate(first), RngContext(0, 0, first)))
        return listed({_name(path): _kind_of(value) for path, value in columns(row)})
    except Exception as error:  # a repr must not fail, least of all in a traceback
        return f"reading row 0 raises {type(error).__name__}"


def _name(path: Path) -> str:
    return ".".join(map(str, path))


def _typed(dtype: Any, shape: tuple[int, ...]) -> str:
    name = {"U": "str", "S": "bytes"}.get(dtype.kind, dtype.name)
    return f"{name}{list(shape)}" if shape else str(name)


def _kind_of(value: Any) -> str:
    if isinstance(value, list):
        return f"list of {len(value)}"
    if is_array_like(value):
        array = np.asarray(to_numpy(value))
        return _typed(array.dtype, array.shape)
    return type(value).__name__
