"""MindSpore's older modules have each operator in one form alone: in Python, or in C++."""

import functools
from typing import Any

from unisample.dialects.mindspore.transforms.operator import Operator


def in_one_form(base: type[Operator], module: str, python: bool) -> type:
    """A subclass that takes this form whatever its input is. It pickles as a member of `module`."""

    @functools.wraps(base.__init__)
    def initialise(self: Operator, *args: Any, **kwargs: Any) -> None:
        base.__init__(self, *args, **kwargs)
        self.python = python

    members = {"__init__": initialise, "__module__": module, "__doc__": base.__doc__}
    return type(base.__name__, (base,), members)
