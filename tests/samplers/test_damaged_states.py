"""States and archives with any content, also under a checksum that matches it."""

import contextlib
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.reading import flat, items, saved
from tests.samplers.test_sampler_contract import BATCH_KINDS, KINDS, LENGTHS
from unisample.adapters.torch import as_sampler
from unisample.samplers.checkpoint.state import _checksum

STREAMS = {
    **KINDS,
    **BATCH_KINDS,
    "loader": lambda: us.Loader(range(14), 3, shuffle=True),
    "chunks": lambda: us.ChunkDataset(SizedNumbers([4, 0, 7]), 3),
    "unsized": lambda: us.ChunkDataset(Numbers([4, 0, 7]), 3),
}
COUNTS = st.integers(0, 15) | st.sampled_from([-1, 2**24, 2**62, 2**63 - 1, 2**63, 10**400])
ROUND = st.fixed_dictionaries(
    dict.fromkeys(["offset", "num_replicas", "taken"], st.integers(0, 4) | COUNTS)
    | {"uneven": st.sampled_from(["pad", "drop", "exact"])}
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.floats() | COUNTS | st.sampled_from(["", "x", "\ud800"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("kind"), inner),
    max_leaves=3,
)


def edits(**fields):
    plausible = st.fixed_dictionaries({}, optional=fields)
    names = st.sampled_from([*fields, "sampler", "loader", "version", "format"])
    return plausible | st.dictionaries(names, JUNK, min_size=1, max_size=1)


def resealed(state, **changes):
    fields = {name: value for name, value in (state | changes).items() if name != "checksum"}
    return fields | {"checksum": _checksum(fields)}


@settings(max_examples=400)
@given(
    st.sampled_from(list(STREAMS)),
    edits(epoch=COUNTS, position=COUNTS, rounds=st.lists(ROUND, max_size=2))
    | edits(epoch=COUNTS, position=COUNTS, group=COUNTS, just_finished=st.booleans()),
)
def test_a_state_is_refused_or_gives_the_rest_of_its_epoch(name, changes):
    stream, whole = STREAMS[name](), STREAMS[name]()
    before = saved(stream)
    state, refusal = resealed(before, **changes), None
    try:
        stream.load_state_dict(state)
    except ValueError as error:
        refusal = str(error)
    if refusal is not None:
        assert refusal.startswith("state ")
        assert saved(stream) == before
        return
    whole.set_epoch(state["epoch"])
    order, rest = flat(items(whole)), flat(items(stream))
    assert not Counter(rest) - Counter(order)
    if not state["rounds"] and name != "unsized":
        assert rest == order[state["position"] :]
        assert state["position"] <= len(order)


@settings(max_examples=150)
@given(edits(size=COUNTS, epoch=COUNTS, cursor_epoch=COUNTS, taken=COUNTS))
def test_an_archive_is_refused_or_gives_the_rest_of_its_shard(changes):
    sampler = us.DistributedRandomSampler(10, 3, 1)
    before = sampler.save()
    archive = resealed(before, **changes)
    with contextlib.suppress(ValueError, OverflowError):
        sampler.load(archive)
        assert sampler.save() == resealed({name: archive[name] for name in before})
        whole = us.DistributedRandomSampler(archive["size"], 3, 1)
        whole.set_epoch(archive["cursor_epoch"])
        due = whole.indices(archive["taken"], min(archive["taken"] + 2, len(whole))).tolist()
        assert sampler.next(2) == (due or None)
        return
    assert sampler.save() == before


def one_round(num_replicas, taken=0):
    return {"offset": 0, "num_replicas": num_replicas, "uneven": "exact", "taken": taken}


def nested(depth):
    value = []
    for _ in range(depth):
        value = [value]
    return value


ABSURD = {
    "millions of rounds": {"rounds": [one_round(2)] * 3_000_000},
    "billions of ranks": {"rounds": [one_round(2**24)] * 100},
    "deep rounds": {"rounds": nested(10_000)},
    "deep format": {"format": nested(10_000)},
    "deep identity": {"sampler": {"kind": nested(10_000)}},
    "wide identity": {"sampler": dict.fromkeys(map(str, range(10_000)), 1)},
    "long text": {"sampler": {"kind": "x" * 10**6}},
    "unprintable size": {"sampler": {"size": 10**5000}},
    "unprintable version": {"version": 10**5000},
}


@pytest.mark.parametrize("name", ABSURD)
def test_an_absurd_state_gets_a_short_error(name):
    sampler = us.RandomSampler(10**12)
    state = saved(sampler) | ABSURD[name]
    with pytest.raises(ValueError, match=r"^state ") as raised:
        sampler.load_state_dict(resealed(state) if name == "billions of ranks" else state)
    assert len(str(raised.value)) < 1500


def test_millions_of_ranks_that_each_took_a_row():
    sampler = us.SequentialSampler(10**7)
    sampler.load_state_dict(resealed(saved(sampler), rounds=[one_round(10**6, 1)]))
    assert items(sampler, 10) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 11]


@pytest.mark.parametrize(
    ("sampler", "changes"),
    [
        (us.PKSampler(LENGTHS, 2, 2), {"position": 3}),
        (us.TokenBudgetSampler(LENGTHS, 40), {"rounds": [one_round(2, 1)]}),
        (us.RandomSampler(5), {"just_finished": True}),
        (us.RandomSampler(5), {"position": 6}),
    ],
)
def test_a_place_where_no_run_stops(sampler, changes):
    for target in (sampler, iter(as_sampler(sampler))):
        with pytest.raises(ValueError, match="no run over this data stops"):
            target.load_state_dict(resealed(saved(sampler), **changes))
