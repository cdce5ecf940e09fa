"""The imports and the set-up that an example's code needs."""

import ast
import re
from collections.abc import Iterator

from unisample.tables.expressions import dotted
from unisample.tables.schema import Case, Column, Table

_PACKAGES = (
    *("contextlib", "gzip", "json", "math", "pathlib", "pickle", "random", "struct", "tempfile"),
    *("numpy", "PIL", "torch", "torchvision", "mindspore", "jax", "flax", "grain", "unisample"),
)
_SUBMODULES = (  # those that importing the package may not load
    "PIL.Image",
    "flax.linen",
    "flax.nnx",
    "mindspore.common.initializer",
    "mindspore.dataset.dataloader",
    "mindspore.dataset.text",
    "mindspore.dataset.transforms",
    "mindspore.dataset.vision",
    "mindspore.dataset",
    "mindspore.mint",
    "torch.utils.data",
    "torchvision.transforms.v2",
    "unisample.adapters.jax",
    "unisample.adapters.mindspore",
    "unisample.adapters.torch",
    "unisample.datasets.collate",
)
_DATASETS: dict[Column, str] = {
    "mindspore": "mindspore.dataset.GeneratorDataset(source, ['x'], shuffle=False)",
    "jax": "grain.MapDataset.source(source)",
    "unisample": "unisample.wrap(source)",
}
_COMPUTES_IN_MINDSPORE = re.compile(r"\bmindspore\.(ops|nn|mint|Tensor)\b")
_FIRST_OPERATION = """\
with contextlib.suppress(SystemError):  # under NumPy 2, MindSpore's first operation may fail
    mindspore.Tensor([1.0]) + mindspore.Tensor([1.0])
"""
_IMAGE_FOLDER = """\
image_folder = pathlib.Path(tempfile.mkdtemp())
for name in ['cat/1.png', 'cat/10.png', 'cat/2.png', 'Dog/1.png']:
    (image_folder / name).parent.mkdir(exist_ok=True)
    image.save(image_folder / name)
"""


def preamble(code: str, table: Table, case: Case, column: Column) -> tuple[str, tuple[str, ...]]:
    """The lines to put before the code, and the packages that they import."""
    waiting = _definitions(case, column) | table.setup
    setup: list[str] = []

    def define_for(source: str) -> None:
        for name in _free_names(ast.parse(source)):
            if (definition := waiting.pop(name, None)) is not None:
                define_for(definition)
                ends_in_block = any(hasattr(n, "body") for n in ast.parse(definition).body[-1:])
                setup.append(definition.strip() + "\n" * ends_in_block)

    define_for(code)
    if any(map(_COMPUTES_IN_MINDSPORE.search, [*setup, code])):
        setup.insert(0, _FIRST_OPERATION)
    whole = ast.parse("\n".join([*setup, code]))
    free = list(_free_names(whole))
    packages = tuple(name for name in _PACKAGES if name in free)
    paths = {f"{dotted(node)}." for node in ast.walk(whole) if isinstance(node, ast.Attribute)}
    imports = []
    for package in packages:
        inner = [m for m in _SUBMODULES if m.startswith(f"{package}.") and f"{m}." in paths]
        deepest = [m for m in inner if not any(other.startswith(f"{m}.") for other in inner)]
        imports += [f"import {module}" for module in deepest or [package]]
    if helpers := [name for name in ("plain", "rows_of") if name in free]:
        imports.append(f"from unisample.tables import {', '.join(helpers)}")
    return "\n".join([*imports, "", *setup]), packages


def _definitions(case: Case, column: Column) -> dict[str, str]:
    """The names that any table's code may use. docs/tables.md lists them."""
    numbers = f"range({case.rows})"
    values = {
        "rows": case.rows,
        "shape": tuple(case.shape),
        "source": f"[numpy.array(i) for i in {numbers}]"
        if column == "mindspore"
        else f"list({numbers})",
        "dataset": _DATASETS.get(column, "source"),
        "tensor": f"torch.empty({tuple(case.shape)})",
        "key": "jax.random.key(0)",
        "rng": "numpy.random.default_rng(0)",
        "folder": "pathlib.Path(tempfile.mkdtemp())",
        "pixels": "(numpy.arange(24 * 32 * 3) ** 2 % 251).astype('uint8').reshape(24, 32, 3)",
        "image": "PIL.Image.fromarray(pixels)",
        # What `translate` writes for the arguments that its user has to supply.
        "size": case.rows,
        "column_names": ["x"],
    }
    assigned = {name: f"{name} = {value}" for name, value in values.items()}
    return assigned | {"image_folder": _IMAGE_FOLDER}


def _free_names(module: ast.Module) -> Iterator[str]:
    """The names that are read before a top-level statement binds them."""
    bound: set[str] = set()
    for statement in module.body:
        for node in ast.walk(statement):
            if (
                isinstance(node, ast.Name)
                and isinstance(node.ctx, ast.Load)
                and node.id not in bound
            ):
                yield node.id
        if isinstance(statement, ast.Assign):
            bound |= {target.id for target in statement.targets if isinstance(target, ast.Name)}
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            bound.add(statement.name)
