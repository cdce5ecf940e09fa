"""MindSpore's functions that return random values, in data code."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import Api, TargetCall
from unisample.port.counterparts import counterpart, dialect_module
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules.builders import call, is_array, is_integer, needs_x64, unisample_call
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values
from unisample.tables.expressions import parse

RANDOM_OPS = {
    f"mindspore.ops.{name}"
    for name in ("uniform", "normal", "randn", "randint", "randperm", "multinomial")
}
# What the torch dialect's functions take.
_IN_DIALECT = {
    "torch.randperm": {"n"},
    "torch.randint": {"low", "high", "size"},
    "torch.multinomial": {"input", "num_samples", "replacement"},
}


def from_random_op(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if ref.call is None:
        return v.DYNAMIC
    for taker in map(job.called, job.flow.uses(ref.call).calls):
        if taker and taker.name not in RANDOM_OPS and not counterpart(taker.name, job.to):
            return v.KEPT.because(f"It works together with {taker.name}, which is not ported.")
    given = job.arguments(api, ref.call)
    dtype = given.pop("dtype", None)
    if api.short == "uniform" and job.dtype_name(dtype) == "float32":
        dtype = None
    if api.short == "randint" and job.dtype_name(dtype) and not is_integer(job, dtype):
        return v.NO_COUNTERPART.because("The target's randint makes only integer types.")
    for name in given.keys() & {"minval", "maxval", "mean", "stddev"}:
        given[name] = _number(job, given[name])
    moments = None
    if api.short == "normal" and not all(map(_is_number, (given["mean"], given["stddev"]))):
        moments = given["mean"], given["stddev"]  # they may be tensors, which broadcast
        given |= {"mean": ast.Constant(0.0), "stddev": ast.Constant(1.0)}
    for name in given.keys() & {"minval", "maxval"}:
        if is_array(job, given[name]):
            return v.NO_COUNTERPART.because("The target's uniform takes no array of bounds.")
        if not _is_number(given[name]):
            given[name] = call("float", given[name])
    new = None if job.to == "jax" else _native(job, api, given, dtype)  # JAX's need a key
    new = new or _in_dialect(job, api, given, dtype) or _in_unisample(job, api, given, dtype)
    if new is None:
        return v.NO_COUNTERPART.because(f"The target has no {api.short} with these arguments.")
    if moments:
        new = ast.BinOp(ast.BinOp(new, ast.Mult(), moments[1]), ast.Add(), moments[0])
    job.replace(ref, ref.call, new)
    if needs_x64(job, dtype) and api.short in ("randn", "uniform"):
        return v.NEEDS_X64
    if api.name == "mindspore.ops.randperm":
        return v.GENERATOR.because(
            "MindSpore gave the same order on every call, and this gives a new one.",
            "If the order must stay, draw it once.",
        )
    if "seed" in given:
        return v.GENERATOR
    typed = " MindSpore's are int32, and torch's int64." if api.short == "multinomial" else ""
    return v.OTHER_VALUES.because(v.OTHER_VALUES.reason + typed)


def _native(job: PortJob, api: Api, given: Values, dtype: ast.expr | None) -> ast.expr | None:
    unseeded = {name: value for name, value in given.items() if name not in ("seed", "offset")}
    typed = job.dtype(dtype, job.to)
    ported = api.convert_to(job.to, unseeded | ({"dtype": typed} if typed else {}))
    return ported and _call(ported, given)


def _in_dialect(job: PortJob, api: Api, given: Values, dtype: ast.expr | None) -> ast.expr | None:
    ported = api.convert_to("torch", given)
    if ported is None or not ported.arguments.keys() <= _IN_DIALECT.get(ported.name, set()):
        return None
    if dtype and job.dtype_name(dtype) != "int64":
        return None
    function = _call(ported, given)
    function.func = parse(dialect_module("torch", job.to) + ported.name.removeprefix("torch"))
    return function


def _in_unisample(job: PortJob, api: Api, given: Values, dtype: ast.expr | None) -> ast.expr | None:
    # One seed would give the same values on every call, unlike MindSpore's.
    unseeded = {name: value for name, value in given.items() if name != "seed"}
    return unisample_call(job, api, unseeded, None, dtype)


def _call(ported: TargetCall, given: Values) -> ast.Call:
    if "input" in given:
        ported.arguments["input"] = given["input"]  # stays a tensor after the port
    return ported.call()


def _is_number(part: ast.expr) -> bool:
    return isinstance(getattr(part, "operand", part), ast.Constant)


def _number(job: PortJob, part: ast.expr) -> ast.expr:
    """MindSpore takes these as tensors, and the others as numbers."""
    bindings = job.names.bindings_of(origin(part))
    only_here = len(bindings) == 1 and len(bindings[0].uses) == 1
    ref = job.called(bindings[0].value if only_here else origin(part))
    if ref and ref.call and ref.call.args and ref.name.rpartition(".")[2] in ("Tensor", "tensor"):
        inner = verbatim(ref.call.args[0])
        if not only_here and not isinstance(inner, ast.List | ast.Tuple):
            return inner
        if only_here and _is_number(inner):
            job.replace(ref, ref.call, inner)
    return part
