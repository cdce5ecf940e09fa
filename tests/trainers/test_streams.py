"""Every trainer and adapter over a stream, which has no length and no indices."""

import importlib
import os
from dataclasses import replace

import jax
import numpy as np
import pytest

import unisample as us
from tests.adapters.test_keras import REPEAT
from tests.trainers.jobs import EPOCHS, ROWS, Job, noisy, record
from tests.trainers.keras_process import call
from unisample.adapters.jax import batches
from unisample.adapters.torch import as_dataloader

pytestmark = pytest.mark.slow

STEPS = 6


def rows():
    return ({"id": np.int32(n), "x": np.float32(0)} for n in range(ROWS + 5))


def is_wanted(row):
    return row["id"] < ROWS


class StreamJob(Job):
    def loader(self, **options):
        options = dict(zip(("num_replicas", "rank"), self.ranks, strict=True)) | options
        stream = us.StreamDataset(rows).filter(is_wanted).shuffle(10).random_map(noisy)
        return us.Loader(stream, self.batch_size, seed=3, **options)


class RankedJob(StreamJob):
    def loader(self):
        world = int(os.environ.get("WORLD_SIZE", 1))
        return super().loader(num_replicas=world, rank=int(os.environ.get("RANK", 0)))


def driver(name):
    return importlib.import_module(f"tests.trainers.drivers.{name}")


def own_batches(job):
    return list(map(record, job.loader().steps(EPOCHS * STEPS)))


@pytest.mark.parametrize("stop", [STEPS, STEPS + 2])
@pytest.mark.parametrize("name", ["with_fabric", "with_lightning", "with_mindspore"])
def test_a_run_resumes(name, stop, tmp_path):
    job, train = StreamJob(tmp_path), driver(name).train
    assert train(replace(job, stop_after=stop)) + train(replace(job, resume=True)) == own_batches(
        job
    )


@pytest.mark.parametrize(
    "name", ["with_accelerate", "with_lightning", "with_mindspore", "with_transformers"]
)
def test_evaluation_counts_each_row_once(name, tmp_path):
    assert sorted(driver(name).evaluate(StreamJob(tmp_path))) == list(range(ROWS))


def test_transformers_needs_max_steps_and_resumes(tmp_path):
    theirs, job = driver("with_transformers"), StreamJob(tmp_path)
    with pytest.raises(ValueError, match="max_steps"):
        theirs.train(job)
    seen = []
    for stop in (STEPS + 2, None):
        arguments = theirs.arguments(tmp_path, max_steps=EPOCHS * STEPS)
        trainer = theirs.Trainer(
            theirs.Model(), arguments, train_dataset=job.loader(), callbacks=[theirs.Stop(stop)]
        )
        theirs.run(trainer, resume=stop is None)
        seen += trainer.model.seen
    assert seen == own_batches(job)


def test_keras_needs_steps_per_epoch(tmp_path):
    job = StreamJob(tmp_path)
    with pytest.raises(ValueError, match="steps_per_epoch"):
        call("jax", "train", job)
    trained, *_ = call("jax", "fit", job.loader(), steps_per_epoch=9, epochs=2, **REPEAT)
    assert trained == own_batches(job)


def test_lightning_needs_the_loader_to_have_its_ranks(tmp_path):
    job, theirs = RankedJob(tmp_path), driver("with_lightning")
    with pytest.raises(TypeError, match="num_replicas=trainer"):
        len(as_dataloader(job.loader()).sampler)
    head = theirs.train_on_two(replace(job, batch_size=2, stop_after=STEPS + 2))
    assert head + theirs.train(replace(job, resume=True)) == own_batches(job)


def test_a_jax_sharding_needs_a_tail_that_it_can_take():
    sharding = jax.NamedSharding(jax.make_mesh((8,), ("data",)), jax.P("data"))
    stream = us.StreamDataset(range(20))
    with pytest.raises(ValueError, match="'pad'"):
        batches(us.Loader(stream, 8), sharding)
    assert len(list(batches(us.Loader(stream, 8, last_batch="pad"), sharding))) == 3
