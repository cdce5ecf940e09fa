"""What runs in the checking process: a table's code, on the installed frameworks."""

import ast
import builtins
import importlib
import math
import os
import pkgutil
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from unisample.backends import to_numpy
from unisample.tables import signatures
from unisample.tables.schema import Case, Column, Distribution, Outcome, Table

_PACKAGES = ("numpy", "torch", "mindspore", "jax", "grain", "unisample")


def prepare_process(path: list[str]) -> None:
    """Import as the caller does, and hide what frameworks log about deliberate mistakes."""
    sys.path[:] = path
    warnings.simplefilter("ignore")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def signature_mismatch(table: Table, column: Column) -> str | None:
    api = table.api[column]
    try:
        installed = pkgutil.resolve_name(api.name)
        for alias in api.aliases:
            pkgutil.resolve_name(alias)
        found = [] if api.form == "value" else signatures.parameters(installed)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        return f"{api.name} cannot be inspected: {error}"
    spellings = table.spellings(column).values()
    listed = {signatures.SignatureEntry(s.name, s.position, s.default) for s in spellings if s.name}
    faults = [f"the table lists {_shown(one)}" for one in sorted(listed - set(found), key=str)]
    faults += [f"the installed one has {_shown(one)}" for one in found if one not in listed]
    members = filter(None, (member.columns.get(column) for member in table.members))
    faults += [f"it has no {name}" for name in members if not hasattr(installed, name)]
    strings = [s for s in api.strings if not _observers().is_string_for(s, installed)]
    faults += [f"{string!r} does not name it" for string in strings]
    return "; ".join(faults) or None


def observe(case: Case, column: Column, route: str, call: str, statistics: bool) -> Outcome:
    """What the call gives, as an outcome to compare with the table's."""
    observers = _observers()
    with tempfile.TemporaryDirectory() as folder:
        names = _Names(case, column, Path(folder))
        try:
            observers.prepare(route)
            backend = route if (case.observe, column) == ("weights", "unisample") else None
            value = _run(call, names, backend)
            names["x"] = plain(getattr(observers, case.observe)(value, column, route, case))
            result = plain(_run(case.then, names, None))
        except Exception as error:
            # The nearest built-in class: frameworks rename their own.
            kind = next(base for base in type(error).__mro__ if hasattr(builtins, base.__name__))
            return Outcome(f"{error}".strip().partition("\n")[0][:200], error=kind.__name__)
    if not statistics:
        return Outcome(call, result)
    values = np.array(result, float)
    summary = (float(f(values)) for f in (np.mean, np.std, np.min, np.max))
    return Outcome(call, distribution=Distribution(*summary))


def plain(value: Any) -> Any:
    """A value as TOML could hold it."""
    value = to_numpy(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    return value if isinstance(value, int | float | str) else repr(value)


def _run(source: str, names: "_Names", backend: str | None) -> Any:
    """Run statements, and return the last one's value."""
    *before, last = ast.parse(source).body
    if not isinstance(last, ast.Expr):
        raise SyntaxError("a call must end with an expression")
    if backend and isinstance(last.value, ast.Call):
        last.value.keywords.append(ast.keyword("backend", ast.Constant(backend)))
    for node in ast.walk(ast.Module([*before, last], [])):
        if isinstance(node, ast.Name):
            names.provide(node.id)
    exec(ast.unparse(ast.Module(before, [])), names)
    return eval(ast.unparse(last.value), names)


class _Names(dict[str, Any]):
    """The names that a case's code may use. Each is made only if the code mentions it."""

    def __init__(self, case: Case, column: Column, folder: Path) -> None:
        super().__init__(shape=tuple(case.shape), rows=case.rows, folder=folder, math=math)
        self._case, self._column = case, column

    def provide(self, name: str) -> None:
        if name in self:
            return
        if name in _PACKAGES:
            self[name] = _observers().package(name)
        elif name in _observers().FIXTURES:
            self[name] = _observers().FIXTURES[name](self._case, self._column)


def _shown(parameter: signatures.SignatureEntry) -> str:
    default = "" if parameter.default is None else f"={parameter.default}"
    place = "by keyword" if parameter.position is None else f"at position {parameter.position}"
    return f"{parameter.name}{default} {place}"


def _observers() -> Any:
    return importlib.import_module("unisample.adapters._observers")
