"""Porting a snippet, and running it."""

import ast
import textwrap

import numpy as np

from unisample.comparing.isolation import global_generators_kept
from unisample.port.job import Options
from unisample.port.module import port_module


def ported(code, to="mindspore", native=False):
    """The new code and the result of its port. Every port must parse, and be final."""
    result = port_module(textwrap.dedent(code), Options(to, native, native))
    new = result.text.edited(result.edits)
    ast.parse(new)
    assert port_module(new, Options(to, native, native)).edits == []
    return new, result


def ported_codes(code, to="mindspore", native=False):
    """The new code and the codes of its verdicts."""
    new, result = ported(code, to, native)
    return new, [call.verdict.code for call in result.calls]


def result_of(code):
    """The element type and the values of the tensor `r` that the code makes."""
    with global_generators_kept():
        exec(code, found := {})
    tensor = found["r"]
    return str(tensor.dtype).lower().rpartition(".")[2], np.array(tensor.tolist(), float)
