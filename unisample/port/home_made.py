"""Loaders that users write themselves, with no data API: `get_batch`, or a class to loop over."""

import ast
import re
from collections.abc import Iterator

from unisample.port.job import PortJob
from unisample.port.kinds import kind_of
from unisample.port.names import Binding

Loader = tuple[ast.stmt, ast.FunctionDef]
"""A function or class, and the function that gives its batches."""

_MAKES_BATCHES = re.compile(
    r"_?(get|next|sample|make|load|iter|iterate|generate|random)_(\w+_)?(mini)?batch(es)?"
    r"|data_iter\w*"
)
_LOOPS = ("__next__", "__iter__")
_FROM_VALUES = re.compile(r"torch\.(\w*Tensor|tensor|as_tensor|from_numpy|randperm)")
_TORCH_METHODS = {"view", "to", "cuda", "long", "float", "unsqueeze", "narrow", "contiguous"}
_DELIVERS = re.compile(r"unisample\.dialects\.torch\.(on_\w+\.)?delivers")


def home_made_loaders(job: PortJob) -> Iterator[Loader]:
    """The top-level functions and classes that may be one."""
    if not torch_imports(job):
        return
    for statement in job.names.tree.body:
        if isinstance(statement, ast.FunctionDef):
            found = [statement] * (_gives_batches(job, statement) or _streams_rows(job, statement))
        elif isinstance(statement, ast.ClassDef):
            found = _batch_methods(job, statement)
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


def is_iteration(function: ast.FunctionDef) -> bool:
    """Whether its form shows that it is looped over. Else only its name speaks for it."""
    return function.name in _LOOPS or _yields(function)


def pulls_from_iterator(job: PortJob, definition: ast.AST) -> bool:
    """Whether it may read another loader, whose batches are the target's tensors."""
    return any(_is_pull(job, node) for node in ast.walk(definition))


def _is_pull(job: PortJob, node: ast.AST) -> bool:
    """As in `next(batches)`, or `for batch in self.loader: yield ...`."""
    match node:
        case ast.Call(ast.Name("next")):
            return True
        case ast.For(iter=ast.Call(ast.Name("enumerate" | "zip" | "iter"), [given, *_])):
            return _yields(node) and _is_given(job, given)
        case ast.For(iter=given):
            return _yields(node) and _is_given(job, given)
    return False


def _is_given(job: PortJob, node: ast.expr) -> bool:
    """Whether this is a parameter, or an attribute of one such as `self`."""
    bindings = job.names.bindings_of(node.value if isinstance(node, ast.Attribute) else node)
    return any(isinstance(binding.node, ast.arg) for binding in bindings)


def _yields(code: ast.AST) -> bool:
    return any(isinstance(node, ast.Yield) and node.value for node in ast.walk(code))


def _gives_batches(job: PortJob, function: ast.FunctionDef) -> bool:
    return is_delivering(job, function) or _MAKES_BATCHES.fullmatch(function.name) is not None


def _streams_rows(job: PortJob, function: ast.FunctionDef) -> bool:
    """Whether it yields in a loop, makes tensors of plain values, and is given no model."""
    nodes = list(ast.walk(function))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    made = (job.references[call.func].name for call in calls if call.func in job.references)
    return (
        any(isinstance(node, ast.For | ast.While) and _yields(node) for node in nodes)
        and any(map(_FROM_VALUES.fullmatch, made))
        and not any(isinstance(one.func, ast.Name) and _is_given(job, one.func) for one in calls)
    )


def _batch_methods(job: PortJob, definition: ast.ClassDef) -> list[ast.FunctionDef]:
    methods = {one.name: one for one in definition.body if isinstance(one, ast.FunctionDef)}
    if "__getitem__" in methods or {*map(ast.unparse, definition.bases)} - {"object"}:
        return []
    loops = [methods[name] for name in _LOOPS if name in methods]
    others = (
        one for one in methods.values() if _gives_batches(job, one) or _streams_rows(job, one)
    )
    return loops[:1] or list(others)


def _is_tensor_code(job: PortJob, definition: ast.stmt) -> bool:
    """Whether it makes or changes torch's tensors, and uses no model and no data API."""
    nodes = list(ast.walk(definition))
    used = (job.references[node].name for node in nodes if node in job.references)
    kinds = {"other" if name == "torch.autograd.Variable" else kind_of(name) for name in used}
    methods = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    has_tensors = "other" in kinds or not methods.isdisjoint(_TORCH_METHODS)
    has_data_api = not job.data_names.keys().isdisjoint(nodes)
    return has_tensors and not has_data_api and kinds.isdisjoint({"model", "init"})
