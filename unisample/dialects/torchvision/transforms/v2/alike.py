"""v1's transforms that draw alike in v2, where they take any inputs."""

from unisample.dialects.torchvision.transforms import colour, cropping, warping
from unisample.dialects.torchvision.transforms.v2.base import Transform


class Resize(Transform, cropping.Resize):
    pass


class CenterCrop(Transform, cropping.CenterCrop):
    pass


class FiveCrop(Transform, cropping.FiveCrop):
    pass


class TenCrop(Transform, cropping.TenCrop):
    pass


class Pad(Transform, cropping.Pad):
    pass


class RandomHorizontalFlip(Transform, cropping.RandomHorizontalFlip):
    pass


class RandomVerticalFlip(Transform, cropping.RandomVerticalFlip):
    pass


class RandomResizedCrop(Transform, cropping.RandomResizedCrop):
    _sized = True


class RandomErasing(Transform, cropping.RandomErasing):
    _sized = True


class RandomRotation(Transform, warping.RandomRotation):
    pass


class RandomAffine(Transform, warping.RandomAffine):
    _sized = True


class RandomPerspective(Transform, warping.RandomPerspective):
    _sized = True


class ColorJitter(Transform, colour.ColorJitter):
    pass


class Grayscale(Transform, colour.Grayscale):
    pass


class RandomGrayscale(Transform, colour.RandomGrayscale):
    _sized = True


class GaussianBlur(Transform, colour.GaussianBlur):
    pass


class RandomInvert(Transform, colour.RandomInvert):
    pass


class RandomAutocontrast(Transform, colour.RandomAutocontrast):
    pass


class RandomEqualize(Transform, colour.RandomEqualize):
    pass


class RandomPosterize(Transform, colour.RandomPosterize):
    pass


class RandomSolarize(Transform, colour.RandomSolarize):
    pass


class RandomAdjustSharpness(Transform, colour.RandomAdjustSharpness):
    pass
