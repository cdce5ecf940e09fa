"""Checking tables against the installed frameworks. Only this runs the code in a table."""

import importlib.util
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import UNSET
from msgspec.structs import replace

from unisample.backends import FRAMEWORKS
from unisample.interpreter import Interpreter
from unisample.tables import probes
from unisample.tables.examples import CRASHES, example, usage
from unisample.tables.files import Folder
from unisample.tables.schema import PYTHON_COLUMNS, Case, Column, Table, framework_of
from unisample.tables.text import outcome_text
from unisample.tables.translating import translate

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
        self._open = ExitStack()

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
                scratch = self._open.enter_context(tempfile.TemporaryDirectory())
                self._interpreter = self._open.enter_context(closing(Interpreter()))
                self._interpreter.call(probes.prepare_process, sys.path, scratch)
            return self._interpreter.call(function, *arguments, timeout=_SECONDS)
        except (ChildProcessError, TimeoutError):
            self.close()
            raise

    def call_apart(self, function: Callable[..., T], *arguments: Any) -> T:
        """In a process of its own. The shared one lives on, with the frameworks that it loaded."""
        with closing(Runner()) as other:
            return other.call(function, *arguments)

    def close(self) -> None:
        self._interpreter = None
        self._open.close()


def checks(table: Table, folder: Folder = None, *, verbatim: bool = False) -> Iterator[Check]:
    """Every claim in a table. `folder` is where it came from, for the translations.

    With `verbatim`, an example must print the very text that it shows, and not just an equal value.
    """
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
                continue
            if column == "libtorch":
                yield Check(name, (), partial(_libtorch_mismatch, case))
                continue
            claim = _Claim(table, case, column, column, folder, verbatim)
            yield from claim.checks(name)
            for target in outcome.translates_to:
                yield from claim._replace(target=target, verbatim=False).checks(
                    f"{name}-to-{target}"
                )


class _Claim(NamedTuple):
    """That the `source` column's call has its outcome, as it is or translated to `target`."""

    table: Table
    case: Case
    source: Column
    target: Column
    folder: Folder
    verbatim: bool

    def checks(self, name: str) -> Iterator[Check]:
        """A native call runs in its own framework, and ours also through each adapter."""
        # A translation's arguments may still be the first framework's tensors.
        needs = (*_needs(self.table, self.target), *_needs(self.table, self.source))
        needs += (*self.table.api[self.source].needs, *self.table.api[self.target].needs)
        needs += example(self.table, self.case, self.source).packages
        is_read = self.case.observe != "value" and not usage(self.table, self.case, self.target)
        if self.target == "unisample" and is_read:
            for route in ("numpy", *FRAMEWORKS):
                yield Check(f"{name}-{route}", (route, *needs), partial(self.mismatch, route))
        else:
            yield Check(name, needs, partial(self.mismatch, framework_of(self.target)))

    def mismatch(self, route: str, runner: Runner) -> str | None:
        table, case, expected = self.table, self.case, self.case.columns[self.source]
        call, translated = expected.call, self.source != self.target
        if translated:
            try:
                result = translate(call, self.target, source=self.source, tables=self.folder)
            except ValueError as error:
                return str(error)
            if not result.exact:
                return f"the translation is not exact: {result.notes[0]}"
            call = result.call
        adapter = route if self.target == "unisample" and route in FRAMEWORKS else None
        outcome = replace(expected, call=call)
        shown = example(table, case, self.target, outcome, adapter=adapter, translated=translated)
        call_there = runner.call_apart if case.isolated or expected.crash else runner.call
        try:
            run = call_there(probes.run_example, shown.code, route, replace(case, columns={}))
        except ChildProcessError:
            run = probes.Run(CRASHES)
        if run.printed == shown.prints:
            return None
        may_be_equal = expected.result is not UNSET and (adapter or not self.verbatim)
        if may_be_equal and _same(expected.result, run.value):
            return None
        found = run.summary if expected.distribution and run.summary else run.printed
        said = outcome_text(expected) if expected.distribution else shown.prints
        return f"{call}: the table says `{said}`, but found `{found}`"


def _needs(table: Table, column: Column) -> tuple[str, ...]:
    if column == "mindspore_dataloader":  # MindSpore 2.7 has none
        return "mindspore", "mindspore.dataset.dataloader"
    return framework_of(column), table.api[column].name.partition(".")[0]


def _is_installed(module: str) -> bool:
    """Without importing its package into this process."""
    package, *inner = module.split(".")
    spec = importlib.util.find_spec(package)
    if spec is None or not inner:
        return spec is not None
    return any(Path(folder, *inner).exists() for folder in spec.submodule_search_locations or ())


def _signature_mismatch(table: Table, column: Column, runner: Runner) -> str | None:
    return runner.call(probes.signature_mismatch, table, column)


def _libtorch_mismatch(case: Case, runner: Runner) -> str | None:
    """libtorch is not run. Its recorded result must be ours, unless it is marked as a defect."""
    theirs, ours = case.columns["libtorch"], case.columns.get("unisample")
    if ours is None or _same(theirs.result, ours.result) != theirs.defect:
        return None
    return f"libtorch's record {outcome_text(theirs)}, and unisample {outcome_text(ours)}"


def _same(expected: Any, found: Any) -> bool:
    if isinstance(expected, list) and isinstance(found, list):
        return len(expected) == len(found) and all(map(_same, expected, found))
    if isinstance(expected, float) and isinstance(found, int | float):
        return math.isclose(expected, found, rel_tol=1e-6)
    return bool(expected == found) and isinstance(expected, bool) == isinstance(found, bool)
