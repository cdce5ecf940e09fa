"""Code that uses unisample for another framework, such as an earlier port."""

import ast
import re

from unisample.backends import FRAMEWORKS
from unisample.port import verdicts as v
from unisample.port.catalog import FAMILIES
from unisample.port.counterparts import dialect_module
from unisample.port.job import PortJob
from unisample.port.names import Binding
from unisample.tables.expressions import parse

_DIALECT = re.compile(
    r"unisample\.dialects\.(torchvision|torch|mindspore)(?:\.on_(\w+))?((?:\..+)?)"
)
_FOR_ANY_BACKEND = re.compile(
    r"unisample\.dialects\.(torch\.tensors|mindspore\.(tensors|dtype|text|vision|transforms))\b"
)


def area_of(name: str) -> v.Area:
    """The area that one of unisample's own names belongs to."""
    return "init" if name.startswith("unisample.init") else "data"


def retarget(job: PortJob) -> None:
    only = job.options.only
    for binding in (*job.names.bindings, *job.names.stars) if only != "init" else ():
        _move(job, binding)
    for root in job.names.reaching:
        meanings = job.names.meanings(root)
        if len(meanings) == 1 and (name := meanings.pop() or "").partition(".")[0] == "unisample":
            node, rest = job.chain(root)[-1]
            if only in (None, area_of(name + rest)):
                _use(job, node, name + rest)


def _retargeted(name: str, to: str) -> tuple[str, str] | None:
    """The target's module, and the rest of the name, if this is another framework's dialect."""
    found = _DIALECT.fullmatch(name)
    if found is None or _FOR_ANY_BACKEND.match(name):
        return None
    if (found[2] or FAMILIES[found[1]]) in (to, "numpy"):
        return None
    return dialect_module(found[1], to), found[3]


def _move(job: PortJob, binding: Binding) -> None:
    if (home := _retargeted(binding.imported or "", job.to)) is None:
        return
    module, rest = home
    statement = job.names.parents[binding.node]
    if isinstance(statement, ast.ImportFrom) and rest not in ("", ".*"):
        job.rewrite.imports.moved[binding] = (module + rest).rpartition(".")[0]
    else:
        job.rewrite.imports.repoint(binding, module + rest)


def _use(job: PortJob, node: ast.expr, name: str) -> None:
    sources = job.imports_of(node)
    home = _retargeted(name, job.to)
    moved = all(binding in job.rewrite.imports.moved for binding in sources)
    if home and not moved and isinstance(node, ast.Attribute):
        job.rewrite.replace(node, parse("".join(home)), sources)
    call = job.names.parents[node]
    if not isinstance(call, ast.Call) or call.func is not node:
        return
    given = {keyword.arg: keyword.value for keyword in call.keywords}
    backend = given.get("backend")
    named = isinstance(backend, ast.Constant) and backend.value in {*FRAMEWORKS} - {job.to}
    if backend and named:
        job.rewrite.replace(backend, ast.Constant(job.to), sources)
    if home or named:
        placed = v.OPTION.because("Its device is another framework's.", "Pass the target's.")
        job.decide(node, name, placed if "device" in given else v.RETARGETED)
