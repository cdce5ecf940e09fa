"""torch's initializers, which fill a tensor in place."""

import ast
from contextlib import suppress
from typing import cast

from unisample import init
from unisample.port import verdicts as v
from unisample.port.catalog import Api
from unisample.port.job import PortJob, Reference
from unisample.port.names import Binding
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules import tensors as t
from unisample.port.rules.builders import call, is_random, unisample_call
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args

_INITIALIZER = "mindspore.common.initializer.initializer"


def from_torch(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if api.short == "calculate_gain":
        return _gain(job, ref)
    verdict = v.OTHER_VALUES if is_random(api) else v.SAME
    if ref.call is None or has_star_args(ref.call):
        if job.to == "jax":
            return v.NO_IN_PLACE
        return _in_place(job, ref, api, verdict)
    given = job.arguments(api, ref.call)
    if given.pop("generator", None):
        verdict = v.GENERATOR
    tensor = api.bind(ref.call)["tensor"]
    while isinstance(tensor, ast.Attribute) and tensor.attr == "data":
        tensor = tensor.value
    given["tensor"] = verbatim(tensor)
    return (_to_jax if job.to == "jax" else _to_mindspore)(job, ref, api, given, verdict)


def _gain(job: PortJob, ref: Reference) -> Verdict:
    if job.options.native and ref.call is not None and not ref.call.keywords:
        with suppress(ValueError, TypeError):  # not literals, so the call stays a call
            gain = init.calculate_gain(*map(ast.literal_eval, ref.call.args))
            job.replace(ref, ref.call, ast.Constant(gain))
            return v.SAME
    job.replace(ref, ref.node, "unisample.init.calculate_gain")
    return v.SAME


def _in_place(job: PortJob, ref: Reference, api: Api, verdict: Verdict) -> Verdict:
    """unisample's function of the same name and arguments, which fills any tensor."""
    if api.short not in init.__all__:
        return v.NO_COUNTERPART
    if verdict is v.GENERATOR:
        return v.GENERATOR._replace(status="refused")
    job.replace(ref, ref.node, f"unisample.init.{api.short}")
    return verdict


def _to_mindspore(
    job: PortJob, ref: Reference, api: Api, given: Values, verdict: Verdict
) -> Verdict:
    assert ref.call is not None
    part = given["tensor"]
    tensor = origin(part)
    shape, allocation = t.allocated_shape(job, tensor), t.allocation_of(job, tensor)
    if allocation is not None:
        made = call(_INITIALIZER, ast.Constant("zeros"), t.allocated_shape(job, allocation.value))
        _reallocate(job, allocation, call("mindspore.Parameter", made))
    native = None
    nonlinearity = given.get("nonlinearity", ast.Constant(None))
    # MindSpore has no gain for selu, which a variable may hold.
    if isinstance(nonlinearity, ast.Constant) and nonlinearity.value != "selu":
        native = api.convert_to("mindspore", given, accept=_is_initializer, all_defaults=True)
    if native is not None and shape is not None:
        made = call(_INITIALIZER, native.node(), shape)
        job.replace(ref, ref.call, ast.Call(ast.Attribute(made, "init_data"), [], []))
        return verdict
    if shape is not None and (new := unisample_call(job, api, given, shape)) is not None:
        job.replace(ref, ref.call, new)
        return verdict
    # Only a Parameter has set_data. On a view, MindSpore's other ways to write fill a copy.
    must_be_native = job.options.native or api.short not in init.__all__
    is_parameter = not t.has_views(job, allocation) if allocation else t.is_parameter(job, tensor)
    if not (is_parameter or (must_be_native and is_parameter is None and t.is_repeatable(tensor))):
        return _in_place(job, ref, api, verdict)
    if native is not None:
        sizes = ast.Attribute(part, "shape"), ast.Attribute(part, "dtype")
        values: ast.expr = call(_INITIALIZER, native.node(), *sizes)
    elif (
        job.options.native
        and "nonlinearity" not in given
        and (ported := api.convert_to("mindspore", given))
    ):
        values = ported.node()
    else:
        return _in_place(job, ref, api, verdict)
    job.replace(ref, ref.call, ast.Call(ast.Attribute(part, "set_data"), [values], []))
    return verdict


def _to_jax(job: PortJob, ref: Reference, api: Api, given: Values, verdict: Verdict) -> Verdict:
    assert ref.call is not None
    part = given["tensor"]
    tensor, parent = origin(part), job.names.parents[ref.call]
    shape, allocation = t.allocated_shape(job, tensor), t.allocation_of(job, tensor)
    ends_statement = job.text.span(ref.call)[1] == job.text.span(job.names.statement(parent))[1]
    stored = isinstance(parent, ast.Expr | ast.Assign) and ends_statement
    if shape is None and not (stored and t.is_repeatable(tensor)):
        return v.NO_IN_PLACE
    dtype = None if shape or allocation else ast.Attribute(part, "dtype")
    new = unisample_call(job, api, given, shape or ast.Attribute(part, "shape"), dtype)
    if new is None:
        return v.NO_COUNTERPART
    if shape is None:
        new = ast.NamedExpr(cast(ast.Name, part), new)
    job.replace(ref, ref.call, new)
    if allocation is not None:
        zeros = call("jax.numpy.zeros", t.allocated_shape(job, allocation.value))
        _reallocate(job, allocation, zeros)
    return verdict if shape or (allocation and t.is_unshared(job, allocation, ref)) else v.NEW_ARRAY


def _is_initializer(name: str) -> bool:
    return name.startswith("mindspore.common.initializer.")


def _reallocate(job: PortJob, allocation: Binding, new: ast.expr) -> None:
    ref = job.called(allocation.value)
    if ref is not None and ref.call is not None:
        job.replace(ref, ref.call, new)
