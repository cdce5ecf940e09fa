"""Behind a prefetcher that unisample has never heard of, the state is right or refused."""

import pickle
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

import unisample as us
from tests.reading import Eager, Lazy, items, saved

MAKERS = {
    "sampler": lambda: us.RandomSampler(12),
    "batches": lambda: us.RandomSampler(24).batch(2),
    "loader": lambda: us.Loader(range(24), 2, shuffle=True),
}
every_stream = pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)


def on_a_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def threaded(stream, depth=2):
    source = iter(stream)
    with ThreadPoolExecutor(1) as pool:
        ahead = deque(pool.submit(next, source, None) for _ in range(depth))
        while (item := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, source, None))
            ahead[-1].result()
            yield item


class Buffered:
    def __init__(self, stream):
        self.source = iter(stream)
        self.ahead = deque(islice(self.source, 2))

    def __iter__(self):
        return self

    def __next__(self):
        self.ahead.extend(islice(self.source, 1))
        if not self.ahead:
            raise StopIteration
        return self.ahead.popleft()


PREFETCHERS = {
    "thread": threaded,
    "thread that has finished": lambda stream: threaded(stream, 20),
    "filled in __init__": Buffered,
    "filled in __iter__": Eager,
}


@every_stream
@pytest.mark.parametrize("prefetcher", PREFETCHERS)
def test_a_prefetched_position_is_never_saved(make, prefetcher):
    stream, resumed = make(), make()
    running = iter(PREFETCHERS[prefetcher](stream))
    head = items(running, 3)
    for one in (stream, pickle.loads(pickle.dumps(stream))):
        with pytest.raises(ValueError, match=r"state_dict\(consumed=n\)"):
            one.state_dict()
    resumed.load_state_dict(saved(stream, consumed=3))
    assert head + items(resumed) == items(make())
    items(running)
    stream.set_epoch(1)
    assert (saved(stream)["epoch"], saved(stream)["position"]) == (1, 0)


@pytest.mark.parametrize("prefetcher", [threaded, Buffered])
def test_a_prefetcher_that_has_run_on_into_the_next_epoch(prefetcher):
    loader = MAKERS["loader"]()
    running = prefetcher(loader.steps())
    items(running, 11)
    with pytest.raises(ValueError, match=r"state_dict\(consumed=n\)"):
        loader.state_dict()
    with pytest.raises(ValueError, match="more than it has given out"):
        loader.state_dict(consumed=11)


class RunsInside:
    def __init__(self, function):
        self.function = function

    def __iter__(self):
        return iter([self.function()])


@every_stream
def test_a_loop_of_ones_own_is_counted_wherever_it_runs(make):
    def loop(wrap=iter, save=saved):
        items(wrap(stream := make()), 3)
        return save(stream)

    expected = loop()
    assert expected["position"] in (3, 6)
    assert loop(Lazy) == expected
    assert loop(save=lambda stream: on_a_thread(lambda: saved(stream))) == expected
    assert on_a_thread(loop) == expected
    assert list(RunsInside(loop)) == [expected]


@every_stream
def test_a_state_may_travel_with_its_item_through_a_thread(make):
    stream, resumed = make(), make()
    pairs = items(threaded((item, saved(stream)) for item in stream), 3)
    resumed.load_state_dict(pairs[-1][1])
    assert [item for item, _ in pairs] + items(resumed) == items(make())
