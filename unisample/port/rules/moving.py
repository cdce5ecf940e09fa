"""Pointing a module's data names at a dialect, or at the target's own classes."""

import ast

from unisample.port import verdicts as v
from unisample.port.catalog import FAMILIES, canonical
from unisample.port.job import Job, Reference
from unisample.port.rules import data, native


def move_to_dialects(job: Job) -> None:
    known = data.dialect_names()
    references = [ref for ref in job.references.values() if ref.name in known and not ref.doubt]
    job.handled.update(references)
    homes: dict[str, tuple[str, str]] = {}
    if job.options.native:
        for ref in [ref for ref in references if native.as_dataloader(job, ref)]:
            job.decide(ref.node, ref.name, v.SAME)
            references.remove(ref)
        homes = _native_homes(job, references)

    def home_of(name: str) -> tuple[str, str]:
        return homes.get(name) or data.new_home(name, job.to)

    # `from source import Name` moves as a whole, so that other modules that import it follow.
    moved, needed = job.rewrite.imports.moved, {b for ref in references for b in ref.sources}
    for binding in job.names.bindings:
        name = canonical(binding.imported or "")
        if name in known and FAMILIES[name.partition(".")[0]] != job.to:
            module, inner = home_of(name)
            is_from = isinstance(job.names.parents[binding.node], ast.ImportFrom)
            wanted = binding in needed or not (binding.uses or job.options.native)
            if is_from and wanted and inner == getattr(binding.node, "name", ""):
                moved[binding] = module
    for ref in references:
        if not ref.is_alias and not all(binding in moved for binding in ref.sources):
            job.replace(ref, ref.node, ".".join(home_of(ref.name)))
        if (verdict := data.judge(job, ref)) is not None:
            job.decide(ref.node, ref.name, verdict)


def _native_homes(job: Job, references: list[Reference]) -> dict[str, tuple[str, str]]:
    """One module gets the dialect's classes or the target's, as they must fit each other."""
    twins = {ref: native.twin_of(job, ref) for ref in references}
    if not all(twin or ref.name in data.SEEDS for ref, twin in twins.items()):
        return {}
    return {ref.name: twin.rpartition(".")[::2] for ref, twin in twins.items() if twin}
