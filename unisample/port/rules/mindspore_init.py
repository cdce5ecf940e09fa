"""MindSpore's initializers: objects that hold a distribution, and `initializer`, which runs one."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import Api, catalog
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules.builders import (
    as_partial,
    call,
    has_axes,
    is_integer,
    is_random,
    needs_x64,
    torch_call,
    unisample_call,
    unisample_initializer,
)
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values
from unisample.tables.expressions import parse

_MODULE = "mindspore.common.initializer."
_LATE = "unisample.dialects.late_init."


def from_mindspore(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if job.to == "torch" and api.short == "Initializer" and _is_plain_base(job, ref.node):
        job.replace(ref, ref.node, f"{_LATE}Initializer")
        return v.CALLABLE
    if ref.call is None or api.short == "Initializer":
        return v.NO_COUNTERPART.because(
            f"The target's initializers are functions, so {api.short} has no equal as a class."
        )
    given = job.arguments(api, ref.call)
    if api.short == "initializer":
        return _tensor(job, ref, given)
    if _is_used_as_object(job, ref.call):
        return v.NO_COUNTERPART.because("It is called on an array, or its attributes are used.")
    if job.to == "torch":
        function = torch_call(api, given, parse("tensor"))
        new = None if function is None else as_partial(function)
    else:
        ported = api.convert_to("jax", given, all_defaults=True)
        new = unisample_initializer(job, api, given, {}) if ported is None else ported.node()
    if new is None:
        return v.NO_COUNTERPART
    job.replace(ref, ref.call, new)
    return v.LAYOUT if job.to == "jax" and has_axes(api) else v.CALLABLE


def _tensor(job: PortJob, ref: Reference, given: Values) -> Verdict:
    inner = job.called(origin(given["init"]))
    try:
        verdict = _write_tensor(job, ref, given)
    except ValueError as error:
        verdict = v.ARGUMENTS.because(f"{error}.")
    if inner is not None and inner.api is not None and inner.name.startswith(_MODULE):
        job.decide(inner.node, inner.name, verdict)
    return verdict


def _write_tensor(job: PortJob, ref: Reference, given: Values) -> Verdict:
    assert ref.call is not None
    if "shape" not in given:
        return v.DYNAMIC.because("It has no shape.", "Pass the shape, and port again.")
    whole = ref.call
    if (method := job.method_on(whole)) and method[0] in ("init_data", "to_tensor"):
        whole = method[1]
    owner = _parameter_set_by(job, whole)
    empty = call("torch.empty", given["shape"])
    if dtype := job.dtype(given.get("dtype"), "torch"):
        empty.keywords.append(ast.keyword("dtype", dtype))
    if job.to == "torch" and owner is not None:
        whole, tensor = owner[1], verbatim(owner[0])
    else:
        tensor = empty
    found = _distribution(job, given["init"])
    if found is None:
        if job.to != "torch" or isinstance(given["init"], ast.Constant):
            return v.DYNAMIC.because("Which initializer it runs is known only when it runs.")
        if _holds_initializer(job, origin(given["init"])):  # now a function of a tensor
            late = ast.Call(given["init"], [tensor], [])
        else:
            late = call(f"{_LATE}initializer", given["init"], given["shape"], dtype)
            if tensor is not empty:
                late = ast.Call(ast.Attribute(ast.Attribute(tensor, "data"), "copy_"), [late], [])
        job.replace(ref, whole, late)
        return v.OTHER_VALUES
    api, arguments = found
    if is_random(api) and is_integer(job, given.get("dtype")):
        return v.NO_COUNTERPART.because("MindSpore truncates these draws to integers.")
    if job.to == "torch":
        new: ast.expr | None = torch_call(api, arguments, tensor)
    else:
        new = unisample_call(job, api, arguments, given["shape"], given.get("dtype"))
    if new is None:
        return v.NO_COUNTERPART
    job.replace(ref, whole, new)
    if job.to == "jax" and owner is not None:
        return v.NEW_ARRAY
    if needs_x64(job, given.get("dtype")):
        return v.NEEDS_X64
    return v.OTHER_VALUES if is_random(api) else v.SAME


def _distribution(job: PortJob, part: ast.expr) -> tuple[Api, Values] | None:
    """The initializer and its arguments, from its call, its name or a number."""
    number = part.operand if isinstance(part, ast.UnaryOp) else part
    if isinstance(number, ast.Constant):
        if not isinstance(number.value, str):
            return catalog().apis[f"{_MODULE}Constant"], {"value": part}
        api = catalog().strings.get(number.value.lower())
        return api and (api, {})
    inner = job.called(origin(part))
    if inner is None or inner.api is None or inner.call is None or not _is_class(inner):
        return None
    return inner.api, job.arguments(inner.api, inner.call)


def _is_class(ref: Reference | None) -> bool:
    return ref is not None and ref.name.startswith(_MODULE) and ref.name[len(_MODULE)].isupper()


def _holds_initializer(job: PortJob, node: ast.expr | None) -> bool:
    """Whether a name is only ever given one of MindSpore's initializer objects."""
    values = job.names.values(node)
    return bool(values) and all(
        value and _is_class(job.called(value)) and not _is_used_as_object(job, value)
        for value in values
    )


def _is_used_as_object(job: PortJob, made: ast.expr) -> bool:
    """Whether code uses the object as MindSpore's own class, which its port is not."""
    uses = [use for binding in job.names.assigned.get(made, ()) for use in binding.uses]
    parents = ((use, job.names.parents[use]) for use in (made, *uses))
    return any(
        isinstance(parent, ast.Attribute) or getattr(parent, "func", None) is use
        for use, parent in parents
    )


def _is_plain_base(job: PortJob, node: ast.expr) -> bool:
    """Whether this is the base of a class that does not ask MindSpore for a seed."""
    parent = job.names.parents[node]
    return isinstance(parent, ast.ClassDef) and not any(
        isinstance(inner, ast.Attribute) and ast.unparse(inner) == "self.seed"
        for inner in ast.walk(parent)
    )


def _parameter_set_by(job: PortJob, value: ast.expr) -> tuple[ast.expr, ast.Call] | None:
    """The `parameter` in `parameter.set_data(value)`, and that call."""
    match job.names.parents[value]:
        case ast.Call(ast.Attribute(parameter, "set_data"), [_], []) as outer:
            return parameter, outer
    return None
