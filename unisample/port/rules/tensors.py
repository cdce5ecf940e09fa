"""Static analysis of the tensor that an initializer fills."""

import ast

from unisample.port.job import PortJob, Reference
from unisample.port.names import Binding
from unisample.port.rewrite import verbatim
from unisample.port.text import start_of
from unisample.tables.expressions import equal, is_none, substitute

_ALLOCATIONS = ("torch.empty", "torch.zeros", "torch.Tensor", "torch.FloatTensor")
_PARAMETER = ("torch.nn.Parameter", "torch.nn.parameter.Parameter")
_VIEWS = ("T", "mT", "H", "real", "imag", "grad")
_MAX_USES = 50  # past these, a tensor is taken to be shared


def allocated_shape(job: PortJob, node: ast.expr | None) -> ast.expr | None:
    """The shape, if this call only allocates a float32 tensor."""
    ref = job.called(node)
    if ref is None or ref.call is None or ref.name not in _ALLOCATIONS or ref.call.keywords:
        return None
    sizes = ref.call.args
    # torch.Tensor(x) may take data, and so is read as a shape only with several sizes.
    if len(sizes) < (1 if ref.name in _ALLOCATIONS[:2] else 2):
        return None
    shape = substitute("sizes(size)", {"size": verbatim(ast.Tuple(sizes))})
    is_empty = any(equal(size, ast.Constant(0)) for size in getattr(shape, "elts", ()))
    return None if is_empty and job.to == "mindspore" else shape  # its initializers refuse that


def allocation_of(job: PortJob, node: ast.expr | None) -> Binding | None:
    """The one assignment of a name, if it allocates the tensor."""
    bindings = job.names.bindings_of(node)
    return bindings[0] if len(bindings) == 1 and allocated_shape(job, bindings[0].value) else None


def is_unshared(job: PortJob, allocation: Binding, ref: Reference) -> bool:
    """Whether only its one name holds the tensor at this call, which is in the same block."""
    names = job.names
    made = names.parents[allocation.node]
    if len(getattr(made, "targets", [0])) > 1 or len(allocation.uses) > _MAX_USES:
        return False
    earlier = (names.parents[use] for use in allocation.uses if start_of(use) < start_of(ref.node))
    return names.blocks.get(made) is names.blocks[names.statement(ref.node)] and all(
        getattr(job.called(call), "name", "").startswith("torch.nn.init.")
        and isinstance(names.parents[call], ast.Expr)
        for call in earlier
    )


def has_views(job: PortJob, allocation: Binding) -> bool:
    """Whether code may keep a view of the tensor, which `set_data` would leave behind."""
    if len(allocation.uses) > _MAX_USES:
        return True
    for use in allocation.uses:
        node: ast.AST = use
        while isinstance(parent := job.names.parents[node], ast.Subscript | ast.Attribute) or (
            getattr(parent, "func", None) is node
        ):
            node = parent
        is_kept = getattr(parent, "value", None) is node and not isinstance(parent, ast.Expr)
        if node is not use and is_kept:
            return True
    return False


def is_parameter(job: PortJob, node: ast.expr | None) -> bool | None:
    """True for `layer.weight`, a new Parameter or one of `model.parameters()`. None: unknown."""
    if isinstance(node, ast.Attribute):
        values = job.attributes.get(node.attr, [])
        made = all(is_none(value) or _makes_parameter(job, value) for value in values)
        return made and is_repeatable(node) and node.attr not in _VIEWS
    bindings = job.names.bindings_of(node)
    if bindings and all(
        _makes_parameter(job, binding.value) or _is_from_parameters(job, binding)
        for binding in bindings
    ):
        return True
    return False if any(job.called(binding.value) for binding in bindings) else None


def is_repeatable(node: ast.expr | None) -> bool:
    """Whether the expression is safe to evaluate twice: a name or attribute with no call."""
    if not isinstance(node, ast.Name | ast.Attribute):
        return False
    return not any(isinstance(inner, ast.Call | ast.NamedExpr) for inner in ast.walk(node))


def _makes_parameter(job: PortJob, node: ast.expr | None) -> bool:
    if isinstance(node, ast.IfExp):
        return all(is_none(one) or _makes_parameter(job, one) for one in (node.body, node.orelse))
    return getattr(job.called(node), "name", "") in _PARAMETER


def _is_from_parameters(job: PortJob, binding: Binding) -> bool:
    loop = job.names.statement(binding.node)
    return isinstance(loop, ast.For) and ast.unparse(loop.iter).endswith("parameters()")
