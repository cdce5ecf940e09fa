"""An MLP and a CNN, built from each framework's own layers, that start from the same weights."""

import contextlib
import io
import sys
from functools import partial

import flax.linen
import jax
import mindspore as ms
import numpy as np
import torch

from unisample import init
from unisample.adapters import jax as to_jax
from unisample.adapters import mindspore as to_mindspore

# Each layer's name, inputs and outputs. The convolutions are 3 x 3, with no padding.
MODELS = {
    "MLP": {"dense1": (192, 32), "dense2": (32, 16), "dense3": (16, 10)},
    "CNN": {"conv1": (3, 4), "conv2": (4, 6), "dense": (6 * 4 * 4, 10)},
}
IMAGES = init.normal((5, 3, 8, 8), seed=1)
seed_for = partial(init.seed_for, 0)


def initializers(adapter, name):
    return (
        adapter.as_initializer(init.kaiming_normal, seed=seed_for(f"{name}.weight")),
        adapter.as_initializer(init.uniform, -0.1, 0.1, seed=seed_for(f"{name}.bias")),
    )


def in_torch(layers):
    x = torch.from_numpy(IMAGES)
    for name, sizes in layers.items():
        layer = torch.nn.Conv2d(*sizes, 3) if "conv" in name else torch.nn.Linear(*sizes)
        init.kaiming_normal_(layer.weight, seed=seed_for(f"{name}.weight"))
        init.uniform_(layer.bias, -0.1, 0.1, seed=seed_for(f"{name}.bias"))
        x = torch.tanh(layer(x if "conv" in name else x.flatten(1)))
    return x.detach().numpy()


def in_mindspore(layers):
    x = ms.Tensor(IMAGES)
    for name, sizes in layers.items():
        weight, bias = initializers(to_mindspore, name)
        own = {"weight_init": weight, "bias_init": bias, "has_bias": True}
        if "conv" in name:
            x = ms.nn.Conv2d(*sizes, 3, pad_mode="valid", **own)(x)
        else:
            x = ms.nn.Dense(*sizes, **own)(x.reshape(len(x), -1))
        x = ms.ops.tanh(x)
    return x.asnumpy()


def in_flax(layers):
    class Model(flax.linen.Module):
        @flax.linen.compact
        def __call__(self, x):
            for name, (_, outputs) in layers.items():
                kernel, bias = initializers(to_jax, name)
                own = {"kernel_init": kernel, "bias_init": bias, "precision": "highest"}
                if "conv" in name:  # Flax keeps the channels last
                    conv = flax.linen.Conv(outputs, (3, 3), padding="VALID", **own)
                    x = conv(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
                else:
                    x = flax.linen.Dense(outputs, **own)(x.reshape(len(x), -1))
                x = jax.nn.tanh(x)
            return x

    weights = jax.jit(Model().init)(jax.random.key(0), IMAGES)
    return np.asarray(Model().apply(weights, IMAGES))


if __name__ == "__main__":
    # See "NumPy 2" in docs/mindspore.md.
    with contextlib.redirect_stderr(io.StringIO()), contextlib.suppress(SystemError):
        ms.Tensor([1.0]) + ms.Tensor([1.0])
    gaps = []
    for model, layers in MODELS.items():
        for framework, run in {"MindSpore": in_mindspore, "Flax": in_flax}.items():
            gaps.append(np.abs(run(layers) - in_torch(layers)).max())
            print(f"{model} in {framework}: outputs differ from torch's by at most {gaps[-1]:.1e}")
    sys.exit(not max(gaps) < 1e-4)
