"""Porting one module: finding its uses of a source framework, and giving each to its rule."""

import ast
import functools
import re
from typing import NamedTuple

from unisample.port import verdicts as v
from unisample.port.catalog import catalog
from unisample.port.job import Options, PortJob, Reference
from unisample.port.rules import data
from unisample.port.rules.dialects import move_to_dialects
from unisample.port.rules.init_forms import follow_seeds, port_init_forms
from unisample.port.rules.jax_init import KEY, from_jax
from unisample.port.rules.mindspore_init import from_mindspore
from unisample.port.rules.random_ops import from_random_op
from unisample.port.rules.retargeting import retarget
from unisample.port.rules.torch_init import from_torch
from unisample.port.text import Edit, Text, end_of
from unisample.port.unported import Unported, find_unported
from unisample.port.verdicts import Verdict

_RULES = {
    "torch.nn.init.": from_torch,
    "mindspore.common.initializer.": from_mindspore,
    "jax.": from_jax,
    "": from_random_op,
}
# A name from one of these that is chosen at run time, as by getattr, cannot be followed.
_MODULES = ("torch.nn.init", "torch.utils.data", "mindspore.common.initializer")


class Call(NamedTuple):
    line: int
    api: str
    verdict: Verdict


class PortedModule(NamedTuple):
    text: Text
    edits: list[Edit]
    calls: list[Call]
    unported: list[Unported]
    needs_seed: bool
    """Whether it may draw from a generator that only a dialect's seed call handles correctly."""


def port_module(
    code: str, options: Options, also_used: frozenset[str] = frozenset()
) -> PortedModule:
    """`also_used` has names that unparsed code, such as a magic, reads. Their imports stay."""
    job = PortJob(code, options)
    job.find_references(_known())
    retarget(job)
    move_to_dialects(job)
    for ref in sorted(job.references.values(), key=lambda ref: ref.name == KEY):
        _decide_once(job, ref)
    port_init_forms(job)
    follow_seeds(job)
    calls = []
    for node, (api, verdict) in job.verdicts.items():
        is_call = node not in job.references or job.references[node].call is not None
        if verdict.needs_review or is_call or verdict is v.CALLABLE or api.startswith("jax."):
            name = getattr(node, "func", node)  # a method's line is that of its name
            calls.append(Call(end_of(name)[0], api, verdict))
        if verdict.needs_review:
            short = api.rpartition(".")[2]
            job.rewrite.comment(node, f"# unisample[{verdict.code}] {short}: {verdict.remedy}")
    edits = job.rewrite.edits(set(also_used))
    needs_seed = re.search(r"\b(unisample|random)\b", job.text.edited(edits)) is not None
    return PortedModule(job.text, edits, sorted(calls), find_unported(job), needs_seed)


@functools.cache
def _known() -> set[str]:
    return {*catalog().apis, *data.dialect_names()}


def _decide_once(job: PortJob, ref: Reference) -> Verdict | None:
    if ref not in job.handled and ref.node not in job.verdicts:
        verdict = _verdict(job, ref)
        if verdict is not None:
            job.decide(ref.node, ref.name, verdict)
    return job.verdicts[ref.node][1] if ref.node in job.verdicts else None


def _verdict(job: PortJob, ref: Reference) -> Verdict | None:
    if ref.ambiguity:
        return v.DYNAMIC.because(ref.ambiguity) if ref.name in _known() else None
    if (api := ref.api) is None:
        return _outside_tables(job, ref)
    if api.tables[0].api[api.column].form == "method":
        return v.DYNAMIC
    if ref.is_alias:  # it is ported where it is assigned
        named = (job.references.get(value) for value in job.names.values(ref.root) if value)
        first = next(filter(None, named), None)
        return v.DYNAMIC if first is None or first is ref else _decide_once(job, first)
    rule = next(rule for prefix, rule in _RULES.items() if api.name.startswith(prefix))
    try:
        return rule(job, ref, api)
    except ValueError as error:
        return v.ARGUMENTS.because(f"Its arguments cannot be read: {error}.")


def _outside_tables(job: PortJob, ref: Reference) -> Verdict | None:
    """Code that is not ported needs review, if the port has changed what it works on."""
    if ref.name in _MODULES and not isinstance(job.names.parents[ref.node], ast.Assign):
        return v.DYNAMIC
    takes_generator = ref.call and any(keyword.arg == "generator" for keyword in ref.call.keywords)
    if takes_generator and any(other.name == "torch.Generator" for other in job.handled):
        return v.GENERATOR.because(
            "torch does not take the dialect's Generator, which this module now makes.",
            "Use the dialect's randperm, randint or multinomial, or unisample.init with seed=.",
        )
    return None
