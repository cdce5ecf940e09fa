"""Train on a folder of images in torch, stop in the middle of an epoch, and go on in Flax.

    python examples/image_folder.py [FOLDER]

FOLDER has a subfolder for each class. Without one, scikit-learn's digits are written as PNG files.
"""

import json
import sys
from pathlib import Path

import jax
import numpy as np
import optax
import torch
from flax import nnx
from PIL import Image
from sklearn.datasets import load_digits

import unisample as us
from unisample import vision

SIDE, WIDTH, BATCH, RATE, EPOCHS, BUILD = 16, 32, 32, 0.1, 6, Path("build")


def write_digits(root: Path) -> Path:
    digits = load_digits()
    for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        image = Image.fromarray((pixels * 15).astype(np.uint8)).resize((32, 32))
        image.save(root / str(label) / f"{number}.png")
    return root


def loaders(folder: us.ImageFolder, backend: str, layout: str) -> tuple[us.Loader, us.Loader]:
    """The same rows and the same crops for either framework, each in its own layout."""
    normalize = vision.Normalize(0.3, 0.3, layout=layout)
    augment = vision.Compose([vision.RandomResizedCrop(SIDE, scale=(0.8, 1)), normalize])
    center = vision.Compose([vision.Resize(SIDE), vision.CenterCrop(SIDE), normalize])
    train, test = folder.random_split([8, 2], stratify=folder.labels)
    return (
        us.Loader(train.random_map(augment), BATCH, shuffle=True, num_workers=2, backend=backend),
        us.Loader(test.map(center), BATCH, backend=backend),
    )


def start_in_torch(folder: us.ImageFolder) -> np.ndarray:
    """Saves the weights and the Loader's state. Returns the batch that would have come next."""
    torch.manual_seed(0)
    convolution = torch.nn.Conv2d(3, WIDTH, 4, stride=4)
    linear = torch.nn.Linear(WIDTH * (SIDE // 4) ** 2, len(folder.classes))
    optimizer = torch.optim.SGD([*convolution.parameters(), *linear.parameters()], RATE)
    loader, _ = loaders(folder, "torch", "CHW")
    loader.show(BUILD / "batch.png")
    for batch in loader.steps(len(loader) * 3 // 2):
        features = convolution(batch["image"]).relu().permute(0, 2, 3, 1).flatten(1)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(linear(features), batch["label"]).backward()
        optimizer.step()
    print(f"torch stopped in epoch {loader.epoch}")

    weights = {
        "kernel": convolution.weight.permute(2, 3, 1, 0),
        "bias": convolution.bias,
        "last_kernel": linear.weight.T,
        "last_bias": linear.bias,
    }
    np.savez(BUILD / "weights.npz", **{name: one.detach() for name, one in weights.items()})
    (BUILD / "loader.json").write_text(json.dumps(loader.state_dict()))
    return next(loader.steps(1))["image"].numpy()


class Classifier(nnx.Module):
    def __init__(self, weights: dict[str, np.ndarray]) -> None:
        self.convolution = nnx.Conv(3, WIDTH, (4, 4), strides=4, rngs=nnx.Rngs(0))
        self.linear = nnx.Linear(*weights["last_kernel"].shape, rngs=nnx.Rngs(0))
        for layer, prefix in (self.convolution, ""), (self.linear, "last_"):
            layer.kernel[...], layer.bias[...] = (
                weights[f"{prefix}kernel"],
                weights[f"{prefix}bias"],
            )

    def __call__(self, images: jax.Array) -> jax.Array:
        return self.linear(nnx.relu(self.convolution(images)).reshape(len(images), -1))


@nnx.jit
def step(model: Classifier, optimizer: nnx.Optimizer, batch: dict[str, jax.Array]) -> None:
    def loss(model: Classifier) -> jax.Array:
        logits = model(batch["image"])
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch["label"]).mean()

    optimizer.update(model, nnx.grad(loss)(model))


def go_on_in_flax(folder: us.ImageFolder, due: np.ndarray) -> None:
    model = Classifier(dict(np.load(BUILD / "weights.npz")))
    optimizer = nnx.Optimizer(model, optax.sgd(RATE), wrt=nnx.Param)
    loader, test = loaders(folder, "jax", "HWC")
    loader.load_state_dict(json.loads((BUILD / "loader.json").read_text()))
    np.testing.assert_array_equal(loader.peek()["image"], due.transpose(0, 2, 3, 1))
    print("Flax starts with the batch that torch would have had next")
    while (epoch := loader.epoch) < EPOCHS:
        for batch in loader:
            step(model, optimizer, batch)
        right = [model(batch["image"]).argmax(1) == batch["label"] for batch in test]
        print(f"epoch {epoch}: {np.concatenate(right).mean():.1%} of the test images right")


def main() -> None:
    BUILD.mkdir(exist_ok=True)
    folder = us.ImageFolder(sys.argv[1] if sys.argv[1:] else write_digits(BUILD / "digits"))
    go_on_in_flax(folder, start_in_torch(folder))


if __name__ == "__main__":
    main()
