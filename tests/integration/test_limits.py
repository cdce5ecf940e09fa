"""Deep chains and deep rows: fine up to a limit, and a clear error past it."""

import copy
import pickle

import numpy as np
import pytest

import unisample as us
from tests.chunks import SizedNumbers
from tests.reading import flat, items


def repeated(step, value, times):
    for _ in range(times):
        value = step(value)
    return value


@pytest.mark.parametrize("data", [us.wrap([0, 1]), us.ChunkDataset(SizedNumbers([2]), 2)])
def test_a_chain_of_transforms(data):
    deepest = repeated(lambda data: data.map(abs), data, 128)
    loader = us.Loader(deepest, 2)
    for other in (loader, copy.deepcopy(loader), pickle.loads(pickle.dumps(loader))):
        assert sorted(flat(items(other))) == [0, 1]
    with pytest.raises(ValueError, match="at most 128 transforms"):
        deepest.map(abs)


def test_a_chain_of_views_has_no_limit():
    view = repeated(lambda data: data[::-1][1:], us.wrap(range(5004)), 5000)
    assert items(us.Loader(copy.deepcopy(view), 4)) == [[2500, 2501, 2502, 2503]]


def test_adding_datasets_in_a_loop_has_no_limit():
    whole = sum((us.wrap([row]) for row in range(1, 1200)), us.wrap([0]))
    assert flat(items(us.Loader(whole, 500))) == list(range(1200))
    with pytest.raises(ValueError, match="at most 128 transforms and concatenations"):
        repeated(lambda data: data[1:] + [0], us.wrap([0, 1]), 5000)  # noqa: RUF005


def test_a_chain_of_shards():
    with pytest.raises(ValueError, match="at most 128 shards"):
        repeated(lambda s: s.shard(1, 0, uneven="pad"), us.RandomSampler(4), 5000)


def cyclic(kind):
    row = kind()
    if kind is dict:
        row.update(a=row, b=row)
    else:
        row += [row, row]
    return row


class Same:
    def __init__(self, row):
        self.row = row

    def __len__(self):
        return 2

    def __getitem__(self, index):
        return self.row


ENDLESS = {
    "cyclic dict": lambda: cyclic(dict),
    "cyclic list": lambda: cyclic(list),
    "dicts": lambda: repeated(lambda row: {"a": row}, 1, 5000),
    "tuples": lambda: repeated(lambda row: (row,), 1, 5000),
    "lists": lambda: repeated(lambda row: [row], 1, 5000),
    "records": lambda: repeated(lambda row: ["a", row], 1, 5000),
}


def twice(row):
    return [row, row]


@pytest.mark.parametrize(
    ("hold", "rule"), [(twice, None), (twice, "pad"), (twice, "list"), (Same, None)]
)
@pytest.mark.parametrize("name", ENDLESS)
def test_a_row_without_end(name, hold, rule):
    with pytest.raises(ValueError, match="contains itself, or is nested") as raised:
        list(us.Loader(hold(ENDLESS[name]()), 2, batchify=rule))
    assert len(str(raised.value)) < 300


def test_more_axes_than_an_array_can_have():
    with pytest.raises(ValueError, match="nested too deeply"):
        list(us.Loader([repeated(lambda row: [row], 1, 70)], 1))


def test_a_row_a_hundred_levels_deep():
    (batch,) = us.Loader(Same(repeated(lambda row: {"a": row}, np.ones(1), 100)), 2)
    assert repeated(lambda tree: tree["a"], batch, 100).tolist() == [[1], [1]]


def test_a_rule_that_contains_itself():
    with pytest.raises(ValueError, match="batchify must be"):
        us.Loader([0], 1, batchify=cyclic(dict))


def test_a_datasets_own_recursion_keeps_its_type():
    def endless(row):
        return endless(row)

    with pytest.raises(RecursionError):
        list(us.Loader(us.wrap([0]).map(endless), 1))


def test_an_integer_too_long_to_print():
    with pytest.raises(ValueError, match=r"size must be at most .* an enormous int"):
        us.RandomSampler(10**5000)
