"""Pointing a module's data names at a dialect, or at the target's own classes."""

import ast
from collections import defaultdict

from unisample.port import verdicts as v
from unisample.port.catalog import canonical
from unisample.port.counterparts import (
    Counterpart,
    counterpart,
    dialect_module,
    module_counterpart,
)
from unisample.port.data_code import DataCode
from unisample.port.home_made import is_delivering, is_iteration, torch_imports
from unisample.port.job import PortJob, Reference
from unisample.port.kinds import kind_of
from unisample.port.names import Binding
from unisample.port.rewrite import verbatim
from unisample.port.rules import data, native
from unisample.port.rules.selection import Selection
from unisample.port.rules.tokenizers import port_tokenizer_calls

Moves = dict[Reference, Counterpart]

_COLLATORS = ("torch.utils.data.default_collate", "torch.utils.data.default_convert")


def move_to_dialects(job: PortJob, code: DataCode) -> None:
    selection = Selection(job, code)
    moves = selection.moves
    for ref, verdict in selection.refused.items():
        if job.is_foreign(ref.name):
            job.decide(ref.node, ref.name, verdict)
    job.handled.update(moves)
    if job.options.native and not _may_read_other_tensors(job, moves):
        _go_native(job, moves)
    for ref, new in moves.items():
        # The rest of a collate function goes on with torch's methods, which a batch may lack.
        is_inner_call = ref.call is not None and code.in_definition(ref.node)
        if ref.name in _COLLATORS and is_inner_call and job.is_foreign(ref.name):
            in_dialect = new.module.startswith("unisample")
            moves[ref] = counterpart(f"torch.{new.name}", job.to) or new if in_dialect else new
    _move_imports(job, moves)
    for ref, new in moves.items():
        moved = all(binding in job.rewrite.imports.moved for binding in ref.sources)
        if not (ref.is_alias or moved):
            job.replace(ref, ref.node, new.full)
        if ref.call is not None and ref.name == "torch.manual_seed" and job.options.torch_stays:
            _add_keyword(job, ref, ref.call, "with_torch", True)
        is_module = counterpart(ref.name, job.to) is None
        if found := v.ANY_NAME if is_module else data.verdict_for(job, ref, new):
            job.decide(ref.node, ref.name, found)
    if any(ref.name.startswith("mindspore.dataset") for ref in moves):
        data.check_other_steps(job)
    for function in code.delivering:
        if not is_delivering(job, function):
            delivers = f"{dialect_module('torch', job.to)}.delivers"
            job.rewrite.decorate(function, delivers, torch_imports(job))
            if not is_iteration(function):
                job.decide(function, function.name, v.OWN_LOADER)
    port_tokenizer_calls(job, code)


def _move_imports(job: PortJob, moves: Moves) -> None:
    """An import moves as a whole where it can, so that other modules that import it follow."""
    users: dict[Binding, list[Reference]] = defaultdict(list)
    for ref in job.references.values():
        for binding in ref.sources:
            users[binding].append(ref)
    for binding in job.names.bindings:
        name = canonical(binding.imported or "")
        if not job.is_source(name):
            continue
        same = [moves[ref] for ref in users[binding] if ref in moves and ref.name == name]
        new = same[0] if same else counterpart(name, job.to) or module_counterpart(name, job.to)
        if new is None or "." in new.name:
            continue
        if not binding.uses and (job.options.native or new.kind in ("tensor", "rank")):
            continue
        expected = {ref: new.full + ref.name.removeprefix(name) for ref in users[binding]}
        if any(_is_respelled(job, binding, ref) for ref in users[binding]):
            continue
        if all(ref in moves and moves[ref].full == full for ref, full in expected.items()):
            is_from = isinstance(job.names.parents[binding.node], ast.ImportFrom)
            if is_from and getattr(binding.node, "name", "") == new.name:
                job.rewrite.imports.moved[binding] = new.module
            else:
                job.rewrite.imports.repoint(binding, new.full)


def _is_respelled(job: PortJob, binding: Binding, ref: Reference) -> bool:
    """Whether the attributes after an import's name are others than the dialect has."""
    start = binding.imported or ""
    written = (name for name in job.names.meanings(ref.node) if name and name.startswith(start))
    return any(canonical(start) + name.removeprefix(start) != ref.name for name in written)


def _add_keyword(job: PortJob, ref: Reference, call: ast.Call, name: str, value: bool) -> None:
    keywords = [ast.keyword(keyword.arg, verbatim(keyword.value)) for keyword in call.keywords]
    keywords.append(ast.keyword(name, ast.Constant(value)))
    job.replace(ref, call, ast.Call(verbatim(call.func), [*map(verbatim, call.args)], keywords))


def _may_read_other_tensors(job: PortJob, moves: Moves) -> bool:
    """Only a dialect reads rows that hold the source's tensors, or the dialect's."""
    loading = {ref for ref, new in moves.items() if new.kind in ("loading", "seed")}
    left = (ref for ref in job.references.values() if ref not in loading)
    reads = any(ref.name not in data.SEEDS for ref in loading)
    return reads and any(ref.call and kind_of(ref.name) not in ("model", "init") for ref in left)


def _go_native(job: PortJob, moves: Moves) -> None:
    """One module gets the dialect's classes or the target's, as they must fit each other."""
    for ref in list(moves):
        if not ref.ambiguity and native.as_dataloader(job, ref):
            job.decide(ref.node, ref.name, v.SAME)
            del moves[ref]
    names = {ref: native.native_name(job, ref) for ref in moves}
    if all(name or ref.name in data.SEEDS for ref, name in names.items()):
        for ref, name in names.items():
            if name:
                moves[ref] = Counterpart(moves[ref].kind, *name.rpartition(".")[::2])
