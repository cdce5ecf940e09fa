"""A user's ordinary torch Dataset, through workers to each backend."""

import json

import pytest

from tests.processes import run_script

DATASET = """
import io
import lmdb, torch
from PIL import Image
from torchvision import transforms
import config

class Photos(torch.utils.data.Dataset):
    def __init__(self, paths):
        self.paths, self.labels = paths, lmdb.open("labels", readonly=True, lock=False)
        steps = transforms.RandomResizedCrop(16), transforms.RandomHorizontalFlip()
        self.transform = transforms.Compose([*steps, transforms.ToTensor()])

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        with self.labels.begin() as transaction:
            label = int(transaction.get(self.paths[index].encode()))
        return self.transform(Image.open(self.paths[index])), label + config.CONFIG["offset"]
"""

MAIN = """
import json, sys
import lmdb, numpy as np
from PIL import Image
import config, photos
import unisample as us
from unisample.backends import to_numpy

paths = [f"{n}.jpg" for n in range(12)]
with lmdb.open("labels") as labels, labels.begin(write=True) as transaction:
    for n, path in enumerate(paths):
        Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 50, 3), "u1")).save(path)
        transaction.put(path.encode(), b"%d" % n)

data, runs = photos.Photos(paths), []
for backend in ("torch", "mindspore", "jax"):  # forks at first, and then fresh interpreters
    loader = us.Loader(data, 4, shuffle=True, num_workers=2, backend=backend)
    runs.append([])
    for config.CONFIG["offset"] in (100, 200):
        for images, labels in loader:
            assert type(images).__module__.startswith((backend, "jaxlib"))
            runs[-1] += zip(to_numpy(images).reshape(4, -1).tolist(), to_numpy(labels).tolist())
print(json.dumps(runs))
"""


@pytest.mark.slow
def test_transforms_a_config_and_an_lmdb_give_the_same_batches_everywhere(tmp_path):
    (tmp_path / "photos.py").write_text(DATASET)
    (tmp_path / "config.py").write_text("CONFIG = {'offset': 0}")
    first, *others = json.loads(run_script(tmp_path, MAIN))
    assert others == [first, first]
    assert sorted(label for _, label in first) == [*range(100, 112), *range(200, 212)]
    assert len({tuple(image) for image, _ in first}) == 24
