import contextlib
import os
import sys

import pytest
from hypothesis import settings

os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "8")
os.environ.setdefault("GLOG_v", "3")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def _past_mindspores_first_operation():
    """Under NumPy 2 it fails, whichever test comes to it. Collection has imported MindSpore."""
    if mindspore := sys.modules.get("mindspore"):
        with contextlib.suppress(SystemError):
            mindspore.Tensor([1.0]) + mindspore.Tensor([1.0])


@pytest.fixture(params=["numpy", "torch", "mindspore", "jax"])
def backend(request):
    return request.param
