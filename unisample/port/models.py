"""The classes and functions at which data code ends."""

import ast
import re

from unisample.port.counterparts import counterpart
from unisample.port.job import PortJob
from unisample.port.kinds import kind_of
from unisample.port.names import FUNCTIONS

_SETS_UP = re.compile(
    r"torch\.(utils\.tensorboard|backends|cuda\.set_device|distributed\.init_process_group)\b"
)


def find_models(job: PortJob) -> set[ast.AST]:
    """Those that make or hold a layer, an optimizer or the like.

    So is a function that sets up the run and returns its options: data code needs only those.
    """
    models: set[ast.AST] = set()
    for ref in job.references.values():
        if kind_of(ref.name) in ("model", "init") and not counterpart(ref.name, job.to):
            around = job.names.ancestors(ref.node)
            models.update(node for node in around if isinstance(node, (*FUNCTIONS, ast.ClassDef)))
        elif _SETS_UP.match(ref.name):
            models.update(filter(_returns, job.names.ancestors(ref.node)))
    pending = list(models)
    while pending:
        held = pending.pop()
        for use in job.names.made_by[held].uses:
            *_, holder, _ = use, *job.names.ancestors(use)
            builds = is_layer(job, held) and isinstance(holder, FUNCTIONS)
            if holder not in models and (builds or is_layer(job, holder)):
                models.add(holder)
                pending.append(holder)
    return models


def _returns(node: ast.AST) -> bool:
    results = (one.value for one in ast.walk(node) if isinstance(one, ast.Return))
    return isinstance(node, FUNCTIONS) and any(results)


def is_layer(job: PortJob, definition: ast.AST) -> bool:
    bases = map(job.references.get, getattr(definition, "bases", ()))
    return any(base and base.name.endswith((".Module", ".Cell")) for base in bases)
