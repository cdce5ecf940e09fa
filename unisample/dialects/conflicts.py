"""Refusing arguments that do not go together."""

from typing import Any

from unisample.arguments import show


def refuse_given(reason: str, **arguments: Any) -> None:
    """Raise for the first argument that is not None."""
    for name, value in arguments.items():
        if value is not None:
            raise ValueError(f"{name}={show(value)} {reason}")
