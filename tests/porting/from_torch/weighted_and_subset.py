import torch
from torch.utils.data import DataLoader
from torch.utils.data import sampler as samplers

labels = [0] * 9 + [1] * 3
weights = [1 / labels.count(label) for label in labels]
g = torch.Generator().manual_seed(11)
for sampler in (
    samplers.WeightedRandomSampler(weights, 20, generator=g),
    samplers.WeightedRandomSampler(weights, 6, replacement=False, generator=g),
    samplers.SubsetRandomSampler([1, 3, 5, 7, 9], generator=g),
    samplers.RandomSampler(labels, replacement=True, num_samples=7, generator=g),
):
    loader = DataLoader(range(12), batch_size=4, sampler=sampler)
    print([[batch.tolist() for batch in loader] for _ in range(3)])
