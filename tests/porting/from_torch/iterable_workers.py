import torch


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        return iter(range(11) if worker is None else range(worker.id, 11, worker.num_workers))


for workers in 0, 2:
    loader = torch.utils.data.DataLoader(Stream(), batch_size=2, num_workers=workers)
    print(isinstance(loader.dataset, torch.utils.data.IterableDataset))
    for _ in range(2):
        print([batch.tolist() for batch in loader])
