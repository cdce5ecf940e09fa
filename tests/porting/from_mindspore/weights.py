import mindspore as ms
import mindspore.common.initializer as init
import numpy as np
from mindspore.common.initializer import Normal, TruncatedNormal, initializer


def describe(weight):
    values = np.array(weight.tolist())
    print(values.shape, *(round(float(x), 1) + 0 for x in (values.mean(), 10 * values.std())))


ms.set_seed(0)
describe(initializer(Normal(0.02, 1.0), (200, 50)).init_data())
describe(initializer(TruncatedNormal(), [200, 50], ms.float32).init_data())
describe(initializer("uniform", (200, 50)).init_data())
describe(init.initializer(init.HeNormal(mode="fan_out"), (200, 50)).init_data())
describe(initializer("xavier_uniform", (400, 40, 2)).init_data())
describe(initializer(3, 2, ms.float16).init_data())
