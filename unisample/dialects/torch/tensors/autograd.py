"""`torch.autograd.Variable`, in which older data code wraps its tensors."""

from typing import Any

from unisample.dialects.torch.tensors.core import AnyTensor

__all__ = ["Variable"]


class Variable(metaclass=AnyTensor):
    """The same memory, apart from any gradients. Every tensor is an instance."""

    def __new__(cls, data: Any, requires_grad: bool = False, volatile: bool = False) -> Any:
        return data.detach().requires_grad_(requires_grad)
