"""`unisample compare`."""

import argparse
import json
import sys
from pathlib import Path

from unisample.cli.terminal import printable


def add_to(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    parser = commands.add_parser(
        "compare",
        help="run two scripts, and compare their loaders' batches",
        usage="%(prog)s [options] A.py:NAME B.py:NAME [-- ARGUMENT ...]",
        description="Runs both files, each in a process of its own, until their loaders are "
        "assigned, and compares the batches. The exit status is 0 if they are the same, 1 if "
        "not, and 2 for an error.",
    )
    parser.add_argument(
        "a",
        metavar="A.py:NAME",
        help="a variable of the script or of one of its functions, or a function that returns a "
        "loader; NAME@LINE chooses one assignment",
    )
    parser.add_argument("b", metavar="B.py:NAME", help="another")
    # With "*", argparse would take an empty list before the options, and refuse what follows them.
    parser.add_argument(
        "arguments", nargs="+", metavar="ARGUMENT", help="after --: passed to both scripts"
    ).required = False
    parser.add_argument("--epochs", type=int, default=2, metavar="N", help="default: 2")
    parser.add_argument("--steps", type=int, metavar="N", help="read at most N batches an epoch")
    parser.add_argument(
        "--set-epoch", action="store_true", help="call set_epoch on each loader or its sampler"
    )
    parser.add_argument(
        "--fresh-iterators",
        action="store_true",
        help="read a MindSpore dataset with a new iterator for each epoch",
    )
    parser.add_argument("--atol", type=float, metavar="X", help="accept numbers that differ by X")
    parser.add_argument("--rtol", type=float, metavar="X", help="and by X times b's number")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--plot",
        nargs="?",
        const=Path("compare.png"),
        type=Path,
        metavar="FILE",
        help="draw both orders, and images that differ; default: compare.png",
    )
    parser.set_defaults(run=_compare)


def _compare(options: argparse.Namespace) -> int:
    from unisample.comparing.api import compare_sides  # slow to import
    from unisample.comparing.scripts import Script
    from unisample.comparing.sources import ReadOptions

    reading = ReadOptions.checked(
        options.epochs,
        options.steps,
        options.set_epoch,
        options.fresh_iterators,
        options.atol,
        options.rtol,
    )
    scripts = [Script.parse(text, options.arguments or ()) for text in (options.a, options.b)]
    if options.plot is not None:
        try:
            from unisample.comparing import plot
        except ModuleNotFoundError as error:
            raise ValueError(str(error)) from None
        plot.check_target(options.plot)
    result = compare_sides([script.read for script in scripts], reading)
    print(json.dumps(result.to_dict(), indent=2) if options.json else printable(str(result)))
    if options.plot is not None:
        plot.draw(result, (printable(options.a), printable(options.b))).savefig(options.plot)
        print(printable(f"wrote {options.plot}"), file=sys.stderr)
    return 0 if result else 1
