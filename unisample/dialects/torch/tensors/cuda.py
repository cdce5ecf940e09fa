"""What data code asks of `torch.cuda`."""

from unisample.dialects.torch_backend import loaded_torch

__all__ = ["is_available"]


def is_available() -> bool:
    """torch's answer if that is loaded. Without it, data code has only the CPU."""
    torch = loaded_torch()
    return torch is not None and bool(torch.call("torch.cuda.is_available", [], {}))
