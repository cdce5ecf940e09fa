import mindspore.dataset as ds
import numpy as np
import pytest
import torch
from scipy import stats

import unisample as us
from tests.reading import flat, items, plain, saved
from unisample.adapters.mindspore import as_dataset, as_source
from unisample.adapters.torch import as_dataloader

HOLDERS = {
    "columns": lambda: us.ArrayDataset(x=np.arange(4)[:, None], y=np.arange(4)),
    "rows": lambda: us.wrap([{"x": np.array([n]), "y": n} for n in range(4)]),
    "tensors": lambda: us.wrap([{"x": torch.tensor([n]), "y": n} for n in range(4)]),
}


@pytest.fixture(params=HOLDERS)
def data(request):
    return HOLDERS[request.param]()


def draw(row, rng):
    return row, int(rng.integers(2**31))


def test_transforms_run_in_order_per_row_and_per_batch(data, backend):
    mapped = (
        data.map(lambda row: row | {"y": row["y"] + 1})
        .map_batch(lambda y: y - y.min(), columns="y")
        .map(lambda value: value * 10, columns=["x", "y"])
        .map_batch(lambda batch: (batch["x"][:, 0], batch["y"]))
        .map(lambda first: -first, columns=0)
    )
    assert items(us.Loader(mapped, 2, backend=backend)) == [
        [[0, -10], [0, 10]],
        [[-20, -30], [0, 10]],
    ]
    assert plain(mapped[3]) == [-30, 0]


def test_editing_a_row_or_batch_in_place_never_changes_the_dataset(data):
    def edit(row, rng=None):
        row["x"] += 100
        del row["y"]
        return row

    before = items(data)
    for mapped in (
        data.map(edit),
        data.random_map(edit),
        data.map_batch(edit),
        data.map(dict).map(edit),
    ):
        assert items(us.Loader(mapped, 4)) == [{"x": [[100], [101], [102], [103]]}]
    assert items(data) == before


def test_what_a_transform_returns_is_copied():
    table, buffer = np.zeros((2, 1)), np.zeros(1)
    (batch,) = us.Loader(us.wrap(range(2)).map_batch(lambda _: table), 2)
    assert not np.shares_memory(batch, table)
    reused = us.wrap(range(3)).map(lambda n: np.add(n, 0.0, out=buffer))
    assert items(us.Loader(reused, 3)) == [[[0], [1], [2]]]


def test_a_transform_on_one_split_leaves_the_other_alone(data):
    train, test = data.random_split([1, 1])
    before = items(test), items(train)
    mapped = train.map(lambda y: -1, columns="y")
    assert [row["y"] for row in items(mapped)] == [-1, -1]
    assert (items(test), items(train)) == before
    assert np.array_equal(mapped.indices, train.indices)


@pytest.mark.parametrize(
    ("transform", "message"),
    [
        (lambda d: d.map("abs"), "fn must be callable"),
        (
            lambda d: d.map(abs, columns="z"),
            r"names the column 'z', but the columns are \['x', 'y'\]",
        ),
        (lambda d: d.map(len).map(abs, columns=0), "single values"),
        (lambda d: d.map_batch(lambda b: {"y": b["y"][:1]}), "column 'y'.* must return 2 rows"),
        (lambda d: d.map_batch(lambda b: None), "must return arrays or lists, got None"),
        (lambda d: d.map(lambda row: None), "returned None"),
    ],
)
def test_bad_transforms(data, transform, message):
    with pytest.raises((ValueError, TypeError), match=message):
        items(us.Loader(transform(data), 2))


def test_map_batch_on_ragged_rows():
    data = us.wrap([[1], [2, 3]]).map_batch(lambda tokens: tokens + 1, batchify="pad")
    assert items(us.Loader(data, 2)) == [[[2, 1], [3, 4]]]


def pairs(loaders, count=None):
    steps = zip(*(items(loader, count) for loader in loaders), strict=True)
    return [pair for step in steps for batch in step for pair in zip(*batch, strict=True)]


def test_draws_depend_on_position_not_on_ranks_batch_size_or_resume():
    def make(batch_size, ranks=1, **options):
        data = (us.wrap(range(9)) + range(9, 24)).random_map(draw)
        return [
            us.Loader(data, batch_size, shuffle=True, num_replicas=ranks, rank=r, **options)
            for r in range(ranks)
        ]

    reference = make(24)
    first, second = pairs(reference), pairs(reference)
    assert len({value for _, value in first + second + pairs(make(24, seed=1))}) == 72
    assert pairs(make(1)) == pairs(make(5, 3)) == first
    before, after = make(2, 2), make(3, 4, backend="jax")
    head = pairs(before, 2)
    for loader in after:
        loader.load_state_dict(saved(before[0]))
    assert [head + pairs(after), pairs(after)] == [first, second]


def test_each_place_in_the_chain_and_each_repeat_of_a_row_draws_anew():
    data = us.wrap([0]).random_map(draw).random_map(lambda row, rng: (row[1], draw(0, rng)[1]))
    assert len(set(flat(items(us.Loader(data, 2, sampler=[0] * 4))))) == 8


def test_random_maps_inside_a_concat():
    part = us.wrap(range(4)).random_map(draw)
    whole = us.wrap([0, 1, 2, 3] * 2).random_map(draw)
    assert items(us.Loader(part + part, 3, shuffle=True)) == items(
        us.Loader(whole, 3, shuffle=True)
    )


def test_chosen_columns_get_the_same_draws():
    data = us.ArrayDataset(image=range(9), mask=range(9)).random_map(
        draw, columns=["image", "mask"]
    )
    (batch,) = items(us.Loader(data, 9))
    assert batch["image"] == batch["mask"]


def test_draws_are_uniform_and_independent():
    data = us.wrap(range(20_000)).random_map(lambda _, rng: rng.integers(8, size=2, dtype="u4"))
    (drawn,) = us.Loader(data, 20_000)
    for a, b in ((drawn[:, 0], drawn[:, 1]), (drawn[1:, 0], drawn[:-1, 0])):
        assert stats.chisquare(np.bincount(a * 8 + b)).pvalue > 1e-4


def test_random_map_needs_a_loader():
    data = us.wrap(range(4)).random_map(draw)
    for use in (
        lambda: data[0],
        lambda: data[1:].map(tuple)[[0]],
        lambda: list(torch.utils.data.DataLoader(data)),
        lambda: ds.GeneratorDataset(as_source(data), ["a", "b"]),
    ):
        with pytest.raises(TypeError, match=r"as_dataloader.*as_dataset"):
            use()
    expected = items(us.Loader(data, 2))
    assert (
        items(as_dataloader(us.Loader(data, 2)))
        == items(as_dataset(us.Loader(data, 2)))
        == expected
    )
