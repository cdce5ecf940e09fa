"""Pointing a module's data names at a dialect, or at the target's own classes."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import canonical
from unisample.port.job import PortJob, Reference
from unisample.port.names import Binding
from unisample.port.rules import data, native
from unisample.port.unported import kind_of


def move_to_dialects(job: PortJob) -> None:
    known = data.dialect_names()
    references = [ref for ref in job.references.values() if ref.name in known]
    references = [ref for ref in references if not ref.ambiguity or _has_fallback(job, ref)]
    job.handled.update(references)
    locations: dict[str, tuple[str, str]] = {}
    if job.options.native and not _may_read_source_tensors(job, references):
        for ref in references:
            if not ref.ambiguity and native.as_dataloader(job, ref):
                job.decide(ref.node, ref.name, v.SAME)
        references = [ref for ref in references if ref.node not in job.verdicts]
        locations = _native_locations(job, references)

    def location_of(name: str) -> tuple[str, str]:
        return locations.get(name) or data.dialect_location(name, job.to)

    # `from source import Name` moves as a whole, so that other modules that import it follow.
    moved, needed = job.rewrite.imports.moved, {b for ref in references for b in ref.sources}
    for binding in job.names.bindings:
        name = canonical(binding.imported or "")
        if name in known and job.is_foreign(name):
            module, inner = location_of(name)
            wanted = binding in needed or not (binding.uses or job.options.native)
            if wanted and _imports(job, binding, inner):
                moved[binding] = module
    for ref in references:
        if not ref.is_alias and not all(binding in moved for binding in ref.sources):
            job.replace(ref, ref.node, ".".join(location_of(ref.name)))
        if (verdict := data.verdict_for(job, ref)) is not None:
            job.decide(ref.node, ref.name, verdict)


def _imports(job: PortJob, binding: Binding, name: str) -> bool:
    is_from = isinstance(job.names.parents[binding.node], ast.ImportFrom)
    return is_from and getattr(binding.node, "name", "") == name


def _has_fallback(job: PortJob, ref: Reference) -> bool:
    """As in `except ImportError: Dataset = object`. Moving the import ports such a name."""
    inner = data.dialect_names()[ref.name][1]
    return ref.node is ref.root and all(
        canonical(binding.imported or "") == ref.name and _imports(job, binding, inner)
        for binding in ref.sources
    )


def _may_read_source_tensors(job: PortJob, references: list[Reference]) -> bool:
    """Only a dialect reads rows that unported code still makes in the source framework."""
    left = (ref for ref in job.references.values() if ref not in job.handled and ref.api is None)
    reads = any(ref.name not in data.SEEDS for ref in references)
    return reads and any(ref.call and kind_of(ref.name) != "model" for ref in left)


def _native_locations(job: PortJob, references: list[Reference]) -> dict[str, tuple[str, str]]:
    """One module gets the dialect's classes or the target's, as they must fit each other."""
    native_names = {ref: native.native_name(job, ref) for ref in references}
    if not all(name or ref.name in data.SEEDS for ref, name in native_names.items()):
        return {}
    return {ref.name: name.rpartition(".")[::2] for ref, name in native_names.items() if name}
