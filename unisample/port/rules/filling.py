"""torch's initializers, which fill a tensor in place."""

import ast
from typing import cast

from unisample import init
from unisample.port import verdicts as v
from unisample.port.catalog import Api
from unisample.port.job import Job, Reference
from unisample.port.names import Binding
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules import tensors as t
from unisample.port.rules.drafts import call, is_random, own_call
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, is_splatted

_INITIALIZER = "mindspore.common.initializer.initializer"


def from_torch(job: Job, ref: Reference, api: Api) -> Verdict:
    if api.short == "calculate_gain":
        return _gain(job, ref)
    done = v.OTHER_VALUES if is_random(api) else v.SAME
    if ref.call is None or is_splatted(ref.call):
        if job.to == "jax":
            return v.FROZEN
        return _in_place(job, ref, api, done)
    given = job.arguments(api, ref.call)
    if given.pop("generator", None):
        done = v.GENERATOR
    tensor = api.bind(ref.call)["tensor"]
    while isinstance(tensor, ast.Attribute) and tensor.attr == "data":
        tensor = tensor.value
    given["tensor"] = verbatim(tensor)
    return (_to_jax if job.to == "jax" else _to_mindspore)(job, ref, api, given, done)


def _gain(job: Job, ref: Reference) -> Verdict:
    if job.options.native and ref.call is not None and not ref.call.keywords:
        try:
            gain = init.calculate_gain(*map(ast.literal_eval, ref.call.args))
        except (ValueError, TypeError):
            pass
        else:
            job.replace(ref, ref.call, ast.Constant(gain))
            return v.SAME
    job.replace(ref, ref.node, "unisample.init.calculate_gain")
    return v.SAME


def _in_place(job: Job, ref: Reference, api: Api, done: Verdict) -> Verdict:
    """unisample's function of the same name and arguments, which fills any tensor."""
    if api.short not in init.__all__:
        return v.NO_COUNTERPART
    if done is v.GENERATOR:
        return v.GENERATOR._replace(status="refused")
    job.replace(ref, ref.node, f"unisample.init.{api.short}")
    return done


def _to_mindspore(job: Job, ref: Reference, api: Api, given: Values, done: Verdict) -> Verdict:
    assert ref.call is not None
    part = given["tensor"]
    tensor = origin(part)
    shape, allocation = t.allocated(job, tensor), t.allocation_of(job, tensor)
    if allocation is not None:
        made = call(_INITIALIZER, ast.Constant("zeros"), t.allocated(job, allocation.value))
        _reallocate(job, allocation, call("mindspore.Parameter", made))
    native = None
    nonlinearity = given.get("nonlinearity", ast.Constant(None))
    # MindSpore has no gain for selu, which a variable may hold.
    if isinstance(nonlinearity, ast.Constant) and nonlinearity.value != "selu":
        native = api.to("mindspore", given, accept=_is_initializer, all_defaults=True)
    if native is not None and shape is not None:
        made = call(_INITIALIZER, native.node(), shape)
        job.replace(ref, ref.call, ast.Call(ast.Attribute(made, "init_data"), [], []))
        return done
    if shape is not None and (new := own_call(job, api, given, shape)) is not None:
        job.replace(ref, ref.call, new)
        return done
    # Only a Parameter has set_data. On a view, MindSpore's other ways to write fill a copy.
    forced = job.options.native or api.short not in init.__all__
    known = not t.has_views(job, allocation) if allocation else t.is_parameter(job, tensor)
    if not (known or (forced and known is None and t.is_plain(tensor))):
        return _in_place(job, ref, api, done)
    if native is not None:
        sizes = ast.Attribute(part, "shape"), ast.Attribute(part, "dtype")
        values: ast.expr = call(_INITIALIZER, native.node(), *sizes)
    elif (
        job.options.native and "nonlinearity" not in given and (draft := api.to("mindspore", given))
    ):
        values = draft.node()
    else:
        return _in_place(job, ref, api, done)
    job.replace(ref, ref.call, ast.Call(ast.Attribute(part, "set_data"), [values], []))
    return done


def _to_jax(job: Job, ref: Reference, api: Api, given: Values, done: Verdict) -> Verdict:
    assert ref.call is not None
    part = given["tensor"]
    tensor, parent = origin(part), job.names.parents[ref.call]
    shape, allocation = t.allocated(job, tensor), t.allocation_of(job, tensor)
    ends_statement = job.text.span(ref.call)[1] == job.text.span(job.names.statement(parent))[1]
    stored = isinstance(parent, ast.Expr | ast.Assign) and ends_statement
    if shape is None and not (stored and t.is_plain(tensor)):
        return v.FROZEN
    dtype = None if shape or allocation else ast.Attribute(part, "dtype")
    new = own_call(job, api, given, shape or ast.Attribute(part, "shape"), dtype)
    if new is None:
        return v.NO_COUNTERPART
    if shape is None:
        new = ast.NamedExpr(cast(ast.Name, part), new)
    job.replace(ref, ref.call, new)
    if allocation is not None:
        _reallocate(job, allocation, call("jax.numpy.zeros", t.allocated(job, allocation.value)))
    return done if shape or (allocation and t.is_unshared(job, allocation, ref)) else v.IMMUTABLE


def _is_initializer(name: str) -> bool:
    return name.startswith("mindspore.common.initializer.")


def _reallocate(job: Job, allocation: Binding, new: ast.expr) -> None:
    ref = job.called(allocation.value)
    if ref is not None and ref.call is not None:
        job.replace(ref, ref.call, new)
