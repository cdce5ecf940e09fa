import csv
import io
import math

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import unisample as us
from unisample.datasets.formats.text import csv_records

ROWS = [{"n": 1, "name": "a b", "x": 0.5}, {"n": 2, "name": "c", "x": 1.0}]


@pytest.fixture
def dataset(write):
    def dataset(*texts, suffix="csv", **options):
        return us.CsvDataset([write(f"{n}.{suffix}", t) for n, t in enumerate(texts)], **options)

    return dataset


@pytest.mark.parametrize(
    ("fields", "values"),
    [
        ("1|-2|0", [1, -2, 0]),
        ("1|2|0.5", [1.0, 2.0, 0.5]),
        ("1|2|007", None),
        ("1|+4917", None),
        ("1|2|NA", None),
        ("1|0x1F|1_000", None),
        ("1||3", [1, None, 3]),
        ("a||c", None),
        ("|", None),
        ("1e5|2E3", None),
        ("0.5|1e5|1e-07|.5|5.|-0", [0.5, 1e5, 1e-7, 0.5, 5.0, -0.0]),
        ("1|007e1", None),
        ("1|NaN|-inf|+Infinity", [1.0, math.nan, -math.inf, math.inf]),
        ("Nan|Inf", None),
        ("0.5|1e+999", None),
        ("0.5|1e-999", None),
        ("0.5|1.000000000000000056e-01|1e+300", [0.5, 0.1, 1e300]),
        ("1|9007199254740993|-9223372036854775808", [1, 2**53 + 1, -(2**63)]),
        ("0.5|9007199254740993", None),
        ("0.5|9007199254740993.0", None),
        ("1|9223372036854775808", None),
        ("true|False|TRUE", [True, False, True]),
        ("true|0", None),
        ("2024-01-02|2024-01-03", None),
        (" 1|2 ", [1, 2]),
        ("\ufeffa|\ufeffb", None),
    ],
)
def test_a_type_holds_all_values_of_all_files_unchanged(dataset, blocks, fields, values):
    lines = [f"{field},k\n" for field in fields.split("|")]
    expected = repr(values or fields.split("|"))
    for files in [lines], [lines[:-1], lines[-1:]]:
        data = dataset(*["x,key\n" + "".join(part) for part in files])
        assert repr([data[n]["x"] for n in range(len(data))]) == expected
        assert repr(us.Loader(data, 9, batchify={"x": "list"}).peek()["x"]) == expected


def test_batches_are_those_of_the_rows(dataset):
    data = dataset("n,x,ok,name\n1,1,true,a\n2,0.5,false,\n")
    fast, by_row = (us.Loader(one, 2).peek() for one in (data, data.map(dict)))
    assert repr(fast) == repr(by_row)
    assert all(fast[name].flags.writeable for name in ("n", "x", "ok"))
    seen = us.Loader(data.map(repr, columns=["n", "ok"]), 2).peek()
    assert (seen["n"], seen["ok"]) == (["1", "2"], ["True", "False"])
    assert us.Loader(data, 2, batchify=repr).peek() == repr(list(data))
    assert repr(us.Loader(data, 2, batchify="list").peek()) == repr(
        us.Loader(data.map(dict), 2, batchify="list").peek()
    )


@pytest.mark.parametrize(
    "text",
    [
        "n;name;x\n1;a b;0.5\n2;c;1\n",
        "n\tname\tx\n1\ta b\t0.5\n2\tc\t1\n",
        "n|name|x\n1|a b|0.5\n2|c|1\n",
        "sep=:\r\nn:name:x\r\n1:a b:0.5\r\n2:c:1\r\n",
        '"sep=,"\n"n","name","x"\n"1","a b","0.5"\n"2","c","1"',
        "\n \nn,name,x\n\n1,a b,0.5\n  \n2,c,1\n\n\x1a",
        "n,name,x\r\r\n1,a b,0.5\r\r\n2,c,1\r\r\n",
        "n,name,x,,\n1,a b,0.5,,\n2,c,1,,\n",
        'n, name, x\n1, "a b", 0.5\n2,  c, 1\n',
        'n, name, x\n1,"a b", 0.5\n2, c, 1\n',
        "n ,name ,x\n1,a b,0.5\n2,c,1\n",
    ],
)
def test_dialects(dataset, blocks, text):
    assert repr(list(dataset(text))) == repr(ROWS)


@pytest.mark.parametrize(
    ("text", "option", "remedy"),
    [
        ("Report\nn,name,x\n1,a b,0.5\n2,c,1\n", "skip_lines=", {"skip_lines": 1}),
        ("Report\n\nn;name;x\n1;a b;0.5\n2;c;1\n", "skip_lines=", {"skip_lines": 2}),
        ("Report, May\nn,name,x\n1,a b,0.5\n2,c,1\n", "skip_lines=", {"skip_lines": 1}),
        ("Report,,\nn,name,x\n1,a b,0.5\n2,c,1\n", "skip_lines=", {"skip_lines": 1}),
        ("1,a b,0.5\n2,c,1\n", "header=", {"header": ["n", "name", "x"]}),
        ("a,a,b\n1,a b,0.5\n2,c,1\n", "header=", {"header": list(ROWS[0]), "skip_lines": 1}),
        ('n, name, x\n1, "a b", 0.5\n2,c, 1\n', "delimiter=', '", {"delimiter": ", "}),
        ("n;name;x\n1;a b;0,5\n2;c;1\n", "decimal=", {"decimal": ","}),
    ],
)
def test_doubt_is_an_error_that_names_the_option(dataset, blocks, text, option, remedy):
    with pytest.raises(ValueError, match=option):
        dataset(text)
    assert repr(list(dataset(text, **remedy))) == repr(ROWS)


def test_delimiters(dataset):
    text = "name;price, EUR\nfoo;1,5\n"
    with pytest.raises(ValueError, match="delimiter is in doubt"):
        dataset(text)
    assert dataset(text, delimiter=";", decimal=",")[0] == {"name": "foo", "price, EUR": 1.5}
    assert dataset("a,b|c\nx,y\n")[0] == {"a": "x", "b|c": "y"}
    assert dataset("a,b\tc\nx,y\tz\n", suffix="tsv")[0] == {"a,b": "x,y", "c": "z"}
    assert dataset("a\nx, y\n", suffix="tsv")[0] == {"a": "x, y"}
    assert list(dataset("a\tb\n\t\nx\t1\n")) == [{"a": "", "b": None}, {"a": "x", "b": 1}]


def test_spaces_part_columns_only_if_asked(dataset):
    with pytest.raises(ValueError, match="pass delimiter=' '"):
        dataset("a b\nx 1\ny 2\n")
    assert dataset("a b\nx 1\n", delimiter=" ")[0] == {"a": "x", "b": 1}
    assert dataset("full name\nAda Lovelace\n")[0] == {"full name": "Ada Lovelace"}


def test_headers(dataset):
    assert dataset("land,2020\nx,1\n", header=True)[0] == {"land": "x", "2020": 1}
    assert dataset("x,1\n", header=False)[0] == {"column_0": "x", "column_1": 1}
    assert list(dataset("a,b\n1,2\n", header=["a", "b"])) == [{"a": 1, "b": 2}]
    assert dataset("a,,a\nx,y,z\n", header=True).columns == ["a", "Unnamed: 1", "a.1"]
    assert dataset(",Unnamed: 0\n0,1\n")[0] == {"Unnamed: 0.1": 0, "Unnamed: 0": 1}
    assert dataset("n,kind\n1,kind\n2,kind\n").columns == ["n", "kind"]
    assert dataset(",a\n0,x\n")[0] == {"Unnamed: 0": 0, "a": "x"}
    with pytest.raises(ValueError, match="may be a row, as it has 'ham'"):
        dataset("ham,Hello\nspam,Win\nham,Bye\nham,Soon\n")


def test_columns_go_by_name_across_files(dataset):
    first, second = "n,name,x\n1,a b,0.5\n", "x;n;name\n1;2;c\n"
    data = dataset(first, second)
    assert repr(list(data.subset([1, 0, 1]))) == repr([ROWS[1], ROWS[0], ROWS[1]])
    assert data[[1, 0, 1]]["n"].tolist() == [2, 1, 2]
    for other in "n,y\n3,4\n", "n,name,x,y\n3,a,4,5\n":
        with pytest.raises(ValueError, match=r"0\.csv has the columns .*1\.csv has .*columns="):
            dataset(first, other)
        assert list(dataset(first, other, columns=["n"])) == [{"n": 1}, {"n": 3}]


def test_quoted_line_ends_count_as_lines(dataset, blocks):
    data = dataset('a,b\n"x\n\n""y"",\r\nz",1\n5" disk,2\n')
    assert list(data) == [{"a": 'x\n\n"y",\r\nz', "b": 1}, {"a": '5" disk', "b": 2}]
    assert data.where(1).endswith("line 6")


def test_a_first_row_may_be_longer_than_the_part_that_is_looked_at(dataset):
    long = "line\n" * 100_000
    data = dataset(f'a,b\n1,"{long}"\n2,y\n')
    assert list(data) == [{"a": 1, "b": long}, {"a": 2, "b": "y"}]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("x", "it has 1 fields where the header has 2"),
        ('x,"y\nz",3', "it has 3 fields"),
        ('x,"never closed', "quote=None"),
        ('"x" y,z', "quote=None"),
        ("n,name", "it repeats the header"),
    ],
)
def test_a_bad_line_spoils_no_other_and_no_type(dataset, blocks, line, reason):
    data = dataset(f'n,name\n1,a\n{line}\n2,b\n3,"c"\n')
    with pytest.raises(ValueError, match=rf"0\.csv, line 3: .*{reason}"):
        data[1]
    assert us.Loader(data, 9, skip_errors=1).peek()["n"].tolist() == [1, 2, 3]


def test_rows_of_empty_fields_stay_unless_skipped(dataset):
    text = "a,b\n1,x\n,\n"
    assert list(dataset(text)) == [{"a": 1, "b": "x"}, {"a": None, "b": ""}]
    data = dataset(text, skip_blank=True)
    assert (len(data), data.types) == (1, {"a": "int", "b": "str"})


def test_quotes_may_be_text(dataset):
    assert dataset('a\tb\n"Hi," he said\t"x"\n', quote=None)[0] == {
        "a": '"Hi," he said',
        "b": '"x"',
    }


def test_nulls(dataset):
    text = "n,x,name\n1,NA,NA\n,0.5,\n"
    data = dataset(text, null_values=["NA"])
    assert list(data) == [{"n": 1, "x": None, "name": None}, {"n": None, "x": 0.5, "name": ""}]
    with pytest.raises(TypeError, match=r"'n'.*missing values"):
        us.Loader(data, 2).peek()
    filled = dataset(text, null_values=["NA"], fill_null={"n": math.nan, "x": 0, "name": "?"})
    assert repr(list(filled)) == repr(
        [{"n": 1.0, "x": 0.0, "name": "?"}, {"n": math.nan, "x": 0.5, "name": ""}]
    )
    with pytest.raises(ValueError, match="fill_null's '' does not fit 'n', which is int"):
        dataset(text, fill_null={"n": ""})


def test_types(dataset):
    text = "zip,n,x,ok,day\n10115,007,1,1,2024-01-02\n20095,oops,2,0,2024-01-03\n"
    data = dataset(text, types={"zip": str, "n": int, "x": float, "ok": bool, "day": np.datetime64})
    day = np.datetime64("2024-01-02")
    assert repr(data[0]) == repr({"zip": "10115", "n": 7, "x": 1.0, "ok": True, "day": day})
    with pytest.raises(ValueError, match="line 3: its 'n' is 'oops', which does not fit types="):
        data[1]
    assert us.Loader(data, 2, skip_errors=1).peek()["n"].tolist() == [7]


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": "::"},
        {"delimiter": "\\t"},
        {"quote": ","},
        {"header": 0},
        {"header": ["a", "a"]},
        {"null_values": "NA"},
        {"types": {"a": "int"}},
        {"types": {"c": int}},
        {"fill_null": 0},
        {"decimal": ";"},
        {"encoding": "utf-9"},
    ],
    ids=str,
)
def test_wrong_options_are_named(dataset, options):
    with pytest.raises((TypeError, ValueError), match=f"^{next(iter(options))} "):
        dataset("a,b\n1,2\n", **options)


RECORDS = st.tuples(
    st.integers(-(2**63), 2**63 - 1), st.floats(), st.text('a\0é"\n\r ,;\t\\').map("t{}".format)
)


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    st.lists(RECORDS), st.sampled_from(",;\t"), st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
)
def test_what_pythons_csv_writes_comes_back(dataset, blocks, records, delimiter, quoting):
    records = [(1, 0.5, "t"), *records]
    writer = csv.writer(out := io.StringIO(), delimiter=delimiter, quoting=quoting)
    writer.writerows([("n", "x", "text"), *records])
    assert repr([tuple(row.values()) for row in dataset(out.getvalue())]) == repr(records)


@pytest.mark.slow
@pytest.mark.parametrize("library", ["pandas", "polars", "datasets"])
def test_what_libraries_write_comes_back(tmp_path, library):
    columns = {"n": [2**53 + 1, -1], "x": [1e-7, 1e20], "ok": [True, False]}
    columns |= {"zip": ["007", "1e5"], "text": ['a,"b"\nc/é\u2028', "NA"]}
    module, paths = pytest.importorskip(library), [tmp_path / "a.csv", tmp_path / "a.jsonl"]
    if library == "pandas":
        module.DataFrame(columns).to_csv(paths[0], index=False)
        module.DataFrame(columns).to_json(paths[1], orient="records", lines=True)
    elif library == "polars":
        module.DataFrame(columns).write_csv(paths[0])
        module.DataFrame(columns).write_ndjson(paths[1])
    else:
        module.Dataset.from_dict(columns).to_csv(paths[0])
        module.Dataset.from_dict(columns).to_json(paths[1])
    for data in us.CsvDataset(paths[0]), us.JsonlDataset(paths[1]):
        assert repr({name: [row[name] for row in data] for name in data.columns}) == repr(columns)


def test_an_open_quote_does_not_hold_all_later_rows_at_once(monkeypatch):
    monkeypatch.setattr(csv_records, "_STRETCH", 40)
    blocks = [b'1,"x\n', *[b"1,2\n"] * 100]
    found = list(csv_records.records(iter(blocks), csv_records.Syntax(",", '"'), 2))
    assert [piece for scanned in found for piece in scanned.pieces] == blocks
    assert max(len(scanned.pieces) for scanned in found) == 10
    assert [list(scanned.bad) for scanned in found if scanned.bad] == [[0]]
