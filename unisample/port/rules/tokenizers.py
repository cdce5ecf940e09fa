"""Hugging Face's tokenizers and processors, where data code asks them for torch's tensors."""

import ast
import re

from unisample.port import verdicts as v
from unisample.port.data_code import DataCode
from unisample.port.job import PortJob
from unisample.port.rewrite import verbatim
from unisample.port.rules.holders import Holders
from unisample.tables.expressions import parse

_CONVERT = "unisample.dialects.torch.tensors.default_convert"
# These keep the keyword for a later call, whose result cannot be converted here.
_KEEPERS = re.compile(r"(.*\.)?([A-Z]\w*|dict|partial|update|from_pretrained)")


def port_tokenizer_calls(job: PortJob, code: DataCode) -> None:
    """`return_tensors="pt"` becomes `"np"`, and the arrays become the dialect's tensors."""
    imports = [binding for binding in job.names.bindings if isinstance(binding.node, ast.alias)]
    holders = Holders(job, code)
    for node, call in job.names.parents.items() if job.to != "torch" and imports else ():
        match node, call:
            case ast.keyword("return_tensors", ast.Constant("pt")), ast.Call(function, args, named):
                is_direct = not _KEEPERS.fullmatch(ast.unparse(function))
                if is_direct and call in code.feeding and not holders.of_tensors(call):
                    keywords = [
                        ast.keyword(k.arg, ast.Constant("np") if k is node else verbatim(k.value))
                        for k in named
                    ]
                    arrays = ast.Call(verbatim(function), [*map(verbatim, args)], keywords)
                    job.rewrite.replace(call, ast.Call(parse(_CONVERT), [arrays], []), imports)
                    job.decide(call, "return_tensors", v.SAME)
