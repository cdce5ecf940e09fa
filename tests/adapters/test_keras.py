"""Beyond the trainers' contract. The runs themselves are in tests/programs/with_keras.py."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest

import unisample as us
from tests.chunks import Numbers, SizedNumbers
from tests.trainers.jobs import Job, record
from tests.trainers.keras_process import call

pytestmark = pytest.mark.slow


@pytest.fixture(params=["jax", "torch"])
def run(request):
    return partial(call, request.param)


def loader(rows=24, size=4, **options):
    data = us.ArrayDataset(id=np.arange(rows, dtype="i4"), x=np.zeros(rows, "f4"))
    return us.Loader(data, size, **{"shuffle": True} | options)


def own(loader, steps):
    return list(map(record, loader.steps(steps)))


def test_steps_per_epoch_goes_on_through_the_loaders_epochs(run):
    trained, _, _ = run("fit", loader(), steps_per_epoch=2, epochs=6)
    assert trained == own(loader(), 12)


def test_building_the_model_uses_up_no_epoch_of_one_batch(run):
    assert run("fit", loader(4), epochs=3)[0] == own(loader(4), 3)


def test_workers_give_the_same_batches(run):
    threaded = loader(num_workers=2, workers="threads")
    assert run("fit", threaded, epochs=2)[0] == own(loader(), 12)


@pytest.mark.parametrize("stop", [1, 5, 6, 8])
def test_a_state_from_any_callback_resumes_with_initial_epoch(run, stop):
    *_, states = run("fit", loader(), epochs=2, stop_after=stop)
    (resumed := loader()).load_state_dict(states[-1])
    trained, _, _ = run("fit", resumed, epochs=2, initial_epoch=resumed.epoch)
    assert trained == own(loader(), 12)[stop:]


REPEAT = {"repeat": True, "shuffle": False}


@pytest.mark.parametrize(
    ("options", "behind"),
    [
        ({}, 18),
        ({"steps_per_epoch": 4}, 10),
        ({"steps_per_epoch": 4} | REPEAT, 12),
        ({"steps_per_epoch": 3, "per_execution": 2} | REPEAT, 12),
        ({"steps_per_epoch": 5} | REPEAT, 15),
    ],
)
def test_initial_epoch_alone_gives_the_unbroken_runs_batches(run, options, behind):
    options = options | {"epochs": 4}
    unbroken = run("fit", loader(), **options)[0]
    assert run("fit", loader(), initial_epoch=3, **options)[0] == unbroken[behind:]


@pytest.mark.parametrize("steps", [1, 2])
def test_initial_epoch_places_validation_too(run, steps):
    options = {"epochs": 4, "validation_freq": 2, "validation_steps": steps}
    tested = run("fit", loader(4), loader(), **options)[1]
    assert run("fit", loader(4), loader(), initial_epoch=3, **options)[1] == tested[steps:]


def test_initial_epoch_rewinds_a_used_loader_but_not_one_that_goes_on(run):
    batches, again = own(loader(8), 8), {"initial_epoch": 1, "epochs": 2}
    assert run("fit_in_parts", loader(8), {"epochs": 3}, again) == batches[:6] + batches[2:4]
    (placed := loader(8)).set_epoch(2)
    assert run("fit_in_parts", placed, {}, again) == batches[4:]
    assert run("fit", placed, **again)[0] == batches[4:6]


def with_id_and_x(ids):
    return {"id": ids.astype("i4"), "x": ids.astype("f4")}


@pytest.mark.parametrize("reader", [Numbers, SizedNumbers])
def test_a_start_that_only_reading_would_find_is_refused(run, reader):
    chunks = us.Loader(us.ChunkDataset(reader([5, 7]), 2)).map(with_id_and_x)
    with pytest.raises(ValueError, match="load the Loader's state"):
        run("fit", chunks, initial_epoch=1, epochs=2, steps_per_epoch=4, **REPEAT)


def test_a_start_is_refused_where_validation_shares_the_loader(run):
    with pytest.raises(ValueError, match="one of its own"):
        run("fit", shared := loader(), shared, initial_epoch=1, epochs=2)


@pytest.mark.parametrize("same", [False, True])
def test_keras_own_backup_resumes_at_its_epoch(run, same, tmp_path):
    loaders = [loader()] * 2 if same else [loader(), loader()]
    assert run("fit_with_keras_backup", loaders, tmp_path, 9) == own(loader(), 18)[6:]


def test_keras_own_backup_by_steps_is_refused(run, tmp_path):
    with pytest.raises(ValueError, match=r"unisample\.adapters\.keras\.BackupAndRestore"):
        run("fit_with_keras_backup", [loader(), loader()], tmp_path, 9, save_freq=2)


def test_a_changed_fit_is_refused(run):
    with pytest.raises(RuntimeError, match=r"keras\.Model\.fit"):
        run("with_another_fit", loader())


@pytest.mark.parametrize(("steps", "count"), [(None, 3), (2, 2)])
def test_each_validation_starts_at_the_first_row(run, steps, count):
    validation = loader(10, shuffle=False)
    _, tested, _ = run("fit", loader(), validation, epochs=3, validation_steps=steps)
    assert tested == own(validation, count) * 3


def test_an_evaluation_after_a_partial_one_is_whole(run):
    batches = own(loader(shuffle=False), 6)
    assert run("evaluate_after_a_part", loader(shuffle=False)) == batches[:2] + batches


def test_a_compiled_model_gives_what_it_does_on_arrays(run):
    (metrics, outputs), (their_metrics, their_outputs) = run("classify")
    np.testing.assert_allclose(metrics, their_metrics, rtol=1e-5)
    np.testing.assert_allclose(outputs, their_outputs, rtol=1e-5)
    assert metrics[1] > 0.9


def test_class_weight_counts(run):
    (_, outputs), _ = run("classify", class_weight={0: 0.0, 1: 1.0})
    assert (outputs.argmax(1) == 1).all()


def test_indexing_outside_keras_moves_nothing(run):
    assert run("index", loader()) == (own(loader(), 6), 0)


@pytest.mark.parametrize(
    ("stop", "saved", "options"),
    [
        (8, 8, {"repeat": True, "steps_per_epoch": 4, "epochs": 4, "shuffle": False}),
        (8, 6, {"save_freq": "epoch"}),
        (8, 8, {"per_execution": 2}),
        (6, 6, {"repeat": True, "steps_per_epoch": 4, "epochs": 4, "shuffle": False}),
        (3, 3, {"steps_per_epoch": 2, "epochs": 5}),
        (3, 3, {"steps_per_epoch": 2, "epochs": 5, "on_gpu": True}),
        (5, 5, {"on_gpu": True}),
        (5, 5, {"on_gpu": True, "repeat": True, "steps_per_epoch": 5, "shuffle": False}),
    ],
)
def test_a_backup_resumes(run, stop, saved, options, tmp_path):
    job = Job(tmp_path)
    expected = own(job.loader(), options.get("steps_per_epoch", 6) * options.get("epochs", 3))
    assert run("train", replace(job, stop_after=stop), **options) == expected[:stop]
    assert run("train", job, **options) == expected[saved:]


@pytest.mark.parametrize("options", [{}, {"steps_per_epoch": 6} | REPEAT])
def test_a_backup_resumes_twice_in_one_epoch(run, options, tmp_path):
    job = Job(tmp_path)
    parts = [run("train", replace(job, stop_after=stop), **options) for stop in (7, 2, None)]
    assert [batch for part in parts for batch in part] == own(job.loader(), 18)


def test_a_backup_without_the_loaders_state_is_refused(run, tmp_path):
    run("train", Job(tmp_path, stop_after=2))
    (tmp_path / "backup/loader_state.json").unlink()
    with pytest.raises(ValueError, match="without the Loader's state"):
        run("train", Job(tmp_path))


def test_the_state_is_refused_where_keras_reads_ahead():
    with pytest.raises(ValueError, match=r"state_dict\(consumed=n\)"):
        call("jax", "fit", loader(), on_gpu=True)


@pytest.mark.parametrize(
    ("done", "options", "end"),
    [(4, {"steps_per_epoch": 2, "epochs": 3}, 10), (3, {"per_execution": 2, "epochs": 2}, 12)],
)
def test_the_rest_of_an_epoch_may_have_any_length(run, done, options, end):
    list((resumed := loader()).steps(done))
    resumed.load_state_dict(resumed.state_dict())
    assert run("fit", resumed, **options)[0] == own(loader(), end)[done:]


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("index_while_fitting", {}, "out of turn"),
        ("set_workers", {}, "the Loader's num_workers"),
        ("fit", {"last_batch": "pad"}, "'short' or 'drop'"),
        ("fit", {"with_info": True}, "index column"),
        ("fit", {"rows": 2, "last_batch": "drop"}, "no batch"),
    ],
)
def test_errors(run, function, options, message):
    with pytest.raises(ValueError, match=message):
        run(function, loader(**options))
