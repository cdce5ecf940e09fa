"""Print the table of docs/performance.md. Name groups to run only those."""

import argparse
import importlib
import warnings

from benchmarks.timing import HEADER, line

GROUPS = ("samplers", "arrays", "datasets")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=", ".join(GROUPS))
    groups = parser.parse_args().groups or GROUPS
    if unknown := set(groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    warnings.filterwarnings("ignore", ".*os.fork")  # the peers' workers
    print(HEADER)
    for group in groups:
        for result in importlib.import_module(f"benchmarks.{group}").cases():
            print(line(result), flush=True)


if __name__ == "__main__":
    main()
