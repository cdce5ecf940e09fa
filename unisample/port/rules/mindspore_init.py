"""MindSpore's initializers: objects that hold a distribution, and `initializer`, which runs one."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import Api, catalog
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules import init_verdicts as iv
from unisample.port.rules.builders import (
    LATE,
    call,
    is_integer,
    is_pure,
    is_random,
    needs_x64,
    torch_call,
    unisample_call,
    unisample_fill,
)
from unisample.port.rules.layers import is_targets, with_new_name
from unisample.port.rules.tensors import is_only_read, without_data
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args
from unisample.tables.expressions import parse

_MODULE = "mindspore.common.initializer."


def from_mindspore(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if is_compiled(job, ref.node):
        return iv.left("MindSpore may compile construct, which then cannot run unisample.")
    if api.short == "initializer":
        return _initializer(job, ref, api)
    parent = job.names.parents[ref.node]
    if isinstance(parent, ast.ClassDef) and "self.seed" in map(_text, ast.walk(parent)):
        return iv.left("The class asks MindSpore for a seed.", "Draw with unisample.init in it.")
    around = job.names.ancestors(ref.node)
    if api.short == "Initializer" and "isinstance" in (
        _text(getattr(n, "func", n)) for n in around
    ):
        return iv.left("It knows MindSpore's objects and the ported ones.", "Take late_init's.")
    job.replace(ref, ref.node, LATE + api.short)
    return iv.OBJECT if is_random(api) else v.SAME


def is_compiled(job: PortJob, node: ast.AST) -> bool:
    return any(getattr(one, "name", "") == "construct" for one in job.names.ancestors(node))


def _initializer(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if ref.call is None or has_star_args(ref.call):
        return iv.left("Its arguments do not show.", "Write the call out, and port again.")
    given = job.arguments(api, ref.call)
    chosen = getattr(given["init"], "value", None)
    if isinstance(chosen, str) and chosen.lower() not in catalog().strings:
        return iv.left(f"{chosen!r} names none of MindSpore's own initializers.")
    if "shape" not in given:
        return iv.left("It has no shape.", "Pass the shape, and port again.")
    whole = ref.call
    if (method := job.method_on(whole)) and method[0] == "init_data" and not method[1].args:
        whole = method[1]
    found = _distribution(job, given["init"])
    verdict = v.SAME if found and not is_random(found[0]) else iv.OWN_STREAM
    native = new = None
    if setter := _setter(job, whole, given):
        whole, parameter = setter
        if found:
            native = (
                _native(job, *found, verbatim(parameter)) if is_targets(job, parameter) else None
            )
            new = native or unisample_fill(job, *found, verbatim(parameter))
        job.replace(ref, whole, new or call(f"{LATE}fill_", verbatim(parameter), given["init"]))
    elif found and is_only_read(job, whole) and _has_type(job, found[0], given.get("dtype")):
        empty = call("torch.empty", given["shape"])
        if dtype := job.dtype(given.get("dtype"), "torch"):
            empty.keywords.append(ast.keyword("dtype", dtype))
        native = _native(job, *found, empty)
        if new := native or unisample_call(job, *found, given["shape"], given.get("dtype")):
            job.replace(ref, whole, new)
    if not (setter or new):
        _keep_mindspores_tensor(job, ref, ref.call, given)
        return v.SAME if verdict is v.SAME else iv.OLD_TENSOR
    verdict = iv.NATIVE if native and verdict is not v.SAME else verdict
    if new and (inner := job.called(origin(given["init"]))):
        job.decide(inner.node, inner.name, verdict)  # the new call stands for both
    return with_new_name(job, setter[1], verdict) if setter else verdict


def _setter(job: PortJob, value: ast.expr, given: Values) -> tuple[ast.Call, ast.expr] | None:
    """`p.set_data(value)` and `p`, if the value has the shape of `p`."""
    match job.names.parents[value], origin(given["shape"]):
        case (
            ast.Call(ast.Attribute(parameter, "set_data" | "assign_value"), [_], []) as outer,
            ast.Attribute(measured, "shape"),
        ) if ast.unparse(without_data(measured)) == ast.unparse(without_data(parameter)):
            dropped = filter(None, (measured, origin(given.get("dtype"))))
            if all(is_pure(job, part) for part in dropped) and not is_integer(
                job, given.get("dtype")
            ):
                return outer, parameter
    return None


def _has_type(job: PortJob, api: Api, dtype: ast.expr | None) -> bool:
    """Whether the target can draw in this element type. MindSpore cuts draws to integers."""
    is_unknown = dtype is not None and job.dtype_name(dtype) is None
    return not (is_unknown or needs_x64(job, dtype) or (is_random(api) and is_integer(job, dtype)))


def _native(job: PortJob, api: Api, arguments: Values, tensor: ast.expr) -> ast.expr | None:
    is_wanted = job.options.native and job.to == "torch"
    return torch_call(job, api, arguments, tensor) if is_wanted else None


def _keep_mindspores_tensor(job: PortJob, ref: Reference, old: ast.Call, given: Values) -> None:
    """The element type says whose tensor it is, so it is written out."""
    if "dtype" in given:
        job.replace(ref, ref.node, f"{LATE}initializer")
        return
    new = call(f"{LATE}initializer", *map(verbatim, old.args[:2]))
    new.keywords = [ast.keyword(k.arg, verbatim(k.value)) for k in old.keywords if k.arg != "dtype"]
    new.keywords.append(ast.keyword("dtype", parse("mindspore.float32")))
    job.replace(ref, old, new)


def _distribution(job: PortJob, part: ast.expr) -> tuple[Api, Values] | None:
    """The initializer and its arguments, from its call, its name or a number."""
    number = part.operand if isinstance(part, ast.UnaryOp) else part
    if isinstance(number, ast.Constant):
        if isinstance(number.value, str):
            return catalog().strings[number.value.lower()], {}
        return catalog().apis[f"{_MODULE}Constant"], {"value": part}
    inner = job.called(origin(part))
    if not (inner and inner.api and inner.call) or has_star_args(inner.call):
        return None
    is_class = inner.name.startswith(_MODULE) and inner.api.short[0].isupper()
    return (inner.api, job.arguments(inner.api, inner.call)) if is_class else None


def _text(node: ast.AST) -> str:
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ""
