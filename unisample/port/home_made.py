"""Loaders that users write themselves, with no data API: `get_batch`, or a class to loop over."""

import ast
import re
from collections.abc import Iterator

from unisample.port.job import PortJob
from unisample.port.kinds import DATA_KINDS, kind_of
from unisample.port.names import Binding

Loader = tuple[ast.stmt, ast.FunctionDef]
"""A function or class, and the function that gives its batches."""

_MAKES_BATCHES = re.compile(
    r"_?(get|next|sample|make|load|iter|iterate|generate|random)_(\w+_)?(mini)?batch(es)?"
    r"|data_iter\w*"
)
_TORCH_METHODS = {"view", "to", "cuda", "long", "float", "unsqueeze", "narrow", "contiguous"}
_DELIVERS = re.compile(r"unisample\.dialects\.torch\.(on_\w+\.)?delivers")


def home_made_loaders(job: PortJob) -> Iterator[Loader]:
    """The top-level functions and classes that may be one."""
    if not torch_imports(job):
        return
    for statement in job.names.tree.body:
        if isinstance(statement, ast.FunctionDef):
            found = [statement] if _MAKES_BATCHES.fullmatch(statement.name) else []
        elif isinstance(statement, ast.ClassDef):
            found = _batch_methods(statement)
        else:
            continue
        if found and _is_tensor_code(job, statement):
            yield from ((statement, function) for function in found)


def torch_imports(job: PortJob) -> list[Binding]:
    found = (one for one in job.names.bindings if (one.imported or "").partition(".")[0] == "torch")
    return [binding for binding in found if job.is_foreign(binding.imported)]


def is_delivering(job: PortJob, function: ast.FunctionDef) -> bool:
    names = (name for one in function.decorator_list for name in job.names.meanings(one))
    return any(_DELIVERS.fullmatch(name or "") for name in names)


def _batch_methods(definition: ast.ClassDef) -> list[ast.FunctionDef]:
    methods = {one.name: one for one in definition.body if isinstance(one, ast.FunctionDef)}
    if "__getitem__" in methods or {*map(ast.unparse, definition.bases)} - {"object"}:
        return []
    loops = [name for name in ("__next__", "__iter__") if name in methods]
    return [methods[name] for name in loops[:1] or filter(_MAKES_BATCHES.fullmatch, methods)]


def _is_tensor_code(job: PortJob, definition: ast.stmt) -> bool:
    """Whether it makes or changes torch's tensors, and uses no model and no data API."""
    nodes = list(ast.walk(definition))
    kinds = {kind_of(job.references[node].name) for node in nodes if node in job.references}
    methods = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    has_tensors = "other" in kinds or not methods.isdisjoint(_TORCH_METHODS)
    return has_tensors and kinds.isdisjoint({"model", "init", *DATA_KINDS})
