"""What every trainer must do with a Loader."""

import importlib
import pkgutil
from collections import Counter
from dataclasses import replace

import pytest

from tests.trainers import drivers
from tests.trainers.jobs import EPOCHS, ROWS, Job, record

pytestmark = pytest.mark.slow

NAMES = [module.name for module in pkgutil.iter_modules(drivers.__path__)]
STEPS = 6  # in an epoch of one rank


@pytest.fixture(params=NAMES)
def driver(request):
    return importlib.import_module(f"{drivers.__name__}.{request.param}")


def own_batches(job):
    batches = list(map(record, job.loader().steps(EPOCHS * STEPS)))
    job.rows_read()
    return batches


def ids(batches):
    return [row for batch in batches for row, _ in batch]


def optimizer_steps(accumulate):
    """After how many batches they come. An epoch's last one may have fewer."""
    ends = [*range(accumulate, STEPS, accumulate), STEPS]
    return [epoch * STEPS + end for epoch in range(EPOCHS) for end in ends]


@pytest.mark.parametrize("curious", [False, True])
def test_three_epochs_give_the_loaders_own_batches(driver, curious, tmp_path):
    job = Job(tmp_path, curious=curious)
    assert driver.train(job) == own_batches(job)


@pytest.mark.parametrize(("accumulate", "curious"), [(1, False), (4, False), (1, True)])
def test_a_run_resumes_at_any_step(driver, accumulate, curious, tmp_path):
    if accumulate > 1 and not driver.ACCUMULATES:
        pytest.skip("this trainer has no gradient accumulation")
    stops = [3, STEPS, STEPS + 1] if curious else optimizer_steps(accumulate)[: 2 * STEPS + 1]
    for stop in set(stops) - {EPOCHS * STEPS}:
        (folder := tmp_path / str(stop)).mkdir()
        job = Job(folder, accumulate=accumulate, curious=curious)
        expected = own_batches(job)
        assert driver.train(replace(job, stop_after=stop)) == expected[:stop]
        job.rows_read()
        assert (stop, driver.train(replace(job, resume=True))) == (stop, expected[stop:])
        if not curious:  # a trainer may look at the batch that is due, and read past the end
            extra = Counter(job.rows_read()) - Counter(ids(expected[stop:]))
            assert extra.total() <= 2 * job.batch_size


def test_evaluation_counts_each_row_once(driver, tmp_path):
    assert sorted(driver.evaluate(Job(tmp_path))) == list(range(ROWS))


def test_two_processes_share_each_step_and_one_resumes_them(driver, tmp_path):
    if not hasattr(driver, "train_on_two"):
        pytest.skip("this trainer has no ranks")
    job = Job(tmp_path)
    expected, stop = own_batches(job), STEPS + 2
    assert driver.train_on_two(replace(job, batch_size=2, stop_after=stop)) == expected[:stop]
    assert driver.train(replace(job, resume=True)) == expected[stop:]
    assert sorted(driver.evaluate_on_two(replace(job, batch_size=4))) == list(range(ROWS))
