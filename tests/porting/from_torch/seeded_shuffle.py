import torch
from torch.utils.data import DataLoader

generator = torch.Generator()
generator.manual_seed(7)
loader = DataLoader(list(range(23)), batch_size=5, shuffle=True, generator=generator)
for _ in range(3):
    print(len(loader), [batch.tolist() for batch in loader])
