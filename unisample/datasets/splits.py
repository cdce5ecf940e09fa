"""Dividing rows into parts. A split depends on its seed alone."""

import math
from collections.abc import Iterable
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from unisample.arguments import Ints, show
from unisample.datasets.columns import read_column
from unisample.datasets.selection import Selection
from unisample.order.keys import derive_key
from unisample.samplers.labels import encode
from unisample.samplers.shares import exact

Split = tuple[Selection, list[range]]
"""An order of all rows, and each part's stretch of it."""


def shares_of(ratios: Iterable[Any]) -> list[Fraction]:
    """Exact shares that add up to 1."""
    if not isinstance(ratios, Iterable) or isinstance(ratios, str):
        raise TypeError(f"ratios must be a list such as [8, 2] or [0.8, 0.2], got {show(ratios)}")
    given = list(ratios)
    shares = [exact(f"ratios[{number}]", ratio) for number, ratio in enumerate(given)]
    total = sum(shares)
    if len(shares) < 2 or not total:
        raise ValueError(f"ratios must be two or more numbers, not all zero, got {show(given)}")
    if max(shares) <= 1 and any(one.denominator > 1 for one in shares) and abs(total - 1) > 1e-6:
        raise ValueError(
            f"ratios given as fractions must add up to 1, got {show(given)}, which add up to "
            f"{float(total)}; add a part for the rest, or give whole-number ratios"
        )
    return [ratio / total for ratio in shares]


def split(size: int, shares: list[Fraction], seed: int | None, stratify: Any, groups: Any) -> Split:
    """Divide `size` rows. With no `seed`, rows and groups stay in their order."""
    if stratify is not None and groups is not None:
        raise ValueError("give stratify or groups, not both")
    rows = _order(seed, 0, size)
    if stratify is None and groups is None:
        return rows, _stretches(_sizes(size, shares))

    name, labels = ("groups", groups) if stratify is None else ("stratify", stratify)
    codes, counts = _encode(name, labels, size)
    classes = _order(seed, 1, len(counts)).locate(np.arange(len(counts)))
    divide = _whole_groups if stratify is None else _each_class
    table = divide(counts[classes], shares)  # the rows of each class in each part

    order = rows.locate(np.arange(size))
    by_class = np.argsort(np.argsort(classes)[codes[order]], kind="stable")
    part = np.empty(size, np.int64)
    part[by_class] = np.repeat(np.tile(np.arange(len(shares)), len(counts)), table.ravel())
    order = order[np.argsort(part, kind="stable")]
    return Selection.listed(order), _stretches(table.sum(0).tolist())


def _order(seed: int | None, use: int, size: int) -> Selection:
    if seed is None:
        return Selection(size)
    return Selection.shuffled(derive_key("split", seed, use), size)


def _stretches(sizes: list[int]) -> list[range]:
    return [range(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _whole(shares: list[Fraction]) -> tuple[list[int], int]:
    """The shares over a common denominator."""
    scale = math.lcm(*(share.denominator for share in shares))
    return [int(share * scale) for share in shares], scale


def _sizes(size: int, shares: list[Fraction]) -> list[int]:
    sizes: list[int] = _each_class(np.array([size]), shares)[0].tolist()
    return sizes


def _each_class(counts: Ints, shares: list[Fraction]) -> Ints:
    """Each class's share rounded down. Its rows left over go to the parts that are owed most."""
    weights, scale = _whole(shares)
    owed = [0] * len(shares)
    table = []
    for count in counts.tolist():
        sizes, rests = map(list, zip(*(divmod(count * w, scale) for w in weights), strict=True))
        owed = [before + rest for before, rest in zip(owed, rests, strict=True)]
        takers = sorted((part for part, rest in enumerate(rests) if rest), key=lambda p: -owed[p])
        for part in takers[: count - sum(sizes)]:
            sizes[part] += 1
            owed[part] -= scale
        table.append(sizes)
    return np.array(table, np.int64).reshape(-1, len(shares))


def _whole_groups(counts: Ints, shares: list[Fraction]) -> Ints:
    """Cut the run of groups as near as can be to each share, and leave no part without one."""
    wanted = [part for part, share in enumerate(shares) if share]
    if len(counts) < len(wanted):
        raise ValueError(
            f"groups must hold at least one group per part ({len(wanted)}), got {len(counts)}"
        )
    middles = 2 * np.cumsum(counts) - counts
    targets = np.cumsum(_sizes(int(counts.sum()), shares))
    table = np.zeros((len(counts), len(shares)), np.int64)
    start = 0
    for later, part in zip(reversed(range(len(wanted))), wanted, strict=True):
        stop = int(np.searchsorted(middles, 2 * targets[part]))
        stop = min(max(stop, start + 1), len(counts) - later)
        table[start:stop, part] = counts[start:stop]
        start = stop
    return table


def _encode(name: str, labels: Any, size: int) -> tuple[Ints, Ints]:
    """Each row's class number, and each class's size."""
    values = read_column(labels)
    if getattr(values, "shape", None) != (size,):
        raise ValueError(
            f"{name} must hold one value for each of the {size} rows, got {show(labels)}"
        )
    _, codes, counts = encode(name, values)
    return codes, counts
