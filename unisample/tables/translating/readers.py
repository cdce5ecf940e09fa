"""A loader around a dataset, in MindSpore: there a reader is a pipeline, with no loader to add."""

import ast

from unisample.tables.calls import Values, receiver
from unisample.tables.conversion import Conversion
from unisample.tables.expressions import dotted
from unisample.tables.files import Shelf
from unisample.tables.schema import Table
from unisample.tables.translating.candidates import candidates

_LOADER = "mindspore.dataset.GeneratorDataset"
_LOADERS_OWN = ("source", "column_names")


def reader_for_loader(
    name: str, loader: Conversion, shelf: Shelf
) -> tuple[ast.expr, Conversion] | None:
    """The reader that a GeneratorDataset would wrap, with that one's arguments as its own.

    A GeneratorDataset can only loop over a pipeline, so it would ignore `shuffle`.
    """
    if name != _LOADER or "source" not in loader.arguments:
        return None
    pipeline = reader = loader.arguments["source"]
    while isinstance(reader, ast.Call) and isinstance(inner := receiver(reader), ast.Call):
        reader = inner
    if not isinstance(reader, ast.Call) or (table := _table_of(reader, shelf)) is None:
        return None
    taken = {spelling.name for spelling in table.spellings("mindspore").values()}
    options: Values = {k: v for k, v in loader.arguments.items() if k not in _LOADERS_OWN}
    own = [k for k in reader.keywords if k.arg != "shuffle" and k.arg not in options]
    reader.keywords = own + [ast.keyword(k, v) for k, v in options.items() if k in taken]
    losses = [
        f"Not carried over: {option}={ast.unparse(value)}. The reader has no such parameter."
        for option, value in options.items()
        if option not in taken
    ]
    supplied = [id for id in loader.supplied if id not in _LOADERS_OWN]
    return pipeline, loader._replace(losses=loader.losses + losses, supplied=supplied)


def _table_of(call: ast.Call, shelf: Shelf) -> Table | None:
    name = dotted(call.func) or ""
    if not (name.startswith("mindspore.dataset.") and name.endswith("Dataset")):
        return None
    return next((table for table, _ in candidates(call, shelf, "mindspore", "mindspore")), None)
