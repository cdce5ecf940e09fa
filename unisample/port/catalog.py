"""The tables, indexed by the full names that code uses."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from unisample.tables import load_all
from unisample.tables.calls import Values, bind, build
from unisample.tables.conversion import convert
from unisample.tables.entries import similarity
from unisample.tables.schema import Column, Table

_NEED_TORCH = """torch torchvision torchaudio torchtext torchdata torchmetrics torch_geometric
    torch_npu timm kornia lightning pytorch_lightning accelerate apex deepspeed torchio monai
    torchsummary torchinfo torchvideotransforms pytorchvideo pytorch3d torch_scatter torch_sparse
    segmentation_models_pytorch efficientnet_pytorch pretrainedmodels detectron2 ignite fastai
    peft sentence_transformers open_clip speechbrain fairseq"""
_NEED_MINDSPORE = "mindspore mindcv mindocr mindnlp mindformers mindvision mindyolo"
FAMILIES = {
    **dict.fromkeys(_NEED_TORCH.split(), "torch"),
    **dict.fromkeys(_NEED_MINDSPORE.split(), "mindspore"),
    **dict.fromkeys(["jax", "flax", "optax"], "jax"),
}
"""The framework that each package belongs to."""
_TRANSFORMERS_ON_TORCH = re.compile(
    r"(?!TF|Flax|DataCollator)(\w*(Trainer|TrainingArguments|Model|[a-z0-9]For[A-Z]\w+)|AutoModel\w+)"
)

_SOURCES: tuple[Column, ...] = ("torch", "mindspore", "mindspore_dataloader", "jax")

# Other paths to the same objects.
_OTHER_PATHS = [
    (
        r"torch\.utils\.data\.(dataloader|dataset|sampler|distributed|_utils\.(collate|worker))\b",
        "torch.utils.data",
    ),
    (r"torch\.random(?=\.(manual_seed|initial_seed|default_generator)\b)", "torch"),
    (r"mindspore\.dataset\.dataloader\.(dataloader|dataset|sampler|distributed)\b", None),
    (
        r"mindspore\.dataset\.(engine(\.(datasets\w*|samplers))?|samplers|core)\b",
        "mindspore.dataset",
    ),
    (r"mindspore\.dataset\.vision\.(transforms|utils)\b", None),
    (r"mindspore\.dataset\.transforms\.(c_transforms|transforms)\b", None),
    (r"mindspore\.dataset\.text\.(transforms|utils)\b", None),
    (r"mindspore\.communication\.management\b", None),
    (r"mindspore\.common(\.seed|\.tensor)?(?=\.(set_seed|Tensor|dtype)\b)", "mindspore"),
    (r"torchvision\.transforms\.(transforms|autoaugment)\b", None),
    (r"torchvision\.datasets\.(mnist|cifar|coco|fakedata|vision|svhn|stl10|voc|celeba)\b", None),
    (r"torchvision\.(io\.image|ops\.boxes)\b", None),
    (r"torchvision\.ops\.misc(?=\.interpolate\b)", "torch.nn.functional"),
    (r"torchvision\.transforms\.Scale\b", "torchvision.transforms.Resize"),
    (r"torchvision\.transforms\.RandomSizedCrop\b", "torchvision.transforms.RandomResizedCrop"),
    (r"mindspore\.ops\.(functional|function(\.random_func)?)\b", "mindspore.ops"),
    (r"flax\.(linen|nnx)\.initializers\b", "jax.nn.initializers"),
    (r"jax\.random\.PRNGKey\b", "jax.random.key"),
]


def framework_of(name: str | None) -> str | None:
    """The framework that a full name belongs to. Some of unisample's belong to one too."""
    package, *inner = (name or "").split(".")[:3]
    if package == "unisample" and len(inner) == 2:
        return FAMILIES.get(inner[1]) if inner[0] == "adapters" else None
    if package == "transformers":  # its tokenizers need no framework
        return "torch" if inner and _TRANSFORMERS_ON_TORCH.fullmatch(inner[0]) else None
    if package in ("albumentations", "einops"):  # each has one module that does
        return "torch" if {"pytorch", "torch"} & {*inner} else None
    return FAMILIES.get(package)


@functools.lru_cache(maxsize=4096)
def canonical(name: str) -> str:
    """The name under which the tables know this object.

    >>> canonical("torch.utils.data.sampler.Sampler")
    'torch.utils.data.Sampler'
    """
    for pattern, home in _OTHER_PATHS:
        if found := re.match(pattern, name):
            return canonical((home or found[0].rpartition(".")[0]) + name[found.end() :])
    return name


class TargetCall(NamedTuple):
    """A call in the target framework, whose arguments may still be edited."""

    table: Table
    column: Column
    arguments: Values

    @property
    def name(self) -> str:
        return self.table.api[self.column].name

    def node(self) -> ast.expr:
        return build(self.table, self.column, self.arguments)

    def call(self) -> ast.Call:
        """`node`, for an API that is called and not used as a value."""
        node = self.node()
        assert isinstance(node, ast.Call)
        return node


class Api(NamedTuple):
    """A function or class of a source framework, and every table that has it."""

    name: str
    column: Column
    tables: list[Table]

    @property
    def short(self) -> str:
        return self.name.rpartition(".")[2]

    def bind(self, call: ast.expr) -> Values:
        return bind(call, self.tables[0], self.column)

    def convert_to(
        self,
        target: Column,
        given: Values,
        known: Values | None = None,
        accept: Callable[[str], bool] = bool,
        all_defaults: bool = False,
    ) -> TargetCall | None:
        """The first call in the target that loses nothing, among those whose name is accepted."""
        tables = [table for table in self.tables if target in table.api]
        tables.sort(key=lambda table: not table.api[target].name.endswith(f".{self.short}"))
        for table in tables:
            if accept(table.api[target].name):
                new = convert(table, self.column, target, given, known, all_defaults=all_defaults)
                if not (new.losses or new.supplied or new.methods):
                    return TargetCall(table, target, new.arguments)
        return None


class Catalog:
    def __init__(self) -> None:
        self.apis: dict[str, Api] = {}
        self.strings: dict[str, Api] = {}
        """MindSpore's initializers by the strings that stand for them."""
        tables: dict[tuple[str, Column], list[Table]] = defaultdict(list)
        for table in load_all().values():
            for column in _SOURCES:
                if column in table.api:
                    tables[table.api[column].name, column].append(table)
        for (name, column), found in tables.items():
            found.sort(key=lambda table: -similarity(name.rpartition(".")[2], table))
            api = Api(name, column, found)
            for entry in (table.api[column] for table in found):
                self.apis |= dict.fromkeys([name, *entry.aliases], api)
                self.strings |= dict.fromkeys(entry.strings, api)


catalog = functools.cache(Catalog)
