"""Every test here is generated from compat_tables/: each claim holds, and a wrong one is caught."""

import copy
import importlib.metadata
import json
import time
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import UNSET

from unisample import tables
from unisample.tables import conformance
from unisample.tables.conformance import Runner, checks
from unisample.tables.schema import PYTHON_COLUMNS

pytestmark = pytest.mark.slow

TABLES = tables.load_all()
CHECKS = [check for table in TABLES.values() for check in checks(table, verbatim=True)]
SMALL = Path(__file__).parents[1] / "data/tables/vision"  # what test_nested.py translates by
CHECKS += [
    check._replace(id=f"small-{check.id}")
    for table in tables.load_all(SMALL).values()
    for check in checks(table, SMALL, verbatim=True)
]


@pytest.fixture(scope="module")
def runner():
    with closing(Runner()) as shared:
        yield shared


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.id)
def test_claim(runner, check):
    status, detail = runner.run(check)
    if "DJL" in check.needs:
        pytest.skip(detail)
    assert status == "ok", detail


@pytest.mark.parametrize("concept", TABLES)
def test_the_verified_versions_are_the_installed_ones(concept):
    for column, api in TABLES[concept].api.items():
        if column in PYTHON_COLUMNS:
            installed = importlib.metadata.version(api.name.partition(".")[0])
            assert installed.partition("+")[0] == api.verified


def test_libtorch_rows_hold_recorded_values():
    recorded = []
    for file in (Path(__file__).parents[1] / "data").glob("libtorch_*.json"):
        for case in json.loads(file.read_text())["cases"]:
            recorded += [step[2] for step in case.get("steps", [])]
            recorded += [case.get("counts"), case.get("sorted_union")]
            recorded.append([index for batch in case.get("batches", []) for index in batch])
    outcomes = [case.columns.get("libtorch") for t in TABLES.values() for case in t.cases]
    assert any(outcomes)
    assert [o.call for o in outcomes if o and o.result not in recorded] == []


def changed(value):
    if isinstance(value, list):
        return [*value[:-1], changed(value[-1])] if value else [0]
    if isinstance(value, dict):
        return {key: changed(item) for key, item in value.items()}
    return not value if isinstance(value, bool) else value + type(value)(1)


def spoil(outcome):
    if outcome.result is not UNSET:
        outcome.result = changed(outcome.result)
    elif outcome.distribution:
        outcome.distribution.std = outcome.distribution.std * 1.1 or 1.0  # zeros have no spread
    else:
        outcome.error, outcome.crash = "OSError", False


def kind_of(outcome):
    if outcome.result is not UNSET:
        return "result"
    return "distribution" if outcome.distribution else "crash" if outcome.crash else "error"


def mutants(table):
    """Each kind of mistake, a copy that has it, and the id of the check that must see it."""
    for column in (column for column in table.api if column in PYTHON_COLUMNS):
        signature = f"{table.concept}-signature-{column}"
        mutant = copy.deepcopy(table)
        mutant.api[column].name += "x"
        yield f"{column}-api", mutant, signature
        named = [id for id, spelling in table.spellings(column).items() if spelling.name]
        for field, value in (("name", "other"), ("default", "-17"), ("position", 99)) * bool(named):
            mutant = copy.deepcopy(table)
            spelling = mutant.spellings(column)[named[-1]]
            spelling.relation = "converted"  # so that the schema accepts any name
            setattr(spelling, field, value)
            yield f"{column}-{field}", mutant, signature
        if named:
            mutant = copy.deepcopy(table)
            mutant.parameters = [row for row in mutant.parameters if row.id != named[0]]
            mutant.cases = []  # which may be about that parameter
            yield f"{column}-missing", mutant, signature
    for number, case in enumerate(table.cases):
        for column, outcome in case.columns.items():
            if column != "djl" and not outcome.defect:
                mutant = copy.deepcopy(table)
                spoil(mutant.cases[number].columns[column])
                name = f"{table.concept}-{case.id}-{column}"
                yield f"{column}-{case.observe}-{kind_of(outcome)}", mutant, name


MUTANTS = {kind: rest for table in TABLES.values() for kind, *rest in mutants(table)}


@pytest.mark.parametrize("kind", MUTANTS)
def test_one_mutant_of_each_kind_is_caught(runner, kind):
    mutant, name = MUTANTS[kind]
    check = next(check for check in checks(mutant) if check.id in (name, f"{name}-numpy"))
    status, detail = runner.run(check)
    assert status == "drift"
    assert detail not in ("it crashes", "it hangs")


def test_a_hang_is_reported_and_the_next_check_runs(monkeypatch):
    sleeping = conformance.Check("sleep", (), lambda runner: runner.call(time.sleep, 600))
    with closing(Runner()) as runner:
        with monkeypatch.context() as patch:
            patch.setattr(conformance, "_SECONDS", 0.1)
            assert runner.run(sleeping) == ("drift", "it hangs")
        assert runner.call(abs, -1) == 1
