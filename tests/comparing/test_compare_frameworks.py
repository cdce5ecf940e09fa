"""`compare` on the frameworks' own loaders."""

import itertools
import multiprocessing

import grain
import jax
import mindspore.dataset as ds
import numpy as np
import pytest
import torch
from mindspore.dataset import dataloader
from torch.utils import data

import unisample as us
from unisample.adapters import jax as on_jax
from unisample.adapters import mindspore as on_mindspore
from unisample.adapters import torch as on_torch
from unisample.comparing import compare
from unisample.dialects.mindspore import on_numpy as mindspore_shaped
from unisample.dialects.torch import on_numpy as torch_shaped

ORDER, OTHER = "same rows in another order", "other rows"
X, Y = np.linspace(0, 1, 30).reshape(10, 3), np.arange(10)
ROWS = [(x, int(y), f"row {y}") for x, y in zip(X, Y, strict=True)]
ARRAYS = [tuple(map(np.array, row)) for row in ROWS]  # MindSpore takes no scalars under NumPy 2
TENSORS = data.TensorDataset(torch.tensor(X), torch.tensor(Y))


@pytest.fixture(autouse=True)
def own_seed():
    before = ds.config.get_seed()
    yield
    ds.config.set_seed(before)


def ours(**options):
    return us.Loader(us.ArrayDataset(x=X, label=Y), 4, **options)


def pipeline(shuffle=False):
    return ds.GeneratorDataset([row[:2] for row in ARRAYS], ["x", "label"], shuffle=shuffle)


@pytest.mark.parametrize(
    "make",
    [
        lambda: data.DataLoader(ROWS, 4),
        lambda: data.DataLoader(ROWS, 4, collate_fn=list),
        lambda: data.DataLoader(ROWS, 4, collate_fn=lambda rows: tuple(zip(*rows, strict=True))),
        lambda: ds.GeneratorDataset(ARRAYS, ["x", "y", "s"], shuffle=False).batch(4),
        lambda: dataloader.DataLoader(ROWS, 4),
        lambda: grain.MapDataset.source(ROWS).batch(4),
        lambda: grain.MapDataset.source(ROWS).to_iter_dataset().batch(4),
    ],
)
def test_native_loaders_give_our_batches(make, backend):
    result = compare(make, us.Loader(ROWS, 4, backend=backend))
    assert result
    assert (result.a.rows, len(result.a.columns)) == ([10, 10], 3)


def test_unbatched_native_loaders():
    pairs = [(1, 2), (3, 4)]
    scalars = ds.GeneratorDataset(on_mindspore.as_source(pairs), ["p", "q"], shuffle=False)
    native = data.DataLoader(pairs, batch_size=None)
    assert compare(native, scalars).a.rows == [2, 2]
    assert compare(native, scalars)
    assert compare(native, pairs)
    assert compare(native, data.DataLoader([(2, 1), (4, 3)], batch_size=None)).verdict == OTHER
    assert compare(data.DataLoader(TENSORS, batch_size=None), pipeline())
    indices = data.BatchSampler(range(10), 4, drop_last=False)
    assert compare(indices, us.SequentialSampler(10).batch(4))


def test_special_tensors():
    dense = torch.eye(3)
    assert compare([dense.to_sparse()], [dense.bfloat16().requires_grad_()])


def test_sorted_keys_pair_by_content():
    def placed(**columns):
        return [jax.device_put(columns)]

    result = compare(placed(x=X, label=Y), [(X, Y)])
    assert result
    assert "compared at the lower precision" in str(result)
    assert compare(placed(z=Y, a=Y + 1), [(Y, Y + 1)])
    assert compare(placed(z=Y, a=Y + 1), [(Y[::-1], Y[::-1] + 1)]).verdict == ORDER
    assert compare(placed(x=X, label=Y), [(X + 1, Y + 1)]).first_difference.column == "label"
    assert compare(placed(n=Y + 2**32), [Y + 2**32]).verdict == OTHER
    records = [{"x": x, "label": y} for x, y in zip(X, Y, strict=True)]
    assert compare(grain.MapDataset.source(records).batch(4), data.DataLoader(TENSORS, 4))


def test_our_loader_on_jax_shows_swapped_columns():
    loader = us.Loader(us.ArrayDataset(x=X, y=Y), 10, backend="jax")
    assert compare(loader, [(X, Y)])
    assert compare(ours(backend="jax"), data.DataLoader(TENSORS, 4))
    assert compare(loader, [(Y, X)]).verdict == OTHER


def test_mindspore_columns_count_by_position_unless_beside_a_dict():
    swapped = pipeline().project(["label", "x"]).batch(4)
    assert compare(pipeline().batch(4), swapped).verdict == OTHER
    assert compare(ours(), swapped)


def test_torchs_generators_are_neither_shared_nor_moved():
    generator = torch.Generator().manual_seed(1)
    before = torch.get_rng_state(), generator.get_state()
    for options in {}, {"generator": generator}:
        a, b = (data.DataLoader(TENSORS, 4, shuffle=True, **options) for _ in "ab")
        assert (result := compare(a, b))
        assert result.a.repeats is False
    assert all(map(torch.equal, before, (torch.get_rng_state(), generator.get_state())))


def test_one_functions_seed_does_not_reach_the_other():
    def shuffled():
        return ds.NumpySlicesDataset(np.arange(50)[:, None], ["n"], shuffle=True)

    def seeded():
        ds.config.set_seed(3)
        return shuffled()

    assert compare(seeded, seeded)
    assert compare(seeded, shuffled).verdict == ORDER


def test_set_epoch_is_called_only_when_asked():
    def make():
        return data.DataLoader(TENSORS, 4, sampler=data.DistributedSampler(TENSORS, 1, 0))

    def looped(epoch):
        (loader := make()).sampler.set_epoch(epoch)
        return loader

    loader = make()
    result = compare(loader, looped)
    assert (result.verdict, result.first_difference.epoch, result.a.repeats) == (ORDER, 1, True)
    assert "set_epoch=True" in str(result)
    assert compare(loader, looped, set_epoch=True)
    assert loader.sampler.epoch == 0


def test_mindspores_two_ways_to_iterate():
    ds.config.set_seed(1)
    a, b = (pipeline(shuffle=True).batch(4) for _ in "ab")
    assert compare(a, b).a.repeats is False
    assert compare(a, b, fresh_iterators=True).a.repeats is True
    assert compare(a, b.create_dict_iterator(num_epochs=2))
    assert compare(a, lambda: b.create_tuple_iterator())
    assert compare(a, lambda: iter(b), fresh_iterators=True)
    with pytest.raises(ValueError, match="one-shot"):
        compare(a, b.create_tuple_iterator(num_epochs=1))


def test_mindspore_cut_short_or_endless():
    result = compare(pipeline().batch(4), ours(), steps=2)
    assert result
    assert "only 1 of 2 epochs" in str(result)
    assert compare(pipeline().batch(4), ours(), steps=2, fresh_iterators=True).a.batches == [2, 2]
    assert compare(pipeline().batch(4), ours(), steps=3).a.batches == [3, 3]
    with pytest.raises(ValueError, match="a repeats for ever"):
        compare(pipeline().repeat(), ours())


@pytest.mark.parametrize("last_batch", ["short", "pad"])
@pytest.mark.parametrize("set_epoch", [False, True])
@pytest.mark.parametrize(
    "adapt",
    [on_torch.as_dataloader, on_mindspore.as_dataset, lambda it: lambda: on_jax.batches(it)],
)
def test_adapters_leave_their_loader_where_it_stood(adapt, set_epoch, last_batch):
    loader = ours(shuffle=True, last_batch=last_batch)
    state = loader.state_dict()
    assert compare(adapt(loader), loader, set_epoch=set_epoch)
    assert loader.state_dict() == state


def test_our_sampler_in_a_native_loader():
    sampler = us.RandomSampler(10)
    a = data.DataLoader(TENSORS, 4, sampler=on_torch.as_sampler(sampler))
    b = ds.GeneratorDataset(ARRAYS, ["x", "y", "s"], sampler=on_mindspore.as_sampler(sampler))
    b = b.project(["x", "y"]).batch(4)
    assert compare(a, b)
    assert compare(b, ours(shuffle=True), set_epoch=True)
    assert sampler.epoch == 0


def test_the_torch_dialect():
    def make(module, generator):
        return module.DataLoader(ROWS, 4, shuffle=True, generator=generator)

    native = make(data, torch.Generator().manual_seed(5))
    ported = make(torch_shaped, torch_shaped.Generator().manual_seed(5))
    for _ in range(2):  # the first comparison moves neither
        assert compare(native, ported, 3)
    result = compare(make(torch_shaped, None), make(torch_shaped, None))
    assert result
    assert result.a.repeats is False


@pytest.mark.parametrize("fresh", [False, True])
def test_the_mindspore_dialect(fresh):
    def make(module, seed=7):
        module.config.set_seed(seed)
        return module.GeneratorDataset(ARRAYS, ["x", "y", "s"], shuffle=True).batch(4)

    before = mindspore_shaped.config.get_seed()
    result = compare(lambda: make(ds), lambda: make(mindspore_shaped), 3, fresh_iterators=fresh)
    assert result
    assert result.b.repeats is fresh
    assert compare(lambda: make(ds), lambda: make(mindspore_shaped, 8)).verdict == ORDER
    assert mindspore_shaped.config.get_seed() == before


def test_the_mindspore_dialects_iterators():
    rows = mindspore_shaped.GeneratorDataset(ARRAYS, ["x", "y", "s"], shuffle=False)
    assert compare(rows.create_dict_iterator(), lambda: iter(rows))
    with pytest.raises(ValueError, match="one-shot"):
        compare(rows, iter(rows))
    with pytest.raises(ValueError, match="b repeats for ever"):
        compare(rows, rows.repeat())
    assert compare(rows, rows.repeat(), 1, steps=10)


def test_the_mindspore_dialects_weighted_draws_are_not_used_up():
    mindspore_shaped.config.set_seed(3)
    sampler = mindspore_shaped.WeightedRandomSampler([1] * 40)
    drawn = mindspore_shaped.GeneratorDataset(range(40), "n", sampler=sampler).batch(8)
    assert compare(drawn, drawn)


@pytest.mark.parametrize("api", [ds, mindspore_shaped])
def test_set_epoch_reaches_a_pipelines_home_made_sampler(api):
    class Turning:
        epoch = 0

        def set_epoch(self, epoch):
            self.epoch = epoch

        def __iter__(self):
            return iter(np.roll(Y, self.epoch).tolist())

    rows = api.GeneratorDataset([(np.array(y),) for y in Y], "y", sampler=Turning()).batch(10)
    assert compare(rows, lambda epoch: [[np.roll(Y, epoch)]], set_epoch=True)


def test_the_persistent_workers_that_compare_started_are_ended():
    before = set(multiprocessing.active_children())
    loader = data.DataLoader(
        TENSORS, 4, num_workers=1, persistent_workers=True, multiprocessing_context="spawn"
    )
    assert compare(loader, ours())
    assert set(multiprocessing.active_children()) <= before


def test_a_dialect_loader_with_persistent_workers_starts_anew_afterwards():
    def make():
        options = {"num_workers": 1, "persistent_workers": True, "multiprocessing_context": "spawn"}
        generator = torch_shaped.Generator().manual_seed(5)
        return torch_shaped.DataLoader(range(40), 40, shuffle=True, generator=generator, **options)

    used = make()
    assert compare(used, make)
    assert np.array_equal(list(used), list(make()))


@pytest.mark.parametrize("api", [ds, mindspore_shaped])
def test_an_endless_repeat_is_refused_wherever_it_stands(api):
    rows = api.GeneratorDataset(ARRAYS, ["x", "y", "s"], shuffle=False).repeat()
    for endless in rows.batch(2).repeat(2), rows.take(3):
        with pytest.raises(ValueError, match="a repeats for ever"):
            compare(endless, [])


def test_an_iterator_over_an_endless_repeat_is_refused():
    with pytest.raises(ValueError, match="a repeats for ever"):
        compare(lambda: iter(pipeline().repeat()), [])


def test_a_loader_that_only_draws_from_an_endless_dataset_is_finite():
    class FirstRows:
        rows = pipeline().repeat()

        def __iter__(self):
            return itertools.islice(self.rows.create_tuple_iterator(output_numpy=True), 10)

    assert compare(FirstRows(), pipeline())


@pytest.mark.parametrize("api", [data, torch_shaped])
def test_the_hint_about_set_epoch_follows_the_method_and_not_the_name(api):
    class Shards(api.DistributedSampler):
        pass

    loader = api.DataLoader(ROWS, 4, sampler=Shards(ROWS, 1, 0))
    assert "set_epoch=True" in str(compare(loader, loader))
