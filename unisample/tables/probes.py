"""What runs in the checking process: a table's code, on the installed frameworks."""

import builtins
import dis
import importlib
import inspect
import os
import pkgutil
import sys
import tempfile
import warnings
from typing import Any, NamedTuple

from unisample.tables import signatures
from unisample.tables.schema import Case, Column, Table
from unisample.tables.showing import plain


class Run(NamedTuple):
    printed: str
    value: Any = None
    """The last thing printed."""
    summary: Any = None
    """The statistics that an example of a distribution has found."""


def prepare_process(path: list[str], scratch: str) -> None:
    """Import as the caller does, and hide what frameworks log about deliberate mistakes."""
    sys.path[:] = path
    tempfile.tempdir = scratch
    warnings.simplefilter("ignore")
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)


def signature_mismatch(table: Table, column: Column) -> str | None:
    api = table.api[column]
    try:
        installed = pkgutil.resolve_name(api.name)
        for alias in (*api.aliases, *api.relatives):
            pkgutil.resolve_name(alias)
        found = [] if api.form == "value" else signatures.parameters(installed)
        functions = {f: signatures.parameters(pkgutil.resolve_name(f)) for f in api.functions}
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        return f"{api.name} cannot be inspected: {error}"
    spellings = table.spellings(column).values()
    listed = {signatures.SignatureEntry(s.name, s.position, s.default) for s in spellings if s.name}
    faults = [f"the table lists {_shown(one)}" for one in sorted(listed - set(found), key=str)]
    faults += [f"the installed one has {_shown(one)}" for one in found if one not in listed]
    faults += [
        f"{name} takes other arguments"
        for name, its in functions.items()
        if [one.default for one in its[1:]] != [one.default for one in found]
    ]
    members = filter(None, (member.columns.get(column) for member in table.members))
    faults += [f"it has no {name}" for name in members if not _has(installed, name)]
    strings = [s for s in api.strings if not _observers().is_string_for(s, installed)]
    faults += [f"{string!r} does not name it" for string in strings]
    return "; ".join(faults) or None


def run_example(code: str, route: str, case: Case) -> Run:
    """Run an example in a fresh namespace. One for an adapter calls `observe`."""
    calls: list[tuple[Any, ...]] = []
    names: dict[str, Any] = {"__name__": "__main__", "print": lambda *values: calls.append(values)}
    names["observe"] = lambda made: getattr(_observers(), case.observe)(made, route, case)
    try:
        _observers().prepare(route)
        exec(code, names)
        printed = "\n".join(" ".join(map(str, values)) for values in calls)
        return Run(printed, plain(calls[-1][-1]), plain(names.get("summary", [])))
    except Exception as error:
        # The nearest built-in class: frameworks rename their own.
        kind = next(base for base in type(error).__mro__ if hasattr(builtins, base.__name__))
        message = f"{error}".strip().partition("\n")[0][:200]
        return Run(f"raises {kind.__name__} ({message})")


def _has(owner: Any, member: str) -> bool:
    """Whether it is the class's, or a name that a constructor sets or registers."""
    name = member.partition("(")[0]
    constructors = [vars(base).get("__init__") for base in getattr(owner, "__mro__", ())]
    return hasattr(owner, name) or any(
        step.opname in ("STORE_ATTR", "LOAD_CONST") and step.argval == name
        for function in filter(inspect.isfunction, constructors)
        for step in dis.get_instructions(inspect.unwrap(function))
    )


def _shown(parameter: signatures.SignatureEntry) -> str:
    default = "" if parameter.default is None else f"={parameter.default}"
    place = "by keyword" if parameter.position is None else f"at position {parameter.position}"
    return f"{parameter.name}{default} {place}"


def _observers() -> Any:
    return importlib.import_module("unisample.adapters._observers")
