"""Initialisation that calls nothing in the tables: methods, strings, timm's functions and seeds."""

import ast
import re

from unisample.port import verdicts as v
from unisample.port.catalog import canonical, catalog, framework_of
from unisample.port.job import PortJob
from unisample.port.names import Binding
from unisample.port.rewrite import verbatim
from unisample.port.rules import init_verdicts as iv
from unisample.port.rules.builders import LATE, call, is_random
from unisample.port.rules.layers import with_new_name
from unisample.port.rules.mindspore_init import is_compiled
from unisample.port.rules.tensors import is_parameter, without_data
from unisample.port.rules.torch_init import as_filled, in_place
from unisample.tables.calls import has_star_args

# Each method's function in unisample.init, and the new names of the keywords that it may have.
_METHODS = {
    "normal_": ("normal_", {"mean": "mean", "std": "std", "generator": "generator"}),
    "uniform_": ("uniform_", {"to": "b", "generator": "generator"}),
    "fill_": ("constant_", {"value": "val"}),
    "zero_": ("zeros_", {}),
}
_TIMM = re.compile(r"timm\.(models\.)?layers\.(weight_init\.)?(trunc_normal_|lecun_normal_)")
_IN_LAYERS = ("weight_init", "bias_init", "gamma_init", "beta_init", "embedding_table")
_TORCH_SEEDS = re.compile(
    r"torch\.manual_seed|(pytorch_)?lightning\b.*\.seed_everything"
    r"|(transformers(\.trainer_utils)?|accelerate\.utils)\.set_seed"
)
_ALSO_SEED = "unisample.init.also_seed"
_FOLLOW = "unisample.init.follow"
# Whose global generator each package's initializers draw from.
_GENERATORS = {"torch": "torch", "timm": "torch", "mindspore": "numpy"}


def port_init_forms(job: PortJob) -> None:
    for ref in job.references.values():
        if (found := _TIMM.fullmatch(ref.name)) and not (ref.ambiguity or ref.is_alias):
            job.replace(ref, ref.node, f"unisample.init.{found[3]}")
            job.decide(ref.node, ref.name, in_place(job, ref, iv.OWN_STREAM))
    torch = _global_imports(job, "torch") if job.to != "torch" else []
    for node in job.names.parents:
        if isinstance(node, ast.Call):
            _strings(job, node)
            if torch:
                _method(job, node, torch)


def follow_seeds(job: PortJob) -> None:
    """Have each seed call reach `unisample.init`. Call it after the dialects have taken theirs."""
    for node in job.names.parents:
        if isinstance(node, ast.Call):
            _seed(job, node)
    _follow_generator(job)


def _follow_generator(job: PortJob) -> None:
    """For a program that seeds in a way that the port cannot see, or not at all."""
    calls = (node for node in job.names.parents if isinstance(node, ast.Call))
    if any(job.names.meanings(one.func) == {_FOLLOW} for one in calls):
        return
    imports = (*job.names.bindings, *job.names.stars)
    for api, verdict in job.verdicts.values():
        package = api.partition(".")[0]
        draws = verdict in (iv.OWN_STREAM, iv.OBJECT, iv.OLD_TENSOR) or verdict.code == "renamed"
        if draws and package in _GENERATORS:
            sources = [one for one in imports if f"{one.imported}.".startswith(f"{package}.")]
            name = job.rewrite.imports.spell(_FOLLOW, sources)
            job.rewrite.imports.add_statement(f'{name}("{_GENERATORS[package]}")', sources)


def _method(job: PortJob, old: ast.Call, sources: list[Binding]) -> None:
    """`layer.weight.data.normal_()` and its like."""
    if not isinstance(old.func, ast.Attribute) or old.func.attr not in _METHODS:
        return
    name, keywords = _METHODS[old.func.attr]
    tensor = whole = old.func.value
    while isinstance(whole := without_data(whole), ast.Subscript):
        whole = whole.value
    is_plain = not has_star_args(old) and all(one.arg in keywords for one in old.keywords)
    in_forward = any(getattr(one, "name", "") == "forward" for one in job.names.ancestors(old))
    if not is_parameter(job, whole) or not is_plain or in_forward:
        return
    new = call(f"unisample.init.{name}", *map(verbatim, [as_filled(job, tensor, old), *old.args]))
    new.keywords = [ast.keyword(keywords[str(k.arg)], verbatim(k.value)) for k in old.keywords]
    job.rewrite.replace(old, new, sources)
    verdict = iv.OWN_STREAM if "generator" in keywords else v.SAME
    job.decide(old, f"torch.Tensor.{old.func.attr}", with_new_name(job, tensor, verdict))


def _strings(job: PortJob, old: ast.Call) -> None:
    """`weight_init="normal"` in one of MindSpore's layers."""
    ref = job.called(old)
    if ref is None or not ref.name.startswith("mindspore.nn.") or is_compiled(job, old):
        return
    for keyword in old.keywords:
        name = keyword.value.value if isinstance(keyword.value, ast.Constant) else None
        api = catalog().strings.get(str(name).lower())
        if keyword.arg in _IN_LAYERS and api is not None and is_random(api):
            job.replace(ref, keyword.value, call(LATE + api.short))
            job.decide(keyword.value, api.name, iv.OBJECT)


def _seed(job: PortJob, old: ast.Call) -> None:
    meanings = job.names.meanings(old.func)
    name = canonical(meanings.pop() or "") if len(meanings) == 1 else ""
    source = (
        "torch" if _TORCH_SEEDS.fullmatch(name) else "mindspore" * (name == "mindspore.set_seed")
    )
    if source in ("", job.to) or job.references.get(old.func) in job.handled:
        return
    match [*old.args, *(keyword.value for keyword in old.keywords if keyword.arg == "seed")]:
        case [ast.Call(function), *_] if job.names.meanings(function) == {_ALSO_SEED}:
            pass
        case [seed, *_] if not isinstance(seed, ast.Starred):
            parts = {part: verbatim(part) for part in (*old.args, *(k.value for k in old.keywords))}
            parts[seed] = call(_ALSO_SEED, parts[seed])
            keywords = [ast.keyword(keyword.arg, parts[keyword.value]) for keyword in old.keywords]
            new = ast.Call(verbatim(old.func), [parts[part] for part in old.args], keywords)
            job.rewrite.replace(old, new, job.imports_of(old.func))
            job.decide(old, name, iv.SEEDS_WEIGHTS)


def _global_imports(job: PortJob, framework: str) -> list[Binding]:
    """The module's imports of a framework, outside any function or class."""
    scopes = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return [
        binding
        for binding in job.names.bindings
        if framework_of(binding.imported) == framework
        and not any(isinstance(one, scopes) for one in job.names.ancestors(binding.node))
    ]
