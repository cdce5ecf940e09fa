"""Initializers, against torch's. Allocation is included on both sides."""

import tracemalloc
from collections.abc import Iterator

import torch
import torchvision

from benchmarks.timing import Result, race
from unisample import init

SHAPE, TINY = (4096, 4096), (8, 8)


def cases() -> Iterator[Result]:
    for name, target in {"uniform": 2, "normal": 1, "trunc_normal": 1}.items():
        yield _against_torch(name, SHAPE, 1, target)
    yield _against_torch("orthogonal", (1024, 1024), 1, 1)
    for name in ("uniform", "trunc_normal"):
        yield _against_torch(name, TINY, 2000, None)
    yield _model("ResNet-50", torchvision.models.resnet50(), "kaiming_normal_")
    layers = [torch.nn.TransformerEncoderLayer(128, 4, 512) for _ in range(6)]
    yield _model("a 6-layer transformer of width 128", torch.nn.Sequential(*layers), "normal_")
    peak = max(map(_peak, (init.uniform, init.normal, init.trunc_normal)))
    size = SHAPE[0] * SHAPE[1] * 4
    figures = f"{peak / 1e6:.1f} MB", "the result", f"{size / 1e6:.1f} MB", f"{peak / size:.2f}x"
    yield Result(
        "Peak memory at 4096 x 4096, worst of the three",
        *figures,
        "at most 1.1x",
        peak <= 1.1 * size,
    )


def _against_torch(name: str, shape: tuple, times: int, target: float | None) -> Result:
    make, fill = getattr(init, name), getattr(torch.nn.init, f"{name}_")

    def ours() -> None:
        for _ in range(times):
            make(shape, backend="torch")

    def theirs() -> None:
        for _ in range(times):
            fill(torch.empty(shape))

    work = f"`init.{name}`, {shape[0]} x {shape[1]} float32"
    return race(work, ours, shape[0] * shape[1] * times, f"torch `{name}_`", theirs, target)


def _model(title: str, model: torch.nn.Module, name: str) -> Result:
    parameters = list(model.parameters())

    def fill(module) -> None:
        for parameter in parameters:
            getattr(module, name if parameter.ndim > 1 else "zeros_")(parameter)

    work, size = f"`init.{name}` and `zeros_` on {title}", sum(map(torch.numel, parameters))
    return race(work, lambda: fill(init), size, "torch's", lambda: fill(torch.nn.init), None)


def _peak(make) -> int:
    tracemalloc.start()
    make(SHAPE, backend="torch")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
