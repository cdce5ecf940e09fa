import numpy as np
import torch
import torch.nn.init as init


def describe(weight):
    values = np.array(weight.tolist())
    print(values.shape, *(round(float(x), 1) + 0 for x in (values.mean(), 10 * values.std())))


torch.manual_seed(0)
a = torch.empty(200, 50)
init.normal_(a, 1.0, 0.02)
describe(a)
b = torch.empty((200, 50))
init.kaiming_normal_(b, mode="fan_out", nonlinearity="relu")
describe(b)
describe(init.xavier_uniform_(torch.empty(400, 40, 2), gain=init.calculate_gain("tanh")))
describe(init.uniform_(torch.empty(200, 50), -0.07, 0.07))
describe(init.trunc_normal_(torch.empty(200, 50), std=0.02))
describe(init.constant_(torch.empty(2, 2), 3))
