"""The table of docs/performance.md, a group at a time."""

import re
from pathlib import Path

from benchmarks.timing import HEADER

PAGE = Path(__file__).parents[1] / "docs/performance.md"
_TABLE = re.compile(rf"(?s){re.escape(HEADER)}\n(.*?)\n\n")

Rows = dict[str, list[str]]
"""The table's lines, by the title of their group."""


def heading(title: str) -> str:
    return f"| **{title}** | | | | | |"


def read() -> Rows:
    found = _TABLE.search(PAGE.read_text())
    assert found, f"{PAGE} has no table"
    groups: Rows = {}
    for line in found[1].splitlines():
        if line.startswith("| **"):
            rows = groups[line.split("**")[1]] = []
        else:
            rows.append(line)
    return groups


def write(groups: Rows) -> None:
    lines = (line for title, rows in groups.items() for line in (heading(title), *rows))
    table = "\n".join([HEADER, *lines, "", ""])
    PAGE.write_text(_TABLE.sub(lambda _: table, PAGE.read_text(), count=1))
