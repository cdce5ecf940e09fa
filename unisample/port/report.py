"""What a port did, and what is left to do. docs/porting.md describes the JSON form."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from unisample.port.verdicts import STATUSES, Status


@dataclass
class Site:
    file: str
    cell: int | None
    line: int
    api: str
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


@dataclass
class Report:
    to: str
    written: bool
    changed: list[str] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    not_ported: list[UnportedSite] = field(default_factory=list)
    errors: list[Failure] = field(default_factory=list)

    @property
    def counts(self) -> dict[Status, int]:
        counted = Counter(site.status for site in self.sites)
        return {status: counted[status] for status in STATUSES}

    @property
    def needs_review(self) -> bool:
        return bool(self.errors or self.counts["flagged"] or self.counts["refused"])

    def as_json(self) -> dict[str, Any]:
        return {"counts": self.counts, **asdict(self)}

    def lines(self) -> Iterator[str]:
        """The report as text. What needs attention comes last, next to the prompt."""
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
        for status in STATUSES[1:]:
            groups: dict[tuple[str, str, str], list[Site]] = defaultdict(list)
            for site in self.sites:
                if site.status == status:
                    groups[site.code, site.reason, site.remedy].append(site)
            for (code, reason, remedy), sites in groups.items():
                yield from (f"{status.capitalize()} [{code}]: {reason}", f"  Remedy: {remedy}")
                yield from (f"  {_where(site)}: {site.api}" for site in sites)
        yield from (f"UnportedSite alone: {_where(error)}: {error.reason}" for error in self.errors)
        counts = ", ".join(f"{count} {status}" for status, count in self.counts.items())
        files = f"{len(self.changed)} file{'' if len(self.changed) == 1 else 's'}"
        done = "written" if self.written else "would change; pass --write to apply"
        yield f"Calls: {counts}. " + (f"{files} {done}." if self.changed else "Nothing to change.")


def _where(item: Site | Failure) -> str:
    cell = "" if item.cell is None else f", cell {item.cell}"
    return item.file + cell + ("" if item.line is None else f":{item.line}")
