from torch.utils import data


class Reversed(data.DistributedSampler):
    def __iter__(self):
        return reversed(list(super().__iter__()))


sampler = Reversed(range(10), 2, 1, drop_last=True)
loader = data.DataLoader(range(10), batch_sampler=data.BatchSampler(sampler, 2, drop_last=False))
for epoch in range(3):
    sampler.set_epoch(epoch)
    print(sampler.total_size, [batch.tolist() for batch in loader])
