"""A ported initializer computes what its original did, on the live frameworks."""

import mindspore  # noqa: F401 (so that conftest gets past its first operation)
import pytest

from tests.port.helpers import ported, result_of

TORCH = "import types\nimport torch\nfrom torch.nn import init\n"
MINDSPORE = (
    "import numpy as np\nimport mindspore as ms\n"
    "from mindspore.common.initializer import Initializer, Normal, Uniform, initializer\n"
)
JAX = "import jax\nfrom jax.nn import initializers as I\n"
OWN = "class Own(Initializer):\n    def _initialize(self, a): a[:] = np.arange(3)\n"
ZEROS = "w = torch.zeros(3)\n"
PARAMETER = "r = ms.Parameter(np.zeros(3, 'f4'))\n"
CHOICES = ("'Ones'", "2", "Own()", "Normal(0.0, 2.0)", "ms.Tensor([1.0, 2.0, 3.0])")

FROM_TORCH = [
    ZEROS + "r = w[:2]\ninit.ones_(w)",
    ZEROS + "init.ones_(w)\nr = w\nw += 1",
    "a = r = torch.zeros(3)\ninit.ones_(a)",
    ZEROS + "r = init.zeros_(w)\ninit.ones_(w)",
    "m = types.SimpleNamespace()\nr = m.x = torch.ones(3)\ninit.zeros_(m.x)",
    "r = torch.empty(0, 3)\ninit.normal_(r)",
    "r = init.ones_(torch.empty(2, 3))",
    "n = 'selu'\nr = init.kaiming_normal_(torch.empty(2, 2), nonlinearity=n).abs() * 0",
    "dd = dict(val=2)\nr = init.constant_(torch.empty(2), **dd)",
    "g = iter([-3, 3]).__next__\nr = init.uniform_(torch.empty(2), -g(), g())",
    "r = init.eye_(torch.empty(2, 3))",
    "r = torch.nn.Conv2d(2, 6, (3, 2)).weight\ninit.dirac_(r, 2)",
    "r = torch.nn.Parameter(torch.ones(3))\nr.data[1:].fill_(-float('inf'))",
]
FROM_MINDSPORE = [
    *(f"r = initializer('ones', 3, ms.{kind}).init_data()" for kind in ("byte", "single", "bool_")),
    "w = initializer('ones', (3,))\nr = w.init_data()",
    "r = initializer(ms.Tensor([1, 2, 3]), 3)",
    "r = initializer(Normal(0.0, 2.5), [3], ms.int32).init_data()",
    "r = ms.Parameter(initializer('identity', (2, 3)))",
    "r = ms.Parameter(initializer(init='dirac', shape=(4, 2, 3)))",
    "made = Normal(0.0, 2.0)\nr = ms.nn.Dense(2, int(made.mean), made).weight",
    "t = ms.Tensor(np.ones((2, 2), 'f4'))\na, b = ms.nn.Dense(2, 2, t), ms.nn.Dense(2, 2, t)\n"
    "a.weight.set_data(initializer(0, a.weight.shape))\nr = b.weight",
    PARAMETER + "g = iter([0]).__next__\nr.set_data(initializer(Uniform(g()), r.shape))",
    *(f"{OWN}r = ms.Parameter((lambda x: initializer(x, (3,)))({one}))" for one in CHOICES),
    *(f"{OWN}{PARAMETER}x = {one}\nr.set_data(initializer(x, r.shape))" for one in CHOICES),
]
FROM_JAX = [
    "r = I.ones(None, (2,), 'int32') + 1",
    "r = jax.jit(I.constant(2.0), static_argnums=1)(jax.random.key(0), (2, 2))",
    "r = I.normal(0.0)(jax.random.key(0), (2,)).at[0].set(1)",
]


@pytest.mark.parametrize(
    ("head", "to", "code"),
    [(TORCH, to, code) for to in ("mindspore", "jax") for code in FROM_TORCH]
    + [(MINDSPORE, to, code) for to in ("torch", "jax") for code in FROM_MINDSPORE]
    + [(JAX, "torch", code) for code in FROM_JAX],
    ids=lambda value: value[-50:] if value not in (TORCH, MINDSPORE, JAX) else "",
)
@pytest.mark.parametrize("native", [False, True])
def test_same_values(head, to, code, native):
    new, result = ported(f"{head}{code}\n", to, native)
    assert new != f"{head}{code}\n"
    assert all(call.verdict.code == "key" for call in result.calls if call.verdict.needs_review)
    (old_type, old), (new_type, values) = result_of(head + code), result_of(new)
    assert (new_type, values.tolist()) == (old_type, old.tolist())


@pytest.mark.parametrize(
    ("to", "code"),
    [
        ("mindspore", TORCH + "init.kaiming_uniform_ = print"),
        ("mindspore", "from torch.nn.init import ones_\ndel ones_"),
        ("torch", "import jax\njax.random.normal(jax.random.key(-1), (2,))"),
    ],
)
def test_what_would_differ_needs_a_person(to, code):
    assert any(call.verdict.needs_review for call in ported(code + "\n", to)[1].calls)
