"""The uniform function of MindSpore's difference page."""

import mindspore
from mindspore import Tensor, ops

shape = (3, 2)
minval = Tensor(1, mindspore.float32)
maxval = Tensor(4, mindspore.float32)
output = ops.uniform(shape, minval, maxval, dtype=mindspore.float32)
values = [value for row in output.tolist() for value in row]
print(tuple(output.shape), min(values) >= 1, max(values) < 4, len(set(values)))
