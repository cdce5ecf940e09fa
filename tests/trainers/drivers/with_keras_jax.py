from functools import partial

from tests.trainers.keras_process import call
from tests.trainers.ranks import OneLaunch, under_keras

ACCUMULATES = True

train, evaluate = partial(call, "jax", "train"), partial(call, "jax", "evaluate")

launch = OneLaunch(partial(under_keras, "jax"))
train_on_two, evaluate_on_two = launch.train, launch.evaluate
