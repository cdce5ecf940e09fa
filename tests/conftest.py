import contextlib
import importlib
import os
import sys
import textwrap

import pytest
from hypothesis import settings

os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "8")
os.environ.setdefault("GLOG_v", "3")
os.environ.setdefault("KERAS_BACKEND", "jax")  # its default, TensorFlow, is not installed

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _past_mindspores_first_operation():
    """Under NumPy 2 it fails, whichever test comes to it. Collection has imported MindSpore."""
    if mindspore := sys.modules.get("mindspore"):
        with contextlib.suppress(SystemError):
            mindspore.Tensor([1.0]) + mindspore.Tensor([1.0])


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    """Keeps tests, and the programs that they start, out of the user's cache folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UNISAMPLE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(params=["numpy", "torch", "mindspore", "jax"])
def backend(request):
    return request.param


@pytest.fixture(params=["fork", "spawn"])
def kind(request):
    """Each kind of worker process."""
    return request.param


@pytest.fixture
def module(tmp_path, monkeypatch):
    """A function that writes one of the program's own modules, and imports it."""
    monkeypatch.syspath_prepend(tmp_path)

    def make(name, code):
        (tmp_path / f"{name}.py").write_text(textwrap.dedent(code))
        importlib.invalidate_caches()
        made.append(name)
        return importlib.import_module(name)

    made = []
    yield make
    for name in made:
        sys.modules.pop(name, None)
