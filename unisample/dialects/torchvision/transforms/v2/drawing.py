"""The transforms that draw otherwise in v2 than in v1, and those that only v2 has."""

from collections.abc import Iterator, Sequence
from typing import Any

from unisample.dialects.torchvision.images import option_for
from unisample.dialects.torchvision.options import mode_of, padding_of
from unisample.dialects.torchvision.transforms import autoaugment, cropping
from unisample.dialects.torchvision.transforms.autoaugment import SIGNED, Pick, white_of
from unisample.dialects.torchvision.transforms.base import Params
from unisample.dialects.torchvision.transforms.functional.geometry import BILINEAR
from unisample.dialects.torchvision.transforms.v2 import functional as F
from unisample.dialects.torchvision.transforms.v2.base import Transform, query_chw, query_size


class RandomCrop(Transform, cropping.RandomCrop):
    """Pad, and then crop at a random place. An axis with no room takes no draw."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        height, width = query_size(flat_inputs)
        left, top, right, bottom = padding_of(self.padding or 0)
        height, width = top + height + bottom, left + width + right
        down = max(self.size[0] - height, 0) if self.pad_if_needed else 0
        across = max(self.size[1] - width, 0) if self.pad_if_needed else 0
        padding = [left + across, top + down, right + across, bottom + down]
        spare = self._spare((height + 2 * down, width + 2 * across), self.size)
        corner = [room and self._host().integer(0, room + 1) for room in spare]
        box = dict(zip(cropping.BOX_KEYS, [*corner, *self.size], strict=True))
        return box | {"padding": padding, "needs_pad": any(padding), "needs_crop": any(spare)}

    def transform(self, inpt: Any, params: Params) -> Any:
        if params["needs_pad"]:
            inpt = F.pad(inpt, params["padding"], option_for(inpt, self.fill), self.padding_mode)
        return F.crop(inpt, *map(params.get, cropping.BOX_KEYS)) if params["needs_crop"] else inpt


class _RandomSize(Transform):
    def __init__(
        self,
        min_size: Any,
        max_size: Any,
        interpolation: Any = BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        self.min_size, self.max_size = min_size, max_size
        self.interpolation, self.antialias = mode_of(interpolation), antialias

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.resize(inpt, params["size"], self.interpolation, antialias=self.antialias)


class RandomResize(_RandomSize):
    """Resize the shorter side to a length from `min_size` up to, and not with, `max_size`."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        return {"size": [self._host().integer(self.min_size, self.max_size)]}


class RandomShortestSize(_RandomSize):
    """Resize the shorter side to one of `min_size`, or less if the longer would pass `max_size`."""

    def __init__(
        self,
        min_size: int | Sequence[int],
        max_size: int | None = None,
        interpolation: Any = BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        choices = [min_size] if isinstance(min_size, int) else list(min_size)
        super().__init__(choices, max_size, interpolation, antialias)

    def make_params(self, flat_inputs: list[Any]) -> Params:
        sides = query_size(flat_inputs)
        factor = self.min_size[self._host().integer(0, len(self.min_size))] / min(sides)
        if self.max_size is not None:
            factor = min(factor, self.max_size / max(sides))
        return {"size": tuple(int(side * factor) for side in sides)}


class RandomChannelPermutation(Transform):
    """Shuffle the channels."""

    def make_params(self, flat_inputs: list[Any]) -> Params:
        host = self._host()
        return {"permutation": host.tensor(host.draws.permutation(query_chw(flat_inputs)[0]))}

    def transform(self, inpt: Any, params: Params) -> Any:
        return F.permute_channels(inpt, params["permutation"])


class _Augment(Transform, autoaugment.Augment):
    def make_params(self, flat_inputs: list[Any]) -> Params:
        if len(flat_inputs) != 1:
            raise TypeError(f"{type(self).__name__} takes one image, got {len(flat_inputs)}")
        return self._draw_params(flat_inputs[0])

    def _negative(self) -> bool:
        return self._host().uniform() <= 0.5

    def _threshold(self, img: Any, level: int) -> float:
        return white_of(img) * self._between(1, 0, level)


class AutoAugment(_Augment, autoaugment.AutoAugment):
    def _picks(self) -> Iterator[Pick]:
        host = self._host()
        for name, probability, level in self.policies[host.integer(0, len(self.policies))]:
            if host.uniform() <= host.rounded(probability):
                yield name, level or 0, name in SIGNED and self._negative()


class RandAugment(_Augment, autoaugment.RandAugment):
    pass


class TrivialAugmentWide(_Augment, autoaugment.TrivialAugmentWide):
    pass
