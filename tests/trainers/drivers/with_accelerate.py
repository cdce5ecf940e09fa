"""Accelerate's own recipe: `save_state`, then `load_state` and `skip_first_batches`."""

import json
from contextlib import contextmanager

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState, GradientState

from tests.trainers.jobs import EPOCHS, record
from tests.trainers.ranks import joined, on_two
from unisample.adapters.torch import as_dataloader

ACCUMULATES = True


@contextmanager
def started(**options):
    """An Accelerator that neither finds nor leaves any state in this process."""
    AcceleratorState._reset_state(reset_partial_state=True)
    try:
        yield Accelerator(cpu=True, **options)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)
        GradientState._reset_state()


def train(job):
    with started(gradient_accumulation_steps=job.accumulate) as accelerator:
        loader, model = job.loader(), torch.nn.Linear(1, 1)
        optimizer = torch.optim.SGD(model.parameters(), 0)
        model, optimizer, batches = accelerator.prepare(model, optimizer, as_dataloader(loader))
        first = done = 0
        if job.resume:
            accelerator.load_state(job.folder / "checkpoint")
            first, done = divmod(json.loads((job.folder / "step").read_text()), len(batches))
        seen = []
        for epoch in range(first, EPOCHS):
            resumed = job.resume and epoch == first
            for batch in accelerator.skip_first_batches(batches, done) if resumed else batches:
                with accelerator.accumulate(model):
                    accelerator.backward(model(batch["x"][:, None]).sum())
                    optimizer.step()
                    optimizer.zero_grad()
                seen.append(record(batch))
                if job.curious:
                    len(batches), loader.peek()
                if len(seen) == job.stop_after:
                    assert accelerator.sync_gradients
                    accelerator.save_state(job.folder / "checkpoint")
                    if accelerator.is_main_process:
                        (job.folder / "step").write_text(json.dumps(len(seen)))
                    return seen
        return seen


def evaluate(job):
    with started() as accelerator:
        batches = accelerator.prepare(as_dataloader(job.loader()))
        return [
            n for batch in batches for n in accelerator.gather_for_metrics(batch["id"]).tolist()
        ]


def train_on_two(job):
    return joined(on_two(train, job))


def evaluate_on_two(job):
    first, second = on_two(evaluate, job)
    assert first == second
    return first
