"""One pass over all of a dataset's rows, as `filter` and `write` make it."""

import warnings
from collections.abc import Iterator
from operator import length_hint
from typing import Any

from unisample.files.progress import progress_bar

BLOCK = 64
"""Rows at a time: few enough that photographs fit. A written folder's digests depend on it."""

_LISTED = 5


def batches_of(loader: Any, doing: str) -> Iterator[Any]:
    """The rest of a Loader's epoch, behind a bar. A warning tells of the rows that it skipped."""
    whole, steps = length_hint(loader), iter(loader)
    done = whole - length_hint(steps, whole)
    yield from progress_bar(steps, doing, "block", total=whole or None, initial=done)
    if skipped := loader.skipped:
        rows = [f"{row.where or f'row {row.index}'}: {row.error!r}" for row in skipped[:_LISTED]]
        warnings.warn(
            f"left out {len(skipped)} rows that failed, such as {'; '.join(rows)}", stacklevel=2
        )
