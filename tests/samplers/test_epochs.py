"""Which epoch each pass is."""

import copy
import pickle

import pytest

import unisample as us
from tests.reading import flat, items, saved

MAKERS = {
    "sampler": lambda: us.RandomSampler(12),
    "batches": lambda: us.RandomSampler(24).batch(3),
    "loader": lambda: us.Loader(range(24), 3, shuffle=True),
}


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture
def epochs(make):
    stream = make()
    return [items(stream) for _ in range(6)]


def resumed(make, steps):
    first, second = make(), make()
    first.set_epoch(1)
    items(first, steps)
    second.load_state_dict(saved(first))
    return second


def test_ranks_reshuffle_together_without_set_epoch():
    shards = [us.RandomSampler(22).shard(2, rank, uneven="exact") for rank in range(2)]
    first, second = ([list(shard) for shard in shards] for _ in range(2))
    assert first != second
    assert sorted(flat(first)) == sorted(flat(second)) == list(range(22))
    shards[0].set_epoch(0)
    assert list(shards[0]) == first[0]


def test_a_pass_cut_short_is_followed_by_the_next_epoch(make, epochs):
    stream = make()
    items(stream, 2)
    assert items(stream) == epochs[1]


def test_an_iterator_never_advanced_uses_nothing(make, epochs):
    stream = make()
    iter(stream), iter(stream)
    assert items(stream) == epochs[0]


def test_a_peek_is_free_before_every_epoch(make, epochs):
    stream = make()
    for epoch in epochs[:3]:
        assert items(stream, 1) == epoch[:1]
        assert items(stream) == epoch


def test_a_peek_is_free_while_its_iterator_lives(make, epochs):
    stream = make()
    kept = iter(stream)
    next(kept)
    assert [items(stream), items(stream)] == epochs[:2]


def test_only_the_first_peek_in_a_row_is_free(make, epochs):
    stream = make()
    assert [items(stream, 1) for _ in range(5)] == [epochs[e][:1] for e in (0, 0, 1, 2, 3)]


def test_a_pass_of_one_batch_is_no_peek():
    loader = us.Loader(range(9), 9, shuffle=True)
    assert items(loader, 1) != items(loader, 1)


@pytest.mark.parametrize("at", [0, 3, 7])
def test_a_peek_inside_the_loop_is_harmless(make, epochs, at):
    stream, clean = make(), make()
    for step, _ in enumerate(stream):
        if step == at:
            items(stream, 1)
    items(clean)
    assert stream.state_dict() == clean.state_dict()
    assert items(stream) == epochs[1]


def test_the_epoch_turns_with_the_last_item(make):
    stream = make()
    running = iter(stream)
    items(running, len(stream) - 1)
    assert stream.epoch == 0
    next(running)
    state = stream.state_dict()
    assert stream.epoch == 1
    assert (list(running), stream.state_dict()) == ([], state)


def test_dropping_an_iterator_keeps_the_state(make):
    stream = make()
    running = iter(stream)
    items(running, 3)
    state = stream.state_dict()
    del running
    iter(stream)
    assert stream.state_dict() == state


@pytest.mark.parametrize("pin", [False, True])
def test_a_peek_after_a_resume_is_harmless(make, epochs, pin):
    stream = resumed(make, 3)
    items(stream, 1)
    if pin:
        stream.set_epoch(1)
    assert [items(stream), items(stream)] == [epochs[1][3:], epochs[2]]


def test_set_epoch_may_not_discard_a_loaded_position(make, epochs):
    stream = resumed(make, 3)
    for other in (0, 2):
        with pytest.raises(ValueError, match="would discard the loaded position inside epoch 1"):
            stream.set_epoch(other)
    assert items(stream) == epochs[1][3:]
    stream.set_epoch(1)
    assert items(stream) == epochs[1]


def test_after_a_finished_epoch(make, epochs):
    steps = len(epochs[1])
    assert resumed(make, steps).epoch == 2
    assert items(resumed(make, steps)) == epochs[2]
    for epoch, expected in {1: [[], epochs[2]], 2: epochs[2:4], 4: epochs[4:6]}.items():
        stream = resumed(make, steps)
        stream.set_epoch(epoch)
        assert [items(stream), items(stream)] == expected


def test_an_inner_sampler_steers_what_is_made_from_it():
    inner, reference = us.RandomSampler(9), us.RandomSampler(9)
    loader = us.Loader(range(9), 4, sampler=inner)
    inner.set_epoch(5)
    reference.set_epoch(5)
    assert flat(items(loader)) == list(reference)
    items(reference, 2)
    inner.load_state_dict(reference.state_dict())
    assert flat(items(inner.batch(2))) == flat(items(loader)) == reference.indices(2).tolist()


def test_a_checkpoint_right_after_a_peek_inside_the_loop(make):
    stream = make()
    running = iter(stream)
    items(running, 3)
    state = stream.state_dict()
    items(stream, 1)
    assert (stream.state_dict(), stream.epoch) == (state, 0)


def test_a_whole_pass_inside_the_loop_does_not_lose_the_rest(make):
    stream, clean = make(), make()
    running = iter(stream)
    items(running, 3), items(stream), items(running, 1), items(clean, 4)
    assert stream.state_dict() == clean.state_dict()


def test_zipped_passes_that_resume_before_their_last_batch_keep_equal_epochs(make, epochs):
    first, second = (resumed(make, len(epochs[1]) - 1) for _ in range(2))
    for expected in (epochs[1][-1:], epochs[2]):
        assert items(zip(first, second, strict=False)) == [[one, one] for one in expected]


@pytest.mark.parametrize("clone", [copy.copy, lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_has_the_state_but_no_open_loop(clone):
    sampler = us.SequentialSampler(9)
    loop = iter(sampler)
    next(loop), next(loop), next(iter(sampler))
    other = clone(sampler)
    assert other.state_dict() == sampler.state_dict()
    next(iter(other))
    assert (other.state_dict()["epoch"], other.state_dict()["position"]) == (1, 1)
