from mindspore.dataset.dataloader import BatchSampler, DataLoader, Dataset, SequentialSampler


class Squares(Dataset):
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return index, index * index


batches = BatchSampler(SequentialSampler(Squares()), 3, False)
for _ in range(2):
    print([(x.tolist(), y.tolist()) for x, y in DataLoader(Squares(), batch_sampler=batches)])
