"""A program whose data code is ported, and whose model is not, gives what it gave before."""

import textwrap
import warnings

import numpy as np
import pytest
import torch

from tests.port.helpers import ported
from unisample.comparing.isolation import global_generators_kept
from unisample.dialects.torch import on_numpy
from unisample.dialects.torch.generators import default_of
from unisample.port.job import Options
from unisample.port.project import port

pytestmark = pytest.mark.slow

HEAD = """\
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset, random_split
from torchvision import transforms as T
net = nn.Linear(2, 2)
"""
NOISY = """\
class Rows(Dataset):
    def __len__(self): return 4
    def __getitem__(self, i): return torch.rand(2)
"""
THEIR_LOADER = "theirs = __import__('torch').utils.data.DataLoader\n"
THEIR_SEED = "__import__('torch').manual_seed(5)\n"  # as a library's seed_everything does
SEED = "torch.manual_seed(0)\nnet.reset_parameters()\n"
SHARED = """\
def noisy(x): return torch.cat([x, x]) + 0.1 * torch.randn_like(torch.cat([x, x]))
def mask(x): return torch.tril(torch.ones(2, 2, device=x.device)).to(x.device)
class Rows(Dataset):
    def __getitem__(self, i): return noisy(mask(torch.ones(1)))
"""

PROGRAMS = {
    "the model draws first": SEED + "r = list(DataLoader(range(9), 3, shuffle=True))",
    "test data is no copy of training data": SEED
    + "x = torch.randn(4, 2)\nTensorDataset(x)\nr = [x, net(torch.randn(4, 2))]",
    "a library seeds": THEIR_SEED
    + "parts = random_split(TensorDataset(torch.rand(9)), [6, 3])\n"
    + "r = [x for x, in DataLoader(parts[0], 3, shuffle=True)]",
    "torch's workers read": NOISY
    + THEIR_LOADER
    + SEED
    + "loader = theirs(Rows(), 2, num_workers=2)\nr = [*loader, *loader]",
    "our workers read, and a library draws": SEED
    + NOISY.replace("torch.rand(2)", "torch.rand(2) - __import__('torch').rand(2)")
    + "r = list(DataLoader(Rows(), 2, num_workers=2, multiprocessing_context='fork'))",
    "the state is saved": SEED
    + NOISY
    + "s = torch.get_rng_state()\nRows()[0]\ntorch.set_rng_state(s)\nr = [Rows()[0]]",
    "a helper gets gradients": SHARED
    + SEED
    + "noisy(net(torch.ones(2))).square().sum().backward()\nr = [net.weight.grad]",
    "a helper gets another device": SHARED
    + "r = [torch.tensor(mask(torch.ones(1, device='meta')).is_meta)]",
    "targets meet predictions": SEED
    + "y = torch.ones(2)\nTensorDataset(y)\n"
    + "(y - net(y)).mul(y).sum().backward()\ny.mul(net(y)).sum().backward()\nr = [net.bias.grad]",
    "rows index torch's tensors": "i = torch.tensor([1, 0])\nTensorDataset(i)\n"
    + "w = nn.Parameter(torch.eye(2)).data\nw[i] = w * 2\nr = [w[i], w[i, i], w[:, i]]",
    "a row is tested": NOISY
    + "x = Rows()[0]\nr = [torch.tensor([torch.is_tensor(x), isinstance(x, torch.Tensor)])]",
    "a buffer": "def mask(): return torch.ones(2)\nTensorDataset(mask())\n"
    + "net.register_buffer('m', mask())\nr = [net.m]",
    "a dataset's member is a parameter": """\
class Rows(Dataset):
    def __init__(self): self.vectors = torch.ones(3, 2)
class Net(nn.Module):
    def __init__(self, vectors):
        super().__init__()
        self.table = nn.Embedding.from_pretrained(vectors)
rows = Rows()
r = [Net(rows.vectors).table.weight]""",
    "numbers from tensors": "y = torch.arange(3)\nTensorDataset(y)\n"
    + "r = [nn.ReLU()(torch.tensor([y[0], y[2]]))]",
    "an image is optimized": "import numpy as np\nprepare = T.Compose([T.ToTensor()])\n"
    + "x = prepare(np.ones((2, 2), 'f'))\nx.requires_grad = True\n"
    + "(x * x).sum().backward()\nr = [x.grad]",
    "a model's output is transformed": SEED
    + "from torchvision.transforms import v2\n"
    + "steps = T.Compose([T.RandomResizedCrop(3), T.Normalize([1], [2]), v2.RandomRotation(9)])\n"
    + "image = T.functional.hflip(steps(net(torch.eye(2))[None]))\n"
    + "image.square().sum().backward()\nr = [net.weight.grad]",
    "a transform is moved": "crop = T.CenterCrop(1).to('cpu')\nr = [crop(torch.eye(3))]",
    "masks": "from torchvision import tv_tensors\nfrom torchvision.transforms import v2\n"
    + "r = [v2.Resize((1, 1))(tv_tensors.Mask(nn.ReLU()(torch.eye(3))))]",
    "transforms as layers": "steps = nn.Sequential(T.CenterCrop(1))\nr = [steps(torch.eye(3))]",
}


def values_of(code):
    with global_generators_kept(), warnings.catch_warnings():
        default_of("numpy").__init__()  # as in a new process
        warnings.filterwarnings("ignore", "Using a non-tuple sequence")
        exec(code, found := {"__name__": "program"})
    return [np.array(tensor.tolist(), float) for tensor in found["r"]]


@pytest.mark.parametrize("to", ["jax", "torch"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_it_gives_the_same_values(name, to, tmp_path):
    (path := tmp_path / "train.py").write_text(old := f"{HEAD}{PROGRAMS[name]}\n")
    port([path], Options(to), write=True)
    assert "unisample" in path.read_text()
    for before, after in zip(values_of(old), values_of(path.read_text()), strict=True):
        np.testing.assert_allclose(after, before, rtol=1e-6)
    assert port([path], Options(to))[0].changed == []


def test_a_port_back_to_torch_has_one_stream(tmp_path):
    old = HEAD.replace("net = ", "# ") + NOISY
    old += "torch.manual_seed(0)\nr = list(DataLoader(Rows(), 2, shuffle=True))\n"
    (path := tmp_path / "train.py").write_text(old)
    for to in ("mindspore", "jax", "torch"):
        port([path], Options(to), write=True)
    np.testing.assert_array_equal(values_of(path.read_text()), values_of(old))


def test_a_trainer_that_reads_rows_itself_keeps_torchs_tensors():
    code = HEAD + NOISY + "from transformers import Trainer\nTrainer(net, train_dataset=Rows())\n"
    new, result = ported(code, "jax")
    assert "torch.rand(2)" in new
    assert [call.verdict.code for call in result.calls] == ["kept", "no-counterpart"]


@pytest.mark.parametrize(
    ("line", "needs_torch"),
    [
        ("tokenizer(i, return_tensors='pt')", False),
        ("partial(tokenizer, return_tensors='pt')", True),
        ("transformers.DataCollatorWithPadding(i)", True),
        ("transformers.DataCollatorWithPadding(i, return_tensors='np')", False),
        ("albumentations.pytorch.ToTensorV2()", True),
        ("albumentations.Resize(1, 1)", False),
        ("rows.with_format('torch')", True),
        ("transformers.BertForMaskedLM(i)", True),
        ("transformers.AutoTokenizer(i, return_tensors='np')", False),
    ],
)
def test_what_hugging_face_takes_from_torch_is_reported(line, needs_torch):
    code = f"""
        import albumentations, transformers
        from torch.utils.data import Dataset
        class Rows(Dataset):
            def __getitem__(self, i): return {line}
        """
    needs = ported(textwrap.dedent(code), "jax")[1].needs
    assert needs == [(5, "torch", True)] * needs_torch


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ("T.Resize(2), T.ToTensor()", "same"),
        ("T.RandomApply([T.ColorJitter(1)]), T.ToTensor()", "same"),
        ("T.ToTensor(), T.Resize(2)", "rounding"),
        ("T.GaussianBlur(3), T.ToTensor()", "rounding"),
        ("T.ToTensor(), T.CenterCrop(2)", "same"),
    ],
)
def test_what_may_round_otherwise_is_not_called_exact(steps, code):
    calls = ported(f"{HEAD}T.Compose([{steps}])\n", "torch")[1].calls
    assert {call.verdict.code for call in calls} == {"same", code}


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("shared", [False, True])
def test_a_loader_resumes_on_the_generator_that_it_drew_from(shared, workers):
    class Rows(on_numpy.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return index

    def make():
        options = {"multiprocessing_context": "fork"} if workers else {}
        return on_numpy.DataLoader(Rows(), 2, shuffle=True, num_workers=workers, **options)

    with global_generators_kept():
        on_numpy.manual_seed(0, with_torch=shared)
        batches = iter(loader := make())
        next(batches), torch.rand(3)
        state = loader.state_dict()
        torch.rand(3)
        expected = [batch.tolist() for batch in (*batches, *loader)]
        on_numpy.manual_seed(1, with_torch=not shared)
        (resumed := make()).load_state_dict(state)
        batches = iter(resumed)
        first, _ = next(batches), torch.rand(3)
        assert [batch.tolist() for batch in (first, *batches, *resumed)] == expected


@pytest.mark.parametrize(
    ("code", "delivers"),
    [
        ("def get_batch(): return torch.ones(1)", True),
        ("class A:\n    def next_batch(self): return torch.ones(1)", True),
        ("def get_batch(): return torch.ones(1)\nTensorDataset(get_batch())", False),
        ("def get_batch(): return nn.ReLU()(torch.ones(1))", False),
        ("def rows(xs):\n    for x in xs: yield torch.tensor(x)", True),
        ("def rows(xs, model):\n    for x in xs: yield model(torch.tensor(x))", False),
        ("def get_batch(x): return torch.autograd.Variable(x)", True),
        ("class A:\n    def __next__(self): return torch.cat(next(iter(DataLoader(d))))", False),
        ("def get_batch_size(): return torch.ones(1)", False),
        (
            "class A:\n    def __iter__(self): yield torch.ones(1)\nDataLoader(d, sampler=A())",
            False,
        ),
    ],
)
def test_only_a_loader_that_faces_the_loop_gives_the_targets_tensors(code, delivers):
    assert ("@torch_data.delivers" in ported(f"{HEAD}{code}\n", "jax")[0]) == delivers


@pytest.mark.parametrize(
    ("code", "listed"),
    [("def get_batch(): return", True), ("def get_batch():\n    yield", False)],
)
def test_a_loader_that_only_its_name_shows_is_listed(code, listed):
    calls = ported(f"{HEAD}{code} torch.ones(1)\n", "jax")[1].calls
    assert ((6, "get_batch") in [call[:2] for call in calls]) == listed


def test_delivers_declares_a_loader():
    code = (
        "from unisample.dialects.torch import delivers\n@delivers\ndef f(): return torch.ones(1)\n"
    )
    new, _ = ported(HEAD + code, "jax")
    assert "on_jax import delivers" in new
    assert "tensors.ones(1)" in new


@pytest.mark.parametrize(
    ("method", "in_data"),
    [
        ("def __iter__(self):\n        for x in self.loader: yield x.to(self.device)", [7]),
        ("def __next__(self): return next(self.batches).to(self.device)", [7]),
        ("def __iter__(self):\n        for x in self.rows: yield torch.tensor(x).long()", []),
    ],
)
def test_torchs_methods_on_another_loaders_batches_stop_the_port(method, in_data):
    needs = ported(f"{HEAD}class A:\n    {method}\n", "jax")[1].needs
    assert [need.line - method.count("\n") for need in needs if need.in_data] == in_data
