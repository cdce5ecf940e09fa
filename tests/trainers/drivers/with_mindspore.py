import json

import mindspore as ms
from mindspore.train import Callback, Metric, Model

from tests.trainers.jobs import EPOCHS, record
from tests.trainers.ranks import OneLaunch, under_msrun
from unisample.adapters.mindspore import as_dataset

ACCUMULATES = False


class Echo(ms.nn.Cell):
    def construct(self, id, x):
        return id


class Watch(Callback):
    def __init__(self, job, loader):
        self.job, self.loader, self.seen = job, loader, []

    def on_train_begin(self, run_context):
        if self.job.curious:
            run_context.original_args().train_dataset.get_dataset_size()
            len(self.loader), self.loader.peek()

    def on_train_step_end(self, run_context):
        ids, x = run_context.original_args().train_dataset_element
        self.seen.append(record({"id": ids, "x": x}))
        self.on_train_begin(run_context)
        if len(self.seen) == self.job.stop_after:
            if not self.loader.rank:
                (self.job.folder / "state.json").write_text(json.dumps(self.loader.state_dict()))
            run_context.request_stop()


class Ids(Metric):
    def clear(self):
        self.ids = []

    def update(self, ids):
        self.ids += ids.asnumpy().tolist()

    def eval(self):
        return self.ids


def train(job):
    loader = job.loader()
    if job.resume:
        loader.load_state_dict(json.loads((job.folder / "state.json").read_text()))
    watch = Watch(job, loader)
    Model(Echo()).train(EPOCHS, as_dataset(loader), callbacks=[watch], initial_epoch=loader.epoch)
    return watch.seen


def evaluate(job):
    model = Model(Echo(), eval_network=Echo(), metrics={"ids": Ids()})
    return model.eval(as_dataset(job.loader()))["ids"]


launch = OneLaunch(under_msrun)
train_on_two, evaluate_on_two = launch.train, launch.evaluate
