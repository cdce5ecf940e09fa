"""The uniform initializer of MindSpore's difference page, on the torch side."""

import torch
from torch import nn

w = torch.empty(3, 2)
output = nn.init.uniform_(w, a=1, b=4)
values = [value for row in output.tolist() for value in row]
print(tuple(output.shape), min(values) >= 1, max(values) < 4, len(set(values)))
