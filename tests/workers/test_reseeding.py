"""Workers never repeat each other's draws, and which worker reads a batch does not matter."""

import functools
import random

import numpy as np
import pytest
import torch

import unisample as us
from tests.reading import flat, items
from unisample.dialects.torch import on_numpy

AUGMENTED = """
from random import random
from numpy.random import rand
import numpy as np

RNG = np.random.default_rng(0)

class Rows:
    shared = np.random.RandomState(0)
    def __len__(self): return 64
    def __getitem__(self, index, default=np.random.default_rng(5)):
        return random(), rand(), RNG.random(), self.shared.randn(), default.random()

class Imported(Rows):
    def __getitem__(self, index): return random(), rand()

class Shuffled:
    def __init__(self, rng): self.rng, self.epoch, self.order = rng, None, None
    def set_epoch(self, epoch):
        self.epoch, self.order = epoch, (self.rng or np.random).permutation(64)
    def __len__(self): return 64
    def __getitem__(self, index): return self.order[index]
"""


def test_generators_anywhere_on_the_dataset(kind):
    stored = np.random.default_rng(0), np.random.RandomState(0), random.Random(0)
    buried = functools.reduce(lambda inner, _: [{"in": inner}], range(30), np.random.default_rng(1))
    in_array = np.array([None, random.Random(1)])
    seeded = (("plain", torch.Generator().manual_seed(0)),)

    def draws(_):
        deep = functools.reduce(lambda outer, _: outer[0]["in"], range(30), buried)
        tensors = [torch.rand((), dtype=torch.float64, generator=g) for g in (None, seeded[0][1])]
        others = np.random, random, deep, in_array[1], *stored
        return [*(one.random() for one in others), *map(float, tensors)]

    with us.Loader(us.wrap(range(8)).map(draws), 1, num_workers=2, workers=kind) as loader:
        values = flat([items(loader), items(loader)])
        assert len(set(values)) == len(values) == 2 * 8 * 9
        loader.set_epoch(0)
        assert flat(items(loader)) == values[:72]


def test_generators_in_the_datasets_module_give_the_same_rows_with_any_workers(module):
    data, runs = module("augmented", AUGMENTED).Rows(), []
    for workers, count in [("fork", 1), ("fork", 3), ("spawn", 2)]:
        with us.Loader(data, 4, num_workers=count, workers=workers) as loader:
            runs.append(flat([items(loader), items(loader)]))
    assert len(set(runs[0])) == 2 * 64 * 5
    assert runs[0] == runs[1] == runs[2]


def test_imported_random_functions_in_the_torch_dialect(kind, module):
    data = module("augmented", AUGMENTED).Imported()
    loader = on_numpy.DataLoader(data, 4, num_workers=2, multiprocessing_context=kind)
    assert len(set(flat([items(loader), items(loader)]))) == 2 * 64 * 2


@pytest.mark.parametrize("stored", [True, False])
def test_a_permutation_that_set_epoch_draws_is_one_for_all_workers(kind, stored, module):
    data = module("augmented", AUGMENTED).Shuffled(np.random.default_rng(0) if stored else None)
    with us.Loader(data, 4, num_workers=2, workers=kind) as loader:
        first, second = flat(items(loader)), flat(items(loader))
    assert sorted(first) == sorted(second) == list(range(64))
    assert first != second


def test_a_stored_generators_own_seed_counts(kind):
    def draws(first, second):
        image, mask = np.random.default_rng(first), np.random.default_rng(second)
        data = us.wrap(range(4)).map(lambda _: (image.random(), mask.random()))
        (batch,) = items(us.Loader(data, 4, num_workers=1, workers=kind))
        return batch

    paired, other = draws(1, 1), draws(2, 3)
    assert paired[0] == paired[1]
    assert len(set(flat([paired[0], other]))) == 12


def test_a_framework_that_the_first_row_imports_is_seeded_too():
    def draw(_):
        import torch

        return float(torch.rand(()))

    with us.Loader(us.wrap(range(2)).map(draw), 1, num_workers=1, workers="spawn") as loader:
        first = items(loader)
        loader.set_epoch(0)
        assert items(loader) == first


def test_the_dialects_default_generator_is_reseeded_too(kind):
    data = us.wrap(range(8)).map(lambda _: on_numpy.randint(2**62, ()))
    assert len(set(flat(items(us.Loader(data, 1, num_workers=2, workers=kind))))) == 8


def test_unseeded_initializers_are_reseeded_too(kind):
    data = us.wrap(range(8)).map(lambda _: us.init.uniform(1, dtype=float)[0])
    with us.Loader(data, 1, num_workers=2, workers=kind) as loader:
        peeked, first = loader.peek().tolist(), items(loader)
        assert len(set(flat([first, items(loader)]))) == 16
    assert peeked == first[0]
    assert items(us.Loader(data, 1, num_workers=1, workers=kind)) == first


def test_generators_that_a_stored_one_spawns(kind):
    rng = np.random.default_rng(0)
    data = us.wrap(range(16)).map(lambda _: rng.spawn(1)[0].random())
    with us.Loader(data, 2, num_workers=2, workers=kind) as loader:
        assert len(set(flat([items(loader), items(loader)]))) == 32
