"""Transforms that hold others."""

import random
import textwrap
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from unisample.arguments import show
from unisample.dialects.torchvision.transforms.base import Step, is_closed


class Container(Step):
    transforms: Any

    def forward(self, img: Any) -> Any:
        for transform in self._chosen():
            img = transform(img)
        return img

    def __repr__(self) -> str:
        lines = [f"p={self.p}"] if hasattr(self, "p") else []
        inner = textwrap.indent("\n".join([*lines, *map(str, self.transforms)]), "    ")
        return f"{type(self).__name__}(\n{inner}\n)"

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        """Those to apply this time, in order."""
        return self.transforms  # type: ignore[no-any-return]

    def _is_closed(self) -> bool:
        return all(map(is_closed, self.transforms))


class Compose(Container):
    """One transform after another."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = transforms

    @property
    def _makes_tensor(self) -> bool:  # type: ignore[override]
        return any(transform._makes_tensor for transform in self.transforms)


class RandomApply(Container):
    """All of the transforms with probability `p`, or else none."""

    def __init__(self, transforms: Sequence[Callable[..., Any]], p: float = 0.5) -> None:
        self.transforms, self.p = transforms, p

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        host = self._host()
        return self.transforms if host.uniform() <= host.rounded(self.p) else ()


class RandomChoice(Container):
    """One of the transforms, by the weights `p`. As in torchvision, Python's `random` chooses."""

    def __init__(
        self, transforms: Sequence[Callable[..., Any]], p: Sequence[float] | None = None
    ) -> None:
        if p is not None and len(p) != len(transforms):
            raise ValueError(
                f"p must have a weight for each of {len(transforms)} transforms, got {show(p)}"
            )
        self.transforms, self.p = transforms, p

    def forward(self, *inputs: Any) -> Any:
        (transform,) = self._chosen()
        return transform(*inputs)

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        return random.choices(self.transforms, self.p)


class RandomOrder(Container):
    """All of the transforms, in an order that Python's `random` chooses, as in torchvision."""

    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = transforms

    def _chosen(self) -> Iterable[Callable[..., Any]]:
        random.shuffle(shuffled := list(self.transforms))
        return shuffled


class Lambda(Step):
    """A function as a transform."""

    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        if not callable(lambd):
            raise TypeError(f"lambd must be a function, got {show(lambd)}")
        self.lambd = lambd

    def forward(self, img: Any) -> Any:
        return self.lambd(img)

    def _is_closed(self) -> bool:
        return False
