"""The dialect's readers of text and CSV files beside MindSpore's, on the same files."""

import json
import random

import pytest

from tests.dialects.test_mindspore_dialect import epochs, same, unseeded  # noqa: F401
from unisample.dialects.mindspore import on_numpy as ours

BOM = b"\xef\xbb\xbf"


@pytest.fixture
def written(tmp_path):
    def write(content, name="rows.txt"):
        (tmp_path / name).write_bytes(content)
        return str(tmp_path / name)

    return write


def everything(data):
    return len(data), data.get_col_names(), data.output_types(), epochs(data.batch(2), 1)


@pytest.mark.parametrize(
    "content",
    [
        b"a\r\n\r\nb\n\n \nc\rd\ne",
        BOM + "é\n猫 \n".encode(),
        BOM + b"\nb\n",
        b"\n\nonly\n\n",
        pytest.param(b"long\r" * 120_000 + b"\nend", id="lone CRs over several blocks"),
    ],
)
def test_lines(written, content):
    same(lambda ds: everything(ds.TextFileDataset(written(content), shuffle=False)))


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (BOM + b'a,b\r\n1,2\r\n\r\n"x\r\ny","q""z"\r\n,\r\n', {}),
        (BOM + b"1,2\n3,4", {"column_names": ["a", "b"], "column_defaults": ["", 0]}),
        (b'"a","b"\n"1,5",""\n"\n",x\n', {}),
        (b",a\n0,x\n1,y\n", {"column_defaults": [True]}),
        (b"a,\n1\n", {}),
        (b"a,\r\n1,2\r\n", {}),
        (b'a\n1\n \n\n""\n', {}),
        (b"a,b\n1,2\r3,\r", {}),
        (b"a\tb\n\t\n1,2\t 3 \n", {"field_delim": "\t"}),
        (b"a b\n1 2\n \n", {"field_delim": " "}),
        ("名;b\n猫;1\n".encode(), {"field_delim": ";"}),
    ],
)
def test_records(written, content, options):
    same(lambda ds: everything(ds.CSVDataset(written(content), shuffle=False, **options)))


NUMBERS = [" 1", "1 ", "-1.9", "1e3", "0x1A", "1_0", "+2", '"7"', "12abc", "007", "1e", "16777217"]
TIES = ["1.00000005960464477539062500001", "1.0000001788139343261718749999", "-inf", ".5", "3e9"]


@pytest.mark.parametrize(("default", "fields"), [(0, NUMBERS), (0.0, NUMBERS + TIES)])
@pytest.mark.parametrize("batch_size", [1, 99])
def test_numbers(written, default, fields, batch_size):
    path = written("\n".join(["n", *fields, ""]).encode())
    same(lambda ds: epochs(ds.CSVDataset(path, ",", [default]).batch(batch_size), 1))


@pytest.mark.parametrize("case", range(40))
def test_orders_of_several_files(written, tmp_path, case):
    draw = random.Random(case)
    for file in range(draw.randint(1, 12)):
        rows = draw.choice([0, 1, 2, 5, 9]) + (file == 0)
        written("".join(f"{file}-{row}\n" for row in range(rows)).encode(), f"{file}.txt")
    shards = draw.choice([None, None, 1, 2, 3, 7])
    options = {
        "num_parallel_workers": draw.choice([None, 1, 2]),
        "num_samples": draw.choice([None, None, 0, 4]),
        "num_shards": shards,
        "shard_id": shards and draw.randrange(shards),
    }
    mode, repeats = draw.choice(["GLOBAL", "FILES", "FILES", "FALSE", "INFILE"]), draw.randint(1, 2)

    def program(ds):
        given = options | {"shuffle": ds.Shuffle[mode]}
        if case % 2:
            data = ds.TextFileDataset(str(tmp_path / "*.txt"), **given)
        else:
            data = ds.CSVDataset([str(tmp_path / "**" / "*")], column_names=["text"], **given)
        return len(data), epochs(data.repeat(repeats))

    same(program, seed=case)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"num_samples": 11_000}, {"num_shards": 2, "shard_id": 1}])
def test_more_rows_than_the_shuffle_buffer_holds(written, options):
    files = [written(b"".join(b"%d %d\n" % (f, n) for n in range(4500)), str(f)) for f in range(5)]
    same(lambda ds: epochs(ds.TextFileDataset(files, **options).batch(1000), 2))
    same(lambda ds: epochs(ds.CSVDataset(files, " ", [0, 0], ["f", "n"], **options).batch(1000), 1))


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("randomize", [False, True])
def test_split(written, shuffle, randomize):
    files = [written(b"".join(b"%d %d\n" % (f, n) for n in range(6)), str(f)) for f in range(3)]

    def parts(ds):
        return ds.TextFileDataset(files, shuffle=shuffle).split([0.7, 0.3], randomize)

    same(lambda ds: [epochs(part, 1) for part in parts(ds)])
    first, second = ({str(row) for rows in epochs(part) for row in rows} for part in parts(ours))
    assert (len(first), len(second), first & second) == (13, 5, set())


def test_resuming_with_no_seed(written):
    files = [written(b"".join(b"%d %d\n" % (f, n) for n in range(6)), str(f)) for f in range(4)]
    data = ours.TextFileDataset(files).batch(5)
    iterator, resumed = data.create_tuple_iterator(), data.create_tuple_iterator()
    list(iterator), next(iterator)
    resumed.load_state_dict(json.loads(json.dumps(iterator.state_dict())))
    for batches in 4, 5:
        rest = [text.tolist() for (text,) in iterator]
        assert (len(rest), rest) == (batches, [text.tolist() for (text,) in resumed])


def test_the_last_line_of_a_single_column_is_not_lost(written):
    assert epochs(ours.CSVDataset(written(b"a\n1\n2"), ",", [0], shuffle=False), 1) == [
        [[("int32", 1)], [("int32", 2)]]
    ]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"a,b\n1,2\n3\n", {}, "line 3: it has 1 fields"),
        (b"a;b\n1,5;2\n", {}, "own field_delim"),
        (b'a,b\n1,"2\n', {}, "line 2: it has a quote"),
        (b"a,b\n1,\xe9\n", {}, "line 2: it is not UTF-8"),
        (b"\xe9,b\n1,2\n", {}, "first line is not UTF-8"),
        (b"a,b\n1,2\n,2\n", {"column_defaults": [0]}, "line 3: column 'a' must be an integer"),
        (b"a\nNA\n", {"column_defaults": [0.0]}, "must be a number"),
        (b"a\n3000000000\n", {"column_defaults": [0]}, "fit in int32"),
        (b"a\n1e50\n", {"column_defaults": [0.0]}, "fit in float32"),
        (b"a\n1\n", {"column_defaults": [0, 0]}, "at most a value"),
        (b"a\n1\n", {"column_defaults": [None]}, "column_defaults must be"),
        (b"a\n1\n", {"field_delim": "::"}, "one ASCII character"),
        (b"a,a\n1,2\n", {}, "distinct names"),
        (b"a,b\r1,2\r", {}, "end in LF"),
        (b"\na,b\n1,2\n", {}, "first line must have"),
        (b"a,b\n", {}, "must hold a row"),
    ],
)
def test_bad_files(written, content, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        list(ours.CSVDataset(written(content), **options))


def test_bad_lists_of_files(written, tmp_path):
    with pytest.raises(ValueError, match="one header"):
        ours.CSVDataset([written(b"a,b\n1,2\n", "1"), written(b"b,a\n1,2\n", "2")])
    with pytest.raises(ValueError, match="matches none"):
        ours.TextFileDataset(tmp_path)
