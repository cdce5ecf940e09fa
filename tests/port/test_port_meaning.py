"""A port that nothing warns of computes what its original did, on the live frameworks."""

import pytest

from tests.port.helpers import ported, result_of

TORCH = "import torch\nfrom torch.utils import data\n"
MINDSPORE = "import mindspore as ms\nfrom mindspore import ops\n"


@pytest.mark.parametrize(
    ("head", "to", "code"),
    [
        (TORCH, "mindspore", code)
        for code in [
            "torch.manual_seed(1)\nr = torch.rand(2, 1, dtype=torch.double)",
            "torch.manual_seed(1)\nr = torch.randint(2, (3,), dtype=torch.float)",
            "g = torch.manual_seed(1)\nr = torch.randperm(5, generator=g)",
            "rows = data.TensorDataset(torch.arange(6))\n((r,),) = data.DataLoader(rows, 6)",
        ]
    ]
    + [
        (MINDSPORE, to, code)
        for to in ("torch", "jax")
        for code in [
            "mean = ops.randn(2) * 0 + 5\nr = 2 * ops.normal((3, 2), mean, 0.0)",
        ]
    ],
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
        ("jax", "import unisample as us\nus.Loader(d, 1, backend='torch', device='cuda')"),
        (
            "torch",
            MINDSPORE + "import mindspore.dataset as ds\nds.NumpySlicesDataset(ms.Tensor(1) + 1)",
        ),
        ("mindspore", TORCH + "dd = {}\ndd['out'] = x\ntorch.randn(2, **dd)"),
    ],
)
def test_what_would_differ_needs_a_person(to, code):
    assert any(call.verdict.needs_review for call in ported(code + "\n", to)[1].calls)


@pytest.mark.parametrize(
    ("to", "code", "name"),
    [
        ("mindspore", TORCH + "for x in data.DataLoader(d): x.size(0)", ".size()"),
        ("jax", "from unisample.adapters.torch import as_sampler as s\ns(x)", "as_sampler"),
    ],
)
def test_what_the_target_lacks_is_listed(to, code, name):
    (left,) = (one for one in ported(code + "\n", to)[1].unported if one.kind != "import")
    assert left.name.endswith(name)


@pytest.mark.parametrize(
    "code",
    [
        "from unisample.dialects.torch.on_mindspore import DataLoader\nr, = DataLoader([1], 2)",
        "from unisample.dialects.torch.on_mindspore import *\nr = randperm(1)",
        "from unisample.dialects.torch import randperm\nr = randperm(1)",
        "from unisample.dialects.torch import on_mindspore as d\nr = d.randperm(1)",
        "import unisample.dialects.torch\nr = unisample.dialects.torch.randperm(1)",
        "from unisample.dialects import mindspore as d\n(r,), = d.NumpySlicesDataset([1])",
        "from unisample import init\nr = init.ones(2, backend='mindspore')",
    ],
)
def test_a_port_goes_on_to_a_third_framework(code):
    import jax

    new, result = ported(code + "\n", "jax")
    assert [call.verdict.code for call in result.calls] == ["backend"] * ("*" not in code)
    exec(new, found := {})
    assert isinstance(found["r"], jax.Array)


def test_an_import_in_a_function_hides_nothing():
    code = "x = str()\nimport torch\ndef f():\n    torch.ones\n    from mindspore import ops\n"
    new, _ = ported(code + "    return ops.randn(2) * 0\nr = f()\n", "torch")
    assert result_of(new)[1].tolist() == [0, 0]


def test_a_name_that_is_bound_too_often_is_refused():
    code = TORCH + "w = 1\n" * 1100 + "def f():\n" + "    g(w)\n" * 1000
    with pytest.raises(ValueError, match="1,000,000 pairs"):
        ported(code, "jax")
