"""JAX's initializers and random functions, which take a key."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import Api
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import verbatim
from unisample.port.rules.builders import (
    as_partial,
    has_axes,
    is_array,
    is_random,
    torch_call,
    unisample_call,
    unisample_initializer,
)
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args
from unisample.tables.expressions import parse

KEY = "jax.random.key"


def from_jax(job: PortJob, ref: Reference, api: Api) -> Verdict:
    if ref.name == KEY:
        return _key(job, ref)
    is_value = api.tables[0].api["jax"].form == "value"
    whole = ref.node if is_value else ref.call
    if whole is None or api.short == "Initializer":
        return v.DYNAMIC
    given = job.arguments(api, whole)
    if ".random." in ref.name:
        key = api.bind(whole)["key"]
        return _tensor(job, ref, whole, given, key, given.get("shape", parse("()")))
    parent = job.names.parents[whole]
    if isinstance(parent, ast.keyword) and (parent.arg or "").endswith("_init"):
        return _for_layer(job, ref, whole, given, str(parent.arg))
    if not isinstance(parent, ast.Call) or parent.func is not whole or has_star_args(parent):
        return v.KEY.because("It will be called with a key, which does not carry over.")
    passed = dict(zip(("key", "shape", "dtype"), parent.args, strict=False))
    passed |= {str(keyword.arg): keyword.value for keyword in parent.keywords}
    if not {"key", "shape"} <= passed.keys() <= {"key", "shape", "dtype"}:
        return v.NO_COUNTERPART
    given |= {"dtype": verbatim(passed["dtype"])} if "dtype" in passed else {}
    return _tensor(job, ref, parent, given, passed["key"], verbatim(passed["shape"]))


def _tensor(
    job: PortJob, ref: Reference, whole: ast.expr, given: Values, key: ast.expr, shape: ast.expr
) -> Verdict:
    """A draw with a literal key becomes `unisample.init` with that number as its seed."""
    assert ref.api is not None
    dtype, random = given.pop("dtype", None), is_random(ref.api)
    if dtype is not None and ast.unparse(dtype) in ("float", "int"):
        dtype = ast.Constant(f"{ast.unparse(dtype)}32")  # as JAX reads them
    inline_key, assigned = job.called(key), job.names.values(key)
    seed = _seed_of(job.called(assigned[0]) if len(assigned) == 1 else inline_key)
    if random and (seed is None or not (isinstance(seed, ast.Constant) or inline_key)):
        return v.KEY
    if any(is_array(job, value) for value in given.values()):
        return v.NO_COUNTERPART.because("unisample.init takes numbers, and this takes an array.")
    seed = verbatim(seed) if random and seed else None
    new = unisample_call(job, ref.api, given, shape, dtype, seed)
    if new is None:
        return v.NO_COUNTERPART
    job.replace(ref, whole, new)
    job.used_keys.add(key)
    return v.OTHER_VALUES if random else v.SAME


def _for_layer(job: PortJob, ref: Reference, whole: ast.expr, given: Values, use: str) -> Verdict:
    """A Flax layer's kernel becomes a weight in torch's layout."""
    assert ref.api is not None
    api, known = ref.api, Values()
    if has_axes(api):
        if use != "kernel_init" or any(name.endswith("axis") for name in given):
            return v.NO_COUNTERPART.because("Which axes are inputs is not known in the new layer.")
        known = {"in_axis": parse("1"), "out_axis": parse("0"), "column_axis": parse("0")}
    if job.to == "torch":
        function = torch_call(api, given, parse("tensor"), known)
        new = None if function is None else as_partial(function)
    else:
        ported = api.convert_to("mindspore", given, known, all_defaults=True)
        new = None if ported is None else ported.node()
    if (new := new or unisample_initializer(job, api, given, known)) is None:
        return v.NO_COUNTERPART
    job.replace(ref, whole, new)
    return v.CALLABLE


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
