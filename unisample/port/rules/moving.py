"""Pointing a module's data names at a dialect, or at the target's own classes."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import canonical
from unisample.port.job import Job, Reference
from unisample.port.names import Binding
from unisample.port.remnants import kind_of
from unisample.port.rules import data, native


def move_to_dialects(job: Job) -> None:
    known = data.dialect_names()
    references = [ref for ref in job.references.values() if ref.name in known]
    references = [ref for ref in references if not ref.doubt or _has_fallback(job, ref)]
    job.handled.update(references)
    homes: dict[str, tuple[str, str]] = {}
    if job.options.native and not _may_feed_old_tensors(job, references):
        for ref in references:
            if not ref.doubt and native.as_dataloader(job, ref):
                job.decide(ref.node, ref.name, v.SAME)
        references = [ref for ref in references if ref.node not in job.verdicts]
        homes = _native_homes(job, references)

    def home_of(name: str) -> tuple[str, str]:
        return homes.get(name) or data.new_home(name, job.to)

    # `from source import Name` moves as a whole, so that other modules that import it follow.
    moved, needed = job.rewrite.imports.moved, {b for ref in references for b in ref.sources}
    for binding in job.names.bindings:
        name = canonical(binding.imported or "")
        if name in known and job.is_foreign(name):
            module, inner = home_of(name)
            wanted = binding in needed or not (binding.uses or job.options.native)
            if wanted and _imports(job, binding, inner):
                moved[binding] = module
    for ref in references:
        if not ref.is_alias and not all(binding in moved for binding in ref.sources):
            job.replace(ref, ref.node, ".".join(home_of(ref.name)))
        if (verdict := data.judge(job, ref)) is not None:
            job.decide(ref.node, ref.name, verdict)


def _imports(job: Job, binding: Binding, name: str) -> bool:
    is_from = isinstance(job.names.parents[binding.node], ast.ImportFrom)
    return is_from and getattr(binding.node, "name", "") == name


def _has_fallback(job: Job, ref: Reference) -> bool:
    """As in `except ImportError: Dataset = object`. Moving the import ports such a name."""
    inner = data.dialect_names()[ref.name][1]
    return ref.node is ref.root and all(
        canonical(binding.imported or "") == ref.name and _imports(job, binding, inner)
        for binding in ref.sources
    )


def _may_feed_old_tensors(job: Job, references: list[Reference]) -> bool:
    """Only a dialect reads rows that unported code still makes in the source framework."""
    left = (ref for ref in job.references.values() if ref not in job.handled and ref.api is None)
    reads = any(ref.name not in data.SEEDS for ref in references)
    return reads and any(ref.call and kind_of(ref.name) != "model" for ref in left)


def _native_homes(job: Job, references: list[Reference]) -> dict[str, tuple[str, str]]:
    """One module gets the dialect's classes or the target's, as they must fit each other."""
    twins = {ref: native.twin_of(job, ref) for ref in references}
    if not all(twin or ref.name in data.SEEDS for ref, twin in twins.items()):
        return {}
    return {ref.name: twin.rpartition(".")[::2] for ref, twin in twins.items() if twin}
