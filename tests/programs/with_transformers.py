"""A job of the trainers' contract, under torchrun."""

import pickle
from dataclasses import replace

import torch
from report import FOLDER, write

import unisample as us
from tests.trainers.drivers import with_transformers as driver

action, job = pickle.loads((FOLDER / "job").read_bytes())
result = getattr(driver, action)(job)
if action == "evaluate":
    # The ranks' last batches differ in size, one has some padding, and one has nothing else.
    odd = us.Loader(us.ArrayDataset(id=range(19), x=range(19)), 4)
    assert driver.count(odd, FOLDER) == list(range(19))
    for size in (4, 5):
        padded = replace(job, batch_size=size).loader(last_batch="pad")
        assert driver.count(padded, FOLDER) == result
write(torch.distributed.get_rank(), result)
torch.distributed.destroy_process_group()
