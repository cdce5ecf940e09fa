"""What all transforms share."""

from typing import Any

from unisample.dialects.torchvision.host import Host, host_of
from unisample.dialects.torchvision.transforms import functional

Params = dict[str, Any]

_PACKAGE = __name__.partition(".transforms")[0] + "."


class Step:
    """A transform draws its parameters, and then applies them: in v2, to several inputs."""

    _backend = "torch"
    _functional: Any = functional
    _makes_tensor = False

    def __call__(self, *inputs: Any, **named: Any) -> Any:
        return self.forward(*inputs, **named)

    def forward(self, img: Any) -> Any:
        return self._apply_params(img, self._draw_params(img)) if self._happens() else img

    def __repr__(self) -> str:
        public = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        shown = ", ".join(f"{name}={value}" for name, value in public.items())
        return f"{type(self).__name__}({shown})"

    @classmethod
    def _host(cls) -> Host:
        return host_of(cls._backend)

    def _happens(self) -> bool:
        return True

    def _draw_params(self, img: Any) -> Params:
        return {}

    def _apply_params(self, img: Any, params: Params) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define how it transforms an image")

    def _is_closed(self) -> bool:
        """Whether it hands the image to no user's code."""
        return True


class Sometimes(Step):
    """It acts with probability `p`."""

    _compares_in_tensor = True

    def __init__(self, p: float = 0.5) -> None:
        self.p = p

    def _happens(self) -> bool:
        host = self._host()
        return host.uniform() < (host.rounded(self.p) if self._compares_in_tensor else self.p)


def is_closed(transform: Any) -> bool:
    """Whether it is one of these very classes, and all that it holds is too."""
    return (
        type(transform).__module__.startswith(_PACKAGE)
        and isinstance(transform, Step)
        and "forward" not in vars(transform)
        and dict not in map(type, vars(transform).values())  # options by the image's class
        and transform._is_closed()
    )


def takes_pending(transform: Any) -> bool:
    """Whether nobody would see the PIL image that it is given, with its `info`, in any form."""
    return is_closed(transform) and transform._makes_tensor
