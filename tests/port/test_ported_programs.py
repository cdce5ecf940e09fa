"""Each program in tests/porting prints the same before and after its port.

The port runs with its target alone: the other two frameworks cannot be imported.
"""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from unisample.backends import FRAMEWORKS
from unisample.comparing.isolation import global_generators_kept
from unisample.port.job import Options
from unisample.port.project import port

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
PROGRAMS = [
    (source, to, path.stem)
    for source in ("torch", "mindspore")
    for to in FRAMEWORKS
    for path in sorted((TESTS / "porting" / f"from_{source}").glob("*.py"))
    if to != source
]
TORCH_DATA = """DataLoader ConcatDataset Subset random_split default_collate get_worker_info
    SequentialSampler RandomSampler SubsetRandomSampler WeightedRandomSampler BatchSampler
    DistributedSampler"""
MINDSPORE_DATA = """GeneratorDataset NumpySlicesDataset SequentialSampler RandomSampler
    SubsetSampler DistributedSampler Dataset.batch Dataset.map Dataset.project Dataset.repeat
    Dataset.shuffle Dataset.skip Dataset.split Dataset.take config.set_seed
    dataloader.DataLoader"""


@functools.cache
def outputs(folder, framework):
    absent = [name for name in FRAMEWORKS if name != framework]
    command = [sys.executable, TESTS / "programs/run_all.py", folder, framework, *absent]
    done = subprocess.run(command, capture_output=True, text=True, timeout=240, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


@pytest.fixture(scope="module")
def ported(tmp_path_factory):
    @functools.cache
    def make(source, to, native=False):
        folder = tmp_path_factory.mktemp("ported") / "programs"
        shutil.copytree(TESTS / "porting" / f"from_{source}", folder)
        return folder, port([folder], Options(to, native), write=True)[0]

    return make


@pytest.mark.parametrize(("source", "to"), sorted({program[:2] for program in PROGRAMS}))
def test_every_program_is_rewritten(source, to, ported):
    folder, report = ported(source, to)
    assert sorted(report.changed) == sorted(map(str, folder.glob("*.py"))) != []


@pytest.mark.parametrize(
    ("source", "to", "package", "names"),
    [
        ("torch", "jax", "torch.utils.data", TORCH_DATA),
        ("mindspore", "torch", "mindspore.dataset", MINDSPORE_DATA),
    ],
)
def test_the_programs_cover_the_data_apis(source, to, package, names, ported):
    called = {site.api for site in ported(source, to)[1].sites}
    assert {f"{package}.{name}" for name in names.split()} - called == set()


@pytest.mark.parametrize(("source", "to", "name"), PROGRAMS)
def test_same_output(source, to, name, ported):
    before = outputs(TESTS / "porting" / f"from_{source}", source)[name]
    assert before
    assert "Traceback" not in before
    assert outputs(ported(source, to)[0], to)[name] == before


@pytest.mark.parametrize(("source", "to"), sorted({program[:2] for program in PROGRAMS}))
def test_nothing_is_left_and_a_second_run_changes_nothing(source, to, ported):
    folder, report = ported(source, to)
    assert not report.needs_review
    assert report.not_ported == []
    assert port([folder], Options(to))[0].changed == []


@pytest.mark.parametrize(
    ("source", "to", "expected"),
    [
        ("torch", "mindspore", {"page_sequential", "page_uniform", "own_collate"}),
        ("mindspore", "torch", {"page_uniform", "newer_loader"}),
    ],
)
def test_native_ports_give_the_same_output(source, to, expected, ported):
    folder, _ = ported(source, to, native=True)
    for path in folder.glob("*.py"):
        if "unisample" in path.read_text():
            path.unlink()
    after = outputs(folder, to)
    assert after.keys() == expected
    before = outputs(TESTS / "porting" / f"from_{source}", source)
    assert after == {name: before[name] for name in after}


def test_the_manuals_walk_through(tmp_path):
    manual = (TESTS.parent / "docs/porting.md").read_text()
    commands, diff = (
        re.search(f"```{kind}\n(.*?)```", manual, re.DOTALL)[1] for kind in ("sh", "diff")
    )
    (tmp_path / "examples").symlink_to(TESTS.parent / "examples")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["sh", "-ec", commands],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert set(diff.splitlines()) <= set(done.stdout.splitlines())
    assert done.stdout.count("same batches") == 2


@pytest.mark.parametrize("numpy_seed", [None, 7])
def test_a_ported_seed_decides_mindspores_weights_and_spares_the_programs_own(numpy_seed):
    from mindspore.common.initializer import initializer

    from unisample.dialects.torch.on_mindspore import manual_seed

    def run(seed):
        np.random.set_bit_generator(np.random.MT19937())
        if numpy_seed is not None:
            np.random.seed(numpy_seed)
        manual_seed(seed)
        weights = initializer("normal", 3).init_data().tolist()
        return np.random.rand(), weights

    with global_generators_kept():
        first, again, other = run(1), run(1), run(2)
    assert first[1] == again[1]
    assert first[1] != other[1]
    assert numpy_seed is None or first[0] == np.random.RandomState(numpy_seed).rand()


def test_mindspores_own_seed_call_takes_its_weights_back():
    import mindspore
    from mindspore.common.initializer import initializer

    from unisample.dialects.torch.on_mindspore import manual_seed

    def run():
        mindspore.set_seed(3)
        return initializer("normal", 3).init_data().tolist()

    with global_generators_kept():
        before = run()
        manual_seed(3)
        assert run() == before
