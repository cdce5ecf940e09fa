"""What each step of a stream gives, and that a Loader deals and resumes any stack of them."""

import copy
import itertools
import json
import pickle
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items, one_state, plain, real_rows, saved

Stream = us.StreamDataset

STEPS = {
    "map": lambda s: s.map(lambda n: n + 1),
    "random_map": lambda s: s.random_map(lambda n, rng: n + 1000 * int(rng.integers(9))),
    "filter": lambda s: s.filter(lambda n: n % 3),
    "sparse": lambda s: s.filter(lambda n: n % 100 < 20),
    "flat_map": lambda s: s.flat_map(lambda n: range(n, n + (150 if n == 7 else n % 3))),
    "shuffle": lambda s: s.shuffle(5),
    "wide shuffle": lambda s: s.shuffle(100, seed=2),
    "limit": lambda s: s.limit(130),
    "windows": lambda s: (
        s.map(lambda n: [n] * (n % 5)).windows(3).map(lambda row: int(sum(row.values()).sum()))
    ),
    "concat": lambda s: s + s.limit(3),
    "chunks": lambda s: us.ChunkDataset(Numbers([30, 0, 70]), 4, cross_chunk_shuffle_count=1) + s,
    **{
        stop: lambda s, stop=stop: Stream.mix([s, Stream(range(9)).shuffle(4)], [5, 2], stop=stop)
        for stop in ("all", "first", "once")
    },
}
PIPELINES = st.tuples(st.integers(0, 200), st.lists(st.sampled_from(list(STEPS)), max_size=4))
STAGE = st.tuples(st.integers(2, 20), st.integers(1, 3), st.integers(0, 5), st.booleans())


def build(size, steps):
    stream = Stream(range(size))
    for step in steps:
        stream = STEPS[step](stream)
    return stream


def ranks_of(stream, batch_size, ranks, state=None, **options):
    made = [
        us.Loader(stream, batch_size, num_replicas=ranks, rank=r, **options) for r in range(ranks)
    ]
    for loader in made if state else ():
        loader.load_state_dict(state)
    return made


@pytest.mark.slow
@settings(max_examples=150, deadline=None)
@given(PIPELINES, st.lists(STAGE, min_size=1, max_size=4))
def test_any_pipeline_resumes_exactly_on_other_ranks_and_batch_sizes(pipeline, stages):
    expected, state, rows = plain(list(build(*pipeline))), None, []
    for number, (batch_size, ranks, steps, padded) in enumerate(stages, 1):
        options = {"last_batch": "pad" if padded else "short"}
        loaders = ranks_of(build(*pipeline), batch_size, ranks, state, **options)
        if loaders[0].epoch:
            break
        try:
            read = [items(one, steps if number < len(stages) else None) for one in loaders]
        except ValueError as error:
            assume("'pad'" not in str(error))
            raise
        rows += real_rows(read, padded)
        state = one_state(loaders)
        assert len(json.dumps(state)) < 2000
    assert rows == expected


@pytest.mark.slow
@pytest.mark.parametrize("step", STEPS)
def test_resume_at_every_step_and_into_the_next_epoch(step):
    unbroken = us.Loader(build(140, [step]), 7)
    first, states = [], []
    for batch in unbroken:
        first.append(plain(batch))
        states.append(saved(unbroken))
    second = items(unbroken)
    for stop, state in enumerate(states, 1):
        (resumed,) = ranks_of(build(140, [step]), 7, 1, state)
        assert (
            items(resumed.steps(len(first) - stop + 2))
            == (first + second)[stop:][: len(first) - stop + 2]
        )


@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
@pytest.mark.parametrize(("batch_size", "ranks"), [(1, 1), (4, 1), (2, 2), (3, 2), (2, 4), (1, 3)])
def test_batches_are_those_of_a_dataset_with_the_same_rows(last_batch, batch_size, ranks):
    def steps(data):
        try:
            read = list(map(items, ranks_of(data, batch_size, ranks, last_batch=last_batch)))
        except ValueError as error:
            return "'pad'" in str(error) and "'drop'" in str(error)
        if last_batch != "pad":
            return read
        return [[(np.compress(mask, rows).tolist(), mask) for rows, mask in one] for one in read]

    for size in range(20):
        assert steps(Stream(range(size))) == steps(range(size)) is not False


def test_the_steps_give_what_plain_python_does():
    stream = Stream(range(300)).map(lambda n: 2 * n).filter(lambda n: n % 3)
    stream = stream.flat_map(lambda n: [n] * (n % 4)).limit(150) + [-1]  # noqa: RUF005
    doubled = (2 * n for n in range(300))
    assert list(stream) == [*[n for n in doubled if n % 3 for _ in range(n % 4)][:150], -1]


def test_a_shuffle_stays_in_its_windows_and_follows_seed_and_epoch():
    stream = Stream(range(250)).shuffle(100)
    rows = list(stream)
    assert [sorted(rows[n : n + 100]) for n in (0, 100, 200)] == [
        list(range(n, min(n + 100, 250))) for n in (0, 100, 200)
    ]
    assert rows[:100] != [row - 100 for row in rows[100:200]]
    loader = us.Loader(stream, 250)
    first, second = flat(items(loader)), flat(items(loader))
    assert rows == list(stream) == first != second
    stream.set_epoch(1)
    assert list(stream) == list(stream.map(int)) == flat(items(loader)) == second
    seeded = [Stream(range(250)).shuffle(100, seed=n) for n in (0, 1)]
    assert flat(items(us.Loader(seeded[0], 9, seed=1))) == rows
    assert flat(items(us.Loader(Stream(range(250)).shuffle(100), 9, seed=1))) == list(seeded[1])


def test_a_seeds_order_stays():
    assert list(Stream(range(10)).shuffle(6, seed=1)) == [2, 5, 4, 3, 0, 1, 8, 9, 7, 6]
    assert "".join(Stream.mix([["a"] * 6, ["b"] * 3], [2, 1], seed=1)) == "abaabaaab"


@pytest.mark.parametrize("length", [1, 4, 7, 500])
@pytest.mark.parametrize(
    "form",
    [list, tuple, lambda r: np.array(r, "u2"), lambda r: {"input_ids": list(r), "mask": [1]}],
)
def test_windows_have_every_target_once(length, form):
    edges = [0, *itertools.accumulate(n % 9 for n in range(150))]
    rows = list(Stream([form(range(*e)) for e in itertools.pairwise(edges)]).windows(length))
    count = (edges[-1] - 1) // length * length
    assert flat([plain(row["tokens"]) for row in rows]) == list(range(count))
    assert flat([plain(row["targets"]) for row in rows]) == list(range(1, count + 1))
    assert {(one.dtype.name, one.shape) for row in rows for one in row.values()} == {
        ("int64", (length,))
    }
    assert not np.shares_memory(*rows[0].values())


def test_windows_of_a_chosen_column_and_of_single_tokens():
    expected = [{"tokens": [1, 2], "targets": [2, 3]}]
    assert items(Stream([("a", [1, 2, 3])]).windows(2, column=1)) == expected
    assert items(Stream([{"a": 0, "b": [1, 2, 3]}]).windows(2, column="b")) == expected
    assert items(Stream(range(1, 4)).windows(2)) == expected


def test_a_mix_keeps_its_proportion_and_stops_as_told():
    def counts(stop):
        sources = [["a"] * 300, ["b"] * 10, [], ["never"]]
        return Counter(Stream.mix(sources, [3, 1, 1, 0], stop=stop))

    assert counts("once") == {"a": 300, "b": 10}
    assert counts("first")["b"] == 10
    assert 27 <= counts("first")["a"] <= 30
    assert counts("all")["a"] == 300
    assert counts("all")["b"] in (99, 100)
    assert sorted(Stream.mix([range(5), range(5, 10)])) == list(range(10))


def test_a_repeated_source_is_shuffled_anew():
    for small in (Stream(range(20)).shuffle(20), us.ChunkDataset(Numbers([10, 10]), 2)):
        rows = [row for row in Stream.mix([small, [-1] * 41]) if row >= 0]
        assert sorted(rows[:20]) == sorted(rows[20:40]) == list(range(20))
        assert rows[:20] != rows[20:40]


def test_only_the_maps_before_the_last_change_of_count_run_on_every_rank():
    early, late = [], []
    stream = Stream(range(40)).map(lambda n: early.append(n) or n).filter(lambda n: n % 2)
    stream = stream.map(lambda n: late.append(n) or n).shuffle(8)
    own = flat(items(us.Loader(stream, 5, num_replicas=2, rank=1)))
    assert (set(early), late, len(own)) == (set(range(40)), own, 10)


def test_random_maps_draw_by_row_epoch_step_and_seed():
    def draw(row, rng):
        return [*row, int(rng.integers(2**40))]

    stream = Stream([[]] * 70).random_map(draw).filter(bool).random_map(draw)
    loader = us.Loader(stream, 8)
    epochs = [items(loader), items(loader), items(us.Loader(stream, 8, seed=1))]
    assert len(set(flat(epochs))) == 3 * 140
    assert flat(epochs[0]) == flat(list(stream))


def test_rows_own_their_memory():
    buffer, kept = np.zeros(1, int), [{"n": [0]}, {"n": [1]}]

    def reuses(_=None):
        for buffer[0] in range(5):
            yield buffer

    for stream in (Stream(reuses), Stream([0]).flat_map(reuses)):
        assert sorted(flat(items(us.Loader(stream.shuffle(9), 2)))) == list(range(5))
    edited = Stream(kept).map(lambda row: row["n"].append(9) or row)
    assert items(us.Loader(edited, 2)) == items(us.Loader(edited, 2)) == [{"n": [[0, 9], [1, 9]]}]
    assert kept == [{"n": [0]}, {"n": [1]}]


def test_endless_streams_peek_and_step():
    for stream in (Stream(itertools.count), Stream([0]).flat_map(itertools.count)):
        loader = us.Loader(stream, 50)
        assert plain(loader.peek()) == plain(next(iter(loader))) == list(range(50))
        assert flat(items(loader.steps(3)) + items(loader.steps(2))) == list(range(250))
        for other in (copy.copy(loader), pickle.loads(pickle.dumps(loader))):
            assert plain(next(other.steps(1)))[0] == 250
        assert (loader.stats().rows, "unknown number of batches" in repr(loader)) == (300, True)


@pytest.mark.slow
def test_memory_stays_flat():
    def peak(steps):
        tracemalloc.start()
        for _ in us.Loader(Stream(itertools.count).shuffle(50), 2).steps(steps):
            pass
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(8000) < 1.3 * peak(2000)


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["threads", "fork", "spawn"])
def test_workers_change_nothing_and_the_state_ignores_their_prefetch(workers):
    stream = build(200, ["filter", "shuffle", "random_map"])
    expected = items(us.Loader(stream, 8))
    with us.Loader(stream, 8, num_workers=2, workers=workers) as loader:
        head = items(loader, 3)
        state = saved(loader)
        loader.load_state_dict(state)
        assert head + items(loader) == expected
    assert state["position"] == 24


def test_a_prefetch_of_any_depth_keeps_the_state():
    loader = us.Loader(Stream(range(1300)), 1, num_workers=1, workers="threads", prefetch=1200)
    items(loader, 2)
    assert saved(loader)["position"] == 2


def test_vision_transforms_draw_as_for_a_dataset():
    images = list(np.random.default_rng(0).integers(0, 255, (6, 12, 12, 3), "u1"))
    crop = us.vision.Compose([us.vision.RandomResizedCrop(8), us.vision.RandomHorizontalFlip()])
    expected = items(us.Loader(us.wrap(images).random_map(crop), 4))
    assert items(us.Loader(Stream(images).random_map(crop), 4, num_workers=2)) == expected
    assert len(list(Stream(images).random_map(crop).filter(np.any))) == 6


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: us.Loader(Stream(range(9)).shuffle(5), 2), r"shuffle\(4, seed=0\)"),
        (lambda: us.Loader(Stream(range(9)).shuffle(4), 2, seed=1), "seed is 0"),
        (lambda: us.Loader(range(9), 2), "kind is 'stream'"),
    ],
)
def test_another_streams_state_is_refused(other, message):
    loader = us.Loader(Stream(range(9)).shuffle(4), 2)
    items(loader, 2)
    with pytest.raises(ValueError, match=message):
        other().load_state_dict(saved(loader))


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda s: s.shuffle(0), "window must be"),
        (lambda s: s.filter(3), "fn must be callable"),
        (lambda s: s.map(3), "fn must be callable"),
        (lambda s: list(s.flat_map(lambda n: {"n": n})), r"return \[row\]"),
        (lambda s: list(s.map(str).windows(2)), "tokenize"),
        (lambda s: list(s.map(lambda n: [0.5]).windows(2)), "integers.*float64"),
        (lambda s: list(s.map(lambda n: {"a": [1], "b": [1]}).windows(2)), "column="),
        (lambda s: Stream.mix([s, s], [1]), "each of the 2 sources"),
        (lambda s: Stream.mix([s, s], [1, -1]), r"weights\[1\]"),
        (lambda s: Stream.mix(s), "a list of one or more"),
        (lambda s: s.random_split([1, 1]), "needs chunked data"),
        (lambda s: us.Loader(s), "batch_size must be given"),
        (lambda s: us.Loader(s, 2, shuffle=True), r"stream.shuffle\(window\)"),
        (lambda s: us.Loader(s, 2, sampler=[0]), "a stream has none"),
        (lambda s: us.Loader(s, 2, with_info=True), "with_info"),
        (lambda s: len(us.Loader(s, 2)), "steps"),
        (lambda s: next(us.Loader(s.limit(0), 2).steps()), "no rows"),
    ],
)
def test_bad_input(use, message):
    with pytest.raises((TypeError, ValueError), match=message):
        use(Stream(range(4)))


# Errors

FAILING = {
    "map": lambda s, fn: s.map(fn),
    "early map": lambda s, fn: s.map(fn).filter(lambda n: True),
    "early batch map": lambda s, fn: s.map_batch(lambda b: list(map(fn, b))).limit(999),
    "filter": lambda s, fn: s.filter(lambda n: fn(n) >= 0).map(int).limit(999),
    "flat_map": lambda s, fn: s.flat_map(lambda n: [fn(n)]).flat_map(lambda n: [n]),
    "windows": lambda s, fn: (
        (Stream([-1]) + s.map(fn)).windows(1).map(lambda row: row["targets"][0])
    ),
}


def failing_on(bad):
    def check(n):
        if n in bad:
            raise KeyError(int(n))
        return n

    return check


@pytest.mark.parametrize("step", [*FAILING, "source"])
def test_a_pass_goes_on_at_the_batch_that_failed(step):
    check = failing_on(bad := {70})
    if step == "source":
        stream = Stream(lambda: map(check, range(100)))
    else:
        stream = FAILING[step](Stream(range(100)), check)
    loader, got = us.Loader(stream, 5), []
    with pytest.raises(KeyError, match="unisample was"):
        got.extend(loader)
    assert len(got) == (12 if step == "early batch map" else 14)
    bad.clear()
    assert flat(plain(got) + items(loader)) == list(range(100))


@pytest.mark.parametrize("step", FAILING)
def test_skip_errors_leaves_a_gap_on_one_rank_and_resumes(step):
    def loaders(state=None, limit=4):
        stream = FAILING[step](Stream(range(100)), failing_on({3, 4, 64, 99})).shuffle(30)
        return ranks_of(stream, 8, 2, state, skip_errors=limit, last_batch="pad")

    before = loaders()
    rows = real_rows([items(one, 2) for one in before], True)
    after = loaders(one_state(before))
    rows += real_rows(list(map(items, after)), True)
    assert sorted(rows) == sorted(set(range(100)) - {3, 4, 64, 99})
    errors = [row.error.args[0] for one in before + after for row in one.skipped]
    assert sorted(errors) == [3, 4, 64, 99]
    with pytest.raises(KeyError, match="skip_errors=1 is used up"):
        list(map(items, loaders(limit=1)))


@pytest.mark.slow
def test_skip_errors_in_processes_and_with_a_whole_batch_bad():
    class Unpicklable(Exception):
        def __init__(self, one, two):
            super().__init__(one)

    def keeps(n):
        if n < 2:
            raise Unpicklable(n, n)
        return True

    stream = Stream(range(4)).filter(keeps).map(lambda n: n + 1)
    with us.Loader(stream, 2, skip_errors=2, last_batch="pad", num_workers=2) as loader:
        assert items(loader) == [[[3, 3], [False, False]], [[3, 4], [True, True]]]
        assert [row.index for row in loader.skipped] == [0, 1]


@pytest.mark.parametrize("error", [ConnectionError(), FileNotFoundError(2, "not on this node")])
@pytest.mark.parametrize("step", FAILING)
def test_an_error_that_one_rank_may_meet_alone_is_not_skipped_where_rows_would_shift(step, error):
    def fetch(number):
        if number == 5:
            raise copy.copy(error)
        return number

    stream = FAILING[step](Stream(range(20)), fetch)
    assert len(flat(items(us.Loader(stream, 4, skip_errors=1)))) == 19
    loaders = ranks_of(stream, 4, 2, skip_errors=1)
    if step in ("map", "early batch map"):
        assert len(flat(list(map(items, loaders)))) == 19
    else:
        with pytest.raises(type(error), match="other ranks may not meet it"):
            items(loaders[0])


def test_skip_errors_does_not_cover_the_source_or_the_machine():
    def exhausted(n):
        raise MemoryError

    with pytest.raises(KeyError, match="row 2 of the stream's source"):
        items(us.Loader(Stream(lambda: map(failing_on({2}), range(9))), 4, skip_errors=9))
    with pytest.raises(MemoryError):
        items(us.Loader(Stream(range(9)).filter(exhausted), 4, skip_errors=99))


def test_a_reader_is_a_source_and_resumes_at_its_chunk():
    def loader():
        return us.Loader(Stream(reader).filter(lambda n: n % 2), 10)

    reader = SizedNumbers([100] * 5)
    first, second = loader(), loader()
    head = items(first, 16)
    second.load_state_dict(saved(first))
    reader.reads.clear()
    assert (flat(head + items(second)), reader.reads) == (list(range(1, 500, 2)), [3, 4])


@pytest.mark.parametrize(
    ("make", "column"), [(lambda n: {"m": 0, "n": n}, "n"), (lambda n: (0, n), 1)]
)
def test_filter_takes_a_column(make, column):
    stream = us.StreamDataset(list(map(make, range(4))))
    assert list(stream.filter(lambda n: n % 2, columns=column)) == [make(1), make(3)]
    with pytest.raises(ValueError, match="columns= names the column 'x'"):
        list(stream.filter(bool, columns="x"))
