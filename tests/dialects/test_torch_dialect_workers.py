"""The torch dialect's worker processes, and whole programs in which torch is absent."""

import gc
import itertools
import json
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.utils import data as real

from unisample.dialects import torch as plain
from unisample.dialects.torch import on_numpy

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")]


def rows_of(function, size):
    """A dataset that travels by value, so that workers import neither this file nor torch."""

    class Rows(on_numpy.Dataset):
        shift = 0

        def __getitem__(self, index):
            return function(self, index)

        def __len__(self):
            return size

    return Rows()


def read(loader, count=None):
    return [[field.tolist() for field in batch] for batch in itertools.islice(loader, count)]


@pytest.mark.parametrize("persistent", [False, True])
def test_seeds_turns_and_changes_are_torchs(persistent):
    def program(api, generator):
        ask = api.get_worker_info

        def row(self, index):
            info = ask()
            drawn = random.random(), np.random.rand()
            return index + self.shift, info.id, info.num_workers, info.seed, self.tag, *drawn

        def setup(number):
            ask().dataset.tag = number + random.random()

        data = rows_of(row, 23)
        options = {"worker_init_fn": setup, "persistent_workers": persistent}
        loader = api.DataLoader(data, 3, True, num_workers=2, generator=generator, **options)
        seen = []
        for count in (None, 1, 5, None):
            seen.append(read(loader, count))
            data.shift += 100
        return seen, generator.get_state().tolist()

    ours = program(on_numpy, on_numpy.Generator().manual_seed(5))
    assert ours == program(real, torch.Generator().manual_seed(5))


def test_streams_take_turns_and_torch_is_seeded():
    def program(api, base):
        class Uneven(base):
            def __iter__(self):
                number = real.get_worker_info().id  # as an unported library would ask
                for step in range(3 + 8 * number):
                    yield number, step, torch.rand(2), plain.randperm(3)

        torch.manual_seed(1)
        loader = api.DataLoader(Uneven(), 2, num_workers=2)
        seen = [read(loader), read(loader, 1)]
        loader.collate_fn = lambda rows: plain.default_collate(rows[::-1])
        return [*seen, read(loader)]

    assert program(plain, plain.IterableDataset) == program(real, real.IterableDataset)


def test_processes_are_reused_and_end_with_the_loader():
    data = rows_of(lambda self, index: (os.getpid(), np.full(9000, index)), 6)
    loader = on_numpy.DataLoader(data, None, num_workers=1, multiprocessing_context="spawn")
    first, second = iter(loader), iter(loader)
    pairs = list(zip(first, second, strict=True))
    assert [(a[1][-1], b[1][0]) for a, b in pairs] == [(i, i) for i in range(6)]
    pids = {row[0] for pair in pairs for row in pair}
    assert {row[0] for row in loader} < pids
    del loader, first, second
    gc.collect()
    for pid in pids:
        with pytest.raises(ProcessLookupError):
            os.kill(pid, 0)


def test_a_users_batch_class_comes_back_untouched():
    class Batch:
        def __init__(self, rows):
            self.rows = rows

        def note(self):
            notes.append(self.rows)

    notes = []
    for batch in on_numpy.DataLoader(range(3), 2, num_workers=1, collate_fn=Batch):
        batch.note()
    assert notes == [[0, 1], [2]]


def test_failures():
    def row(self, index):
        if index == 1:
            {"raise": lambda: 1 / 0, "die": lambda: os._exit(1), "hang": lambda: time.sleep(60)}[
                self.fault
            ]()
        return index

    data = rows_of(row, 3)
    loader = on_numpy.DataLoader(data, None, num_workers=1)
    data.fault = "raise"
    batches = iter(loader)
    assert next(batches) == 0
    with pytest.raises(ZeroDivisionError):
        next(batches)
    assert list(batches) == [2]

    loader.worker_init_fn = lambda number: {}[number]
    with pytest.raises(KeyError):
        list(loader)

    loader.worker_init_fn = None
    for data.fault, loader.timeout, message in (("die", 0, "exited"), ("hang", 0.3, "timed out")):
        batches = iter(loader)
        with pytest.raises(RuntimeError, match=message):
            list(batches)
        with pytest.raises(RuntimeError, match="lost its workers"):
            next(batches)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.parametrize("kind", ["value", "tensor"])
def test_shared_memory_tells_workers_the_epoch(kind, persistent):
    def program(api):
        def row(self, index):
            epoch = self.epoch.value if kind == "value" else int(self.epoch)
            return index, epoch, random.random()

        data = rows_of(row, 5)
        data.epoch = (
            multiprocessing.Value("i") if kind == "value" else torch.zeros(1).share_memory_()
        )
        torch.manual_seed(1)
        loader = api.DataLoader(data, 2, True, num_workers=1, persistent_workers=persistent)
        first = read(loader)
        if kind == "value":
            data.epoch.value = 1
        else:
            data.epoch += 1
        return first, read(loader)

    assert program(plain) == program(real)


def test_forked_workers_end_with_their_pass():
    data = rows_of(lambda self, index: (os.getpid(), np.full(9000, index)), 6)
    data.lock = threading.Lock()
    rows = list(on_numpy.DataLoader(data, None, num_workers=2))
    assert [row[1][-1] for row in rows] == list(range(6))
    pids = {row[0] for row in rows}
    assert len(pids - {os.getpid()}) == 2
    for process in multiprocessing.active_children():
        if process.pid in pids:
            assert multiprocessing.connection.wait([process.sentinel], 10)


SETTINGS = """
import argparse, os
SCALE, UNSET, table = 1, object(), {}
args = argparse.Namespace(shift=0)
class Limits:
    most = 0
def row(index, unset=UNSET, held=table):
    import late_settings
    fixed = args.shift, Limits.most, held.get("k"), late_settings.N, int(os.environ["A_LEVEL"])
    return index * SCALE, unset is UNSET, *fixed
"""


def test_workers_see_the_programs_modules_as_they_are(tmp_path, monkeypatch):
    (tmp_path / "own_settings.py").write_text(SETTINGS)
    (tmp_path / "late_settings.py").write_text("N = 0")
    monkeypatch.syspath_prepend(tmp_path)
    settings, late = __import__("own_settings"), __import__("late_settings")
    settings.args.lock = threading.Lock()
    data = rows_of(lambda self, index: settings.row(index), 3)
    loader = on_numpy.DataLoader(data, None, num_workers=1)
    for n in (2, 3):
        settings.SCALE = settings.args.shift = settings.Limits.most = late.N = n
        settings.table["k"] = n
        monkeypatch.setenv("A_LEVEL", str(n))
        assert list(loader) == [[index * n, True, n, n, n, n, n] for index in range(3)]
    del sys.modules["own_settings"], sys.modules["late_settings"]


def test_a_loader_can_be_dropped_with_batches_queued():
    data = rows_of(lambda self, index: (os.getpid(), time.sleep(0.05))[0], 40)
    pid = next(iter(on_numpy.DataLoader(data, None, num_workers=1, prefetch_factor=16)))
    gc.collect()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_out_of_order(tmp_path):
    gate = tmp_path / "gate"

    def row(self, index):
        while index == 0 and not gate.exists():
            time.sleep(0.01)
        return index

    batches = iter(on_numpy.DataLoader(rows_of(row, 20), None, num_workers=2, in_order=False))
    early = list(itertools.islice(batches, 8))  # more than a fixed turn would let through
    gate.touch()
    assert 0 not in early
    assert sorted([*early, *batches]) == list(range(20))


PROGRAM = """
import importlib, json, sys
backend = sys.argv[1]
suffix = "" if backend == "torch" else ".on_" + backend
api = importlib.import_module("unisample.dialects.torch" + suffix)
assert not {"torch", "mindspore", "jax"} & set(sys.modules)

class Rows(api.Dataset):
    def __len__(self):
        return 10
    def __getitem__(self, index):
        return index

import numpy
numpy.random.seed(0)
api.DataLoader(Rows())  # importing JAX draws from NumPy's global generator
assert numpy.random.rand() == numpy.random.RandomState(0).rand()

def order(**options):
    return [batch.tolist() for batch in api.DataLoader(Rows(), 4, True, **options)]

splits = [api.random_split(range(50), [40, 10])[1].indices for _ in range(2)]
unseeded = api.randperm(50).tolist()
api.manual_seed(3)
seeded = [order(), order(num_workers=1, collate_fn=lambda rows: api.default_collate(rows))]
from unisample.dialects.torch import DataLoader, Generator
other = DataLoader(Rows(), 4, True, generator=Generator().manual_seed(3), backend=backend)
print(json.dumps([splits, unseeded, [*seeded, [batch.tolist() for batch in other]]]))
"""


def test_whole_programs_need_only_their_backend(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    frameworks = ("torch", "mindspore", "jax")
    runs = []
    for backend in ("numpy", *frameworks):
        (blocked := tmp_path / f"only_{backend}").mkdir()
        for name in set(frameworks) - {backend}:
            (blocked / f"{name}.py").write_text(f"raise ModuleNotFoundError(name={name!r})")
        path = os.pathsep.join(map(str, (blocked, Path(__file__).parents[2])))
        command = [sys.executable, tmp_path / "program.py", backend]
        environment = os.environ | {"PYTHONPATH": path}
        runs.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0] * 4
    splits, unseeded, seeded = zip(*map(json.loads, outputs), strict=True)

    def order(**options):
        return [batch.tolist() for batch in real.DataLoader(range(10), 4, True, **options)]

    torch.manual_seed(3)
    assert seeded == ([order(), order(), order(generator=torch.Generator().manual_seed(3))],) * 4
    assert splits == (splits[0],) * 4
    assert splits[0][0] != splits[0][1]
    assert len(set(map(tuple, unseeded))) == 4
