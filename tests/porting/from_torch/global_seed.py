import torch
import torch.utils.data

for seed in (1, 2, 1):
    torch.manual_seed(seed)
    loader = torch.utils.data.DataLoader(range(12), 5, True, drop_last=True)
    print([[batch.tolist() for batch in loader] for _ in range(2)])
