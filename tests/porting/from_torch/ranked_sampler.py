"""A sampler that asks for its rank, and works on its order with tensor functions."""

import torch
import torch.distributed as dist


def world_size():
    return dist.get_world_size() if dist.is_available() and dist.is_initialized() else 1


class Repeating(torch.utils.data.Sampler):
    def __init__(self, size):
        self.size, self.ranks = size, world_size()

    def __iter__(self):
        generator = torch.Generator().manual_seed(4)
        order = torch.randperm(self.size, generator=generator)
        assert order.sort()[0].tolist() == list(range(order.nelement()))
        return iter(torch.repeat_interleave(order, 2, dim=0)[:: self.ranks].tolist())

    def __len__(self):
        return 2 * self.size


print([b.tolist() for b in torch.utils.data.DataLoader(range(5), 4, sampler=Repeating(5))])
