"""Under `skip_errors`, each adapter is right or loud."""

from functools import partial

import numpy as np
import pytest

import unisample as us
from tests.bad_rows import check, failing, skipped
from tests.reading import items, saved

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:::lightning")]


def numbers(*bad, **options):
    return us.Loader(failing(8, *bad), 2, skip_errors=9, **options)


def records(*bad, **options):
    data = us.ArrayDataset(id=np.arange(8, dtype="i4"), x=np.arange(8, dtype="f4"))
    return us.Loader(data.map(partial(check, bad), columns="id"), 2, skip_errors=9, **options)


def test_as_dataloader():
    from unisample.adapters.torch import as_dataloader

    loader = numbers(0, 2, 3)
    assert items(as_dataloader(loader)) == [[1], [4, 5], [6, 7]]
    assert (skipped(loader), loader.epoch) == ([0, 2, 3], 1)


def test_a_pass_can_insist_on_every_step():
    loader = numbers(2, 3)
    loader.engine.steps_are_counted = True
    with pytest.raises(ValueError, match="counts on every step"):
        items(loader)


def test_a_jax_sharding_needs_pad():
    import jax

    from unisample.adapters.jax import batches

    sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices()[:2], "rows"), jax.P("rows"))
    with pytest.raises(ValueError, match=r"skip_errors=9 may shorten.*'pad'"):
        batches(numbers(0), sharding=sharding)
    loader = numbers(0, 2, 3, last_batch="pad", backend="jax", device=sharding)
    assert items(loader, 2) == [[[1, 1], [False, True]], [[1, 1], [False, False]]]


def test_mindspore():
    from unisample.adapters.mindspore import as_dataset

    def rows(loader):
        return items(as_dataset(loader).create_tuple_iterator(num_epochs=1, output_numpy=True))

    loader = numbers(0, 5)
    assert rows(loader) == [[[1]], [[2, 3]], [[4]], [[6, 7]]]
    assert (skipped(loader), loader.epoch) == ([0, 5], 1)
    with pytest.raises(RuntimeError, match="counts on every step"):
        rows(numbers(2, 3))
    assert rows(numbers(2, 3, last_batch="pad"))[1] == [[0, 0], [False, False]]


@pytest.mark.parametrize("bad", [(0,), (6, 7)])
def test_accelerate_knows_the_last_step_or_refuses(bad):
    from tests.trainers.drivers.with_accelerate import started
    from unisample.adapters.torch import as_dataloader

    with started() as accelerator:
        batches = accelerator.prepare(as_dataloader(numbers(*bad)))
        ends = right_or_loud(
            lambda: [accelerator.gradient_state.end_of_dataloader for _ in batches]
        )
    assert ends is None or ends[-1]


def right_or_loud(run):
    try:
        return run()
    except ValueError as error:
        if "counts on every step" not in str(error):
            raise
        return None


def test_accelerate_gathers_the_real_rows():
    from tests.trainers.drivers.with_accelerate import started
    from unisample.adapters.torch import as_dataloader

    with started() as accelerator:
        loader = us.Loader(failing(4, 1), 4, last_batch="pad", skip_errors=1)
        batches = accelerator.prepare(as_dataloader(loader))
        found = [accelerator.gather_for_metrics(rows).tolist() for rows, _ in batches]
    assert found == [[0, 2, 3]]


@pytest.mark.parametrize(
    "bad",
    [
        (0,),
        (2, 3),
    ],
)
def test_lightning_validates_after_each_epoch_or_refuses(bad):
    import lightning
    import torch

    from tests.trainers.drivers.with_lightning import QUIET, placement
    from unisample.adapters.torch import as_dataloader

    validated = []

    class Module(lightning.LightningModule):
        def training_step(self, batch):
            return None

        def validation_step(self, batch):
            validated.append(self.current_epoch)

        def configure_optimizers(self):
            return torch.optim.SGD([torch.zeros(1, requires_grad=True)])

    options = QUIET | placement() | {"max_epochs": 2, "enable_checkpointing": False}
    trainer = lightning.Trainer(**options | {"num_sanity_val_steps": 0})
    loaders = as_dataloader(numbers(*bad)), as_dataloader(us.Loader([0], 1))
    assert right_or_loud(lambda: trainer.fit(Module(), *loaders) or validated) in (None, [0, 1])


def test_transformers_trains_on_the_good_rows(tmp_path):
    from tests.trainers.drivers.with_transformers import Model, arguments
    from tests.trainers.jobs import record
    from unisample.adapters.transformers import Trainer

    loader, expected = records(0, 3), records(0, 3)
    trainer = Trainer(Model(), arguments(tmp_path, num_train_epochs=2), train_dataset=loader)
    trainer.train()
    assert trainer.model.seen == list(map(record, [*expected, *expected]))
    assert (skipped(loader), saved(loader)) == ([0, 3], saved(expected))
    with pytest.raises(ValueError, match="counts on every step"):
        Trainer(Model(), arguments(tmp_path), train_dataset=records(2, 3)).train()


@pytest.mark.parametrize("last_batch", ["short", "pad"])
def test_transformers_predicts_the_good_rows(tmp_path, last_batch):
    from tests.trainers.drivers.with_transformers import Model, arguments
    from unisample.adapters.transformers import Trainer

    loader = us.Loader(records(1, 6).dataset, 4, last_batch=last_batch, skip_errors=2)
    output = Trainer(Model(), arguments(tmp_path)).predict(loader)
    assert (output.predictions.tolist(), skipped(loader)) == ([0, 2, 3, 4, 5, 7], [1, 6])


def test_keras():
    from tests.trainers.jobs import record
    from tests.trainers.keras_process import call

    assert call("jax", "fit", records(0, 5), epochs=2)[0] == list(map(record, records(0, 5))) * 2
    with pytest.raises(ValueError, match="ended after 3 of its 4 batches"):
        call("jax", "fit", records(2, 3), epochs=2)
