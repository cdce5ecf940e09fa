import os
import re

import numpy as np
import pytest

import unisample as us

DATA = us.ArrayDataset(id=np.arange(1000), text=[str(n) for n in range(1000)])


def test_each_row_is_judged_once():
    seen = []
    kept = DATA[100:].filter(lambda row: seen.append(row["id"]) or re.match("9.9", row["text"]))
    for _ in range(2):
        assert us.Loader(kept, 99).peek()["id"].tolist() == list(range(909, 1000, 10))
    assert (seen, kept.indices[0]) == (list(range(100, 1000)), 809)


def test_one_column_in_workers():
    here = os.getpid()
    kept = DATA.filter(
        lambda n: n % 300 == 0 and os.getpid() != here, columns="id", num_workers=2, workers="fork"
    )
    assert [row["text"] for row in kept] == ["0", "300", "600", "900"]


def test_nothing_kept():
    assert len(DATA.filter(lambda row: False).filter(bool)) == 0


def test_another_filters_state_is_refused():
    even, odd = (DATA.filter(lambda n, rest=rest: n % 2 == rest, columns="id") for rest in (0, 1))
    with pytest.raises(ValueError, match="split"):
        us.Loader(odd, 4).load_state_dict(us.Loader(even, 4).state_dict())


def test_bad_rows():
    texts = us.wrap(["1", "x", "0", "2"])
    with pytest.raises(ValueError, match="index 1"):
        texts.filter(int)
    with pytest.warns(UserWarning, match="left out 1"):
        assert list(texts.filter(int, skip_errors=1)) == ["1", "2"]


def test_it_cannot_follow_a_random_transform():
    with pytest.raises(TypeError, match="put it before"):
        DATA.random_map(lambda row, rng: row).filter(bool)
