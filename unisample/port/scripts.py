"""Scripts with no model and no other library, which are data code as a whole."""

import ast
import re
import sys
from collections.abc import Iterator

from unisample.port.counterparts import counterpart
from unisample.port.job import PortJob
from unisample.port.kinds import kind_of
from unisample.port.links import import_path

# Packages that do nothing with a tensor that the dialect's could not bear.
_PLAIN_PACKAGES = {*sys.stdlib_module_names, "numpy", "PIL", "unisample"}
_OUR_INIT = re.compile(r"unisample\.(init|dialects\.late_init)\b")


def is_plain_script(job: PortJob) -> bool:
    """Whether nothing here could take a tensor that the dialect's cannot stand in for."""
    for binding in (*job.names.bindings, *job.names.stars):
        if isinstance(binding.node, ast.alias) and not job.is_foreign(binding.imported):
            path = import_path(job.names, binding)
            is_plain = path.partition(".")[0] in (*_PLAIN_PACKAGES, job.to)
            if not is_plain or _OUR_INIT.match(path):
                return False
    return all(
        (ref.api or counterpart(ref.name, job.to)) and kind_of(ref.name) not in ("model", "init")
        for ref in job.references.values()
    )


def script_code(job: PortJob) -> Iterator[ast.AST]:
    """What to port of such a script. Of MindSpore's tensor code, that is its random draws."""
    references = job.references.values()
    if any(r.name.startswith("torch.") and job.is_foreign(r.name) for r in references):
        yield from job.names.tree.body
    yield from (r.call for r in references if r.call and r.name.startswith("mindspore.ops."))
