"""The framework code that a port leaves as it is."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from unisample.port.job import PortJob
from unisample.port.text import end_of

_KINDS = {
    "reader": r"mindspore\.dataset\.\w+Dataset|torch\w+\.datasets|torchdata",
    "transform": r"mindspore\.dataset\.(vision|transforms|text|audio)|.*\.transforms|timm\.data",
    "model": r"\w+\.(nn|models|optim|train|Model|Parameter)\b|mindspore\.mint\.nn|timm|flax|optax",
}
# Tensor methods that a target lacks. Their owner's type does not show, so they are only listed.
_OF_TORCH = ("normal_", "uniform_", "cuda", "cpu", "size", "backward", "requires_grad_")
_OF_MINDSPORE = ("asnumpy", "set_data", "init_data", "assign_value", "expand_dims")
_OF_BOTH = (
    *("numpy", "to", "fill_", "zero_", "copy_", "float", "long", "half", "double", "view"),
    *("unsqueeze", "permute", "numel", "dim", "detach", "clone", "contiguous"),
)
# The dialect lacks these, and a dataset that comes as an argument cannot be followed.
_OF_DATASETS = ("padded_batch", "bucket_batch_by_length", "flat_map", "sync_wait", "device_que")
_MISSING_METHODS = {
    "torch": {*_OF_MINDSPORE, *_OF_DATASETS},
    "mindspore": {*_OF_TORCH},
    "jax": {*_OF_TORCH, *_OF_MINDSPORE, *_OF_BOTH, *_OF_DATASETS},
}


class Unported(NamedTuple):
    line: int
    name: str
    kind: str


def find_unported(job: PortJob) -> list[Unported]:
    """What still needs the source framework. Call it after `job.rewrite.edits`."""
    return sorted({*_references(job), *_unused_imports(job), *_methods(job), *_item_stores(job)})


def _references(job: PortJob) -> Iterator[Unported]:
    rewrite = job.rewrite
    for ref in job.references.values():
        judged = ref in job.handled or ref.node in job.verdicts
        removed = job.names.statement(ref.node) in rewrite.imports.removed
        if not judged and not removed and rewrite.is_live(ref.root):
            yield Unported(ref.node.lineno, ref.name, kind_of(ref.name))


def _unused_imports(job: PortJob) -> Iterator[Unported]:
    imports = job.rewrite.imports
    changed = {*imports.moved, *imports.unused}
    for binding in (*job.names.bindings, *job.names.stars):
        if job.is_foreign(binding.imported) and not binding.uses and binding not in changed:
            line = job.names.statement(binding.node).lineno
            yield Unported(line, str(binding.imported), "import")


def _methods(job: PortJob) -> Iterator[Unported]:
    for node, call in job.names.parents.items():
        if isinstance(node, ast.Attribute) and node.attr in _MISSING_METHODS[job.to]:
            is_call = getattr(call, "func", None) is node and call not in job.verdicts
            end_of_name = job.text.span(node)[1] - 1
            if is_call and None in job.names.meanings(node) and job.rewrite.keeps(end_of_name):
                yield Unported(end_of(node)[0], f".{node.attr}()", "method")


def _item_stores(job: PortJob) -> Iterator[Unported]:
    """Assignments into what the port has made a JAX array."""
    for node in job.names.parents if job.to == "jax" else ():
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            values = filter(None, job.names.values(node.value))
            if any(job.called(value) for value in values):
                yield Unported(node.lineno, "x[i] = ...", "method")


@functools.lru_cache(maxsize=4096)
def kind_of(name: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.match(pattern, name)), "other")
