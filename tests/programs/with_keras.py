"""Runs of Keras, on the backend in KERAS_BACKEND. It serves tests/trainers/keras_process.py."""

import os
import pickle
import sys
import traceback
from contextlib import nullcontext, suppress
from unittest import mock

import keras
import numpy as np

import unisample as us
from tests.trainers.jobs import EPOCHS, record
from unisample.adapters.keras import BackupAndRestore, as_dataset


class Model(keras.Model):
    """It notes the batches of its steps."""

    def __init__(self, accumulate=1, **options):
        super().__init__()
        self.scale = self.add_weight(shape=(), initializer="ones")
        self.note = Notes()
        self({"id": np.zeros(1, "int32"), "x": np.zeros(1, "float32")})
        accumulate = accumulate if accumulate > 1 else None
        optimizer = keras.optimizers.SGD(1e-9, gradient_accumulation_steps=accumulate)
        self.compile(optimizer, "mae", run_eagerly=True, **options)

    def call(self, batch):
        return keras.ops.cast(batch["id"], "float32")[:, None] * self.scale

    def train_step(self, *arguments):
        self.note.trained.append(own_rows(arguments[-1][0]))
        return super().train_step(*arguments)

    def test_step(self, *arguments):
        self.note.tested.append(own_rows(arguments[-1][0]))
        return super().test_step(*arguments)


def own_rows(batch):
    """Under JAX, a step's arrays have the rows of all the processes."""
    if keras.backend.backend() == "jax":
        batch = {name: column.addressable_data(0) for name, column in batch.items()}
    return record(batch)


class Notes:
    """Keras would track the lists if they were the model's own attributes."""

    def __init__(self):
        self.trained, self.tested = [], []


class Interrupted(Exception):
    pass


def dataset_of(loader):
    return as_dataset(loader, x=["id", "x"], y="x")


def device(on_gpu):
    """Under JAX, Keras reads a batch ahead where it sees an accelerator."""
    if on_gpu and keras.backend.backend() == "jax":
        return mock.patch("jax.default_backend", return_value="gpu")
    return nullcontext()


def uncompiled(accumulates):
    """In an eager run, JAX would compile the branches of gradient accumulation at each step."""
    if accumulates and keras.backend.backend() == "jax":
        return sys.modules["jax"].disable_jit()
    return nullcontext()


def each_step(action):
    return keras.callbacks.LambdaCallback(
        on_train_begin=lambda logs: action(), on_train_batch_end=lambda batch, logs: action()
    )


def train(job, *, repeat=False, save_freq=1, per_execution=1, on_gpu=False, **options):
    loader, model = job.loader(), Model(job.accumulate, steps_per_execution=per_execution)
    dataset = dataset_of(loader).repeat() if repeat else dataset_of(loader)

    def watch():
        if job.curious:
            len(dataset), len(loader), loader.peek()
        if len(model.note.trained) == job.stop_after:
            raise Interrupted

    folder = job.folder / f"backup{loader.rank or ''}"
    callbacks = [BackupAndRestore(dataset, folder, save_freq), each_step(watch)]
    with suppress(Interrupted), device(on_gpu), uncompiled(job.accumulate > 1):
        model.fit(dataset, **{"epochs": EPOCHS, "verbose": 0, "callbacks": callbacks} | options)
    return model.note.trained


def evaluate(job):
    model = Model()
    model.evaluate(dataset_of(job.loader()), verbose=0)
    return [row for batch in model.note.tested for row, _ in batch]


def fit(loader, validation=None, *, stop_after=None, on_gpu=False, per_execution=1, **options):
    """With none of our callbacks: the batches trained and tested on, and the state at each step."""
    model, states = Model(steps_per_execution=per_execution), []

    def watch(batch, logs):
        states.append(loader.state_dict())
        model.stop_training = len(states) == stop_after

    with device(on_gpu):
        model.fit(
            dataset_of(loader).repeat() if options.pop("repeat", False) else dataset_of(loader),
            validation_data=validation and dataset_of(validation),
            callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=watch)],
            verbose=0,
            **options,
        )
    return model.note.trained, model.note.tested, states


def fit_in_parts(loader, *parts):
    """On one Loader. Each part is `fit`'s options."""
    return [batch for options in parts for batch in fit(loader, **options)[0]]


def fit_with_keras_backup(loaders, folder, stop_after, save_freq="epoch"):
    """The batches of the run that follows an interrupted one."""
    for loader, stop in zip(loaders, (stop_after, None), strict=True):
        model = Model()

        def watch(model=model, stop=stop):
            if len(model.note.trained) == stop:
                raise Interrupted

        callbacks = [keras.callbacks.BackupAndRestore(str(folder), save_freq), each_step(watch)]
        with suppress(Interrupted):
            model.fit(dataset_of(loader), epochs=EPOCHS, callbacks=callbacks, verbose=0)
    return model.note.trained


def evaluate_after_a_part(loader):
    model, dataset = Model(), dataset_of(loader)
    model.evaluate(dataset, steps=2, verbose=0)
    model.evaluate(dataset, verbose=0)
    return model.note.tested


def index_while_fitting(loader):
    dataset = dataset_of(loader)
    Model().fit(dataset, callbacks=[each_step(lambda: dataset[0])], verbose=0)


def index(loader):
    dataset = dataset_of(loader)
    return [record(dataset[number][0]) for number in range(len(dataset))], loader.epoch


def with_another_fit(loader):
    with mock.patch.object(keras.Model, "fit", keras.Model.predict):
        dataset_of(loader)


def set_workers(loader):
    dataset_of(loader).workers = 4


def classify(**options):
    """A compiled model, which fit has to build, on (x, y) batches."""
    x = np.linspace(-1, 1, 50, dtype="float32")[:, None]
    data = us.ArrayDataset(x, (x[:, 0] > 0).astype("int32"))
    model = keras.Sequential([keras.layers.Dense(2, "softmax", kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.5), "sparse_categorical_crossentropy", metrics=["acc"])
    model.fit(as_dataset(us.Loader(data, 10, shuffle=True)), epochs=5, verbose=0, **options)
    ordered = as_dataset(us.Loader(data, 8))
    ours = model.evaluate(ordered, verbose=0), model.predict(ordered, verbose=0)
    return ours, (model.evaluate(x, x[:, 0] > 0, verbose=0), model.predict(x, verbose=0))


def serve():
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever Keras prints
    while sys.stdin.buffer.peek():
        function, arguments, options = pickle.load(sys.stdin.buffer)
        try:
            reply = globals()[function](*arguments, **options), None
        except Exception as error:
            error.add_note(traceback.format_exc())
            reply = None, error
        pickle.dump(reply, replies)
        replies.flush()


if __name__ == "__main__":
    serve()
