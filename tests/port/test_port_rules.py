"""What each call becomes, and how names are followed."""

import pytest

from tests.port.helpers import ported_codes

TORCH = "import functools\nimport torch\nfrom torch import nn\nfrom torch.utils import data\n"
MINDSPORE = (
    "import mindspore as ms\nimport mindspore.dataset as ds\nfrom mindspore import nn, ops\n"
    "import mindspore.common.initializer as I\n"
)


@pytest.mark.parametrize(
    ("head", "to", "old", "new", "codes"),
    [
        (TORCH, "mindspore", *row)
        for row in [
            ("torch.randn(2, *s)", "tensors.randn(2, *s)", "global-generator"),
            ("torch.randn(2, requires_grad=True)", None, "no-counterpart"),
            ("torch.randperm(4, device=d)", "tensors.randperm(4, device=d)", "global-generator"),
            ("torch.randperm(4, generator=g)", "tensors.randperm(4, generator=g)", "same"),
            ("torch.manual_seed(s)", "torch_data.manual_seed(s)", "seed"),
            ("torch.Generator('cuda')", None, "no-counterpart"),
            ("data.DataLoader(d, 2)", "torch_data.DataLoader(d, 2)", "same"),
            ("data.DataLoader(d, 2, s)", "torch_data.DataLoader(d, 2, s)", "global-generator"),
            ("data.DataLoader(d, **kw)", "torch_data.DataLoader(d, **kw)", "global-generator"),
            (
                "data.DataLoader(d, 2, s is None, s)",
                "torch_data.DataLoader(d, 2, s is None, s)",
                "global-generator",
            ),
            (
                "data.DataLoader(d, num_workers=2)",
                "torch_data.DataLoader(d, num_workers=2)",
                "global-generator",
            ),
            ("data.DataLoader(d, size=2)", "torch_data.DataLoader(d, size=2)", "option"),
            ("data._utils.collate.default_collate(r)", "torch_data.default_collate(r)", "same"),
        ]
    ]
    + [
        (MINDSPORE, "torch", *row)
        for row in [
            ("ops.uniform(s, ms.Tensor([0, 1]), high)", None, "no-counterpart kept"),
            (
                "ops.multinomial(w, 2)",
                "torch.multinomial(w, num_samples=2, replacement=True)",
                "other-values",
            ),
            ("ops.randperm(3)", "torch.randperm(3)", "own-generator"),
            ("ds.WeightedRandomSampler(w)", "ms_data.WeightedRandomSampler(w)", "mended"),
            (
                "ds.GeneratorDataset(r, c, num_parallel_workers=2)",
                "ms_data.GeneratorDataset(r, c, num_parallel_workers=2)",
                "other-values",
            ),
            (
                "f(ds.PKSampler(2)).batch(2, per_batch_map=g, num_parallel_workers=n)",
                "f(ms_data.PKSampler(2)).batch(2, per_batch_map=g, num_parallel_workers=n)",
                "other-values same",
            ),
            ("ds.PKSampler(2)", "ms_data.PKSampler(2)", "same"),
            (
                "ds.NumpySlicesDataset(x).batch(2).save(p)",
                "ms_data.NumpySlicesDataset(x).batch(2).save(p)",
                "same same option",
            ),
            ("ds.MnistDataset(p).batch(2)", "ms_data.MnistDataset(p).batch(2)", "same same"),
        ]
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_calls(head, to, old, new, codes):
    code, found = ported_codes(f"{head}{old}\n", to)
    assert code.splitlines()[-1] == (new or old)
    assert sorted(found) == sorted(codes.split())


@pytest.mark.parametrize(
    "code",
    [
        "from torch.utils.data import DataLoader as L\nL(d)",
        "from torch.utils.data.dataloader import DataLoader\nDataLoader(d)",
        "from torch.utils.data import *\nDataLoader(d)",
        "from torch import utils\nutils.data.DataLoader(d)",
        "import torch as t\nmodule = t.utils.data\nmodule.DataLoader(d)",
        "import torch\nLoader = torch.utils.data.DataLoader\nLoader(d)",
        "def f():\n    import torch.utils.data as x\n    return lambda: x.DataLoader(d)",
        "import torch.utils.data as data\nfor data in data.DataLoader(d):\n    data.DataLoader(d)",
        "import torch.utils.data as data\nx = [data for data in data.DataLoader(d)]",
        "import torch.utils.data as data\ndata = data.DataLoader(d)\ndata.DataLoader(d)",
        "import torch\ndef f(torch=torch.utils.data.DataLoader(d)):\n    torch.randn(1)",
        "import torch\nclass A:\n    torch = 1\n    def f(self): torch.utils.data.DataLoader(d)",
        "try:\n    import torch\nexcept ImportError:\n    torch = None\n"
        "def f(): torch.utils.data.DataLoader(d)",
        "try:\n    from torch.utils.data import DataLoader\nexcept ImportError:\n"
        "    DataLoader = object\nDataLoader(d)",
        "def f():\n    global data\n    from torch.utils import data\ndata.DataLoader(d)",
        "import torch\nprint(f'{len(torch.utils.data.DataLoader(d))}')",
    ],
)
def test_names_resolve_through_imports_and_aliases(code):
    new, codes = ported_codes(code, "jax")
    assert codes == ["same"]
    assert "unisample.dialects.torch" in new


@pytest.mark.parametrize(
    "code",
    [
        "from mine import DataLoader\nimport torch\nDataLoader(d)",
        "from .torch.utils.data import DataLoader\nDataLoader(d)",
        "import mindspore\nclass DistributedSampler: ...\nDistributedSampler(1, 0).batch(2)",
        "import torch\ndef f(torch):\n    torch.manual_seed(1)",
        "import torch\ndef f():\n    torch.manual_seed(1)\n    torch = 3",
        "import torch\n'torch.manual_seed(1)'  # torch.manual_seed(1)",
        "from torch.nn.init import *\ndef normal_(w): ...\nnormal_(w)",
        "from mine.layers import trunc_normal_\ntrunc_normal_(w)",
    ],
)
def test_spelling_alone_changes_nothing(code):
    assert ported_codes(code, "jax") == (code, [])


def test_a_name_with_two_meanings_is_refused():
    code = "if x:\n    from torch.nn import init\nelse:\n    from mine import init\ninit.ones_(w)\n"
    new, codes = ported_codes(code)
    assert codes == ["dynamic"]
    assert new.replace(new.splitlines(keepends=True)[-2], "") == code


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "import os, torch  # both\ntorch.manual_seed(1)\n",
            "import os  # both\nfrom unisample.dialects.torch import on_jax as torch_data\n"
            "torch_data.manual_seed(1)\n",
        ),
        (
            "import torch\nimport torch.utils.data\ntorch.utils.data.Subset(d, []), torch.optim\n",
            "import torch\nfrom unisample.dialects.torch import on_jax as torch_data\n"
            "torch_data.Subset(d, []), torch.optim\n",
        ),
        (
            "from torch.utils.data import (\n    Dataset,  # base\n    Subset,\n)\n",
            "from unisample.dialects.torch.on_jax import (\n    Dataset,  # base\n    Subset,\n)\n",
        ),
        (
            "import torch\n__all__ = ['torch']\ntorch_data = torch.manual_seed(1)\n",
            "import torch\nfrom unisample.dialects.torch import on_jax as torch_data_\n"
            "__all__ = ['torch']\ntorch_data = torch_data_.manual_seed(1)\n",
        ),
        (
            "import torch\ndef f(x: 'torch.utils.data.Dataset'):\n"
            "\timport torch as t; t.manual_seed(1)",
            "from unisample.dialects.torch import on_jax as torch_data\n"
            "def f(x: 'torch_data.Dataset'):\n\tpass; torch_data.manual_seed(1)",
        ),
    ],
)
def test_imports(old, new):
    assert ported_codes(old, "jax")[0] == new


def test_a_rewritten_call_keeps_its_line_breaks():
    new, _ = ported_codes(MINDSPORE + "ops.randn(  # (one,\n    (2),  # two)\n    3,\n)\n", "jax")
    assert new.endswith('us_init.normal(  # (one,\n    (2, 3),  # two)\n    backend="jax",\n)\n')


def test_an_import_is_split_by_where_its_names_go():
    new, _ = ported_codes(
        "from torch import (\n    manual_seed,  # a, b\n    nn,\n)\nmanual_seed(1), nn.X\n"
    )
    assert new.startswith(
        "# a, b\nfrom unisample.dialects.torch.on_mindspore import (\n    manual_seed,\n)\n"
        "from torch import (\n    nn,\n)\n"
    )


def test_a_dataset_is_followed_through_its_names():
    _, codes = ported_codes(
        MINDSPORE
        + "d = ds.NumpySlicesDataset(x)\nif y:\n    d = d.map(f)\na, b = d.split([1, 1])\n"
        "a.get_dataset_size()\nother.batch(2)\nd.get_dataset_size().take(1)\n",
        "torch",
    )
    assert codes == ["same", "same", "mended", "same", "same"]


ROWS = "class Rows:\n    def __getitem__(self, i): ...\n    def __len__(self): ...\n"
PLAIN = MINDSPORE + ROWS + "d = ds.GeneratorDataset(Rows(), ['a', 'b'], shuffle=False).batch(4)\n"


@pytest.mark.parametrize(
    ("code", "to", "expected"),
    [
        (TORCH + "data.DataLoader(d, 2)", "mindspore", "ms_loading.DataLoader(d, 2)"),
        (TORCH + "torch.manual_seed(1)", "mindspore", "mindspore.set_seed(1)"),
        (PLAIN + "for a, b in d: ...", "torch", "DataLoader(Rows(), batch_size=4, shuffle=False)"),
        (TORCH + "data.DataLoader(d, shuffle=True)", "mindspore", None),
        (TORCH + "data.DataLoader(d, num_workers=2)", "mindspore", None),
        (TORCH + "data.DataLoader(data.Subset(d, i))", "mindspore", None),
        (TORCH + "class A(data.DataLoader): ...", "mindspore", None),
        (TORCH + "torch.randperm(3)", "mindspore", None),
        (TORCH + "data.DataLoader(d)", "jax", None),
        (PLAIN + "d.get_dataset_size()", "torch", None),
        (PLAIN.replace(", 'b'", "") + "list(d)", "torch", None),
        (PLAIN.replace(", shuffle=False", "") + "list(d)", "torch", None),
    ],
)
def test_native_only_where_safe(code, to, expected):
    new, _ = ported_codes(code, to, native=True)
    assert ("unisample" in new) == (expected is None)
    assert (expected or "") in new
