"""What each initializer call becomes."""

import pytest

from tests.port.helpers import ported, ported_codes

TORCH = "import functools\nimport torch\nfrom torch import nn\nimport timm.layers as L\n"
MINDSPORE = (
    "import math\nimport mindspore as ms\nfrom mindspore import nn, ops\n"
    "import mindspore.common.initializer as I\n"
)
JAX = "import jax\nimport flax.linen as nn\n"
HALF_PORTED = "import torch\nimport mindspore\nimport mindspore.common.initializer as I\n"

FROM_TORCH = [
    ("nn.init.normal_(m.w, 1, .02)", "us_init.normal_(m.w, 1, .02)", "other-values"),
    ("nn.init.normal_(m.weight.data)", "us_init.normal_(m.weight)", "other-values"),
    ("x = nn.init.ones_(m.weight.data)", "x = us_init.ones_(m.weight.data)", "same"),
    ("nn.init.ones_(batch.data)", "us_init.ones_(batch.data)", "same"),
    ("nn.init.constant(m.w, 2)", "us_init.constant_(m.w, 2)", "same"),
    ("nn.init.eye_(m.w[0])", "us_init.eye_(m.w[0])", "same"),
    ("nn.init.normal_(m.w, **kw)", "us_init.normal_(m.w, **kw)", "other-values"),
    ("nn.init.normal_(w, generator=g)", "us_init.normal_(w, generator=g)", "other-values"),
    ("nn.init.uniform_(w, -g(), g())", "us_init.uniform_(w, -g(), g())", "other-values"),
    ("f(nn.init.ones_(torch.empty(2)))", "f(us_init.ones_(torch.empty(2)))", "same"),
    ("functools.partial(nn.init.normal_, std=2)", "functools.partial(us_init.normal_, std=2)", ""),
    ("m.weight.data.normal_(0, .02)", "us_init.normal_(m.weight, 0, .02)", "other-values"),
    ("m.weight.uniform_(0, to=2)", "us_init.uniform_(m.weight, 0, b=2)", "other-values"),
    ("m.bias.data[2:].fill_(1)", "us_init.constant_(m.bias.data[2:], 1)", "same"),
    ("m.bias.data.zero_().add_(1)", "us_init.zeros_(m.bias.data).add_(1)", "same"),
    (
        "for p in m.parameters(): p.data.zero_()",
        "for p in m.parameters(): us_init.zeros_(p)",
        "same",
    ),
    ("labels.fill_(1)", None, ""),
    ("m.weight.grad.zero_()", None, ""),
    ("def forward(self): self.bias.data.zero_()", None, ""),
    ("L.trunc_normal_(w, std=.02)", "us_init.trunc_normal_(w, std=.02)", "other-values"),
    ("L.trunc_normal_tf_(w, std=.02)", None, ""),
    ("nn.init.normal_(w, 0, 1, g)", None, "arguments"),
    ("nn.init.normal_(m.w, sigma=1)", None, "arguments"),
    ("getattr(nn.init, name)", None, "dynamic"),
]
FROM_MINDSPORE = [
    (
        "w.set_data(I.initializer(I.Normal(0, 1), w.shape))",
        "us_init.normal_(w, mean=1, std=0)",
        "other-values other-values",
    ),
    (
        "w.set_data(I.initializer(I.Uniform(math.sqrt(k)), w.data.shape, w.dtype))",
        "us_init.uniform_(w, a=-math.sqrt(k), b=math.sqrt(k))",
        "other-values other-values",
    ),
    (
        "w.set_data(I.initializer(I.Uniform(g()), w.shape))",
        "late_init.fill_(w, late_init.Uniform(g()))",
        "initializer-object other-values",
    ),
    ("w.set_data(I.initializer(2, w.shape))", "us_init.constant_(w, val=2)", "same"),
    ("w.set_data(I.initializer(kind, w.shape))", "late_init.fill_(w, kind)", "other-values"),
    (
        "w.set_data(I.initializer('normal', other))",
        "w.set_data(late_init.initializer('normal', other, dtype=ms.float32))",
        "old-tensor",
    ),
    (
        "ms.Parameter(I.initializer(I.One(), 3, ms.float16))",
        "ms.Parameter(late_init.initializer(late_init.One(), 3, ms.float16))",
        "same same",
    ),
    (
        "nn.Dense(1, 2, weight_init=I.TruncatedNormal(0.02), bias_init='zeros')",
        "nn.Dense(1, 2, weight_init=late_init.TruncatedNormal(0.02), bias_init='zeros')",
        "initializer-object",
    ),
    (
        "nn.Dense(1, 2, weight_init='he_normal')",
        "nn.Dense(1, 2, weight_init=late_init.HeNormal())",
        "initializer-object",
    ),
    ("Mine(1, 2, weight_init='he_normal')", None, ""),
    ("class A(I.Initializer): ...", "class A(late_init.Initializer): ...", ""),
    ("class A(I.Initializer): f = lambda self: self.seed", None, "no-counterpart"),
    ("def construct(self): return I.initializer('ones', 3)", None, "no-counterpart"),
    ("isinstance(x, I.Initializer)", None, "no-counterpart"),
    ("I.initializer(None)", None, "arguments"),
    ("I.initializer('mine', 3)", None, "no-counterpart"),
    ("I.initializer(*arguments)", None, "no-counterpart"),
]
FROM_JAX = [
    (
        "nn.Dense(3, kernel_init=nn.initializers.xavier_uniform())",
        "nn.Dense(3, kernel_init=late_init.as_initializer(us_init.xavier_uniform))",
        "initializer-object",
    ),
    (
        "nn.Embed(3, embedding_init=nn.initializers.lecun_normal())",
        'nn.Embed(3, embedding_init=late_init.as_initializer(us_init.lecun_normal, layout="jax"))',
        "initializer-object",
    ),
    ("f(nn.initializers.zeros)", "f(late_init.as_initializer(us_init.zeros))", "same"),
    ("f(nn.initializers.constant(table))", None, "no-counterpart"),
    ("nn.Dense(3, kernel_init=nn.initializers.he_normal())", None, "no-counterpart"),
    ("jax.random.normal(key, s)", None, "key"),
    ("f(jax.random.normal(jax.random.key(1), s))", None, "key key"),
    ("jax.random.split(jax.random.PRNGKey(0))", None, "key"),
]
FOR_ONE_TARGET = [
    (
        MINDSPORE,
        "torch",
        "ops.uniform(s, to_tensor(1), ms.Tensor(2))",
        "torch.nn.init.uniform_(torch.empty(s), a=float(to_tensor(1)), b=2)",
        "other-values",
    ),
    (
        JAX,
        "torch",
        "jax.nn.initializers.lecun_normal()(jax.random.key(3), s)",
        'us_init.lecun_normal(s, layout="jax", seed=3, backend="torch")',
        "other-values other-values",
    ),
]


@pytest.mark.parametrize(
    ("head", "to", "old", "new", "codes"),
    [(TORCH, to, *row) for to in ("mindspore", "jax") for row in FROM_TORCH]
    + [(MINDSPORE, to, *row) for to in ("torch", "jax") for row in FROM_MINDSPORE]
    + [(JAX, to, *row) for to in ("torch", "mindspore") for row in FROM_JAX]
    + FOR_ONE_TARGET,
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_calls(head, to, old, new, codes):
    code, found = ported_codes(f"{head}{old}\n", to)
    assert code.splitlines()[-1] == (new or old)
    assert sorted(found) == sorted(codes.split())


@pytest.mark.parametrize(
    ("rest", "stays"),
    [
        ("print(w.shape, w.tolist())", False),
        ("def show(x): print(x)\nshow(w)", False),
        ("v = w\nw += 1", True),
        ("def bump(x): x += 1\nbump(w)", True),
        ("w[0] = 1", True),
        ("w.size(0)", True),
        ("nn.Parameter(w)", True),
        ("elsewhere(w)", True),
        ("nn.init.zeros_(w)", True),
        ("def get(): return w", True),
    ],
)
@pytest.mark.parametrize("to", ["mindspore", "jax"])
def test_a_new_tensor_is_the_targets_only_if_it_is_only_read(rest, stays, to):
    new, _ = ported(f"{TORCH}w = torch.empty(2)\nnn.init.ones_(w)\n{rest}\n", to)
    assert ("w = torch.empty(2)\nus_init.ones_(w)\n" in new) == stays
    assert (f'w = us_init.ones(w.shape, backend="{to}")' in new) != stays


@pytest.mark.parametrize(
    ("code", "to", "expected"),
    [
        ("m = mindspore.nn.Dense(1, 2)\ntorch.nn.init.normal_(m.weight)", "mindspore", "set_data"),
        ("w = mindspore.Parameter(x)\ntorch.nn.init.uniform_(w, 1, 4)", "mindspore", "ops.uniform"),
        ("w = mindspore.Parameter(x)\ntorch.nn.init.uniform_(w, -g(), g())", "mindspore", "-g()"),
        ("m = torch.nn.Linear(1, 2)\ntorch.nn.init.normal_(m.weight)", "mindspore", "us_init"),
        ("torch.nn.init.normal_(m.weight)", "mindspore", "us_init"),
        ("torch.nn.init.calculate_gain('linear')", "mindspore", "1.0"),
        ("w = torch.nn.Parameter(x)\nw.set_data(I.initializer(1, w.shape))", "torch", "nn.init."),
        ("w.set_data(I.initializer(1, w.shape))", "torch", "us_init"),
    ],
)
def test_native_calls_only_on_the_targets_tensors(code, to, expected):
    new, _ = ported(f"{HALF_PORTED}{code}\n", to, native=True)
    assert expected in new
    assert ("unisample" in new) == (expected == "us_init")


@pytest.mark.parametrize(
    ("head", "to", "code", "name"),
    [
        (TORCH, "mindspore", "if isinstance(m, nn.LayerNorm): nn.init.ones_(m.weight)", ".gamma"),
        (TORCH, "jax", "if isinstance(m, nn.LayerNorm): nn.init.ones_(m.weight)", ".scale"),
        (TORCH, "jax", "if isinstance(m, nn.LayerNorm): nn.init.ones_(m.bias)", None),
        (TORCH, "jax", "if type(m) is nn.Conv2d and a: L.trunc_normal_(m.weight)", ".kernel"),
        (TORCH, "mindspore", "if type(m) is nn.Conv2d: nn.init.ones_(m.weight)", None),
        (TORCH, "mindspore", "if isinstance(o, nn.LayerNorm): nn.init.ones_(m.weight)", None),
        (TORCH, "mindspore", "if isinstance(m, nn.LayerNorm): pass\nelse: m.bias.zero_()", None),
        (
            TORCH,
            "mindspore",
            "if isinstance(m, (nn.Linear, nn.Embedding)): m.weight.data[0].zero_()",
            ".embedding_table",
        ),
        (
            TORCH,
            "mindspore",
            "name = m.__class__.__name__\nif name.find('BatchNorm') != -1: m.bias.data.fill_(0)",
            ".beta",
        ),
        (
            TORCH,
            "mindspore",
            "class A:\n  def f(self): self.n = nn.GroupNorm()\n"
            "  def g(self): nn.init.ones_(self.n.weight)",
            ".gamma",
        ),
        (
            MINDSPORE,
            "torch",
            "if isinstance(c, nn.BatchNorm2d): c.beta.set_data(I.initializer(0, c.beta.shape))",
            ".bias",
        ),
    ],
)
def test_a_parameter_with_another_name_is_reported(head, to, code, name):
    (site,) = ported(f"{head}{code}\n", to)[1].calls
    assert (site.verdict.code == "renamed") == (name is not None)
    assert name is None or site.verdict.remedy.endswith(f"becomes {name}.")


def test_another_librarys_seed_call_reaches_the_weights():
    new, _ = ported("from transformers import set_seed\nset_seed(seed=next(seeds))\n")
    assert new.endswith("set_seed(seed=us_init.also_seed(next(seeds)))\n")


def test_comments_inside_a_rewritten_call_survive():
    new, _ = ported(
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


def test_a_tensor_that_stays_mindspores_still_needs_mindspore():
    code = "from mindspore.common.initializer import initializer\nf(initializer('zeros', 3))\n"
    assert [need.framework for need in ported(code, "torch")[1].needs] == ["mindspore"]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("import torch\nimport os\ntorch.nn.init.normal_(w)", 'os\nus_init.follow("torch")\n'),
        (f"{MINDSPORE}nn.Dense(1, 2, weight_init='normal')", '\nus_init.follow("numpy")\nnn.'),
        ("def f():\n  import torch\n  torch.nn.init.normal_(w)", '\n  us_init.follow("torch")\n'),
        (f"{TORCH}nn.init.normal_(w)\nnn.init.uniform_(w)", 'follow("torch")'),
        (f"{TORCH}nn.init.ones_(w)", None),
        (f"{TORCH}nn.init.normal_(w, generator=g)", None),
    ],
)
def test_random_calls_follow_the_generator_that_they_drew_from(code, expected):
    new, _ = ported(f"{code}\n", "jax")
    assert new.count("follow(") == (expected is not None)
    assert expected is None or expected in new
