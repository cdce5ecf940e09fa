from functools import partial

from tests.trainers.keras_process import call
from tests.trainers.ranks import OneLaunch, under_keras

ACCUMULATES = True

train, evaluate = partial(call, "torch", "train"), partial(call, "torch", "evaluate")

launch = OneLaunch(partial(under_keras, "torch"))
train_on_two, evaluate_on_two = launch.train, launch.evaluate
