"""`--native` for data code: the target's own classes, where they read the same batches."""

import ast

from unisample.port import verdicts as v
from unisample.port.job import PortJob, Reference
from unisample.port.rewrite import verbatim
from unisample.port.rules.data import SEEDS, may_shuffle
from unisample.tables.calls import build, has_star_args
from unisample.tables.conversion import convert, hazards
from unisample.tables.expressions import equal, is_none, parse
from unisample.tables.schema import Column

# Workers know nothing of the other side's get_worker_info, and the generators differ in kind.
_NOT_NATIVE = ("generator", "num_workers", "worker_init_fn")


def native_name(job: PortJob, ref: Reference) -> str | None:
    """The target's name that takes the same arguments, if this use of it is safe."""
    api = ref.api
    if api is None:
        return None
    if ref.name in SEEDS:
        seeds = {"torch": "torch.manual_seed", "mindspore": "mindspore.set_seed"}
        # Only torch's returns a generator.
        alone = ref.call is not None and isinstance(job.names.parents[ref.call], ast.Expr)
        safe = job.options.native_seeds and alone and "config" not in ref.name
        return seeds.get(job.to) if safe else None
    pairs: dict[tuple[Column, Column], Column] = {
        ("torch", "mindspore"): "mindspore_dataloader",
        ("mindspore_dataloader", "torch"): "torch",
    }
    target, table = pairs.get((api.column, job.to)), api.tables[0]
    if target is None or target not in table.api or api.short == "get_worker_info":
        return None
    if any(api.column in case.columns for case in hazards(table, api.column, target)):
        return None
    if ref.call is None:
        unknown_arguments = api.short in ("DataLoader", "RandomSampler")
        return None if unknown_arguments and not _is_type(job, ref.node) else table.api[target].name
    try:
        given = job.arguments(api, ref.call)
    except ValueError:
        return None
    if may_shuffle(api, given, False) or any(
        name in given and not equal(given[name], ast.Constant(0)) for name in _NOT_NATIVE
    ):
        return None
    known = {spelling.name for spelling in table.spellings(target).values()}
    return table.api[target].name if given.keys() <= known else None


def as_dataloader(job: PortJob, ref: Reference) -> bool:
    """Turn an unshuffled GeneratorDataset that is only looped over into torch's DataLoader."""
    api, call = ref.api, ref.call
    if job.to != "torch" or api is None or call is None or api.short != "GeneratorDataset":
        return False
    batch = job.method_on(call)
    outer = call if batch is None else batch[1]
    if has_star_args(call) or has_star_args(outer) or not _only_looped_over(job, outer):
        return False
    try:
        given = job.arguments(api, call)
    except ValueError:
        return False
    columns, shuffle = given.get("column_names"), given.get("shuffle", parse("True"))
    if given.keys() != {"source", "column_names", "shuffle"} or not equal(shuffle, parse("False")):
        return False
    # One column would lose the list around it, and torch cannot read a function.
    if len(getattr(columns, "elts", ())) < 2 or not _is_instance(job, api.bind(call)["source"]):
        return False
    known = {}
    if batch is not None:
        names = ["batch_size", "drop_remainder"]
        sizes = dict(zip(names, outer.args, strict=False)) | {
            k.arg: k.value for k in outer.keywords
        }
        if batch[0] != "batch" or len(outer.args) > 2 or not sizes.keys() <= set(names):
            return False
        known["batch_size"] = verbatim(sizes["batch_size"])
        known["drop_last"] = verbatim(sizes[names[1]]) if names[1] in sizes else parse("False")
        job.decide(outer, "mindspore.dataset.Dataset.batch", v.SAME)
    conversion = convert(api.tables[0], "mindspore", "torch", given, known)
    job.replace(ref, outer, build(api.tables[0], "torch", conversion.arguments))
    return True


def _is_type(job: PortJob, node: ast.AST) -> bool:
    """Whether a name stands in an annotation or an isinstance check."""
    for parent in job.names.ancestors(node):
        if isinstance(parent, ast.stmt | ast.arg):
            return isinstance(parent, ast.arg) or (
                not isinstance(parent, ast.ClassDef) and _annotates(job, parent, node)
            )
        if isinstance(parent, ast.Call):
            return ast.unparse(parent.func) == "isinstance"
    return False


def _annotates(job: PortJob, statement: ast.AST, node: ast.AST) -> bool:
    hint = getattr(statement, "annotation", None) or getattr(statement, "returns", None)
    return not is_none(hint) and hint in (node, *job.names.ancestors(node))


def _only_looped_over(job: PortJob, node: ast.AST) -> bool:
    parent = job.names.parents[node]
    if isinstance(parent, ast.Call) and ast.unparse(parent.func) in ("enumerate", "len", "list"):
        return True
    bindings = job.names.assigned.get(node)
    if bindings and len(getattr(parent, "targets", [0])) == 1:
        return all(_only_looped_over(job, use) for use in bindings[0].uses)
    return getattr(parent, "iter", None) is node


def _is_instance(job: PortJob, node: ast.expr | None) -> bool:
    """Whether this is an object of a class in this module that is read by index alone."""
    if isinstance(node, ast.Name):
        values = job.names.values(node)
        return len(values) == 1 and isinstance(values[0], ast.Call) and _is_instance(job, values[0])
    if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Name)):
        return False
    classes = [binding.node for binding in job.names.reaching[node.func]]
    methods = {getattr(item, "name", "") for kind in classes for item in getattr(kind, "body", ())}
    return len(classes) == 1 and {"__getitem__", "__len__"} <= methods
