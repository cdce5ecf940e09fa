"""A case as a whole program. Readers are shown this text, and the checks run it."""

import ast
import re
import textwrap
from typing import NamedTuple

from unisample.tables.expressions import dotted
from unisample.tables.preamble import preamble
from unisample.tables.schema import Case, Column, Distribution, Outcome, Table

CRASHES = "crashes the process"
_INITIALIZER = re.compile(r"\w+|.*\binitializers\.\w+|.*\binitializer\.[A-Z]\w*")
# In units of the std: several standard errors, for the 10,000 values that a case should draw.
_TOLERANCES = {"mean": 0.05, "std": 0.04, "min": 0.08, "max": 0.08}


class Example(NamedTuple):
    code: str
    prints: str
    packages: tuple[str, ...] = ()
    """Those that it imports."""

    def __str__(self) -> str:
        return f"{self.code}\n# {self.prints}"


def usage(table: Table, case: Case, column: Column) -> str | None:
    """The table's own way to use what a column's call made, if it has one."""
    return (table.use | case.use).get(column)


def example(
    table: Table,
    case: Case,
    column: Column,
    outcome: Outcome | None = None,
    *,
    adapter: str | None = None,
    translated: bool = False,
) -> Example:
    """The column's program, or that of another `outcome`, such as a `translated` one.

    With `adapter`, what unisample made is read through that framework, by a function `observe`.
    """
    outcome = outcome or case.columns[column]
    ending, prints = _ending(case, outcome)
    try:
        *statements, call = _statements(outcome.call)
        made = ast.parse(call, mode="eval").body
        if adapter and case.observe == "weights" and isinstance(made, ast.Call):
            made.keywords.append(ast.keyword("backend", ast.Constant(adapter)))
            call = ast.unparse(made)
        if own := usage(table, case, column):
            *steps, last = _statements(own)
            value = f"plain({last})"
        elif case.observe == "weights":
            as_kernel = translated and any(row.layout for row in table.parameters)
            steps, value = [], f"plain({_weights(made, column, as_kernel)})"
        elif adapter:
            steps, value = [], "plain(observe(made))"
        else:
            steps, value = _reading(case, column, call)
        body = "\n".join([*statements, f"made = {call}", *steps, f"x = {value}", *ending])
        if outcome.error:
            handler = f'except {outcome.error}:\n    print("{prints}")\n'
            body = f"try:\n{textwrap.indent(_compact(body), '    ')}\n{handler}"
        head, packages = preamble(body, table, case, column)
    except (SyntaxError, ValueError, RecursionError, MemoryError):  # running it reports the fault
        return Example(outcome.call, prints)
    return Example(f"{head}\n{body}".lstrip(), prints, packages)


def _statements(source: str) -> list[str]:
    """One statement to an entry, with the blank line after a block that a Python prompt needs."""
    found = []
    for node in ast.parse(source).body:
        # A string that spans lines would change when it is indented.
        spans = any(
            isinstance(inner, ast.Constant) and inner.lineno != inner.end_lineno
            for inner in ast.walk(node)
        )
        text = ast.get_source_segment(source, node) or ""
        if spans or getattr(node, "decorator_list", None):
            text = ast.unparse(node)
        found.append(text + "\n" * hasattr(node, "body"))
    return found


def _compact(code: str) -> str:
    return re.sub(r"\n\n+", "\n", code)


def _weights(made: ast.expr, column: Column, as_kernel: bool) -> str:
    """A tensor as it is, or what an initializer makes of the case's shape."""
    name = dotted(made.func if isinstance(made, ast.Call) else made) or ""
    if not (isinstance(made, ast.Constant | ast.Lambda) or _INITIALIZER.fullmatch(name)):
        return "made"
    if column == "jax" and as_kernel:  # made in Flax's layout, and compared in torch's
        return "numpy.moveaxis(made(key, (*shape[2:], shape[1], shape[0])), (-1, -2), (0, 1))"
    ways = {
        "jax": "made(key, shape)",
        "mindspore": "mindspore.common.initializer.initializer(made, shape)",
    }
    return ways.get(column, "made")


def _reading(case: Case, column: Column, call: str) -> tuple[list[str], str]:
    """The statements, and then the expression, that take `observe` from what was made."""
    if case.observe == "value":
        return [], "plain(made)"
    steps, read = [], "part" if case.observe == "parts" else "made"
    if case.observe == "indices" and column != "unisample":
        steps, read = [f"loader = {_loader(column, batched='BatchSampler' in call)}"], "loader"
    value = f"rows_of({read})"
    if case.epochs > 1:
        if column == "mindspore" and "_iterator(" not in call:
            iterator = f"{read}.create_tuple_iterator(num_epochs={case.epochs}, output_numpy=True)"
            if case.observe == "parts":
                steps, read = [f"made = [{iterator} for part in made]"], "part"
            else:
                steps, read = [*steps, f"iterator = {iterator}"], "iterator"
        value = f"[rows_of({read}) for epoch in range({case.epochs})]"
    return steps, f"[{value} for part in made]" if case.observe == "parts" else value


def _loader(column: Column, batched: bool) -> str:
    if column == "jax":
        return "grain.DataLoader(data_source=source, sampler=made)"
    if column == "mindspore":
        return (
            f"mindspore.dataset.GeneratorDataset(source, ['x'], {'batch_' * batched}sampler=made)"
        )
    module = "torch.utils.data" if column == "torch" else "mindspore.dataset.dataloader"
    arguments = "batch_sampler=made" if batched else "batch_size=None, sampler=made"
    return f"{module}.DataLoader(source, {arguments})"


def _ending(case: Case, outcome: Outcome) -> tuple[list[str], str]:
    """The statements that print the outcome, and what they print."""
    if outcome.distribution is not None:
        return _distribution_ending(case.then, outcome.distribution)
    label = " ".join(case.shows.split()) + ":" if case.shows else ""
    # `x` is plain already, so only NumPy brings in values that print otherwise.
    value = f"plain({case.then})" if re.match(r"(?!bool\().*numpy", case.then) else case.then
    ending = [f"print({label!r}, {value})" if label else f"print({value})"]
    if outcome.error or outcome.crash:
        return ending, f"raises {outcome.error}" if outcome.error else CRASHES
    return ending, f"{label} {outcome.result}" if label else f"{outcome.result}"


def _distribution_ending(then: str, spread: Distribution) -> tuple[list[str], str]:
    """Random draws never print the same, so the example says whether they are near the claim."""
    claimed = {name: v for name in _TOLERANCES if (v := getattr(spread, name)) is not None}
    margins = [float(f"{_TOLERANCES[name] * spread.std:.2g}") or 1e-12 for name in claimed]
    label = "about " + ", ".join(f"{name} {value:.4g}" for name, value in claimed.items()) + ":"
    ending = [
        f"values = numpy.array({then}, float)",
        f"summary = [{', '.join(f'values.{name}()' for name in claimed)}]",
        f"is_near = numpy.allclose(summary, {list(claimed.values())}, rtol=0, atol={margins})",
        f"print({label!r}, is_near)",
    ]
    return ending, f"{label} True"
