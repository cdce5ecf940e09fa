"""One pipeline and one set of starting weights, trained in torch, MindSpore and JAX.

Run it with `make demo`. It exits with 1 if the three runs differ.
"""

import contextlib
import io
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from tqdm import tqdm

import unisample as us
from unisample import init

EPOCHS, BATCH_SIZE, RATE, TOLERANCE = 10, 32, 0.2, 1e-4
PLOT = Path("build/digits.png")


def pipeline(backend):
    """The only description of the data. Each framework gets it with its own tensors."""
    digits = load_digits()
    data = us.ArrayDataset(image=np.float32(digits.data / 16), label=np.int32(digits.target))
    train, test = data.random_split([8, 2], seed=0, stratify=digits.target)
    return (
        us.Loader(train, BATCH_SIZE, shuffle=True, seed=0, backend=backend),
        us.Loader(test, 128, backend=backend),
    )


def starting_weights(backend):
    """A 64-32-10 network, as [weight, bias, weight, bias]. Weights are (in, out)."""
    weights = []
    for name, shape in {"hidden": (64, 32), "output": (32, 10)}.items():
        seed = init.seed_for(0, name)
        weights.append(init.xavier_uniform(shape, seed=seed, layout="jax", backend=backend))
        weights.append(init.zeros(shape[1], backend=backend))
    return weights


def forward(weights, images, relu):
    w1, b1, w2, b2 = weights
    return relu(images @ w1 + b1) @ w2 + b2


# Each framework gives a training step, which returns the loss, and a function to predict with.


def in_torch():
    import torch

    weights = [tensor.requires_grad_() for tensor in starting_weights("torch")]
    optimizer = torch.optim.SGD(weights, RATE)

    def step(images, labels):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(
            forward(weights, images, torch.relu), labels.long()
        )
        loss.backward()
        optimizer.step()
        return loss.item()

    return step, lambda images: forward(weights, images, torch.relu).detach()


def in_mindspore():
    os.environ.setdefault("GLOG_v", "3")
    import mindspore as ms

    # See "NumPy 2" in docs/mindspore.md.
    with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(SystemError):
        ms.Tensor([1.0]) + ms.Tensor([1.0])

    weights = [ms.Parameter(w, f"w{n}") for n, w in enumerate(starting_weights("mindspore"))]
    optimizer = ms.nn.SGD(weights, RATE)

    def loss_of(images, labels):
        return ms.ops.cross_entropy(forward(weights, images, ms.ops.relu), labels)

    loss_and_gradients = ms.value_and_grad(loss_of, None, weights)

    def step(images, labels):
        loss, gradients = loss_and_gradients(images, labels)
        optimizer(gradients)
        return float(loss)

    return step, lambda images: forward(weights, images, ms.ops.relu)


def in_jax():
    import jax

    jax.config.update("jax_default_matmul_precision", "highest")  # accelerators round by default
    weights = starting_weights("jax")

    def loss_of(weights, images, labels):
        scores = jax.nn.log_softmax(forward(weights, images, jax.nn.relu))
        return -scores[np.arange(len(labels)), labels].mean()

    @jax.jit
    def update(weights, images, labels):
        loss, gradients = jax.value_and_grad(loss_of)(weights, images, labels)
        return loss, [w - RATE * gradient for w, gradient in zip(weights, gradients, strict=True)]

    def step(images, labels):
        loss, weights[:] = update(weights, images, labels)
        return float(loss)

    return step, lambda images: forward(weights, images, jax.nn.relu)


@dataclass
class Run:
    name: str
    batches: list = field(default_factory=list)
    losses: list = field(default_factory=list)
    accuracy: float = 0.0


def train(name, build):
    step, predict = build()
    train_loader, test_loader = pipeline(name.lower())
    run = Run(name)
    with tqdm(total=EPOCHS * len(train_loader), desc=f"{name:9}", unit="step", ncols=78) as bar:
        for _ in range(EPOCHS):
            for batch in train_loader:
                run.batches.append([column.tolist() for column in batch.values()])
                run.losses.append(step(batch["image"], batch["label"]))
                bar.update()
    hits = [
        np.argmax(predict(batch["image"]).tolist(), 1) == batch["label"].tolist()
        for batch in test_loader
    ]
    run.accuracy = np.concatenate(hits).mean()
    return run


def report(runs):
    """Print each run against the first, and say whether all agree."""
    row = "{:<11}{:>7}{:>19}{:>18}{:>12}{:>15}".format
    print()
    print(
        row(
            "Framework",
            "Steps",
            "Batches identical",
            "Largest loss gap",
            "Final loss",
            "Test accuracy",
        )
    )
    agree = True
    for run in runs:
        same = run.batches == runs[0].batches
        gap = np.abs(np.subtract(run.losses, runs[0].losses)).max()
        agree &= bool(same and gap <= TOLERANCE)
        compared = (
            ("yes" if same else "NO", f"{gap:.1e}") if run is not runs[0] else ("reference",) * 2
        )
        print(
            row(
                run.name, len(run.losses), *compared, f"{run.losses[-1]:.4f}", f"{run.accuracy:.1%}"
            )
        )
    verdict = "identical, and step losses equal" if agree else "NOT all identical with losses equal"
    print(f"\nBatches are {verdict} to {TOLERANCE:.0e}.")
    return agree


def plot(runs):
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    # The curves coincide, so each is drawn thinner than the one under it.
    for run, width, colour in zip(
        runs, (5, 2.4, 0.7), ("#f4b183", "#2e86c1", "black"), strict=True
    ):
        axes.plot(run.losses, label=run.name, linewidth=width, color=colour)
    axes.set(xlabel="Step", ylabel="Training loss", title="Digits: one pipeline, three frameworks")
    axes.legend()
    PLOT.parent.mkdir(exist_ok=True)
    figure.savefig(PLOT, dpi=130)
    print(f"The three curves are in {PLOT}.")


if __name__ == "__main__":
    runs = [train("torch", in_torch), train("MindSpore", in_mindspore), train("JAX", in_jax)]
    agree = report(runs)
    plot(runs)
    sys.exit(not agree)
