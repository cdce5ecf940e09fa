"""`Transform`: the base of the image transforms."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from unisample.arguments import show
from unisample.datasets.collate.records import Rows, to_rows
from unisample.datasets.draws import first_word
from unisample.datasets.transforms import Blame, OwnTransform
from unisample.order.keys import Words, fractions
from unisample.trees import Tree
from unisample.vision.buffers import Buffers
from unisample.vision.canvas import Canvas, Draws
from unisample.vision.running import Job, RowLayout


class Transform(OwnTransform):
    """Give one to `map`, or to `random_map` if it draws; or call it: `transform(image, rng)`."""

    draw_count = 0
    """How many uniform numbers it takes for an image, whatever they turn out to be."""
    keeps_shape = False
    stacks = True
    """Whether small images of one size give small images of one size."""
    blends = True
    """Whether it makes values that the image did not have."""
    crops_at_random = False
    releases_gil = True

    @abstractmethod
    def apply(self, canvas: Canvas, draws: Draws) -> None: ...

    @property
    def random(self) -> bool:  # type: ignore[override]
        return self.draw_count > 0

    @property
    def needs_colour(self) -> bool:
        """Whether a grey image must get three channels, to take a coloured fill."""
        return len(set(getattr(self, "fill", ()))) > 1

    @property
    def buffers(self) -> Buffers:
        found: Buffers = vars(self).setdefault("_buffers", Buffers())
        return found

    def row_layout(self) -> RowLayout:
        return RowLayout()

    def __call__(self, value: Any, rng: np.random.Generator | None = None) -> Any:
        """One image, or one row that has an image, transformed."""
        keys = np.array([key_from(self, rng)], np.uint64) if self.random else None
        return to_rows(self.apply_to_batch(Rows([value]), None, keys, lambda *_: None))[0]

    def decodes(self, columns: Sequence[Any] | None) -> Iterable[Any]:
        return self.row_layout().images if columns is None else columns

    def apply_to_batch(
        self, records: Tree, columns: Sequence[Any] | None, keys: Words | None, blame: Blame
    ) -> Tree:
        draws = None
        if keys is not None:
            numbers = np.arange(self.draw_count).repeat(len(keys)).reshape(-1, len(keys))
            draws = fractions(keys, numbers)
        return Job(self, self.row_layout(), draws, blame).run(records, columns)

    def __repr__(self) -> str:
        return described(self)


def key_from(transform: OwnTransform, rng: Any) -> int:
    if not isinstance(rng, np.random.Generator):
        raise TypeError(
            f"{type(transform).__name__} draws random numbers, so it needs a NumPy Generator, got "
            f"{show(rng)}; pass the transform to random_map, or call it with rng"
        )
    return first_word(rng)


def described(transform: OwnTransform) -> str:
    shown = (f"{name}={value!r}" for name, value in vars(transform).items() if name[0] != "_")
    return f"{type(transform).__name__}({', '.join(shown)})"
