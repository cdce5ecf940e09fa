"""From JSONL.gz through GPT-2's tokenizer to packed batches, in torch, MindSpore and JAX.

    python examples/pack_jsonl.py [FILE.jsonl.gz ...]

Each line needs a "text". With no file, the docstrings of Python's own library stand in.
"""

import functools
import gzip
import importlib
import inspect
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

import unisample as us

CAPACITY, PACKS, END_OF_TEXT, BUILD = 256, 4, 50256, Path("build")


def write_docstrings(path: Path) -> Path:
    modules = "argparse", "asyncio", "collections", "decimal", "logging", "os", "statistics"
    with gzip.open(path, "wt", encoding="utf-8") as file:
        for module in map(importlib.import_module, modules):
            for name, member in inspect.getmembers(module, callable):
                print(json.dumps({"name": name, "text": inspect.getdoc(member)}), file=file)
    return path


@functools.cache
def tokenizer() -> Tokenizer:
    return Tokenizer.from_pretrained("distilbert/distilgpt2")


def tokenize(row: dict[str, Any]) -> dict[str, np.ndarray]:
    return {"tokens": np.array([*tokenizer().encode(row["text"]).ids, END_OF_TEXT], np.int32)}


def packed(documents: Any, **options: Any) -> us.Loader:
    sampler = us.PackingSampler(documents.lengths(), CAPACITY, packs=PACKS, too_long="keep")
    rule = us.Pack(CAPACITY, packs=PACKS, truncate=True)
    return us.Loader(documents, batch_sampler=sampler, batchify=rule, with_info=True, **options)


def main() -> None:
    BUILD.mkdir(exist_ok=True)
    texts = us.JsonlDataset(sys.argv[1:] or write_docstrings(BUILD / "docstrings.jsonl.gz"))
    texts = texts.filter(bool, columns="text")
    documents = us.write(texts.map(tokenize), BUILD / "tokens", overwrite=True, num_workers=2)
    print(f"{len(documents):,} documents, {documents.lengths().sum():,} tokens")

    first = packed(documents).peek()[0]["tokens"]
    for backend in "torch", "mindspore", "jax":
        tokens = packed(documents, backend=backend).peek()[0]["tokens"].tokens
        assert (us.backends.to_numpy(tokens) == first.tokens).all()
        print(f"{backend}: the same packs, {(first.segment_ids > 0).mean():.0%} full")

    # Two ranks take three steps in torch. One process then finishes the epoch in JAX.
    ranks = [packed(documents, backend="torch", num_replicas=2, rank=rank) for rank in range(2)]
    seen = [info.indices for loader in ranks for _, info in loader.steps(3)]
    alone = packed(documents, backend="jax")
    alone.load_state_dict(json.loads(json.dumps(ranks[0].state_dict())))
    seen += [info.indices for _, info in alone]
    assert sorted(np.concatenate(seen)) == list(range(len(documents)))
    print("stopped on two ranks and resumed on one: each document came once")


if __name__ == "__main__":
    main()
