"""`unisample COMMAND`."""

import argparse
import io
import json
import os
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from unisample import __version__, tables
from unisample.cli import compare, port
from unisample.cli.answers import answer_lines
from unisample.cli.terminal import printable
from unisample.tables.files import shelf_of
from unisample.tables.schema import COLUMNS, PYTHON_COLUMNS
from unisample.tables.search import search


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit status: 0, 1 for a result that needs attention, or 2 for bad input."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (ValueError, OSError) as error:
        print(printable(f"unisample: {error}"), file=sys.stderr)
        return 2
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "unisample", description="How torch, MindSpore and JAX differ."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    lookup = commands.add_parser(
        "lookup", help="show how other frameworks write a name or a parameter"
    )
    lookup.add_argument(
        "name", nargs="+", help="a name or a parameter from any framework, or a question in words"
    )
    lookup.add_argument("--to", type=str.lower, choices=COLUMNS, help="the framework to port to")
    lookup.add_argument(
        "--from", type=str.lower, choices=COLUMNS, dest="source", help="the one to port from"
    )
    lookup.add_argument("--all", action="store_true", help="add the whole tables, with examples")
    lookup.set_defaults(run=_lookup)

    translate = commands.add_parser("translate", help="write a call in another framework")
    translate.add_argument("call", help="one call, in quotes; it is parsed and never run")
    translate.add_argument("--to", type=str.lower, choices=PYTHON_COLUMNS, required=True)
    translate.add_argument("--from", type=str.lower, choices=PYTHON_COLUMNS, dest="source")
    translate.set_defaults(run=_translate)

    conform = commands.add_parser(
        "conform", help="run the tables' code on the installed frameworks"
    )
    conform.set_defaults(run=_conform)

    reference = commands.add_parser("reference", help="write reference.md and reference.html")
    reference.add_argument("folder", type=Path)
    reference.set_defaults(run=_reference)

    port.add_to(commands)
    compare.add_to(commands)

    for command in (lookup, translate, conform, reference):
        command.add_argument("--tables", metavar="DIR", help="use only the tables in this folder")
    for command in (lookup, translate):
        command.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _lookup(options: argparse.Namespace) -> int:
    name, source, to = " ".join(options.name), options.source, options.to
    if options.json:
        matches = tables.lookup(name, to, source=source, tables=options.tables)
        print(json.dumps(msgspec.to_builtins(matches), indent=2))
        return 0
    found = search(name, shelf_of(options.tables), source, to)
    if not found.hits:
        raise ValueError(found.explanation())
    print("\n".join(answer_lines(found, source, to, whole=options.all)).rstrip())
    return 0


def _translate(options: argparse.Namespace) -> int:
    result = tables.translate(
        options.call, options.to, source=options.source, tables=options.tables
    )
    print(json.dumps(result._asdict(), indent=2) if options.json else printable(str(result)))
    return 0 if result.exact else 1


def _conform(options: argparse.Namespace) -> int:
    from unisample.tables.conformance import Runner, checks  # slow to import

    found = tables.load_all(options.tables)
    counts: Counter[str] = Counter()
    skipped: Counter[str] = Counter()
    with closing(Runner()) as runner:
        for number, table in enumerate(found.values(), 1):
            if sys.stderr.isatty():
                print(f"\033[K{number}/{len(found)} {table.concept}", end="\r", file=sys.stderr)
            for check in checks(table, options.tables):
                status, detail = runner.run(check)
                counts[status] += 1
                if status == "drift":
                    print(printable(f"DRIFT {check.id}: {detail}"), flush=True)
                elif status == "not checked":
                    skipped[detail] += 1
    for reason, count in skipped.items():
        print(f"{count} not checked: {reason}".ljust(40))
    print(f"{len(found)} tables: {counts['ok']} checks passed, {counts['drift']} drifted")
    return 1 if counts["drift"] else 0


def _reference(options: argparse.Namespace) -> int:
    from unisample.tables import page, reference

    found = list(tables.load_all(options.tables).values())
    options.folder.mkdir(parents=True, exist_ok=True)
    for name, text in {
        "reference.md": reference.markdown(found),
        "reference.html": page.html(found),
    }.items():
        (options.folder / name).write_text(text, "utf-8", newline="\n")
        print(options.folder / name)
    return 0
