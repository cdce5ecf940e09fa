"""Order, errors, timeouts and endings, on every kind of worker."""

import gc
import os
import re
import signal
import subprocess
import sys
import threading
import time
import traceback
import warnings
from collections import namedtuple
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import psutil
import pytest

import unisample as us
from tests.bad_rows import Own
from tests.processes import children, environment, run_script, still_running, wait_until
from tests.reading import flat, items, plain, saved
from unisample.workers.pool import WorkerPool

KINDS = ["fork", "spawn", "threads"]
MODES = {"none": {}} | {name: {"num_workers": 2, "workers": name} for name in KINDS}
every_mode = pytest.mark.parametrize("mode", MODES.values(), ids=MODES)
every_kind = pytest.mark.parametrize("workers", KINDS)


def rows(size, function):
    return us.wrap(range(size)).map(function)


@pytest.fixture
def nothing_left():
    def held():
        return children(), set(threading.enumerate()), set(os.listdir("/proc/self/fd"))

    gc.collect()
    before = held()
    return lambda: all(now <= then for now, then in zip(held(), before, strict=True))


@every_kind
@pytest.mark.parametrize("options", [{"num_workers": 1, "prefetch": 0}, {"num_workers": 3}])
def test_any_worker_count_gives_the_same_epochs(workers, options):
    data = us.wrap(range(46)).random_map(lambda row, rng: (row, rng.integers(2**63), f"s{row}"))
    plain_loader = us.Loader(data, 8, shuffle=True, last_batch="drop")
    expected = [items(plain_loader), items(plain_loader)]
    with us.Loader(data, 8, shuffle=True, last_batch="drop", workers=workers, **options) as loader:
        assert len(loader) == 5
        assert [items(loader), items(loader)] == expected
    assert len({value for epoch in expected for batch in epoch for value in batch[1]}) == 80


ARRAYS = us.ArrayDataset(np.arange(40))
DEFAULTS = {
    "arrays": (ARRAYS + ARRAYS[::2], {}, True),
    "our transform": (us.wrap(np.arange(40)).map(Own()), {"skip_errors": 1}, True),
    "map": (ARRAYS.map(tuple), {}, False),
    "batchify": (ARRAYS, {"batchify": len}, False),
    "chosen": (ARRAYS, {"workers": "processes"}, False),
}


@pytest.mark.parametrize(("data", "options", "threads"), DEFAULTS.values(), ids=DEFAULTS)
def test_the_default_is_threads_where_only_our_code_runs(data, options, threads, monkeypatch):
    kinds, start = [], WorkerPool.start

    def on_threads(pool, config, payload):
        kinds.append(config.kind)
        return start(pool, replace(config, kind="threads"), payload)

    monkeypatch.setattr(WorkerPool, "start", on_threads)
    loader = us.Loader(data, 4, num_workers=2, **options)
    items(loader)
    items(loader.map(lambda batch: batch))
    assert kinds == ["threads" if threads else "processes", "processes"]


def test_batches_of_changing_sizes_keep_their_own_memory(kind):
    sizes = np.random.default_rng(0).integers(1, 40_000, 200)
    data = rows(200, lambda n: (np.full(sizes[n], n), np.full(sizes[-n], -n)))
    batches = list(us.Loader(data, 1, num_workers=2, workers=kind, prefetch=9))
    assert all((a == n).all() and (b == -n).all() for n, (a, b) in enumerate(batches))
    assert [a.shape[1] for a, _ in batches] == sizes.tolist()
    assert all(a.flags.writeable and a.flags.aligned for a, _ in batches)


def test_a_very_deep_prefetch_does_not_block(kind):
    loader = us.Loader(range(5000), 1, num_workers=1, workers=kind, prefetch=2**16)
    assert flat(items(loader)) == list(range(5000))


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


def test_where_jax_is_loaded_workers_are_fresh_interpreters_that_outlive_a_break():
    import jax.numpy as jnp

    data = rows(8, lambda n: (os.getpid(), "pytest" in sys.modules, jnp.ones(2).sum()))
    jnp.ones(2).sum()
    with warnings.catch_warnings(), us.Loader(data, 2, num_workers=1) as loader:
        warnings.simplefilter("error")
        pids, forked, sums = zip(*items(loader, 2), *items(loader), strict=True)
    assert len(set(flat(list(pids))) - {os.getpid()}) == 1
    assert (set(flat(list(forked))), set(flat(list(sums)))) == ({False}, {2})


@pytest.mark.parametrize(
    ("library", "operation", "forked"),
    [
        ("numpy", "(lib.ones((300, 300)) @ lib.ones((300, 300))).sum()", True),
        ("torch", "(lib.ones(10**6) * 2).sum()", True),
        ("polars", "len(lib.DataFrame({'a': range(10**5)}).filter(lib.col('a') > 3))", False),
        ("mindspore", "(lib.Tensor([1.0]) + lib.Tensor([1.0])).asnumpy().sum()", False),
    ],
)
@pytest.mark.slow
def test_by_default_workers_are_forks_unless_a_library_would_hang(
    library, operation, forked, tmp_path
):
    code = f"""
        import contextlib, sys, unisample as us, {library} as lib
        def row(_):
            with contextlib.suppress(SystemError):  # MindSpore's first operation under NumPy 2
                {operation}
            return float({operation}), hasattr(sys, "marked")
        sys.marked, (expected, _) = True, row(0)
        ((value, marked),) = us.Loader(us.wrap([0]).map(row), 1, num_workers=1, timeout=100)
        print(value[0] == expected, marked[0])
    """
    assert run_script(tmp_path, code) == f"True {forked}"


def test_a_local_class_comes_back_as_itself(kind):
    Row = namedtuple("Row", "n big")

    class Fault(Exception):
        def describe(self):
            return "fault"

    def row(n):
        if n == 2:
            raise Fault(n)
        return Row(n, np.full(9000, n))

    method, got = Fault.describe, []
    with pytest.raises(Fault):
        got.extend(us.Loader(rows(3, row), 1, num_workers=1, workers=kind))
    assert list(map(type, got)) == [Row, Row]
    assert Fault.describe is method


def test_prefetch_is_bounded_and_is_not_in_the_state():
    read = []
    data = rows(40, lambda n: read.append(n) or n)
    loader = us.Loader(data, 2, num_workers=2, workers="threads", prefetch=3)
    running = iter(loader)
    items(running, 3)
    assert wait_until(lambda: len(read) == 12)
    resumed = us.Loader(range(40), 2)
    resumed.load_state_dict(saved(loader))
    loader.close()
    assert (len(read), items(resumed, 1)) == (12, [[6, 7]])


@every_mode
@pytest.mark.parametrize("error", ["builtin", "awkward", "unpicklable"])
@pytest.mark.slow
def test_an_exception_keeps_its_type_traceback_and_row(mode, error, nothing_left):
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
            }[error]
        return n

    loader, got = us.Loader(rows(20, fragile_row), 3, **mode), []
    expected = FileNotFoundError if error == "builtin" else Awkward
    with loader, pytest.raises(expected, match=r"7\.jpg") as caught:
        got.extend(loader)
    text = "".join(traceback.format_exception(caught.value))
    assert re.search(r'test_pool\.py", line \d+, in fragile_row', text)
    assert "row at index 7" in text
    resumed = us.Loader(range(20), 3)
    resumed.load_state_dict(saved(loader))
    assert flat(plain(got) + items(resumed)) == list(range(20))
    assert nothing_left()


def test_an_error_whose_traceback_is_too_deep_to_pickle():
    def endless(n):
        return endless(n)

    with pytest.raises(RecursionError, match="row at index 0") as caught:
        items(us.Loader(rows(1, endless), 1, num_workers=1, workers="fork"))
    # As a note, or as frames where Python's pickle goes that deep.
    assert "in endless" in "".join(traceback.format_exception(caught.value))


@every_mode
def test_stop_iteration_in_a_dataset_does_not_end_the_epoch_silently(mode):
    with pytest.raises(RuntimeError, match="StopIteration"):
        items(us.Loader(rows(4, lambda n: next(iter([n] * (n < 2)))), 1, **mode))


def test_a_killed_worker_is_an_error_and_the_next_pass_goes_on(kind, tmp_path, nothing_left):
    def suicidal(n):
        if n == 9 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n

    with us.Loader(rows(20, suicidal), 2, num_workers=2, workers=kind) as loader:
        got = []
        with pytest.raises(BrokenExecutor, match="SIGKILL"):
            got.extend(loader)
        assert flat(plain(got) + items(loader)) == list(range(20))
    assert nothing_left()


def test_an_idle_interpreter_that_has_died_is_replaced():
    with us.Loader(rows(1, lambda _: os.getpid()), 1, num_workers=1, workers="spawn") as loader:
        worker = psutil.Process(flat(items(loader))[0])
        worker.kill()
        assert wait_until(lambda: not still_running([worker]))
        assert flat(items(loader)) != [worker.pid]


@every_kind
@pytest.mark.slow
def test_timeout(workers, tmp_path, nothing_left):
    def row(n):
        while n == 2 and not (tmp_path / "go").exists():
            time.sleep(0.01)
        return n

    with us.Loader(rows(4, row), 1, num_workers=2, workers=workers, timeout=1) as loader:
        got = []
        with pytest.raises(TimeoutError, match="timeout=1"):
            got.extend(loader)
        (tmp_path / "go").touch()
        assert flat(plain(got) + items(loader)) == [0, 1, 2, 3]
    assert wait_until(nothing_left)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": 1}, "needs num_workers"),
        ({"timeout": 0, "num_workers": 1}, "above 0"),
        ({"timeout": float("nan"), "num_workers": 1}, "above 0"),
        ({"timeout": "1", "num_workers": 1}, "number of seconds"),
        ({"workers": "forkserver"}, "'fork', 'spawn'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        us.Loader([1], 1, **options)


@every_kind
@pytest.mark.parametrize("end", ["break", "collect", "close", "close while open"])
@pytest.mark.slow
def test_nothing_is_left_behind(workers, end, nothing_left):
    loader = us.Loader(np.ones((40, 9000)), 2, num_workers=2, workers=workers)
    running = iter(loader)
    assert len(items(running, None if end in ("collect", "close") else 2)) > 1
    if end.startswith("close"):
        loader.close()
    else:
        del running
        if end == "collect" or workers == "spawn":
            del loader
    assert nothing_left()
    if end == "close while open":
        with pytest.raises(ValueError, match="closed during this pass"):
            next(running)


def test_a_break_lets_the_row_in_hand_finish(kind, tmp_path):
    def cached(n):
        with open(tmp_path / str(n), "w") as file:
            time.sleep(0.05)
            file.write("whole")
        return n

    items(us.Loader(rows(99, cached), 1, num_workers=2, workers=kind), 2)
    assert {file.read_text() for file in tmp_path.iterdir()} == {"whole"}


SLEEPER = """
import signal, sys, time, unisample as us
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits 'ignore'
data = us.wrap(range(99)).map(lambda n: time.sleep(n * 600) or n)
for batch in us.Loader(data, 1, num_workers=2, workers=sys.argv[1]):
    print("running", flush=True)
"""


@every_kind
@pytest.mark.parametrize("how", ["ctrl-c", "kill", "kill all"])
@pytest.mark.slow
def test_a_program_that_is_stopped_leaves_nothing(workers, how, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", SLEEPER, workers],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=environment(TMPDIR=str(tmp_path)),
        start_new_session=True,
    ) as program:
        assert program.stdout.readline() == b"running\n"
        started = psutil.Process(program.pid).children(recursive=True)
        send = os.kill if how == "kill" else os.killpg
        send(program.pid, signal.SIGINT if how == "ctrl-c" else signal.SIGKILL)
        errors = program.communicate(timeout=30)[1]  # the pipes close when all children have gone
    assert len(started) == (0 if workers == "threads" else 2)
    assert (b"KeyboardInterrupt" in errors) == (how == "ctrl-c")
    assert not list(tmp_path.iterdir())


def test_breaks_need_neither_psutil_nor_any_command(kind, tmp_path):
    code = """
        import os, sys
        sys.modules["psutil"] = None
        import unisample as us
        loader = us.Loader(range(99), 1, num_workers=2, workers=sys.argv[1])
        for _ in range(3):
            for step, _ in enumerate(loader):
                if step == 2: break
        print(len(open(f"/proc/self/task/{os.getpid()}/children").read().split()))
    """
    assert run_script(tmp_path, code, kind, PATH="") == {"fork": "0", "spawn": "2"}[kind]


@every_kind
def test_the_program_may_fork_during_and_after_a_pass(workers, tmp_path):
    code = """
        import os, sys, numpy as np, unisample as us
        loader = us.Loader(np.ones((8, 9000)), 1, num_workers=2, workers=sys.argv[1])
        def child_reads_and_exits():
            if not (child := os.fork()):
                sys.exit(len(list(loader)))
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        seen = [len(list(loader)), child_reads_and_exits()]
        running = iter(loader)
        next(running), next(running)
        print(*seen, child_reads_and_exits(), len(list(running)), len(list(loader)))
    """
    assert run_script(tmp_path, code, workers) == "8 8 8 6 8"


def test_what_workers_print_arrives_once(kind, tmp_path):
    code = """
        import sys, unisample as us
        print("start")
        data = us.wrap(range(2)).map(lambda n: print("row") or n)
        list(us.Loader(data, 1, num_workers=1, workers=sys.argv[1]))
    """
    assert sorted(run_script(tmp_path, code, kind).split()) == ["row", "row", "start"]


@pytest.mark.slow
def test_fresh_interpreters_stay_the_same_size_over_100_epochs():
    def usage():
        everyone = [psutil.Process(), *(children() - others)]
        return sum(p.memory_info().rss for p in everyone), sum(p.num_fds() for p in everyone)

    table, others = np.ones((16, 2**15)), children()
    data = rows(16, lambda n: table[n])
    with us.Loader(data, 4, shuffle=True, num_workers=2, workers="spawn") as loader:
        for epoch in range(130):
            assert sum(len(batch) for batch in loader) == 16
            if epoch == 29:
                memory, files = usage()
        assert usage()[0] - memory < 30e6  # each epoch moves 8 MB
        assert usage()[1] <= files + 4


def test_a_loader_inside_a_daemonic_process(tmp_path):
    code = """
        import multiprocessing, unisample as us
        def count(size): return len(list(us.Loader(range(size), 1, num_workers=1)))
        print(multiprocessing.get_context("fork").Pool(1).apply(count, [3]))
    """
    assert run_script(tmp_path, code) == "3"
