"""Checking tables against the installed frameworks. Only this runs the code in a table."""

import importlib.util
import math
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec.structs import replace

from unisample.backends import FRAMEWORKS
from unisample.interpreter import Interpreter
from unisample.tables import probes
from unisample.tables.files import Folder
from unisample.tables.schema import PYTHON_COLUMNS, Case, Column, Outcome, Table
from unisample.tables.text import outcome_text
from unisample.tables.translation import translate

T = TypeVar("T")

_SECONDS = 120


class CheckResult(NamedTuple):
    status: Literal["ok", "drift", "not checked"]
    detail: str = ""


class Check(NamedTuple):
    id: str
    needs: tuple[str, ...]
    """The packages that must be installed."""
    mismatch: "Callable[[Runner], str | None]"


class Runner:
    """Runs checks in another process, since a framework may crash or change global state."""

    def __init__(self) -> None:
        self._interpreter: Interpreter | None = None

    def run(self, check: Check) -> CheckResult:
        if "DJL" in check.needs:
            return CheckResult("not checked", "DJL is never run")
        if missing := [name for name in check.needs if not _is_installed(name)]:
            return CheckResult("not checked", f"{missing[0]} is not installed")
        try:
            mismatch = check.mismatch(self)
        except (ChildProcessError, TimeoutError) as error:
            mismatch = "it hangs" if isinstance(error, TimeoutError) else "it crashes"
        return CheckResult("ok") if mismatch is None else CheckResult("drift", mismatch)

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        try:
            if self._interpreter is None:
                self._interpreter = Interpreter()
                self._interpreter.call(probes.prepare_process, sys.path)
            return self._interpreter.call(function, *arguments, timeout=_SECONDS)
        except (ChildProcessError, TimeoutError):
            self.close()
            raise

    def close(self) -> None:
        if self._interpreter is not None:
            self._interpreter.close()
            self._interpreter = None


def checks(table: Table, folder: Folder = None) -> Iterator[Check]:
    """Every claim in a table. `folder` is where it came from, for the translations."""
    for column in table.api:
        name = f"{table.concept}-signature-{column}"
        if column == "djl":
            yield Check(name, ("DJL",), lambda _: None)
        elif column in PYTHON_COLUMNS:
            yield Check(name, _needs(table, column), partial(_signature_mismatch, table, column))
    for case in table.cases:
        for column, outcome in case.columns.items():
            name = f"{table.concept}-{case.id}-{column}"
            if column == "djl":
                yield Check(name, ("DJL",), lambda _: None)
            elif column == "libtorch":
                yield Check(name, (), partial(_libtorch_mismatch, case))
            else:
                as_written = partial(str, outcome.call)
                yield from _case_checks(name, table, case, column, outcome, as_written)
            for target in outcome.translates_to:
                translated = partial(_translated, outcome.call, target, column, folder)
                for run in _case_checks(
                    f"{name}-to-{target}", table, case, target, outcome, translated
                ):
                    # The arguments may still be the first framework's tensors.
                    yield run._replace(needs=(*run.needs, *_needs(table, column)))


def _case_checks(
    name: str, table: Table, case: Case, column: Column, expected: Outcome, call: Callable[[], str]
) -> Iterator[Check]:
    """A native call runs in its own framework, and ours through each adapter."""
    check = partial(_outcome_mismatch, case, column, expected, call)
    if column == "unisample" and case.observe != "value":
        for route in ("numpy", *FRAMEWORKS):
            yield Check(f"{name}-{route}", (route,), partial(check, route))
    else:
        route = "numpy" if column == "unisample" else column.partition("_")[0]
        yield Check(name, _needs(table, column), partial(check, route))


def _needs(table: Table, column: Column) -> tuple[str, ...]:
    package = table.api[column].name.partition(".")[0]
    if column == "mindspore_dataloader":  # MindSpore 2.7 has none
        return "mindspore", "mindspore.dataset.dataloader"
    return (column, *([package] if package == "grain" else []))


def _is_installed(module: str) -> bool:
    """Without importing its package into this process."""
    package, *inner = module.split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or not inner:
        return spec is not None
    return any(Path(folder, *inner).exists() for folder in spec.submodule_search_locations or ())


def _signature_mismatch(table: Table, column: Column, runner: Runner) -> str | None:
    return runner.call(probes.signature_mismatch, table, column)


def _translated(call: str, target: Column, source: Column, folder: Folder) -> str:
    result = translate(call, target, source=source, tables=folder)
    if not result.exact:
        raise ValueError(f"the translation is not exact: {result.notes[0]}")
    return result.call


def _libtorch_mismatch(case: Case, runner: Runner) -> str | None:
    """libtorch is not run. Its recorded result must be ours, unless it is marked as a defect."""
    theirs, ours = case.columns["libtorch"], case.columns.get("unisample")
    if ours is None or _agree(theirs, ours) != theirs.defect:
        return None
    return f"libtorch's record {outcome_text(theirs)}, and unisample {outcome_text(ours)}"


def _outcome_mismatch(
    case: Case,
    column: Column,
    expected: Outcome,
    call_of: Callable[[], str],
    route: str,
    runner: Runner,
) -> str | None:
    try:
        call = call_of()
    except ValueError as error:
        return str(error)
    wanted = expected.distribution is not None
    if case.isolated:
        runner.close()
    try:
        found = runner.call(probes.observe, replace(case, columns={}), column, route, call, wanted)
    except ChildProcessError:
        found = Outcome(call, crash=True)
    if case.isolated:
        runner.close()
    if _agree(expected, found):
        return None
    why = f" ({found.call})" if found.error else ""
    return f"{call} {outcome_text(found)}{why}, but the table says that it {outcome_text(expected)}"


def _agree(expected: Outcome, found: Outcome) -> bool:
    want, got = expected.distribution, found.distribution
    if want is None or got is None:
        same_kind = (expected.error, expected.crash, want) == (found.error, found.crash, got)
        return same_kind and _same(expected.result, found.result)
    # Several standard errors for the 10,000 values or more that a distribution should have.
    pairs = (
        (want.mean, got.mean, 0.05),
        (want.std, got.std, 0.04),
        (want.min, got.min, 0.08),
        (want.max, got.max, 0.08),
    )
    return all(
        a is None or (b is not None and abs(a - b) <= share * want.std + 1e-12)
        for a, b, share in pairs
    )


def _same(expected: Any, found: Any) -> bool:
    if isinstance(expected, list) and isinstance(found, list):
        return len(expected) == len(found) and all(map(_same, expected, found))
    if isinstance(expected, float) and isinstance(found, int | float):
        return math.isclose(expected, found, rel_tol=1e-6)
    return bool(expected == found) and isinstance(expected, bool) == isinstance(found, bool)
