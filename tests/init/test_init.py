import hashlib
import math
import sys
import tracemalloc

import flax.linen
import jax
import jax.numpy as jnp
import mindspore as ms
import numpy as np
import pytest
import torch
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from mindspore.common import initializer as native
from scipy import stats
from threadpoolctl import threadpool_limits

from unisample import init
from unisample.adapters import jax as to_jax
from unisample.adapters import mindspore as to_mindspore
from unisample.backends import to_numpy
from unisample.generators import INIT_STREAM, SeedStream, generators_kept

RANDOM = ["uniform", "normal", "trunc_normal", "xavier_uniform", "xavier_normal"]
RANDOM += ["kaiming_uniform", "kaiming_normal", "lecun_normal", "orthogonal"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
CONV = (96, 40, 3, 5)
ALPHA = 1e-4
GOLDEN = {
    "5, seed=7": "e3b5f89651793e7e",
    "(300, 500), -0.1, 0.3, seed=7": "abf1d96be176159d",
    "(300, 500), -0.1, 0.3, seed=7, dtype='float64'": "93b174646c2a6bd7",
    "(300, 500), -3, 1, seed=7, dtype='float16'": "bcb7fdeb8aab273b",
    "(300, 500), 1, 4, seed=7, dtype='bfloat16'": "4e8ce87424edc584",
    "(300, 500), -5, 1000, seed=7, dtype='int32'": "64d7fa628ff81554",
    "5, seed=init.seed_for(7, 'layer.weight')": "079c1aac81873128",
    "init.seed(7) or 5": "0746ab49f6429e6f",
}
every_random = pytest.mark.parametrize("name", RANDOM)


def wide(tensor):
    return np.asarray(to_numpy(tensor), np.float64)


def alike(ours, theirs):
    return stats.ks_2samp(wide(ours).ravel(), wide(theirs).ravel()).pvalue > ALPHA


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *[(name, ()) for name in RANDOM if name != "lecun_normal"],
        ("uniform", (-3, 4)),
        ("normal", (0.5, 0.02)),
        ("trunc_normal", (0, 0.02)),
        ("trunc_normal", (0, 1, 0, math.inf)),
        ("trunc_normal", (1, 2, -0.5, 1.2)),
        ("xavier_uniform", (2,)),
        ("xavier_normal", (0.5,)),
        ("kaiming_uniform", (math.sqrt(5),)),
        ("kaiming_normal", (0, "fan_out", "tanh")),
        ("orthogonal", (3,)),
    ],
)
def test_distributions_are_torchs(name, arguments):
    generator = torch.Generator().manual_seed(0)
    theirs = getattr(torch.nn.init, f"{name}_")(torch.empty(CONV), *arguments, generator=generator)
    ours = getattr(init, name)(CONV, *arguments, seed=0)
    assert alike(ours, theirs)
    assert ours.std() == pytest.approx(theirs.std().item(), rel=0.015)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("lecun_normal", "lecun_normal"),
        ("xavier_uniform", "xavier_uniform"),
        ("kaiming_uniform", "he_uniform"),
        ("orthogonal", "orthogonal"),
    ],
)
def test_the_jax_layout_has_jaxs_fans(name, theirs):
    expected = getattr(jax.nn.initializers, theirs)()(jax.random.key(0), CONV[::-1])
    assert alike(getattr(init, name)(CONV[::-1], seed=0, layout="jax"), expected)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [("kaiming_normal", native.HeNormal), ("xavier_uniform", native.XavierUniform)],
)
def test_the_default_layout_has_mindspores_fans(name, theirs):
    np.random.seed(0)
    assert alike(getattr(init, name)(CONV, seed=0), native.initializer(theirs(), CONV))


@pytest.mark.parametrize(
    "arguments",
    [
        ("linear",),
        ("conv_transpose2d",),
        ("sigmoid",),
        ("tanh",),
        ("relu",),
        ("selu",),
        ("leaky_relu",),
        ("leaky_relu", 0.2),
    ],
)
def test_gains_are_torchs(arguments):
    assert init.calculate_gain(*arguments) == torch.nn.init.calculate_gain(*arguments)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_normal_has_its_tails_and_no_correlation(dtype):
    values = init.normal((64, 2, 2**15), seed=0, dtype=dtype)
    assert stats.kstest(values.ravel()[::3], "norm").pvalue > ALPHA
    assert (
        stats.binomtest(int((abs(values) > 4).sum()), values.size, 2 * stats.norm.sf(4)).pvalue
        > ALPHA
    )
    for a, b in [
        (values[:, 0], values[:, 1]),
        (values[1:], values[:-1]),
        (values[..., 1:], values[..., :-1]),
    ]:
        for power in (1, 2):
            assert abs(np.corrcoef(a.ravel() ** power, b.ravel() ** power)[0, 1]) < 0.003


@pytest.mark.parametrize(
    ("a", "b"), [(-0.1, 0.4), (0.6, 50), (3, 3.1), (8, 9), (-41, -40), (-1e6, -2), (-1, 1e9)]
)
def test_trunc_normal_anywhere_on_the_bell(a, b):
    values = init.trunc_normal(50_000, 5, 2, 5 + 2 * a, 5 + 2 * b, seed=0, dtype="float64")
    assert stats.kstest(values, stats.truncnorm(a, b, 5, 2).cdf).pvalue > ALPHA


@pytest.mark.parametrize("shape", [(7, 3), (3, 7), (4, 2, 3, 3), (1, 1)])
def test_orthogonal(shape):
    matrix = init.orthogonal(shape, 2, seed=0, dtype="float64").reshape(shape[0], -1)
    short = matrix if len(matrix) <= matrix.shape[1] else matrix.T
    np.testing.assert_allclose(short @ short.T, 4 * np.eye(len(short)), atol=1e-12)
    assert {init.orthogonal(shape, seed=seed).flat[0] > 0 for seed in range(20)} == {True, False}


@pytest.mark.parametrize("shape", [(300, 300), (97, 1000), (2000, 193)])
def test_large_float32_matrices_are_orthogonal_to_rounding(shape):
    matrix = init.orthogonal(shape, seed=1).astype(float)
    short = matrix if shape[0] <= shape[1] else matrix.T
    np.testing.assert_allclose(short @ short.T, np.eye(len(short)), atol=3e-6)


def test_orthogonal_matrices_are_uniformly_distributed():
    matrices = np.array([init.orthogonal((3, 3), seed=seed) for seed in range(1500)])
    for values in matrices.reshape(-1, 9).T:  # a coordinate on a sphere is uniform
        assert stats.kstest(values, stats.uniform(-1, 2).cdf).pvalue > ALPHA
    assert 0.45 < (np.linalg.det(matrices) > 0).mean() < 0.55
    traces = [init.orthogonal((200, 200), seed=seed).trace() for seed in range(150)]
    assert stats.kstest(traces, stats.norm.cdf).pvalue > ALPHA


@every_random
@pytest.mark.parametrize("dtype", FLOATS[:3])
def test_the_same_bits_on_every_backend(name, dtype, backend):
    made = getattr(init, name)((130, 129), seed=3, dtype=dtype, backend=backend)
    assert type(made).__module__.startswith(backend)
    assert (
        to_numpy(made).tobytes() == getattr(init, name)((130, 129), seed=3, dtype=dtype).tobytes()
    )


@pytest.mark.parametrize("name", ["uniform", "trunc_normal", "orthogonal"])
def test_the_same_bits_on_any_number_of_threads(name, monkeypatch):
    results = set()
    for threads in (1, 2, 5):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        with threadpool_limits(threads):
            results.add(getattr(init, name)((4001, 333), seed=1, dtype="float64").tobytes())
    assert len(results) == 1


@every_random
@pytest.mark.parametrize("shape", [(6, 4), (5, 4, 3), (40, 70, 5, 7), (2, 100_000)])
def test_the_same_layer_gets_the_same_weights_transposed(name, shape):
    expected = np.moveaxis(getattr(init, name)(shape, seed=1), (0, 1), (-1, -2))
    assert np.array_equal(getattr(init, name)(expected.shape, seed=1, layout="jax"), expected)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-1, 0), (0.1, 0.3), (1, 1.0000002), (-6e4, 6e4), (0, 1e-7)]
)
def test_the_upper_bound_is_never_reached(dtype, low, high):
    for values in (
        init.uniform(300_000, low, high, dtype=dtype),
        init.trunc_normal(9999, high, 1, low, high, dtype=dtype),
    ):
        assert low <= wide(values).min() <= wide(values).max() < high


@given(
    st.floats(width=32, allow_nan=False, allow_infinity=False),
    st.floats(width=32, allow_nan=False, allow_infinity=False),
)
def test_any_bounds_hold(first, second):
    low, high = sorted([first, second])
    values = wide(init.uniform(200, low, high, seed=0))
    assert (values == low).all() if low == high else low <= values.min() <= values.max() < high
    assert (
        values.max() - values.min() >= (high - low) * 0.4
        or np.nextafter(np.float32(low), np.float32(np.inf)) >= high
    )


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("int8", -128, 128), ("int32", -3, 2), ("int64", 0, 3 * 2**61), ("uint64", 0, 2**64)],
)
def test_integers_are_uniform_without_bias(dtype, low, high):
    values = init.uniform(200_000, low, high, dtype=dtype, seed=0)
    bins = min(high - low, 256)
    counts = np.bincount([(value - low) * bins // (high - low) for value in values.tolist()])
    assert (values.dtype, len(counts)) == (dtype, bins)
    assert stats.chisquare(counts).pvalue > ALPHA


def test_integers_as_mindspore_draws_them(backend):
    low, high = ms.Tensor(1, ms.int32), ms.Tensor(4, ms.int32)
    ours = init.uniform((30, 20), low, high, dtype=ms.int32, backend=backend)
    assert set(wide(ours).flat) == set(
        wide(ms.ops.uniform((30, 20), low, high, dtype=ms.int32)).flat
    )


@pytest.mark.parametrize(
    "dtype", ["float16", np.float16, np.dtype("f2"), torch.float16, ms.float16, jnp.float16]
)
def test_any_frameworks_dtype(dtype, backend):
    assert (
        to_numpy(init.constant(torch.Size([2]), 1.5, dtype=dtype, backend=backend)).dtype
        == np.float16
    )


def test_constants_scalars_and_empty_shapes(backend):
    assert wide(init.zeros([2], backend=backend)).tolist() == [0, 0]
    assert wide(init.ones(np.int64(2), dtype=torch.bfloat16, backend=backend)).tolist() == [1, 1]
    assert init.constant(1, 2**63 - 1, dtype="int64").item() == 2**63 - 1
    assert wide(init.normal((), 2, 0, backend=backend)).tolist() == 2
    assert wide(init.trunc_normal(1, 1, 0, backend=backend)).tolist() == [1]
    assert {tuple(getattr(init, name)((0, 3), backend=backend).shape) for name in RANDOM} == {
        (0, 3)
    }


BASES = {
    "numpy": lambda: np.zeros((4, 6), "f4"),
    "torch": lambda: torch.zeros(4, 6),
    "torch_bfloat16": lambda: torch.zeros(4, 6, dtype=torch.bfloat16),
    "torch_parameter": lambda: torch.nn.Parameter(torch.zeros(4, 6)),
    "mindspore": lambda: ms.Tensor(np.zeros((4, 6), "f4")),
    "mindspore_parameter": lambda: ms.nn.Dense(6, 4, weight_init="zeros").weight,
}
VIEWS = {
    "whole": lambda t: t,
    "transposed": lambda t: t.T,
    "slice": lambda t: t[1:, ::2],
    "rows": lambda t: t[2:],
}


@pytest.mark.parametrize("base", BASES)
@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize("name", ["uniform", "kaiming_normal", "orthogonal", "ones"])
def test_in_place_writes_through_to_the_base(base, view, name):
    tensor, expected = BASES[base](), np.zeros((4, 6))
    part, seed = VIEWS[view](tensor), {} if name == "ones" else {"seed": 5}
    assert getattr(init, f"{name}_")(part, **seed) is part
    VIEWS[view](expected)[...] = wide(getattr(init, name)(part.shape, dtype=part.dtype, **seed))
    assert np.array_equal(wide(tensor), expected)


@every_random
def test_both_forms_agree(name):
    assert np.array_equal(
        getattr(init, f"{name}_")(np.empty((3, 5)), seed=1, layout="jax"),
        getattr(init, name)((3, 5), seed=1, dtype=float, layout="jax"),
    )


def test_autograd_records_nothing_yet_notices_the_change():
    weight = torch.nn.Parameter(torch.ones(3))
    stale = (weight * weight).sum()
    init.constant_(weight, val=2)
    assert (weight.is_leaf, weight.requires_grad, weight.grad_fn) == (True, True, None)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        stale.backward()
    assert init.zeros_(torch.empty(2, device="meta")).is_meta


def test_a_mindspore_layer_computes_with_the_new_weights():
    layer, x = (
        ms.nn.Dense(3, 1, has_bias=False, weight_init="ones"),
        init.ones((1, 3), backend="mindspore"),
    )
    before = layer(x)
    init.constant_(layer.weight, 2)
    assert (float(before), float(layer(x)), layer.weight.requires_grad) == (3, 6, True)


def test_a_mindspore_tensor_that_is_not_yet_initialised():
    assert wide(init.ones_(native.initializer("zeros", (2,)))).tolist() == [1, 1]


@pytest.mark.parametrize(("arguments", "expected"), GOLDEN.items())
def test_uniform_has_golden_values(arguments, expected):
    values = eval(f"init.uniform({arguments})")
    assert hashlib.sha256(values.tobytes()).hexdigest()[:16] == expected


def test_the_other_values_are_the_same_up_to_rounding():
    drawn = [
        getattr(init, name)((2, 2), seed=7)[1, 1]
        for name in ("normal", "trunc_normal", "orthogonal")
    ]
    assert drawn == pytest.approx([0.4496301, 0.4496301, 0.9948335], rel=1e-5)


def test_seeds():
    def unseeded():
        return [
            init.normal(4).tolist(),
            init.normal_(torch.empty(4)).tolist(),
            init.normal(4).tolist(),
        ]

    states = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()
    init.seed(7)
    first = unseeded()
    init.seed(7)
    init.zeros(3), init.normal(4, seed=1)
    assert unseeded() == first
    init.seed(8)
    named = [
        init.normal(4, seed=init.seed_for(seed, name)).tolist() for seed in (0, 1) for name in "ab"
    ]
    assert len(set(map(tuple, first + unseeded() + named))) == 10
    assert (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()) == states


@pytest.fixture
def never_seeded():
    with generators_kept([INIT_STREAM]):
        INIT_STREAM.set_state(SeedStream().get_state())
        yield


@pytest.mark.parametrize(
    ("library", "reseed"), [("torch", torch.manual_seed), ("numpy", np.random.seed)]
)
def test_following_a_global_generator(never_seeded, library, reseed):
    def weights(seed):
        reseed(seed)
        return init.normal(1).item(), init.normal(1).item()

    init.follow(library)
    assert weights(1) == weights(1)
    assert len({*weights(1), *weights(2)}) == 4

    init.seed(7)
    expected = weights(1)
    init.seed(7)
    init.follow(library)
    assert weights(2) == expected


def test_following_torch_in_a_program_without_it(never_seeded, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    init.follow("torch")
    np.random.seed(1)
    first = init.normal(1).item()
    np.random.seed(1)
    assert init.normal(1).item() == first != init.normal(1).item()
    with pytest.raises(ValueError, match="library"):
        init.follow("jax")


def test_as_a_mindspore_initializer():
    seeded, unseeded = (
        to_mindspore.as_initializer(init.xavier_normal, 2, seed=s) for s in (4, None)
    )
    assert np.array_equal(
        wide(ms.nn.Conv2d(2, 3, 5, weight_init=seeded).weight),
        init.xavier_normal((3, 2, 5, 5), 2, seed=4),
    )
    assert len({str(wide(ms.nn.Dense(2, 2, weight_init=unseeded).weight)) for _ in range(2)}) == 2


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_as_a_flax_initializer(wrap):
    def kernels(key, **options):
        own = to_jax.as_initializer(init.kaiming_normal, **options)
        model = flax.linen.Sequential(
            [
                flax.linen.Dense(3, kernel_init=own, bias_init=to_jax.as_initializer(init.ones))
                for _ in range(2)
            ]
        )
        return [
            layer["kernel"] for layer in wrap(model.init)(key, jnp.ones((1, 3)))["params"].values()
        ]

    assert np.array_equal(
        kernels(jax.random.key(0), seed=4)[0], init.kaiming_normal((3, 3), seed=4).T
    )
    assert len({str(kernel) for key in (0, 1) for kernel in kernels(jax.random.key(key))}) == 4
    assert np.array_equal(kernels(jax.random.PRNGKey(1)), kernels(jax.random.key(1)))
    with pytest.raises(ValueError, match="mode"):
        kernels(jax.random.key(0), mode="fan_avg")


def test_flax_nnx_and_vmap():
    own = to_jax.as_initializer(init.lecun_normal)
    assert nnx.Linear(2, 3, kernel_init=own, rngs=nnx.Rngs(0)).kernel.shape == (2, 3)
    keys = jax.random.split(jax.random.key(0), 3)
    stacked = jax.vmap(lambda key: own(key, (2, 2), jnp.bfloat16))(keys)
    assert np.array_equal(stacked, [own(key, (2, 2), jnp.bfloat16) for key in keys])


@pytest.mark.parametrize("options", [{}, {"layout": "jax"}, {"dtype": "float16"}])
def test_peak_memory_is_close_to_the_result(options, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    tracemalloc.start()
    made = init.trunc_normal((4096, 4096), **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.1 * made.nbytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: init.uniform(2, 1, 0), "low must not be above high, got 1 and 0"),
        (lambda: init.uniform_(np.empty(2), 1, 0), "a must not be above b"),
        (lambda: init.uniform(2, 0, math.inf), "high must be finite"),
        (lambda: init.uniform(2, math.nan), "low must be finite"),
        (lambda: init.uniform(2, "0"), "low must be a real number"),
        (lambda: init.uniform(2, 0, 1e5, dtype="float16"), "must fit float16"),
        (lambda: init.uniform(2, 1.0001, 1.0002, dtype="float16"), "has no value"),
        (lambda: init.uniform(2, 0, 2.5, dtype="int32"), "whole numbers"),
        (lambda: init.uniform(2, 3, 3, dtype="int32"), "different whole numbers"),
        (lambda: init.uniform(2, -1, 5, dtype="uint8"), "must fit uint8"),
        (lambda: init.uniform(9, 2**40, 2**41, dtype="int64", backend="jax"), "jax_enable_x64"),
        (lambda: init.uniform(2, dtype="float64", backend="jax"), "jax_enable_x64"),
        (lambda: init.uniform(2, seed=-1), "seed must be at least 0"),
        (lambda: init.uniform((2, -1)), "each size in shape"),
        (lambda: init.uniform(2.0), "each size in shape"),
        (lambda: init.uniform(2, dtype="complex64"), "dtype must be"),
        (lambda: init.uniform(2, layout="keras"), "layout"),
        (lambda: init.uniform(2, backend="keras"), "backend"),
        (lambda: init.uniform(2, sed=1), "sed"),
        (lambda: init.normal(2, 0, -1), "std must be at least 0"),
        (lambda: init.normal(2, 0, 3e4, dtype="float16"), "must fit float16"),
        (lambda: init.normal(2, dtype="int32"), "floating type"),
        (lambda: init.trunc_normal(2, a=1, b=-1), "a must not be above b"),
        (lambda: init.trunc_normal(2, 5, 0), "when std is 0"),
        (lambda: init.constant(2, 0.5, dtype="int32"), "whole number"),
        (lambda: init.xavier_uniform(4), "at least 2 dimensions"),
        (lambda: init.kaiming_normal((2, 2), nonlinearity="gelu"), "nonlinearity"),
        (lambda: init.seed(-1), "seed"),
        (lambda: init.seed_for(0, 1), "name"),
        (lambda: init.uniform_(jnp.ones(2)), "without the final _"),
        (lambda: init.uniform_((2, 2)), "without the final _"),
        (lambda: init.uniform_(torch.ones(1).expand(3)), "share memory"),
        (lambda: to_jax.as_initializer(init.uniform_), "take a shape"),
        (lambda: to_mindspore.as_initializer(init.uniform, dtype="f2"), "the layer's to decide"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError, OverflowError), match=message):
        call()


def test_a_seeded_call_is_a_constant_under_jit():
    made = jax.jit(lambda: init.uniform(2, seed=0, backend="jax"))()
    assert np.array_equal(made, init.uniform(2, seed=0))


def test_what_torch_accepts():
    assert init.constant(2, -math.inf).tolist() == [-math.inf] * 2
    upper, lower = (init.kaiming_normal((3, 4), mode=m, seed=0) for m in ("FAN_OUT", "fan_out"))
    assert upper.tolist() == lower.tolist()
