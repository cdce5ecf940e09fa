"""Datasets, samplers, loaders and seeds: they go to the dialects, which keep their arguments."""

import ast
import functools
import importlib
from typing import Any

from unisample.port import verdicts as v
from unisample.port.catalog import Api, catalog
from unisample.port.job import PortJob, Reference
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args
from unisample.tables.expressions import is_none

# Where each dialect's names live in the source, if not in its data package.
_SOURCE_MODULES = {
    "torch": dict.fromkeys(
        ("Generator", "default_generator", "manual_seed", "initial_seed"), "torch"
    )
    | dict.fromkeys(("randperm", "randint", "multinomial"), ""),  # see random_ops.py
    "mindspore": {"set_seed": "mindspore"},
}
_PACKAGES = {"torch": "torch.utils.data", "mindspore": "mindspore.dataset"}
SOURCES = ("mindspore.dataset.GeneratorDataset", "mindspore.dataset.NumpySlicesDataset")
SEEDS = ("torch.manual_seed", "mindspore.set_seed", "mindspore.dataset.config.set_seed")

_SHUFFLERS = ("RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler", "random_split")
_ENDS_CHAIN = ("create_", "get_", "output_", "num_", "split", "reset", "use_", "add_", "set_")
"""Prefixes of the dataset methods that do not return one dataset."""


@functools.cache
def dialect_names() -> dict[str, tuple[str, str]]:
    """Each source name that a dialect has, with that dialect and its name there."""
    found = {}
    for dialect, package in _PACKAGES.items():
        for name in _dialect(dialect).__all__:
            if home := _SOURCE_MODULES[dialect].get(name, package):
                found[f"{home}.{name}"] = dialect, name
    for name in dir(_dialect("mindspore").config):
        if name.startswith(("set_", "get_")):
            found[f"mindspore.dataset.config.{name}"] = "mindspore", f"config.{name}"
    for api in catalog().apis.values():
        if api.column == "mindspore_dataloader":
            found[api.name] = "torch", api.short
    return found


def dialect_module(dialect: str, to: str) -> str:
    return f"unisample.dialects.{dialect}" + ("" if dialect == to else f".on_{to}")


def dialect_location(name: str, to: str) -> tuple[str, str]:
    """The module that takes over a source name, and its name there."""
    dialect, inner = dialect_names()[name]
    return dialect_module(dialect, to), inner


def verdict_for(job: PortJob, ref: Reference) -> Verdict | None:
    """The verdict on a use of a name that a dialect takes over."""
    parent = job.names.parents[ref.node]
    if ref.name == "mindspore.dataset.config" and isinstance(parent, ast.Attribute):
        return v.OPTION.because(f"The dialect's config has no {parent.attr}.")
    if ref.call is None:
        return None
    if ref.name in SOURCES:
        _check_methods(job, ref.call)
    if ref.name == "torch.Generator":
        devices = [*ref.call.args, *(keyword.value for keyword in ref.call.keywords)]
        on_cpu = all(ast.unparse(device) == "'cpu'" for device in devices)
        return None if on_cpu else v.OPTION.because("A dialect's Generator is on the CPU only.")
    if ref.api is None:
        return None
    if ref.name in SEEDS:
        return v.SEEDS
    given = _given(ref.api, ref.call)
    if isinstance(given, Verdict):
        return given
    rules = {"torch": _torch, "mindspore": _mindspore, "mindspore_dataloader": _newer_mindspore}
    return rules[ref.api.column](ref.api, given, has_star_args(ref.call))


def may_shuffle(api: Api, given: Values, star_args: bool) -> bool:
    if api.short != "DataLoader":
        return api.short in _SHUFFLERS
    ordered = given.keys() & {"sampler", "batch_sampler"}
    return not ordered and (_may_be_true(given["shuffle"]) if "shuffle" in given else star_args)


def _given(api: Api, call: ast.Call) -> Values | Verdict:
    """The arguments that are written out and not None, or the verdict on an invalid call."""
    try:
        given = (
            {k.arg: k.value for k in call.keywords if k.arg}
            if has_star_args(call)
            else api.bind(call)
        )
    except ValueError as error:
        return v.OPTION.because(f"{error}.")
    return {name: value for name, value in given.items() if not is_none(value)}


def _may_be_true(node: ast.expr) -> bool:
    return not isinstance(node, ast.Constant) or bool(node.value)


def _torch(api: Api, given: Values, star_args: bool) -> Verdict:
    shared = may_shuffle(api, given, star_args) and "generator" not in given
    return v.GLOBAL_ORDER if shared else v.SAME


def _newer_mindspore(api: Api, given: Values, star_args: bool) -> Verdict:
    if "generator" in given:
        return v.GENERATOR.because(
            "A NumPy generator does not carry over.", "Pass the dialect's Generator, seeded."
        )
    shuffles = may_shuffle(api, given, star_args) or api.short == "DistributedSampler"
    return v.OTHER_ORDER if shuffles else v.SAME


def _mindspore(api: Api, given: Values, star_args: bool) -> Verdict:
    if api.short == "PKSampler":
        return v.OPTION.because(
            "PKSampler works only with MindSpore's built-in readers.",
            "Use unisample.PKSampler with a Loader.",
        )
    if "schema" in given and "column_names" not in given:
        return v.OPTION.because("The dialect reads no schema.", "Pass column_names.")
    extra = {ast.literal_eval(key) for key in getattr(given.get("**kwargs"), "keys", ())}
    for name in sorted((extra | given.keys()) & {"callbacks", "column_order", "pad_info"}):
        return v.OPTION.because(f"The dialect's {api.short} has no {name}.")
    if api.short == "WeightedRandomSampler":
        return _mended(api, "seeded-epochs", "The dialect draws anew after the first.")
    if "offset" in given and ast.unparse(given["offset"]) != "-1":
        return _mended(api, "negative-offset", "The dialect loses and repeats none.")
    if api.short == "split":
        return _mended(api, "leak", "The dialect's parts never do.")
    if {"sampler", "num_shards"} <= given.keys():
        return v.OPTION.because(
            "MindSpore ignores num_shards beside a home-made sampler, and the dialect shards.",
            "If the sampler is one rank's share already, take out num_shards and shard_id.",
        )
    if "num_parallel_workers" in given and api.short in ("GeneratorDataset", "map"):
        return v.SAME.because(
            "It gives the same rows. Random augmentations on workers draw other values."
        )
    return v.SAME


def _mended(api: Api, case_id: str, instead: str) -> Verdict:
    summary = next(c.summary for table in api.tables for c in table.cases if c.id == case_id)
    return v.MENDED.because(f"{summary} {instead}")


def _check_methods(job: PortJob, dataset: ast.AST) -> None:
    """Follow a dataset through its methods and the names that it is given in this module."""
    pending, seen = [dataset], job.followed
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if node in job.names.assigned:
            pending += [use for binding in job.names.assigned[node] for use in binding.uses]
        elif found := job.method_on(node):
            name, call = found
            full = f"mindspore.dataset.Dataset.{name}"
            if not hasattr(_dialect("mindspore").Dataset, name):
                job.decide(call, full, v.OPTION.because(f"The dialect's datasets have no {name}."))
            elif api := catalog().apis.get(full):
                given = _given(api, call)
                verdict = given if isinstance(given, Verdict) else _mindspore(api, given, False)
                job.decide(call, full, verdict)
            if not name.startswith(_ENDS_CHAIN):
                pending.append(call)
            elif name == "split":
                parts = map(job.names.made_by.get, ast.walk(job.names.statement(call)))
                pending += [use for binding in parts if binding for use in binding.uses]


def _dialect(dialect: str) -> Any:
    return importlib.import_module(f"unisample.dialects.{dialect}")
