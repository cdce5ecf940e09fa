"""Changes of colour on PIL images. They have the bits that Pillow gives torchvision."""

from PIL import Image, ImageEnhance

from unisample.dialects.torchvision.kernels.values import planes_of
from unisample.vision import adjusting
from unisample.vision.canvas import Planes

Picture = Image.Image

_LEVELS = bytes(range(256))
_SMALL = 1500  # up to so many pixels, Pillow is done before NumPy


def brightness(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Brightness(image).enhance(factor)


def contrast(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Contrast(image).enhance(factor)


def saturation(image: Picture, factor: float) -> Picture:
    return ImageEnhance.Color(image).enhance(factor)


def sharpness(image: Picture, factor: float) -> Picture:
    if _suits_numpy(image):
        smooth = _merged(adjusting.smooth(planes_of(image)[None]))
        smooth.info = image.info  # the blend copies it from its first image
        return Image.blend(smooth, image, factor)
    return ImageEnhance.Sharpness(image).enhance(factor)


def grey(image: Picture, channels: int) -> Picture:
    single = image.convert("L")
    return single if channels == 1 else Image.merge("RGB", [single] * 3)


def hue(image: Picture, turn: float) -> Picture:
    if image.mode in ("L", "1", "I", "F"):
        return image
    if _suits_numpy(image):
        return _merged(adjusting.hue(planes_of(image)[None], turn))
    first = int(turn * 255) % 256
    hues, *others = image.convert("HSV").split()
    shifted = hues.tobytes().translate(_LEVELS[first:] + _LEVELS[:first])
    bands = Image.frombytes("L", image.size, shifted), *others
    return Image.merge("HSV", bands).convert(image.mode)


def gamma(image: Picture, power: float, gain: float) -> Picture:
    top = (256 - 1e-3) * gain
    table = [int(top * (level / 255) ** power) for level in range(256)]
    return image.convert("RGB").point(table * 3).convert(image.mode)


def _suits_numpy(image: Picture) -> bool:
    return image.mode == "RGB" and image.width * image.height > _SMALL


def _merged(planes: Planes) -> Picture:
    return Image.merge("RGB", list(map(Image.fromarray, planes[0])))
