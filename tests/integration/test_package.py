import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, cwd=ROOT)


def test_the_core_imports_no_framework():
    code = (
        "import sys, unisample as us\n"
        "list(us.Loader([{'x': 1, 's': 'a'}], 1, shuffle=True))\n"
        "print({'torch', 'mindspore', 'jax', 'pandas', 'pyarrow', 'tblib'} & set(sys.modules))"
    )
    assert python("-c", code).stdout == "set()\n"


@pytest.mark.parametrize("name", ["torch", "mindspore", "jax"])
@pytest.mark.parametrize("use", ["import unisample.adapters.{}", "us.Loader([1], 1, backend='{}')"])
def test_a_missing_framework_names_its_extra(name, use):
    code = f"import sys; sys.modules[{name!r}] = None; import unisample as us; {use.format(name)}"
    assert f"install the extra unisample[{name}]" in python("-c", code).stderr.splitlines()[-1]


def test_the_wheel_holds_the_package_and_nothing_else(tmp_path):
    assert python("-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path)).returncode == 0
    names = zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist()
    assert len(names) == len(set(names))
    assert {name.partition("/")[0].partition("-")[0] for name in names} == {"unisample"}
    sources = [
        path.relative_to(ROOT).as_posix().removeprefix("unisample/")
        for folder in ("unisample", "adapters", "compat_tables")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    assert {name for name in names if ".dist-info/" not in name} == {
        f"unisample/{name}" for name in sources
    }


def test_loading_a_backend_leaves_the_global_generator_alone():
    code = (
        "import numpy as np, unisample as us\n"
        "np.random.seed(0); us.Loader([1], 1, backend='jax')\n"
        "print(np.random.rand() == np.random.RandomState(0).rand())"
    )
    assert python("-c", code).stdout == "True\n"
