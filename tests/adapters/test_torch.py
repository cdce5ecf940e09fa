import multiprocessing

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, IterableDataset, TensorDataset
from torchdata.stateful_dataloader import StatefulDataLoader

import unisample as us
from tests.processes import run_script
from tests.reading import WRAPPERS, flat, items, saved
from unisample.adapters.torch import as_dataloader, as_sampler
from unisample.dialects import torch as dialect

pytestmark = pytest.mark.filterwarnings("ignore:.*(os.fork|set_vital)")

ROWS = np.arange(22)
WORKERS = {
    "0": {},
    "2": {"num_workers": 2},
    "persistent": {"num_workers": 2, "persistent_workers": True},
}
FORMS = {
    "sampler": lambda s: {"sampler": as_sampler(s), "batch_size": 4},
    "batch_sampler": lambda s: {"batch_sampler": as_sampler(s.batch(4))},
    "whole_batches": lambda s: {"sampler": as_sampler(s.batch(4)), "batch_size": None},
}
every_form = pytest.mark.parametrize("form", FORMS)
every_worker_mode = pytest.mark.parametrize("workers", WORKERS)


def epochs(count):
    batches = us.RandomSampler(22).batch(4)
    return [items(batches) for _ in range(count)]


@every_form
@every_worker_mode
def test_epochs_in_a_stock_dataloader(form, workers):
    sampler = us.RandomSampler(22)
    loader = DataLoader(ROWS, **FORMS[form](sampler), **WORKERS[workers])
    assert len(loader) == 6
    assert [items(loader) for _ in range(3)] == epochs(3)
    sampler.set_epoch(1)
    assert items(loader) == epochs(2)[1]


@every_worker_mode
def test_a_read_ahead_position_is_never_saved(workers):
    sampler = us.SequentialSampler(40).batch(2)
    items(DataLoader(range(40), batch_sampler=as_sampler(sampler), **WORKERS[workers]), 3)
    with pytest.raises(ValueError, match=r"state_dict\(consumed=n\)"):
        sampler.state_dict()
    resumed = us.SequentialSampler(40).batch(2)
    resumed.load_state_dict(saved(sampler, consumed=3))
    assert items(DataLoader(range(40), batch_sampler=as_sampler(resumed)), 1) == [[6, 7]]


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("workers", ["0", "2"])
def test_a_bare_sampler_behind_a_wrapper_asks_for_consumed(wrapper, workers):
    sampler = us.SequentialSampler(40)
    items(DataLoader(range(40), 2, sampler=WRAPPERS[wrapper](sampler), **WORKERS[workers]), 3)
    with pytest.raises(ValueError, match=r"state_dict\(consumed=n\)"):
        sampler.state_dict()
    assert saved(sampler, consumed=6)["position"] == 6


def test_a_plain_loop_is_counted_under_other_torch_code():
    sampler = us.SequentialSampler(40)
    torch.no_grad()(items)(WRAPPERS["lazy"](sampler), 3)
    assert saved(sampler)["position"] == 3


def test_a_sampler_inside_an_iterable_dataset_is_counted():
    class Rows(IterableDataset):
        def __iter__(self):
            yield from sampler

    sampler = us.SequentialSampler(40)
    items(DataLoader(Rows(), 2), 3)
    assert saved(sampler)["position"] == 6


def test_consumed_counts_indices_up_to_the_end():
    sampler = us.RandomSampler(22)
    items(DataLoader(ROWS, 4, sampler=as_sampler(sampler)))
    for steps, expected in [(2, flat(epochs(1)[0][2:])), (6, flat(epochs(2)[1]))]:
        resumed = us.RandomSampler(22)
        resumed.load_state_dict(saved(sampler, consumed=steps * 4))
        assert list(resumed) == expected


@every_form
@every_worker_mode
@pytest.mark.parametrize("stop", [0, 1, 5, 6, "after the loop"])
@pytest.mark.slow
def test_stateful_dataloader(form, workers, stop):
    def make():
        return StatefulDataLoader(ROWS, **FORMS[form](us.RandomSampler(22)), **WORKERS[workers])

    first, second, expected = make(), make(), epochs(4)
    items(first)
    items(first, stop if isinstance(stop, int) else None)
    second.load_state_dict(first.state_dict())
    if isinstance(stop, int):
        assert items(second) == expected[1][stop:]
    assert [items(second), items(second)] == expected[2:]


@pytest.mark.parametrize("num_workers", [0, 2])
def test_as_dataloader(num_workers, monkeypatch):
    monkeypatch.setattr("accelerate.PartialState._shared_state", {})  # whatever ran before
    loader = us.Loader(ROWS, 4, shuffle=True, num_workers=num_workers)
    stock = as_dataloader(loader)
    assert isinstance(stock, DataLoader)
    assert (len(stock), len(stock.sampler), stock.batch_size) == (6, 22, 4)
    assert stock.dataset is ROWS
    assert isinstance(next(iter(stock)), torch.Tensor)
    stock.sampler.set_epoch(1)
    head = items(stock, 3)
    assert stock.state_dict() == loader.state_dict()
    resumed = as_dataloader(us.Loader(ROWS, 4, shuffle=True))
    resumed.load_state_dict(saved(stock))
    assert [head + items(resumed), items(resumed)] == epochs(3)[1:]
    assert not multiprocessing.active_children()


def test_adapters_refuse_the_wrong_object():
    with pytest.raises(TypeError, match="as_dataloader"):
        as_sampler(us.Loader(ROWS, 2))
    with pytest.raises(TypeError, match=r"unisample\.Loader"):
        as_dataloader(us.RandomSampler(2))


def test_tensor_dataset_is_read_by_column_unless_a_subclass_changes_rows():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return (self.tensors[0][index] * 2,)

    assert us.Loader(TensorDataset(torch.arange(3)), 3).engine.fetcher.layout is not None
    assert items(us.Loader(TensorDataset(torch.arange(3)), 3)) == [[[0, 1, 2]]]
    assert items(us.Loader(Doubled(torch.arange(3)), 3)) == [[[0, 2, 4]]]


def test_another_device():
    assert next(iter(us.Loader(ROWS, 4, backend="torch", device="meta"))).is_meta


def test_torchs_generator_is_left_alone():
    before = torch.get_rng_state()
    items(as_dataloader(us.Loader(ROWS, 4, shuffle=True)))
    assert torch.equal(torch.get_rng_state(), before)


def test_a_sampler_passed_without_the_adapter_still_guards_its_state():
    sampler = us.RandomSampler(22)
    assert items(DataLoader(ROWS, 4, sampler=sampler)) == epochs(1)[0]
    with pytest.raises(ValueError, match="consumed"):
        sampler.state_dict()


@pytest.mark.parametrize(("taken", "claimed"), [(1, 2), (None, 7)])
def test_an_impossible_count_is_refused(taken, claimed):
    sampler = us.RandomSampler(22).batch(4)
    items(DataLoader(ROWS, batch_sampler=as_sampler(sampler)), taken)
    with pytest.raises(ValueError, match="this pass alone"):
        sampler.state_dict(consumed=claimed)


def test_a_loader_rebuilt_from_the_attributes_has_the_same_tail():
    ours = as_dataloader(us.Loader(range(9), 2, num_replicas=2, rank=1))
    assert items(DataLoader(ours.dataset, batch_sampler=ours.batch_sampler)) == [[2, 3], [6], [8]]


def test_a_private_name_that_has_changed_is_an_error(monkeypatch):
    import accelerate

    from unisample.adapters.torch import private_api

    monkeypatch.setattr(accelerate.Accelerator, "prepare_data_loader", lambda self, loader: loader)
    with pytest.raises(RuntimeError, match="relies on _is_accelerate_prepared"):
        as_dataloader(us.Loader([1], 1))
    monkeypatch.delattr(torch.cuda, "_lazy_seed_tracker")
    with pytest.raises(RuntimeError, match=r"relies on torch\.cuda\._lazy_seed_tracker"):
        private_api.cuda_seed_is_pending()
    monkeypatch.setattr(torch.utils.data, "get_worker_info", lambda: None)
    monkeypatch.setattr(torch.utils.data._utils.worker, "_worker_info", None)
    with pytest.raises(RuntimeError, match="_worker_info"):
        private_api.set_worker_info(id=0, num_workers=1, seed=0, dataset=None)


@pytest.mark.parametrize("caller", ["torch.renamed", "torchdata.nodes", "mindspore.renamed"])
def test_a_frameworks_loader_is_known_by_its_package_alone(caller):
    sampler = us.RandomSampler(9)
    with pytest.raises(ValueError, match=r"as_sampler|consumed"):
        eval("next(iter(sampler)), sampler.state_dict()", {"__name__": caller, "sampler": sampler})


@pytest.mark.parametrize("num_workers", [0, 2])
def test_the_dialects_iterable_dataset_in_a_stock_dataloader(num_workers):
    class Stream(dialect.IterableDataset):
        def __iter__(self):
            info = dialect.get_worker_info()
            return iter(range(info.id, 6, info.num_workers) if info else range(6))

    for dataset, times in [(Stream(), 1), (Stream() + Stream(), 2)]:
        rows = flat(items(DataLoader(dataset, 2, num_workers=num_workers)))
        assert sorted(rows) == sorted([*range(6)] * times)


@pytest.mark.slow
def test_the_dialect_may_be_imported_after_torch(tmp_path):
    code = "import torch, unisample.dialects.torch as data; print(*data.DataLoader([3]))"
    assert run_script(tmp_path, code) == "tensor([3])"
