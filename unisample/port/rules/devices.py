"""Calls of `torch.cuda` that ported data code does not need, and that would keep torch loaded."""

import ast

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
