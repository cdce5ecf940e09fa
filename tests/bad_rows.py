"""Datasets of consecutive numbers, in which chosen rows fail."""

from functools import partial

import numpy as np

import unisample as us
from unisample.datasets.base import View
from unisample.datasets.selection import Selection
from unisample.datasets.sources.base import Source, each_row
from unisample.datasets.transforms import OwnTransform


def check(bad, row):
    if row in bad:
        raise ValueError(f"bad row {row}")
    return row


def check_all(bad, rows):
    return np.array([check(bad, row) for row in rows])


class Flaky:
    """The `fatal` row fails for no fault of its own."""

    def __init__(self, bad):
        self.bad, self.fatal = bad, None

    def __call__(self, row):
        if row == self.fatal:
            raise MemoryError
        return check(self.bad, row)


def failing(size, *bad):
    return us.wrap(range(size)).map(partial(check, bad))


class _Files(Source):
    def __init__(self, bad):
        self.bad = bad

    def read(self, indices, context, collect=lambda rows, count: np.fromiter(rows, int)):
        return collect(each_row(partial(check, self.bad), indices.tolist(), indices), len(indices))

    def where(self, index):
        return f"{index}.jpg"


def files(size, *bad):
    """Row n comes from the file n.jpg."""
    return View(_Files(bad), Selection(size))


class Own(OwnTransform):
    random, releases_gil = False, True

    def __init__(self, *bad):
        self.bad = bad

    def __call__(self, row):
        return check(self.bad, row)

    def decodes(self, columns):
        return ()

    def apply_to_batch(self, records, columns, keys, blame):
        for place, row in enumerate(records):
            try:
                self(row)
            except ValueError as error:
                blame(error, place)
                raise
        return np.array(records)


def skipped(loader):
    return [row.index for row in loader.skipped]
