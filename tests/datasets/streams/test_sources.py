"""What can be a stream's source, how each resumes, and which are refused."""

import io
import json
import random
from collections import deque
from pathlib import Path

import datasets
import mindspore.dataset as ds
import numpy as np
import pandas as pd
import pytest
import torch
from datasets.distributed import split_dataset_by_node

import unisample as us
from tests.reading import flat, items, plain, saved

Stream = us.StreamDataset


def resumed(make, steps=15, batch_size=10):
    """The batches of a run that is stopped, and its state. `make` gives the stream."""
    first, second = us.Loader(make(), batch_size), us.Loader(make(), batch_size)
    head = items(first, steps)
    second.load_state_dict(state := saved(first))
    return head + items(second), state


class Epochs(torch.utils.data.IterableDataset):
    epoch = 0

    def set_epoch(self, epoch):
        self.epoch = epoch

    def __iter__(self):
        return (torch.tensor(1000 * self.epoch + n) for n in range(200))


def test_an_iterable_dataset_is_told_the_epoch():
    loader = us.Loader(Stream(Epochs()), 200)
    assert [items(loader)[0][0] for _ in range(3)] == [0, 1000, 2000]
    other = us.Loader(stream := Stream(Epochs()), 200)
    other.load_state_dict(saved(loader))
    assert plain(other.peek())[0] == items(other)[0][0] == 3000
    stream.set_epoch(7)
    assert next(iter(stream)) == 7000
    with pytest.raises(TypeError, match=r"StreamDataset\(dataset\)"):
        us.Loader(Epochs(), 2)


class Stateful:
    read = []  # noqa: RUF012

    def __init__(self, lag=0, extra=None):
        self.next, self.lag, self.extra = 0, lag, extra

    def __iter__(self):
        for n in range(self.next, 300):
            self.next = n + 1 - self.lag
            self.read.append(n)
            yield n

    def state_dict(self):
        return {"next": self.next, "extra": self.extra}

    def load_state_dict(self, state):
        self.next = state["next"]


@pytest.mark.parametrize(
    ("options", "replays"),
    [
        ({}, False),
        ({"lag": 1}, True),
        ({"extra": (1, 2)}, True),
        ({"extra": np.zeros(2)}, True),
        ({"extra": "x" * 9999}, True),
    ],
)
def test_a_sources_own_state_is_used_where_it_is_right(options, replays):
    stream = Stream(source := Stateful(**options)).shuffle(50)
    expected = list(stream)
    Stateful.read.clear()
    batches, state = resumed(lambda: stream)
    assert (flat(batches), Stateful.read.count(0), source.next) == (expected, 1 + replays, 0)
    assert len(json.dumps(state)) < 600


HUGGING_FACE = {
    "plain": (lambda d: d, True),
    "mapped": (lambda d: d.map(lambda b: {"n": b["n"] * 2}, batched=True, batch_size=7), True),
    "filtered": (lambda d: d.filter(lambda row: row["n"] % 3).with_format("numpy"), True),
    "shuffled": (lambda d: d.shuffle(seed=1, buffer_size=40), False),
}


@pytest.mark.slow
@pytest.mark.parametrize("kind", HUGGING_FACE)
def test_hugging_face_resumes_exactly_even_through_its_shuffle_buffer(kind):
    def source():
        rows = datasets.Dataset.from_dict({"n": range(300)})
        return HUGGING_FACE[kind][0](rows.to_iterable_dataset(num_shards=4))

    batches, state = resumed(lambda: Stream(source()))
    assert flat([batch["n"] for batch in batches]) == [row["n"] for row in source()]
    assert ("shard_idx" in state["stream"]) == HUGGING_FACE[kind][1]
    loader, later = us.Loader(Stream(source()), 999), source()
    later.set_epoch(1)
    assert [items(loader), items(loader)][1][0]["n"] == [row["n"] for row in later]


def test_one_hugging_face_dataset_can_be_read_twice_at_once():
    rows = datasets.Dataset.from_dict({"n": range(300)}).to_iterable_dataset(num_shards=4)
    assert sorted(row["n"] for row in Stream.mix([rows, rows])) == sorted([*range(300)] * 2)


@pytest.mark.slow
def test_a_mindspore_dataset_gives_dicts():
    def stream():
        return Stream(ds.NumpySlicesDataset({"n": np.arange(200)[:, None]}, shuffle=False))

    assert flat([batch["n"] for batch in resumed(stream)[0]]) == list(range(200))


def test_a_source_that_is_sharded_is_not_sharded_again():
    rows = datasets.Dataset.from_dict({"n": range(8)}).to_iterable_dataset(num_shards=2)
    theirs = ds.NumpySlicesDataset({"n": np.arange(8)}, num_shards=2, shard_id=0)
    for source in (split_dataset_by_node(rows, 0, 2), theirs):
        with pytest.raises(ValueError, match="already sharded"):
            us.Loader(Stream(source), 2, num_replicas=2)


class OwnIterator:
    n = 0

    def __iter__(self):
        return self

    def __next__(self):
        self.n += 1
        if self.n > 200:
            raise StopIteration
        return self.n


class Rewinding(OwnIterator):
    def __iter__(self):
        self.n = 0
        return self


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (lambda: (n for n in [1]), "only once"),
        (lambda: iter([1]), "only once"),
        (lambda: io.StringIO("a"), "only once"),
        (OwnIterator, "only once"),
        (lambda: "data.txt", "open the file"),
        (lambda: {"train": [1]}, "pick one"),
        (lambda: pd.DataFrame({"n": [1]}), r"wrap\(table\)"),
        (lambda: 3, "generator function"),
        (lambda: lambda: None, "source must return"),
    ],
)
def test_what_is_no_source(source, message):
    with pytest.raises(TypeError, match=message):
        list(Stream(source()))


def test_a_hidden_one_shot_iterator_is_noticed_in_the_second_pass():
    one, other = iter(range(5)), iter(range(5))
    for source, message in [(lambda: one, "same iterator"), (lambda: map(int, other), "used up")]:
        loader = us.Loader(Stream(source), 5)
        assert len(items(loader)) == 1
        for _ in range(2):
            with pytest.raises((TypeError, ValueError), match=message):
                items(loader)


def open_file():
    return io.BufferedReader(io.BytesIO(b"".join(b"%d\n" % n for n in range(500))))


@pytest.mark.parametrize("begin", [us.Loader.peek, lambda loader: items(loader, 3)])
@pytest.mark.parametrize("rows", [lambda: iter(range(500)), open_file])
def test_a_hidden_one_shot_iterator_loses_no_rows_to_an_unfinished_pass(begin, rows):
    hidden = rows()
    begin(loader := us.Loader(Stream(lambda: (row for row in hidden)), 5))
    for _ in range(2):
        with pytest.raises(ValueError, match="has not started again"):
            items(loader, 1)


def test_a_source_that_shuffles_by_itself_may_be_peeked_at():
    class Shuffling:
        rng, log = random.Random(0), io.StringIO()

        def __iter__(self):
            self.rows = iter(self.rng.sample(range(500), 500))
            yield from self.rows

    (loader := us.Loader(Stream(Shuffling()), 5)).peek()
    assert sorted(flat(items(loader))) == list(range(500))


def test_a_set_is_refused_for_its_order():
    with pytest.raises(TypeError, match=r"sorted\(source\)"):
        Stream({"a", "b"})


def test_an_iterator_that_rewinds_serves_one_pass_at_a_time():
    loader = us.Loader(Stream(Rewinding()), 10)
    assert items(loader) == items(loader)
    with pytest.raises(ValueError, match="another pass has restarted"):
        [loader.peek() for _ in loader]


class Example:
    def __init__(self, text, source):
        self.text, self.source = text, source


READER = Example("it counts the rows that it has given", 0)


def example(n):
    READER.source += 1
    return Example(str(n), READER)


ROWS = {
    "objects": example,
    "paths": lambda n: (Path(f"{n}.jpg"), len, example, io.StringIO),
    "queues": lambda n: deque([n]),
    "numbers": lambda n: n,
    "arrays": lambda n: {"x": np.full(3, n), "s": {"a", "b"}},
    "tensors": lambda n: (torch.tensor(n), object()),
    "odd": lambda n: {1: 2**70 + n, None: "\ud800"},
}


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
@pytest.mark.parametrize(
    "numbers",
    [[*range(3), -1, *range(4, 170)], [*range(169), -1], range(20), range(169), range(171)],
)
def test_a_source_that_has_changed_is_noticed_before_any_batch(row, numbers):
    def loader(numbers):
        stream = Stream(lambda: map(row, numbers)).shuffle(100).map(lambda _: 0)
        return us.Loader(stream, 10)

    first, same, changed = loader(range(170)), loader(range(170)), loader(numbers)
    items(first, 12)
    for one in (same, changed):
        one.load_state_dict(saved(first))
    assert len(items(same)) == 5
    with pytest.raises(ValueError, match="source gave other rows"):
        next(iter(changed))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: Stream(lambda: rng.sample(range(500), 500)),
        lambda rng: Stream(range(500)).filter(lambda _: rng.random() < 0.5),
        lambda rng: Stream(range(500)).flat_map(lambda n: [n] * rng.randrange(2)),
        lambda rng: Stream(range(500)).map(lambda n: [n] * rng.randrange(9)).windows(4),
    ],
)
def test_chance_of_its_own_is_refused_by_a_resume_and_by_several_ranks(make):
    stream = make(random.Random(0))
    assert items(us.Loader(stream, 10))
    with pytest.raises(ValueError, match="than before"):
        resumed(lambda: stream, steps=5)
    with pytest.raises(ValueError, match="than before"):
        next(iter(us.Loader(stream, 10, num_replicas=2)))


def test_a_peek_leaves_the_sources_generator_alone():
    rng = np.random.default_rng(0)
    loader = us.Loader(Stream(lambda: rng.permutation(100)), 10)
    assert plain(loader.peek()) == items(loader)[0]


def test_a_pass_that_is_cut_short_closes_the_source():
    closed = []

    def rows():
        try:
            yield from range(999)
        finally:
            closed.append(True)

    items(us.Loader(Stream.mix([Stream(rows).filter(bool).shuffle(9), rows]), 2), 2)
    assert closed == [True, True]
