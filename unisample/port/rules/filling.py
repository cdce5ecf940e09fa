"""torch's initializers, which fill a tensor in place."""

import ast

from unisample import init
from unisample.port import verdicts as v
from unisample.port.catalog import Api
from unisample.port.job import Job, Reference
from unisample.port.names import Binding
from unisample.port.rewrite import origin, verbatim
from unisample.port.rules.drafts import call, is_random, own_call
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, is_splatted
from unisample.tables.expressions import equal, substitute

_INITIALIZER = "mindspore.common.initializer.initializer"
_ALLOCATIONS = ("torch.empty", "torch.zeros", "torch.Tensor", "torch.FloatTensor")
_PARAMETER = ("torch.nn.Parameter", "torch.nn.parameter.Parameter")


def from_torch(job: Job, ref: Reference, api: Api) -> Verdict:
    if api.short == "calculate_gain":
        return _gain(job, ref)
    done = v.OTHER_VALUES if is_random(api) else v.SAME
    if ref.call is None or is_splatted(ref.call):
        if job.to == "jax":
            return v.DYNAMIC.because("JAX arrays cannot be filled in place.", "Write it by hand.")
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
    shape, allocation = _allocated(job, tensor), _allocation_of(job, tensor)
    if allocation is not None:
        made = call(_INITIALIZER, ast.Constant("zeros"), _allocated(job, allocation.value))
        _reallocate(job, allocation, call("mindspore.Parameter", made))
    native = None
    if not equal(given.get("nonlinearity", part), ast.Constant("selu")):  # it has no gain for that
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
    if not (allocation or _is_parameter(job, tensor) or (forced and _is_plain(tensor))):
        return _in_place(job, ref, api, done)
    if native is not None:
        sizes = ast.Attribute(part, "shape"), ast.Attribute(part, "dtype")
        values: ast.expr = call(_INITIALIZER, native.node(), *sizes)
    elif job.options.native and (draft := api.to("mindspore", given)):
        values = draft.node()
    else:
        return _in_place(job, ref, api, done)
    job.replace(ref, ref.call, ast.Call(ast.Attribute(part, "set_data"), [values], []))
    return done


def _to_jax(job: Job, ref: Reference, api: Api, given: Values, done: Verdict) -> Verdict:
    assert ref.call is not None
    part = given["tensor"]
    tensor, parent = origin(part), job.names.parents[ref.call]
    shape, allocation = _allocated(job, tensor), _allocation_of(job, tensor)
    ends_statement = job.text.span(ref.call)[1] == job.text.span(job.names.statement(parent))[1]
    stored = isinstance(parent, ast.Expr | ast.Assign) and ends_statement
    if shape is None and not (stored and _is_plain(tensor)):
        return v.NO_COUNTERPART.because("JAX arrays cannot be filled in place.")
    dtype = None if shape or allocation else ast.Attribute(part, "dtype")
    new = own_call(job, api, given, shape or ast.Attribute(part, "shape"), dtype)
    if new is None:
        return v.NO_COUNTERPART
    if shape is None:
        new = ast.NamedExpr(part, new)  # type: ignore[arg-type]
    job.replace(ref, ref.call, new)
    if allocation is not None:
        _reallocate(job, allocation, call("jax.numpy.zeros", _allocated(job, allocation.value)))
    return done if shape or (allocation and _is_unshared(job, allocation, ref)) else v.IMMUTABLE


def _is_initializer(name: str) -> bool:
    return name.startswith("mindspore.common.initializer.")


def _allocated(job: Job, node: ast.expr | None) -> ast.expr | None:
    """The shape, if this call makes a float32 tensor and says nothing else."""
    ref = job.called(node)
    if ref is None or ref.call is None or ref.name not in _ALLOCATIONS or ref.call.keywords:
        return None
    sizes = ref.call.args
    # torch.Tensor(x) may take data, and so is read as a shape only with several sizes.
    if len(sizes) < (1 if ref.name in _ALLOCATIONS[:2] else 2):
        return None
    return substitute("sizes(size)", {"size": verbatim(ast.Tuple(sizes))})


def _allocation_of(job: Job, node: ast.expr | None) -> Binding | None:
    """The one assignment of a name, if it allocates the tensor."""
    bindings = job.names.bindings_of(node)
    return bindings[0] if len(bindings) == 1 and _allocated(job, bindings[0].value) else None


def _reallocate(job: Job, allocation: Binding, new: ast.expr) -> None:
    ref = job.called(allocation.value)
    if ref is not None and ref.call is not None:
        job.replace(ref, ref.call, new)


def _is_unshared(job: Job, allocation: Binding, ref: Reference) -> bool:
    """Whether nothing but initializers saw the tensor before this call, in the same block."""
    statement, made = job.names.statement(ref.node), job.names.statement(allocation.node)
    earlier = [use for use in allocation.uses if job.text.span(use) < job.text.span(ref.node)]
    return job.names.parents[statement] is job.names.parents[made] and all(
        (other := job.called(job.names.parents[use])) and other.name.startswith("torch.nn.init.")
        for use in earlier
    )


def _is_parameter(job: Job, node: ast.expr | None) -> bool:
    """An attribute such as `layer.weight`, a new Parameter, or one of `model.parameters()`."""
    if isinstance(node, ast.Attribute):
        return _is_plain(node) and node.attr not in ("T", "mT", "H", "real", "imag", "grad")
    bindings = job.names.bindings_of(node)
    return bool(bindings) and all(
        getattr(job.called(binding.value), "name", "") in _PARAMETER
        or ast.unparse(getattr(job.names.statement(binding.node), "iter", ast.Pass())).endswith(
            "parameters()"
        )
        for binding in bindings
    )


def _is_plain(node: ast.expr | None) -> bool:
    """Whether it can be written several times: it calls nothing, and is itself no slice."""
    if not isinstance(node, ast.Name | ast.Attribute):
        return False
    return not any(isinstance(inner, ast.Call | ast.NamedExpr) for inner in ast.walk(node))
