"""A port that nothing warns of computes what its original did, on the live frameworks."""

import pytest

from tests.port.helpers import ported, result_of

TORCH = "import types\nimport torch\nfrom torch.nn import init\nfrom torch.utils import data\n"
MINDSPORE = (
    "import numpy as np\nimport mindspore as ms\nfrom mindspore import ops\n"
    "from mindspore.common.initializer import Initializer, Normal, initializer\n"
)
OWN = "class Own(Initializer):\n    def _initialize(self, a): a[:] = np.arange(3)\n"
ZEROS = "w = torch.zeros(3)\n"


@pytest.mark.parametrize(
    ("head", "to", "code"),
    [
        (TORCH, "mindspore", code)
        for code in [
            ZEROS + "r = w[:2]\ninit.ones_(w)",
            "r = torch.randn(3)\ninit.ones_(r)",
            "m = types.SimpleNamespace()\nr = m.x = torch.randn(3)\ninit.ones_(m.x)",
            "r = torch.empty(0, 3)\ninit.normal_(r)",
            "n = 'selu'\nr = init.kaiming_normal_(torch.empty(2, 2), nonlinearity=n).abs() * 0",
            "dd = dict(val=2)\nr = init.constant_(torch.empty(2), **dd)",
        ]
    ]
    + [
        (MINDSPORE, to, code)
        for to in ("torch", "jax")
        for code in [
            "r = initializer('ones', 3, ms.byte).init_data()",
            "r = initializer('ones', 3, ms.single).init_data()",
            "r = initializer('ones', 3, ms.bool_).init_data()",
        ]
    ]
    + [
        (MINDSPORE, "torch", f"{OWN}r = (lambda x: initializer(x, (3,)).init_data())({chosen})")
        for chosen in ("'Ones'", "2", "Own()", "Normal(0.0, 2.0)")
    ]
    + [(MINDSPORE, "torch", "r = initializer(ms.Tensor([1, 2, 3]), 3)")],
    ids=lambda value: value[-50:] if value not in (TORCH, MINDSPORE) else "",
)
@pytest.mark.parametrize("native", [False, True])
def test_same_values(head, to, code, native):
    new, result = ported(f"{head}{code}\n", to, native)
    assert not any(call.verdict.needs_review for call in result.calls)
    (old_type, old), (new_type, values) = result_of(head + code), result_of(new)
    assert (new_type, values.tolist()) == (old_type, old.tolist())


@pytest.mark.parametrize(
    ("to", "code"),
    [
        ("jax", TORCH + "a = b = torch.zeros(3)\ninit.ones_(a)"),
        ("jax", TORCH + ZEROS + "v = init.zeros_(w)\ninit.ones_(w)"),
        ("jax", "from unisample import init\ninit.ones_(w)"),
        ("mindspore", TORCH + "init.kaiming_uniform_ = print"),
        ("mindspore", "from torch.nn.init import ones_\ndel ones_"),
        ("torch", MINDSPORE + "made = Normal(1)\nmade.sigma"),
        ("torch", MINDSPORE + "class Own(Initializer):\n    def f(self): self.seed"),
        ("torch", "import jax\njax.random.normal(jax.random.key(-1), (2,))"),
    ],
)
def test_what_would_differ_needs_a_person(to, code):
    assert any(call.verdict.needs_review for call in ported(code + "\n", to)[1].calls)


@pytest.mark.parametrize(
    ("to", "code", "name"),
    [
        ("torch", MINDSPORE + "w = initializer('ones', 3)\nw.init_data()", ".init_data()"),
    ],
)
def test_what_the_target_lacks_is_listed(to, code, name):
    (left,) = (one for one in ported(code + "\n", to)[1].unported if one.kind != "import")
    assert left.name.endswith(name)
