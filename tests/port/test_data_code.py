"""Which tensor code is ported, and which stays because the other end of its flow does."""

import pytest

from tests.port.helpers import ported, result_of

TORCH = """\
import torch
import torchvision
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset
from torchvision import transforms as T
net = nn.Linear(1, 1)
"""
MINDSPORE = "import mindspore as ms\nimport mindspore.dataset as ds\nnet = ms.nn.Dense(1, 1)\n"
ROWS = "class Rows(Dataset):\n    def __getitem__(self, i):\n        "


def sites(result):
    return [(call.api.rpartition(".")[2], call.verdict.code) for call in result.calls]


def data_needs_the_source(result):
    return any(need.in_data for need in result.needs)


@pytest.mark.parametrize(
    "code",
    [
        ROWS + "return torch.ones(1)",
        "class Rows:\n    def __len__(self): ...\n    def __getitem__(self, i): torch.ones(1)",
        "def make(): return torch.ones(1)\n" + ROWS + "return make()",
        "ONE = torch.ones(1)\n" + ROWS + "return ONE",
        "class A(Dataset): ...\nclass B(A):\n    x = torch.ones(1)",
        "class A(Dataset): ...\nA(torch.ones(1))",
        "TensorDataset(torch.ones(1))",
        "x, y = torch.ones(1), 2\nx += 1\nTensorDataset(x)",
        "x = []\nx.append(torch.ones(1))\nDataLoader(x)",
        "x = {}\nfor one in torch.ones(1):\n    x[0] = one\nDataLoader(x)",
        "DataLoader(d, collate_fn=lambda rows: torch.ones(1))",
        "def make(x, y=None): return TensorDataset(x)\nmake(torch.ones(1))",
        "def f():\n    net = nn.ReLU()\n    return torch.ones(1)\nDataLoader(f())",
        "class A(nn.Linear):\n    def f(self): self.x = torch.ones(1)\n"
        "    def g(self): return DataLoader(self.x)",
        "class A:\n    def __call__(self, x): return torch.ones(1)\nT.Compose([A()])",
        "class A(nn.Module):\n    def forward(self, x): return torch.ones(1)\nT.Compose([A()])",
        "d = torchvision.datasets.MNIST(p)\nd.targets = torch.ones(1)\nDataLoader(d)",
        ROWS + "torch.save(torch.autograd.Variable(torch.ones(1)), i)",
        ROWS + "return torchvision.ops.boxes.box_area(torch.ones(1))",
        "def f(): return torch.ones(1), 2\nx, n = f()\nTensorDataset(x), torch.LongTensor(n)",
        "def make(**options): return DataLoader(d, **options)\nmake(sampler=torch.ones(1))",
        "class A:\n    x = torch.ones(1)\nT.Compose([globals()[name]()])",
        "steps = Registry()\n@steps.add('a')\nclass A:\n    x = torch.ones(1)\nT.Compose(steps[a])",
        "def options():\n    torch.backends.cudnn.benchmark = True\n    return torch.ones(1)\n"
        "DataLoader(options())",
        "x = torch.ones(1)\nTensorDataset(x)\nnn.functional.mse_loss(net(x), x)",
    ],
)
def test_what_feeds_a_loader_is_ported(code):
    new, result = ported(TORCH + code + "\n", "jax")
    assert "tensors.ones(1)" in new
    assert not data_needs_the_source(result)
    assert not any(call.verdict.needs_review for call in result.calls)


@pytest.mark.parametrize(
    "code",
    [
        "for x in DataLoader(d):\n    net(x + torch.ones(1))",
        "def loss(x): return x - torch.ones(1)",
        "def f():\n    net = nn.ReLU()\n    net(torch.ones(1))\n    return d\nDataLoader(f())",
        "class A(nn.Linear):\n    def forward(self, x): return torch.ones(1)\nDataLoader(A()(d))",
        "args.add_argument('-w', default=torch.ones(1))\nDataLoader(d, args.batch_size)",
        "def f(): return d, nn.Parameter(torch.ones(1))\nrows, w = f()\nDataLoader(rows)",
        "def layers(): return nn.ReLU()\nclass A(nn.Module):\n    x = layers()\n"
        "def f():\n    a = A()\n    a(torch.ones(1))\n    return a\nDataLoader(d, f().size)",
        "args.w = torch.ones(1)\nDataLoader(d, args.batch_size)",
    ],
)
def test_a_models_tensor_code_stays(code):
    new, result = ported(TORCH + "args = parse()\n" + code + "\n", "jax")
    assert "torch.ones(1)" in new
    assert not data_needs_the_source(result)


def test_a_models_transform_stays_and_a_datasets_goes():
    new, _ = ported(
        TORCH + "class A(nn.Module):\n    a, b = nn.ReLU(), T.Resize(1)\nt = T.Resize(2)\n", "jax"
    )
    assert "T.Resize(1)" in new
    assert "tv.transforms.Resize(2)" in new


def test_a_script_that_uses_another_library_keeps_its_tensors():
    code = "import torch\nfrom mine import net\nnet(torch.ones(1))\n"
    assert ported(code, "jax")[0] == code


@pytest.mark.parametrize(
    ("head", "code", "kept"),
    [
        (TORCH, ROWS + "g = torch.Generator()\n        torch.poisson(i, g)", "Generator"),
        (TORCH, ROWS + "return torch.kaiser_window(i).to(torch.float32)", "float32"),
        (TORCH, ROWS + "return torch.kaiser_window(3, dtype=torch.double)", "double"),
        (TORCH, "x = torch.ones(1)\nTensorDataset(x)\ntorch.save(x + 1, p)", "ones"),
        (TORCH, ROWS + "torch.autograd.Variable(torch.ones(1), requires_grad=i)", "ones"),
        (TORCH, "import einops\n" + ROWS + "einops.rearrange(torch.ones(1), i)", "ones"),
        (
            TORCH,
            "def f(): return torch.ones(1), 2\nx, n = f()\nTensorDataset(x), nn.Parameter(x)",
            "ones",
        ),
        (TORCH, "x = torch.ones(1)\nTensorDataset(x)\nnn.Parameter(x)", "ones"),
        (
            TORCH,
            "g = torch.Generator()\nDataLoader(d, generator=g)\ntorch.randn(1, generator=g)",
            "Generator",
        ),
        (TORCH, "t = [T.ToTensor()]\nt += [T.ElasticTransform()]\nT.Compose(t)", "ToTensor"),
        (
            TORCH,
            "T.ElasticTransform(interpolation=T.InterpolationMode.NEAREST)",
            "InterpolationMode",
        ),
        (
            MINDSPORE,
            "def row(): return ms.Tensor(x)\nds.GeneratorDataset(row, c)\nnet(row())",
            "Tensor",
        ),
        (
            MINDSPORE,
            "s = ds.SequentialSampler()\nds.MindDataset(p, sampler=s)",
            "SequentialSampler",
        ),
        (
            MINDSPORE,
            "s = ds.RandomSampler()\nds.VOCDataset(sampler=s), ds.MnistDataset(p, sampler=s)",
            "MnistDataset",
        ),
    ],
    ids=lambda value: "" if value in (TORCH, MINDSPORE) else value[-40:],
)
def test_both_ends_of_a_flow_are_ported_or_neither(head, code, kept):
    _, result = ported(head + code + "\n", "jax")
    assert (kept, "kept") in sites(result)
    assert data_needs_the_source(result)


@pytest.mark.parametrize(
    ("code", "name"),
    [
        ("torch.fft.fft(i)", "fft"),
        ("torch.ones(1).erfinv()", "ones"),
        ("torch.Generator(self.device)", "Generator"),
        ("torch.ones(1, requires_grad=True)", "ones"),
        ("torch.stft(i, 4, return_complex=True)", "stft"),
        ("torch.ones(1, layout=i)", "ones"),
        ("torch.cuda.device_count()", "device_count"),
        ("torchvision.datasets.LSUN(i)", "LSUN"),
    ],
)
def test_what_the_dialects_lack_stays_and_is_refused(code, name):
    new, result = ported(TORCH + ROWS + code + "\n", "jax")
    assert new.splitlines()[-1].strip() == code
    assert f"# unisample[no-counterpart] {name}: " in new.splitlines()[-2]
    assert data_needs_the_source(result)


def test_a_variable_that_holds_a_constant_needs_nothing():
    code = MINDSPORE + "mode = ds.vision.Inter.LINEAR\nds.vision.Resize(1, mode), mode.name\n"
    assert not data_needs_the_source(ported(code, "jax")[1])


def test_a_dataset_may_ask_for_a_gpu():
    new, result = ported(TORCH + ROWS + "return torch.cuda.is_available()\n", "jax")
    assert "tensors.cuda.is_available()" in new
    assert sites(result) == [("is_available", "device")]


@pytest.mark.parametrize(
    ("code", "flagged"),
    [
        ("x.to(torch.device('cuda'))", ["device"]),
        ("torch.ones(1, device=torch.device(self.where)) if i else 0", ["device"]),
        ("x.type('torch.cuda.FloatTensor')", ["type"]),
        ("torch.ones(1).cuda()", ["cuda"]),
        ("x.to(f'cuda:{i}')", ["to"]),
        ("x.to(torch.device('cpu'))", []),
        ("torch.device('cuda' if torch.cuda.is_available() else 'cpu')", []),
        ("torch.device('cuda') if torch.cuda.is_available() else None", []),
        ("x.cuda() if self.gpu else x", []),
    ],
)
def test_a_dataset_that_insists_on_a_gpu_is_flagged(code, flagged):
    code = f"{TORCH}{ROWS}return {code}\nnet.cuda()\n"
    new, result = ported(code, "jax")
    calls = [call for call in result.calls if call.verdict.needs_review]
    assert [call.api.rpartition(".")[2] for call in calls] == flagged
    assert ("# unisample[device]" in new.splitlines()[-3]) == bool(flagged)
    assert "unisample[" not in ported(code, "torch")[0]


def test_a_function_that_builds_a_loader_asks_the_dialect_for_ranks():
    code = "def make():\n    if torch.distributed.is_initialized():\n        return DataLoader(d)\n"
    assert "torch_data.distributed.is_initialized()" in ported(TORCH + code, "jax")[0]


@pytest.mark.parametrize(("kind", "codes"), [("float64", ["no-counterpart"]), ("float32", [])])
def test_another_default_type_is_refused(kind, codes):
    _, result = ported(f"{TORCH}torch.set_default_dtype(torch.{kind})\n", "jax")
    assert [code for _, code in sites(result)] == codes


@pytest.mark.parametrize(
    ("imported", "old", "new"),
    [
        ("transforms", "transforms.Scale(1)", "tv.transforms.Resize(1)"),
        ("transforms", "transforms.transforms.Scale(1)", "tv.transforms.Resize(1)"),
        ("ops", "ops.boxes.nms(*a)", "tv.ops.nms(*a)"),
        ("ops", "ops.misc.interpolate(x, 2)", "tensors.functional.interpolate(x, 2)"),
    ],
)
def test_another_spelling_becomes_the_dialects(imported, old, new):
    code = f"{TORCH}from torchvision import {imported}\n{ROWS}{old}\n"
    assert ported(code, "jax")[0].splitlines()[-1].strip() == new


def test_the_choice_of_a_device_is_not_data_code():
    code = "kw = {'num_workers': 2} if torch.cuda.is_available() else {}\nDataLoader(d, **kw)\n"
    assert not data_needs_the_source(ported(TORCH + code, "jax")[1])


@pytest.mark.parametrize("reader", ["MindDataset", "TFRecordDataset"])
def test_stored_formats_name_their_remedy(reader):
    (call,) = ported(f"{MINDSPORE}ds.{reader}(p)\n", "torch")[1].calls
    assert call.verdict.needs_review
    assert "unisample.write" in call.verdict.remedy


def test_timms_constants_are_no_transforms():
    code = (
        "from timm.data import IMAGENET_DEFAULT_MEAN\nsettings = {'mean': IMAGENET_DEFAULT_MEAN}\n"
    )
    _, result = ported(code, "jax")
    assert (result.calls, result.unported) == ([], [])
    assert {need.framework for need in result.needs} == {"torch"}


@pytest.mark.parametrize("to", ["jax", "mindspore"])
@pytest.mark.parametrize(
    "code",
    [
        "r = torch.repeat_interleave(torch.randperm(4, generator=g), 2)",
        "r = torch.arange(8)[torch.randperm(4, generator=g)]",
        "r = torch.randperm(4, generator=g).sort()[0]",
        "r = torch.kron(torch.arange(2), torch.randperm(4, generator=g))\ndata.Subset(r, [])",
        "r = torch.kaiser_window(4)[torch.randperm(4, generator=g)]\ndata.Subset(r, [])",
        "r = torch.poisson(torch.ones(4), generator=g)\ndata.Subset(r, [])",
    ],
)
def test_a_file_that_is_partly_ported_still_runs(code, to):
    old = f"import torch\nfrom torch.utils import data\ng = torch.manual_seed(0)\n{code}\n"
    (old_type, before), (new_type, after) = result_of(old), result_of(ported(old, to)[0])
    assert (new_type, after.tolist()) == (old_type, before.tolist())


def test_the_model_may_take_ids_from_a_ported_vocabulary():
    code = "words = ds.text.Vocab.from_list(w)\nds.text.Lookup(words)\n"
    new, result = ported(MINDSPORE + code + "net(ms.Tensor(words.tokens_to_ids(w)))\n", "jax")
    assert "ms_text.Vocab.from_list(w)" in new
    assert not data_needs_the_source(result)


@pytest.mark.parametrize(
    "code",
    [
        "import mindspore.dataset.vision.py_transforms as P\nr = P.Normalize",
        "from mindspore.dataset.vision import c_transforms, py_transforms as P\nr = P.Normalize",
        "from mindspore.dataset.vision.py_transforms import Normalize as r",
        "from mindspore.dataset import vision\nr = vision.py_transforms.Normalize",
        "import mindspore.dataset as ds\nr = ds.vision.py_transforms.Normalize",
    ],
)
def test_mindspores_old_modules_keep_their_meaning(code):
    exec(ported(code + "\nmade = [*map(r, [[0]], [[1]])]\n", "torch")[0], found := {})
    assert not found["made"][0].is_hwc


def test_torch_code_to_torch_changes_its_loading_alone():
    code = TORCH + ROWS + "return torch.rand(1), T.RandomCrop(2), torchvision.datasets.LSUN(i)\n"
    new, result = ported(code + "DataLoader(Rows(), shuffle=True)\n", "torch")
    assert set(new.splitlines()) - set(code.splitlines()) == {
        "from unisample.dialects.torch import DataLoader, Dataset, TensorDataset",
        "from unisample.dialects.torchvision import transforms as T",
        "DataLoader(Rows(), shuffle=True)",
    }
    assert (sites(result), result.needs) == ([("RandomCrop", "same"), ("DataLoader", "same")], [])
    assert ported(code, "torch", native=True)[0] == code
