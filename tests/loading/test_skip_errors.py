"""Which failures `skip_errors` leaves out, and what it tells of them."""

import errno
import gc
import io
import os
import threading
import traceback
import weakref
from collections import Counter
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
import pytest
from PIL import Image

import unisample as us
from tests.bad_rows import Own, check, check_all, failing, files, skipped
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items, real_rows

BAD = (1, 4, 5, 6, 7, 9, 10)


class Items:
    def __len__(self):
        return 14

    def __getitem__(self, index):
        return check(BAD, index)


class BatchedItems(Items):
    def __getitems__(self, indices):
        return [self[index] for index in indices]


class Get(us.RandomAccessDataset):
    def available_size(self):
        return 14

    def get(self, index):
        return check(BAD, index)


class GetBatch(Get):
    def get_batch(self, indices):
        return check_all(BAD, indices)


DATASETS = {
    "__getitem__": Items,
    "__getitems__": BatchedItems,
    "get": Get,
    "get_batch": GetBatch,
    "source": lambda: files(14, *BAD),
    "map": lambda: failing(14, *BAD),
    "random_map": lambda: us.wrap(range(14)).random_map(lambda row, rng: check(BAD, row)),
    "own": lambda: us.wrap(np.arange(14)).map(Own(*BAD)),
    "map_batch": lambda: us.wrap(np.arange(14)).map_batch(partial(check_all, BAD)),
    "concat": lambda: failing(5, *BAD) + GetBatch()[5:],
    "several": lambda: files(14, 1, 4, 10).map_batch(partial(check_all, [5, 9])).map(Own(6, 7)),
}


@pytest.mark.parametrize("make", DATASETS.values(), ids=DATASETS)
@pytest.mark.parametrize("shuffle", [False, True])
def test_only_the_bad_rows_are_left_out(make, shuffle):
    planned = items(us.Loader(range(14), 4, shuffle=shuffle))
    loader = us.Loader(make(), 4, shuffle=shuffle, skip_errors=len(BAD))
    good = [[row for row in batch if row not in BAD] for batch in planned]
    assert items(loader) == list(filter(None, good))
    assert skipped(loader) == [row for row in flat(planned) if row in BAD]
    assert [str(row.error) for row in loader.skipped] == [f"bad row {n}" for n in skipped(loader)]


def test_index_is_in_the_loaders_dataset_and_where_is_the_file():
    part, _ = files(20, *range(0, 20, 3)).random_split([3, 1], seed=1)
    loader = us.Loader(part, 4, sampler=[*range(15), *range(15)], skip_errors=99)
    items(loader)
    expected = [(n, f"{row}.jpg") for n, row in enumerate(part.indices) if not row % 3]
    assert [(row.index, row.where) for row in loader.skipped] == expected * 2


@pytest.mark.parametrize("last_batch", ["short", "pad"])
def test_rows_keep_their_draws_and_a_repeat_fails_by_its_own(last_batch):
    def run(function, **options):
        data = (us.wrap([0]) + us.wrap([1])).random_map(lambda _, rng: rng.integers(100))
        data = data.map(function).random_map(lambda row, rng: row * 1000 + rng.integers(1000))
        loader = us.Loader(data, 8, sampler=[0, 1] * 20, last_batch=last_batch, **options)
        return real_rows([items(loader)], last_batch == "pad")

    kept = [row for row in run(int) if row // 1000 >= 40]
    assert 10 < len(kept) < 40
    assert run(partial(check, range(40)), skip_errors=40) == kept


class Unpicklable(Exception):
    def __init__(self, name, lock):
        super().__init__(name)
        self.lock = lock


class Hopeless(Exception):
    def __reduce_ex__(self, protocol):
        raise TypeError("never")

    __reduce__ = __reduce_ex__


def awkward(row):
    if row in (2, 4, 5):
        raise Unpicklable(f"row {row}", threading.Lock())
    if row == 7:
        raise Hopeless("row 7")
    return row


@pytest.fixture(
    params=[
        "threads",
        "fork",
        "thread pool",
        "process pool",
        pytest.param("spawn", marks=pytest.mark.slow),
    ]
)
def workers(request):
    if "pool" not in request.param:
        yield {"num_workers": 2, "workers": request.param}
    elif request.param == "thread pool":
        with ThreadPoolExecutor(2) as executor:
            yield {"executor": executor}
    else:
        with ProcessPoolExecutor(2, get_context("fork")) as executor:
            yield {"executor": executor}


def test_on_any_worker_with_any_exception(workers):
    data = files(10).map(awkward)
    for last_batch in ("short", "pad"):
        options = {"last_batch": last_batch, "skip_errors": 4}
        with us.Loader(data, 2, **options, **workers) as loader:
            assert items(loader) == items(us.Loader(data, 2, **options))
        assert [row.where for row in loader.skipped] == ["2.jpg", "4.jpg", "5.jpg", "7.jpg"]
        assert type(loader.skipped[0].error) is Unpicklable
        for row in loader.skipped:
            text = "".join(traceback.format_exception(row.error))
            assert all(part in text for part in (f"row {row.index}\n", row.where, "in awkward"))


def test_one_exception_object_for_many_rows():
    error = ValueError("always the same")

    def odd_fails(row):
        if row % 2:
            raise error
        return row

    loader = us.Loader(
        files(40).map(odd_fails), 4, num_workers=3, workers="threads", skip_errors=20
    )
    for _ in range(2):
        assert flat(items(loader)) == list(range(0, 40, 2))
        assert [row.where for row in loader.skipped] == [f"{n}.jpg" for n in range(1, 40, 2)]


def test_a_row_that_fails_only_once_is_still_listed():
    bad = [2]
    data = us.wrap(range(4)).map(lambda row: check([bad.pop()] if row in bad else [], row))
    loader = us.Loader(data, 4, skip_errors=1)
    assert (items(loader), skipped(loader)) == ([[0, 1, 3]], [2])


def test_stop_iteration_and_a_lazy_image_are_a_rows_fault():
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype="u1")
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    whole = file.getvalue()
    data = us.wrap([[whole], [whole[:999]], [], [whole]])
    loader = us.Loader(
        data.map(lambda row: Image.open(io.BytesIO(next(iter(row))))), 4, skip_errors=2
    )
    assert [batch.shape for batch in loader] == [(2, 32, 32, 3)]
    assert skipped(loader) == [1, 2]


@pytest.mark.slow
def test_hugging_face_images():
    datasets = pytest.importorskip("datasets")
    Image.new("L", (2, 2)).save(file := io.BytesIO(), "PNG")
    images = [{"bytes": b"junk" if n == 3 else file.getvalue(), "path": None} for n in range(6)]
    data = datasets.Dataset.from_dict({"id": range(6), "image": images})
    loader = us.Loader(data.cast_column("image", datasets.Image()), 6, skip_errors=1)
    assert [batch["id"].tolist() for batch in loader] == [[0, 1, 2, 4, 5]]
    assert skipped(loader) == [3]


def test_the_next_failure_is_an_error_that_says_so_each_time():
    loader, got = us.Loader(files(10, 1, 4, 7), 2, skip_errors=2), []
    for _ in range(2):
        with pytest.raises(ValueError, match=r"(?s)bad row 7.*7\.jpg.*skip_errors=2 is used up"):
            got.extend(loader)
        assert (flat(items(got)), skipped(loader)) == ([0, 2, 3, 5], [1, 4])


@pytest.mark.parametrize(
    "error",
    [
        KeyboardInterrupt(),
        MemoryError(),
        ModuleNotFoundError(),
        TimeoutError(),
        OSError(errno.EMFILE, ""),
    ],
    ids=repr,
)
@pytest.mark.parametrize("method", ["map", "map_batch"])
def test_what_is_no_rows_fault_is_raised(error, method):
    def fail(_):
        raise error

    with pytest.raises(type(error)):
        items(us.Loader(getattr(us.wrap(range(4)), method)(fail), 2, skip_errors=9))


def test_faults_of_a_whole_batch_are_raised():
    ragged = us.wrap([1, 2]).map(np.ones)
    for data in (ragged, ragged.map_batch(abs)):
        with pytest.raises(ValueError, match="shapes"):
            items(us.Loader(data, 2, skip_errors=9))
    for function in (partial(check_all, [1]), Own(1)):
        with pytest.raises(ValueError, match="bad row 1"):
            items(us.Loader(failing(4, 0), 4, skip_errors=9).map(function))
    too_many = us.wrap(range(4)).map_batch(lambda rows: check([4], len(rows)) * rows)
    with pytest.raises(ValueError, match="fail together, but none alone"):
        items(us.Loader(too_many, 4, skip_errors=9))


def test_a_dead_worker_is_raised():
    data = us.wrap(range(4)).map(os._exit)
    with pytest.raises(BrokenExecutor):
        items(us.Loader(data, 2, num_workers=1, workers="fork", skip_errors=9))


@pytest.mark.parametrize(("bad", "most"), [([], 1), ([70], 2), (range(64, 128, 2), 10)])
def test_how_often_rows_are_read(bad, most):
    reads = Counter()
    data = us.wrap(range(192)).map(lambda row: reads.update([row]) or row).map(partial(check, bad))
    items(us.Loader(data, 64, skip_errors=99))
    assert {reads[row] for row in (*range(64), *range(128, 192))} == {1}
    assert max(reads.values()) <= most


@pytest.mark.parametrize("options", [{}, {"num_workers": 1, "workers": "threads"}])
def test_kept_errors_keep_no_batch(options):
    seen = []

    def fragile(row):
        seen.append(weakref.ref(row.base))
        try:
            return row if row[0] % 3 else row.no_such_attribute
        except AttributeError as error:
            raise ValueError("wrapped") from error

    loader = us.Loader(us.wrap(np.arange(8)[:, None]).map(fragile), 4, skip_errors=9, **options)
    items(loader)
    gc.collect()
    assert [type(row.error.__cause__) for row in loader.skipped] == [AttributeError] * 3
    assert all(batch() is None for batch in seen)


def test_an_exception_that_the_caller_is_handling_keeps_its_traceback():
    try:
        raise KeyError("outer")
    except KeyError as outer:
        items(us.Loader(failing(2, 1), 2, skip_errors=1))
        kept = outer.__traceback__
    assert kept is not None


@pytest.mark.parametrize("reader", [SizedNumbers, Numbers])
@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "fork"}])
def test_chunks_rows_are_transformed_once_and_named(reader, options):
    def edit(row):
        row += 100
        check([101, 105], row[0])
        return row

    chunks = reader([3, 4, 2], form=lambda rows: np.array(rows)[:, None])
    data = us.ChunkDataset(chunks, 4, seed=2, cross_chunk_shuffle_count=1)
    loader = us.Loader(data.map(edit), skip_errors=2, **options)
    assert flat(items(loader)) == [row + 100 for row in flat(items(data)) if row not in (1, 5)]
    indices = (1, 5) if reader is SizedNumbers else (None, None)
    assert {(row.index, row.where) for row in loader.skipped} == set(
        zip(indices, ["chunk 0", "chunk 1"], strict=True)
    )


def test_a_chunk_that_cannot_be_read_is_raised():
    data = us.ChunkDataset(SizedNumbers([2, 2], broken=[1]), 2).map(abs)
    with pytest.raises(OSError, match="reading chunk 1"):
        items(us.Loader(data, skip_errors=9))


def test_it_is_a_default_of_get_data_and_is_checked():
    assert items(Get(batch_size=4, skip_errors=1)[:4].get_data()) == [[0, 2, 3]]
    for value, kind in ((-1, ValueError), (True, TypeError), (0.5, TypeError)):
        with pytest.raises(kind, match="skip_errors"):
            us.Loader(range(4), 2, skip_errors=value)
