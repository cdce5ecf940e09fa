"""Beyond the trainers' contract."""

import json

import numpy as np
import pytest
import torch
import transformers
from transformers import TrainerCallback

import unisample as us
from tests.chunks import Numbers
from tests.trainers.drivers.with_transformers import Model, Stop, arguments, count, run
from tests.trainers.jobs import ROWS, Job, record
from unisample.adapters.transformers import Trainer

pytestmark = pytest.mark.slow


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def train(data, folder, *callbacks, resume=False, kind=Trainer, **options):
    args = arguments(folder, **options)
    trainer = kind(Model(), args, train_dataset=data, callbacks=list(callbacks))
    run(trainer, resume)
    return trainer


def own(loader, steps):
    return list(map(record, loader.steps(steps)))


def rows(size=ROWS):
    return [{"id": n, "x": float(n)} for n in range(size)]


class Events(TrainerCallback):
    def __init__(self):
        self.log = []

    def on_step_end(self, args, state, control, lr_scheduler, **more):
        step = state.global_step, state.max_steps, state.num_train_epochs
        self.log.append((*step, round(state.epoch, 6), lr_scheduler.get_last_lr()))

    def on_epoch_end(self, args, state, control, **more):
        self.log.append(("end", round(state.epoch, 6)))


SCHEDULES = [
    {},
    {"gradient_accumulation_steps": 4},
    {"max_steps": 8},
    {"max_steps": 5, "gradient_accumulation_steps": 4},
    {"num_train_epochs": 1.5},
]


@pytest.mark.parametrize("options", SCHEDULES)
def test_steps_epochs_and_rates_are_the_stock_trainers_also_when_resumed(job, options):
    ours, theirs, resumed = Events(), Events(), Events()
    seen = train(job.loader(), job.folder, ours, save_strategy="steps", save_steps=1, **options)
    stock = {"kind": transformers.Trainer, "per_device_train_batch_size": 4}
    train(rows(), job.folder, theirs, **stock, **options)
    assert ours.log == theirs.log
    checkpoint = str(job.folder / "checkpoint-3")
    rest = train(job.loader(), job.folder, resumed, resume=checkpoint, **options).model.seen
    assert resumed.log == ours.log[[entry[0] for entry in ours.log].index(4) :]
    assert rest == seen.model.seen[-len(rest) :]


def test_other_datasets_are_treated_as_in_the_stock_trainer(job):
    def results(kind):
        first = train(rows(), job.folder / kind.__module__, Stop(4), kind=kind)
        second = train(rows(), job.folder / kind.__module__, kind=kind, resume=True)
        return first.model.seen, second.model.seen, second.predict(rows()).predictions.tolist()

    assert results(Trainer) == results(transformers.Trainer)


@pytest.mark.parametrize("accumulate", [1, 2])
def test_another_batch_size_goes_on_at_the_same_row(job, accumulate):
    options = {"gradient_accumulation_steps": accumulate}
    first = train(job.loader(), job.folder, Stop(8), **options).model.seen
    trainer = train(Job(job.folder, batch_size=3).loader(), job.folder, resume=True, **options)
    assert np.concatenate(first + trainer.model.seen).tolist() == (
        np.concatenate(own(job.loader(), 18)).tolist()
    )
    assert (trainer.state.global_step, trainer.state.epoch) == (trainer.state.max_steps, 3)


@pytest.mark.parametrize("options", [{}, {"max_steps": 4}])
def test_a_finished_run_has_nothing_to_resume(job, options):
    train(job.loader(), job.folder, save_strategy="epoch", **options)
    assert train(job.loader(), job.folder, resume=True, **options).model.seen == []


def test_an_epoch_that_a_callback_cut_short_stays_over(job):
    class Cut(TrainerCallback):
        def on_step_end(self, args, state, control, **more):
            control.should_epoch_stop = state.global_step == 2

    seen = train(job.loader(), job.folder, Cut(), save_strategy="epoch").model.seen
    batches = own(job.loader(), 18)
    assert seen == batches[:2] + batches[6:]
    checkpoint = str(job.folder / "checkpoint-2")
    assert train(job.loader(), job.folder, resume=checkpoint).model.seen == batches[6:]


def test_a_loader_of_unknown_length_resumes(job):
    def loader():
        chunks = us.ChunkDataset(Numbers([5, 3, 6]), 4)
        return us.Loader(chunks).map(lambda ids: {"id": ids, "x": ids})

    for stop in (3, 4, 5):
        folder = job.folder / str(stop)
        first = train(loader(), folder, Stop(stop), max_steps=10).model.seen
        rest = train(loader(), folder, resume=True, max_steps=10).model.seen
        assert first + rest == own(loader(), 10)


def test_a_run_starts_at_epoch_0_unless_the_loader_was_placed(job):
    batches, loader = own(job.loader(), 18), job.loader()
    list(loader)
    assert train(loader, job.folder).model.seen == batches
    assert train(loader, job.folder).model.seen == batches
    loader.set_epoch(2)
    assert train(loader, job.folder).model.seen == batches[12:]
    list((other := job.loader()).steps(8))
    loader.load_state_dict(other.state_dict())
    assert train(loader, job.folder).model.seen == batches[8:]
    loader.set_epoch(3)
    with pytest.raises(ValueError, match="leaves nothing to train on"):
        train(loader, job.folder)


def test_a_checkpoint_without_the_state_needs_ignore_data_skip(job):
    train(job.loader(), job.folder, Stop(8))
    (job.folder / "checkpoint-8/loader_state.json").unlink()
    with pytest.raises(ValueError, match="ignore_data_skip=True"):
        train(job.loader(), job.folder, resume=True)
    trainer = train(job.loader(), job.folder, resume=True, ignore_data_skip=True)
    assert trainer.model.seen == own(job.loader(), 18)[6:]


def test_the_checkpoint_holds_the_loaders_own_state(job):
    train(job.loader(), job.folder, Stop(8))
    list((loader := job.loader()).steps(8))
    saved = json.loads((job.folder / "checkpoint-8/loader_state.json").read_text())
    assert saved == loader.state_dict()
    with pytest.raises(ValueError, match="size"):
        train(us.Loader(rows(30), 4, shuffle=True, seed=3), job.folder, resume=True)


def test_evaluating_on_the_training_loader_disturbs_nothing(job):
    loader = job.loader(num_workers=2, workers="threads")
    args = arguments(job.folder, eval_strategy="steps", eval_steps=2)
    evaluated = {"train": loader, "few": us.Loader(rows(5), 3), "stock": rows(3)}
    trainer = Trainer(Model(), args, train_dataset=loader, eval_dataset=evaluated)
    trainer.train()
    assert trainer.model.seen == own(job.loader(), 18)
    losses = [trainer.evaluate()[f"eval_{name}_loss"] for name in evaluated]
    assert losses == pytest.approx([10.5, 2, 1], rel=1e-2)


@pytest.mark.parametrize("last_batch", ["short", "pad"])
def test_predict_gives_each_row_once_in_order(job, last_batch):
    loader = us.Loader(rows(), 5, last_batch=last_batch)
    output = Trainer(Model(), arguments(job.folder)).predict(loader)
    assert output.predictions.tolist() == list(range(ROWS))
    assert count(loader, job.folder) == list(range(ROWS))


def test_metrics_by_batch_are_told_of_the_last(job):
    calls = []

    def metrics(prediction, compute_result):
        calls.append((len(prediction.losses), compute_result))
        return {}

    args = arguments(job.folder, batch_eval_metrics=True, include_for_metrics=["loss"])
    Trainer(Model(), args, compute_metrics=metrics).evaluate(us.Loader(rows(7), 3))
    assert calls == [(3, False), (3, False), (1, True)]


def test_columns_that_the_model_cannot_take_are_left_out(job):
    loader = us.Loader([row | {"text": "a"} for row in rows(4)], 4)
    assert len(train(loader, job.folder).model.seen) == 3
    with pytest.raises(TypeError, match="text"):
        train(loader, job.folder, remove_unused_columns=False)


@pytest.mark.parametrize(
    ("loader", "options", "message"),
    [
        (us.Loader(range(4), 2), {}, "batches that are dicts"),
        (us.Loader(rows(), 2, last_batch="pad"), {}, "'short' or 'drop'"),
        (us.Loader(rows(), 2, with_info=True), {}, "index column"),
        (us.Loader(rows(), 2, num_replicas=2), {}, "rank 0 of 2"),
        (us.Loader(rows(), 99, last_batch="drop"), {}, "no batch"),
        (us.Loader(rows(), 2), {"auto_find_batch_size": True}, "set the size on the Loader"),
    ],
)
def test_errors(job, loader, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        train(loader, job.folder, **options)


def test_a_collator_of_transformers_serves_as_batchify(job):
    class Labelled(Model):
        def forward(self, x, labels):
            return super().forward(labels, x)

    data, args = [{"x": 0.0, "label": n} for n in range(5)], arguments(job.folder, label_names=None)
    for rule in (transformers.default_data_collator, None):
        output = Trainer(Labelled(), args).predict(us.Loader(data, 2, batchify=rule))
        assert output.label_ids.tolist() == list(range(5))


def test_a_collator_that_would_be_passed_over_is_refused(job):
    trainer = Trainer(Model(), arguments(job.folder), list, job.loader())
    with pytest.raises(ValueError, match=r"Loader\(batchify="):
        trainer.train()


def test_the_model_card_has_the_loaders_batch_size(job):
    trainer = train(job.loader(), job.folder)
    trainer.model.config = transformers.PretrainedConfig()
    trainer.create_model_card()
    assert "- train_batch_size: 4\n" in (job.folder / "README.md").read_text()
    assert trainer.args.per_device_train_batch_size == 8


def test_a_changed_training_loop_is_refused(job, monkeypatch):
    monkeypatch.setattr(transformers.Trainer, "_run_epoch", lambda self: None)
    with pytest.raises(RuntimeError, match="get_resumed_dataloader in transformers"):
        train(job.loader(), job.folder)


def test_the_packed_loss_equals_the_unpacked_one(job):
    name = "distilbert/distilgpt2"
    model = transformers.AutoModelForCausalLM.from_pretrained(name).eval()
    texts = ["The cat sat on the mat.", "Rain is due on Monday, then sun.", "Hello there", "No."]
    tokens = transformers.AutoTokenizer.from_pretrained(name)(texts)["input_ids"]

    def loader(rule):
        return us.Loader(tokens, len(tokens), batchify=rule, backend="torch")

    packed = loader(us.Pack(16).for_transformers())
    padded = loader(us.Pad().for_transformers(causal_lm=True))
    assert len(packed.peek()["input_ids"]) == 2
    with torch.no_grad():
        alone = [model(ids := torch.tensor([row]), labels=ids).loss.item() for row in tokens]
        losses = [model(**one.peek()).loss.item() for one in (packed, padded)]
    trainer = Trainer(model, arguments(job.folder, label_names=None))
    losses += [trainer.evaluate(one)["eval_loss"] for one in (packed, padded)]
    expected = np.average(alone, weights=[len(row) - 1 for row in tokens])
    assert losses == pytest.approx([expected] * 4, rel=1e-5)
