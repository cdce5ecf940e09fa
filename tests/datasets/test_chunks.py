import gc
import json
import pickle
import random
import threading
import time
import tracemalloc
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.processes import wait_until
from tests.reading import flat, items, one_state, plain, real_rows, saved
from unisample.adapters.jax import batches
from unisample.adapters.mindspore import as_dataset
from unisample.adapters.torch import as_dataloader
from unisample.datasets.chunks import budget
from unisample.workers.prefetch import Prefetcher

CASES = json.loads((Path(__file__).parents[1] / "data/libtorch_chunks.json").read_text())["cases"]
SIZES = [3, 5, 0, 2, 9, 4]
either_reader = pytest.mark.parametrize("reader", [Numbers, SizedNumbers])


def fail_on_5(rows):
    if 5 in rows:
        raise OSError("policy failed")


POLICIES = {
    "reverse": list.reverse,
    "keep_even": lambda rows: [row for row in rows if row % 2 == 0],
    "drop_all": list.clear,
    "append_minus_one": lambda rows: rows.append(-1),
    "sort_mod3": lambda rows: sorted(rows, key=lambda row: row % 3),
    "throw_on_5": fail_on_5,
}


def from_config(config, calls, reader):
    options = {
        key: config[key] for key in ("cache_size", "cross_chunk_shuffle_count") if key in config
    }
    if (shard := config.get("chunk_sampler", {})).get("kind") == "dseq":
        arguments = shard["num_replicas"], shard["rank"], shard["allow_duplicates"]
        options["chunk_sampler"] = lambda size: us.DistributedSequentialSampler(size, *arguments)
    if policy := POLICIES.get(config.get("policy")):
        options["preprocessing_policy"] = lambda rows: calls.append(len(rows)) or policy(rows)
    chunks = reader(config["chunk_sizes"], config.get("throw_on", ()))
    return us.ChunkDataset(chunks, config["batch_size"], shuffle=False, **options)


def outcome(data, *size):
    try:
        return plain(data.get_batch(*size))
    except OSError as error:
        return {"error": "worker", "cause": str(error)}
    except ValueError as error:
        return {"error": "not_reset" if "reset()" in str(error) else "batch_size_mismatch"}


def drain(data):
    return list(iter(lambda: outcome(data), None))


@either_reader
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_libtorch_case(case, reader):
    calls, resumed = [], False
    data = from_config(case["config"], calls, reader)
    for operation, argument, expected in case["steps"]:
        if operation == "new":
            data, resumed = from_config(case["config"], calls, reader), True
        elif operation == "save":
            archive = json.loads(json.dumps(data.save()))
        elif operation == "load":
            data.load(archive)
        elif operation == "reset":
            data.reset()
        elif operation == "get_batch":
            assert outcome(data, argument) == expected
        elif operation == "drain":  # an end-of-epoch checkpoint resumes with the next epoch
            whole = case["steps"][1][2] if resumed and data.epoch else expected
            assert drain(data) == whole
        elif operation == "reader_resets":  # libtorch forgets the reader's reset after a load
            assert data.reader.resets == expected + resumed
        elif operation != "settle" and reader is Numbers:  # with sizes, empty chunks are not read
            found = {"size": data.size(), "reads": data.reader.reads, "policy_calls": calls}
            assert found[operation] == expected


def test_two_levels_of_shuffle():
    data = us.ChunkDataset(Numbers([3, 5, 2, 4]), 14, cross_chunk_shuffle_count=2)
    chunk_of, orders = np.repeat(range(4), [3, 5, 2, 4]), []
    for _ in range(6):
        data.reader.reads.clear()
        (rows,) = items(data)
        first = sum(data.reader.sizes[chunk] for chunk in data.reader.reads[:2])
        assert sorted(rows) == list(range(14))
        assert set(chunk_of[rows[:first]]) == set(data.reader.reads[:2])
        orders.append((tuple(data.reader.reads), tuple(rows)))
    assert len({chunks for chunks, _ in orders}) > 2
    assert len({rows for _, rows in orders}) == 6


@pytest.mark.parametrize("options", [{}, {"example_sampler": us.RandomSampler}])
def test_each_group_and_epoch_has_its_own_row_order(options):
    data = us.ChunkDataset(Numbers([20] * 3), 20, chunk_sampler=us.SequentialSampler, **options)
    assert len({tuple(batch % 20) for _ in range(2) for batch in data}) == 6


def test_one_order_for_any_preloaders_cache_reader_or_interface():
    class Slow(SizedNumbers):
        def read_chunk(self, index):
            time.sleep(random.random() / 500)
            return super().read_chunk(index)

    expected = items(us.ChunkDataset(Numbers(SIZES * 4), 4))
    for preloaders, cache in [(2, 4), (4, 4), (7, 999)]:
        data = us.ChunkDataset(Slow(SIZES * 4), 4, preloader_count=preloaders, cache_size=cache)
        assert items(us.Loader(data)) == expected
        data.reset()
        assert drain(data) == expected


FORMS = {
    "dict": (lambda r: {"n": np.array(r, int), "s": [f"s{n}" for n in r]}, "n"),
    "tuple": (lambda r: (np.array(r, int), np.array([f"s{n}" for n in r])), 0),
    "rows": (lambda r: [{"n": n, "s": f"s{n}"} for n in r], "n"),
    "frame": (lambda r: pd.DataFrame({"n": r, "s": [f"s{n}" for n in r]}), "n"),
}


@pytest.mark.parametrize("form", FORMS)
def test_columns_or_rows_on_every_backend(form, backend):
    make, key = FORMS[form]
    data = us.ChunkDataset(Numbers(SIZES, form=make), 4, cross_chunk_shuffle_count=2)
    got = list(us.Loader(data, backend=backend))
    assert all(type(batch[key]).__module__.startswith(backend) for batch in got)
    expected = items(us.ChunkDataset(Numbers(SIZES), 4, cross_chunk_shuffle_count=2))
    assert [plain(batch[key]) for batch in got] == expected
    assert flat([plain(batch[1 if key == 0 else "s"]) for batch in got]) == [
        f"s{n}" for n in flat(expected)
    ]


def test_the_readers_memory_is_neither_edited_nor_trusted():
    buffer = np.zeros(3, int)
    data = us.ChunkDataset(
        Numbers([3] * 4, form=lambda r: np.add(r, 0, out=buffer)), 2, cross_chunk_shuffle_count=2
    )
    assert sorted(flat(items(data))) == list(range(12))
    rows = [[1], [2]]
    edit = us.ChunkDataset(
        Numbers([2], form=lambda _: rows),
        2,
        preprocessing_policy=lambda g: g[0].insert(0, g[0].pop() + 5),
    )
    assert (sorted(flat(items(edit))), rows) == ([2, 6], [[1], [2]])


@either_reader
@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
@pytest.mark.parametrize(("batch_size", "group"), [(1, 1), (4, 2), (5, 1), (23, 9)])
def test_resume_at_every_batch_reads_only_what_it_needs(reader, last_batch, batch_size, group):
    def make():
        data = us.ChunkDataset(reader(SIZES), batch_size, cross_chunk_shuffle_count=group)
        return us.Loader(data, last_batch=last_batch)

    unbroken = make()
    first, second = items(unbroken), items(unbroken)
    chunk_of = np.repeat(range(6), SIZES)
    for stop in range(len(first) + 1):
        before, after = make(), make()
        head = items(before, stop)
        assert before.epoch == (stop == len(first))
        after.load_state_dict(saved(before))
        after.set_epoch(0)
        rest = items(after)
        if group == 1 and last_batch == "short":
            assert set(after.dataset.reader.reads) - {2} == set(chunk_of[flat(rest)])
        assert [head + rest, items(after)] == [first, second]


@either_reader
def test_save_and_load_lose_nothing_and_repeat_nothing(reader):
    data = us.ChunkDataset(reader([10] * 6), 5)
    data.chunk_sampler().set_epoch(3)
    data.reset()
    head = [outcome(data), outcome(data), outcome(data)]
    archive, rest = data.save(), drain(data)
    for target in (data, us.ChunkDataset(reader([10] * 6), 5, preloader_count=3)):
        target.reset()
        target.load(archive)
        assert outcome(target) == {"error": "not_reset"}
        target.reset()
        assert (target.epoch, drain(target)) == (3, rest)
        target.reset()
        assert sorted(flat(drain(target))) == sorted(flat(head + rest)) == list(range(60))


def test_resume_through_a_policy_that_changes_row_counts():
    def make(size):
        return us.ChunkDataset(
            SizedNumbers(SIZES), size, preprocessing_policy=POLICIES["keep_even"]
        )

    first, second = make(2), make(5)
    head = items(first, 3)
    second.load_state_dict(saved(first))
    assert flat(head + items(second)) == flat(items(make(99)))


@either_reader
def test_get_batch_moves_on_after_an_error_and_keeps_the_rows_after_it(reader):
    data = us.ChunkDataset(reader([3, 3, 5], broken=[1]), 2, shuffle=False, cache_size=2)
    data.reset()
    error = {"error": "worker", "cause": "bad chunk 1"}
    assert [outcome(data) for _ in range(4)] == [[0, 1], [2], error, [6, 7]]
    other = us.ChunkDataset(reader([3, 3, 5]), 2, shuffle=False)
    other.load(data.save())
    assert drain(data) == items(other) == [[8, 9], [10]]
    assert data.epoch == 1


@either_reader
@pytest.mark.parametrize(
    "options", [{}, {"last_batch": "pad"}, {"num_workers": 2, "workers": "threads"}]
)
@pytest.mark.parametrize("broken", [0, 1, 2])
def test_a_loader_stops_at_an_error_and_its_resume_retries(reader, options, broken):
    data = us.ChunkDataset(reader([5, 5, 5], broken=[broken]), 4, shuffle=False, preloader_count=3)
    loader, got, padded = us.Loader(data, **options), [], "last_batch" in options
    with pytest.raises(OSError, match=f"unisample was reading chunk {broken}"):
        got.extend(loader)
    assert len(real_rows([plain(got)], padded)) == 5 * broken - (broken if padded else 0)
    data.reader.broken.clear()
    loader.load_state_dict(saved(loader))
    assert real_rows([plain(got) + items(loader)], padded) == list(range(15))


def ranks_of(sizes, batch_size, ranks, state=None, group=1, reader=SizedNumbers, **options):
    made = []
    for rank in range(ranks):
        data = us.ChunkDataset(reader(sizes), batch_size, cross_chunk_shuffle_count=group)
        made.append(us.Loader(data, num_replicas=ranks, rank=rank, **options))
        if state:
            made[-1].load_state_dict(state)
    return made


@pytest.mark.parametrize("last_batch", ["short", "drop", "pad"])
@pytest.mark.parametrize("sizes", [[8], [9], [13], SIZES, [0, 4, 0]])
@pytest.mark.parametrize(("batch_size", "ranks"), [(2, 2), (3, 2), (2, 4), (4, 3)])
def test_ranks_get_each_row_once_in_equal_steps_and_resume_exactly(
    sizes, batch_size, ranks, last_batch
):
    loaders = ranks_of(sizes, batch_size, ranks, last_batch=last_batch)
    (length,) = set(map(len, loaders))
    unbroken = [items(loader) for loader in loaders]
    rows, step = real_rows(unbroken, last_batch == "pad"), batch_size * ranks
    assert (
        len(rows)
        == len(set(rows))
        == (sum(sizes) // step * step if last_batch == "drop" else sum(sizes))
    )
    shapes = {len(one[0] if last_batch == "pad" else one) for rank in unbroken for one in rank}
    assert shapes <= (set(range(1, batch_size + 1)) if last_batch == "short" else {batch_size})
    assert len(unbroken[0]) == length
    for stop in range(length):
        before = ranks_of(sizes, batch_size, ranks, last_batch=last_batch)
        heads = [items(loader, stop) for loader in before]
        after = ranks_of(sizes, batch_size, ranks, one_state(before), last_batch=last_batch)
        assert [head + items(loader) for head, loader in zip(heads, after, strict=True)] == unbroken


STAGE = st.tuples(st.integers(1, 4), st.integers(1, 4), st.integers(0, 3), st.booleans())


@settings(max_examples=200)
@given(
    st.lists(st.integers(0, 15), max_size=7),
    st.integers(1, 3),
    st.lists(STAGE, min_size=1, max_size=4),
    st.sampled_from([Numbers, SizedNumbers]),
)
def test_any_resharding_loses_and_repeats_nothing(sizes, group, stages, reader):
    state, rows = None, []
    for number, (batch_size, ranks, steps, padded) in enumerate(stages, 1):
        try:
            stage = ranks_of(
                sizes,
                batch_size,
                ranks,
                state,
                group,
                reader,
                last_batch="pad" if padded else "short",
            )
            if stage[0].epoch:
                break
            read = [items(one, steps if number < len(stages) else None) for one in stage]
        except ValueError as error:
            assume("'pad'" not in str(error))
            raise
        rows += real_rows(read, padded)
        state = one_state(stage)
    assert sorted(rows) == list(range(sum(sizes)))


def test_each_rank_reads_about_its_share():
    for loader in ranks_of([10] * 40, 7, 3):
        items(loader)
        assert len(loader.dataset.reader.reads) <= 15


def test_a_sharded_chunk_sampler_gives_unequal_steps_and_its_own_state():
    def shard(rank):
        sampler = lambda n: us.SequentialSampler(n).shard(2, rank, uneven="exact")  # noqa: E731
        return us.ChunkDataset(SizedNumbers([9, 1]), 3, chunk_sampler=sampler)

    assert (len(shard(0)), len(shard(1))) == (3, 1)
    with pytest.raises(ValueError, match="chunk_sampler is"):
        shard(0).load(shard(1).save())
    with pytest.raises(ValueError, match="already sharded"):
        us.Loader(shard(0), num_replicas=2)


@pytest.mark.parametrize(("reader", "policy"), [(Numbers, None), (SizedNumbers, list)])
def test_without_known_counts_there_is_no_length(reader, policy):
    data = us.ChunkDataset(reader(SIZES), 4, preprocessing_policy=policy)
    assert (data.size(), len(list(us.Loader(data)))) == (None, 6)
    for sized in (data, us.Loader(data), as_dataloader(us.Loader(data))):
        with pytest.raises(TypeError, match="chunk_sizes"):
            len(sized)


def test_declared_counts_are_checked():
    def declared(policy):
        return us.ChunkDataset(
            SizedNumbers([4]), 3, preprocessing_policy=policy, policy_keeps_rows=True
        )

    assert (len(declared(list)), declared(list).size(), len(items(declared(list)))) == (2, 4, 2)
    with pytest.raises(ValueError, match=r"(?s)made 2 rows of 4.*chunk 0"):
        items(declared(POLICIES["keep_even"]))
    with pytest.raises(ValueError, match=r"chunk 0 has 1 rows, but chunk_sizes\(\) promised 4"):
        items(us.ChunkDataset(SizedNumbers([4], form=lambda _: [1]), 3))


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}])
def test_transforms_and_batchifiers(options):
    def make(batch_size, **more):
        data = us.ChunkDataset(SizedNumbers(SIZES, form=lambda r: {"n": list(r)}), batch_size)
        data = data.map(lambda row: row | {"t": [1] * (row["n"] % 3)}).map_batch(
            lambda n: n * 2, columns="n"
        )
        data = data.random_map(lambda row, rng: row | {"r": rng.integers(2**30)})
        return us.Loader(data, batchify={"t": us.Pad(length=2)}, **more)

    def rows(*loaders):
        return sorted(
            row for one in loaders for b in items(one) for row in zip(*b.values(), strict=True)
        )

    whole = make(23)
    first, second = rows(whole), rows(whole)
    assert [row[:2] for row in first] == [(2 * n, [1, 1, 0, 0][2 - n % 3 :][:2]) for n in range(23)]
    assert len({row[2] for row in first + second}) == 46
    assert rows(*(make(4, num_replicas=2, rank=rank, **options) for rank in range(2))) == first
    assert all(
        len(batch["r"]) == len(mask) == 4 for batch, mask in make(4, last_batch="pad", **options)
    )


@either_reader
@pytest.mark.parametrize("adapt", [as_dataloader, as_dataset, batches])
def test_through_the_adapters_with_resume(reader, adapt):
    def make():
        loader = us.Loader(us.ChunkDataset(reader(SIZES, form=lambda r: (np.array(r),)), 4))
        adapted = None if adapt is batches else adapt(loader)
        return loader, lambda count=None: items(
            batches(loader) if adapted is None else adapted, count
        )

    plain_loader = make()[0]
    expected = [items(plain_loader) for _ in range(3)]
    (first, read_first), (second, read_second) = make(), make()
    assert read_first() == expected[0]
    head = read_first(3)
    second.load_state_dict(saved(first))
    assert [head + read_second(), read_second()] == expected[1:]


@either_reader
def test_mindspore_learns_the_length(reader):
    loader = us.Loader(us.ChunkDataset(reader(SIZES), 4))
    dataset = as_dataset(loader)
    assert (
        dataset.get_dataset_size(),
        dataset.map(lambda x: x).get_dataset_size(),
        loader.epoch,
    ) == (6, 6, 0)


@either_reader
def test_a_jax_sharding_needs_a_tail_that_it_can_take(reader):
    sharding = jax.NamedSharding(jax.make_mesh((8,), ("data",)), jax.P("data"))
    data = us.ChunkDataset(reader(SIZES), 8)
    with pytest.raises(ValueError, match="'pad'"):
        batches(us.Loader(data), sharding)
    assert len(list(batches(us.Loader(data, last_batch="pad"), sharding))) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reader": "data.parquet"}, "ParquetReader"),
        ({"preloader_count": 0, "batch_size": 0}, "preloader_count"),
        ({"batch_size": 0}, "batch_size"),
        ({"cache_size": 3}, "cache_size must be at least 4"),
        ({"cross_chunk_shuffle_count": 0}, "cross_chunk_shuffle_count"),
        ({"chunk_sampler": us.RandomSampler(2)}, "a function from a size to a sampler"),
        ({"chunk_sampler": range}, "must return a unisample sampler"),
        ({"chunk_sampler": lambda n: us.RandomSampler(n + 1)}, "below 6"),
        ({"example_sampler": lambda n: us.SequentialSampler(n, 1)}, "one index per row"),
        ({"reader": Numbers([1], form=lambda _: None)}, "read_chunk must return"),
        ({"reader": Numbers([1], form=lambda _: ([1], [1, 2]))}, "1 rows in each column, got 2"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        items(us.ChunkDataset(**{"reader": Numbers(SIZES), "batch_size": 4} | options))


@pytest.mark.parametrize(
    "options", [{"batch_size": 2}, {"shuffle": True}, {"seed": 1}, {"sampler": [0]}]
)
def test_the_loader_does_not_overrule_the_dataset(options):
    with pytest.raises(ValueError, match="conflicts with a ChunkDataset"):
        us.Loader(us.ChunkDataset(Numbers(SIZES), 4, shuffle=False), **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, "seed is"),
        ({"cross_chunk_shuffle_count": 2}, "cross_chunk_shuffle_count is"),
        ({"reader": SizedNumbers(SIZES[::-1])}, "chunk_sizes is"),
        ({"example_sampler": us.RandomSampler}, "example_sampler is"),
    ],
)
def test_another_datasets_state_is_refused(options, message):
    usual = {"reader": SizedNumbers(SIZES), "batch_size": 4}
    with pytest.raises(ValueError, match=message):
        us.ChunkDataset(**usual | options).load(us.ChunkDataset(**usual).save())


def test_reset_takes_up_new_chunks():
    data = us.ChunkDataset(SizedNumbers([2]), 4096, shuffle=False)
    loader = us.Loader(data)
    items(data)
    data.reader.sizes.append(1)
    data.reset()
    assert (data.epoch, drain(data)) == (1, [[0, 1, 2]])
    with pytest.raises(ValueError, match="chunks have changed"):
        items(loader)


def test_pickling_and_peeking():
    data = us.ChunkDataset(SizedNumbers(SIZES), 4)
    expected = items(us.Loader(data))
    assert items(data, 1) == expected[:1]
    data.reset()
    other = pickle.loads(pickle.dumps(data))
    assert items(other) == drain(data) == expected
    other.chunk_sampler().set_epoch(0)
    assert items(other) == expected


def test_preloading_is_bounded_and_leaves_no_thread():
    gc.collect()
    before = threading.active_count()
    data = us.ChunkDataset(
        Numbers([10] * 50), 5, cache_size=30, preloader_count=2, cross_chunk_shuffle_count=1
    )
    reads = data.reader.reads
    assert reads == []
    data.reset()
    assert wait_until(lambda: len(reads) >= 3)
    assert threading.active_count() == before + 2
    del data  # which waits for the threads, so the count of reads is final
    assert (len(reads) in (3, 4), threading.active_count()) == (True, before)


@pytest.mark.parametrize("count", [1, 3])
def test_slow_reads_overlap_but_never_exceed_the_preloader_count(count):
    running, most = set(), []

    class Slow(Numbers):
        def read_chunk(self, index):
            running.add(index)
            most.append(len(running))
            time.sleep(0.02 * (index % 20 > 9))
            running.remove(index)
            return super().read_chunk(index)

    data = us.ChunkDataset(Slow([2] * 40), 3, shuffle=False, preloader_count=count)
    assert flat(items(data)) == list(range(80))
    assert max(most) == count


def test_peak_memory_does_not_grow_with_the_data():
    def peak(chunks):
        reader = SizedNumbers([2000] * chunks, form=lambda r: np.ones((len(r), 128), "f4"))
        tracemalloc.start()
        assert (
            sum(map(len, us.ChunkDataset(reader, 100, cross_chunk_shuffle_count=2)))
            == 2000 * chunks
        )
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert max(peak(10), peak(100)) < 4.5 * 2 * 2000 * 128 * 4


def test_ctrl_c_in_get_batch_loses_nothing(monkeypatch):
    def interrupted(self):
        raise KeyboardInterrupt

    data = us.ChunkDataset(Numbers([4] * 3), 3, shuffle=False)
    data.reset()
    got = []
    with monkeypatch.context() as patch:
        got.append(outcome(data))
        patch.setattr(Prefetcher, "__next__", interrupted)
        with pytest.raises(KeyboardInterrupt):
            got.extend(iter(lambda: outcome(data), None))
    assert outcome(data) == {"error": "not_reset"}
    data.reset()
    assert flat(got + drain(data)) == list(range(12))


def test_sharded_chunk_samplers_draw_differently():
    def draws(rank):
        sampler = lambda n: us.RandomSampler(n).shard(2, rank, uneven="exact")  # noqa: E731
        data = us.ChunkDataset(Numbers([3, 3]), 3, chunk_sampler=sampler)
        return items(data.random_map(lambda _, rng: rng.random()))

    assert len(set(flat([draws(0), draws(1)]))) == 6


def test_a_loaders_shuffle_and_seed_cannot_be_overruled_silently():
    data = us.ChunkDataset(Numbers([4]), 2, seed=5)
    assert items(us.Loader(data, shuffle=True, seed=5)) == items(us.Loader(data))
    for option in ({"shuffle": False}, {"seed": 0}):
        with pytest.raises(ValueError, match="conflicts with a ChunkDataset"):
            us.Loader(data, **option)


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "threads"}])
def test_unknown_sizes_shard_in_one_ranks_order_with_its_draws(options):
    def loader(batch_size, **more):
        data = us.ChunkDataset(Numbers(SIZES), batch_size, cross_chunk_shuffle_count=2)
        return us.Loader(data.random_map(lambda n, rng: n + 100 * rng.integers(999)), **more)

    ranks = [items(loader(4, num_replicas=3, rank=rank, **options)) for rank in range(3)]
    assert real_rows(ranks, False) == flat(items(loader(5)))


@either_reader
def test_the_default_mixes_sorted_data_and_reads_each_chunk_once(reader):
    data = us.ChunkDataset(reader([64] * 100), 32)
    loader = us.Loader(data)
    assert data.reader.reads == []
    assert len(items(loader)) == 200
    assert sorted(data.reader.reads) == list(range(100))
    assert min(len(set(batch // 640)) for batch in data) > 4
    assert data.cross_chunk_shuffle_count == 25


@pytest.mark.parametrize(
    "form", [lambda r: np.zeros((len(r), 999), "u1"), lambda r: ["x" * 960] * 9]
)
def test_the_default_keeps_to_its_budget(form, monkeypatch):
    monkeypatch.setattr(budget, "GROUP_BYTES", 50_000)
    assert us.ChunkDataset(Numbers([9] * 40, form=form), 4).cross_chunk_shuffle_count == 5
    monkeypatch.setattr(budget, "GROUP_BYTES", 5_000)
    with pytest.warns(UserWarning, match="only 1 at a time"):
        assert len(items(us.ChunkDataset(Numbers([9] * 4, form=form), 9))) == 4


@either_reader
def test_the_default_takes_its_groups_from_a_loaded_state(reader):
    before = us.Loader(us.ChunkDataset(reader(SIZES), 4, cross_chunk_shuffle_count=1))
    steps = before.steps()
    items(steps, 2)
    data = us.ChunkDataset(reader(SIZES), 4)
    after, untouched = us.Loader(data), us.Loader(data)
    after.load_state_dict(saved(before))
    assert saved(after) == saved(before)
    after.engine.reshard(2, 0)  # as a trainer does
    after.engine.reshard(1, 0)
    assert items(after.steps(12)) == items(steps, 12)
    assert items(untouched) == items(us.ChunkDataset(reader(SIZES), 4))


@pytest.mark.parametrize(
    "form",
    [
        lambda values: {"n": np.array(values)},
        lambda values: {"n": values},
        lambda values: pd.DataFrame({"n": values}),
        lambda values: [{"n": [value]} for value in values],
        lambda values: [{"n": np.array([value])} for value in values],
    ],
)
@pytest.mark.parametrize("group", [1, 2])
def test_a_column_that_changes_its_type_between_chunks_is_refused(form, group):
    def read(chunks):
        reader = Numbers([2, 2], form=lambda rows: form(chunks[rows[0] // 2]))
        return list(us.ChunkDataset(reader, 2, shuffle=False, cross_chunk_shuffle_count=group))

    with pytest.raises(TypeError, match=r"'n'.*float64 in chunk 1 and int64 in chunk 0.*cast"):
        read([[1, 2], [1.5, 2.0]])
    assert {batch["n"].dtype.name for batch in read([[1.0, 2.5], [1.5, 2.0]])} == {"float64"}


@either_reader
def test_random_split_gives_parts_that_keep_their_rows(reader):
    def parts(seed=0):
        data = us.ChunkDataset(reader([100, 0, 250, 150]), 16).map(lambda n: n + 1)
        return data.random_split([8, 2], seed=seed)

    train, held = (sorted(flat(items(part))) for part in parts())
    assert sorted(train + held) == list(range(1, 501))
    assert len(held) == 100 if reader is SizedNumbers else 70 < len(held) < 130
    loader = us.Loader(parts()[1])
    assert [sorted(flat(items(loader))) for _ in range(2)] == [held, held]
    assert sorted(flat(items(parts(1)[1]))) != held
    halves = [flat(items(one)) for one in parts()[1].random_split([1, 1])]
    assert (sorted(flat(halves)), min(map(len, halves)) > 30) == (held, True)
    for other in (parts()[0], parts(1)[1]):
        with pytest.raises(ValueError, match="split is"):
            other.load_state_dict(saved(loader))


@either_reader
def test_filter_and_joins_give_streams_with_the_datasets_batches(reader):
    data = us.ChunkDataset(reader(SIZES), 4, batchify="list").map(lambda n: 3 * n)
    order = flat(items(us.Loader(data)))
    odd = [row for row in order if row % 2]
    assert list(data.filter(lambda n: n % 2)) == odd
    assert list(us.Loader(data.filter(lambda n: n % 2))) == [odd[:4], odd[4:8], odd[8:]]
    assert flat(items(us.Loader(data + data))) == order + order
    mixed = us.StreamDataset.mix([data, us.wrap([-1])], stop="once")
    assert sorted(flat(items(us.Loader(mixed, 5)))) == sorted([-1, *order])
    assert sorted(flat([list(one) for one in data.filter(bool).random_split([1, 1])])) == sorted(
        filter(bool, order)
    )


def test_a_change_of_type_is_seen_under_any_key_and_at_any_depth():
    class Reader:
        def chunk_count(self):
            return 2

        def read_chunk(self, index):
            value = [1, 1.5][index]
            for _ in range(30):
                value = [value]
            return [{"a": 0}, {"a": 0, "b": value}]

    with pytest.raises(TypeError, match="float64 in chunk 1 and int64 in chunk 0"):
        list(us.ChunkDataset(Reader(), 2, shuffle=False, batchify=list))


@pytest.mark.parametrize("sized", [True, False])
@pytest.mark.parametrize("sizes", [[3, 3, 3], [0, 2, 0, 1], [1, 9, 1], [9, 1, 2]])
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: (x, -x), lambda x: {"b": x, "a": -x}])
def test_chunks_from_one_buffer_join_whatever_their_sizes(sized, sizes, wrap):
    class Reader:
        chunk_sizes, buffer = sizes if sized else None, np.empty(9, int)

        def chunk_count(self):
            return len(sizes)

        def read_chunk(self, index):
            self.buffer[:] = np.arange(9) + sum(sizes[:index])
            return wrap(self.buffer[: sizes[index]])

    (batch,) = us.ChunkDataset(Reader(), 20, shuffle=False, cross_chunk_shuffle_count=4)
    assert repr(batch) == repr(wrap(np.arange(sum(sizes))))
