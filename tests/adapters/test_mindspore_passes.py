"""Where the next pass starts after a MindSpore iterator stops, ends, fails or is dropped."""

import threading

import mindspore.dataset as ds
import numpy as np
import pytest

import unisample as us
from tests.adapters.test_mindspore import train
from tests.processes import children, wait_until
from tests.reading import flat, items, saved
from unisample.adapters.mindspore import as_dataset, as_sampler, as_source

N = 10
ROWS = np.arange(N * 5000)


class Numbered(us.Sampler):
    """Counts on from epoch to epoch, so that a row's value tells its epoch."""

    def __init__(self):
        super().__init__(len(ROWS), length=N)

    def order(self, epoch):
        return lambda positions: (positions + epoch * N) % len(ROWS)


def via_sampler():
    sampler = Numbered()
    return sampler, ds.GeneratorDataset(as_source(ROWS), ["x"], sampler=as_sampler(sampler))


def via_batch_sampler():
    sampler = Numbered().batch(1)
    return sampler, ds.GeneratorDataset(as_source(ROWS), ["x"], batch_sampler=as_sampler(sampler))


def via_loader():
    loader = us.Loader(ROWS, 1, sampler=Numbered())
    return loader, as_dataset(loader)


every_source = pytest.mark.parametrize("make", [via_sampler, via_batch_sampler, via_loader])


def values(iterable, count=None):
    return flat([row[0] for row in items(iterable, count)])


def epochs_in(iterable, count=None):
    return sorted({value // N for value in values(iterable, count)})


def other(rows):
    return ds.GeneratorDataset(as_source(np.arange(rows)), ["y"], shuffle=False)


def even(x):
    return x.item() % 2 == 0


REPEATING = {
    "batch_repeat": lambda d: d.batch(4).repeat(),
    "batch_repeat_9": lambda d: d.batch(4).repeat(9),
    "drop_repeat": lambda d: d.batch(4, drop_remainder=True).repeat(),
    "padded_repeat": lambda d: d.padded_batch(4).repeat(),
    "repeat_batch": lambda d: d.repeat().batch(4),
    "repeat_long_batch": lambda d: d.repeat().batch(25),
    "whole_batch_repeat": lambda d: d.batch(N).repeat(),
    "take_repeat": lambda d: d.take(3).repeat(),
    "skip_repeat": lambda d: d.skip(7).repeat(),
    "repeat_skip": lambda d: d.repeat().skip(8),
    "repeat_take": lambda d: d.repeat(9).take(12),
    "shuffle_batch_repeat": lambda d: d.shuffle(5).batch(4).repeat(),
    "nested": lambda d: d.repeat(2).batch(3).repeat(),
    "nested_take": lambda d: d.repeat(3).take(12).batch(5).repeat(),
    "zip_repeat": lambda d: ds.zip((d, other(N))).batch(4).repeat(),
}


@every_source
@pytest.mark.parametrize("pipeline", REPEATING)
def test_new_iterators_skip_no_epoch_and_repeat_none(make, pipeline):
    dataset = REPEATING[pipeline](make()[1])
    seen = [epoch for count in (2, 3, 4, 7, 6, 2) for epoch in epochs_in(dataset, count)]
    assert seen == list(range(len(seen)))


@every_source
@pytest.mark.parametrize("one_iterator", [False, True])
@pytest.mark.parametrize(
    ("pipeline", "each"),
    [
        (lambda d: d.repeat(3).take(12), 2),
        (lambda d: d.repeat(3).batch(16, drop_remainder=True), 2),
        (lambda d: d.repeat(3).take(12).repeat(2), 4),
        (lambda d: d.filter(even).repeat(2), 2),
        (lambda d: d.repeat(2).shuffle(15), 2),
        (lambda d: ds.zip((d, other(4))).repeat(2), 2),
        (lambda d: ds.zip((d.repeat(4), other(12))), 2),
        (lambda d: ds.zip((d.repeat(4), other(20))), 2),
        (lambda d: ds.zip((d.repeat(2), other(50))), 2),
        (lambda d: ds.zip((d.repeat(4), other(12))).batch(5), 2),
        (lambda d: ds.zip((d.batch(4).repeat(4), other(4))), 2),
    ],
)
def test_whole_passes_follow_each_other(make, one_iterator, pipeline, each):
    stream, source = make()
    dataset = pipeline(source)
    iterable = dataset.create_tuple_iterator() if one_iterator else dataset
    for first in range(0, 3 * each, each):
        assert epochs_in(iterable) == list(range(first, first + each))
        assert stream.epoch == first + each


def test_a_zip_that_ends_elsewhere_than_its_sizes_say_is_refused():
    rows = [12]
    varying = ds.GeneratorDataset(lambda: ((np.array(n),) for n in range(rows[0])), ["y"])
    dataset = ds.zip((via_sampler()[1].repeat(4), varying))
    iterator = dataset.create_tuple_iterator()
    rows[0] = 25
    assert epochs_in(iterator) == [0, 1, 2]
    with pytest.raises(ValueError, match=r"epoch 3 is due.* new iterator"):
        items(iterator, 1)
    assert epochs_in(dataset, 2) == [3]


def test_the_loader_itself_goes_on_after_a_repeating_pipeline():
    loader, dataset = via_loader()
    assert epochs_in(dataset.batch(4).repeat(), 4) == [0, 1]
    assert flat(items(loader, 1)) == [2 * N]


def test_chunks_of_unknown_size_are_counted_as_they_are_read():
    class Reader:
        def chunk_count(self):
            return 2

        def read_chunk(self, index):
            return list(range(5))

    loader = us.Loader(us.ChunkDataset(Reader(), 1))
    items(as_dataset(loader).batch(4).repeat(), 7)
    items(loader)
    assert loader.epoch == 4


@pytest.mark.parametrize(("size", "firsts"), [(4, [0, 0, 1]), (N, [0, 1, 2]), (25, [0, 3, 6])])
def test_a_peek_is_free_unless_it_ends_an_epoch(size, firsts):
    dataset = via_sampler()[1].repeat().batch(size)
    assert [epochs_in(dataset, 1)[0] for _ in firsts] == firsts


@every_source
@pytest.mark.parametrize(
    "pipeline",
    [
        lambda d: d.filter(even).repeat(),
        lambda d: d.repeat(5).filter(even),
        lambda d: d.repeat(2).filter(even).take(3),
        lambda d: d.repeat().shuffle(8),
        lambda d: d.batch(lambda _: 2).repeat(),
        lambda d: ds.zip((d, other(4))).repeat(),
    ],
)
def test_an_unknown_count_of_epochs_is_refused(make, pipeline):
    stream, source = make()
    dataset = pipeline(source)
    assert epochs_in(dataset, 1) == [0]  # a peek needs no count
    items(dataset, 6)
    with pytest.raises(ValueError, match=r"from epoch 0 to .* set_epoch"):
        items(dataset, 1)
    stream.set_epoch(4)
    assert epochs_in(dataset, 1) == [4]


def test_a_shuffle_buffer_inside_one_epoch_leaves_no_doubt():
    dataset = via_sampler()[1].repeat().shuffle(4)
    assert [epochs_in(dataset, count) for count in (7, 13, 2)] == [[0], [1, 2], [3]]


class FailsOnce:
    def __init__(self, row):
        self.row = row

    def __len__(self):
        return 400

    def __getitem__(self, index):
        if index == self.row:
            self.row = None
            raise OSError("the disk is busy")
        return index


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "threads"}])
@pytest.mark.parametrize("row", [4, 9, 300, 399])
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_new_iterator_goes_on_after_a_failed_read(options, row, repeats):
    loader = us.Loader(FailsOnce(row), 4, **options)
    dataset, seen = as_dataset(loader).repeat(repeats), []
    iterator = iter(dataset)
    with pytest.raises(RuntimeError, match="the disk is busy"):
        seen.extend(value for batch in iterator for value in flat(items(batch)))
    assert len(seen) <= row
    assert (loader.epoch, loader.state_dict()["position"]) == (0, len(seen))
    assert seen + values(dataset) == list(range(400)) * repeats


def until_failure(dataset, count):
    """The values of `count` rows, after which the pipeline fails, once."""
    go, left = threading.Event(), [count]

    def fail_once(x):
        left[0] -= 1
        if left[0] == -1:
            assert go.wait(60)
            raise OSError("the disk is busy")
        return x

    iterator = iter(dataset.map(fail_once, dataset.get_col_names()[0], num_parallel_workers=1))
    seen = values(iterator, count)
    go.set()
    with pytest.raises(RuntimeError, match="the disk is busy"):
        next(iterator)
    return seen


@every_source
@pytest.mark.parametrize(
    ("pipeline", "count"),
    [
        (lambda d: d.batch(4), 1),
        (lambda d: d.batch(2).batch(2), 2),
        (lambda d: d.batch(4).repeat(3), 3),
        (lambda d: d.batch(4).repeat(3), 4),
        (lambda d: d.repeat().batch(4), 6),
    ],
)
def test_a_new_iterator_goes_on_after_a_failure_behind_batch(make, pipeline, count):
    dataset = pipeline(make()[1])
    seen = until_failure(dataset, count)
    seen += values(dataset, 2)
    assert seen == list(range(len(seen)))


@pytest.mark.parametrize(
    "pipeline", [lambda d: d.shuffle(3), lambda d: d.filter(even), lambda d: d.skip(1)]
)
def test_a_failure_at_an_unknown_place_is_refused(pipeline):
    sampler, source = via_sampler()
    until_failure(pipeline(source), 2)
    with pytest.raises(ValueError, match=r"an error ended the last pass.* set_epoch"):
        items(source, 1)
    sampler.load_state_dict(saved(sampler, consumed=3))
    assert values(source) == list(range(3, N))


@every_source
@pytest.mark.parametrize("size", [None, 2])
def test_a_failure_does_not_shift_the_pairs_of_a_zip(make, size):
    stream, source = make()
    dataset = ds.zip((source, other(N)))
    dataset = dataset.batch(size) if size else dataset
    until_failure(dataset, 3)
    with pytest.raises(ValueError, match=r"pair other rows.* set_epoch\(1\)"):
        items(dataset, 1)
    stream.set_epoch(1)
    assert values(dataset) == list(range(N, 2 * N))


@every_source
@pytest.mark.parametrize(
    ("pipeline", "each"),
    [
        (lambda d: d.repeat(3), 3),
        (lambda d: d.filter(even).repeat(2), 2),
        (lambda d: d.repeat(3).take(12), 2),
    ],
)
def test_initial_epoch_counts_the_repetitions_before_it(make, pipeline, each):
    passes = train(pipeline(make()[1]), 4, initial_epoch=2)
    assert [sorted({value // N for value in flat(one)}) for one in passes] == [
        list(range(first, first + each)) for first in (2 * each, 3 * each)
    ]


def test_a_failure_after_one_batch_is_not_a_peek():
    dataset = via_loader()[1]
    assert until_failure(dataset, 1) == [0]
    assert values(dataset) == list(range(1, N))


def test_the_state_describes_the_open_loop():
    loader, dataset = via_loader()
    for step, _ in enumerate(dataset, 1):
        if step in (2, 5):
            items(dataset if step == 2 else loader)
        if step < N:
            assert (saved(loader)["epoch"], saved(loader)["position"]) == (0, step)


@pytest.mark.parametrize("leave", [items, lambda iterator: iterator.stop(), None])
def test_an_iterator_that_is_over_is_no_open_loop(leave):
    loader, dataset = via_loader()
    iterator = dataset.create_tuple_iterator()
    items(iterator, 3)
    if leave is None:
        del iterator
    else:
        leave(iterator)
    items(loader, 2)
    assert (saved(loader)["epoch"], saved(loader)["position"]) == (1, 2)


@pytest.mark.filterwarnings("ignore:.*os.fork")
@pytest.mark.parametrize("workers", ["threads", "fork"])
@pytest.mark.parametrize("stop", [False, True])
def test_an_abandoned_iterator_ends_the_workers(workers, stop):
    def running():
        threads = {t for t in threading.enumerate() if type(t) is threading.Thread}
        return threads if workers == "threads" else children()

    before = running()
    iterator = iter(as_dataset(us.Loader(range(10_000), 2, num_workers=2, workers=workers)))
    items(iterator, 3)
    started = running() - before
    assert started
    if stop:
        iterator.stop()
    else:
        del iterator
    assert wait_until(lambda: not started & running())


def test_a_device_queue_uses_up_all_its_epochs():
    loader, dataset = via_loader()
    queue = dataset.repeat(2).device_que()
    queue.send(3)
    state = saved(loader, consumed=2 * N + 5)
    queue.release()
    assert (state["epoch"], state["position"]) == (2, 5)
    assert flat(items(loader, 1)) == [6 * N]
