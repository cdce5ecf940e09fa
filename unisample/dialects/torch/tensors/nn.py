"""`torch.nn.Module`, as the base of a transform."""

from typing import Any, Self

__all__ = ["Module"]


class Module:
    """A callable with a `forward` method. It has no parameters, buffers or hooks.

    >>> class Twice(Module):
    ...     def forward(self, x): return 2 * x
    >>> Twice()(3)
    6
    """

    training = True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} must define forward")

    def train(self, mode: bool = True) -> Self:
        self.training = mode
        for value in vars(self).values():
            if isinstance(value, Module):
                value.train(mode)
        return self

    def eval(self) -> Self:
        return self.train(False)
