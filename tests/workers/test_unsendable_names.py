import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from unisample.workers.base import UnsendableError
from unisample.workers.payload import SerializedPayload


def test_an_object_that_points_at_itself_is_named_by_its_holder():
    with (
        closing(sqlite3.connect(":memory:")) as database,
        pytest.raises(UnsendableError, match=r"^SimpleNamespace\.database is a sqlite3"),
    ):
        SerializedPayload(SimpleNamespace(database=database), {})
