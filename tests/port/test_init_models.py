"""A ported model is built in its old framework, then in its new one, with equal weights."""

import mindspore  # noqa: F401 (so that conftest gets past its first operation)
import numpy as np
import pytest
import torch

from tests.port.helpers import ported
from unisample import init
from unisample.backends import to_numpy
from unisample.comparing.isolation import global_generators_kept
from unisample.generators import INIT_STREAM, SeedStream
from unisample.port.job import Options
from unisample.port.module import port_module

TORCH = """
import functools
import torch
from timm.layers import trunc_normal_
from torch import nn

def build():
    fc, conv = nn.Linear(3, 4), nn.Conv2d(2, 4, (3, 5))
    norm, table = nn.LayerNorm(4), nn.Embedding(5, 4)
    token = nn.Parameter(torch.zeros((1, 4)))
    fill = functools.partial(nn.init.kaiming_normal_, mode="fan_out")
    fill(conv.weight)
    nn.init.xavier_uniform_(fc.weight.data, gain=nn.init.calculate_gain("relu"))
    fc.bias.data.uniform_(-1, 1)
    norm.weight.data.fill_(2)
    nn.init.normal_(table.weight, std=0.02)
    trunc_normal_(token, std=0.02)
    return [conv.weight, fc.weight, fc.bias, norm.weight, table.weight, token]
"""
MINDSPORE = """
import numpy as np
import mindspore as ms
from mindspore import nn
from mindspore.common.initializer import HeNormal, Initializer, TruncatedNormal, initializer

class Steps(Initializer):
    def _initialize(self, array):
        array[...] = np.arange(array.size).reshape(array.shape)

def build(chosen="xavier_uniform"):
    fc = nn.Dense(3, 4, weight_init=TruncatedNormal(0.02))
    head = nn.Dense(4, 2, weight_init="he_uniform")
    token = ms.Parameter(initializer("normal", (1, 4)))
    conv, other, norm = nn.Conv2d(2, 4, 3), nn.Dense(2, 3), nn.LayerNorm((4,))
    conv.weight.set_data(initializer(HeNormal(mode="fan_out"), conv.weight.shape))
    other.weight.set_data(initializer(chosen, other.weight.shape))
    norm.gamma.set_data(initializer(Steps(), norm.gamma.shape))
    return [conv.weight, fc.weight, head.weight, other.weight, norm.gamma, token]
"""
FLAX = """
from flax import nnx

def build(key=0):
    kernel = nnx.Linear(3, 4, kernel_init=nnx.initializers.lecun_normal(), rngs=nnx.Rngs(key))
    return [kernel.kernel]
"""
# What a person changes to port each model's layers.
LAYERS = {
    ("torch", "mindspore"): {
        "import torch\n": "import mindspore as ms\n",
        "from torch import nn": "from mindspore import nn",
        "nn.Linear": "nn.Dense",
        "LayerNorm(4)": "LayerNorm((4,))",
        "nn.Parameter(torch.": "ms.Parameter(ms.ops.",
        "norm.weight": "norm.gamma",
        "table.weight": "table.embedding_table",
    },
    ("torch", "jax"): {
        "import torch\n": "import jax.numpy as jnp\n",
        "from torch import nn": "from flax import nnx\nrngs = nnx.Rngs(0)",
        "nn.Linear(3, 4), nn.Conv2d(2, 4, (3, 5))": (
            "nnx.Linear(3, 4, rngs=rngs), nnx.Conv(2, 4, (3, 5), rngs=rngs)"
        ),
        "nn.LayerNorm(4), nn.Embedding(5, 4)": (
            "nnx.LayerNorm(4, rngs=rngs), nnx.Embed(5, 4, rngs=rngs)"
        ),
        "nn.Parameter(torch.": "nnx.Param(jnp.",
        "(conv.weight)": "(conv.kernel, layout='jax')",
        "(fc.weight,": "(fc.kernel, layout='jax',",
        "std=0.02": "std=0.02, layout='torch'",
        "conv.weight, fc.weight": "conv.kernel[...].transpose(3, 2, 0, 1), fc.kernel[...].T",
        "norm.weight": "norm.scale",
        "table.weight": "table.embedding",
    },
    ("mindspore", "torch"): {
        "import mindspore as ms": "import torch",
        "from mindspore import nn": "from torch import nn",
        "nn.Dense(3, 4, weight_init=late_init.TruncatedNormal(0.02))": (
            "nn.Linear(3, 4); late_init.TruncatedNormal(0.02)(fc.weight)"
        ),
        "nn.Dense(4, 2, weight_init=late_init.HeUniform())": (
            "nn.Linear(4, 2); late_init.HeUniform()(head.weight)"
        ),
        "nn.Dense": "nn.Linear",
        "ms.Parameter": "nn.Parameter",
        "ms.float32": "torch.float32",
        "norm.gamma": "norm.weight",
    },
    ("mindspore", "jax"): {
        "import mindspore as ms": "import jax.numpy as jnp",
        "from mindspore import nn": "from flax import nnx\nrngs = nnx.Rngs(0)",
        "nn.Dense(3, 4, weight_init=late_init.TruncatedNormal(0.02))": (
            "nnx.Linear(3, 4, rngs=rngs); late_init.TruncatedNormal(0.02)(fc.kernel, layout='jax')"
        ),
        "nn.Dense(4, 2, weight_init=late_init.HeUniform())": (
            "nnx.Linear(4, 2, rngs=rngs); late_init.HeUniform()(head.kernel, layout='jax')"
        ),
        "nn.Conv2d(2, 4, 3), nn.Dense(2, 3), nn.LayerNorm((4,))": (
            "nnx.Conv(2, 4, (3, 3), rngs=rngs), nnx.Linear(2, 3, rngs=rngs), "
            "nnx.LayerNorm(4, rngs=rngs)"
        ),
        "ms.Parameter": "nnx.Param",
        "ms.float32": "jnp.float32",
        "(conv.weight,": "(conv.kernel, layout='jax',",
        "(other.weight, chosen": "(other.kernel, chosen, layout='jax'",
        "conv.weight,": "conv.kernel[...].transpose(3, 2, 0, 1),",
        ".weight,": ".kernel[...].T,",
        "norm.gamma": "norm.scale",
    },
}


def weights(code, seed=0, **options):
    with global_generators_kept():
        exec(code, found := {})
        init.seed(seed)
        return [np.array(to_numpy(one[...])).tolist() for one in found["build"](**options)]


def edited(code, changes):
    for old, new in changes.items():
        assert old in code
        code = code.replace(old, new)
    return code


@pytest.mark.parametrize(("source", "to"), LAYERS)
def test_equal_weights_before_and_after_the_layers_are_ported(source, to):
    before, _ = ported({"torch": TORCH, "mindspore": MINDSPORE}[source], to)
    after = edited(before, LAYERS[source, to])
    assert f"import {source}" not in after
    assert weights(after) == weights(before) != weights(before, seed=1)


@pytest.mark.parametrize(
    ("to", "layer"), [("torch", "nn.Linear(3, 4)"), ("mindspore", "nn.Dense(3, 4)")]
)
def test_a_flax_layer_follows_its_key_and_a_seed_makes_its_port_equal(to, layer):
    before, _ = ported(FLAX, to)
    assert weights(before, seed=1) == weights(before) != weights(before, key=1)
    seeded = edited(before, {"lecun_normal": "lecun_normal, seed=5"})
    after = edited(
        seeded,
        {
            "from flax import nnx": f"from {to} import nn",
            "nnx.Linear(3, 4, kernel_init=": "(",
            ", rngs=nnx.Rngs(key))": f")({layer}.weight)",
            "kernel.kernel": "kernel.T",
        },
    )
    assert weights(after) == weights(seeded)


@pytest.mark.parametrize("forgotten", ["std=0.02", "(fc.weight,"])
def test_a_flax_matrix_with_no_layout_is_an_error(forgotten):
    without = LAYERS["torch", "jax"][forgotten].replace("layout=", "seed=1 or ")
    code = edited(ported(TORCH, "jax")[0], LAYERS["torch", "jax"] | {forgotten: without})
    with pytest.raises(TypeError, match="needs layout="):
        weights(code)


@pytest.mark.parametrize(
    ("code", "seeding"),
    [(TORCH, "torch.manual_seed"), (MINDSPORE, "ms.set_seed")],
    ids=["torch", "mindspore"],
)
def test_weights_follow_a_seed_call_that_stays_the_frameworks(code, seeding):
    code += f"unseeded = build\ndef build(number):\n    {seeding}(number)\n    return unseeded()\n"
    result = port_module(code, Options("jax", only="init"))
    new = result.text.edited(result.edits)
    assert f"{seeding}(us_init.also_seed(number))" in new
    assert weights(new, 5, number=1) == weights(new, number=1) != weights(new, number=2)


@pytest.mark.parametrize(
    ("source", "reseed"),
    [(TORCH, torch.manual_seed), (MINDSPORE, np.random.seed)],
    ids=["torch", "mindspore"],
)
def test_weights_follow_a_seed_that_the_port_does_not_see(source, reseed):
    def weights(seed):
        with global_generators_kept():
            INIT_STREAM.set_state(SeedStream().get_state())  # as in a new run
            exec(code, model := {})
            reseed(seed)
            return to_numpy(model["build"]()[0]).tolist()

    code = ported(source.replace("timm.layers", "torch.nn.init"), "jax")[0]
    assert weights(1) == weights(1) != weights(2)
