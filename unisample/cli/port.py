"""`unisample port`."""

import argparse
import json
import sys
from pathlib import Path

from unisample.cli.terminal import printable


def add_to(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "port",
        help="rewrite data and initializer code for another framework",
        description="Shows a diff and a report. The code is parsed and never run. The exit status "
        "is 1 if a call or a file needs a person, or data code still needs its old framework.",
    )
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="a file or a folder")
    parser.add_argument(
        "--to", type=str.lower, choices=("torch", "mindspore", "jax"), required=True
    )
    parser.add_argument(
        "--only", choices=("data", "init"), help="port data code alone, or initializers alone"
    )
    parser.add_argument("--write", action="store_true", help="replace the files")
    parser.add_argument(
        "--native", action="store_true", help="import no unisample, wherever that is safe"
    )
    parser.add_argument(
        "--json", action="store_true", help="print the report as JSON, and the diff to stderr"
    )
    parser.set_defaults(run=_port)


def _port(options: argparse.Namespace) -> int:
    from tqdm import tqdm

    from unisample.port.job import Options  # slow to import
    from unisample.port.project import port

    report, diff = port(
        options.paths,
        Options(options.to, options.native, only=options.only),
        write=options.write,
        progress=lambda done, count: tqdm(
            done, total=count, unit="file", disable=count < 20, leave=False
        ),
    )
    if not options.write:
        stream = sys.stderr if options.json else sys.stdout
        stream.write(printable(diff, keep="\t\r\n") if stream.isatty() else diff)
    if options.json:
        print(json.dumps(report.as_json(), indent=2))
    else:
        print("\n".join(printable(line, keep="") for line in report.lines()))
    return int(report.needs_review)
