"""The calls whose floats may be rounded otherwise than torch rounds them."""

import ast
import re

from unisample.port.job import PortJob, Reference

_FUNCTIONS = {
    *("sum", "mean", "std", "var", "norm", "prod", "cumsum", "cumprod", "softmax", "normalize"),
    *("matmul", "mm", "bmm", "dot", "einsum", "cdist", "interpolate", "linspace", "pow", "rsqrt"),
    *("exp", "expm1", "log", "log1p", "log2", "log10", "sigmoid", "tanh"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "randn", "randn_like", "normal"),
    *("mv", "inverse", "inv", "cross", "hann_window", "stft"),
}
_ALWAYS = re.compile(r"GaussianBlur|gaussian_blur")
_ON_TENSORS = re.compile(
    r"(?i).*(resize|shortest|rotat|affine|perspective|jitter|adjust|grayscale|autocontrast|augment).*"
)
_TAKE_PIL = ("torchvision.transforms.ToTensor", "torchvision.transforms.PILToTensor")


def may_round(job: PortJob, ref: Reference) -> bool:
    short = ref.name.rpartition(".")[2]
    if not ref.name.startswith("torchvision.transforms."):
        return ref.name.startswith("torch.") and short in _FUNCTIONS
    if _ALWAYS.fullmatch(short):
        return True
    return _ON_TENSORS.fullmatch(short) is not None and not _gets_pil(job, ref)


def _gets_pil(job: PortJob, ref: Reference) -> bool:
    """Whether it stands in a list of steps, before the first that makes a tensor."""
    inside: list[ast.AST] = [ref.node]
    for node in job.names.ancestors(ref.node):
        if isinstance(node, ast.List | ast.Tuple):
            for step in node.elts:
                if (called := job.called(step)) and called.name in _TAKE_PIL:
                    return any(earlier in inside for earlier in node.elts[: node.elts.index(step)])
        inside.append(node)
    return False
