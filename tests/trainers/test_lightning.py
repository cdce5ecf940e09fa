"""Lightning's many kinds of checkpoint, and Fabric's count of epochs."""

import itertools

import lightning
import pytest
import pytorch_lightning
import torch
from lightning_fabric.plugins.environments import LightningEnvironment

import unisample as us
from tests.chunks import Numbers
from tests.reading import flat, items, plain
from tests.trainers.drivers.with_fabric import set_up
from tests.trainers.drivers.with_lightning import QUIET, placement
from unisample.adapters.lightning import ResumeLoaders
from unisample.adapters.torch import as_dataloader, as_sampler, resuming
from unisample.dialects import torch as dialect

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::lightning")]

STEPS, EPOCHS = 4, 3


def shuffled(rows=2 * STEPS):
    return us.Loader(range(rows), 2, shuffle=True, backend="torch")


LOADERS = {
    "as_dataloader": lambda: as_dataloader(shuffled()),
    "Loader": shuffled,
    "dialect": lambda: dialect.DataLoader(
        range(2 * STEPS), 2, sampler=dialect.DistributedSampler(range(2 * STEPS), 1, 0)
    ),
    "dialect, shuffled": lambda: dialect.DataLoader(range(2 * STEPS), 2, shuffle=True),
    "dialect, workers": lambda: dialect.DataLoader(
        range(2 * STEPS), 2, shuffle=True, num_workers=1, multiprocessing_context="fork"
    ),
    "no length": lambda: as_dataloader(us.Loader(us.ChunkDataset(Numbers([3, 1, 4]), 2))),
    "cycled": lambda: [as_dataloader(shuffled()), as_dataloader(shuffled(6))],
}


class Hooks:
    """A module that notes its batches, and may save wherever Lightning's own callback would."""

    def __init__(self, make, estimate=False, folder=None):
        super().__init__()
        self.make, self.estimate, self.folder = make, estimate, folder
        self.layer, self.seen, self.saved = torch.nn.Linear(1, 1), [], []
        self.counts = []  # each batch's number in its epoch, and the step that loggers are given

    def train_dataloader(self):
        return self.make()

    def val_dataloader(self):
        return as_dataloader(us.Loader(range(2), 2))

    def configure_optimizers(self):
        if self.estimate:
            assert self.trainer.estimated_stepping_batches
        return torch.optim.SGD(self.parameters(), 0)

    def training_step(self, batch, batch_idx):
        self.seen.append((self.current_epoch, plain(batch)))
        self.counts.append((batch_idx, self.trainer.fit_loop.epoch_loop._batches_that_stepped))
        return self.layer.weight.sum()

    def validation_step(self, batch):
        pass

    def save(self, *_):
        if self.folder and not self.trainer.sanity_checking:
            self.saved.append((len(self.seen), self.folder / f"{len(self.saved)}.ckpt"))
            self.trainer.save_checkpoint(self.saved[-1][1])

    on_train_batch_end = on_validation_end = on_train_epoch_end = save


class Module(Hooks, lightning.LightningModule):
    pass


def trainer(hooked=True, **options):
    settings = {"max_epochs": EPOCHS, "limit_val_batches": 0, "enable_checkpointing": False}
    made = lightning.Trainer(**QUIET | placement() | settings | options)
    others = [one for one in made.callbacks if not isinstance(one, resuming.Hooks)]
    made.callbacks = [*others, ResumeLoaders()] if hooked else others
    return made


def fit(module, path=None, **options):
    trainer(**options).fit(module, ckpt_path=path)
    return module.seen


def outline(seen):
    """What must hold where the order follows torch's generator: each epoch's distinct rows."""
    epochs = itertools.groupby(seen, lambda step: step[0])
    return [(epoch, len(set(flat([rows for _, rows in steps])))) for epoch, steps in epochs]


SETTINGS = {
    "plain": {},
    "limited": {"limit_train_batches": 3},
    "one batch": {"limit_train_batches": 1},
    "by steps": {"max_steps": 2 * STEPS + 2, "limit_val_batches": 1},
    "validated": {"limit_val_batches": 1, "val_check_interval": 2},
    "reloaded": {"reload_dataloaders_every_n_epochs": 1},
}
CASES = [
    *itertools.product(["as_dataloader", "dialect"], SETTINGS, [False, True]),
    *itertools.product(["Loader", "dialect, shuffled"], ["plain", "limited"], [True]),
    *itertools.product(["no length", "cycled"], ["plain", "limited"], [False]),
    ("dialect, workers", "limited", False),
]


@pytest.mark.parametrize(("kind", "settings", "estimate"), CASES)
def test_every_checkpoint_resumes_the_unbroken_run(kind, settings, estimate, tmp_path):
    first, options = Module(LOADERS[kind], estimate, tmp_path), SETTINGS[settings]
    unbroken = fit(first, **options)
    view = outline if kind.startswith("dialect, ") else list
    for done, path in first.saved:
        if done <= 2 * STEPS:
            resumed = fit(Module(LOADERS[kind], estimate), path, **options)
            assert (path.name, view(unbroken[:done] + resumed)) == (path.name, view(unbroken))


@pytest.mark.parametrize(
    "kind", ["as_dataloader", "no length", "cycled", "dialect", "dialect, workers"]
)
@pytest.mark.parametrize("hook", ["on_before_batch_transfer", "on_before_backward"])
def test_a_checkpoint_from_inside_a_step_gives_its_batch_again(kind, hook, tmp_path):
    """A signal or an exception may save at any moment."""

    def save(self, value, *_):
        self.saved.append((self.global_step, tmp_path / f"{self.global_step}.ckpt"))
        self.trainer.save_checkpoint(self.saved[-1][1])
        return value

    first = type("Saving", (Module,), {hook: save})(LOADERS[kind])
    unbroken = fit(first, max_epochs=2)
    for done, path in first.saved[STEPS - 2 : STEPS + 2]:
        assert (done, fit(Module(first.make), path, max_epochs=2)) == (done, unbroken[done:])


@pytest.mark.parametrize("kind", ["as_dataloader", "no length"])
def test_a_checkpoint_after_an_exception_gives_the_failed_batch_again(kind, tmp_path):
    class Failing(Module):
        def on_before_backward(self, loss):
            if self.global_step == 2:
                raise MemoryError

    with pytest.raises(MemoryError):
        (failed := trainer(max_epochs=1)).fit(Failing(LOADERS[kind]))
    failed.save_checkpoint(tmp_path / "last.ckpt")
    resumed = fit(Module(LOADERS[kind]), tmp_path / "last.ckpt", max_epochs=1)
    assert resumed == fit(Module(LOADERS[kind]), max_epochs=1)[2:]


def stream():
    return us.Loader(us.StreamDataset(range(2 * STEPS)).shuffle(4), 2, backend="torch")


@pytest.mark.parametrize("reload", [0, 1])
def test_a_stream_resumes_from_an_epochs_last_batch(reload, tmp_path):
    def module(folder=None):
        kept = as_dataloader(stream())
        return Module(lambda: kept, folder=folder)

    options = {"limit_val_batches": 1, "reload_dataloaders_every_n_epochs": reload}
    unbroken = fit(first := module(tmp_path), **options)
    at_end = [path for done, path in first.saved if done == STEPS]
    assert len(at_end) == 3  # after the batch, after validation, and after the epoch
    for path in at_end:
        assert fit(resumed := module(), path, **options) == unbroken[STEPS:]
        assert [index for index, _ in resumed.counts] == [*range(STEPS)] * (EPOCHS - 1)
        if path == at_end[0]:
            assert resumed.counts == first.counts[STEPS:]


@pytest.mark.parametrize("make", [shuffled, stream])
@pytest.mark.parametrize("wrap", [as_dataloader, lambda loader: loader], ids=["wrapped", "bare"])
def test_a_loader_that_is_made_anew_for_each_epoch_gets_that_epochs_order(make, wrap):
    seen = fit(Module(lambda: wrap(make())), reload_dataloaders_every_n_epochs=1)
    assert [rows for _, rows in seen] == items(make().steps(EPOCHS * STEPS))


@pytest.mark.parametrize("kind", ["as_dataloader", "dialect", "no length"])
@pytest.mark.parametrize("limits", [{}, {"max_steps": EPOCHS * STEPS}], ids=["epochs", "steps"])
def test_a_run_that_max_steps_stopped_goes_on_inside_its_epoch(kind, limits, tmp_path):
    unbroken = fit(Module(LOADERS[kind]))
    for stop in (1, STEPS, STEPS + 3):
        stopped = trainer(max_steps=stop)
        stopped.fit(Module(LOADERS[kind]))
        stopped.save_checkpoint(tmp_path / "last.ckpt")
        assert fit(Module(LOADERS[kind]), tmp_path / "last.ckpt", **limits) == unbroken[stop:]


@pytest.mark.parametrize("settings", ["plain", "limited"])
def test_an_ordinary_resume_needs_no_callback(settings, tmp_path):
    first = Module(LOADERS["as_dataloader"], folder=tmp_path)
    options = SETTINGS[settings] | {"hooked": False}
    unbroken = fit(first, **options)
    for done, path in first.saved:
        assert fit(Module(first.make), path, **options) == unbroken[done:]


@pytest.mark.parametrize(
    ("kind", "estimate", "options", "number"),
    [
        ("as_dataloader", True, {}, 2),
        ("as_dataloader", False, {"max_steps": 2}, -1),
        ("no length", False, {}, 2),
        ("dialect", True, {}, 2),
        ("dialect", False, {}, STEPS - 1),
    ],
)
def test_any_other_is_refused_without_it(kind, estimate, options, number, tmp_path):
    fit(first := Module(LOADERS[kind], folder=tmp_path), **options)
    with pytest.raises(ValueError, match=r"unisample\.adapters\.lightning\.ResumeLoaders"):
        fit(Module(first.make, estimate), first.saved[number][1], hooked=False)


def test_the_entry_point_gives_a_stock_trainer_the_callback(tmp_path, monkeypatch):
    (info := tmp_path / "hooks-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: hooks\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[pytorch_lightning.callbacks_factory]\n"
        "unisample = unisample.adapters.pytorch_lightning:ResumeLoaders\n"
    )
    monkeypatch.syspath_prepend(tmp_path)

    class Standalone(Hooks, pytorch_lightning.LightningModule):
        pass

    def run(folder=None, path=None):
        module = Standalone(lambda: as_dataloader(us.Loader(range(20), 2)), True, folder)
        plugins = [LightningEnvironment()]
        options = QUIET | placement() | {"plugins": plugins, "enable_checkpointing": False}
        pytorch_lightning.Trainer(max_epochs=1, **options).fit(module, ckpt_path=path)
        return module

    resumed = run(path=run(tmp_path).saved[2][1])
    assert flat([rows for _, rows in resumed.seen]) == list(range(6, 20))


def test_the_callback_leaves_other_loaders_alone(tmp_path):
    first = Module(lambda: torch.utils.data.DataLoader(range(8), 2), folder=tmp_path)
    fit(first, max_steps=2)
    for _, path in first.saved:
        assert fit(Module(first.make), path) == fit(Module(first.make), path, hooked=False)


# Fabric


def own_batches():
    return items(shuffled().steps(5 * STEPS))


def state_after(steps):
    items((loader := shuffled()).steps(steps))
    return loader.state_dict()


@pytest.mark.parametrize("done", [1, STEPS, 2 * STEPS, 2 * STEPS + 1])
@pytest.mark.parametrize("when", ["before setup", "after setup", "after a pass"])
def test_fabric_goes_on_from_a_loaded_state(done, when):
    loader = shuffled()
    if when == "before setup":
        loader.load_state_dict(state_after(done))
    batches = set_up(loader)[1]
    if when == "after a pass":
        items(batches)
    if when != "before setup":
        loader.load_state_dict(state_after(done))
    assert [b for _ in range(loader.epoch, 5) for b in items(batches)] == own_batches()[done:]


def test_fabric_keeps_an_epoch_that_the_user_sets():
    batches = set_up(loader := shuffled())[1]
    loader.set_epoch(3)
    assert items(batches) == own_batches()[3 * STEPS : 4 * STEPS]
    batches.sampler.set_epoch(2)
    assert items(batches) == own_batches()[2 * STEPS : 3 * STEPS]


def test_fabric_resumes_after_an_epoch_that_break_and_set_epoch_ended():
    def train(loader, epochs):
        batches, seen = set_up(loader)[1], []
        for epoch in range(loader.epoch, epochs):
            seen.append(items(batches, 2))
            loader.set_epoch(epoch + 1)
        return seen

    first, second = shuffled(), shuffled()
    before = train(first, 1)
    second.load_state_dict(first.state_dict())
    assert before + train(second, EPOCHS) == train(shuffled(), EPOCHS)


def test_fabric_may_not_rewind_a_loader_or_a_sampler():
    fabric, ours = set_up(shuffled())[0], as_dataloader(shuffled())
    items(fabric.setup_dataloaders(ours))
    with pytest.raises(ValueError, match="set up before"):
        items(fabric.setup_dataloaders(ours))
    sampler = us.RandomSampler(2 * STEPS)
    sampler.load_state_dict(state_after(2 * STEPS))
    stock = torch.utils.data.DataLoader(range(2 * STEPS), 2, sampler=as_sampler(sampler))
    with pytest.raises(ValueError, match="loaded at epoch 2; use as_dataloader"):
        items(fabric.setup_dataloaders(stock))


def test_fabric_may_not_undo_set_epoch_on_a_stock_dataloaders_sampler():
    sampler = us.RandomSampler(6)
    stock = torch.utils.data.DataLoader(range(6), 2, sampler=as_sampler(sampler))
    batches = set_up(shuffled())[0].setup_dataloaders(stock)
    for epoch in range(2):
        sampler.set_epoch(epoch)
        expected = sampler.indices().tolist()
        assert flat(items(batches)) == expected
    sampler.set_epoch(5)
    with pytest.raises(ValueError, match=r"ask for 2, but .* epoch 5"):
        items(batches)


def test_a_users_own_calls_of_the_samplers_set_epoch_keep_their_meaning():
    ours = as_dataloader(shuffled())
    ours.load_state_dict(state_after(STEPS))
    ours.sampler.set_epoch(0)
    assert items(ours) == []
    for epoch in (0, 3):
        ours.load_state_dict(state_after(2 * STEPS + 1))
        with pytest.raises(ValueError, match="would discard the loaded position"):
            ours.sampler.set_epoch(epoch), items(ours)
