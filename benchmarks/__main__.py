"""Print rows of the table in docs/performance.md: the headlines, the named groups, or all."""

import argparse
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks import page
from benchmarks.timing import HEADER, line, run_group

GROUPS = {
    "images": "Images",
    "text_files": "JSON Lines and CSV",
    "tokens": "Tokens, written folders and HDF5",
    "more_images": "Large photos, strong augmentation and CIFAR",
    "image_files": "Folders and tar shards",
    "indexes": "What an index costs",
    "streams": "Streams",
    "ported_images": "torchvision's pipelines, ported",
    "ported_mindspore": "MindSpore's image pipelines, ported",
    "arrays": "Arrays",
    "samplers": "Samplers",
    "planning": "Mixtures, budgets and packing",
    "shapes": "Awkward shapes",
    "datasets": "Rows and views",
    "workers": "Workers",
    "chunks": "Chunks and files",
    "files": "Small and remote files",
    "adapters": "Inside the frameworks' loaders",
    "trainers": "Inside Transformers, Keras and MindSpore's Model",
    "trainers_torch": "Inside Accelerate, Lightning and Fabric",
    "dialects": "The torch-shaped dialect",
    "mindspore_dialect": "The MindSpore-shaped dialect",
    "weights": "Initializers",
    "commands": "Commands",
}
KNOWN = GROUPS | {"cuda": "On a GPU"}
HEADLINES = ["images", "text_files", "tokens", "arrays"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="group", help=", ".join(["all", *KNOWN]))
    parser.add_argument("--write", action="store_true", help="update the page and its chart")
    options = parser.parse_args()
    groups = list(GROUPS) if options.groups == ["all"] else options.groups or HEADLINES
    if unknown := set(groups) - set(KNOWN):
        parser.error(f"no such group: {', '.join(unknown)}")
    print(HEADER)
    for group in groups:
        # A process each, so that no group pays for another's threads and garbage.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            rows = list(map(line, pool.submit(run_group, group).result()))
        print(page.heading(KNOWN[group]), *rows, sep="\n", flush=True)
        if options.write and group in GROUPS:
            table = page.read() | {GROUPS[group]: rows}
            page.write({title: table[title] for title in GROUPS.values() if title in table})
    if options.write:
        from benchmarks.chart import draw

        draw(page.read(), page.PAGE.with_suffix(".png"))


if __name__ == "__main__":
    main()
