"""Which layer a parameter belongs to, as far as the code shows, and its name in the target."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from unisample.port.catalog import catalog, framework_of
from unisample.port.job import PortJob
from unisample.port.rules.init_verdicts import RENAMED
from unisample.port.rules.tensors import without_data
from unisample.port.verdicts import Verdict
from unisample.tables.expressions import is_none

_FRAMEWORKS = ("torch", "mindspore", "jax")
# The start of a layer's name, and the torch layer whose table names the same parameters.
_KINDS = {
    r"(Sync)?BatchNorm|(Layer|Group|Instance)Norm": "torch.nn.BatchNorm2d",
    r"RMSNorm": "torch.nn.RMSNorm",
    r"Embed(ding)?$": "torch.nn.Embedding",
    r"PReLU": "torch.nn.PReLU",
    r"Linear$|Dense$": "torch.nn.Linear",
    r"Conv(\dd)?($|Transpose)": "torch.nn.Conv2d",
}


def with_new_name(job: PortJob, tensor: ast.expr, verdict: Verdict) -> Verdict:
    """The verdict, flagged if the target's layer has another name for this parameter."""
    while isinstance(tensor := without_data(tensor), ast.Subscript):
        tensor = tensor.value
    if not isinstance(tensor, ast.Attribute):
        return verdict
    found = {
        names.get(job.to, tensor.attr)
        for layer in _classes(job, tensor.value)
        for names in _parameter_names(layer)
        if names.get(framework_of(layer)) == tensor.attr
    }
    if not (new := " or ".join(f".{name}" for name in sorted(found - {tensor.attr}))):
        return verdict
    return RENAMED.because(
        f"It runs now, but the target's layer calls .{tensor.attr} {new}.",
        f"When you port the layer, .{tensor.attr} becomes {new}.",
    )


def _parameter_names(layer: str) -> Iterator[dict[Any, str]]:
    """Each of a layer's parameters, by its name in each framework."""
    for pattern, like in _KINDS.items():
        if re.match(pattern, layer.rpartition(".")[2]):
            yield from (member.columns for member in catalog().apis[like].tables[0].members)


def is_targets(job: PortJob, tensor: ast.expr) -> bool:
    """Whether the code shows this to be a parameter of the target's, alone or in a layer."""
    if made := list(_constructors(job, tensor)):
        return all(framework_of(name) == job.to and name.endswith(".Parameter") for name in made)
    layers = _classes(job, tensor.value) if isinstance(tensor, ast.Attribute) else []
    return bool(layers) and all(framework_of(layer) == job.to for layer in layers)


def _classes(job: PortJob, layer: ast.expr) -> list[str]:
    """The full names of the classes that an object may have. "" stands for an unknown one."""
    child: ast.AST = layer
    for parent in job.names.ancestors(layer):
        is_guard = isinstance(parent, ast.If) and child in parent.body
        if is_guard and (tested := list(_tested(job, parent.test, layer))):  # type: ignore[attr-defined]
            return tested
        child = parent
    return list(_constructors(job, layer))


def _tested(job: PortJob, test: ast.expr, layer: ast.expr) -> Iterator[str]:
    match test:
        case ast.BoolOp(operator, parts):
            found = [list(_tested(job, part, layer)) for part in parts]
            yield from (name for names in found for name in names)
            if isinstance(operator, ast.Or) and any(found) and not all(found):
                yield ""
        case ast.Call(ast.Name("isinstance"), [subject, classes]) | ast.Compare(
            ast.Call(ast.Name("type"), [subject]), [ast.Eq() | ast.Is() | ast.In()], [classes]
        ) if ast.unparse(subject) == ast.unparse(layer):
            for one in getattr(classes, "elts", [classes]):
                yield from (name or "" for name in job.names.meanings(one))
        case ast.Compare(
            ast.Call(ast.Attribute(name, "find"), [ast.Constant(str(part))]), [ast.NotEq()]
        ) | ast.Compare(ast.Constant(str(part)), [ast.In()], [name]):
            own = f"{ast.unparse(layer)}.__class__.__name__", f"type({ast.unparse(layer)}).__name__"
            if any(one and ast.unparse(one) in own for one in job.names.values(name) or [name]):
                yield from (f"{source}.{part}" for source in _FRAMEWORKS if source != job.to)


def _constructors(job: PortJob, node: ast.expr) -> Iterator[str]:
    """What a name or an attribute of `self` is assigned a call of."""
    values = job.names.values(node)
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self":
        owner = _class_of(job, node)
        values = [one for one in job.attributes.get(node.attr, []) if _class_of(job, one) is owner]
    for value in values:
        if isinstance(value, ast.Call):
            yield from (name or "" for name in job.names.meanings(value.func))
        elif value is None or not is_none(value):
            yield ""


def _class_of(job: PortJob, node: ast.AST) -> ast.AST | None:
    return next((one for one in job.names.ancestors(node) if isinstance(one, ast.ClassDef)), None)
