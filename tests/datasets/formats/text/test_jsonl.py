import json
import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import unisample as us
from unisample.datasets.formats.text.json_lines import JsonScanner


@pytest.fixture
def dataset(write):
    def dataset(*files, **options):
        texts = ["".join(f"{json.dumps(row)}\n" for row in rows) for rows in files]
        return us.JsonlDataset([write(f"{n}.jsonl", t) for n, t in enumerate(texts)], **options)

    return dataset


def test_ints_beside_floats_are_floats_at_every_depth(dataset, blocks):
    ints = {"x": 1, "list": [[1, 2]], "record": {"a": 1, "b": 1}, "same": 1}
    floats = {"x": 0.5, "list": [[3, 0.5]], "record": {"a": 0.5, "b": 2}, "same": 2}
    for files in [[ints, ints, floats]], [[ints, ints], [floats]]:
        data = dataset(*files)
        assert repr(data[0]) == repr(
            {"x": 1.0, "list": [[1.0, 2.0]], "record": {"a": 1.0, "b": 1}, "same": 1}
        )
        assert {batch["list"].dtype for batch in us.Loader(data, 2)} == {np.dtype(float)}
        assert data.types == {"x": "float", "list": "list of list", "record": "dict", "same": "int"}


def test_objects_with_ever_new_keys_share_one_type(dataset):
    data = dataset([{"counts": {f"w{n}": n}} for n in range(3000)], [{"counts": {"z": 0.5}}])
    assert repr(data[7]) == "{'counts': {'w7': 7.0}}"


def test_no_value_changes(dataset):
    values = ["007", "1e5", "NA", "", "2024-01-02", 2**53 + 1, 2**70 + 1, -(2**63) - 1, True, 0.5]
    values += [math.nan, -math.inf, "\ud83d", {"\ud83d": None}, [], None]
    data = dataset([{"x": value} for value in values])
    assert repr([row["x"] for row in data]) == repr(values)
    assert data.types == {"x": "bool or float or str or list or dict or None"}


def test_hashes_are_uint64_in_every_batch(dataset):
    data = dataset([{"id": 1}, {"id": 2**64 - 1}])
    assert [batch["id"].dtype for batch in us.Loader(data, 1)] == [np.uint64] * 2
    seen = us.Loader(data.map(repr, columns="id"), 2).peek()
    assert seen == {"id": ["1", str(2**64 - 1)]}


def test_a_key_that_a_row_lacks_is_none(dataset, blocks):
    files = [{"a": 1}, {}], [{"b": "x", "a": 2.5}]
    data = dataset(*files)
    assert list(data) == [
        {"a": 1.0, "b": None},
        {"a": None, "b": None},
        {"a": 2.5, "b": "x"},
    ]
    assert data.types == {"a": "float or None", "b": "str or None"}
    with pytest.raises(TypeError, match=r"'a'.*missing values"):
        list(us.Loader(data, 2))
    filled = dataset(*files, columns=["a"], fill_null={"a": 0})
    assert repr(list(filled)) == "[{'a': 1.0}, {'a': 0.0}, {'a': 2.5}]"
    with pytest.raises(ValueError, match="fill_null's 0 does not fit 'b', which is str"):
        dataset(*files, fill_null={"b": 0})
    assert list(dataset([{}, {}])) == [{}, {}]


def test_a_float_fills_a_column_of_ints_and_makes_it_floats(dataset):
    data = dataset([{"a": 1}, {}], fill_null={"a": math.nan})
    assert repr(list(data)) == "[{'a': 1.0}, {'a': nan}]"


def test_blank_lines_and_joined_files(write, blocks):
    data = us.JsonlDataset(path := write("a", '\n{"a": 1}\n \n\n\ufeff{"a": 2}\n\n\x1a'))
    assert list(data) == [{"a": 1}, {"a": 2}]
    assert data.where(1) == f"{path}, line 5"


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ('{"a": 0.5, "b": "cut', "it is not JSON .Unterminated string starting at column 17"),
        ('{"a": 0.5}{"a": 2}', "Extra data"),
        ("[1, 2]", "a row must be a JSON object"),
        ("null", "a row must be a JSON object"),
        ('{"a": 1e999}', "no float holds its number 1e999"),
        pytest.param('{"b": %s}' % ("[" * 300 + "]" * 300), "nested past the limit", id="deep"),
        pytest.param("[" * 100_000, "nested past the limit", id="deeper"),
    ],
)
def test_a_bad_line_has_no_say_in_the_columns(write, line, reason):
    data = us.JsonlDataset(write("a.jsonl", f'{line}\n{{"a": 1}}\n'))
    with pytest.raises(ValueError, match=rf"a\.jsonl, line 1: .*{reason}"):
        data[0]
    assert (data.bad_row_count, repr(data[1])) == (1, "{'a': 1}")


@pytest.mark.parametrize(
    "text", ['[{"a": 1}]', '[\n{"a": 1},\n{"a": 2}\n]\n', '{\n  "a": 1\n}\n{\n  "a": 2\n}\n']
)
def test_a_json_document_is_refused(write, text, blocks):
    with pytest.raises(ValueError, match="one whole object on each line"):
        us.JsonlDataset(write("a.json", text))


def test_json_files_in_a_folder_are_not_taken_for_rows_unasked(write, tmp_path):
    write("a.jsonl", '{"a": 1}')
    write("dataset_info.json", '{"size": 1}')
    assert list(us.JsonlDataset(tmp_path)) == [{"a": 1}]
    write("b.json", '{"a": 2}')
    with pytest.raises(ValueError, match=r"b\.json lies beside JSON Lines files"):
        us.JsonlDataset(tmp_path)
    assert len(us.JsonlDataset(tmp_path / "?.json*")) == 2
    assert len(us.JsonlDataset(tmp_path / "a.jsonl")) == 1
    assert len(us.JsonlDataset(write("c4/part.json", '{"a": 3}').parent)) == 1


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=6,
)


@pytest.mark.slow
@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.fixed_dictionaries({"a": VALUES, "b": VALUES}), max_size=5))
def test_rows_equal_what_was_written(dataset, rows):
    assert list(dataset(rows[:2], rows[2:])) == rows


@pytest.mark.parametrize("text", ['{"id":{"0":1,"1":2}}', '{"version":1,"data":[{"id":1}]}'])
def test_rows_inside_one_json_object_are_refused(write, text):
    with pytest.raises(ValueError, match=r"single JSON object.*lines=True"):
        us.JsonlDataset(write("a.json", text))
    assert list(us.JsonlDataset(write("a.jsonl", text))) == [json.loads(text)]


KEYS = st.sampled_from(["a", "b", "é", 'q"'])
LEAVES = st.sampled_from([None, True, 0, 7, -1, 2**63, 2**70, 0.5, 2.0, math.nan, "", "\ud800"])
NESTED = st.recursive(
    LEAVES, lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v), max_leaves=4
)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(st.lists(st.dictionaries(KEYS, NESTED, max_size=2), min_size=1, max_size=3), KEYS, NESTED)
def test_lines_that_pass_for_known_have_nothing_new(rows, key, value):
    def found(blocks):
        scanner = JsonScanner(None)
        assert not any(scanned.bad for scanned in scanner.scan(iter(blocks)))
        return outline(scanner.findings())

    def outline(kind):
        fields = {name: outline(field) for name, field in kind.fields.items()}
        return kind.kinds, kind.is_unsigned, kind.items and outline(kind.items), fields

    lines = [f"{json.dumps(row)}\n".encode() for row in [*rows * 3, rows[0] | {key: value}, {}]]
    for some in lines[:-1], lines:
        assert found(some) == found([b"".join(some)])
