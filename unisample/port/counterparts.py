"""Where each of a source framework's data names lives in the dialects.

The dialects' own `__all__` and signatures decide, so the porter cannot promise what they lack.
"""

import ast
import functools
import importlib
import inspect
from typing import Any, Literal, NamedTuple

from unisample.port.catalog import catalog

Kind = Literal["loading", "transform", "seed", "tensor", "rank"]

_TENSORS = "unisample.dialects.torch.tensors"
_MINDSPORE = "unisample.dialects.mindspore"
_TORCH_SEEDS = {"default_generator", "manual_seed", "initial_seed"}
_TORCH_DRAWS = {"Generator", "randperm", "randint", "multinomial"}


class _Home(NamedTuple):
    """A source module, and the module that has its names."""

    kind: Kind
    module: str
    """`{torch}`, `{torchvision}` and `{mindspore}` are that dialect, for the target."""
    member: str = ""
    """The attribute of `module` that has the names, where it is no module itself."""


_HOMES = {
    "torch": _Home("tensor", _TENSORS),
    "torch.nn": _Home("tensor", _TENSORS, "nn"),
    "torch.nn.functional": _Home("tensor", _TENSORS, "functional"),
    "torch.nn.utils.rnn": _Home("tensor", _TENSORS),
    "torch.autograd": _Home("tensor", _TENSORS, "autograd"),
    "torch.linalg": _Home("tensor", _TENSORS, "linalg"),
    "torch.cuda": _Home("tensor", _TENSORS, "cuda"),
    "torch.distributed": _Home("rank", "{torch}", "distributed"),
    "torch.utils.data": _Home("loading", "{torch}"),
    "torchvision": _Home("tensor", "{torchvision}"),
    "torchvision.ops": _Home("tensor", "{torchvision}.ops"),
    "torchvision.datasets": _Home("loading", "{torchvision}.datasets"),
    "torchvision.datasets.folder": _Home("loading", "{torchvision}.datasets.folder"),
    "torchvision.datasets.utils": _Home("loading", "{torchvision}.datasets.utils"),
    **{
        f"torchvision.{module}": _Home("transform", f"{{torchvision}}.{module}")
        for module in (
            "io",
            "transforms",
            "transforms.functional",
            "transforms.v2",
            "transforms.v2.functional",
        )
    },
    "mindspore": _Home("tensor", f"{_MINDSPORE}.tensors"),
    "mindspore.dtype": _Home("tensor", f"{_MINDSPORE}.dtype"),
    "mindspore.communication": _Home("rank", "{mindspore}", "communication"),
    "mindspore.dataset": _Home("loading", "{mindspore}"),
    "mindspore.dataset.config": _Home("loading", "{mindspore}", "config"),
    **{
        f"mindspore.dataset.{module}": _Home("transform", f"{_MINDSPORE}.{module}")
        for module in (
            "text",
            "transforms",
            "transforms.py_transforms",
            "vision",
            "vision.c_transforms",
            "vision.py_transforms",
        )
    },
}


class Counterpart(NamedTuple):
    kind: Kind
    module: str
    name: str
    """Its dotted name in `module`."""

    @property
    def full(self) -> str:
        return f"{self.module}.{self.name}"

    def load(self) -> Any:
        return functools.reduce(getattr, self.name.split("."), _imported(self.module))

    def other_values(self) -> frozenset[str]:
        """The random operators of its module whose values are not the original's."""
        return frozenset(getattr(_imported(self.module), "OTHER_VALUES", ()))

    def refusal(self, call: ast.Call) -> str:
        """Why it cannot take the arguments that a call writes out, if it cannot."""
        function = self.load()
        if not callable(function):
            return "It cannot be called."
        positional = [None for argument in call.args if not isinstance(argument, ast.Starred)]
        named = dict.fromkeys(keyword.arg for keyword in call.keywords if keyword.arg)
        try:
            inspect.signature(function).bind_partial(*positional, **named)
        except TypeError as error:
            return f"The dialect's {self.name} cannot take these arguments: {error}."
        return ""


def dialect_module(dialect: str, to: str) -> str:
    own = "torch" if dialect == "torchvision" else dialect
    return f"unisample.dialects.{dialect}" + ("" if own == to else f".on_{to}")


@functools.lru_cache(maxsize=4096)
def counterpart(name: str, to: str) -> Counterpart | None:
    """What takes the place of a function, class or constant, given by its canonical name.

    >>> counterpart("torch.utils.data.Subset", "jax").full
    'unisample.dialects.torch.on_jax.Subset'
    """
    source, _, last = name.rpartition(".")
    api = catalog().apis.get(name)
    if api is not None and api.column == "mindspore_dataloader":
        return Counterpart("loading", dialect_module("torch", to), last)
    if name == "mindspore.set_seed":
        return Counterpart("seed", dialect_module("mindspore", to), last)
    if source == "torch" and last in {*_TORCH_SEEDS, "Generator"}:
        kind: Kind = "seed" if last in _TORCH_SEEDS else "tensor"
        return Counterpart(kind, dialect_module("torch", to), last)
    if source == "torch.utils.data" and last in {*_TORCH_SEEDS, *_TORCH_DRAWS, "delivers"}:
        return None
    if source == "mindspore" and (dtype := counterpart(f"mindspore.dtype.{last}", to)):
        return dtype
    if (home := _HOMES.get(source)) is None or f"{source}.{last}" in _HOMES:
        return None
    module = _module_of(home, to)
    holder = getattr(_imported(module), home.member) if home.member else _imported(module)
    if last not in getattr(holder, "__all__", (one for one in dir(holder) if one[0] != "_")):
        return None
    return Counterpart(home.kind, module, f"{home.member}.{last}".lstrip("."))


def module_counterpart(name: str, to: str) -> Counterpart | None:
    """What takes the place of a whole module, where one has just that module's names."""
    home = _HOMES.get(name)
    if home is None or (not home.member and home.module in (_TENSORS, "{torch}", "{mindspore}")):
        return None
    if name in ("mindspore", "torchvision", "torch.nn", "torch.autograd", "torch.cuda"):
        return None
    if home.member:
        return Counterpart(home.kind, _module_of(home, to), home.member)
    return Counterpart(home.kind, *_module_of(home, to).rpartition(".")[::2])


def _module_of(home: _Home, to: str) -> str:
    dialects = ("torch", "torchvision", "mindspore")
    return home.module.format_map({name: dialect_module(name, to) for name in dialects})


def _imported(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ValueError(f"porting it needs unisample[vision]: {error}") from None
