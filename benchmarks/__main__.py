"""Print the table of docs/performance.md. Name groups to run only those."""

import argparse
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.timing import HEADER, line, run_group

GROUPS = {
    "samplers": "Samplers",
    "planning": "Mixtures, budgets and packing",
    "arrays": "Arrays",
    "shapes": "Awkward shapes",
    "datasets": "Rows and views",
    "workers": "Workers",
    "chunks": "Chunks and files",
    "files": "Small and remote files",
    "streams": "Streams",
    "images": "Images",
    "image_files": "Folders and tar shards",
    "tokens": "Tokens, written folders and HDF5",
    "text_files": "JSON Lines and CSV",
    "adapters": "Inside the frameworks' loaders",
    "trainers": "Inside Transformers, Keras and MindSpore's Model",
    "trainers_torch": "Inside Accelerate, Lightning and Fabric",
    "dialects": "The torch-shaped dialect",
    "ported_images": "The torchvision-shaped dialect",
    "mindspore_dialect": "The MindSpore-shaped dialect",
    "weights": "Initializers",
    "commands": "Commands",
}
KNOWN = GROUPS | {"cuda": "On a GPU"}
PAGE = Path(__file__).parents[1] / "docs/performance.md"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=", ".join(KNOWN))
    parser.add_argument("--write", action="store_true", help="update the page and its chart")
    options = parser.parse_args()
    if unknown := set(options.groups) - set(KNOWN):
        parser.error(f"no such group: {', '.join(unknown)}")
    if options.write and options.groups:
        parser.error("--write needs all the groups")
    print(HEADER)
    results, lines = {}, [HEADER]
    for group in options.groups or GROUPS:
        # A process each, so that no group pays for another's threads and garbage.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            results[KNOWN[group]] = found = pool.submit(run_group, group).result()
        lines.append("\n".join([f"| **{KNOWN[group]}** | | | | | |", *map(line, found)]))
        print(lines[-1], flush=True)
    if options.write:
        from benchmarks.chart import draw

        draw(results, PAGE.with_suffix(".png"))
        table = "\n".join(lines)
        PAGE.write_text(
            re.sub(r"(?s)\| Work \|.*?(?=\n\n)", lambda _: table, PAGE.read_text(), count=1)
        )


if __name__ == "__main__":
    main()
