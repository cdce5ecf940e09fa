"""Install the committed tree as users do, outside the checkout, and use it. Run by `make installs`.

This is also a pytest plugin, which skips the tests that need a package that is not installed.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import pytest

from tests.extras import USES
from tests.vision.pictures import write_folder

ROOT = Path(__file__).parents[1]
FRAMEWORKS = ("torch", "mindspore", "jax")
TESTING = [
    "--only-binary=:all:",  # else pip tries to build old releases as it resolves the floors
    "pytest",
    "pytest-xdist",
    "hypothesis",
    "psutil",
    "pillow",
    "simplejpeg",
    "opencv-python-headless<5",
    "polars",
    "ml_dtypes",
    "scipy",
    "pandas",
    "h5py",
    "lmdb",
    "tifffile",
]
# These tests need the checkout, a launcher or a browser.
NOT_CORE = ["tables", "port", "cli", "trainers"] + [
    f"integration/test_{name}.py" for name in ("docs", "examples", "launchers", "package")
]
# Run where nothing but the library and one framework is installed, and no command is on the path.
BREAKS = """
import os, unisample as us
for workers in ("processes", "spawn"):
    with us.Loader(range(99), 1, num_workers=2, workers=workers, backend="{}") as loader:
        for _ in range(3):
            for step, _ in enumerate(loader):
                if step == 2:
                    break
assert not open(f"/proc/self/task/{{os.getpid()}}/children").read()
"""
NO_VISION = """
from unisample import *
try:
    ImageFolder("photos")
except ModuleNotFoundError as error:
    assert "unisample[vision]" in str(error)
else:
    raise AssertionError
"""


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _skipped_if_missing((yield), collector.path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _skipped_if_missing((yield), item.path)


def _skipped_if_missing(report, path):
    pattern = r"No module named '(?!unisample|tests)\w+'|\w+ is not installed"
    if report.failed and (missing := re.search(pattern, report.longreprtext + report.capstderr)):
        report.outcome, report.longrepr = "skipped", (str(path), 0, missing[0])
    return report


def run(folder, *command):
    subprocess.run(command, cwd=folder, check=True)


def install(folder, python, *requirements):
    shutil.rmtree(folder / "env", ignore_errors=True)
    run(folder, python, "-m", "venv", "env")
    run(folder, "env/bin/pip", "install", "--quiet", *requirements)


def use(folder, backend, source):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
    if backend != "torch":  # the model is torch's
        example = example[: example.index("from torch import")] + "assert list(loader)\n"
    others = {*FRAMEWORKS} - {backend}
    check = f"import importlib.util\nassert not any(map(importlib.util.find_spec, {others}))\n"
    (folder / "example.py").write_text(check + example.replace('="torch"', f'="{backend}"'))
    write_folder(folder / "photos")
    if backend == "numpy":  # without the extra, images say what is missing
        run(folder, "env/bin/python", "-c", NO_VISION)
        run(folder, "env/bin/pip", "install", "--quiet", f"unisample[vision] @ {source}")
    run(folder, "env/bin/python", "example.py")
    run(folder, shutil.which("env"), "PATH=", "env/bin/python", "-c", BREAKS.format(backend))
    shutil.copy(ROOT / "examples/port_me.py", folder)
    run(folder, "env/bin/unisample", "translate", "torch.randn(2)", "--to", "mindspore")
    to = "jax" if backend == "numpy" else backend
    run(folder, "env/bin/unisample", "port", "port_me.py", "--to", to, "--write")
    if backend != "numpy":
        run(folder, "env/bin/python", "port_me.py")


def run_core_tests(folder):
    shutil.copytree(ROOT / "tests", folder / "tests", dirs_exist_ok=True)
    left_out = [f"--ignore=tests/{name}" for name in NOT_CORE]
    options = "-q", "-p", "tests.installs", "--numprocesses=2", "--dist=loadfile", "--tb=short"
    run(folder, "env/bin/python", "-m", "pytest", "tests", *options, *left_out)


def main(oldest_python, newest_python):
    pins = (ROOT / "requirements-demo.txt").read_text().split()
    pin = {name: next(p for p in pins if p.startswith(f"{name}==")) for name in FRAMEWORKS}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needs = [*project["dependencies"], *extras["arrow"], *extras["vision"]]
    oldest = [need.replace(">=", "==") for need in needs]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        run(ROOT, sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder)
        wheel = next(folder.glob("*.whl")).as_uri()
        for source in wheel, f"git+file://localhost{ROOT}":
            for backend in "numpy", *FRAMEWORKS:
                print(f"== {backend}, from {source}", flush=True)
                extra, also = (
                    ("", []) if backend == "numpy" else (f"[{backend},vision]", [pin[backend]])
                )
                install(folder, oldest_python, f"unisample{extra} @ {source}", *also)
                use(folder, backend, source)
        for extra in USES:
            print(f"== the extra {extra}, alone", flush=True)
            install(folder, oldest_python, f"unisample[{extra}] @ {wheel}")
            run(folder, "env/bin/python", shutil.copy(ROOT / "tests/extras.py", folder), extra)
        for extra, also in ("transformers", []), ("keras", [pin["jax"]]):
            print(f"== the extra {extra}, alone", flush=True)
            install(folder, oldest_python, f"unisample[{extra}] @ {wheel}", *also)
            adapter = f"import unisample.adapters.{extra}"
            run(folder, "env", "KERAS_BACKEND=jax", "env/bin/python", "-c", adapter)
        print("== the oldest dependencies that are allowed", flush=True)
        install(folder, oldest_python, wheel, *oldest, pin["torch"], pin["mindspore"], *TESTING)
        run_core_tests(folder)  # no JAX that the adapter takes runs on this NumPy
        print("== the oldest torch and MindSpore that are allowed", flush=True)
        floors = [extras[name][0] for name in ("torch", "mindspore")]
        floors = [f"{need.replace('>=', '==')}.*" for need in floors]
        install(folder, oldest_python, wheel, *floors, "pyarrow==18.*", "torchdata", *TESTING)
        run_core_tests(folder)
        print("== the newest Python", flush=True)
        install(folder, newest_python, wheel, "torch", "flax", "pyarrow", *TESTING)
        run_core_tests(folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
