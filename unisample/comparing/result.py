"""What a comparison finds."""

from dataclasses import dataclass, field, fields
from itertools import zip_longest
from typing import Any, Literal

import numpy as np

from unisample.order.keys import Words

ComparisonVerdict = Literal["same batches", "same rows in another order", "other rows"]


@dataclass(frozen=True)
class Column:
    name: str
    """Its key or position; nested ones are joined by dots."""
    dtype: str
    shape: tuple[int | None, ...]
    """Of the largest batch. None stands for a size that varies between rows."""

    def __str__(self) -> str:
        return f"{self.name}: {self.dtype} {str(self.shape).replace('None', '*')}"


@dataclass(frozen=True)
class Side:
    """One loader. Each list of counts has an entry per epoch."""

    columns: list[Column]
    batches: list[int]
    rows: list[int]
    duplicates: list[int]
    """Rows equal to an earlier one of their epoch."""
    missing: list[int]
    """Rows that the other side has in that epoch and this one lacks, or has less often."""
    padding: list[int]
    """Rows masked False, which are left out of everything else."""
    repeats: bool | None
    """Whether every epoch has the first one's order; None with one epoch or no rows."""
    hashes: list[Words] = field(repr=False, compare=False)
    """Each epoch's rows. Equal rows have equal hashes, on both sides."""


@dataclass(frozen=True, eq=False)
class Difference:
    """The first batch that differs. Epochs, steps and rows count from 0."""

    epoch: int
    step: int
    row: int | None
    """Within the batch."""
    column: str | None
    """None where the batches differ in size alone."""
    a: Any
    """That row's value in that column, or None where a side has none."""
    b: Any
    detail: str
    position: int
    """The row's number in its epoch."""

    def __str__(self) -> str:
        row = "" if self.row is None else f", row {self.row}"
        column = "" if self.column is None else f", column {self.column}"
        return f"epoch {self.epoch}, step {self.step}{row}{column}: {self.detail}"


@dataclass(frozen=True, eq=False)
class RowDifference:
    """The two values of one column, at one position."""

    epoch: int
    step: int
    """As side `a` cuts its batches."""
    row: int
    amount: float | None
    """The largest absolute difference of their numbers. None for text, or for two shapes."""
    a: Any
    b: Any


@dataclass(frozen=True, eq=False)
class ColumnDifference:
    """A column that is not equal on both sides, over all epochs."""

    name: str
    rows: int
    """Those that are not equal to the other side's at the same position."""
    measured: int
    """How many of these were subtracted: all, if a tolerance is given."""
    close: int
    """How many of these are within the tolerance."""
    largest: float | None
    examples: list[RowDifference] = field(repr=False)
    """The few rows that differ most, from the largest difference down."""

    def __str__(self) -> str:
        text = f"column {self.name} differs in {self.rows:,} row{'s' * (self.rows > 1)}"
        if self.largest is not None:
            worst = self.examples[0]
            text += f", by up to {self.largest:.6g}"
            text += f" in the first {self.measured:,}" * (self.measured < self.rows)
            text += f" (epoch {worst.epoch}, step {worst.step}, row {worst.row})"
        if self.close:
            text += (
                f"; {'all' if self.close == self.rows else f'{self.close:,}'} within the tolerance"
            )
        return text


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. It is true for the same batches, and prints as a report."""

    verdict: ComparisonVerdict
    recut: bool
    """The rows and their order are the same, and only the batches' bounds differ."""
    first_difference: Difference | None
    a: Side
    b: Side
    notes: list[str]
    differences: list[ColumnDifference]
    """Empty where the rows are equal, in any order."""

    def __bool__(self) -> bool:
        return self.verdict == "same batches"

    def __repr__(self) -> str:
        """The report, so that a failed `assert compare(a, b)` explains itself."""
        lines: list[str] = [self.verdict]
        if self.recut:
            lines[0] += ": the rows and their order are equal, but cut into other batches"
        if self.first_difference is not None:
            lines.append(f"first difference: {self.first_difference}")
        lines += map(str, self.differences)
        ours, theirs = _cells(self.a), _cells(self.b)
        table = [("", "a", "b")]
        for title in ours:
            if title != "padding rows" or any(self.a.padding + self.b.padding):
                table += zip_longest([title], ours[title], theirs[title], fillvalue="")
        width = max(len(line[1]) for line in table)
        lines += ["", *(f"{title:15}{a:{width}}   {b}".rstrip() for title, a, b in table)]
        return "\n".join(lines + [""] * bool(self.notes) + [f"note: {n}" for n in self.notes])

    def to_dict(self) -> dict[str, Any]:
        """Everything but the hashes, ready for JSON. NaN and infinities become text."""
        found: dict[str, Any] = _builtins(self)
        return found


def _cells(side: Side) -> dict[str, list[str]]:
    return {
        "columns": [str(column) for column in side.columns] or ["none"],
        "batches": [_counts(side.batches)],
        "rows": [_counts(side.rows)],
        "padding rows": [_counts(side.padding)],
        "duplicates": [_counts(side.duplicates)],
        "missing rows": [_counts(side.missing)],
        "order": [{True: "repeats each epoch", False: "changes by epoch", None: "-"}[side.repeats]],
    }


def _counts(counts: list[int]) -> str:
    if len(counts) > 1 and len(set(counts)) == 1:
        return f"{counts[0]} per epoch"
    return ", ".join(map(str, counts[:8])) + ", ..." * (len(counts) > 8)


def _builtins(value: Any) -> Any:
    if isinstance(
        value, Comparison | Side | Column | Difference | ColumnDifference | RowDifference
    ):
        value = {f.name: getattr(value, f.name) for f in fields(value) if f.name != "hashes"}
    if isinstance(value, np.ndarray):
        if value.size > 1000:
            return f"{value.dtype} array of shape {value.shape}"
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _builtins(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_builtins(item) for item in value]
    finite = isinstance(value, float) and np.isfinite(value)
    return value if finite or value is None or isinstance(value, int | str) else repr(value)
