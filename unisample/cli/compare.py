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
        description="Runs both files, each in a process of its own, and compares the batches of "
        "two loaders. The exit status is 0 if they are the same, 1 if not, and 2 for an error.",
    )
    parser.add_argument("a", metavar="A.py:NAME", help="a loader, or a function that returns one")
    parser.add_argument("b", metavar="B.py:NAME", help="another")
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
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--plot",
        nargs="?",
        const=Path("compare.png"),
        type=Path,
        metavar="FILE",
        help="draw both orders; default: compare.png",
    )
    parser.set_defaults(run=_compare)


def _compare(options: argparse.Namespace) -> int:
    from unisample.comparing.api import compare_sides  # slow to import
    from unisample.comparing.scripts import Script
    from unisample.comparing.sources import ReadOptions

    reading = ReadOptions.checked(
        options.epochs, options.steps, options.set_epoch, options.fresh_iterators
    )
    scripts = [Script.parse(options.a), Script.parse(options.b)]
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
