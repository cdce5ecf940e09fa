"""The chart of docs/performance.md: every rate over its peer's, a row for each group."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.page import Rows

_LIMITS = ("bare", "no view", "no workers", "the plain source")


def _is_limit(peer: str) -> bool:
    """Whether it is no rival: a bare loop, less work, or our own Loader."""
    return peer.startswith(_LIMITS) or " Loader" in peer


def _speedups(rows: list[str]) -> list[tuple[float, str]]:
    """The ratio and the peer of each row that compares two rates."""
    cells = (row.split(" | ") for row in rows)
    return [
        (float(ratio[:-1]), peer) for _, ours, peer, _, ratio, _ in cells if "/s" in ours and ratio
    ]


def _spread(count: int) -> np.ndarray:
    return np.linspace(-0.25, 0.25, count)


def draw(groups: Rows, path: Path) -> None:
    rated = {title: _speedups(rows) for title, rows in groups.items()}
    rated = {title: results for title, results in rated.items() if results}
    figure = Figure(figsize=(9, 1.2 + 0.42 * len(rated)), layout="constrained")
    axes = figure.subplots()
    for label, is_limit, style in (
        ("against a peer", False, {"color": "tab:blue"}),
        ("against a bare loop, or less work", True, {"facecolors": "none", "edgecolors": "gray"}),
    ):
        points = [
            (speedup, row + offset)
            for row, pairs in enumerate(rated.values())
            for (speedup, peer), offset in zip(pairs, _spread(len(pairs)), strict=True)
            if _is_limit(peer) == is_limit
        ]
        axes.scatter(*zip(*points, strict=True), s=22, label=label, **style)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(2, color="tab:green", linewidth=0.8, linestyle="--", label="the goal: 2x")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set_xlabel("unisample's rate over the other's; one dot for each row of the table")
    axes.set_yticks(range(len(rated)), list(rated))
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    figure.savefig(path, dpi=100)
