"""Both orders as a picture: a panel for each epoch."""

from pathlib import Path
from typing import Any

import numpy as np

from unisample.arguments import Ints
from unisample.backends import needs_extra
from unisample.comparing.pictures import differing_images, draw_images
from unisample.comparing.result import Comparison
from unisample.order.keys import Words

with needs_extra("matplotlib", "plot"):
    from matplotlib.backend_bases import FigureCanvasBase
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator, StrMethodFormatter

_PANELS, _POINTS, _BINS = 4, 1500, 300
_BLUE, _ORANGE, _RED = "#0072B2", "#E69F00", "#C1121F"


def check_target(file: Path) -> None:
    """Refuse a file that could not be written, before the loaders are read."""
    formats = FigureCanvasBase.get_supported_filetypes()
    if file.suffix[1:].lower() not in formats:
        raise ValueError(f"the plot's file must end in .png, .svg or .pdf, got {str(file)!r}")
    if not file.parent.is_dir():
        raise ValueError(f"the plot's folder must exist, got {str(file)!r}")


def draw(result: Comparison, names: tuple[str, str] = ("a", "b")) -> Figure:
    """Which row comes at each position, over a strip that is red where the two sides differ.

    Below that come the images that differ most, if there are any.

    >>> from unisample.comparing import compare
    >>> draw(compare([[1, 2]], [[2, 1]])).get_suptitle()
    'same rows in another order'
    """
    first = result.first_difference
    epochs = list(range(len(result.a.hashes)))[:_PANELS]
    if first is not None and first.epoch not in epochs:
        epochs[-1] = first.epoch
    numbers = _numbered([side.hashes[e] for side in (result.a, result.b) for e in epochs])
    images = differing_images(result)
    heights = [5.8, 2.6 * len(images)]
    figure = Figure(
        figsize=(max(5 * len(epochs), 9 if images else 7), sum(heights)), layout="constrained"
    )
    top: Any = figure
    if images:
        top, bottom = figure.subfigures(2, squeeze=False, height_ratios=heights)[:, 0]
        draw_images(bottom, images)
    figure.suptitle(result.verdict + ", cut into other batches" * result.recut, fontsize=15)
    panels = top.subplots(
        2, len(epochs), squeeze=False, sharex="col", sharey="row", height_ratios=[14, 1]
    )
    for place, epoch in enumerate(epochs):
        orders, strip = panels[:, place]
        _panel(orders, strip, numbers[place], numbers[len(epochs) + place], names)
        orders.set_title(f"epoch {epoch}")
        if first is not None and first.epoch == epoch:
            label = f"first difference: step {first.step}"
            orders.axvline(first.position, color="black", linestyle="--", lw=1, label=label)
    panels[0, 0].set_ylabel("row, numbered in the order that a first gives it")
    panels[1, 0].set_ylabel("differs", rotation=0, ha="right", va="center")
    legend = {
        label: handle
        for orders in panels[0]
        for handle, label in zip(*orders.get_legend_handles_labels(), strict=True)
    }
    box = top.legend(legend.values(), legend, loc="outside lower center", ncols=2, frameon=False)
    for text in box.get_texts():
        text.set_parse_math(False)  # a file's name may hold dollar signs
    return figure


def _numbered(orders: list[Words]) -> list[Ints]:
    """Each hash as a small number, counted in the order of first appearance."""
    _, firsts, inverse = np.unique(np.concatenate(orders), return_index=True, return_inverse=True)
    numbers = np.empty(len(firsts), np.int64)
    numbers[np.argsort(firsts)] = np.arange(len(firsts))
    return np.split(numbers[inverse], np.cumsum([len(order) for order in orders])[:-1])


def _panel(orders: Any, strip: Any, a: Ints, b: Ints, names: tuple[str, str]) -> None:
    count, shared = max(len(a), len(b), 1), min(len(a), len(b))
    differs = np.arange(count) < max(len(a), len(b))
    differs[:shared] = a[:shared] != b[:shared]
    unequal = np.flatnonzero(differs)
    # A few differences among a million rows must survive the thinning.
    rare = unequal if len(unequal) <= _POINTS // 10 else unequal[:0]
    shown = np.union1d(_thinned(np.arange(count)), rare)
    size = float(np.clip(3000 / count, 9, 90))
    styles: list[dict[str, Any]] = [
        {"marker": "o", "facecolors": "none", "edgecolors": _BLUE, "s": size * 1.6},
        {"marker": "o", "color": _ORANGE, "s": size * 0.45, "linewidths": 0},
    ]
    for side, name, own, other, style in zip("ab", names, (a, b), (b, a), styles, strict=True):
        at = shown[shown < len(own)]
        orders.scatter(at, own[at], label=side if name == side else f"{side}: {name}", **style)
        if len(missing := _thinned(np.flatnonzero(~np.isin(own, other)), _POINTS // 10)):
            label = "row that the other side lacks"
            orders.scatter(missing, own[missing], 70, _RED, marker="x", lw=1, label=label, zorder=3)
    bins = min(count, _BINS)
    marked = np.zeros((1, bins))
    marked[0, unequal * bins // count] = 1
    colours = np.where(marked[..., None] > 0, (0.76, 0.07, 0.12), (0.9, 0.9, 0.9))
    strip.imshow(colours, aspect="auto", extent=(-0.5, count - 0.5, 0, 1), interpolation="nearest")
    margin = 0.5 + count / 40
    strip.set(yticks=[], xlim=(-margin, count - 1 + margin))
    strip.set_xlabel(f"position in the epoch ({len(unequal):,} of {max(len(a), len(b)):,} differ)")
    for axis in (strip.xaxis, orders.yaxis):
        axis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))


def _thinned(positions: Ints, most: int = _POINTS) -> Ints:
    return positions[:: -(-len(positions) // most) or 1]
