"""Accelerate on one process, and the stock Trainer that transformers builds on it."""

import copy
import pickle
from functools import partial

import pytest
import torch
from accelerate import PartialState, skip_first_batches
from accelerate.data_loader import prepare_data_loader
from torch.utils.data import DataLoader

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items
from tests.trainers.drivers.with_accelerate import started
from tests.trainers.jobs import EPOCHS, ROWS, Job, record
from unisample.adapters.torch import as_dataloader, as_sampler
from unisample.dialects import torch as dialect

pytestmark = pytest.mark.slow


@pytest.fixture
def accelerator():
    with started(gradient_accumulation_steps=4) as made:
        yield made


def shuffled(**options):
    return us.Loader(range(10), 2, shuffle=True, **options)


def loaded(done):
    items((first := shuffled()).steps(done))
    (loader := shuffled()).load_state_dict(first.state_dict())
    return as_dataloader(loader)


OWN = items(shuffled().steps(15))


def syncs(accelerator, batches):
    found = []
    for _ in batches:
        with accelerator.accumulate():
            found.append(accelerator.sync_gradients)
    return found


def test_gradients_are_applied_at_each_epochs_end_as_with_torchs_loader(accelerator):
    ours, stock = accelerator.prepare(as_dataloader(shuffled()), DataLoader(range(10), 2))
    expected = [False, False, False, True, True]
    assert [syncs(accelerator, one) for one in (ours, ours, stock)] == [expected] * 3
    assert syncs(accelerator, skip_first_batches(ours, 3)) == [False, True]


def test_skipping_batches_draws_nothing_that_dropout_would_have_drawn(accelerator):
    batches, before = accelerator.prepare(as_dataloader(shuffled())), torch.get_rng_state()
    assert items(skip_first_batches(batches, 3)) == OWN[3:5]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("options", [{}, {"num_workers": 2, "workers": "threads"}])
def test_gradients_are_applied_at_the_end_of_chunks_of_unknown_size(accelerator, options):
    def chunks():
        loader = us.Loader(us.ChunkDataset(Numbers([4, 6]), 2), **options)
        return accelerator.prepare(as_dataloader(loader))

    ours = chunks()
    assert [syncs(accelerator, ours) for _ in range(2)] == [[False, False, False, True, True]] * 2
    own = items(chunks().loader)
    for stop in range(1, 6):  # the batch that is read ahead does not count
        first = items(ours := chunks(), stop)
        (resumed := chunks()).load_state_dict(ours.state_dict())
        assert (first + items(resumed))[:5] == own


def test_a_loop_that_breaks_hands_back_to_the_one_around_it(accelerator):
    outer, inner = accelerator.prepare(as_dataloader(shuffled()), as_dataloader(shuffled()))
    ends = []
    for _ in outer:
        items(inner, 2)
        ends.append(accelerator.gradient_state.end_of_dataloader)
    assert ends == [False] * 4 + [True]
    assert not accelerator.gradient_state.in_dataloader


def test_gather_for_metrics_leaves_out_padding(accelerator):
    batches = accelerator.prepare(as_dataloader(us.Loader(range(5), 2, last_batch="pad")))
    gather = accelerator.gather_for_metrics
    found = [(gather(rows).tolist(), gather(rows.tolist())) for rows, _ in batches]
    assert found == [([0, 1],) * 2, ([2, 3],) * 2, ([4],) * 2]
    assert [gather(rows).tolist() for rows in accelerator.prepare(DataLoader([7]))] == [[7]]


@pytest.mark.parametrize(
    "data",
    [
        range(6),
        *(us.ChunkDataset(kind([3, 3]), 4, shuffle=False) for kind in (Numbers, SizedNumbers)),
    ],
)
def test_a_repeated_loss_counts_once_for_each_row_as_with_torchs_loader(accelerator, data):
    def gathered(batches, measure):
        batches = accelerator.prepare(batches)
        return flat([accelerator.gather_for_metrics(measure(rows)).tolist() for rows in batches])

    def loss(rows):
        return rows.float().mean().repeat(4)

    ours = partial(gathered, as_dataloader(us.Loader(data, 4)))
    assert ours(loss) == gathered(DataLoader(range(6), 4), loss) == [1.5] * 4 + [4.5] * 2
    assert ours(lambda rows: torch.arange(4.0)) == [0, 1, 2, 3] * 2


def test_batches_go_to_accelerates_device_unless_the_loader_names_one(accelerator):
    PartialState().device = torch.device("meta")
    named = shuffled(backend="torch", device="cpu")
    prepared = accelerator.prepare(as_dataloader(shuffled()), as_dataloader(named))
    assert [next(iter(one)).device.type for one in prepared] == ["meta", "cpu"]


def test_ranks_come_from_accelerate_and_need_no_torch_group(accelerator):
    vars(PartialState()).update(num_processes=2, process_index=1)
    assert not torch.distributed.is_initialized()
    ours = accelerator.prepare(as_dataloader(us.Loader(range(8), 2)))
    assert items(ours) == [[2, 3], [6, 7]]
    accelerator.dataloader_config.split_batches = True
    with pytest.raises(ValueError, match="split_batches=True"):
        accelerator.prepare(as_dataloader(shuffled()))


@pytest.mark.parametrize(
    ("done", "skipped", "rest"),
    [(7, 2, OWN[7:10]), (7, 0, OWN[7:10]), (5, 0, OWN[5:10]), (5, 5, []), (0, 3, OWN[3:5])],
)
def test_batches_are_skipped_once(accelerator, done, skipped, rest):
    ours = accelerator.prepare(loaded(done))
    assert items(skip_first_batches(ours, skipped)) == rest
    following = max(done, skipped) + len(rest)
    assert items(ours) == OWN[following : following + 5]


def test_skipping_keeps_the_state_and_the_loaders_own_steps(accelerator):
    ours = as_dataloader(shuffled(with_info=True).map(lambda rows: rows + 100))
    rest = iter(skip_first_batches(ours, 2))
    rows, info = next(rest)
    assert ((rows - 100).tolist(), info.step, ours.state_dict()["position"]) == (OWN[2], 2, 6)
    ours = as_dataloader(shuffled())
    assert items(skip_first_batches(ours, 5)) == []
    assert items(ours) == OWN[5:10]


def test_a_skip_that_cannot_be_right_is_refused(accelerator):
    with pytest.raises(ValueError, match="given 3 batches, but the loaded state is 2 into epoch 1"):
        items(skip_first_batches(loaded(7), 3))
    chunks = as_dataloader(us.Loader(us.ChunkDataset(SizedNumbers([4, 4]), 2)))
    with pytest.raises(TypeError, match=r"unisample\.adapters\.transformers\.Trainer"):
        items(skip_first_batches(chunks, 1))
    with pytest.raises(ValueError, match=r"accelerator\.prepare"):
        items(prepare_data_loader(as_dataloader(shuffled())))


def test_the_attributes_still_describe_the_loader(accelerator):
    ours = accelerator.prepare(as_dataloader(shuffled()))
    assert (isinstance(ours.dataset, range), len(ours.dataset), len(iter(ours))) == (True, 10, 5)
    assert items(DataLoader(ours.dataset, batch_sampler=ours.batch_sampler)) == OWN[:5]
    assert items(copy.deepcopy(ours)) == items(ours) == OWN[5:10]
    assert list(pickle.loads(pickle.dumps(ours.dataset))) == list(range(10))


@pytest.mark.parametrize("seedable", [False, True])
@pytest.mark.parametrize("form", ["sampler", "batch_sampler"])
def test_a_sharded_sampler_is_never_sharded_again(accelerator, seedable, form):
    shard = us.RandomSampler(16).shard(2, 0, uneven="pad")
    stock = DataLoader(
        range(16), **{form: as_sampler(shard if form == "sampler" else shard.batch(2))}
    )
    with pytest.raises(ValueError, match="already sharded"):
        items(prepare_data_loader(stock, None, 2, 0, use_seedable_sampler=seedable))


def test_accelerate_may_not_rewind_a_sampler(accelerator):
    (sampler := us.RandomSampler(10)).load_state_dict(loaded(10).state_dict())
    prepared = accelerator.prepare(DataLoader(range(10), 2, sampler=as_sampler(sampler)))
    with pytest.raises(ValueError, match=r"prepared loader's set_epoch\(2\)"):
        items(prepared)
    prepared.set_epoch(2)
    assert items(prepared) == OWN[10:]


def test_the_dialects_objects_pass_for_torchs_and_stay_themselves(accelerator):
    loader = dialect.DataLoader(range(6), 2, sampler=dialect.DistributedSampler(range(6), 1, 0))
    assert isinstance(loader, DataLoader)
    assert isinstance(loader.sampler, torch.utils.data.DistributedSampler)
    assert not isinstance(loader.sampler, torch.utils.data.RandomSampler)
    for other in (pickle.loads(pickle.dumps(loader)), copy.deepcopy(loader), copy.copy(loader)):
        assert (type(other), items(other)) == (dialect.DataLoader, items(loader))
    assert type(loader.__class__(range(2))) is dialect.DataLoader
    assert sorted(flat(items(accelerator.prepare(loader)))) == list(range(6))


@pytest.mark.parametrize("prepare", [False, True])
@pytest.mark.parametrize("accumulate", [1, 4])
def test_the_stock_transformers_trainer_resumes_exactly(accelerator, prepare, accumulate, tmp_path):
    import transformers

    job = Job(tmp_path)

    class Stock(transformers.Trainer):
        def get_train_dataloader(self):
            batches = as_dataloader(job.loader())
            return self.accelerator.prepare(batches) if prepare else batches

        def compute_loss(self, model, inputs, **_):
            self.seen.append(record(inputs))
            return model(inputs["x"][:, None]).sum()

    def run(step=None):
        arguments = transformers.TrainingArguments(
            tmp_path,
            num_train_epochs=EPOCHS,
            gradient_accumulation_steps=accumulate,
            save_strategy="no" if step else "steps",
            save_steps=1,
            use_cpu=True,
            report_to=[],
            disable_tqdm=True,
        )
        trainer = Stock(torch.nn.Linear(1, 1), arguments, train_dataset=range(ROWS))
        trainer.seen = []
        trainer.train(step and str(tmp_path / f"checkpoint-{step}"))
        return trainer.seen

    unbroken = run()
    assert unbroken == list(map(record, job.loader().steps(18)))
    for step, done in {1: [(6, 6), (8, 8)], 4: [(1, 4), (3, 10)]}[accumulate]:
        job.rows_read()
        assert run(step) == unbroken[done:]
        assert job.rows_read() == [row for batch in unbroken[done:] for row, _ in batch]
