"""What each initializer call becomes."""

import pytest

from tests.port.helpers import ported_codes

TORCH = "import functools\nimport torch\nfrom torch import nn\nfrom torch.utils import data\n"
MINDSPORE = (
    "import mindspore as ms\nimport mindspore.dataset as ds\nfrom mindspore import nn, ops\n"
    "import mindspore.common.initializer as I\n"
)
JAX = "import jax\nimport flax.linen as nn\n"


def set_data(initializer):
    return f"m.w.set_data(ms_init.initializer(ms_init.{initializer}, m.w.shape, m.w.dtype))"


@pytest.mark.parametrize(
    ("head", "to", "old", "new", "codes"),
    [
        (TORCH, "mindspore", *row)
        for row in [
            ("nn.init.normal_(m.w)", set_data("Normal(sigma=1.0, mean=0.0)"), "other-values"),
            (
                "nn.init.normal_(m.w.data, 1, .02)",
                set_data("Normal(sigma=.02, mean=1)"),
                "other-values",
            ),
            ("nn.init.uniform_(m.w, -k, k)", set_data("Uniform(scale=k)"), "other-values"),
            ("nn.init.uniform_(m.w)", "us_init.uniform_(m.w)", "other-values"),
            ("nn.init.uniform_(m.w, -a, b)", "us_init.uniform_(m.w, -a, b)", "other-values"),
            ("nn.init.constant(m.w, 2)", set_data("Constant(2)"), "same"),
            ("nn.init.zeros_(m.w[0])", "us_init.zeros_(m.w[0])", "same"),
            ("nn.init.zeros_(layer().w)", "us_init.zeros_(layer().w)", "same"),
            ("nn.init.normal_(m.w, **kw)", "us_init.normal_(m.w, **kw)", "other-values"),
            (
                "nn.init.kaiming_normal_(m.w, nonlinearity='selu')",
                "us_init.kaiming_normal_(m.w, nonlinearity='selu')",
                "other-values",
            ),
            (
                "functools.partial(nn.init.normal_, std=2)",
                "functools.partial(us_init.normal_, std=2)",
                "",
            ),
            (
                "nn.init.normal_(m.w, generator=g)",
                set_data("Normal(sigma=1.0, mean=0.0)"),
                "own-generator",
            ),
            ("nn.init.eye_(m.w[0])", None, "no-counterpart"),
            ("nn.init.normal_(m.w, sigma=1)", None, "arguments"),
            ("getattr(nn.init, name)", None, "dynamic"),
        ]
    ]
    + [
        (TORCH, "jax", *row)
        for row in [
            (
                "nn.init.ones_(m.w)",
                'm.w = us_init.ones(m.w.shape, dtype=m.w.dtype, backend="jax")',
                "in-place",
            ),
            ("f(nn.init.ones_(w))", None, "no-counterpart"),
            ("(nn.init.ones_(w))", None, "no-counterpart"),
        ]
    ]
    + [
        (MINDSPORE, "torch", *row)
        for row in [
            (
                "w.set_data(I.initializer(I.Normal(0, 1), w.shape))",
                "torch.nn.init.normal_(w, mean=1, std=0)",
                "other-values other-values",
            ),
            (
                "I.initializer('Uniform', 3, ms.float16)",
                "torch.nn.init.uniform_(torch.empty(3, dtype=torch.float16), a=-0.07, b=0.07)",
                "other-values",
            ),
            (
                "I.Uniform(a + b)",
                "functools.partial(torch.nn.init.uniform_, a=-(a + b), b=a + b)",
                "initializer-object",
            ),
            ("I.initializer(kind, 3)", "late_init.initializer(kind, 3)", "other-values"),
            ("I.initializer(None)", None, "arguments"),
            ("I.initializer('mine', 3)", None, "dynamic"),
            ("I.initializer('normal', 3, ms.int32)", None, "no-counterpart"),
            ("I.Normal(1)(array)", None, "no-counterpart"),
            ("isinstance(x, I.Initializer)", None, "no-counterpart"),
            (
                "ops.uniform(s, to_tensor(1), ms.Tensor(2))",
                "torch.nn.init.uniform_(torch.empty(s), a=float(to_tensor(1)), b=2)",
                "other-values",
            ),
        ]
    ]
    + [
        (JAX, "torch", *row)
        for row in [
            (
                "jax.nn.initializers.lecun_normal()(jax.random.key(3), s)",
                'us_init.lecun_normal(s, layout="jax", seed=3, backend="torch")',
                "other-values other-values",
            ),
            (
                "nn.Dense(3, kernel_init=nn.initializers.xavier_uniform())",
                "nn.Dense(3, kernel_init=torch.nn.init.xavier_uniform_)",
                "initializer-object",
            ),
            (
                "nn.Dense(3, bias_init=nn.initializers.truncated_normal(0.5))",
                "nn.Dense(3, bias_init=functools.partial(torch.nn.init.trunc_normal_, std=0.5, "
                "a=-1.0, b=1.0))",
                "initializer-object",
            ),
            ("nn.Dense(3, kernel_init=nn.initializers.he_normal())", None, "no-counterpart"),
            ("nn.Embed(3, embedding_init=nn.initializers.lecun_normal())", None, "no-counterpart"),
            ("jax.random.normal(key, s)", None, "key"),
            ("jax.random.split(jax.random.PRNGKey(0))", None, "key"),
        ]
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_calls(head, to, old, new, codes):
    code, found = ported_codes(f"{head}{old}\n", to)
    assert code.splitlines()[-1] == (new or old)
    assert sorted(found) == sorted(codes.split())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "import jax\nimport torch\nw = torch.zeros(2)\ntorch.nn.init.ones_(w)\n",
            "import jax\nfrom unisample import init as us_init\nw = jax.numpy.zeros((2,))\n"
            'w = us_init.ones(w.shape, backend="jax")\n',
        ),
    ],
)
def test_imports(old, new):
    assert ported_codes(old, "jax")[0] == new


def test_comments_inside_a_rewritten_call_survive():
    new, _ = ported_codes(
        """
        from mindspore.common.initializer import Normal, initializer
        if True:
            w.set_data(  # one
                initializer(Normal(0.1,  # two
                                   f(a,  # three
                                     b)), w.shape)  # four
            )  # five
        """,
        "torch",
    )
    assert [new.count(f"# {word}") for word in ("one", "two", "three", "four", "five")] == [1] * 5


@pytest.mark.parametrize(
    ("code", "to", "expected"),
    [
        (TORCH + "nn.init.uniform_(m.w, 1, 4)", "mindspore", "mindspore.ops.uniform(m.w.shape"),
        (TORCH + "nn.init.calculate_gain('linear')", "mindspore", "1.0"),
    ],
)
def test_native_only_where_safe(code, to, expected):
    new, _ = ported_codes(code, to, native=True)
    assert ("unisample" in new) == (expected is None)
    assert (expected or "") in new
