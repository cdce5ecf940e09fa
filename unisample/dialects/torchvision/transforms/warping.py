"""Transforms that rotate, shear and change the perspective."""

from collections.abc import Sequence
from typing import Any

from unisample.dialects.torchvision.images import dimensions, option_for
from unisample.dialects.torchvision.kernels.warping import homography
from unisample.dialects.torchvision.options import angles_of, mode_of
from unisample.dialects.torchvision.transforms import functional as F
from unisample.dialects.torchvision.transforms.base import Params, Sometimes, Step
from unisample.dialects.torchvision.transforms.functional.geometry import BILINEAR, NEAREST, project
from unisample.vision.options import listed, number

Range = Sequence[float]
Corners = list[list[int]]


class RandomRotation(Step):
    """Rotate counter-clockwise, by up to `degrees` either way or within (lowest, highest)."""

    def __init__(
        self,
        degrees: Any,
        interpolation: Any = NEAREST,
        expand: bool = False,
        center: Any = None,
        fill: Any = 0,
    ) -> None:
        self.degrees, self.interpolation = angles_of("degrees", degrees, 2), mode_of(interpolation)
        self.expand, self.center, self.fill = expand, center, 0 if fill is None else fill

    @classmethod
    def get_params(cls, degrees: Range) -> float:
        return cls._host().uniform(degrees[0], degrees[1])

    def _draw_params(self, img: Any) -> Params:
        return {"angle": self.get_params(self.degrees)}

    def _apply_params(self, img: Any, params: Params) -> Any:
        fill = option_for(img, self.fill)
        return F.rotate(img, params["angle"], self.interpolation, self.expand, self.center, fill)


class RandomAffine(Step):
    """Rotate clockwise, shift by up to shares of (width, height), scale and shear."""

    def __init__(
        self,
        degrees: Any,
        translate: Range | None = None,
        scale: Range | None = None,
        shear: Any = None,
        interpolation: Any = NEAREST,
        fill: Any = 0,
        center: Any = None,
    ) -> None:
        for share in () if translate is None else listed("translate", translate, 2):
            number("translate", share, 0, 1)
        if scale is not None and min(listed("scale", scale, 2)) <= 0:
            raise ValueError(f"scale must be above 0, got {scale}")
        self.degrees, self.translate, self.scale = (
            angles_of("degrees", degrees, 2),
            translate,
            scale,
        )
        self.shear = None if shear is None else angles_of("shear", shear, 2, 4)
        self.interpolation, self.center = mode_of(interpolation), center
        self.fill = 0 if fill is None else fill

    @classmethod
    def get_params(
        cls,
        degrees: Range,
        translate: Range | None,
        scale_ranges: Range | None,
        shears: Range | None,
        img_size: Sequence[int],
    ) -> tuple[float, tuple[int, ...], float, tuple[float, ...]]:
        """The angle, the shift, the scale and the shear. `img_size` is (width, height)."""
        uniform = cls._host().uniform
        angle, shift, shear = uniform(degrees[0], degrees[1]), [0, 0], [0.0, 0.0]
        for axis, share in enumerate(translate or ()):
            shift[axis] = round(uniform(-share * img_size[axis], share * img_size[axis]))
        scale = 1.0 if scale_ranges is None else uniform(scale_ranges[0], scale_ranges[1])
        if shears is not None:
            for axis in range(len(shears) // 2):
                shear[axis] = uniform(shears[2 * axis], shears[2 * axis + 1])
        return angle, tuple(shift), scale, tuple(shear)

    def _draw_params(self, img: Any) -> Params:
        size = F.get_image_size(img)
        drawn = self.get_params(self.degrees, self.translate, self.scale, self.shear, size)
        return dict(zip(("angle", "translate", "scale", "shear"), drawn, strict=True))

    def _apply_params(self, img: Any, params: Params) -> Any:
        fill = option_for(img, self.fill)
        return F.affine(
            img, **params, interpolation=self.interpolation, fill=fill, center=self.center
        )


class RandomPerspective(Sometimes):
    """Move each corner inwards, by up to `distortion_scale` of the way to the centre."""

    def __init__(
        self,
        distortion_scale: float = 0.5,
        p: float = 0.5,
        interpolation: Any = BILINEAR,
        fill: Any = 0,
    ) -> None:
        self.distortion_scale, self.p = distortion_scale, p
        self.interpolation, self.fill = mode_of(interpolation), 0 if fill is None else fill

    @classmethod
    def get_params(
        cls, width: int, height: int, distortion_scale: float
    ) -> tuple[Corners, Corners]:
        """The corners, clockwise from the top left, and where they go."""
        host = cls._host()

        def near(far_end: int, length: int) -> int:
            reach = int(distortion_scale * (length // 2)) + 1
            return host.integer(length - reach, length) if far_end else host.integer(0, reach)

        corners = (0, 0), (1, 0), (1, 1), (0, 1)
        starts = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return starts, [[near(x, width), near(y, height)] for x, y in corners]

    def _draw_params(self, img: Any) -> Params:
        _, height, width = dimensions(img)
        return {"coefficients": homography(*self.get_params(width, height, self.distortion_scale))}

    def _apply_params(self, img: Any, params: Params) -> Any:
        return project(img, params["coefficients"], self.interpolation, option_for(img, self.fill))
