"""Files that import from each other, and what the report says of each."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from unisample.cli.main import main

COLLATE = "import torch\ndef join(rows): return torch.tensor(rows) * 2\n"
LOOP = "print([b.tolist() for b in torch.utils.data.DataLoader(range(3), 2, collate_fn={})])\n"


@pytest.fixture
def port(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def port(sources, *options):
        for name, code in sources.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(code)
        status = main(["port", ".", "--to", "jax", "--write", *options])
        return status, capsys.readouterr().out

    return port


def without_torch(script):
    code = f"import runpy, sys; sys.modules['torch'] = None; runpy.run_path({script!r})"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("others", "imported", "name"),
    [
        ({"util.py": COLLATE}, "from util import join", "join"),
        ({"util.py": COLLATE}, "from util import *", "join"),
        ({"a/b.py": COLLATE}, "import a.b as util", "util.join"),
        ({"a/b.py": COLLATE, "a/__init__.py": "from .b import join"}, "import a", "a.join"),
        ({"timm/b.py": COLLATE, "timm/__init__.py": ""}, "from timm import b", "b.join"),
        (
            {"util.py": COLLATE, "outer.py": "import util\ndef f(rows): return util.join(rows)"},
            "from outer import f",
            "f",
        ),
    ],
)
def test_data_code_is_followed_into_other_files(others, imported, name, port):
    status, out = port({"main.py": f"import torch\n{imported}\n{LOOP.format(name)}", **others})
    assert (status, out.count("runs without torch"), out.count("still needs")) == (0, 2, 0)
    assert not any("import torch\n" in path.read_text() for path in Path().rglob("*.py"))
    assert port({})[1].endswith("Nothing to change.\n")


LOADING = "from torch.utils.data import DataLoader, Dataset\n"
MAKE = LOADING + "def make(rows, join, model=None): return DataLoader(rows, collate_fn=join)\n"
STEP = "import torch\nclass Step:\n    def __call__(self, x): return torch.ones(1)\n"


@pytest.mark.parametrize(
    ("others", "script"),
    [
        ({"b.py": MAKE}, "from b import make\nmake([], lambda _: torch.ones(1), torch.zeros(1))"),
        (
            {"a/b.py": MAKE, "a/__init__.py": "from .b import *"},
            "import a\na.make([], model=torch.zeros(1), join=lambda _: torch.ones(1))",
        ),
        (
            {"b.py": MAKE, "c.py": "import b\ndef outer(x, y): return b.make(x, None, y)"},
            "from c import *\nouter(torch.ones(1), torch.zeros(1))",
        ),
        ({"b.py": LOADING + "class B(Dataset): ..."}, "import b\nb.B(torch.ones(1))"),
        ({"b.py": LOADING + "class B(Dataset): ..."}, "import b\nclass C(b.B): x = torch.ones(1)"),
        (
            {"b.py": LOADING + "steps = Registry()\nDataLoader(d, collate_fn=steps.get(name))"},
            "from b import steps\n@steps.register()\n" + STEP.removeprefix("import torch\n"),
        ),
        ({"b.py": LOADING + "import main\nDataLoader(d, collate_fn=getattr(main, a)())"}, STEP),
        (
            {
                "b.py": LOADING
                + "import importlib\nDataLoader(importlib.import_module('main').Step)"
            },
            STEP,
        ),
    ],
)
def test_what_another_file_supplies_is_data_code(others, script, port):
    model = "\nnet = torch.nn.ReLU()\nnet(torch.zeros(1))\n"
    assert port({"main.py": f"import torch\n{script}{model}", **others})[0] == 0
    new = Path("main.py").read_text()
    assert ("tensors.ones(1)" in new, "tensors.zeros(1)" in new) == (True, False)
    assert port({})[1].endswith("Nothing to change.\n")


def test_a_models_tensors_are_not_followed_to_a_transforms_function(port):
    grey = "from torchvision.transforms import functional as F\ndef grey(x): return F.hflip(x)\n"
    script = "import torch\nfrom b import grey\ngrey(torch.ones(1))\n"
    port({"main.py": script, "b.py": grey})
    port({})
    assert Path("main.py").read_text() == script


@pytest.mark.slow
def test_a_project_that_is_said_to_run_without_torch_does(port):
    script = "import torch\nimport torch.optim\nfrom a import join\n" + LOOP.format("join")
    port({"main.py": script, "a/__init__.py": "from .b import *", "a/b.py": COLLATE})
    assert without_torch("main.py").stdout == "[[0, 2], [4]]\n"


def test_a_file_needs_what_it_imports(port):
    model = "import torch\n\nclass Net(torch.nn.Linear):\n    x = torch.ones(1)\n"
    script = "import torch\nfrom model import Net\n" + LOOP.format("None")
    status, out = port({"main.py": script, "model.py": model})
    assert status == 0
    assert "main.py: still needs torch\n  other code: line 2\n" in out
    assert "model.py: still needs torch\n  other code: lines 1, 3-4\n" in out


def test_data_code_that_needs_the_source_fails_the_run(port):
    sources = {
        "main.py": "import torch\nfrom util import join\n" + LOOP.format("join"),
        "util.py": COLLATE.replace("tensor", "kaiser_window"),
    }
    for _ in range(2):
        status, out = port(sources, "--json")
        assert status == 1
        util = json.loads(out)["files"][1]
        assert (util["file"], util["needs"]) == ("util.py", ["torch"])
        assert [line["in_data"] for line in util["lines"]] == [False, True]
        sources = {}


def test_an_import_that_another_file_reads_stays(port):
    port({"util.py": "import torch\ntorch.manual_seed(1)\n", "b.py": "from util import *\ntorch.x"})
    assert Path("util.py").read_text().startswith("import torch\n")


@pytest.mark.parametrize(
    ("only", "left"), [("data", "torch.nn.init"), ("init", "torch.utils.data")]
)
def test_only_one_area(only, left, port):
    script = "import torch\ntorch.nn.init.ones_(m.weight)\ntorch.utils.data.DataLoader(rows)\n"
    status, out = port({"main.py": script}, "--only", only)
    assert status == 0
    new = Path("main.py").read_text()
    assert [name for name in ("torch.nn.init", "torch.utils.data") if name in new] == [left]
    assert [line for line in out.splitlines() if " sites: " in line] == [
        f"{only.capitalize()} sites: 1 exact, 0 equivalent, 0 flagged, 0 refused."
    ]


def test_a_sampler_that_leans_on_torchs_process_group_is_flagged(port):
    sampler = "import torch\ntorch.utils.data.DistributedSampler(rows)\n"
    assert port({"data.py": sampler})[0] == 0
    status, out = port(
        {"data.py": sampler, "a.py": "import torch\ntorch.distributed.init_process_group()"}
    )
    assert (status, "Flagged [process-group]" in out) == (1, True)
