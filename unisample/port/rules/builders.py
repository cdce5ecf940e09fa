"""The forms of new code that several rules write."""

import ast

from unisample.port.catalog import Api
from unisample.port.job import PortJob
from unisample.port.rewrite import origin
from unisample.tables.calls import Values
from unisample.tables.expressions import parse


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
    return ported.node()


def torch_call(
    api: Api, given: Values, tensor: ast.expr, known: Values | None = None
) -> ast.Call | None:
    """The call of `torch.nn.init` that fills the tensor."""
    known = {"shape": parse("shape")} | (known or {})
    ported = api.convert_to("torch", given, known, lambda name: ".init." in name, all_defaults=True)
    if ported is None:
        return None
    ported.arguments["tensor"] = tensor
    return ported.call()


def as_partial(function: ast.Call, maker: str = "functools.partial") -> ast.expr:
    """A call without its first argument, the tensor or the shape, which a layer will supply."""
    if not function.keywords and maker == "functools.partial":
        return function.func
    return ast.Call(parse(maker), [function.func], function.keywords)


def unisample_initializer(job: PortJob, api: Api, given: Values, known: Values) -> ast.expr | None:
    """`unisample.init`'s function in the form that the target's layers take."""
    ported = api.convert_to("unisample", given, {"shape": parse("shape")} | known)
    if ported is None:
        return None
    function = ported.call()
    if job.to == "torch":
        function.func = parse(f"{ported.name}_")
        return as_partial(function)
    if job.to == "jax" and has_axes(api):
        function.keywords.append(ast.keyword("layout", ast.Constant("torch")))
    return as_partial(function, f"unisample.adapters.{job.to}.as_initializer")
