"""`compare` on plain data: verdicts, values, structure and limits."""

import dataclasses
import datetime
import itertools
import json
import random
from collections import Counter, OrderedDict, namedtuple
from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unisample as us
from unisample.comparing import blocks, compare, recording, store

SAME, ORDER, OTHER = "same batches", "same rows in another order", "other rows"
X, Y = np.arange(30, dtype=np.float32).reshape(10, 3), np.arange(10)
DATA = us.ArrayDataset(x=X, y=Y)
Point = namedtuple("Point", "x y")
A = np.array


@dataclasses.dataclass
class Batch:
    x: object
    y: object


def cut(*columns, size=4):
    return [tuple(c[i : i + size] for c in columns) for i in range(0, len(columns[0]), size)]


def where(result):
    found = result.first_difference
    return found.epoch, found.step, found.row, found.column


BATCHES = st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=3), max_size=4)


@given(BATCHES, BATCHES, st.randoms(use_true_random=False), st.integers(0, 2))
def test_it_agrees_with_a_plain_model(a, b, rng, how):
    if how:
        rows = [row for batch in a for row in batch]
        if how == 2:
            rng.shuffle(rows)
        b = [rows[i : i + 2] for i in range(0, len(rows), 2)]
    ours, theirs = (list(itertools.chain(*side)) for side in (a, b))
    result = compare(list(map(A, a)), list(map(A, b)), 1)
    same_rows = Counter(ours) == Counter(theirs)
    assert result.verdict == (SAME if a == b else ORDER if same_rows else OTHER)
    assert bool(result) == (a == b)
    assert result.recut == (a != b and ours == theirs)
    assert result.a.duplicates == [len(ours) - len(set(ours))]
    assert result.a.missing == [(Counter(theirs) - Counter(ours)).total()]
    assert result.b.missing == [(Counter(ours) - Counter(theirs)).total()]
    if a != b:
        steps = enumerate(itertools.zip_longest(a, b))
        assert result.first_difference.step == next(n for n, (x, y) in steps if x != y)


def test_the_report():
    result = compare(us.Loader(DATA, 4), cut(X, np.where(Y == 5, 50, Y).astype(np.int32)))
    assert str(result).splitlines() == [
        "other rows",
        "first difference: epoch 0, step 1, row 1, column y: a has 5, b has 50",
        "column y differs in 2 rows, by up to 45 (epoch 0, step 1, row 1)",
        "",
        "               a                    b",
        "columns        x: float32 (4, 3)    0: float32 (4, 3)",
        "               y: int64 (4,)        1: int32 (4,)",
        "batches        3 per epoch          3 per epoch",
        "rows           10 per epoch         10 per epoch",
        "duplicates     0 per epoch          0 per epoch",
        "missing rows   1 per epoch          1 per epoch",
        "order          repeats each epoch   repeats each epoch",
        "",
        "note: column y is int64 in a and int32 in b",
        "note: these columns agree throughout: x",
    ]
    assert (result.first_difference.a, result.first_difference.b) == (5, 50)


def test_an_order_that_repeats_shows_in_the_second_epoch():
    shuffled = us.Loader(DATA, 4, shuffle=True)
    result = compare(shuffled, list(us.Loader(DATA, 4, shuffle=True)))
    assert (result.verdict, result.first_difference.epoch) == (ORDER, 1)
    assert (result.a.repeats, result.b.repeats) == (False, True)
    assert compare(shuffled, shuffled, 1).a.repeats is None


def test_other_batch_sizes_are_said_to_be_that():
    result = compare(us.Loader(DATA, 4), us.Loader(DATA, 5))
    assert (result.verdict, result.recut) == (ORDER, True)
    assert "cut into other batches" in str(result)
    assert "a gives a batch of 4, b gives a batch of 5" in str(result)


def test_rows_must_match_within_each_epoch():
    assert compare(lambda epoch: [[epoch]], lambda epoch: [[1 - epoch]]).verdict == OTHER


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((X, Y), [X, Y]),
        ((X, Y), {"z": X, "a": Y}),
        ({"x": X, "y": Y}, {"y": Y, "x": X}),
        ({"x": X, "y": Y}, {"y": Y, "image": X}),
        (Point(X, Y), {"y": Y, "x": X}),
        (Batch(X, Y), (X, Y)),
        (({"p": X, "q": Y}, Y), [{"q": Y, "p": X}, Y]),
        (((X, X + 1), Y), [[X, X + 1], Y]),
        (X, [X]),
        (X, {"data": X}),
        ((X, Y), (X.tolist(), Y.tolist())),
        ((X, Y), [X.tolist(), Y.tolist()]),
        ((X, Y), (list(X), list(Y))),
        ((X, Y), (tuple(X), tuple(Y))),
        ((X, Y), list(zip(X, Y.tolist(), strict=True))),
        ((X, Y), [{"x": x, "y": y} for x, y in zip(X, Y, strict=True)]),
        ((Y, Y + 1), [Y.tolist(), (Y + 1).tolist()]),
        (X, X.tolist()),
        (X, np.asfortranarray(X.astype(">f4"))),
        ([1, 2], (1, 2)),
        (A([1, 2]), (1, 2)),
        (["a", "b"], ("a", "b")),
        (["a", "é"], A(["a", "é"])),
        ([A([1, 2]), ("a", "b")], {"n": A([1, 2]), "s": A(["a", "b"], object)}),
        ([("a", "b"), ("c", "d")], {"s": ["a", "b"], "t": ["c", "d"]}),
        ({"s": [["a", "b"], ["c", "d"]]}, {"s": A([["a", "b"], ["c", "d"]])}),
        ({"t": [[1], [2, 3], []]}, {"t": [A([1]), A([2, 3], "i4"), A([])]}),
        ({"x": X, "mask": None}, X),
        (pd.DataFrame({"n": [1, 2], "s": ["a", "b"]}), {"n": [1, 2], "s": ["a", "b"]}),
        (pa.table({"n": [1, 2], "s": ["a", "b"]}), {"n": [1, 2], "s": ["a", "b"]}),
        (A(["2020-01-02"], "M8[D]"), A(["2020-01-02"], "M8[ns]")),
        (A(["2020-01-02"], "M8[D]"), [datetime.datetime(2020, 1, 2)]),
        ([Decimal("1.5"), None], [Decimal("1.5"), None]),
        (Y, Y.astype(np.uint8)),
        (Y, Y.astype(ml_dtypes.bfloat16)),
        (A([2**53 + 2, -(2**63)]), A([2.0**53 + 2, -(2.0**63)])),
        (A([2**63 - 1]), A([2**63 - 1], np.uint64)),
        (A([2**31 - 1]), A([2**31 - 1], np.int32)),
        ([2**70, 1], [2**70, 1]),
        (A([0.1, 1e-60, np.inf]), A([0.1, 0, np.inf], np.float32)),
        (A([0.1 + 0.2j]), A([0.1 + 0.2j], np.complex64)),
        (A([np.nan, 0.0]), -A([np.nan, 0.0])),
        (A([np.nan, 1.0]), -A([np.nan, -1.0], np.float32)),
        (np.zeros((2, 0)), np.zeros((2, 0))),
    ],
)
def test_spelling_is_no_difference(a, b):
    assert compare([a], [b]).verdict == compare([b], [a]).verdict == SAME


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (A([2**32 + 5]), A([2**32 + 5]).astype(np.int32)),
        (A([-1]), A([-1]).astype(np.uint64)),
        (A([2**62]), A([2**62 + 1])),
        (A([2**24 + 1]), A([2**24 + 1], np.float32)),
        (A([2**53 + 1]), A([2**53 + 1], np.float64)),
        ([2**70], [2**70 + 1]),
        (A([0.5]), A([0.6], np.float32)),
        (A([0.5]), A([0])),
        (A([0.1]), A([np.nextafter(0.1, 1)])),
        (A([0.1], np.float32), A([0.1], np.float16)),
        (A([1e300]), A([np.inf], np.float32)),
        (A([1e300]), A([1e301])),
        (A([np.nan]), A([0.0])),
        (A([[1.0, 2.0]]), A([[-1.0, -2.0]])),
        (A([[1, 2]]), A([[2, 1]])),
        (A([1j]), A([1 + 0j])),
        ((X, Y), (Y, X)),
        ((Y, Y + 1), (Y + 1, Y)),
        ([Y, Y + 1], [Y + 1, Y]),
        ({"p": Y, "q": Y + 1}, (Y + 1, Y)),
        ({"p": Y, "q": Y + 1}, {"q": Y, "p": Y + 1}),
        ((X, Y), (X, Y[::-1])),
        ((X, Y), (X,)),
        ((Y, Y + 1), np.stack([Y, Y + 1])),
        (Y, Y[:, None]),
        (X[None], X.T[None]),
        (["1"], [1]),
        (["a"], [b"a"]),
        (["a", None], ["a", "None"]),
        ({"t": [[1], [2, 3]]}, {"t": [[1, 2], [3]]}),
        ({"t": [[1], [2, 3]]}, {"t": A([[1, 0], [2, 3]])}),
        ({"t": [["a", "b"]]}, {"t": [["b", "a"]]}),
        ([Decimal("1.5")], [Decimal("1.6")]),
        ((X, Y < 5), (X + (Y >= 5)[:, None], Y < 5)),
        ((X, Y, 1), (X, Y, 2)),
    ],
)
def test_a_value_is_a_difference(a, b):
    for result in compare([a], [b]), compare([b], [a]):
        assert result.verdict == OTHER
        assert str(result.first_difference) in str(result)
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"] == OTHER


@given(st.lists(st.integers(-(2**63), 2**63 - 1) | st.floats(), min_size=2, max_size=2))
def test_numbers_are_equal_when_python_says_so(pair):
    a, b = pair
    for other in b, float(a):
        assert bool(compare([A([a])], [A([other])], 1)) == (a == other or a != a != other != other)


def test_the_difference_names_the_place_in_a_large_row():
    images = np.zeros((4, 3, 200, 200), np.uint8)
    changed = images.astype(np.float32)
    changed[3, 2, 150, 7] = 0.5
    result = compare(cut(images, size=2), cut(changed, size=2))
    assert where(result) == (0, 1, 1, "0")
    assert result.first_difference.detail == "at [2, 150, 7], a has 0, b has 0.5"
    text = compare([["x" * 99 + "a"]], [["x" * 99 + "b"]]).first_difference.detail
    assert text == "from character 99, a has 'a', b has 'b'"


@pytest.mark.parametrize("wrap", [list, lambda rows: {"t": rows}, lambda rows: [rows, A([0, 0])]])
@pytest.mark.parametrize("row", [list, A])
def test_ragged_rows_in_another_order(wrap, row):
    a = [[[1], [2]], [[3, 4], [5, 6, 7]]]
    b = [[[5, 6, 7], [1]], [[2], [3, 4]]]
    result = compare(*([wrap(list(map(row, batch))) for batch in side] for side in (a, b)))
    assert (result.verdict, result.a.rows) == (ORDER, [4, 4])
    assert result.a.columns[0].shape == (2, None)


def test_unbatched_rows():
    rows = list(zip(X, Y, strict=True))
    result = compare(rows, rows[::-1])
    assert (result.verdict, result.a.rows, result.a.columns[0].shape) == (ORDER, [10, 10], (3,))
    assert compare(rows, us.Loader(DATA, 4)).recut
    assert compare(rows, us.Loader(DATA, 1)).recut
    assert compare([(1, 2), (3, 4)], [{"x": 1, "y": 2}, {"x": 3, "y": 4}])
    assert compare([(1, 2), (3, 4)], [(2, 1), (4, 3)]).verdict == OTHER


def test_samplers():
    sampler = us.RandomSampler(10_000, seed=1)
    assert compare(sampler, us.RandomSampler(10_000, seed=1))
    assert compare(sampler, range(10_000)).verdict == ORDER
    assert compare(sampler, sampler.batch(7)).recut
    assert compare([*range(50), 0.5, "a"], [*range(50), 0.5, "b"]).first_difference.step == 51
    padded = us.SequentialSampler(5).shard(2, 1, uneven="pad")
    assert compare(padded, [1, 3]).b.missing == [1, 1]
    assert sampler.epoch == 0


def test_padding_is_left_out():
    padded = us.Loader(DATA, 4, last_batch="pad", with_info=True)
    result = compare(padded, cut(X, Y))
    assert result
    assert (result.a.padding, result.a.duplicates, result.b.padding) == ([2, 2], [0, 0], [0, 0])
    assert [column.name for column in result.a.columns] == ["x", "y"]
    assert compare(padded, list(padded))
    assert compare(list(padded), cut(X, Y)).a.padding == [2, 2]
    assert compare(lambda: iter(us.Loader(Y, 4, last_batch="pad")), cut(Y))
    assert compare(padded, us.Loader(DATA, 4, last_batch="drop")).b.missing == [2, 2]
    assert where(compare(padded, cut(X, np.where(Y == 9, 0, Y)))) == (0, 2, 1, "y")


def test_a_bool_label_is_no_mask():
    flags = us.ArrayDataset(X, Y < 5)
    assert compare(us.Loader(flags, 4, last_batch="pad"), us.Loader(flags, 4))


def test_empty_loaders():
    assert "a is empty" in str(result := compare([], []))
    assert result
    result = compare(us.Loader(DATA, 4), [])
    assert (result.verdict, result.b.missing, where(result)) == (
        OTHER,
        [10, 10],
        (0, 0, None, None),
    )
    assert compare([Y, Y[:0]], [Y]).recut


@pytest.mark.parametrize("block", [1, 2000, 2**19])
def test_a_reused_buffer(monkeypatch, block):
    monkeypatch.setattr(blocks, "_BLOCK", block)
    rows = np.arange(200)

    def reusing():
        buffer = np.empty(2, int)
        for start in range(0, 200, 2):
            buffer[:] = rows[start : start + 2]
            yield buffer

    assert compare(reusing, cut(rows, size=2))
    found = compare(reusing, cut(np.where(rows == 151, 0, rows), size=2)).first_difference
    assert (found.step, found.row, found.a, found.b) == (75, 1, 151, 0)


@pytest.mark.parametrize(
    "late",
    [
        {"x": X[:2], "y": Y[:2]},
        {"y": Y[:4], "x": X[:4]},
        {"x": X[:4] + np.float64(0.1), "y": Y[:4]},
        {"x": X[:4, :0], "y": Y[:4].astype(str)},
        {"x": X[:0], "y": Y[:0]},
        {"x": X[:4], "y": Y[:3]},
    ],
)
def test_steps_of_arrays_may_change_their_layout(late):
    usual = [{"x": X[:4] + n, "y": Y[:4]} for n in range(40)]
    steps = usual + [late] * 3 + usual
    assert compare(steps, [OrderedDict(step) for step in steps])  # which are read one by one


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i2", "i8"])
def test_a_long_row_of_bytes_is_the_same_in_any_type(dtype):
    pixels = (np.arange(3 * 600) % 256).astype(np.uint8).reshape(3, 600)
    wide = pixels.astype(dtype)
    wide[0, 0] *= -1  # -0.0
    assert compare([pixels], [wide])
    wide[1, 1] += 256
    result = compare([pixels], [wide], 1)
    assert (where(result), result.a.missing) == ((0, 0, 1, "0"), [1])


def test_loaders_stay_where_they_stood():
    loader = us.Loader(DATA, 2, shuffle=True)
    reference = us.Loader(DATA, 2, shuffle=True)
    next(steps := iter(loader)), next(steps)
    state = loader.state_dict()
    assert compare(loader, lambda: loader, 3)
    assert compare(loader, lambda: iter(loader), 3)
    assert compare(loader, reference, set_epoch=True)
    assert loader.state_dict() == state
    assert [step["y"].tolist() for step in steps] == [s["y"].tolist() for s in reference][2:]


def test_a_used_loader_is_pointed_out():
    used, new = (us.Loader(DATA, 4, shuffle=True) for _ in "ab")
    list(used)
    assert "a has been used, and was read from its own epoch 1 on" in str(compare(used, new))


def test_each_side_meets_the_same_global_generators():
    def drawing():
        return ([np.random.rand(), random.random()] for _ in range(3))

    before = np.random.get_state()[1].tolist(), np.random.get_state()[2], random.getstate()
    result = compare(drawing, drawing)
    assert result
    assert result.a.repeats is False
    assert before == (
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
        random.getstate(),
    )
    rng = np.random.default_rng(0)
    assert compare(lambda: iter([rng.permutation(9)]), lambda: iter([rng.permutation(9)]))


def test_a_function_is_called_again_only_for_an_iterator():
    assert compare(lambda: us.Loader(DATA, 4, shuffle=True), us.Loader(DATA, 4, shuffle=True))
    assert compare(lambda: iter(cut(X, Y)), cut(X, Y), 3)


def test_a_one_shot_iterator_is_refused_unread():
    steps = iter(cut(X, Y))
    with pytest.raises(ValueError, match="b is a one-shot iterator, which cannot give 2 epochs"):
        compare(cut(X, Y), steps)
    with pytest.raises(ValueError, match="one iterator"):
        compare(steps, steps, 1)
    assert compare(cut(X, Y), steps, 1)


def test_an_iterator_of_ones_own():
    class Once:
        left = 2

        def __iter__(self):
            return self

        def __next__(self):
            if not self.left:
                raise StopIteration
            self.left -= 1
            return self.left

    class Again(Once):
        def __iter__(self):
            self.left = 2
            return self

    assert compare(Again(), [1, 0])
    with pytest.raises(ValueError, match="one-shot"):
        compare(Once(), [1, 0])


def test_a_loader_that_runs_dry_is_a_difference():
    class Spent:
        steps = iter([1, 2])

        def __iter__(self):
            return self.steps

    result = compare(Spent(), [1, 2])
    assert result.verdict == OTHER
    assert "a gives no rows in epoch 1" in str(result)


def test_endless_loaders(monkeypatch):
    with pytest.raises(ValueError, match=r"a gave 1,0\d\d,\d+ batches .* endless; set steps"):
        compare(lambda: itertools.count(), [1])
    monkeypatch.setattr(recording, "MOST_ROWS", 1000)
    with pytest.raises(ValueError, match="endless"):
        compare(lambda: itertools.repeat(X), [1])
    result = compare(lambda: itertools.count(), range(100), steps=5)
    assert (result.verdict, result.a.batches) == (SAME, [5, 5])
    assert "only the first 5 batches" in str(result)
    result = compare(itertools.count(), range(100), steps=5)
    assert result
    assert "only 1 of 2 epochs compared" in str(result)
    assert compare(range(5), range(5), steps=5).notes == []


def test_steps_does_not_make_a_peek_of_an_epoch():
    expected = [[us.RandomSampler(100).order(epoch)(np.arange(10))] for epoch in range(3)]
    assert compare(
        us.Loader(range(100), 10, shuffle=True), lambda epoch: expected[epoch], 3, steps=1
    )


def test_values_that_were_not_kept_are_read_again(monkeypatch):
    monkeypatch.setattr(store, "IN_MEMORY", 0)
    monkeypatch.setattr(blocks, "_BLOCK", 1)
    changed = cut(X, np.where(Y == 9, 90, Y))
    result = compare(us.Loader(DATA, 4), changed)
    assert [(column.rows, column.measured) for column in result.differences] == [(2, 0)]
    found = result.first_difference
    assert (found.step, found.a, found.b) == (2, 9, 90)
    counter = itertools.count()
    for unrepeatable in iter([[1]]), lambda: iter([[next(counter)]]):
        found = compare(unrepeatable, [[-1]], 1).first_difference
        assert (found.a, found.b) == (None, -1)
        assert "not kept" in found.detail


@pytest.mark.parametrize(
    ("arguments", "options", "error", "message"),
    [
        ((5, []), {}, TypeError, "a must be a loader, .* got 5"),
        (([], "file.py"), {}, TypeError, "b must be a loader"),
        (({"x": X}, []), {}, TypeError, "a must be a loader"),
        ((lambda: None, []), {}, TypeError, "what a returns must be a loader"),
        ((lambda size: [], []), {}, TypeError, "needs size"),
        (([], [], 0), {}, ValueError, "epochs must be at least 1"),
        (([], []), {"steps": 0}, ValueError, "steps must be at least 1"),
        (([], []), {"set_epoch": "no"}, TypeError, "set_epoch must be True or False"),
        (([[(n for n in "ab")]], []), {}, TypeError, "values that can be compared"),
        (([], lambda: (1 // n for n in (1, 0))), {}, ZeroDivisionError, "epoch 0 of b"),
    ],
)
def test_bad_input(arguments, options, error, message):
    with pytest.raises(error, match=message):
        compare(*arguments, **options)


class Drawing:
    """Its generator and sampler lie deep inside, behind long containers."""

    def __init__(self):
        self.parts = [np.random.default_rng(0), us.RandomSampler(10)]
        for _ in range(100):
            self.parts = [*([] for _ in range(100)), self.parts]

    def __iter__(self):
        parts = self.parts
        while len(parts) > 2:
            parts = parts[-1]
        return iter([parts[0].permutation(10), A(list(parts[1]))])


def test_state_is_put_back_however_deep_it_lies():
    used = Drawing()
    assert compare(used, used)
    assert np.array_equal(list(used), list(Drawing()))


def test_state_is_put_back_behind_a_chain_of_functions():
    rng = random.Random(0)

    def draw():
        return rng.random()

    assert compare(lambda: iter([draw()]), lambda: iter([draw()]))
    assert rng.random() == random.Random(0).random()


def test_a_class_is_not_known_by_its_name():
    class RepeatDataset(list):
        __module__, count = "train_mindspore", -1

    assert compare(RepeatDataset([1, 2]), [1, 2])


def test_each_side_meets_the_same_unseeded_initializers():
    noise = us.wrap(range(4)).map(lambda _: us.init.normal(2))
    us.init.seed(3)
    assert us.compare(us.Loader(noise, 2), us.Loader(noise, 2))
    after = us.init.normal(2).tolist()
    us.init.seed(3)
    assert after == us.init.normal(2).tolist()
