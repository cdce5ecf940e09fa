"""An error names the file that its row came from."""

import traceback
from functools import partial

import pytest
from torch.utils.data import ConcatDataset, Subset

import unisample as us
from tests.bad_rows import Own, check, check_all, files
from tests.chunks import Numbers, SizedNumbers
from tests.reading import items

FAULTS = {
    "source": lambda: files(10, 7),
    "map": lambda: files(10).map(partial(check, [7])),
    "own": lambda: files(10).map(abs).map(Own(7)),
    "map_batch": lambda: files(10).map_batch(partial(check_all, [7])),
}
VIEWS = {
    "whole": lambda data: data,
    "slice": lambda data: data[::-1][1:],
    "split": lambda data: us.wrap([]).concat(*data.random_split([1, 1], seed=3)),
    "concat": lambda data: files(3) + data[4:],
    "Subset": lambda data: Subset(Subset(data, [9, 7, 1]), [-1, 1]),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_through_views_in_a_loader_and_by_index(fault, view):
    data = us.wrap(view(fault()))
    for read in (lambda: list(data), lambda: items(us.Loader(data, 4, shuffle=True))):
        with pytest.raises(ValueError, match=r"bad row 7\n.*from .*7\.jpg") as caught:
            read()
        assert "7.jpg" in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
@pytest.mark.parametrize("function", [partial(check, [7]), Own(7)])
def test_a_transform_on_top_of_a_view(view, function):
    data = us.wrap(view(files(10))).map(function)
    for read in (lambda: list(data), lambda: items(us.Loader(data, 4))):
        with pytest.raises(ValueError, match=r"row at index \d+, from 7\.jpg$"):
            read()


def test_from_a_worker_and_from_a_loaders_own_map():
    with pytest.raises(ValueError, match=r"index 7, from 7\.jpg$"):
        items(us.Loader(files(10, 7), 4, num_workers=1, workers="fork"))
    with pytest.raises(ValueError, match=r"index 7, from 7\.jpg$"):
        items(us.Loader(files(10), 4).map(Own(7)))


def test_a_dataset_that_indexes_ours_passes_the_file_on():
    loader = us.Loader(ConcatDataset([[0, 0], files(4, 1)]), 3, skip_errors=1)
    items(loader)
    assert [(row.index, row.where) for row in loader.skipped] == [(3, "1.jpg")]


@pytest.mark.parametrize("options", [None, {}, {"num_workers": 1, "workers": "fork"}])
@pytest.mark.parametrize(
    ("reader", "where"), [(SizedNumbers, "chunk 1$"), (Numbers, "chunk 0 or chunk 1$")]
)
def test_a_chunks_row(reader, where, options):
    data = us.ChunkDataset(reader([3, 3, 3]), 2, shuffle=False, cross_chunk_shuffle_count=2)
    data = data.map(partial(check, [4]))
    with pytest.raises(ValueError, match=f"from {where}"):
        items(data if options is None else us.Loader(data, **options))
