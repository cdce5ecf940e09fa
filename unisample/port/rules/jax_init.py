"""JAX's initializers and random functions, which take a key."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import Api
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import verbatim
from unisample.port.rules import init_verdicts as iv
from unisample.port.rules.builders import (
    LATE,
    evaluates_alike,
    has_axes,
    is_array,
    is_random,
    unisample_call,
)
from unisample.port.rules.tensors import is_only_read
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args
from unisample.tables.expressions import parse

KEY = "jax.random.key"

_FOLLOWS_KEY = iv.OBJECT.because(
    "It draws the same distribution from unisample.init. Flax's layer takes it as it did, and its "
    "key decides the values.",
    "When you port the layer, call it on the weight. For equal weights in both, add seed=.",
)


def from_jax(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if ref.name == KEY:
        return _key(job, ref)
    is_value = api.tables[0].api["jax"].form == "value"
    whole = ref.node if is_value else ref.call
    if whole is None or api.short == "Initializer":
        return v.DYNAMIC
    given = job.arguments(api, whole)
    if any(is_array(job, value) for value in given.values()):
        return iv.left("unisample.init takes numbers, and this takes an array.")
    if ".random." in ref.name:
        key, shape = api.bind(whole)["key"], given.get("shape", parse("()"))
        given.pop("key")
        return _tensor(job, ref, whole, given, key, shape) or v.KEY.because(
            "Its key is no number written in the code, or JAX's code may take its result."
        )
    parent = job.names.parents[whole]
    if isinstance(parent, ast.Call) and parent.func is whole and not has_star_args(parent):
        passed = dict(zip(("key", "shape", "dtype"), parent.args, strict=False))
        passed |= {str(keyword.arg): keyword.value for keyword in parent.keywords}
        typed = given | ({"dtype": verbatim(passed["dtype"])} if "dtype" in passed else {})
        if {"key", "shape"} <= passed.keys() <= {"key", "shape", "dtype"} and (
            done := _tensor(job, ref, parent, typed, passed["key"], verbatim(passed["shape"]))
        ):
            return done
    return _object(job, ref, whole, given, getattr(parent, "arg", "") == "kernel_init")


def _tensor(
    job: PortJob, ref: Reference, whole: ast.expr, given: Values, key: ast.expr, shape: ast.expr
) -> Verdict | None:
    """A draw with a literal key, which no code of JAX's takes, becomes the target's tensor."""
    assert ref.api is not None
    dtype, random = given.pop("dtype", None), is_random(ref.api)
    if dtype is not None and ast.unparse(dtype) in ("float", "int"):
        dtype = ast.Constant(f"{ast.unparse(dtype)}32")  # as JAX reads them
    inline_key, assigned = job.called(key), job.names.values(key)
    seed = _seed_of(job.called(assigned[0]) if len(assigned) == 1 else inline_key)
    if random and (seed is None or not (isinstance(seed, ast.Constant) or inline_key)):
        return None
    seed = verbatim(seed) if random and seed else None
    new = unisample_call(job, ref.api, given, shape, dtype, seed)
    if new is None or not is_only_read(job, whole):
        return None
    job.replace(ref, whole, new)
    job.used_keys.add(key)
    return v.OTHER_VALUES if random else v.SAME


def _object(
    job: PortJob, ref: Reference, whole: ast.expr, given: Values, is_kernel: bool
) -> Verdict:
    """What JAX can call with a key, and the target with a tensor.

    A kernel is transposed in the target. Any other parameter is taken to keep its shape.
    """
    assert ref.api is not None
    value = given.get("value", ast.Constant(0))
    if not isinstance(getattr(value, "operand", value), ast.Constant):
        return iv.left("unisample.init takes a number, and this value may be an array.")
    if "dtype" in given or any(name.endswith("axis") for name in given):
        return iv.left("It names axes or a type, which the new layer decides.")
    ported = ref.api.convert_to("unisample", given, {"shape": parse("shape")})
    if ported is None:
        return iv.left("unisample.init has no equal of it.", "Write it by hand.")
    function = ported.call()
    keywords = [keyword for keyword in function.keywords if keyword.arg != "layout"]
    if is_random(ref.api) and not is_kernel:
        keywords.append(
            ast.keyword("layout", ast.Constant("jax" if has_axes(ref.api) else "torch"))
        )
    new = ast.Call(parse(f"{LATE}as_initializer"), [function.func], keywords)
    if not evaluates_alike(job, list(given.values()), new):
        return v.ARGUMENTS.because("An argument would be evaluated twice.", "Assign it to a name.")
    job.replace(ref, whole, new)
    return _FOLLOWS_KEY if is_random(ref.api) else v.SAME


def _key(job: PortJob, ref: Reference) -> Verdict:
    """Runs last: a key becomes its number once every call that took it has been ported."""
    seed = _seed_of(ref)
    if ref.call is None or seed is None:
        return v.KEY
    if ref.call not in job.used_keys:
        uses = [use for binding in job.names.assigned.get(ref.call, ()) for use in binding.uses]
        if not uses or not job.used_keys.issuperset(uses):
            return v.KEY
        job.replace(ref, ref.call, verbatim(seed))
    return v.OTHER_VALUES


def _seed_of(ref: Reference | None) -> ast.expr | None:
    if ref is None or ref.name != KEY or ref.call is None or has_star_args(ref.call):
        return None
    match ref.call.args, ref.call.keywords:
        case [seed], [] if not isinstance(seed, ast.UnaryOp):  # unisample takes no negative seed
            return seed
    return None
