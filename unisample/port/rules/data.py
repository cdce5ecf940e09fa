"""Datasets, samplers, loaders and seeds: they go to the dialects, which keep their arguments."""

import ast
import re

from unisample.dialects.mindspore import Dataset
from unisample.port import verdicts as v
from unisample.port.catalog import Api, catalog
from unisample.port.counterparts import Counterpart
from unisample.port.job import PortJob, Reference
from unisample.port.rules.rounding import may_round
from unisample.port.verdicts import Verdict
from unisample.tables.calls import Values, has_star_args
from unisample.tables.expressions import is_none

SEEDS = ("torch.manual_seed", "mindspore.set_seed", "mindspore.dataset.config.set_seed")

_SHUFFLERS = ("RandomSampler", "SubsetRandomSampler", "WeightedRandomSampler", "random_split")
_DRAWS = re.compile(
    r"rand\w*|bernoulli|multinomial|normal|Rand\w+|\w*Augment\w*|ColorJitter|GaussianBlur"
)
_ENDS_CHAIN = ("create_", "get_", "output_", "num_", "split", "reset", "use_", "add_", "set_")
"""Prefixes of the dataset methods that do not return one dataset."""


def verdict_for(job: PortJob, ref: Reference, new: Counterpart) -> Verdict | None:
    """The verdict on a use of a name that a dialect takes over. None: it is no call."""
    if ref.call is None:
        return None
    if re.fullmatch(r"mindspore\.dataset\.\w+Dataset", ref.name):
        _check_methods(job, ref.call)
    if ref.name in SEEDS:
        return v.SEEDS
    if ref.name == "torch.cuda.is_available":
        return v.NO_GPU
    verdict = _by_dialect(job, ref, ref.call, new)
    if verdict is None and ref.api is not None:
        given = _given(ref.api, ref.call)
        if isinstance(given, Verdict):
            return given
        rule = _BY_COLUMN[ref.api.column]
        verdict = rule(ref.api, given, has_star_args(ref.call))
    # The dialect for torch shares torch's global generator and process group with the model.
    is_shared = verdict is not None and verdict.code in ("global-generator", "process-group")
    verdict = v.SAME if is_shared and job.to == "torch" else verdict
    return v.ROUNDING if verdict == v.SAME and may_round(job, ref) else verdict


def _by_dialect(job: PortJob, ref: Reference, call: ast.Call, new: Counterpart) -> Verdict | None:
    """The verdict on a call whose arguments need no table."""
    short = ref.name.rpartition(".")[2]
    if new.kind == "seed" or short == "Generator":
        return None
    if ref.name.startswith("mindspore."):
        if new.kind == "transform" and short in new.other_values():
            return v.OTHER_VALUES._replace(remedy="Nothing to do.")
        return None if new.kind == "loading" and ref.api else v.SAME
    if new.kind == "loading" and ref.name.startswith("torch."):
        return None
    given = any(keyword.arg == "generator" for keyword in call.keywords)
    return v.GLOBAL_VALUES if _DRAWS.fullmatch(short) and not given else v.SAME


def may_shuffle(api: Api, given: Values, star_args: bool) -> bool:
    if api.short != "DataLoader":
        return api.short in _SHUFFLERS
    if "shuffle" in given:  # beside a sampler that may be None
        return _may_be_true(given["shuffle"])
    return star_args and given.keys().isdisjoint(("sampler", "batch_sampler"))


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
    if api.short == "DistributedSampler" and not {"num_replicas", "rank"} <= given.keys():
        return v.RANKS
    if "generator" in given:
        return v.SAME
    if may_shuffle(api, given, star_args):
        return v.GLOBAL_ORDER
    has_workers = _may_be_true(given["num_workers"]) if "num_workers" in given else star_args
    return v.WORKER_SEEDS if api.short == "DataLoader" and has_workers else v.SAME


def _newer_mindspore(api: Api, given: Values, star_args: bool) -> Verdict:
    if "generator" in given:
        return v.GENERATOR.because(
            "A NumPy generator does not carry over.", "Pass the dialect's Generator, seeded."
        )
    shuffles = may_shuffle(api, given, star_args) or api.short == "DistributedSampler"
    return v.OTHER_ORDER if shuffles else v.SAME


def _mindspore(api: Api, given: Values, star_args: bool) -> Verdict:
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
    if api.short == "GeneratorDataset" and {"sampler", "num_shards"} <= given.keys():
        return v.OPTION.because(
            "MindSpore ignores num_shards beside a home-made sampler, and the dialect shards.",
            "If the sampler is one rank's share already, take out num_shards and shard_id.",
        )
    calls_back = api.short in ("GeneratorDataset", "map") or "per_batch_map" in {*extra, *given}
    workers = ast.unparse(given.get("num_parallel_workers", ast.Constant(1)))
    return v.WORKER_DRAWS if calls_back and workers != "1" else v.SAME


_BY_COLUMN = {"torch": _torch, "mindspore": _mindspore, "mindspore_dataloader": _newer_mindspore}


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
            if not hasattr(Dataset, name):
                job.decide(call, full, v.OPTION.because(f"The dialect's datasets have no {name}."))
            elif api := catalog().apis.get(full):
                job.decide(call, full, _step_verdict(job, api, call))
            if not name.startswith(_ENDS_CHAIN):
                pending.append(call)
            elif name == "split":
                parts = map(job.names.made_by.get, ast.walk(job.names.statement(call)))
                pending += [use for binding in parts if binding for use in binding.uses]


def check_other_steps(job: PortJob) -> None:
    """`map` and `batch` on a dataset that a function gave, which their keywords show them to be."""
    for call in job.names.parents:
        match call:
            case ast.Call(ast.Attribute(_, "map" | "batch" as name), _, keywords):
                is_step = any(one.arg == "num_parallel_workers" for one in keywords)
                if is_step and call not in job.verdicts:
                    api = catalog().apis[f"mindspore.dataset.Dataset.{name}"]
                    if (verdict := _step_verdict(job, api, call)) != v.SAME:
                        job.decide(call, api.name, verdict)


def _step_verdict(job: PortJob, api: Api, call: ast.Call) -> Verdict:
    given = _given(api, call)
    if isinstance(given, Verdict):
        return given
    verdict = _mindspore(api, given, False)
    if verdict == v.WORKER_DRAWS and _only_operators(job, given.get("operations")):
        return v.SAME
    return verdict


def _only_operators(job: PortJob, steps: ast.expr | None) -> bool:
    """Whether a map's steps are plainly MindSpore's own, each of which has its own verdict."""
    pending, seen = [steps], set()
    while pending:
        if (node := pending.pop()) in seen:
            continue
        seen.add(node)
        if isinstance(node, ast.List | ast.Tuple):
            pending += node.elts
        elif isinstance(node, ast.BinOp):
            pending += [node.left, node.right]
        elif values := job.names.values(node):
            pending += values
        elif job.called(node) is None:
            return False
    return True
