import json

from tests.trainers.jobs import EPOCHS, record

ACCUMULATES = True


def train(job):
    loader, seen = job.loader(), []
    if job.resume:
        loader.load_state_dict(json.loads((job.folder / "state.json").read_text()))
    for _ in range(loader.epoch, EPOCHS):
        for batch in loader:
            seen.append(record(batch))
            if job.curious:
                len(loader), loader.peek()
            if len(seen) == job.stop_after:
                (job.folder / "state.json").write_text(json.dumps(loader.state_dict()))
                return seen
    return seen


def evaluate(job):
    return [row for batch in job.loader() for row, _ in record(batch)]
