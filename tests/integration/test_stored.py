"""What users store must open in every later version. Never regenerate the files in data/."""

import json
from pathlib import Path

import pytest

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.reading import items

DATA = Path(__file__).parents[1] / "data"
ORDERS = json.loads((DATA / "golden_orders.json").read_text())
STATES = sorted((DATA / "states").glob("*.json"))


def build(source):
    return eval(source, {"us": us, "Numbers": Numbers, "SizedNumbers": SizedNumbers})


@pytest.mark.parametrize("source", ORDERS)
def test_golden_order(source):
    assert items(build(source), 12) == ORDERS[source]


@pytest.mark.parametrize("path", STATES, ids=lambda path: path.stem)
def test_stored_state_resumes(path):
    stored = json.loads(path.read_text())
    resumed = build(stored["object"])
    resumed.load_state_dict(stored["state"])
    assert [items(resumed), items(resumed)] == stored["next_passes"]


def test_every_kind_of_sampler_has_a_stored_state():
    sources = " ".join(json.loads(path.read_text())["object"] for path in STATES)
    kinds = {name for name in us.__all__ if name.endswith("Sampler")} - {"Sampler", "BatchSampler"}
    assert {kind for kind in kinds if f"us.{kind}(" not in sources} == set()


def test_stored_archive_loads():
    stored = json.loads((DATA / "archive_v1.json").read_text())
    sampler = build(stored["object"])
    sampler.load(stored["archive"])
    assert sampler.next(99) == stored["rest"]
