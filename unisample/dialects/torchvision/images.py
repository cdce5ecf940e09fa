"""The forms that an image takes: a PIL image, a tensor, or a `Pending` that stands for either."""

from collections.abc import Callable
from typing import Any, TypeGuard
from weakref import WeakValueDictionary

from PIL import Image

from unisample.arguments import show
from unisample.backends import adapter_for
from unisample.dialects.torch.tensors.core import is_tensor_class
from unisample.dialects.torch.tensors.dtypes import NeedsTorch
from unisample.dialects.torchvision.pending import Pending
from unisample.trees import Array

_MARKED: WeakValueDictionary[int, Any] = WeakValueDictionary()


class ModelsTensor(NeedsTorch, TypeError):
    """It has a gradient, or is on a GPU."""


def is_pil(value: Any) -> bool:
    return value.form == "pil" if type(value) is Pending else isinstance(value, Image.Image)


def is_tensor(value: Any) -> bool:
    return value.form != "pil" if type(value) is Pending else is_tensor_class(type(value))


def is_marked(value: Any) -> bool:
    """Whether v2 takes this tensor for an image whatever lies beside it, as it does `ToImage`'s."""
    return value.is_image if type(value) is Pending else id(value) in _MARKED


def marked(tensor: Any) -> Any:
    if type(tensor) is Pending:
        tensor.is_image = True
    else:
        _MARKED[id(tensor)] = tensor
    return tensor


def unmarked(tensor: Any) -> Any:
    if type(tensor) is Pending:
        tensor.is_image = False
        return tensor
    plain = like(tensor, array_of(tensor))
    _MARKED.pop(id(plain), None)
    return plain


def realized(image: Any) -> Any:
    """What a `Pending` stands for. Anything else is returned as it is."""
    if type(image) is not Pending:
        return image
    if image.form == "pil":
        return image.picture()
    tensor = image.host.tensor(image.values())
    return marked(tensor) if image.is_image else tensor


def dimensions(image: Any) -> tuple[int, int, int]:
    """Channels, height and width."""
    if type(image) is Pending:
        return image.shape
    if isinstance(image, Image.Image):
        return len(image.getbands()), image.height, image.width
    if not is_tensor(image) or image.ndim < 2:
        raise _no_image(image)
    channels, height, width = (1, *image.shape)[-3:]
    return channels, height, width


def array_of(tensor: Any) -> Array:
    """A tensor's values, in its own memory."""
    if not is_tensor(tensor):
        raise TypeError(
            f"the image must be a tensor, got {type(tensor).__name__}; put ToTensor() before this"
        )
    framework: Any = adapter_for(type(tensor))
    array: Array | None = framework.plain_array(tensor)
    if array is None:
        is_torchs_own = type(tensor).__module__.partition(".")[0] == "torch"
        raise (ModelsTensor if is_torchs_own else TypeError)(
            f"the image must be a plain tensor on the CPU, with no gradient, got {show(tensor)} of "
            f"type {type(tensor).__name__}; these transforms are for data code, and run in NumPy"
        )
    return array


def like(model: Any, array: Array) -> Any:
    """A tensor of the model's kind."""
    framework: Any = adapter_for(type(model))
    usable = array.flags.writeable and min(array.strides, default=0) >= 0
    tensor = framework.from_numpy(array if usable else array.copy())
    return marked(tensor) if id(model) in _MARKED else tensor


def on_tensor(image: Any, kernel: Callable[..., Array], *arguments: Any) -> Any:
    array = array_of(image := realized(image))
    if array.ndim < 2:
        raise _no_image(image)
    result = kernel(array, *arguments)
    return image if result is array else like(image, result)


def on_either(
    image: Any, for_pil: Callable[..., Any], for_array: Callable[..., Array], *arguments: Any
) -> Any:
    if is_pil(image):
        return for_pil(realized(image), *arguments)
    if not is_tensor(image):
        raise _no_image(image)
    return on_tensor(image, for_array, *arguments)


def waits(image: Any) -> TypeGuard[Pending]:
    """Whether a step on its uint8 pixels can be put off."""
    return type(image) is Pending and image.form != "float"


def on_either_later(
    image: Any, for_pil: Callable[..., Any], for_array: Callable[..., Array], *arguments: Any
) -> Any:
    """`on_either`, but a `Pending` goes on waiting. The caller notes any change of its shape."""
    if not waits(image):
        return on_either(image, for_pil, for_array, *arguments)
    kernels = (for_pil, None) if image.form == "pil" else (None, for_array)
    return image.then(*kernels, *arguments)


def option_for(image: Any, option: Any) -> Any:
    """In v2, an option may be a dict by the input's class, with "others" for the rest."""
    if not isinstance(option, dict):
        return option
    if type(image) in option and not is_marked(image):  # torchvision's would be of another class
        return option[type(image)]
    if "others" not in option:
        raise ValueError(f"{show(option)} has no entry for {type(image)}; add one for 'others'")
    return option["others"]


def _no_image(value: Any) -> TypeError:
    return TypeError(
        f"the image must be a PIL image, or a tensor with at least two axes, got {show(value)} of "
        f"type {type(value).__name__}; convert an array with ToPILImage() or ToTensor()"
    )
