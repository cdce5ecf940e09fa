import pytest

from tests.files.server import serving
from unisample.files import retrying


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It serves `tmp_path`. Pauses between attempts are short."""
    monkeypatch.setattr(retrying, "_FIRST_PAUSE", 0.001, raising=False)
    with serving(tmp_path) as running:
        yield running
