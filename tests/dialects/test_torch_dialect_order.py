"""The torch dialect's orders, and what they use up of a generator, against the live torch."""

import copy
import inspect
import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from unisample.dialects import torch as plain
from unisample.dialects.torch import on_jax, on_mindspore, on_numpy

DRAWS = ("Generator", "default_generator", "manual_seed", "initial_seed")
DRAWS += ("randperm", "randint", "multinomial")
TORCHS = [name for name in plain.__all__ if name != "delivers"]
REAL = SimpleNamespace(
    **{name: getattr(torch if name in DRAWS else torch.utils.data, name) for name in TORCHS}
)
# Our classes over a real generator.
MIXED = SimpleNamespace(**vars(on_numpy) | {"Generator": torch.Generator})
SEEDS = (0, 1, 2**32 + 7, 2**63 + 5, -1)


@pytest.fixture(params=[on_numpy, plain, MIXED], ids=["numpy", "torch", "real generator"])
def same(request):
    """Runs a program on torch and on the dialect. Results and both generators must agree."""

    def outcome(program, api, seed):
        api.manual_seed(seed + 1)
        g = api.Generator().manual_seed(seed)
        return program(api, g), [api.randint(10**6, (3,), generator=x).tolist() for x in (g, None)]

    def check(program, seeds=(0,)):
        for seed in seeds:
            assert outcome(program, request.param, seed) == outcome(program, REAL, seed)

    return check


def rows(n):
    return list(range(n))


def columns(api, n):
    return api.TensorDataset(torch.arange(n))


def read(loader, count=None):
    return [np.asarray(batch).ravel().tolist() for batch in itertools.islice(loader, count)]


@pytest.mark.parametrize("n", [0, 1, 2, 3, 10, 400, 401, 624, 625, 5000])
def test_randperm(same, n):
    same(lambda api, g: [api.randperm(n, generator=x).tolist() for x in (g, g, None)], SEEDS)


def test_a_large_permutation():
    ours = on_numpy.randperm(300_001, generator=on_numpy.Generator())
    assert np.array_equal(ours, torch.randperm(300_001, generator=torch.Generator()))


@pytest.mark.parametrize(
    ("low", "high"), [(0, 1), (-5, 5), (0, 2**28 - 1), (0, 2**28), (-(2**63), 2**63 - 1)]
)
def test_randint(same, low, high):
    same(
        lambda api, g: [
            api.randint(low, high, (2, 40), generator=g).tolist(),
            api.randint(high, (3,)).tolist(),
            api.randint(high, size=(), generator=g).tolist(),
            api.randint(high=high, size=(0,)).tolist(),
            api.randint(low=low, high=high, size=[2]).tolist(),
        ],
        SEEDS,
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("replacement", [True, False])
@pytest.mark.parametrize("shape", [(9,), (3, 9), (2000,)])
def test_multinomial(same, dtype, replacement, shape):
    weights = torch.rand(shape, dtype=dtype, generator=torch.Generator().manual_seed(0))
    weights[..., ::4] = 0
    counts = (1, 2, shape[-1] * 2 // 3)
    same(
        lambda api, g: [
            api.multinomial(weights, k, replacement, generator=g).tolist() for k in counts
        ],
        SEEDS,
    )


SAMPLERS = {
    "sequential": lambda api, n, g: api.SequentialSampler(range(n)),
    "random": lambda api, n, g: api.RandomSampler(range(n), generator=g),
    "fewer": lambda api, n, g: api.RandomSampler(range(n), False, n // 2 + 1, g),
    "more": lambda api, n, g: api.RandomSampler(range(n), False, 2 * n + 3, g),
    "replaced": lambda api, n, g: api.RandomSampler(range(n), True, 100, g),
    "subset": lambda api, n, g: api.SubsetRandomSampler(rows(n)[::-2], g),
    "weighted": lambda api, n, g: api.WeightedRandomSampler(range(1, n + 1), 2 * n, True, g),
    "distinct": lambda api, n, g: api.WeightedRandomSampler(range(1, n + 1), n, False, g),
}


@pytest.mark.parametrize("kind", SAMPLERS)
def test_samplers_alone_and_in_loaders(same, kind):
    def program(api, g):
        seen = []
        for n, generator in itertools.product((1, 12, 37), (g, None)):
            sampler = SAMPLERS[kind](api, n, generator)
            iter(sampler)
            seen += [len(sampler), list(sampler), next(iter(sampler))]
            for data, size, drop in itertools.product((rows(n), columns(api, n)), (4, 50), (0, 1)):
                loader = api.DataLoader(data, size, sampler=sampler, drop_last=bool(drop))
                seen += [len(loader), read(loader), read(loader, 1), read(loader, len(loader))]
                for batch in loader:  # a draw after each batch shows when the sampler draws
                    seen += [read([batch]), api.randint(99, (1,), generator=generator).tolist()]
        return seen

    same(program)


@pytest.mark.parametrize("size", [None, 1, 7, 500, 20000])
def test_shuffled_epochs(same, size):
    n = 30 if size in (None, 1) else 2100 if size == 7 else 20500

    def program(api, g):
        loaders = [api.DataLoader(columns(api, n), size, True, generator=x) for x in (g, None)]
        return [read(loader, count) for count in (None, 2) for loader in loaders]

    same(program)


def test_a_generator_shared_by_a_split_and_two_loaders(same):
    def program(api, g):
        parts = api.random_split(columns(api, 41), [0.7, 0.3], g)
        first, second = (api.DataLoader(part, 4, shuffle=True, generator=g) for part in parts)
        iter(first)
        return [[read(pair) for pair in zip(first, second, strict=False)] for _ in range(3)]

    same(program, SEEDS)


@pytest.mark.parametrize("persistent", [False, True])
@pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")
def test_read_ahead_draws_when_torchs_workers_do(persistent):
    def program(api):
        g = api.Generator().manual_seed(3)
        options = {"num_workers": 1, "prefetch_factor": 3, "persistent_workers": persistent}
        loader = api.DataLoader(columns(api, 10), 2, True, generator=g, **options)
        return [read(loader, count) for count in (0, 2, 3, None, 1)]

    assert program(on_numpy) == program(REAL)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("drop_last", [True, False])
def test_distributed(same, shuffle, drop_last):
    def program(api, g):
        seen = []
        for n, world in itertools.product((0, 1, 2, 12, 13), (1, 3, 5)):
            for rank in range(world):
                sampler = api.DistributedSampler(range(n), world, rank, shuffle, 4, drop_last)
                loader = api.DataLoader(columns(api, n), 2, sampler=sampler)
                seen += [len(sampler), sampler.total_size, list(sampler), read(loader)]
                loader.sampler.set_epoch(3)
                seen += [read(loader), read(loader)]
        return seen

    same(program)


def test_distributed_asks_the_process_group(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match=r"DistributedSampler with no rank.*init_process_group"):
        plain.DistributedSampler(range(4))
    with pytest.raises(ValueError, match=r"jax\.distributed\.initialize"):
        on_jax.DistributedSampler(range(4))
    with pytest.raises(ValueError, match="num_replicas and rank must be given"):
        on_numpy.DistributedSampler(range(4), 2)
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=2, world_size=3, store=FakeStore())
    try:
        assert list(plain.DistributedSampler(range(9))) == list(REAL.DistributedSampler(range(9)))
    finally:
        torch.distributed.destroy_process_group()


def test_users_samplers(same):
    def program(api, g):
        class Repeated(api.DistributedSampler):
            def __iter__(self):
                own = api.Generator().manual_seed(self.seed + self.epoch)
                order = api.randperm(len(self.dataset), generator=own).tolist() * 2
                return iter(order[self.rank : self.total_size : self.num_replicas])

        class Backwards(api.RandomSampler):
            def __iter__(self):  # draws at once, so before the loader's base seed
                return reversed(list(super().__iter__()))

        class Pairs(api.BatchSampler):
            def __iter__(self):
                return (batch[:2] for batch in super().__iter__())

        class Endless(api.Sampler[int]):
            def __iter__(self):
                while True:
                    yield from api.randperm(9, generator=g).tolist()

        seen = []
        for data in (rows(9), columns(api, 9)):
            for sampler in (Repeated(data, 2, 1), Backwards(data), Endless(), [-1, 2, np.int8(3)]):
                for size in (None, 2):
                    seen.append(read(api.DataLoader(data, size, sampler=sampler), 12))
            for batches in (Pairs(api.RandomSampler(data), 4, False), [[1], (2, -3), np.arange(3)]):
                seen.append(read(api.DataLoader(data, batch_sampler=batches)))
        return seen

    same(program)


@pytest.mark.parametrize(
    ("n", "lengths"),
    [(10, [3, 7]), (10, (0, 10)), (10, [1, 0]), (100, [0.29, 0.71]), (11, [1 / 3] * 3), (1, [1])],
)
@pytest.mark.filterwarnings("ignore:Length of split")
def test_random_split(same, n, lengths):
    def program(api, g):
        splits = api.random_split(range(n), lengths, g), api.random_split(range(n), lengths)
        return [part.indices for parts in splits for part in parts]

    same(program, SEEDS)


@pytest.mark.parametrize("seed", [0, 2**63 + 5])
def test_torchs_own_seed_decides_under_the_torch_backend(seed):
    def program(api):
        torch.manual_seed(seed)
        part, _ = api.random_split(range(20), [15, 5])
        return [(read(api.DataLoader(part, 4, True)), torch.rand(1).item()) for _ in range(2)]

    assert program(plain) == program(REAL)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: on_numpy.WeightedRandomSampler([0, 0, 1, 1], 3, False), "2 positive weights"),
        (lambda: on_numpy.WeightedRandomSampler([1, np.nan], 3), r"weights\[1\] = nan"),
        (lambda: on_numpy.WeightedRandomSampler([[1, 2]], 3), "flat"),
        (lambda: on_numpy.multinomial(np.zeros(3), 1), "all zero"),
        (lambda: on_numpy.random_split(range(10), [-2, 12]), "not be negative"),
        (lambda: on_numpy.random_split(range(10), [2, 2]), "add up to the dataset's 10 rows"),
        (
            lambda: on_numpy.randperm(214748364, generator=on_numpy.Generator()),
            "at most 214748363 rows",
        ),
        (lambda: on_numpy.randint(3, 3, (1,)), "high must be at least 4"),
        (lambda: on_numpy.RandomSampler([]), "empty"),
        (lambda: on_numpy.DistributedSampler([1], 2, 2), "rank must be below"),
        (lambda: on_numpy.Generator("cuda"), "device must be 'cpu'"),
        (lambda: on_numpy.Generator().set_state(np.zeros(5056, np.uint8)), "get_state"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("weight", [1e308, 5e-324])
def test_extreme_weights_are_drawn_evenly(weight):
    for count, replacement in ((99, True), (2, False)):
        ours = on_numpy.WeightedRandomSampler(
            [weight] * 9, count, replacement, on_numpy.Generator()
        )
        assert list(ours) == list(
            REAL.WeightedRandomSampler([1] * 9, count, replacement, torch.Generator())
        )


def test_more_weights_than_torch_takes():
    weights = np.zeros(2**24 + 1, np.float32)
    weights[-1] = 1
    assert on_numpy.multinomial(weights, 3, True).tolist() == [2**24] * 3


@pytest.mark.parametrize("used", [0, 5, 624, 700])
def test_states_travel_both_ways(used):
    ours, theirs = on_numpy.Generator().manual_seed(-3), torch.Generator().manual_seed(-3)
    on_numpy.randint(9, (used,), generator=ours), torch.randint(9, (used,), generator=theirs)
    copies = [
        pickle.loads(pickle.dumps(ours)),
        copy.copy(ours),
        on_numpy.Generator().set_state(theirs.get_state()),
        torch.Generator().set_state(torch.from_numpy(ours.get_state())),
        ours,
    ]
    expected = torch.randperm(50, generator=theirs).tolist(), theirs.initial_seed()
    for g in copies:
        assert (on_numpy.randperm(50, generator=g).tolist(), g.initial_seed()) == expected
    assert ours.seed() == ours.initial_seed() != ours.seed()


def parameters(function):
    found = inspect.signature(function).parameters.values()
    return [(p.name, p.kind, p.default) for p in found if p.name not in ("backend", "device")]


@pytest.mark.parametrize("api", [plain, on_mindspore, on_jax, on_numpy])
def test_names_and_signatures(api):
    assert api.__all__ == plain.__all__
    for name in {*TORCHS} - {*DRAWS, "Sampler", "random_split"}:
        assert parameters(getattr(api, name)) == parameters(getattr(REAL, name)), name
    *first, last = parameters(api.random_split)
    assert first == parameters(REAL.random_split)[:-1]
    assert (last[0], last[2]) == ("generator", api.default_generator)
    for name in api.__all__:
        assert pickle.loads(pickle.dumps(getattr(api, name))) == getattr(api, name)
    for name in ("Dataset", "IterableDataset", "Sampler", "DataLoader", "DistributedSampler"):
        assert getattr(api, name)[int].__origin__ is getattr(api, name)
    assert api.manual_seed(9) is api.default_generator
    assert api.initial_seed() == 9
