import copy
import inspect
import pickle

import jax
import mindspore as ms
import numpy as np
import pytest
import torch
from mindspore.common import initializer as native

from tests.init.test_init import alike, wide
from tests.port.helpers import ported, result_of
from unisample import init
from unisample.comparing.isolation import global_generators_kept
from unisample.dialects import late_init

CLASSES = [name for name in native.__all__ if name.lower() != "initializer"]
CALLS = [f"{name}()" for name in CLASSES if name not in ("Constant", "Sparse", "Dirac")] + [
    "Constant(2)",
    "Sparse(0.3, 2)",
    "Uniform(3)",
    "Normal(2, 3)",
    "TruncatedNormal(2, 3, 1, 4)",
    "XavierUniform(2)",
    "XavierNormal(2)",
    "Orthogonal(2)",
    "HeUniform(2, 'fan_out')",
    "HeNormal(0, 'fan_in', 'tanh')",
    "VarianceScaling(2, 'fan_avg', 'untruncated_normal')",
    "VarianceScaling(2, 'fan_out', 'uniform')",
]


@pytest.mark.parametrize("name", CLASSES)
def test_the_arguments_are_mindspores(name):
    ours, theirs = (
        [
            (p.name, p.default)
            for p in inspect.signature(vars(of)[name].__init__).parameters.values()
        ]
        for of in (late_init, native)
    )
    assert ours == theirs


@pytest.mark.parametrize("code", CALLS)
def test_the_distributions_are_mindspores(code):
    np.random.seed(0)
    init.seed(0)
    ours, theirs = (
        native.initializer(eval(code, vars(of)), (300, 100)).init_data()
        for of in (late_init, native)
    )
    assert alike(ours, theirs)


@pytest.mark.parametrize("code", CALLS)
def test_an_object_gives_the_values_of_the_call_that_the_port_writes(code):
    head = "import mindspore as ms\nimport mindspore.common.initializer as I\n"
    body = f"r = ms.Parameter(ms.ops.zeros((3, 5)))\nr.set_data(I.initializer(I.{code}, r.shape))\n"
    init.seed(0)
    written = result_of(ported(head + body, "torch")[0])[1]
    init.seed(0)
    assert wide(eval(code, vars(late_init))(torch.empty(3, 5))) == pytest.approx(written, rel=1e-6)


def test_it_knows_mindspores_strings():
    theirs = {name: kind.__name__ for name, kind in native._INITIALIZER_ALIAS.items()}
    assert {name: kind.__name__ for name, kind in late_init.classes.NAMED.items()} == theirs


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_is_still_mindspores_too(clone):
    made = clone(late_init.Normal(0.0, 3.0))
    assert isinstance(made, late_init.Normal)
    assert ms.nn.Dense(1, 1, made).weight.tolist() == [[3]]


@pytest.mark.parametrize(
    ("dtype", "kind"),
    [
        (None, torch.Tensor),
        (torch.float16, torch.Tensor),
        (ms.float16, ms.Tensor),
        (jax.numpy.float16, jax.Array),
        (np.float16, np.ndarray),
    ],
)
@pytest.mark.parametrize("chosen", ["ones", 1, late_init.One(), np.ones(2)])
def test_the_dtype_decides_the_framework(dtype, kind, chosen):
    made = late_init.initializer(chosen, 2, dtype)
    assert isinstance(made, kind)
    assert wide(made).tolist() == [1, 1]


def test_shards_of_a_parameter_differ_and_replicas_agree():
    def shard(index):
        lazy = late_init.initializer("normal", (4, 2), ms.float32)
        return lazy.init_data(slice_index=index, shape=(2, 2)).tolist()

    with global_generators_kept():
        ms.set_seed(1)
        assert shard(0) == shard(0) != shard(1)


def test_a_filling_function_is_an_initializer():
    assert late_init.initializer(torch.nn.init.ones_, 2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("chosen", "message"),
    [("mine", "init must be one of"), (None, "init must be a name"), (np.ones(3), "the shape")],
)
def test_bad_input(chosen, message):
    with pytest.raises((TypeError, ValueError), match=message):
        late_init.initializer(chosen, 2)
    with pytest.raises((TypeError, ValueError), match=message):
        late_init.fill_(np.empty(2), chosen)
