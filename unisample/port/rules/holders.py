"""Unported code that takes none of the dialects' tensors or transforms."""

import ast
import re
from collections.abc import Iterator

from unisample.port.counterparts import Counterpart, counterpart
from unisample.port.data_code import DataCode
from unisample.port.flow import Uses
from unisample.port.job import PortJob, Reference

V2 = "torchvision.transforms.v2."

_OF_LAYERS = re.compile(r"torch\.(nn\.(Sequential|Module(List|Dict))|jit\.(script|trace)|compile)")
_OF_TENSORS = re.compile(
    r"torch\.(nn\.((parameter\.)?Parameter|\w+\.from_pretrained)|(autograd|optim|jit|onnx)\.\w+|save)"
    r"|einops\.\w+"
)
_NO_TENSORS = re.compile(
    r"torch\.(Generator|is_tensor|numel|equal|save|cuda\.\w+)|torchvision\.\w+"
)
_OF_NUMBERS = ("torch.tensor", "torch.as_tensor")
_LAYER_METHODS = ("to", "cuda", "cpu", "eval", "train")
_STORING = ("register_buffer", "load_state_dict")
_GRADIENTS = ("requires_grad_", "backward", "retain_grad", "register_hook")


def is_trainer(ref: Reference) -> bool:
    return re.fullmatch(r"transformers\.\w*Trainer", ref.name) is not None


class Holders:
    def __init__(self, job: PortJob, code: DataCode) -> None:
        self._job, self._code, self._flow = job, code, job.flow
        self._trainer = next(filter(is_trainer, job.references.values()), None)

    def of(self, ref: Reference, call: ast.Call, new: Counterpart) -> str | None:
        """The name of such code that the result of a call reaches."""
        if ref.name == "mindspore.Tensor":  # no layer or operator takes the dialect's
            takers = (one.func for one in self._flow.uses(call).calls if one not in self._code)
            return next(map(ast.unparse, filter(self._may_be_layer, takers)), None)
        if new.kind not in ("tensor", "transform") or not ref.name.startswith("torch"):
            return None
        if _NO_TENSORS.fullmatch(ref.name):
            return None
        if self._trainer:
            return self._trainer.name
        if self._job.options.has_tv_tensors and ref.name.startswith(V2):
            return "torchvision.tv_tensors"
        uses = self._flow.uses(call)
        is_layer = new.kind == "transform" and isinstance(new.load(), type)
        found = list(self._of_layer(uses)) if is_layer else []
        if self._job.to != "torch":  # there, transforms give torch's tensors
            tensors = [uses, *map(self._flow.uses, uses.results)]
            found += [name for one in tensors for name in self._of_tensor(one)]
        return found[0] if found else None

    def of_tensors(self, call: ast.AST) -> str | None:
        """The same for another library's call that makes tensors."""
        if self._trainer:
            return self._trainer.name
        return next(self._of_tensor(self._flow.uses(call)), None)

    def _may_be_layer(self, called: ast.expr) -> bool:
        """Whether what is called is an object that a call has made."""
        made = [called, *self._job.names.values(called)]
        return any(isinstance(value, ast.Call) for value in made)

    def _of_layer(self, uses: Uses) -> Iterator[str]:
        yield from self._calls(uses, _OF_LAYERS)
        yield from (f"Module.{one.attr}" for one in uses.methods if one.attr in _LAYER_METHODS)

    def _of_tensor(self, uses: Uses) -> Iterator[str]:
        yield from self._calls(uses, _OF_TENSORS)
        for call in uses.calls:
            if (method_name := getattr(call.func, "attr", "")) in _STORING:
                yield method_name
        for call in uses.nested:
            if (called := self._job.called(call)) and called.name in _OF_NUMBERS:
                yield from () if call in self._code else [called.name]
        for method in uses.methods:
            if method.attr in _GRADIENTS or isinstance(method.ctx, ast.Store):
                yield method.attr

    def _calls(self, uses: Uses, pattern: re.Pattern[str]) -> Iterator[str]:
        calls = (call for call in uses.calls if not self._goes_to_dialect(call))
        names = (name for call in calls for name in self._job.names.meanings(call.func))
        return (name for name in sorted(filter(None, names)) if pattern.fullmatch(name))

    def _goes_to_dialect(self, call: ast.Call) -> bool:
        """If it is refused after all, `Selection` keeps what it takes."""
        called = self._job.called(call)
        return call in self._code and bool(called and counterpart(called.name, self._job.to))
