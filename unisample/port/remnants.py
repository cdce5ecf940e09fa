"""The framework code that a port leaves as it is."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from unisample.port.catalog import FAMILIES
from unisample.port.job import Job

_KINDS = {
    "reader": r"mindspore\.dataset\.\w+Dataset|torch\w+\.datasets|torchdata",
    "transform": r"mindspore\.dataset\.(vision|transforms|text|audio)|.*\.transforms|timm\.data",
    "model": r"\w+\.(nn|models|optim|train|Model|Parameter)\b|mindspore\.mint\.nn|timm|flax|optax",
}
# Tensor methods that a target lacks. Their owner's type does not show, so they are only listed.
_FILLS = ("normal_", "uniform_", "cuda")
_LACKS = {
    "torch": ("asnumpy", "set_data"),
    "mindspore": _FILLS,
    "jax": ("asnumpy", "set_data", "numpy", "to", "fill_", "zero_", *_FILLS),
}


class Remnant(NamedTuple):
    line: int
    name: str
    kind: str


def remnants(job: Job) -> list[Remnant]:
    """To be called once the edits are written."""
    return sorted({*_references(job), *_idle_imports(job), *_methods(job)})


def _references(job: Job) -> Iterator[Remnant]:
    rewrite = job.rewrite
    for ref in job.references.values():
        judged = ref in job.handled or ref.node in job.verdicts
        removed = job.names.statement(ref.node) in rewrite.imports.removed
        if not judged and not removed and rewrite.is_live(ref.root):
            yield Remnant(ref.node.lineno, ref.name, _kind(ref.name))


def _idle_imports(job: Job) -> Iterator[Remnant]:
    imports = job.rewrite.imports
    for binding in (*job.names.bindings, *job.names.stars):
        foreign = FAMILIES.get((binding.imported or "").partition(".")[0], job.to) != job.to
        if foreign and not binding.uses and binding not in (*imports.moved, *imports.unused):
            yield Remnant(job.names.statement(binding.node).lineno, str(binding.imported), "import")


def _methods(job: Job) -> Iterator[Remnant]:
    for node in job.names.parents:
        if isinstance(node, ast.Attribute) and node.attr in _LACKS[job.to]:
            call = job.names.parents[node]
            is_method = getattr(call, "func", None) is node and node not in job.references
            if is_method and not job.rewrite.replaces(call):
                yield Remnant(node.end_lineno or node.lineno, f".{node.attr}()", "method")


@functools.lru_cache(maxsize=4096)
def _kind(name: str) -> str:
    return next((kind for kind, pattern in _KINDS.items() if re.match(pattern, name)), "other")
