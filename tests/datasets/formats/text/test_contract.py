"""What holds for all three formats."""

import bz2
import gzip
import json
import lzma
import os
import pickle
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

import unisample as us
from tests.files.server import serving
from unisample.files import entries, expansion, line_index, lines, progress, unpacking

WORDS = ["é", "two words", "a\u2028b\x85c\x0cd\x1ee", "日本語", "last"]


class Format(NamedTuple):
    dataset: type
    suffix: str
    header: str = ""

    def text(self, words=WORDS):
        if self.suffix == "jsonl":
            words = [json.dumps({"text": word}, ensure_ascii=False) for word in words]
        return self.header + "".join(f"{word}\n" for word in words)


FORMATS = [
    Format(us.TextDataset, "txt"),
    Format(us.JsonlDataset, "jsonl"),
    Format(us.CsvDataset, "csv", "text\n"),
]
pytestmark = pytest.mark.parametrize("form", FORMATS, ids=lambda form: form.suffix)


def words(dataset):
    return [row["text"] for row in dataset]


def zstd(data):
    import pyarrow

    return pyarrow.compress(data, "zstd", asbytes=True)


SAVED = {
    "clean": ("", str.encode),
    "bom": ("", lambda text: text.encode("utf-8-sig")),
    "crlf": ("", lambda text: text.replace("\n", "\r\n").encode()),
    "cr": ("", lambda text: text.replace("\n", "\r").encode()),
    "no last newline": ("", lambda text: text[:-1].encode()),
    "utf-16": ("", lambda text: text.replace("\n", "\r\n").encode("utf-16")),
    "utf-16-be": ("", lambda text: f"\ufeff{text}".encode("utf-16-be")),
    "utf-32": ("", lambda text: text.encode("utf-32")),
    "gzip": (".gz", lambda text: gzip.compress(text.encode())),
    "gzip of utf-16": (".GZ", lambda text: gzip.compress(text.encode("utf-16"))),
    "zstd": (".zst", lambda text: zstd(text.encode())),
    "bz2": (".bz2", lambda text: bz2.compress(text.encode())),
    "xz": (".xz", lambda text: lzma.compress(text.encode())),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_gives_the_same_rows(form, saved, write, blocks):
    packed, encode = SAVED[saved]
    path = write(f"A.{form.suffix.upper()}{packed}", encode(form.text()))
    for _ in "indexed", "reopened":
        data = form.dataset(path.parent)
        assert words(data) == WORDS
        assert data[[4, 0, 4]] == {"text": ["last", "é", "last"]}
        assert data.where(3) == f"{path}, line {4 + bool(form.header)}"


def test_files_are_numbered_through_in_natural_order(form, write, blocks, tmp_path):
    for name, part in {"p10": WORDS[3:], "p2": WORDS[:3], "p3": []}.items():
        write(f"{name}.{form.suffix}", form.text(part))
    write(f"p4.{form.suffix}", "")
    data = form.dataset(f"{tmp_path}/p*", columns=["text"])
    assert words(data) == WORDS
    assert data.where(3).startswith(f"{tmp_path}/p10.")
    assert repr(data) == f"<{form.dataset.__name__} of 5 rows in 4 files (text: str)>"
    with pytest.raises(ValueError, match=r"columns names 'txt', but the columns are \['text'\]"):
        form.dataset(tmp_path, columns=["txt"])


def test_another_encoding_must_be_named(form, write):
    path = write("a", form.text(["a", "é"]).encode("cp1252"))
    with pytest.raises(ValueError, match=r"a, line \d: its byte 0xe9 is not UTF-8.*encoding="):
        list(form.dataset(path))
    assert words(form.dataset(path, encoding="cp1252")) == ["a", "é"]
    path = write("b", form.text(["a"]).encode("utf-16-le"))
    with pytest.raises(ValueError, match="pass encoding='utf-16-le'"):
        form.dataset(path)
    assert words(form.dataset(path, encoding="utf-16-le")) == ["a"]
    with pytest.raises(ValueError, match="it is not ascii"):
        form.dataset(write("c", form.text()), encoding="ascii")


def test_a_bad_line_is_named_and_can_be_skipped(form, write, blocks):
    path = write("a", form.text().encode().replace(b"two", b"\xff"))
    data, where = form.dataset(path), f"{path}, line {2 + bool(form.header)}"
    assert "5 rows, 1 of them bad," in repr(data)
    rows = iter(data)
    assert next(rows) == {"text": "é"}
    with pytest.raises(ValueError, match=where):
        next(rows)
    loader = us.Loader(data[1:].map(dict), 3, skip_errors=1)
    assert [batch["text"] for batch in loader] == [WORDS[2:4], WORDS[4:]]
    assert [(row.index, row.where) for row in loader.skipped] == [(0, where)]


def test_a_checkpoint_takes_a_copy_and_refuses_other_rows(form, write):
    def loader(name, content):
        return us.Loader(form.dataset(write(name, content)), 2, shuffle=True)

    first = loader("a", form.text())
    list(first.steps(1))
    copy = loader("elsewhere/b.gz", gzip.compress(form.text().encode()))
    copy.load_state_dict(state := first.state_dict())
    assert list(copy) == list(first.steps(2))
    with pytest.raises(ValueError, match="split"):
        loader("c", form.text().replace("two", "owt")).load_state_dict(state)


@pytest.mark.parametrize("change", ["cut", "longer", "same size and time", "packed"])
def test_a_file_that_changes_is_an_error_that_is_not_skipped(form, write, change, blocks):
    text = form.text().encode()
    path = write("a.gz", gzip.compress(text)) if change == "packed" else write("a", text)
    data, status = form.dataset(path), path.stat()
    path.write_bytes({"cut": text[:9], "longer": text * 2}.get(change, text.replace(b"tw", b"wt")))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(ValueError, match=f"cannot read {path}: .*(changed|cut short)"):
        list(us.Loader(data, 2, skip_errors=10))


def test_a_file_is_scanned_once_and_again_when_it_has_changed(form, write, monkeypatch):
    path = write("a.gz", gzip.compress(form.text().encode()))
    form.dataset(path)
    with monkeypatch.context() as patch:
        patch.delattr(line_index, "write_index")
        patch.delattr(unpacking, "open_stream")
        assert words(form.dataset(path)) == WORDS
    write("a.gz", gzip.compress(form.text(["new"]).encode()))
    assert words(form.dataset(path)) == ["new"]


@pytest.mark.parametrize("harm", ["removed", "cut", "overwritten"])
def test_the_cache_may_be_lost_at_any_time(form, write, cache, harm, blocks):
    path = write("a.gz", gzip.compress(form.text().encode()))
    data = form.dataset(path)
    for entry in [one for one in cache.rglob("*") if one.is_file()]:
        stored = entry.read_bytes()
        if harm == "cut":
            entry.write_bytes(stored[:20])
        elif harm == "removed":
            entry.unlink()
        elif "lines" in str(entry):
            entry.write_bytes(b"\x07" + stored[1:])
            os.utime(entry, (0, 0))
    assert words(data) == words(form.dataset(path)) == WORDS


def test_a_cache_that_cannot_be_written_is_only_slower(form, write, monkeypatch):
    path = write("a.gz", gzip.compress(form.text().encode()))
    monkeypatch.setenv("UNISAMPLE_CACHE", f"{path}/cache")
    with pytest.warns(UserWarning, match="set UNISAMPLE_CACHE"):
        assert words(form.dataset(path)) == WORDS


def test_limits_and_broken_archives_leave_nothing_behind(form, write, cache, monkeypatch):
    packed = gzip.compress(form.text(["a" * 99] * 10_000).encode())
    monkeypatch.setattr(expansion, "_FLOOR", 1000)
    with pytest.raises(ValueError, match=r"a\.gz: it unpacks to more than .* max_unpacked="):
        form.dataset(path := write("a.gz", packed))
    with pytest.raises(ValueError, match=r"cannot read .*b\.gz"):
        form.dataset(write("b.gz", packed[:-30]), max_unpacked=10**7)
    with pytest.raises(ValueError, match=r"it is gzip; add \.gz"):
        form.dataset(write("c", packed))
    monkeypatch.setattr(lines, "MAX_ROW", 1000)
    with pytest.raises(ValueError, match="a line past the limit"):
        form.dataset(write("d", "a" * 2000))
    assert {one.suffix for one in cache.rglob("*") if one.is_file()} == {".lock"}
    assert len(form.dataset(path, max_unpacked=10**7)) == 10_000


@pytest.mark.parametrize("etags", [True, False])
def test_urls(form, write, tmp_path, etags, blocks):
    write("a", form.text(WORDS[:2]))
    write("b.gz", gzip.compress(form.text(WORDS[2:]).encode()))
    with serving(tmp_path, etags=etags) as server:
        data = form.dataset([f"{server.url}/a?key=secret", f"{server.url}/b.gz"])
        assert words(data) == WORDS
        assert data.where(0).startswith(f"{server.url}/a, line")
        write("a", form.text(["e", "two swords"]))
        with pytest.raises(ValueError, match="changed"):
            data[0]


def test_a_slow_scan_shows_a_bar(form, write, monkeypatch, capsys):
    form.dataset(write("a", form.text()))
    assert not capsys.readouterr().err
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    form.dataset(write("b", form.text()))
    assert "Indexing: 100%" in capsys.readouterr().err


@pytest.mark.slow
def test_a_large_index_stays_in_the_cache(form, write, cache):
    data = form.dataset(
        write("a", form.text(["a", "b", "c"]) + form.text("d")[len(form.header) :] * 300_000)
    )
    assert sum(one.stat().st_size for one in cache.rglob("*") if one.is_file()) <= 16 * len(data)
    assert len(sent := pickle.dumps(data)) < 10_000
    shutil.rmtree(cache)  # as on another machine
    assert pickle.loads(sent)[[300_002, 1]] == {"text": ["d", "b"]}


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["threads", "fork", "spawn"])
def test_workers(form, write, workers, monkeypatch):
    monkeypatch.setattr(line_index, "_HELD", 0)
    data = form.dataset(write("a.gz", gzip.compress(form.text().encode())))
    loader = us.Loader(data, 2, shuffle=True, num_workers=2, workers=workers)
    assert list(loader) == list(us.Loader(data, 2, shuffle=True))


@pytest.mark.slow
def test_ranks_that_start_together_unpack_once(form, write, cache):
    path = write("a.gz", gzip.compress(form.text(map(str, range(50_000))).encode()))
    program = (
        "import unisample as us, unisample.files.unpacking as u; unpack = u._as_utf8\n"
        "u._as_utf8 = lambda *given: print('unpacking') or unpack(*given)\n"
        f"print(us.{form.dataset.__name__}({str(path)!r})[-1]['text'])"
    )
    ranks = [subprocess.Popen([sys.executable, "-c", program], stdout=-1) for _ in range(3)]
    said = b"".join(rank.communicate()[0] for rank in ranks).split()
    assert sorted(said) == [b"49999"] * 3 + [b"unpacking"]


def test_a_server_without_ranges_is_read_from_a_copy(form, write):
    path = write(f"a.{form.suffix}", form.text())
    with serving(path.parent, ranges=False) as server:
        data = form.dataset(f"{server.url}/{path.name}")
        assert data[1]["text"] == WORDS[1]
        requests = len(server.requests)
        assert words(data) == WORDS
        assert len(server.requests) == requests


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_the_cache_may_be_emptied_while_an_index_is_made(form, write, cache, monkeypatch, encoding):
    def write_index(*arguments):
        monkeypatch.setattr(line_index, "write_index", real)
        shutil.rmtree(cache)
        return real(*arguments)

    real = line_index.write_index
    monkeypatch.setattr(line_index, "write_index", write_index)
    assert words(form.dataset(write("a", form.text().encode(encoding)))) == WORDS


@pytest.mark.parametrize("step", ["own_draft", "note_growth"])
@pytest.mark.parametrize("is_open", [False, True])
def test_the_cache_may_be_emptied_again_as_it_is_refilled(
    form, write, cache, monkeypatch, step, is_open
):
    def then_empty(*arguments):
        result = real(*arguments)
        if next(emptyings, False):
            shutil.rmtree(cache)
        return result

    path = write("a", form.text().encode("utf-16"))
    data = form.dataset(path) if is_open else None
    real, emptyings = getattr(entries, step), iter([True] * 3)
    monkeypatch.setattr(entries, step, then_empty)
    shutil.rmtree(cache, ignore_errors=True)
    assert words(data or form.dataset(path)) == WORDS
    assert len(list(emptyings)) <= 1
