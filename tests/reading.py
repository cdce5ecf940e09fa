"""Reading what a sampler or loader yields into plain Python values."""

import json
from itertools import islice

import numpy as np

from unisample.backends import to_numpy


def plain(value):
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    value = to_numpy(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def items(iterable, count=None):
    return [plain(item) for item in islice(iterable, count)]


def flat(nested):
    if not isinstance(nested, list):
        return [nested]
    return [value for item in nested for value in flat(item)]


def saved(stateful, **options):
    """The state, after a trip through JSON."""
    return json.loads(json.dumps(stateful.state_dict(**options)))


def real_rows(steps_by_rank, padded):
    """The rows in the global order: step by step, and rank by rank within a step."""
    steps = [one for step in zip(*steps_by_rank, strict=True) for one in step]
    if padded:
        return [row for rows, mask in steps for row, real in zip(rows, mask, strict=True) if real]
    return flat(steps)


def one_state(streams):
    states = [saved(stream) for stream in streams]
    assert all(state == states[0] for state in states)
    return states[0]


class Lazy:
    """A user's sampler that passes another's indices on."""

    def __init__(self, sampler):
        self.sampler = sampler

    def __len__(self):
        return len(self.sampler)

    def __iter__(self):
        yield from self.sampler


class Eager(Lazy):
    def __iter__(self):
        return iter(list(self.sampler))


class Early(Lazy):
    def __init__(self, sampler):
        self.sampler, self.indices = sampler, iter(sampler)

    def __iter__(self):
        return self.indices


WRAPPERS = {"lazy": Lazy, "eager": Eager, "early": Early}
