"""DDP training and exact evaluation under torchrun."""

import torch
import torch.distributed as dist
from report import refusal, write

import unisample as us
from unisample.adapters.torch import as_dataloader

dist.init_process_group("gloo")
rank = dist.get_rank()
data = us.ArrayDataset(id=range(21), x=torch.arange(21.0)[:, None])
options = {"distributed": True, "backend": "torch"}

model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(1, 1))
loader, epochs = as_dataloader(us.Loader(data, 2, shuffle=True, **options)), []
for _ in range(2):
    epochs.append([])
    for batch in loader:
        model(batch["x"]).sum().backward()  # a collective: unequal steps would hang here
        epochs[-1].append(batch["id"].tolist())

totals = torch.zeros(2)
for batch, mask in us.Loader(data, 4, last_batch="pad", **options):
    step = torch.stack([batch["x"][mask].sum(), mask.sum()])
    dist.all_reduce(step)
    totals += step

alone = [dist.new_group([0]), dist.new_group([1])]
write(
    rank,
    {
        "epochs": epochs,
        "state": loader.state_dict(),
        "totals": totals.tolist(),
        "own_group": us.Loader(data, 2, group=alone[rank], **options).num_replicas,
        "other_group": refusal(lambda: us.Loader(data, 2, group=alone[1 - rank], **options)),
    },
)
dist.destroy_process_group()
