import gc
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import warnings
from collections import namedtuple
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import jax.numpy as jnp
import numpy as np
import psutil
import pytest
import torch

import unisample as us
from tests.reading import flat, items, plain, saved

MODES = {
    "none": {},
    "processes": {"num_workers": 2},
    "threads": {"num_workers": 2, "workers": "threads"},
}
every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)


def rows(size, function):
    return us.wrap(range(size)).map(function)


def workers_of(process):
    found = []
    for child in process.children(recursive=True):
        try:
            if "popen_loky" in " ".join(child.cmdline()):
                found.append(child)
        except psutil.NoSuchProcess:
            continue
    return found


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def own_semaphores():
    return {name for name in os.listdir("/dev/shm") if f"loky-{os.getpid()}-" in name}


@pytest.fixture
def nothing_left(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    gc.collect()
    threads, semaphores = set(threading.enumerate()), own_semaphores()
    return lambda: wait_until(
        lambda: (
            not (
                workers_of(psutil.Process())
                or set(threading.enumerate()) - threads
                or own_semaphores() - semaphores
                or list(tmp_path.glob("unisample-*"))
            )
        )
    )


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 1, "prefetch": 0},
        {"num_workers": 3},
        {"num_workers": 3, "workers": "threads"},
    ],
)
def test_any_worker_count_gives_the_same_epochs(options):
    data = us.wrap(range(46)).random_map(lambda row, rng: (row, rng.integers(2**63), f"s{row}"))
    plain_loader = us.Loader(data, 8, shuffle=True, last_batch="drop")
    expected = [items(plain_loader), items(plain_loader)]
    with us.Loader(data, 8, shuffle=True, last_batch="drop", **options) as loader:
        assert len(loader) == 5
        assert [items(loader), items(loader)] == expected
    assert len({value for epoch in expected for batch in epoch for value in batch[1]}) == 80


@pytest.mark.parametrize(
    "make", [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, get_context("spawn"))]
)
def test_the_users_executor_is_used_and_left_running(make):
    with make(2) as executor:
        loader = us.Loader(rows(6, lambda n: (n, threading.get_native_id())), 2, executor=executor)
        items(loader, 2)
        got = items(loader)
        assert flat([numbers for numbers, _ in got]) == list(range(6))
        assert threading.get_native_id() not in flat([ids for _, ids in got])
        assert executor.submit(abs, -1).result() == 1


def test_workers_last_across_epochs_see_the_new_one_and_are_no_forks():
    Row = namedtuple("Row", "pid epoch forked big")

    class Local:
        epoch = None

        def __len__(self):
            return 4

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __getitem__(self, index):
            return Row(os.getpid(), self.epoch, "pytest" in sys.modules, np.full(9000, index))

    jnp.ones(2).sum()
    with warnings.catch_warnings(), us.Loader(Local(), 2, num_workers=1, backend="torch") as loader:
        warnings.simplefilter("error")
        got = [batch for _ in range(3) for batch in loader]
    assert {type(batch) for batch in got} == {Row}
    assert len(set(flat(plain([batch.pid for batch in got]))) - {os.getpid()}) == 1
    assert [batch.epoch[0] for batch in got] == [0, 0, 1, 1, 2, 2]
    assert not any(batch.forked.any() for batch in got)
    assert got[1].big.add_(1).sum(1).tolist() == [27_000, 36_000]


def test_generators_in_workers_never_repeat_each_other():
    stored = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
    seeded = torch.Generator().manual_seed(0)

    def draws(_):
        tensors = (
            torch.rand((), dtype=torch.float64),
            torch.rand((), dtype=torch.float64, generator=seeded),
        )
        return [
            np.random.random(),
            random.random(),
            *(g.random() for g in stored),
            *map(float, tensors),
        ]

    with us.Loader(rows(8, draws), 1, num_workers=2) as loader:
        values = flat([items(loader), items(loader)])
        assert len(set(values)) == len(values) == 2 * 8 * 7
        loader.set_epoch(0)
        assert flat(items(loader)) == values[:56]


@pytest.mark.parametrize("hold", [np.asarray, torch.from_numpy])
def test_large_arrays_are_shared_not_copied(hold):
    class Big:
        def __init__(self):
            self.values = hold(np.ones((2, 2**24), np.uint8))

        def __len__(self):
            return 2

        def __getitem__(self, index):
            array = np.asarray(self.values[index])
            maps = psutil.Process().memory_maps(grouped=False)
            bounds = [(m, *(int(end, 16) for end in m.addr.split("-"))) for m in maps]
            home = next(m for m, low, high in bounds if low <= array.ctypes.data < high)
            return int(array.sum()), "unisample-" in home.path, home.anonymous

    with us.Loader(Big(), 2, num_workers=1) as loader:
        assert items(loader) == [[[2**24] * 2, [True] * 2, [0] * 2]]


def test_prefetch_is_bounded_and_is_not_in_the_state():
    read = []
    loader = us.Loader(
        rows(40, lambda n: read.append(n) or n), 2, num_workers=2, workers="threads", prefetch=3
    )
    running = iter(loader)
    items(running, 3)
    assert wait_until(lambda: len(read) == 12)
    time.sleep(0.1)
    assert len(read) == 12
    resumed = us.Loader(range(40), 2)
    resumed.load_state_dict(saved(loader))
    assert items(resumed, 1) == [[6, 7]]


@every_mode
@pytest.mark.parametrize("kind", ["builtin", "awkward", "unpicklable"])
def test_an_exception_keeps_its_type_traceback_and_row(mode, kind, nothing_left):
    class Awkward(Exception):
        def __init__(self, path, code):
            super().__init__(f"{path}: {code}")
            self.code = code

    def fragile_row(n):
        if n == 7:
            raise {
                "builtin": FileNotFoundError(2, "gone", "7.jpg"),
                "awkward": Awkward("7.jpg", 3),
                "unpicklable": Awkward("7.jpg", threading.Lock()),
            }[kind]
        return n

    loader, got = us.Loader(rows(20, fragile_row), 3, **mode), []
    with pytest.raises(
        FileNotFoundError if kind == "builtin" else Awkward, match=r"7\.jpg"
    ) as caught:
        got.extend(loader)
    text = "".join(traceback.format_exception(caught.value))
    assert "in fragile_row" in text
    assert "row at index 7" in text
    resumed = us.Loader(range(20), 3)
    resumed.load_state_dict(saved(loader))
    assert flat(plain(got) + items(resumed)) == list(range(20))
    del caught
    assert nothing_left()


@every_mode
def test_stop_iteration_in_a_dataset_does_not_end_the_epoch_silently(mode):
    with pytest.raises(RuntimeError, match="StopIteration"):
        items(us.Loader(rows(4, lambda n: next(iter([n] * (n < 2)))), 1, **mode))


def test_a_killed_worker_is_an_error_and_the_run_resumes(nothing_left):
    def suicidal(n):
        if n == 9:
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    loader, got = us.Loader(rows(20, suicidal), 2, num_workers=2), []
    with pytest.raises(BrokenExecutor, match="SIGKILL"):
        got.extend(loader)
    resumed = us.Loader(range(20), 2)
    resumed.load_state_dict(saved(loader))
    assert flat(plain(got) + items(resumed)) == list(range(20))
    assert nothing_left()


def test_a_dataset_that_cannot_be_sent_names_the_remedy(nothing_left):
    lock = threading.Lock()
    with pytest.raises(TypeError, match="workers='threads'"):
        items(us.Loader(rows(2, lambda n: lock.locked()), 1, num_workers=1))
    assert nothing_left()


@pytest.mark.parametrize("workers", ["processes", "threads"])
@pytest.mark.parametrize("end", ["break", "collect", "close"])
def test_nothing_is_left_behind(workers, end, nothing_left):
    loader = us.Loader(np.ones((40, 9000)), 2, num_workers=2, workers=workers)
    assert len(items(loader, 2 if end == "break" else None)) > 1
    if end == "collect":
        del loader
    if end == "close":
        loader.close()
    assert nothing_left()


SLEEPER = """
import signal, time, unisample as us
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits 'ignore'
for batch in us.Loader(us.wrap(range(99)).map(lambda n: time.sleep(n * 60) or n), 1, num_workers=2):
    print("running", flush=True)
"""


@pytest.mark.parametrize("how", ["ctrl-c", "kill"])
def test_a_program_that_is_stopped_leaves_nothing(how, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", SLEEPER],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    ) as program:
        assert program.stdout.readline() == b"running\n"
        children = psutil.Process(program.pid).children(recursive=True)
        if how == "ctrl-c":
            os.killpg(program.pid, signal.SIGINT)
        else:
            program.kill()
        errors = program.communicate(timeout=30)[1]  # the pipes close when all children have gone
    assert len(children) >= 2
    assert (b"KeyboardInterrupt" in errors) == (how == "ctrl-c")
    assert not list(tmp_path.iterdir())


def test_memory_stays_flat_over_100_epochs():
    def usage():
        everyone = [psutil.Process(), *workers_of(psutil.Process())]
        return sum(p.memory_info().rss for p in everyone), sum(p.num_fds() for p in everyone)

    with us.Loader(rows(16, lambda n: np.full(2**15, n)), 4, shuffle=True, num_workers=2) as loader:
        for epoch in range(130):
            assert sum(len(batch) for batch in loader) == 16
            if epoch == 29:
                assert wait_until(
                    lambda: min(p.num_threads() for p in workers_of(psutil.Process())) > 1
                )
                memory, files = usage()
        assert usage()[0] - memory < 30e6  # each epoch moves 4 MB
        assert usage()[1] <= files + 4


def test_close_ends_the_workers_of_an_open_pass(nothing_left):
    with us.Loader(range(100), 2, num_workers=1) as loader:
        running = iter(loader)
        next(running)
    assert nothing_left()
    with pytest.raises(ValueError, match="closed during this pass"):
        next(running)


def test_a_generator_in_an_imported_module_is_reseeded(tmp_path, monkeypatch):
    code = "import numpy\nrng = numpy.random.default_rng(0)\ndef draw(_): return rng.random()"
    (tmp_path / "augment.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    loader = us.Loader(rows(4, __import__("augment").draw), 2, num_workers=1)
    first = flat(items(loader))
    loader.close()  # a new worker imports the module afresh
    with loader:
        assert len(set(first + flat(items(loader)))) == 8


def test_an_exception_class_of_the_script_keeps_its_methods():
    class Fault(Exception):
        def describe(self):
            return "fault"

    def fail(row):
        raise Fault(row)

    method = Fault.describe
    with pytest.raises(Fault):
        list(us.Loader(us.wrap([0]).map(fail), 1, num_workers=1))
    assert Fault.describe is method


def test_workers_start_anew_only_when_the_dataset_has_changed():
    class Scaled:
        def __init__(self):
            self.options = {"scale": 1}

        def __len__(self):
            return 1

        def __getitem__(self, index):
            return self.options["scale"], os.getpid()

    data = Scaled()
    with us.Loader(us.wrap(data).map(tuple), 1, num_workers=1) as loader:
        assert items(loader) == items(loader)
        data.options["scale"] = 2
        assert items(loader)[0][0] == [2]


def test_workers_have_torchs_default_type():
    import torch

    torch.set_default_dtype(torch.float64)
    try:
        (batch,) = us.Loader(us.wrap([0.1]).map(torch.tensor), 1, num_workers=1)
    finally:
        torch.set_default_dtype(torch.float32)
    assert batch.tolist() == [0.1]


def test_workers_see_what_the_program_has_set_in_its_modules(tmp_path, monkeypatch):
    (tmp_path / "scaled_rows.py").write_text("SCALE = 1\ndef scale(row): return row * SCALE\n")
    monkeypatch.syspath_prepend(tmp_path)
    import scaled_rows

    scaled_rows.SCALE, scaled_rows.LARGE = 10, np.zeros(80 << 20, np.uint8)
    try:
        with us.Loader(us.wrap([1, 2]).map(scaled_rows.scale), 2, num_workers=1) as loader:
            assert items(loader) == [[10, 20]]
    finally:
        del sys.modules["scaled_rows"]
