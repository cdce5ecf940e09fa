"""The framework code that a port leaves as it is."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from unisample.port.catalog import framework_of
from unisample.port.data_code import DataCode
from unisample.port.job import PortJob, Reference
from unisample.port.kinds import kind_of
from unisample.port.names import Binding
from unisample.port.text import end_of

# Tensor methods that a target lacks. Their owner's type does not show, so they are only listed.
_OF_TORCH = ("normal_", "uniform_", "cuda", "cpu", "size", "backward", "requires_grad_")
_OF_MINDSPORE = ("asnumpy", "set_data", "init_data", "assign_value", "expand_dims")
_OF_BOTH = (
    *("numpy", "to", "fill_", "zero_", "copy_", "float", "long", "half", "double", "view"),
    *("unsqueeze", "permute", "numel", "dim", "detach", "clone", "contiguous"),
)
# The dialect lacks these, and a dataset that comes as an argument cannot be followed.
_OF_DATASETS = ("sync_wait", "device_que")
_MISSING_METHODS = {
    "torch": {*_OF_MINDSPORE, *_OF_DATASETS},
    "mindspore": {*_OF_TORCH},
    "jax": {*_OF_TORCH, *_OF_MINDSPORE, *_OF_BOTH, *_OF_DATASETS},
}
_COLLATORS = re.compile(
    r"transformers\.(\w+\.)*(DataCollator\w+|DefaultDataCollator|default_data_collator)"
)


class Unported(NamedTuple):
    line: int
    name: str
    kind: str


class Need(NamedTuple):
    """A line that does not run without a source framework."""

    line: int
    framework: str
    in_data: bool


def find_unported(job: PortJob, code: DataCode) -> list[Unported]:
    """What is left, and has no verdict. Call it after `job.rewrite.edits`."""
    references = (
        Unported(ref.node.lineno, ref.name, kind_of(ref.name))
        for ref in _left_references(job)
        if ref.node not in job.verdicts and kind_of(ref.name) != "constant"
    )
    idle_imports = (
        Unported(job.names.statement(binding.node).lineno, str(binding.imported), "import")
        for binding in _left_imports(job)
        if not binding.uses
    )
    return sorted({*references, *idle_imports, *_methods(job, code)})


def find_needs(job: PortJob, code: DataCode, unported: list[Unported]) -> list[Need]:
    needs = {
        Need(ref.node.lineno, str(framework_of(ref.name)), code.needs(ref))
        for ref in _left_references(job)
    }
    for binding in _left_imports(job):
        line = job.names.statement(binding.node).lineno
        needs.add(Need(line, str(framework_of(binding.imported)), in_data=False))
    for module, line in job.rewrite.imports.new:
        if job.is_foreign(module):
            needs.add(Need(line, str(framework_of(module)), in_data=False))
    methods = [one.line for one in unported if one.kind == "method"]
    relaying = {end_of(node)[0] for node in code.relaying if isinstance(node, ast.Attribute)}
    needs |= {Need(line, source, line in relaying) for source in _sources(job) for line in methods}
    for node in _requests_for_torch(job):
        needs.add(Need(node.lineno, "torch", node in code.feeding))
    return sorted(needs)


def _requests_for_torch(job: PortJob) -> Iterator[ast.expr]:
    """Where Hugging Face's tokenizers, collators and datasets are asked for torch's tensors."""
    for node in job.names.parents if job.to != "torch" else ():
        match node:
            case ast.keyword("return_tensors", ast.Constant("pt") as value):
                yield from [value] * job.rewrite.is_live(value)
            case ast.Name() | ast.Attribute() if _is_collator(job, node):
                keywords = getattr(job.names.parents[node], "keywords", [])
                yield from [node] * all(one.arg != "return_tensors" for one in keywords)
            case ast.Call(ast.Attribute(_, "set_format" | "with_format"), args, keywords):
                for given in (*args, *(keyword.value for keyword in keywords)):
                    if isinstance(given, ast.Constant) and given.value in ("torch", "pt"):
                        yield given


def _is_collator(job: PortJob, node: ast.AST) -> bool:
    return any(_COLLATORS.fullmatch(name or "") for name in job.names.meanings(node))


def _sources(job: PortJob) -> set[str]:
    imported = (binding.imported for binding in (*job.names.bindings, *job.names.stars))
    return {str(framework_of(name)) for name in imported if job.is_foreign(name)}


def _left_references(job: PortJob) -> Iterator[Reference]:
    rewrite = job.rewrite
    for ref in job.references.values():
        verdict = job.verdicts[ref.node][1] if ref.node in job.verdicts else None
        is_ported = ref in job.handled or (ref.is_alias and verdict and not verdict.needs_review)
        removed = job.names.statement(ref.node) in rewrite.imports.removed
        if job.is_foreign(ref.name) and not (is_ported or removed) and rewrite.is_live(ref.root):
            yield ref


def _left_imports(job: PortJob) -> Iterator[Binding]:
    imports = job.rewrite.imports
    changed = {*imports.moved, *imports.unused}
    for binding in (*job.names.bindings, *job.names.stars):
        if job.is_foreign(binding.imported) and binding not in changed:
            yield binding


def _methods(job: PortJob, code: DataCode) -> Iterator[Unported]:
    """Calls that a batch may get, and that the target's tensors lack."""
    if not _sources(job):
        return
    for node, call in job.names.parents.items():
        if isinstance(node, ast.Attribute) and node.attr in _MISSING_METHODS[job.to]:
            is_call = getattr(call, "func", None) is node and call not in job.verdicts
            is_own = node in code.feeding and node not in code.relaying
            on_rows = is_own or node in job.dialect_methods
            is_kept = job.rewrite.keeps(job.text.span(node)[1] - 1)
            may_fail = node.attr in _OF_DATASETS or not on_rows
            if is_call and may_fail and is_kept and None in job.names.meanings(node):
                yield Unported(end_of(node)[0], f".{node.attr}()", "method")
