"""Porting one module: finding its uses of a source framework, and giving each to its rule."""

import ast
import re
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple

from unisample.port import verdicts as v
from unisample.port.catalog import Api, catalog
from unisample.port.counterparts import counterpart
from unisample.port.data_code import DataCode
from unisample.port.job import Options, PortJob, Reference
from unisample.port.links import Import, forwarded_by, imports_of
from unisample.port.names import FUNCTIONS, Binding
from unisample.port.rules.devices import drop_device_calls, flag_gpu_calls
from unisample.port.rules.dialects import move_to_dialects
from unisample.port.rules.init_forms import follow_seeds, port_init_forms
from unisample.port.rules.jax_init import KEY, from_jax
from unisample.port.rules.mindspore_init import from_mindspore
from unisample.port.rules.random_ops import RANDOM_OPS, from_random_op
from unisample.port.rules.retargeting import area_of, retarget
from unisample.port.rules.torch_init import from_torch
from unisample.port.takers import Taker
from unisample.port.text import Edit, Text, end_of
from unisample.port.unported import Need, Unported, find_needs, find_unported
from unisample.port.verdicts import Area, Verdict

Rule = Callable[[PortJob, Reference, Api], Verdict | None]

_INIT_RULES: dict[str, Rule] = {
    "torch.nn.init.": from_torch,
    "mindspore.common.initializer.": from_mindspore,
    "jax.nn.initializers.": from_jax,
    "jax.random.": from_jax,
}
# A name from one of these that is chosen at run time, as by getattr, cannot be followed.
_INIT_MODULES = ("torch.nn.init", "mindspore.common.initializer")


class Call(NamedTuple):
    line: int
    api: str
    verdict: Verdict
    area: Area


class Outside(NamedTuple):
    """What code that is not parsed with a module asks of it."""

    used: frozenset[str] = frozenset()
    """The names that other modules, or a notebook's magics, read. Their imports stay."""
    data: frozenset[str] = frozenset()
    """The dotted names that other modules' data code uses."""
    takers: frozenset[Taker] = frozenset()
    """Those that it supplies, named as it imports them."""


class Interface(NamedTuple):
    """What decides which code of other modules is data code."""

    data_imports: Set[str] = frozenset()
    """What its data code uses of other modules."""
    takers: Set[Taker] = frozenset()
    supplied: Set[str] = frozenset()
    """The imported names that may be other modules' takers."""
    forwarded: Sequence[tuple[str, str]] = ()
    """As `forwarded_by` gives them."""


class PortedModule(NamedTuple):
    text: Text
    edits: list[Edit]
    calls: list[Call]
    unported: list[Unported]
    needs: list[Need]
    needs_seed: bool
    """Whether it may draw from a generator that only a dialect's seed call handles correctly."""
    imports: list[Import]
    interface: Interface
    unbound: set[str]
    """The names that only a star import can give it."""
    dropped: set[str]
    """The names that it no longer imports."""


def port_module(code: str, options: Options, outside: Outside | None = None) -> PortedModule:
    outside, job = outside or Outside(), PortJob(code, options)
    job.find_references(lambda name: name in catalog().apis or bool(counterpart(name, job.to)))
    if options.only != "init":
        drop_device_calls(job)
    data_code = DataCode(job, sorted(outside.data), outside.takers)
    data_sites = _apply_rules(job, data_code)
    for node, (api, verdict) in job.verdicts.items():
        if verdict.needs_review:
            short = api.rpartition(".")[2]
            job.rewrite.comment(node, f"# unisample[{verdict.code}] {short}: {verdict.remedy}")
    edits = job.rewrite.edits(set(outside.used), _needless_imports(job, outside))
    calls = [
        Call(
            node.lineno if isinstance(node, FUNCTIONS) else end_of(getattr(node, "func", node))[0],
            api,
            verdict,
            "data" if node in data_sites else "init",
        )
        for node, (api, verdict) in job.verdicts.items()
        if _is_site(job, node)
    ]
    unported = find_unported(job, data_code)
    return PortedModule(
        job.text,
        edits,
        sorted(calls),
        unported,
        find_needs(job, data_code, unported),
        re.search(r"\b(unisample|random)\b", job.text.edited(edits)) is not None,
        imports_of(job.names),
        Interface(
            data_code.imported,
            data_code.takers,
            {supply.path for supply in data_code.supplies},
            forwarded_by(job.names),
        ),
        {name.id for name, bindings in job.names.reaching.items() if not bindings},
        {binding.name for binding in job.rewrite.imports.unused},
    )


def _apply_rules(job: PortJob, data_code: DataCode) -> set[ast.AST]:
    """Returns the sites that are data code's."""
    only = job.options.only
    if only != "data":
        for ref in sorted(job.references.values(), key=lambda ref: ref.name == KEY):
            _decide_init(job, ref)
        port_init_forms(job)
    init_sites = set(job.verdicts)
    if only != "init":
        _port_data(job, data_code)
    data_sites = job.verdicts.keys() - init_sites
    if only != "data":
        follow_seeds(job)
    retarget(job)
    return data_sites | {
        node
        for node, (api, _) in job.verdicts.items()
        if api.startswith("unisample.") and area_of(api) == "data"
    }


def _is_site(job: PortJob, node: ast.AST) -> bool:
    """Whether a verdict is reported: on a call, or on a use that needs a person."""
    api, verdict = job.verdicts[node]
    ref = job.references.get(node)
    is_call = ref is None or ref.call is not None
    is_object = verdict.code == "initializer-object" or api.startswith("jax.")
    return is_call or is_object or verdict.needs_review


def _needless_imports(job: PortJob, outside: Outside) -> list[Binding]:
    """Data code cannot run without the source while its module imports that, if only idly."""
    if job.options.only == "init" or not (job.handled or outside.data):
        return []
    bindings = (*job.names.bindings, *job.names.stars)
    return [binding for binding in bindings if job.is_foreign(binding.imported)]


def _port_data(job: PortJob, data_code: DataCode) -> None:
    for ref in job.references.values():
        is_open = ref.node in data_code and ref.node not in job.verdicts
        if is_open and ref.name in RANDOM_OPS and ref.api:
            job.decide(ref.node, ref.name, _by_rule(job, ref, ref.api, from_random_op) or v.DYNAMIC)
    move_to_dialects(job, data_code)
    flag_gpu_calls(job, data_code)


def _decide_init(job: PortJob, ref: Reference) -> Verdict | None:
    if ref.node not in job.verdicts and (verdict := _init_verdict(job, ref)) is not None:
        job.decide(ref.node, ref.name, verdict)
    return job.verdicts[ref.node][1] if ref.node in job.verdicts else None


def _init_verdict(job: PortJob, ref: Reference) -> Verdict | None:
    if ref.name in _INIT_MODULES and not isinstance(job.names.parents[ref.node], ast.Assign):
        return v.DYNAMIC
    if (api := ref.api) is None:
        return None
    rule = next((rule for start, rule in _INIT_RULES.items() if api.name.startswith(start)), None)
    if rule is None:
        return None
    if ref.is_alias:  # it is ported where it is assigned
        named = (job.references.get(value) for value in job.names.values(ref.root) if value)
        first = next(filter(None, named), None)
        return v.DYNAMIC if first is None or first is ref else _decide_init(job, first)
    return _by_rule(job, ref, api, rule)


def _by_rule(job: PortJob, ref: Reference, api: Api, rule: Rule) -> Verdict | None:
    if ref.ambiguity:
        return v.DYNAMIC.because(ref.ambiguity)
    try:
        return rule(job, ref, api)
    except ValueError as error:
        return v.ARGUMENTS.because(f"Its arguments cannot be read: {error}.")
