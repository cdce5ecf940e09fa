"""torch's and MindSpore's functions that return random values."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import Api, Draft
from unisample.port.job import Job, Reference
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules.data import dialect_module
from unisample.port.rules.drafts import call, own_call
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values
from unisample.tables.expressions import equal, parse

# What the torch dialect's functions take. They give torch's very values.
_IN_DIALECT = {
    "torch.randperm": {"n", "generator"},
    "torch.randint": {"low", "high", "size", "generator"},
    "torch.multinomial": {"input", "num_samples", "replacement", "generator"},
}


def from_draw(job: Job, ref: Reference, api: Api) -> Verdict:
    if ref.call is None:
        return v.DYNAMIC
    given = job.arguments(api, ref.call)
    # MindSpore's randperm gives one order on every call, and JAX's functions need a key.
    has_native = job.to != "jax" and api.name != "torch.randperm"
    wants_native = has_native and job.options.native and "generator" not in given
    if given.keys() <= _IN_DIALECT.get(api.name, set()) and not wants_native:
        job.replace(ref, ref.node, f"{dialect_module('torch', job.to)}.{api.short}")
        return v.SAME if "generator" in given else v.GLOBAL_VALUES

    device, dtype = given.pop("device", None), given.pop("dtype", None)
    if api.short == "uniform" and _is(job, dtype, "float32"):
        dtype = None
    for name in given.keys() & {"minval", "maxval", "mean", "stddev"}:
        given[name] = _number(job, given[name])
    if isinstance(size := given.get("size"), ast.List):
        given["size"] = ast.Tuple(size.elts)  # MindSpore takes no list
    new = None if "generator" in given else has_native and _native(job, api, given, dtype)
    new = new or _in_dialect(job, api, given, dtype) or _own(job, api, given, dtype)
    if new is None:
        return v.NO_COUNTERPART.because(f"The target has no {api.short} with these arguments.")
    job.replace(ref, ref.call, new)
    if api.name == "mindspore.ops.randperm":
        return v.GENERATOR.because(
            "MindSpore gave the same order on every call, and this gives a new one.",
            "If the order must stay, draw it once.",
        )
    if "seed" in given or ("generator" in given and api.name not in _IN_DIALECT):
        return v.GENERATOR
    placed = " The result is on the target's default device." if device else ""
    return v.OTHER_VALUES.because(v.OTHER_VALUES.reason + placed)


def _native(job: Job, api: Api, given: Values, dtype: ast.expr | None) -> ast.expr | None:
    unseeded = {name: value for name, value in given.items() if name not in ("seed", "offset")}
    typed = job.dtype(dtype, job.to)
    return _node(api.to(job.to, unseeded | ({"dtype": typed} if typed else {})), given)


def _in_dialect(job: Job, api: Api, given: Values, dtype: ast.expr | None) -> ast.expr | None:
    draft = api.to("torch", given)
    if draft is None or not draft.arguments.keys() <= _IN_DIALECT.get(draft.name, set()):
        return None
    if dtype and not _is(job, dtype, "int64"):
        return None
    function: ast.Call = _node(draft, given)  # type: ignore[assignment]
    function.func = parse(dialect_module("torch", job.to) + draft.name.removeprefix("torch"))
    return function


def _own(job: Job, api: Api, given: Values, dtype: ast.expr | None) -> ast.expr | None:
    # One seed would give the same values on every call, unlike MindSpore's.
    return own_call(job, api, {n: value for n, value in given.items() if n != "seed"}, None, dtype)


def _node(draft: Draft | None, given: Values) -> ast.expr | None:
    if draft is not None and "input" in given:
        draft.arguments["input"] = given["input"]  # a tensor still, once its maker is ported
    return draft and draft.node()


def _is(job: Job, dtype: ast.expr | None, name: str) -> bool:
    return equal(job.dtype(dtype, "unisample") or ast.Constant(None), ast.Constant(name))


def _number(job: Job, part: ast.expr) -> ast.expr:
    """MindSpore takes these as tensors, and the others as numbers."""
    bindings = job.names.bindings_of(origin(part))
    only_here = len(bindings) == 1 and len(bindings[0].uses) == 1
    ref = job.called(bindings[0].value if only_here else origin(part))
    if ref and ref.call and ref.call.args and ref.name.rpartition(".")[2] in ("Tensor", "tensor"):
        inner = verbatim(ref.call.args[0])
        if not only_here:
            part = inner
        elif isinstance(getattr(inner, "operand", inner), ast.Constant):
            job.replace(ref, ref.call, inner)
            return part
    return call("float", part) if isinstance(part, ast.Name) else part
