"""`padded_batch`, `bucket_batch_by_length` and `flat_map`, beside MindSpore's."""

import json
import random

import numpy as np
import pytest

from tests.dialects.test_mindspore_dialect import epochs, ordered, same, unseeded  # noqa: F401
from unisample.dialects.mindspore import on_numpy as ours

LENGTHS = [1, 5, 2, 3, 6, 1, 4, 3, 6, 2, 5]


def ragged(ds, **options):
    rows = [
        (np.arange(n, dtype="u1"), np.ones((n % 3 + 1, 7 - n)), np.array(["ab"] * (n + 1)), n)
        for n in np.array(LENGTHS)
    ]
    rows = [tuple(map(np.asarray, row)) for row in rows]
    return ds.GeneratorDataset(rows, ["ids", "grid", "words", "n"], **options)


@pytest.mark.parametrize(
    "pad_info",
    [
        {},
        {"ids": None, "grid": None, "words": None},
        {"ids": ([3], -1), "grid": ([None, 4], 0.1), "words": ([9], "<pad>")},
        {"ids": ([None], 2.7), "grid": (None, -1), "words": ([], "x"), "n": ([], 0)},
    ],
    ids=str,
)
@pytest.mark.parametrize("size", [4, lambda info: info.get_batch_num() + 2])
def test_padded_batch(pad_info, size):
    def program(ds):
        data = ragged(ds).padded_batch(size, size == 4, pad_info=pad_info)
        return len(data), data.get_batch_size(), epochs(data, 2)

    same(program)


@pytest.mark.parametrize("pad_info", [None, {}, {"x": ([5], 9)}])
def test_padding_columns_in_memory(pad_info):
    columns = {"x": np.arange(10).reshape(5, 2), "y": np.arange(5)[:, None]}
    same(lambda ds: epochs(ds.NumpySlicesDataset(columns).padded_batch(2, pad_info=pad_info)))


TO_BOUNDARY = {"ids": ([None], 9), "grid": ([2, None], 0), "words": (None, "")}


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        (["ids"], {}),
        (["ids"], {"drop_remainder": True}),
        (["ids"], {"pad_to_bucket_boundary": True}),
        (["ids"], {"pad_to_bucket_boundary": True, "pad_info": TO_BOUNDARY}),
        (["n", "grid"], {"element_length_function": lambda n, grid: int(n) + len(grid)}),
    ],
)
def test_buckets(columns, options):
    def program(ds):
        data = ragged(ds).bucket_batch_by_length(columns, [3, 5, 7], [3, 2, 3, 2], **options)
        return len(data), data.get_batch_size(), epochs(data), epochs(data.repeat(2), 2)

    same(program)


def test_buckets_go_by_the_first_column_with_a_warning():
    with pytest.warns(UserWarning, match="first column, 'ids', and not of 'words'"):
        same(lambda ds: epochs(ragged(ds).bucket_batch_by_length(["words"], [3], [2, 2])))


def test_the_draws_of_per_batch_map_on_one_worker():
    def scaled(ids, info):
        size = np.random.randint(1, 9)
        return [np.resize(row, size) + np.uint8(random.randrange(9)) for row in ids]

    def program(ds):
        data = ragged(ds).project("ids")
        return epochs(data.batch(3, True, 1, per_batch_map=scaled, input_columns=["ids"]))

    same(program)


def test_flat_map():
    def program(ds):
        data = ordered(ds, 3, "a").flat_map(lambda n: ordered(ds, int(n) + 1, "b", 10 * int(n)))
        return len(data), epochs(data, 2)

    same(program)


@pytest.mark.parametrize(
    "step",
    [
        lambda data: data.padded_batch(2, pad_info={}),
        lambda data: data.bucket_batch_by_length(["ids"], [3], [2, 3]),
        lambda data: (
            data.map(lambda ids: ids[: np.random.randint(7)], "ids")
            .bucket_batch_by_length(["ids"], [2], [2, 3])
            .shuffle(2)
        ),
    ],
)
@pytest.mark.parametrize("taken", range(4))
def test_resuming(step, taken):
    def plain(iterator):
        return [[column.tolist() for column in row] for row in iterator]

    data = step(ragged(ours))
    iterator = data.create_tuple_iterator()
    list(iterator), [next(iterator) for _ in range(taken)]
    state = json.loads(json.dumps(iterator.state_dict()))
    expected = plain(iterator), plain(iterator)
    resumed = data.create_tuple_iterator()
    resumed.load_state_dict(state)
    assert (plain(resumed), plain(resumed)) == expected


def test_an_integer_to_pad_with_keeps_its_digits():
    data = ours.NumpySlicesDataset({"x": np.ones((1, 1), "i4")})
    (batch,) = data.padded_batch(1, pad_info={"x": ([2], 2**31 - 1)})
    assert batch[0].tolist() == [[1, 2**31 - 1]]


REFUSALS = {
    "do not stack": lambda data: data.padded_batch(4),
    "names the column 'x'": lambda data: data.padded_batch(4, pad_info={"x": None}),
    "a shape and a value": lambda data: data.padded_batch(4, pad_info={"ids": (3, 0)}),
    "as many axes": lambda data: data.padded_batch(4, pad_info={"ids": ([2, 2], 0)}),
    "suit a column of uint8": lambda data: data.padded_batch(4, pad_info={"ids": ([2], "")}),
    "must increase": lambda data: data.bucket_batch_by_length(["ids"], [3, 3], [1, 1, 1]),
    "each of 2 buckets": lambda data: data.bucket_batch_by_length(["ids"], [3], [1]),
    "name one column": lambda data: data.bucket_batch_by_length(["ids", "n"], [3], [1, 1]),
    "an integer of at least": lambda data: data.bucket_batch_by_length("n", [3], [1, 1], float),
    "add a larger boundary": lambda data: data.bucket_batch_by_length(
        ["ids"], [3], [1, 1], None, TO_BOUNDARY, True
    ),
    "must return a dataset": lambda data: data.flat_map(lambda *row: row),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_refusals(message):
    with pytest.raises((TypeError, ValueError), match=message):
        list(REFUSALS[message](ragged(ours, shuffle=False)))


def test_an_empty_row_is_padded_too():
    data = ours.GeneratorDataset([([],), ([7],)], "x", shuffle=False).padded_batch(2, pad_info={})
    assert epochs(data, 1) == [[[("int64", [[0], [7]])]]]
