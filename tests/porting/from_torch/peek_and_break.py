import torch
from torch.utils.data import DataLoader

loader = DataLoader(range(20), 4, shuffle=True, generator=torch.Generator().manual_seed(1))
print(next(iter(loader)).tolist())
for _ in range(3):
    for step, batch in enumerate(loader):
        print(batch.tolist())
        if step == 2:
            break
