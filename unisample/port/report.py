"""What a port did, and what is left to do. docs/porting.md describes the JSON form."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from unisample.port.verdicts import AREAS, STATUSES, Area, Status


@dataclass
class Site:
    file: str
    cell: int | None
    line: int
    api: str
    area: Area
    status: Status
    code: str
    reason: str
    remedy: str


@dataclass
class UnportedSite:
    file: str
    cell: int | None
    line: int
    name: str
    kind: str


@dataclass
class Failure:
    file: str
    cell: int | None
    line: int | None
    reason: str


class NeededAt(NamedTuple):
    cell: int | None
    line: int
    framework: str
    in_data: bool


@dataclass
class Outcome:
    """Whether a file runs without the frameworks that it was written for."""

    file: str
    sources: list[str]
    needed: list[NeededAt]

    @property
    def needs(self) -> list[str]:
        return sorted({one.framework for one in self.needed})

    def as_json(self) -> dict[str, Any]:
        lines = [one._asdict() for one in self.needed]
        return {"file": self.file, "sources": self.sources, "needs": self.needs, "lines": lines}

    def lines(self) -> Iterator[str]:
        if not self.needed:
            yield f"{self.file}: runs without {' and '.join(self.sources)}"
            return
        yield f"{self.file}: still needs {' and '.join(self.needs)}"
        data = {one[:2] for one in self.needed if one.in_data}
        for label, places in ("data", data), ("other", {one[:2] for one in self.needed} - data):
            if places:
                yield f"  {label} code: {_ranges(places)}"


@dataclass
class Report:
    to: str
    written: bool
    only: Area | None = None
    changed: list[str] = field(default_factory=list)
    files: list[Outcome] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    not_ported: list[UnportedSite] = field(default_factory=list)
    errors: list[Failure] = field(default_factory=list)

    def counts(self, area: Area | None = None) -> dict[Status, int]:
        counted = Counter(site.status for site in self.sites if area in (None, site.area))
        return {status: counted[status] for status in STATUSES}

    @property
    def needs_review(self) -> bool:
        counts = self.counts()
        data_needs = any(one.in_data for outcome in self.files for one in outcome.needed)
        unfinished = data_needs and self.only != "init"
        return bool(self.errors or counts["flagged"] or counts["refused"] or unfinished)

    def as_json(self) -> dict[str, Any]:
        return {
            "counts": self.counts(),
            "counts_by_area": {area: self.counts(area) for area in AREAS},
            **asdict(self),
            "files": [outcome.as_json() for outcome in self.files],
        }

    def lines(self) -> Iterator[str]:
        """The report as text. What needs attention comes last, next to the prompt."""
        yield from self._not_ported()
        for status in STATUSES[1:]:
            groups: dict[tuple[str, str, str], list[Site]] = defaultdict(list)
            for site in self.sites:
                if site.status == status:
                    groups[site.code, site.reason, site.remedy].append(site)
            for (code, reason, remedy), sites in groups.items():
                yield from (f"{status.capitalize()} [{code}]: {reason}", f"  Remedy: {remedy}")
                yield from (f"  {_where(site)}: {site.api}" for site in sites)
        for outcome in sorted(self.files, key=lambda outcome: bool(outcome.needed)):
            yield from outcome.lines()
        yield from (f"Left alone: {_where(error)}: {error.reason}" for error in self.errors)
        for area in [self.only] if self.only else AREAS:
            counts = ", ".join(f"{count} {status}" for status, count in self.counts(area).items())
            yield f"{area.capitalize()} sites: {counts}."
        files = f"{len(self.changed)} file{'' if len(self.changed) == 1 else 's'}"
        done = "written" if self.written else "would change; pass --write to apply"
        yield f"{files} {done}." if self.changed else "Nothing to change."

    def _not_ported(self) -> Iterator[str]:
        left: dict[str, dict[str, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        for item in self.not_ported:
            left[item.file][item.kind][item.name] = None
        if left:
            yield "Framework code that is not ported:"
        for file, kinds in left.items():
            yield f"  {file}"
            for kind, names in sorted(kinds.items()):
                more = f" and {len(names) - 5} more" if len(names) > 5 else ""
                yield f"    {kind}: {', '.join(list(names)[:5])}{more}"


def _where(item: Site | Failure) -> str:
    cell = "" if item.cell is None else f", cell {item.cell}"
    return item.file + cell + ("" if item.line is None else f":{item.line}")


def _ranges(places: Iterable[tuple[int | None, int]]) -> str:
    """Cells and lines in words.

    >>> _ranges([(None, 1), (None, 2), (None, 5)]), _ranges([(2, 1), (3, 4)])
    ('lines 1-2, 5', 'cell 2, line 1; cell 3, line 4')
    """
    parts = []
    for cell, in_cell in groupby(sorted(places), key=lambda place: place[0]):
        lines = [line for _, line in in_cell]
        runs = [[*run] for _, run in groupby(enumerate(lines), key=lambda at: at[1] - at[0])]
        spans = (f"{run[0][1]}-{run[-1][1]}" if len(run) > 1 else f"{run[0][1]}" for run in runs)
        prefix = "" if cell is None else f"cell {cell}, "
        parts.append(f"{prefix}line{'s' * (len(lines) > 1)} {', '.join(spans)}")
    return "; ".join(parts)
