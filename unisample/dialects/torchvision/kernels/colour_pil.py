"""Changes of colour on PIL images. Pillow does the work, as it does for torchvision."""

from PIL import Image, ImageEnhance

from unisample.dialects.torchvision.kernels.values import planes_of
from unisample.vision import adjusting

Picture = Image.Image

_LEVELS = bytes(range(256))
_SMALL = 1500  # up to so many pixels, Pillow turns a hue sooner than our tables do


def brightness(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Brightness(image).enhance(factor)


def contrast(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Contrast(image).enhance(factor)


def saturation(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Color(image).enhance(factor)


def sharpness(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Sharpness(image).enhance(factor)


def grey(image: Picture, channels: int) -> Picture:
    single = image.convert("L")
    return single if channels == 1 else Image.merge("RGB", [single] * 3)


def hue(image: Picture, turn: float) -> Picture:
    if image.mode in ("L", "1", "I", "F"):
        return image
    if image.mode == "RGB" and image.width * image.height > _SMALL:
        turned = adjusting.hue(planes_of(image)[None].copy(), turn)[0]
        return Image.merge("RGB", list(map(Image.fromarray, turned)))
    first = int(turn * 255) % 256
    hues, *others = image.convert("HSV").split()
    shifted = hues.tobytes().translate(_LEVELS[first:] + _LEVELS[:first])
    bands = Image.frombytes("L", image.size, shifted), *others
    return Image.merge("HSV", bands).convert(image.mode)


def gamma(image: Picture, power: float, gain: float) -> Picture:
    top = (256 - 1e-3) * gain
    table = [int(top * (level / 255) ** power) for level in range(256)]
    return image.convert("RGB").point(table * 3).convert(image.mode)
