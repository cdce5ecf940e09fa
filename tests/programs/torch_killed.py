"""Checkpoints every fourth step, and is killed in the middle of its second epoch."""

import os
import signal

import torch
import torch.distributed as dist
from report import FOLDER, write

import unisample as us

dist.init_process_group("gloo")
loader = us.Loader(
    range(50), 3, shuffle=True, seed=5, distributed=True, backend="torch", num_workers=1
)
seen = []
for _ in range(3):
    for batch in loader:
        seen.append(batch.tolist())
        write(dist.get_rank(), seen)
        if len(seen) % 4 == 0 and dist.get_rank() == 0:
            torch.save({"step": len(seen), "loader": loader.state_dict()}, FOLDER / "checkpoint.pt")
        dist.barrier()
        if len(seen) == 14:
            os.kill(os.getpid(), signal.SIGKILL)
