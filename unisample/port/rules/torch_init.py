"""torch's initializers, which fill a tensor in place, as `unisample.init`'s do."""

import ast
from contextlib import suppress
from typing import cast

from unisample import init
from unisample.port import verdicts as v
from unisample.port.catalog import Api
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import verbatim
from unisample.port.rules import init_verdicts as iv
from unisample.port.rules import tensors as t
from unisample.port.rules.builders import call, evaluates_alike, is_pure, is_random, unisample_call
from unisample.port.rules.layers import is_targets, with_new_name
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args

_MINDSPORE = "mindspore.common.initializer."


def from_torch(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if api.short == "calculate_gain":
        return _gain(job, ref)
    verdict = iv.OWN_STREAM if is_random(api) else v.SAME
    if ref.call is None or has_star_args(ref.call):
        job.replace(ref, ref.node, f"unisample.init.{api.short}")
        return in_place(job, ref, verdict)
    bound = api.bind(ref.call)
    tensor, generator = bound["tensor"], bound.get("generator")
    if generator is None and (done := _on_the_targets_tensor(job, ref, api, tensor, verdict)):
        return done
    if generator in ref.call.args:
        return v.ARGUMENTS.because("Its generator comes by position.", "Write generator=.")
    job.replace(ref, ref.node, f"unisample.init.{api.short}")
    return in_place(job, ref, iv.FROM_GENERATOR if generator else verdict)


def in_place(job: PortJob, ref: Reference, verdict: Verdict) -> Verdict:
    """See to the tensor of a call whose function is now `unisample.init`'s."""
    if ref.call is None or not ref.call.args:
        return verdict
    tensor = ref.call.args[0]
    if (bare := as_filled(job, tensor, ref.call)) is not tensor:
        job.replace(ref, tensor, verbatim(bare))
    return with_new_name(job, tensor, verdict)


def as_filled(job: PortJob, tensor: ast.expr, filling: ast.Call) -> ast.expr:
    """`weight` for `weight.data`, which Flax lacks, unless the result is used."""
    bare = t.without_data(tensor)
    is_unused = isinstance(job.names.parents[filling], ast.Expr)
    return bare if is_unused and t.is_parameter(job, bare) else tensor


def _gain(job: PortJob, ref: Reference) -> Verdict:
    if job.options.native and ref.call is not None and not ref.call.keywords:
        with suppress(ValueError, TypeError):  # not literals, so the call stays a call
            gain = init.calculate_gain(*map(ast.literal_eval, ref.call.args))
            job.replace(ref, ref.call, ast.Constant(gain))
            return v.SAME
    job.replace(ref, ref.node, "unisample.init.calculate_gain")
    return v.SAME


def _on_the_targets_tensor(
    job: PortJob, ref: Reference, api: Api, tensor: ast.expr, verdict: Verdict
) -> Verdict | None:
    """Port a call whose tensor is the target's, or can be because no other code takes it."""
    assert ref.call is not None
    given = job.arguments(api, ref.call)
    del given["tensor"]
    native_verdict = iv.NATIVE if is_random(api) else v.SAME
    bare = t.without_data(tensor)
    shape = t.allocated_shape(job, tensor) if t.is_only_read(job, ref.call) else None
    allocation = t.sole_allocation(job, tensor, ref.call)
    if shape is None and allocation is None:
        if not (job.options.native and is_pure(job, bare) and is_targets(job, bare)):
            return None
        values = _native(job, api, given, ast.Attribute(verbatim(bare), "shape"))
        if values is not None:
            job.replace(
                ref, ref.call, ast.Call(ast.Attribute(verbatim(bare), "set_data"), [values], [])
            )
        return None if values is None else native_verdict
    shape = shape or ast.Attribute(verbatim(tensor), "shape")
    native = _native(job, api, given, shape)
    if (new := native or unisample_call(job, api, given, shape)) is None:
        return None
    if allocation is not None:
        zeros = call(f"{'mindspore.ops' if native else 'unisample.init'}.zeros")
        zeros.args = [cast(ast.expr, t.allocated_shape(job, allocation))]
        zeros.keywords = [] if native else [ast.keyword("backend", ast.Constant(job.to))]
        job.replace(cast(Reference, job.called(allocation)), allocation, zeros)
        new = ast.NamedExpr(cast(ast.Name, verbatim(tensor)), new)
    job.replace(ref, ref.call, new)
    return native_verdict if native else verdict


def _native(job: PortJob, api: Api, given: Values, shape: ast.expr) -> ast.expr | None:
    """MindSpore's own call that makes such a tensor. JAX's would need a key."""
    nonlinearity = given.get("nonlinearity", ast.Constant(None))
    # MindSpore has no gain for selu, which a variable may hold.
    has_gain = isinstance(nonlinearity, ast.Constant) and nonlinearity.value != "selu"
    if not (job.options.native and job.to == "mindspore" and has_gain):
        return None
    known = {"shape": shape}
    if found := api.convert_to("mindspore", given, known, _is_initializer, all_defaults=True):
        made = call(f"{_MINDSPORE}initializer", found.node(), shape)
        new: ast.expr = ast.Call(ast.Attribute(made, "init_data"), [], [])
        if evaluates_alike(job, [shape, *given.values()], new):
            return new
    found = api.convert_to("mindspore", given, known, lambda name: not _is_initializer(name))
    new_call = found and found.node()
    return (
        new_call if new_call and evaluates_alike(job, [shape, *given.values()], new_call) else None
    )


def _is_initializer(name: str) -> bool:
    return name.startswith(_MINDSPORE)
