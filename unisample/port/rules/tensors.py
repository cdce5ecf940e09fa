"""Static analysis of the tensor that an initializer fills or makes."""

import ast

from unisample.port.job import PortJob
from unisample.port.names import Binding
from unisample.port.rewrite import verbatim
from unisample.port.text import start_of
from unisample.tables.expressions import equal, is_none, substitute

_ALLOCATIONS = ("torch.empty", "torch.zeros", "torch.Tensor", "torch.FloatTensor")
_PARAMETER = ("torch.nn.Parameter", "torch.nn.parameter.Parameter")
_OF_LAYERS = ("weight", "bias")
_MAX_STEPS = 200  # past so many names and uses, a tensor is taken to get out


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
    return None if is_empty else shape  # MindSpore's initializers refuse that


def is_only_read(job: PortJob, *values: ast.expr) -> bool:
    """Whether all that happens to these tensors means the same for any framework's.

    They may be named, printed, passed to the module's own functions, and read as lists.
    """
    pending = list(values)
    for _ in range(_MAX_STEPS):
        if not pending:
            return True
        holders = _holders(job, pending.pop())
        if holders is None or any(_may_change_unseen(job, holder) for holder in holders):
            return False
        pending += [use for holder in holders for use in holder.uses]
    return False


def sole_allocation(job: PortJob, tensor: ast.expr, filling: ast.Call) -> ast.expr | None:
    """The `torch.empty(...)` of a name that this statement fills, and that is then only read."""
    names = job.names
    bindings, statement = names.bindings_of(tensor), names.parents[filling]
    if len(bindings) != 1 or not allocated_shape(job, bindings[0].value):
        return None
    made = names.parents[bindings[0].node]
    others = [use for use in bindings[0].uses if use is not tensor]
    is_alone = (
        len(getattr(made, "targets", ())) == 1
        and isinstance(statement, ast.Expr | ast.Assign)
        and job.text.span(filling)[1] == job.text.span(statement)[1]  # with no parentheses
        and names.blocks[made] is names.blocks[statement]
        and all(start_of(use) > start_of(tensor) for use in others)
        and not _may_change_unseen(job, bindings[0])
    )
    return bindings[0].value if is_alone and is_only_read(job, filling, *others) else None


def without_data(node: ast.expr) -> ast.expr:
    return node.value if isinstance(node, ast.Attribute) and node.attr == "data" else node


def is_parameter(job: PortJob, node: ast.expr) -> bool:
    """Whether this is `layer.weight` or `.bias`, a new Parameter or one of `model.parameters()`."""
    if isinstance(node, ast.Attribute):
        values = [value for value in job.attributes.get(node.attr, []) if not is_none(value)]
        is_made = all(_makes_parameter(job, value) for value in values)
        return node.attr in _OF_LAYERS or (bool(values) and is_made)
    bindings = job.names.bindings_of(node)
    return bool(bindings) and all(
        _makes_parameter(job, binding.value) or _is_from_parameters(job, binding)
        for binding in bindings
    )


def _holders(job: PortJob, value: ast.expr) -> list[Binding] | None:
    """The names that a value goes to from here. None if anything else may get or change it."""
    names = job.names
    match parent := names.parents[value]:
        case ast.Expr() | ast.FormattedValue():
            return []
        case ast.Attribute(_, "shape" | "ndim" | "tolist", ast.Load()):
            return None if isinstance(names.parents[parent], ast.Attribute) else []
        case ast.Assign(targets) if all(isinstance(target, ast.Name) for target in targets):
            return names.assigned[value]
        case ast.Call(ast.Name("print") as function) if not names.bindings_of(function):
            return []
        case ast.Call(function, args) if value in args and ast.Starred not in map(type, args):
            match [binding.node for binding in names.bindings_of(function)]:
                case [ast.FunctionDef(args=signature, decorator_list=[])]:
                    takers = [*signature.posonlyargs, *signature.args][args.index(value) :]
                    return [names.made_by[takers[0]]] if takers else None
    return None


def _may_change_unseen(job: PortJob, binding: Binding) -> bool:
    """`w += 1` is none of the name's uses, and nor is `obj.w` for a class's attribute."""
    parents = job.names.parents
    in_class = isinstance(parents[job.names.statement(binding.node)], ast.ClassDef)
    return in_class or any(
        other.name == binding.name and isinstance(parents[other.node], ast.AugAssign)
        for other in job.names.bindings
    )


def _makes_parameter(job: PortJob, node: ast.expr | None) -> bool:
    if isinstance(node, ast.IfExp):
        return all(is_none(one) or _makes_parameter(job, one) for one in (node.body, node.orelse))
    return getattr(job.called(node), "name", "") in _PARAMETER


def _is_from_parameters(job: PortJob, binding: Binding) -> bool:
    loop = job.names.statement(binding.node)
    return isinstance(loop, ast.For) and ast.unparse(loop.iter).endswith("parameters()")
