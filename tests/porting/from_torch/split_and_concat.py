import torch
from torch.utils.data import ConcatDataset, DataLoader, Subset, random_split

generator = torch.Generator().manual_seed(42)
train, valid, test = random_split(list(range(100, 131)), [0.7, 0.15, 0.15], generator=generator)
joined = ConcatDataset([Subset(train, range(0, len(train), 2)), valid]) + test
loader = DataLoader(joined, batch_size=6, shuffle=True, generator=generator)
print(valid.indices, isinstance(train, Subset), len(joined))
for _ in range(3):
    print([batch.tolist() for batch in loader])
