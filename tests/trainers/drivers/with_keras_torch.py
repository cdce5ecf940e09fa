from functools import partial

from tests.trainers.keras_process import call

ACCUMULATES = True

train, evaluate = partial(call, "torch", "train"), partial(call, "torch", "evaluate")
