"""Operators that do another one's work with some probability."""

from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np
from PIL import Image

from unisample.arguments import show
from unisample.dialects.mindspore.transforms.chance import python_chance
from unisample.dialects.mindspore.transforms.compound import Compound
from unisample.dialects.mindspore.transforms.operator import Function, Operator, share, unchanged
from unisample.dialects.mindspore.vision.color import AdjustSharpness, Grayscale
from unisample.dialects.mindspore.vision.cropping import HorizontalFlip, VerticalFlip
from unisample.dialects.mindspore.vision.kinds import check_pil
from unisample.dialects.mindspore.vision.tone import AutoContrast, Equalize, Invert
from unisample.dialects.rng.mindspore_operators import Draws
from unisample.trees import Array


class _Sometimes(Operator):
    is_random = True

    def __init__(self, operator: Operator, prob: float) -> None:
        self._operator, self.prob, self.costly = operator, share("prob", prob), operator.costly
        self._single = float(np.float32(self.prob))

    def draw(self, draws: Draws, *arrays: Array) -> Function:
        return self._each if draws.fraction() < self._single else unchanged

    def _each(self, *arrays: Array) -> tuple[Array, ...]:
        return tuple(map(self._operator.apply, arrays))

    def on_python(self, image: Any) -> Any:
        check_pil(image)
        return self._operator.on_python(image) if python_chance().random() < self.prob else image


class RandomHorizontalFlip(_Sometimes):
    python, several = None, True

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(HorizontalFlip(), prob)


class RandomVerticalFlip(_Sometimes):
    python, several = None, True

    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(VerticalFlip(), prob)


class RandomInvert(_Sometimes):
    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(Invert(), prob)


class RandomEqualize(_Sometimes):
    def __init__(self, prob: float = 0.5) -> None:
        super().__init__(Equalize(), prob)


class RandomAutoContrast(_Sometimes):
    def __init__(self, cutoff: float = 0.0, ignore: Any = None, prob: float = 0.5) -> None:
        super().__init__(AutoContrast(cutoff, ignore), prob)


class RandomAdjustSharpness(_Sometimes):
    def __init__(self, degree: float, prob: float = 0.5) -> None:
        super().__init__(AdjustSharpness(degree), prob)


class RandomGrayscale(_Sometimes):
    """The PIL image keeps its number of channels."""

    python = True

    def __init__(self, prob: float = 0.1) -> None:
        super().__init__(Grayscale(3), prob)

    def on_python(self, image: Any) -> Image.Image:
        result: Image.Image = super().on_python(image)
        return image if image.mode == "L" else result


class RandomSelectSubpolicy(Compound):
    """One of some lists of (operator, probability). Each operator in it then has its chance."""

    def __init__(self, policy: Any) -> None:
        if not isinstance(policy, list) or not all(isinstance(one, list) and one for one in policy):
            raise TypeError(
                f"policy must hold lists of (operator, probability), got {show(policy)}"
            )
        super().__init__([operator for steps in policy for operator, _ in steps])
        places = count()
        self._chances = [
            [(next(places), share("each probability in policy", prob)) for _, prob in steps]
            for steps in policy
        ]
        self.python = False

    def chosen(self, draws: Draws) -> Iterable[int]:
        chances = self._chances[draws.integer(0, len(self._chances) - 1)]
        return [place for place, prob in chances if draws.fraction() <= prob]
