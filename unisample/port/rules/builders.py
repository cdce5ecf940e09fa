"""The forms of new code that several rules write."""

import ast
import re

from unisample.port.catalog import Api
from unisample.port.job import PortJob
from unisample.port.rewrite import origin
from unisample.port.text import start_of
from unisample.tables.calls import Values
from unisample.tables.expressions import parse

LATE = "unisample.dialects.late_init."

_IN_PLACE_NAMES = {"low": "a", "high": "b", "value": "val"}
_PURE = re.compile(r"math\.\w+|numpy\.(sqrt|log|prod)|len|float|int|abs|min|max|pow")


def call(name: str, *arguments: ast.expr | None) -> ast.Call:
    return ast.Call(parse(name), [argument for argument in arguments if argument is not None], [])


def is_random(api: Api) -> bool:
    table = api.tables[0]
    return any(row.id in ("generator", "seed") for row in table.parameters) or has_axes(api)


def has_axes(api: Api) -> bool:
    """Whether the values depend on which axes are inputs and outputs."""
    return any(row.id in ("in_axis", "column_axis") for row in api.tables[0].parameters)


def needs_x64(job: PortJob, dtype: ast.expr | None) -> bool:
    """Whether the target lacks this element type by default."""
    return job.to == "jax" and (job.dtype_name(dtype) or "").endswith("64")


def is_integer(job: PortJob, dtype: ast.expr | None) -> bool:
    """Whether this is known to be an integer type."""
    return "int" in (job.dtype_name(dtype) or "")


def is_array(job: PortJob, part: ast.expr) -> bool:
    """Whether an argument is made by a call of the framework's that the port leaves as it is."""
    ref = job.called(origin(part))
    return ref is not None and ref.api is None


def unisample_call(
    job: PortJob,
    api: Api,
    given: Values,
    shape: ast.expr | None,
    dtype: ast.expr | None = None,
    seed: ast.expr | None = None,
) -> ast.expr | None:
    """The call of `unisample.init` that makes such a tensor for the target."""
    ported = api.convert_to("unisample", given, {"shape": shape} if shape else {})
    if ported is None:
        return None
    options = {
        "dtype": job.dtype(dtype, "unisample"),
        "seed": seed,
        "backend": ast.Constant(job.to),
    }
    ported.arguments.update({name: value for name, value in options.items() if value is not None})
    new, parts = ported.node(), [*given.values(), *filter(None, (shape, dtype, seed))]
    return new if evaluates_alike(job, parts, new) else None


def unisample_fill(job: PortJob, api: Api, given: Values, tensor: ast.expr) -> ast.Call | None:
    """The call of `unisample.init` that fills the tensor."""
    ported = api.convert_to("unisample", given, {"shape": parse("shape")})
    if ported is None:
        return None
    ported.arguments["shape"] = tensor
    new = ported.call()
    new.func = parse(f"{ported.name}_")
    for keyword in new.keywords:
        keyword.arg = _IN_PLACE_NAMES.get(str(keyword.arg), keyword.arg)
    return new if evaluates_alike(job, [tensor, *given.values()], new) else None


def torch_call(job: PortJob, api: Api, given: Values, tensor: ast.expr) -> ast.Call | None:
    """The call of `torch.nn.init` that fills the tensor."""
    known = {"shape": parse("shape")}
    ported = api.convert_to("torch", given, known, lambda name: ".init." in name, all_defaults=True)
    if ported is None:
        return None
    ported.arguments["tensor"] = tensor
    new = ported.call()
    return new if evaluates_alike(job, [tensor, *given.values()], new) else None


def is_pure(job: PortJob, node: ast.expr) -> bool:
    """Whether it is all one how often an expression is evaluated."""
    for inner in ast.walk(node):
        if isinstance(inner, ast.Call):
            names = {name or ast.unparse(inner.func) for name in job.names.meanings(inner.func)}
            if not all(map(_PURE.fullmatch, names)):
                return False
        elif isinstance(inner, ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom):
            return False
    return True


def evaluates_alike(job: PortJob, parts: list[ast.expr], new: ast.expr) -> bool:
    """Whether new code evaluates each part that may have an effect once, and in the old order."""

    def effects(node: ast.AST) -> list[ast.expr]:
        if (old := origin(node)) is not None:
            return [] if is_pure(job, old) else [old]
        return [effect for child in ast.iter_child_nodes(node) for effect in effects(child)]

    return effects(new) == sorted({one for part in parts for one in effects(part)}, key=start_of)
