"""Print the table of docs/performance.md. Name groups to run only those."""

import argparse
import importlib
import warnings

from benchmarks.timing import HEADER, line

GROUPS = (
    "samplers",
    "arrays",
    "shapes",
    "adapters",
    "datasets",
    "chunks",
    "weights",
    "planning",
    "dialects",
    "mindspore_dialect",
    "commands",
)
KNOWN = (*GROUPS, "cuda")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=", ".join(KNOWN))
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(KNOWN):
        parser.error(f"no such group: {', '.join(unknown)}")
    warnings.filterwarnings("ignore", ".*(os.fork|set_vital)")  # from the peers
    print(HEADER)
    for group in groups:
        for result in importlib.import_module(f"benchmarks.{group}").cases():
            print(line(result), flush=True)


if __name__ == "__main__":
    main()
