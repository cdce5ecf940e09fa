"""Feed the standard library's docstrings, as bytes, through one pipeline into three frameworks.

Five packages of very different size are mixed by temperature. The texts are then batched in two
ways, packed and bucketed, and each framework scores them with the same byte-bigram model.
"""

import ast
import contextlib
import io
import sysconfig
from pathlib import Path

import jax
import mindspore
import numpy as np
import torch

import unisample as us

PACKAGES = "asyncio", "email", "json", "logging", "unittest"
LONGEST = 512


def docstrings(package):
    """Read from the source files, so nothing is imported."""
    found = []
    for path in sorted(Path(sysconfig.get_path("stdlib"), package).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                found.append(ast.get_docstring(node))
    return [np.frombuffer(text.encode(), np.uint8).astype(np.int32) for text in found if text]


def bigram_losses(texts):
    """The loss of each byte after each byte, at `256 * before + after`."""
    pairs = np.concatenate([256 * text[:-1] + text[1:] for text in texts])
    counts = np.bincount(pairs, minlength=256 * 256).reshape(256, 256) + 0.01
    return -np.log2(counts / counts.sum(1, keepdims=True)).astype(np.float32).ravel()


def packed_loss(table, batch):
    """The summed loss and the number of bytes scored. No pair reaches across two texts."""
    scored = batch.positions[:, 1:] > 0
    return score(table, batch.tokens, scored)


def padded_loss(table, step):
    (tokens, real_tokens), real_rows = step
    return score(table, tokens, real_tokens[:, 1:] & real_rows[:, None])


def score(table, tokens, scored):
    """Written with operators alone, so that it runs on any framework's tensors."""
    return (table[256 * tokens[:, :-1] + tokens[:, 1:]] * scored).sum(), scored.sum()


def evaluate(name, texts, table, loss, **options):
    compiled = []

    @jax.jit
    def jax_loss(table, batch):
        compiled.append(batch)
        return loss(table, batch)

    frameworks = {
        "torch": (torch.from_numpy, loss),
        "mindspore": (mindspore.Tensor, loss),
        "jax": (jax.numpy.asarray, jax_loss),
    }
    means = {}
    for backend, (tensor, step) in frameworks.items():
        loader, own = us.Loader(texts, backend=backend, **options), tensor(table)
        sums = [[float(part) for part in step(own, batch)] for batch in loader]
        total, count = np.sum(sums, 0)
        means[backend] = total / count
    np.testing.assert_allclose(list(means.values()), means["torch"], rtol=1e-5)
    print(
        f"{name}: {len(loader)} steps, the same loss of {means['torch']:.4f} bits per byte in "
        f"{', '.join(means)}; JAX compiled {len(compiled)} time(s)"
    )


def main():
    sources = [docstrings(package) for package in PACKAGES]
    everything = [text for source in sources for text in source]
    mixture = us.MixtureSampler(sources, temperature=2, num_samples=1000)
    texts = [everything[row] for row in mixture]
    lengths = np.array([len(text) for text in texts])
    table = bigram_losses(everything)
    print(f"Drew {len(texts)} of {len(everything)} docstrings, of up to {lengths.max()} bytes.")

    packs = us.PackingSampler(lengths, LONGEST, packs=8, too_long="keep")
    print(f"Packs are {lengths.clip(max=LONGEST).sum() / (len(packs) * 8 * LONGEST):.1%} full.")
    rule = us.Pack(LONGEST, packs=8, truncate=True)
    evaluate("Packed", texts, table, packed_loss, batch_sampler=packs, batchify=rule)

    boundaries = 64, 128, 256, LONGEST
    buckets = us.TokenBudgetSampler(lengths, 8 * LONGEST, boundaries=boundaries, too_long="keep")
    rule = us.Pad(length=boundaries, mask=True, truncate=True)
    options = {"batch_sampler": buckets, "batchify": rule, "last_batch": "pad"}
    evaluate("Bucketed", texts, table, padded_loss, **options)


if __name__ == "__main__":
    # See "NumPy 2" in docs/mindspore.md.
    with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(SystemError):
        mindspore.Tensor([1.0]) + mindspore.Tensor([1.0])
    main()
