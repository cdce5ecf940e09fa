import mindspore as ms
import mindspore.dataset as ds
import numpy as np
import pytest
from mindspore.train import Callback, Model

import unisample as us
from tests.reading import Lazy, flat, items, plain, saved
from unisample.adapters.mindspore import as_dataset, as_sampler, as_source

N, B = 22, 4
DATA = us.ArrayDataset(x=np.arange(N))


def epochs(count, start=0):
    batches = us.RandomSampler(N).batch(B)
    batches.set_epoch(start)
    return [items(batches) for _ in range(count)]


def via_loader(wrap=lambda d: d, **options):
    loader = us.Loader(DATA, B, shuffle=True, **options)
    return loader, wrap(as_dataset(loader))


def via_sampler(**options):
    sampler = us.RandomSampler(N)
    return sampler, ds.GeneratorDataset(
        as_source(DATA), ["x"], sampler=as_sampler(sampler), **options
    ).batch(B)


def via_batch_sampler():
    sampler = us.RandomSampler(N).batch(B)
    return sampler, ds.GeneratorDataset(as_source(DATA), ["x"], batch_sampler=as_sampler(sampler))


COUNTED = {
    "as_dataset": via_loader,
    "as_dataset_map": lambda: via_loader(lambda d: d.map(lambda x: x + 0, "x")),
    "as_dataset_workers": lambda: via_loader(num_workers=2, workers="threads"),
    "batch_sampler": via_batch_sampler,
}
PIPELINES = COUNTED | {
    "sampler": via_sampler,
    "sampler_threads": lambda: via_sampler(num_parallel_workers=2, python_multiprocessing=False),
}
every_pipeline = pytest.mark.parametrize("make", PIPELINES.values(), ids=PIPELINES)
counted_pipeline = pytest.mark.parametrize("make", COUNTED.values(), ids=COUNTED)


def read(iterator, count=None):
    return [row["x"] if isinstance(row, dict) else row[0] for row in items(iterator, count)]


class Echo(ms.nn.Cell):
    def construct(self, x):
        return x


class Record(Callback):
    def __init__(self, stream=None, save_at=None):
        self.epochs, self.stream, self.save_at = [], stream, save_at

    def on_train_epoch_begin(self, run_context):
        self.epochs.append([])

    def on_train_step_end(self, run_context):
        self.epochs[-1].append(plain(run_context.original_args().train_dataset_element[0]))
        if run_context.original_args().cur_step_num == self.save_at:
            self.state = saved(self.stream)
            run_context.request_stop()


def train(dataset, count, record=None, **options):
    record = record or Record()
    Model(Echo()).train(count, dataset, callbacks=[record], **options)
    return record.epochs


def one_iterator(dataset, num_epochs):
    iterator = dataset.create_tuple_iterator(num_epochs=num_epochs)
    return [read(iterator) for _ in range(3)]


def repeated(dataset):
    rows = read(dataset.repeat(3))
    return [rows[start : start + 6] for start in range(0, len(rows), 6)]


STYLES = {
    "plain_loop": lambda d: [read(d) for _ in range(3)],
    "fresh_iterator": lambda d: [read(d.create_dict_iterator(output_numpy=True)) for _ in range(3)],
    "one_iterator": lambda d: one_iterator(d, 3),
    "one_longer_iterator": lambda d: one_iterator(d, 50),
    "one_endless_iterator": lambda d: one_iterator(d, -1),
    "repeat": repeated,
    "model_train": lambda d: train(d, 3),
}


@every_pipeline
@pytest.mark.parametrize("style", STYLES)
def test_every_loop_style_gives_the_same_epochs(make, style):
    stream, dataset = make()
    assert (dataset.output_shapes(), dataset.output_types()) == ([[B]], [np.int64])
    assert dataset.get_dataset_size() == 6
    assert STYLES[style](dataset) == epochs(3)
    assert stream.epoch == 3
    assert read(dataset) == epochs(1, 3)[0]


@every_pipeline
def test_peeks_cut_passes_and_set_epoch(make):
    stream, dataset = make()
    dataset.create_tuple_iterator()
    assert read(dataset.create_dict_iterator(), 1) == epochs(1)[0][:1]
    assert read(dataset, 2) == epochs(1)[0][:2]
    assert read(dataset) == epochs(2)[1]
    iterator = dataset.create_tuple_iterator()
    for epoch in (7, 8):
        stream.set_epoch(epoch)
        assert [read(iterator)] == epochs(1, epoch)
    stream.set_epoch(2)
    with pytest.raises(ValueError, match="make a new iterator"):
        next(iterator)


@every_pipeline
def test_the_pass_after_an_endless_repeat_is_the_next_epoch(make):
    _, dataset = make()
    assert read(dataset.repeat(), 9) == (epochs(1)[0] + epochs(2)[1])[:9]
    assert read(dataset) == epochs(3)[2]


@counted_pipeline
@pytest.mark.parametrize("stop", [1, 8, 11, 12])
def test_resume_under_model_train(make, stop):
    stream, dataset = make()
    record = Record(stream, stop)
    head = train(dataset, 4, record)
    stream, dataset = make()
    stream.load_state_dict(record.state)
    tail = train(dataset, 4, initial_epoch=stream.epoch)
    assert [batch for epoch in head + tail for batch in epoch] == [b for e in epochs(4) for b in e]
    assert tail[-2:] == epochs(2, 2)


@every_pipeline
def test_initial_epoch_alone_picks_the_epoch(make):
    assert train(make()[1], 4, initial_epoch=2) == epochs(2, 2)


@every_pipeline
def test_set_init_step(make):
    stream, dataset = make()
    dataset.set_init_step(8)
    assert train(dataset, 3, initial_epoch=1) == [epochs(2)[1][2:], epochs(3)[2]]
    assert stream.epoch == 3
    dataset = make()[1].repeat(2)
    dataset.set_init_step(12 + 7)
    assert train(dataset, 2, initial_epoch=1) == [epochs(4)[3][1:]]


@every_pipeline
def test_a_finished_epoch_pinned_again_is_one_empty_pass(make):
    first, dataset = make()
    read(dataset)
    second, dataset = make()
    second.load_state_dict(saved(first))
    second.set_epoch(0)
    assert [read(dataset), read(dataset)] == [[], epochs(2)[1]]


def test_after_batch_the_count_comes_from_the_caller():
    first, dataset = via_sampler()
    read(dataset.repeat(2), 8)
    with pytest.raises(ValueError, match="consumed"):
        first.state_dict()
    second, dataset = via_sampler()
    second.load_state_dict(saved(first, consumed=N + 2 * B))
    assert train(dataset, 3) == [epochs(2)[1][2:], *epochs(2, 2)]


def test_ranks_stay_disjoint():
    shards = [us.RandomSampler(N).shard(2, rank, uneven="exact") for rank in range(2)]
    datasets = [ds.GeneratorDataset(as_source(DATA), ["x"], sampler=as_sampler(s)) for s in shards]
    for _ in range(3):
        assert sorted(flat([read(d.create_tuple_iterator()) for d in datasets])) == list(range(N))


@pytest.mark.filterwarnings("ignore:.*os.fork")
@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}]
)
@pytest.mark.parametrize("batched", [False, True])
def test_the_newer_dataloader(options, batched):
    dataloader = pytest.importorskip("mindspore.dataset.dataloader")  # MindSpore 2.7 has none
    sampler = us.RandomSampler(N)
    form = (
        {"batch_sampler": as_sampler(sampler.batch(B))}
        if batched
        else {"sampler": as_sampler(sampler), "batch_size": B}
    )
    loader = dataloader.DataLoader(range(N), collate_fn=np.array, **form, **options)
    assert len(loader) == 6
    assert [items(loader) for _ in range(3)] == epochs(3)


def test_model_train_learns_from_whole_batches():
    x = np.random.default_rng(0).normal(size=(64, 2)).astype("f4")
    loader = us.Loader(us.ArrayDataset(x=x, y=x @ np.float32([[2], [-1]])), 16, shuffle=True)
    net = ms.nn.Dense(2, 1)
    Model(net, ms.nn.MSELoss(), ms.nn.SGD(net.trainable_params(), 0.2)).train(
        10, as_dataset(loader)
    )
    np.testing.assert_allclose(net.weight.asnumpy(), [[2, -1]], atol=0.01)


@pytest.mark.parametrize(
    ("row", "names", "values"),
    [
        (3, ["data"], [3]),
        ((np.float32(0.5), True, "é"), ["column_0", "column_1", "column_2"], [0.5, True, "é"]),
        ({"x": [1, 2], "m": {"id": np.int8(3)}}, ["x", "m.id"], [[1, 2], 3]),
    ],
)
def test_as_source_takes_any_row(row, names, values):
    source = as_source([row])
    assert source.column_names == names
    assert items(ds.GeneratorDataset(source, names)) == [values]


@pytest.mark.parametrize(
    "value",
    [
        *(1, 2**63, 1.5, True, np.float16(2), np.uint8(3), "text", [1, 2]),
        *(np.arange(3, dtype=">i4"), np.arange(6.0).reshape(2, 3).T, np.array(7), np.empty((0, 2))),
    ],
    ids=lambda value: " ".join(repr(value).split()),
)
@pytest.mark.parametrize("wrap", [list, lambda rows: us.wrap(rows).map(tuple)], ids=["list", "map"])
def test_as_source_gives_a_flat_row_as_a_loader_would(value, wrap):
    dataset = wrap([(value, 0)])
    array, expected = as_source(dataset)[0][0], np.array(us.Loader(dataset, 1).peek()[0])[0, ...]
    np.testing.assert_array_equal(array, expected, strict=True)
    assert array.flags.c_contiguous
    assert not np.shares_memory(array, value)


def test_rows_handed_over_are_copies():
    x = np.zeros((2, 2))
    for dataset in (ds.GeneratorDataset(as_source(x), ["x"]), as_dataset(us.Loader(x, 1))):
        for (row,) in dataset.create_tuple_iterator(num_epochs=1, output_numpy=True):
            row[:] = 1
    assert not x.any()


def test_column_names():
    loader = us.Loader(us.ArrayDataset(x=[1], y=["a"]), 1, last_batch="pad")
    for names, expected in [
        (None, {"x": [1], "y": ["a"], "mask": [True]}),
        (["y", "x"], {"y": ["a"], "x": [1]}),
        (["data", "y", "valid"], {"data": [1], "y": ["a"], "valid": [True]}),
    ]:
        assert items(as_dataset(loader, names).create_dict_iterator(1)) == [expected]
    for names in (["p", "q"], ["y", "other", "mask"]):
        with pytest.raises(ValueError, match="column_names"):
            as_dataset(loader, names)


@pytest.mark.parametrize("column", [["a\0"], [None], [1j]])
def test_what_a_pipeline_cannot_carry_is_refused_at_once(column):
    with pytest.raises(TypeError, match="column 'c'"):
        as_dataset(us.Loader(us.ArrayDataset(c=column), 1))


def test_nothing_empty_reaches_mindspore_as_a_sampler():
    for empty in (us.SubsetSampler([]), us.RandomSampler(3).batch(4, drop_last=True)):
        with pytest.raises(ValueError, match="empty"):
            as_sampler(empty)
    dataset = as_dataset(us.Loader([], 2))
    assert (dataset.get_dataset_size(), list(dataset)) == (0, [])


def test_what_mindspore_would_get_silently_wrong_is_refused():
    source, sampler = as_source(DATA), as_sampler(us.RandomSampler(N))
    with pytest.raises(ValueError, match="Conflicting"):
        ds.GeneratorDataset(source, ["x"], sampler=sampler, num_shards=2, shard_id=0)
    for dataset in (ds.GeneratorDataset(source, ["x"], sampler=sampler), via_loader()[1]):
        with pytest.raises(ValueError, match="random_split"):
            dataset.split([0.5, 0.5])
    with pytest.raises(RuntimeError, match="out of range"):
        list(ds.GeneratorDataset(as_source([1]), ["x"], sampler=sampler))


def test_two_datasets_that_share_a_sampler_stay_aligned():
    sampler = as_sampler(us.RandomSampler(N))
    zipped = ds.zip(
        tuple(ds.GeneratorDataset(as_source(DATA), [name], sampler=sampler) for name in "xy")
    )
    for epoch in epochs(2):
        assert items(zipped) == [[row, row] for row in flat(epoch)]


def test_a_checkpoint_after_a_peek_inside_the_loop():
    loader, dataset = via_loader()
    running = iter(dataset)
    read(running, 3), read(dataset, 1)
    assert (loader.epoch, loader.state_dict()["position"]) == (0, 3 * B)


def test_an_empty_epoch_keeps_its_column_names():
    assert as_dataset(us.Loader(DATA, 99, last_batch="drop")).get_col_names() == ["x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": us.RandomSampler(N)}, "as_sampler"),
        ({"sampler": Lazy(us.RandomSampler(N))}, "as_sampler"),
        ({"batch_sampler": Lazy(us.RandomSampler(N).batch(B))}, "as_sampler"),
        ({"sampler": as_sampler(us.RandomSampler(N).batch(B))}, "batch_sampler="),
        ({"batch_sampler": as_sampler(us.RandomSampler(N))}, "batch_sampler="),
        ({"sampler": as_sampler(us.WeightedRandomSampler([1, 1]))}, "one value per row"),
    ],
)
def test_the_wrong_sampler(options, message):
    with pytest.raises((ValueError, TypeError, RuntimeError), match=message):
        list(ds.GeneratorDataset(as_source(DATA), ["x"], **options))


def test_a_wrapper_around_as_sampler_gets_each_epoch():
    wrapper, twin = Lazy(as_sampler(us.RandomSampler(N))), us.RandomSampler(N)
    dataset = ds.GeneratorDataset(as_source(np.arange(N)), ["x"], sampler=wrapper)
    for _ in range(2):
        assert flat(items(dataset)) == list(twin)


def test_a_sampler_inside_a_generator_asks_for_consumed():
    sampler = us.SequentialSampler(1000)
    items(ds.GeneratorDataset(lambda: ((np.array(index),) for index in sampler), ["x"]), 3)
    with pytest.raises(ValueError, match=r"state_dict\(consumed=n\)"):
        sampler.state_dict()


def test_a_dict_rows_columns_go_by_name_in_any_order():
    source = as_source([{"a": 1, "b": 2}, {"b": 4, "a": 3}, {"a": 5, "c": 6}])
    assert [list(map(int, source[index])) for index in range(2)] == [[1, 2], [3, 4]]
    with pytest.raises(ValueError, match="every row must have the columns"):
        source[2]
