"""What runs in the checking process: a table's code, on the installed frameworks."""

import ast
import builtins
import importlib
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

_PACKAGES = ("math", "numpy", "torch", "mindspore", "jax", "grain", "unisample")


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
        names = {"shape": tuple(case.shape), "rows": case.rows, "folder": Path(folder)}
        try:
            observers.prepare(route)
            backend = route if (case.observe, column) == ("weights", "unisample") else ""
            value = _run(call, names, case, column, backend)
            names["x"] = plain(getattr(observers, case.observe)(value, column, route, case))
            result = plain(_run(case.then, names, case, column))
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


def _run(source: str, names: dict[str, Any], case: Case, column: Column, backend: str = "") -> Any:
    """Run statements, and return the last one's value. Only what they mention is imported."""
    module = ast.parse(source)
    for name in [node.id for node in ast.walk(module) if isinstance(node, ast.Name)]:
        if name in _PACKAGES and name not in names:
            names[name] = _observers().package(name)
        elif name in _observers().FIXTURES and name not in names:
            names[name] = _observers().FIXTURES[name](case, column)
    last = module.body.pop()
    if not isinstance(last, ast.Expr):
        raise SyntaxError("a call must end with an expression")
    if backend and isinstance(last.value, ast.Call):
        last.value.keywords.append(ast.keyword("backend", ast.Constant(backend)))
    exec(ast.unparse(module), names)
    return eval(ast.unparse(last.value), names)


def _shown(parameter: signatures.SignatureEntry) -> str:
    default = "" if parameter.default is None else f"={parameter.default}"
    place = "by keyword" if parameter.position is None else f"at position {parameter.position}"
    return f"{parameter.name}{default} {place}"


def _observers() -> Any:
    return importlib.import_module("unisample.adapters._observers")
