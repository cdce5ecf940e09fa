"""Data code's use of a GPU: calls that it does not need are dropped, and others are flagged."""

import ast
import re

from unisample.port import verdicts as v
from unisample.port.data_code import DataCode
from unisample.port.job import PortJob, Reference
from unisample.port.kinds import kind_of


def drop_device_calls(job: PortJob) -> None:
    for ref in list(job.references.values()):
        if ref.call is not None and job.is_foreign(ref.name) and not ref.ambiguity:
            if ref.name == "torch.manual_seed":
                _drop_device_seeds(job, ref.call)
            elif ref.name == "torch.utils.data.DataLoader":
                _stop_pinning(job, ref, ref.call)


def _drop_device_seeds(job: PortJob, call: ast.Call) -> None:
    """`torch.cuda.manual_seed_all(s)` after `manual_seed(s)`, which seeds every device itself."""
    statement = job.names.statement(call)
    block = job.names.blocks[statement]
    for following in block[block.index(statement) + 1 :]:
        seed = job.called(following.value) if isinstance(following, ast.Expr) else None
        if not (seed and seed.call and seed.name.startswith("torch.cuda.manual_seed")):
            break
        has_calls = any(isinstance(node, ast.Call) for a in call.args for node in ast.walk(a))
        if not has_calls and [*map(ast.dump, seed.call.args)] == [*map(ast.dump, call.args)]:
            del job.references[seed.node]
            job.rewrite.remove(following)


def _stop_pinning(job: PortJob, ref: Reference, call: ast.Call) -> None:
    """`pin_memory=torch.cuda.is_available()`. Only torch's tensors are pinned."""
    for keyword in call.keywords:
        asked = job.called(keyword.value)
        if keyword.arg == "pin_memory" and asked and kind_of(asked.name) == "device":
            del job.references[asked.node]
            job.replace(ref, keyword.value, ast.Constant(False))


def flag_gpu_calls(job: PortJob, code: DataCode) -> None:
    """For the calls of a dataset or its like that are ported and may ask for a GPU."""
    if not any(job.is_foreign(ref.name) and ref.name.startswith("torch") for ref in job.handled):
        return
    for call in job.names.parents:
        if isinstance(call, ast.Call) and code.in_definition(call) and call not in code.relaying:
            _flag_gpu_call(job, call)


def _flag_gpu_call(job: PortJob, call: ast.Call) -> None:
    given = [*call.args, *(keyword.value for keyword in call.keywords)]
    first = ast.unparse(given[0]) if given else ""
    around = job.names.ancestors(call)
    tests = [one.test for one in around if isinstance(one, ast.If | ast.IfExp)]
    if any("cuda.is_available()" in ast.unparse(part) for part in (*given, *tests)):
        return
    if (ref := job.called(call)) is not None:
        if ref.name == "torch.device" and ref in job.handled and first != "'cpu'":
            job.decide(ref.node, ref.name, v.ON_GPU)
    elif isinstance(call.func, ast.Attribute):
        method = call.func.attr
        if method == "type" and first.startswith("'torch.cuda."):
            job.decide(call, "torch.Tensor.type", v.ON_GPU)
        elif not tests and (method == "cuda" or (method == "to" and re.match("f?'cuda", first))):
            job.decide(call, f"torch.Tensor.{method}", v.STAYS_ON_CPU)
