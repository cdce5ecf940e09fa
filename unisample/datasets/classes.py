"""The `.classes` and `.labels` of image datasets, as they pass on to views."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.selection import Selection


class Labelling(NamedTuple):
    classes: list[str]
    labels: Callable[[], Ints]

    def pick(self, rows: Selection) -> "Labelling":
        return self._replace(labels=partial(_picked, self.labels, rows))


def joined(parts: Sequence[Labelling | None]) -> Labelling | None:
    """That of datasets end to end, if all have one. No label may stand for two classes."""
    known = [part for part in parts if part is not None]
    classes = max((part.classes for part in known), key=len, default=[])
    for part in known:
        if part.classes != classes[: len(part.classes)]:
            raise ValueError(
                f"the datasets number their classes differently: {show(part.classes)} and "
                f"{show(classes)}. Give folders the same subfolders, with allow_empty=True, or "
                "renumber each with .map(fn, columns='label')"
            )
    if len(known) < len(parts):
        return None
    return Labelling(classes, partial(_concatenated, [part.labels for part in known]))


def _picked(labels: Callable[[], Ints], rows: Selection) -> Ints:
    return labels().take(rows.locate(np.arange(rows.size)))


def _concatenated(parts: list[Callable[[], Ints]]) -> Ints:
    return np.concatenate([labels() for labels in parts])
