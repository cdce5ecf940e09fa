"""`atol` and `rtol`, the largest differences, and the images that differ."""

import json
import tempfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import unisample as us
from unisample.comparing import blocks, compare, plot, store
from unisample.dialects.torch.tensors.core import from_numpy

A = np.array
IMAGES = np.random.default_rng(0).integers(1, 200, (10, 3, 16, 12), np.uint8)


@pytest.fixture
def on_disk(monkeypatch, tmp_path):
    monkeypatch.setattr(store, "IN_MEMORY", 1)
    monkeypatch.setattr(blocks, "_BLOCK", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


def cut(size, *columns):
    starts = range(0, len(columns[0]), size)
    return [tuple(column[start : start + size] for column in columns) for start in starts]


numbers = st.sampled_from([0.0, -0.0, 1.0, 1.25, 1.5, -1.0, 100.0, 110.0, np.nan, np.inf, -np.inf])


@given(
    st.lists(st.tuples(numbers, numbers), min_size=1, max_size=4),
    st.sampled_from([0, 0.25]),
    st.sampled_from([0, 0.095]),
)
def test_it_is_numpys_rule(pairs, atol, rtol):
    a, b = A(pairs).T
    expected = np.allclose(a, b, rtol, atol, equal_nan=True)
    for shape in (-1,), (1, -1):
        assert (
            bool(compare([a.reshape(shape)], [b.reshape(shape)], 1, atol=atol, rtol=rtol))
            == expected
        )


def test_one_number_in_the_last_row_is_found_and_no_file_stays(on_disk):
    a = IMAGES / 255
    b = a + 1e-4
    b[9, 2, 15, 11] += 0.5
    result = compare(cut(4, a), lambda epoch: cut(4, b if epoch else a + 1e-4), atol=1e-3)
    found, (column,) = result.first_difference, result.differences
    assert (found.epoch, found.step, found.row) == (1, 2, 1)
    assert found.detail.startswith("at [2, 15, 11]")
    assert (column.rows, column.measured, column.close, result.a.missing) == (20, 20, 19, [0, 1])
    assert column.largest == pytest.approx(0.5001)
    assert "by up to 0.5001 (epoch 1, step 2, row 1); 19 within the tolerance" in str(result)
    assert json.loads(json.dumps(result.to_dict()))["differences"][0]["largest"] == column.largest
    assert not list(on_disk.iterdir())


def test_a_partial_measure_says_so(on_disk):
    a = np.zeros(10)
    result = compare(cut(2, a), cut(2, np.arange(1.0, 11)), 1)
    assert "differs in 10 rows, by up to 2 in the first 2" in str(result)
    assert "atol=0" in result.notes[-1]
    assert compare(cut(2, a), cut(2, np.arange(1.0, 11)), 1, atol=0).differences[0].largest == 10


def test_iterators_padding_and_other_batch_sizes(on_disk):
    x = np.linspace(0, 1, 10)
    assert compare(iter(cut(4, x)), iter(cut(4, x + 0.01)), 1, atol=0.02)
    padded = us.Loader(us.ArrayDataset(x=x, y=x), 4, last_batch="pad")
    assert compare(padded, cut(4, x + 0.01, x), atol=0.02)
    assert compare(cut(4, x), cut(3, x + 0.01), atol=0.02).recut


@pytest.mark.parametrize(
    ("a", "b", "close", "largest"),
    [
        (IMAGES, IMAGES + 1, True, 1),
        (IMAGES, IMAGES - 1, True, 1),
        (IMAGES, IMAGES + 2, False, 2),
        (A([3, 4]), A([3, 5]), False, 1),  # labels
        (A([[3, 4]]), A([[3, 5]]), False, 1),  # token ids
        (IMAGES > 9, IMAGES > 99, False, 1),
        (A([3, 4]), A([3, 4.5]), True, 0.5),
        (A([[[2**62]]]), A([[[2**62 + 2]]]), False, 2),
        (A([1j]), A([1.5j]), True, 0.5),
        (A([np.nan]), A([0.0]), False, np.inf),
        (A([[1.0]]), A([[1.0, 1.0]]), False, None),
        (["cat"], ["cap"], False, None),
        ([A([1.0]), A([1.0, 2.0])], [A([1.5]), A([1.0, 2.25])], True, 0.5),
        ([[{"box": 0.5, "name": "a"}], []], [[{"box": 1.0, "name": "a"}], []], True, 0.5),
        ([[{"box": 0.5, "id": 1}], []], [[{"box": 0.5, "id": 2}], []], False, 1),
    ],
)
def test_what_a_tolerance_of_one_accepts(a, b, close, largest):
    result = compare([{"x": a}], [{"x": b}], 1, atol=1)
    assert (bool(result), result.differences[0].largest) == (close, largest)


def test_rounding_to_float32_is_no_difference_beside_one_that_is():
    a = A([[1e9 + 1, 0.0]])
    assert compare([a], [(a + A([0, 0.25])).astype(np.float32)], atol=0.25)


def test_a_tolerance_does_not_hide_another_order():
    result = compare([A([1.0, 1.01, 5.0])], [A([1.01, 5.0, 1.0])], atol=0.1)
    assert (result.verdict, result.differences) == ("same rows in another order", [])


def test_long_rows_are_hashed_by_value():
    row = np.arange(600)[None]
    assert compare([row], [np.asfortranarray(np.where(row, row, -0.0), np.float32)])
    assert not compare([row], [row[:, ::-1]])


def test_the_torch_dialects_tensors():
    batches = [[from_numpy(IMAGES), [from_numpy(np.ones(n + 1)) for n in range(10)]]]
    assert compare(batches, [(IMAGES + 1, [np.ones(n + 1) for n in range(10)])], atol=1)


def shown(figure):
    return [axes.images[0].get_array() for axes in figure.subfigs[1].axes if axes.images]


def test_the_plot_shows_the_images_that_differ_most(tmp_path):
    other = IMAGES + 1
    other[7, 0, 2, 3] += 30
    figure = plot.draw(compare([{"$x_$": IMAGES}], [{"$x_$": other}]))
    a, b, gap, *rest = shown(figure)
    assert (a.shape, b.shape, len(rest), gap[2, 3], gap[0, 0]) == (
        (16, 12, 3),
        (16, 12, 3),
        9,
        31,
        1,
    )
    assert "row 7" in figure.subfigs[1].axes[0].get_ylabel()
    assert len({image.tobytes() for image in shown(figure)[::3]}) == 4  # none twice
    figure.savefig(tmp_path / "images.png")


def test_the_plot_shows_images_of_two_layouts_and_nothing_else():
    a, b = shown(plot.draw(compare([IMAGES[:1]], [IMAGES[:1].transpose(0, 2, 3, 1)], 1)))
    assert np.array_equal(a, b)
    assert not plot.draw(compare([np.zeros((2, 64))], [np.ones((2, 64))])).subfigs
