"""Each pass sees the dataset, its transforms and their globals as they are when it begins."""

import functools
import os
import sys
import sysconfig
import threading
import venv
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from types import SimpleNamespace

import numpy as np
import pytest

import unisample as us
from tests.processes import ROOT, run_script
from tests.reading import flat, items

TRANSFORMS = """
import dataclasses, enum, functools
import numpy as np

K, UNSET, TABLE = 1, object(), {"k": 1}

class Scale:
    def __init__(self): self.k = 1
    def __call__(self, row): return row * self.k

class Slotted:
    __slots__ = ("k",)
    def __call__(self, row): return row * self.k

class Settings:
    k = 1

class Mode(enum.Enum):
    PLAIN = 1

@dataclasses.dataclass
class Options:
    k: list = dataclasses.field(default_factory=lambda: [K])

class Compose:
    def __init__(self, *transforms): self.transforms = list(transforms)
    def __call__(self, row):
        return functools.reduce(lambda row, step: step(row), self.transforms, row)

class Rows:
    def __init__(self, transform): self.transform = transform
    def __len__(self): return 3
    def __getitem__(self, index): return self.transform(index)

def by_global(row): return row * K
def by_class(row): return row * Settings.k * Mode.PLAIN.value
def by_default(row, table=TABLE, unset=UNSET): return row * table["k"] * (unset is UNSET)
def by_factory(row): return row * Options().k[0]
def by_lookup(row): return row * globals()["K"]
def by_call(row): return helper(row)
def helper(row): return row

def by_import(row):
    import late
    return row * late.K

@functools.cache
def cached(): return K
def by_cache(row): return row * cached()
"""


def changes(m, late):
    """Transforms, each with a function that makes it multiply by k."""
    scale, slotted, bound, held = m.Scale(), m.Slotted(), m.Scale(), m.Scale()
    small, large, deep = np.ones(1, int), np.ones(10**5, int), m.Scale()
    nested = functools.reduce(lambda inner, _: m.Compose(inner), range(12), deep)
    many = [m.Scale() for _ in range(5000)]

    def set_global(k):
        m.K = k
        m.cached.cache_clear()

    def redefine(k):
        exec(f"def helper(row): return row * {k}", vars(m))

    return {
        "attribute": (m.Compose(scale), lambda k: setattr(scale, "k", k)),
        "deep": (nested, lambda k: setattr(deep, "k", k)),
        "last of many": (m.Compose(*many), lambda k: setattr(many[-1], "k", k)),
        "slot": (slotted, lambda k: setattr(slotted, "k", k)),
        "method": (bound.__call__, lambda k: setattr(bound, "k", k)),
        "partial": (functools.partial(m.Scale.__call__, held), lambda k: setattr(held, "k", k)),
        "small array": (lambda row: row * small[0], small.fill),
        "large array": (lambda row: row * large[-1], large.fill),
        "global": (m.by_global, set_global),
        "global by name": (m.by_lookup, set_global),
        "default factory": (m.by_factory, set_global),
        "cache": (m.by_cache, set_global),
        "class": (m.by_class, lambda k: setattr(m.Settings, "k", k)),
        "default": (m.by_default, lambda k: m.TABLE.update(k=k)),
        "import": (m.by_import, lambda k: setattr(late, "K", k)),
        "function": (m.by_call, redefine),
        "environment": (
            lambda row: row * int(os.environ["A_FACTOR"]),
            lambda k: os.environ.update(A_FACTOR=str(k)),
        ),
    }


@pytest.mark.parametrize("workers", ["fork", "spawn", "threads", "executor"])
def test_every_kind_of_change_between_passes(workers, module, monkeypatch):
    monkeypatch.setenv("A_FACTOR", "1")
    m, late = module("transforms", TRANSFORMS), module("late", "K = 1")
    data = m.Rows(None)
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        own = {"num_workers": 1, "workers": workers}
        options = {"executor": executor} if workers == "executor" else own
        with us.Loader(data, 3, **options) as loader:
            for name, (data.transform, change) in changes(m, late).items():
                for k in (2, 3):
                    change(k)
                    assert (name, items(loader)) == (name, [[0, k, 2 * k]])


def test_a_scripts_globals_and_redefined_functions(kind, tmp_path):
    code = """
        import sys, unisample as us
        K = 1
        def scale(row): return row * K
        class Rows:
            def __len__(self): return 2
            def __getitem__(self, index): return scale(index)
        loader = us.Loader(Rows(), 2, num_workers=2, workers=sys.argv[1])
        seen = list(loader)
        K = 2
        seen += loader
        def scale(row): return -row
        seen += loader
        Rows.__getitem__ = lambda self, index: 7
        print([batch[1].item() for batch in [*seen, *loader]])
    """
    assert run_script(tmp_path, code, kind) == "[1, 2, -1, 7]"


def test_large_globals_and_ones_that_hold_locks(kind, module):
    code = "TABLE, STEPS = None, []\ndef row(n): return TABLE[-1] + STEPS[0].shift + n"
    m = module("filled_in", code)
    m.TABLE = np.full(69 << 20, 5, np.uint8)
    m.STEPS.append(SimpleNamespace(shift=10, lock=threading.Lock()))
    with us.Loader(us.wrap([0, 1]).map(m.row), 2, num_workers=1, workers=kind) as loader:
        assert items(loader) == [[15, 16]]


def test_an_object_that_is_a_global_and_an_attribute_stays_one(kind, module):
    code = """
        from dataclasses import MISSING
        import dataclasses
        CONFIG = {"root": "unset"}
        class Rows:
            def __init__(self): self.config = CONFIG
            def __setstate__(self, state): vars(self).update(state, root=CONFIG["root"])
            def __len__(self): return 1
            def __getitem__(self, index):
                root = getattr(self, "root", "set")
                return self.config is CONFIG, MISSING is dataclasses.MISSING, root
    """
    m = module("configured", code)
    m.CONFIG["root"] = "set"
    with us.Loader(m.Rows(), 1, num_workers=1, workers=kind) as loader:
        assert items(loader) == [[[True], [True], ["set"]]]


def test_a_global_that_cannot_be_sent_is_named_when_it_is_used(module):
    code = """
        import argparse, sqlite3
        ARGS = argparse.Namespace(shift=0)
        def harmless(row): return row + ARGS.shift
        def query(row): return ARGS.database.execute("select 1").fetchone()
    """
    m = module("queries", code)
    m.ARGS.shift, m.ARGS.database = 4, m.sqlite3.connect(":memory:")
    options = {"num_workers": 1, "workers": "spawn"}
    assert items(us.Loader(us.wrap([1]).map(m.harmless), 1, **options)) == [[5]]
    with pytest.raises(TypeError, match=r"global queries\.ARGS is or holds a sqlite3\.Connection"):
        items(us.Loader(us.wrap([1]).map(m.query), 1, **options))


def test_what_the_dataset_holds_and_cannot_send_is_named(module):
    m = module("transforms", TRANSFORMS)
    data = m.Rows(m.Scale())
    data.transform.sources = [(n for n in range(3))]
    with pytest.raises(TypeError, match=r"in Scale\.sources is a builtins\.generator.*'threads'"):
        items(us.Loader(data, 1, num_workers=1, workers="spawn"))


def test_a_module_that_is_imported_by_a_computed_name_is_refused(module):
    code = "import importlib\ndef row(n): return importlib.import_module('la' + 'te').K"
    m, late = module("dynamic", code), module("late", "K = 1")
    late.K = 2
    data = us.wrap([0]).map(m.row)
    assert items(us.Loader(data, 1, num_workers=1, workers="fork")) == [[2]]
    with pytest.raises(TypeError, match="module 'late'"):
        items(us.Loader(data, 1, num_workers=1, workers="spawn"))


@pytest.mark.slow
def test_the_frameworks_settings_reach_fresh_interpreters():
    import jax
    import torch
    from PIL import ImageFile

    def row(seed):
        import jax
        import torch
        from PIL import ImageFile

        drawn = np.asarray(jax.random.uniform(jax.random.key(seed), (3,)))
        return drawn, torch.tensor(0.1), ImageFile.LOAD_TRUNCATED_IMAGES

    data = us.wrap([0, 1]).map(row)
    with us.Loader(data, 2, num_workers=1) as loader, pytest.MonkeyPatch.context() as patch:
        usual = items(loader)
        patch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
        torch.set_default_dtype(torch.float64)
        try:
            with jax.threefry_partitionable(False):
                changed = items(us.Loader(data, 2))
                assert items(loader) == changed
        finally:
            torch.set_default_dtype(torch.float32)
        assert all(old != new for old, new in zip(usual[0], changed[0], strict=True))
        patch.undo()
        assert items(loader) == usual == items(us.Loader(data, 2))


@pytest.mark.parametrize("route", [".pth", "PYTHONPATH"])
@pytest.mark.slow
def test_packages_that_come_through_another_folder(route, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    packages, variables = sysconfig.get_path("purelib"), {}
    if route == ".pth":
        (next(tmp_path.glob("env/lib/*/site-packages")) / "more.pth").write_text(packages)
    else:
        variables["PYTHONPATH"] = os.pathsep.join([str(ROOT), packages])
    code = """
        import numpy as np, torch, unisample as us
        data = us.wrap(range(8)).map(lambda n: (np.random.rand(), torch.rand(())))
        for workers in ("processes", "spawn"):
            batches = list(us.Loader(data, 2, num_workers=2, workers=workers))
            print(len({float(value) for batch in batches for value in np.ravel(batch)}))
    """
    python = [tmp_path / "env/bin/python"]
    assert run_script(tmp_path, code, python=python, **variables).split() == ["16", "16"]


@pytest.mark.parametrize(
    ("folder", "origin", "own"),
    [
        ("target", None, False),
        ("site-packages", None, False),
        ("site-packages", '{"url": "file:///project", "dir_info": {}}', True),
    ],
)
def test_an_installed_package_is_the_programs_if_it_came_from_a_folder(
    folder, origin, own, tmp_path, monkeypatch
):
    from unisample import program

    (metadata := tmp_path / folder / "placed-1.dist-info").mkdir(parents=True)
    (metadata / "RECORD").write_text("placed.py,,\n")
    if origin:
        (metadata / "direct_url.json").write_text(origin)
    (tmp_path / folder / "placed.py").touch()
    monkeypatch.syspath_prepend(tmp_path / folder)
    __import__("placed")
    try:
        assert program.is_own("placed") == own
    finally:
        del sys.modules["placed"]
    assert flat([program.is_own(name) for name in ("json", "numpy", __name__)]) == [0, 0, 1]


UNUSUAL = """
import enum, functools, sqlite3, struct, threading
from concurrent.futures import ThreadPoolExecutor

__scale, GONE = 1, 1
FORMAT, LOCAL, POOL = struct.Struct("<i"), threading.local(), ThreadPoolExecutor(1)

class Level(enum.Enum):
    LOW = 1
    def __init__(self, value): self.weight = 1

class Flags:
    gone = 1

@functools.cache
def settings(): return {"k": 1}

@functools.cache
def database(): return sqlite3.connect(":memory:")

def row(_):
    LOCAL.size = POOL.submit(lambda: FORMAT.size).result()
    values = __scale, Level.LOW.weight, settings()["k"], LOCAL.size
    deleted = "GONE" in globals(), hasattr(Flags, "gone")
    return *values, *deleted, database().execute("select 5").fetchone()[0]
"""


def test_cached_results_enums_deletions_and_thread_pools(kind, module):
    m = module("unusual", UNUSUAL)
    assert m.row(0) == (1, 1, 1, 4, True, True, 5)
    vars(m)["__scale"] = m.Level.LOW.weight = m.settings()["k"] = 2
    del m.GONE, m.Flags.gone
    with us.Loader(us.wrap([0]).map(m.row), 1, num_workers=1, workers=kind, timeout=60) as loader:
        assert flat(items(loader)) == flat(items(loader)) == [2, 2, 2, 4, False, False, 5]
    m.POOL.shutdown()
