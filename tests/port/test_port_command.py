"""`unisample port` on files, as users run it."""

import json
import os
import re
import stat
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unisample.cli.main import main
from unisample.port import files, verdicts
from unisample.port.file import port_file
from unisample.port.job import Options

OLD = "import torch\n\n# Größe\nloader = torch.utils.data.DataLoader(rows, 2)  # café\n"
NEW = OLD.replace("import torch", "from unisample.dialects.torch import on_jax as torch_data")
NEW = NEW.replace("torch.utils.data.", "torch_data.")
ROOT = Path(__file__).parents[2]


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main(["port", *(arguments or ["."]), "--to", "jax"])
        return status, *capsys.readouterr()

    return run


def test_it_shows_a_diff_and_writes_only_on_request(run):
    script = Path("a.py")
    script.write_text(OLD)
    script.chmod(0o751)
    status, out, _ = run()
    assert (status, script.read_text()) == (0, OLD)
    assert "+loader = torch_data.DataLoader(rows, 2)  # café\n" in out
    assert run("a.py", "./a.py", "--write")[0] == 0
    assert (script.read_text(), stat.S_IMODE(script.stat().st_mode)) == (NEW, 0o751)
    assert os.listdir() == ["a.py"]
    assert "Nothing to change" in run()[1]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\n", 1).encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.rstrip().encode(),
        lambda text: f"#!/usr/bin/env python\n# coding: latin-1\n{text}".encode("latin-1"),
        lambda text: f"\x0c\nx = '\u2028é'; {text}".encode(),
    ],
)
def test_encoding_and_line_ends_survive(save, run):
    Path("a.py").write_bytes(save(OLD))
    assert run(".", "--write")[0] == 0
    assert Path("a.py").read_bytes() == save(NEW)


def test_json_is_one_document_with_counts_sites_and_what_is_left(run):
    Path("a.py").write_text(
        OLD + "torch.manual_seed(1)\ntorch.nn.init.ones_(net.weight)\ntorch.nn.init.eye_()\n"
        "net = torch.nn.Linear(1, 1)\nx.numpy()\n"
    )
    status, out, err = run(".", "--json")
    report = json.loads(out)
    assert status == 1
    assert report["counts"] == {"exact": 1, "equivalent": 1, "flagged": 1, "refused": 1}
    assert [(site["file"], site["line"]) for site in report["sites"]] == [
        ("a.py", line) for line in (4, 5, 6, 7)
    ]
    assert all(site["reason"] and site["remedy"] for site in report["sites"])
    assert [(left["name"], left["kind"]) for left in report["not_ported"]] == [
        ("torch.nn.Linear", "model"),
        (".numpy()", "method"),
    ]
    assert "+# unisample[arguments] eye_: " in err


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("bad.py", b"import torch\nprint 'x'\n", "does not parse"),
        ("bad.py", OLD.encode("latin-1"), "utf-8"),
        ("bad.py", OLD.encode("utf-16"), "UTF-16"),
        ("bad.py", b"import torch\nx = " + b"-" * 100_000 + b"1", "nested too deeply"),
        ("bad.py", b"import torch\n" + b"#" * (3 << 20), "limit of 2 MiB"),
        ("bad.ipynb", b'{"source": "import torch"', "JSON"),
        ("bad.ipynb", b'{"nbformat": 4, "source": "import torch"}', "not a notebook"),
        ("bad.ipynb", b'{"cells": [{"cell_type": "code", "source": [1, "from torch"]}]}', "str"),
        ("bad.ipynb", b'["import torch"]', "not a notebook"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_left_alone_and_the_rest_go_on(name, content, reason, run):
    Path(name).write_bytes(content)
    Path("good.py").write_text(OLD)
    status, out, _ = run(".", "--write", "--json")
    (error,) = json.loads(out)["errors"]
    assert (status, error["file"]) == (1, name)
    assert reason in error["reason"]
    assert (Path(name).read_bytes(), Path("good.py").read_text()) == (content, NEW)


def test_the_code_is_never_run(run):
    Path("a.py").write_text("open('ran', 'w')\n" + OLD + "torch.nn.init.ones_(open('ran', 'w'))\n")
    run(".", "--write", "--native")
    assert os.listdir() == ["a.py"]


def test_folders_skip_environments_and_links(run, tmp_path):
    for name in "src/a.py", ".git/a.py", "env/lib/a.py", "outside.txt", "env/pyvenv.cfg":
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(OLD)
    Path("link.py").symlink_to("outside.txt")
    Path("src/loop").symlink_to(tmp_path)
    assert json.loads(run(".", "--json")[1])["changed"] == ["src/a.py"]
    run("link.py", "--write")
    assert Path("link.py").is_symlink()
    assert Path("outside.txt").read_text() == NEW


def test_a_missing_path_stops_everything(run):
    Path("a.py").write_text(OLD)
    status, _, err = run("a.py", "b.py", "--write")
    assert (status, Path("a.py").read_text()) == (2, OLD)
    assert "b.py" in err


def test_a_failed_write_loses_nothing(run):
    script = Path("a.py")
    script.write_text(OLD)
    with pytest.raises(OSError, match="changed while"):
        files.replace(script, b"what was read", b"new")
    script.chmod(0o444)
    status, out, _ = run(".", "--write")
    assert (status, script.read_text(), os.listdir()) == (1, OLD, ["a.py"])
    assert "read-only" in out


def cell(source, **fields):
    return {"cell_type": "code", "metadata": {}, "source": source.splitlines(True)} | fields


def notebook(*cells, indent=1):
    return json.dumps({"cells": cells, "nbformat": 4, "nbformat_minor": 4}, indent=indent)


@pytest.mark.parametrize("indent", [1, 2, None])
def test_notebooks(indent, run):
    text = notebook(
        cell("torch.manual_seed(0)", cell_type="markdown"),
        cell("!pip install torch\n%matplotlib inline\nimport torch"),
        cell("%%bash\ntorch.manual_seed(1)"),
        cell("%%time\nif x:\n    files = !ls é\n    torch.manual_seed(2 \\\n    % 3)"),
        cell("def broken(:"),
        cell(
            "len?\ntorch.utils.data.Subset(rows, [])",
            outputs=[{"output_type": "stream", "text": ["é"]}],
        ),
        indent=indent,
    )
    Path("a.ipynb").write_text(text)
    report = json.loads(run(".", "--write", "--json")[1])
    assert [(site["cell"], site["line"]) for site in report["sites"]] == [(4, 4), (6, 2)]
    assert [(error["cell"], error["line"]) for error in report["errors"]] == [(5, 1)]
    text = text.replace("torch.manual_seed(2", "torch_data.manual_seed(2")
    text = text.replace("torch.utils.data.", "torch_data.")
    assert Path("a.ipynb").read_text() == text.replace("import torch", NEW.splitlines()[0])
    assert json.loads(run(".", "--json")[1])["changed"] == []


def test_a_magic_keeps_the_import_that_it_uses(run):
    source = "import torch\ntorch.manual_seed(0)\n%timeit torch.ones(1)"
    Path("a.ipynb").write_text(notebook({"cell_type": "code", "source": source}))
    run(".", "--write")
    ported = json.loads(Path("a.ipynb").read_text())["cells"][0]["source"]
    assert ported.startswith("import torch\n")
    assert "torch_data.manual_seed(0, with_torch=True)" in ported


def test_a_suffix_may_be_in_capitals(run):
    Path("A.IPYNB").write_text(notebook(cell(OLD)))
    assert "+loader = torch_data.DataLoader" in run()[1]


def test_native_seeds_wait_for_the_whole_project(tmp_path, capsys):
    (tmp_path / "main.py").write_text("import torch\ntorch.manual_seed(1)\n")
    arguments = ["port", str(tmp_path), "--to", "mindspore", "--native"]
    main(arguments)
    assert "+mindspore.set_seed(1)" in capsys.readouterr().out
    (tmp_path / "data.py").write_text("import torch\ntorch.utils.data.RandomSampler(rows)\n")
    main(arguments)
    assert "+torch_data.manual_seed(1)" in capsys.readouterr().out


def test_many_files_use_processes_and_show_progress(run):
    for number in range(200):
        Path(f"{number:03}.py").write_text(OLD)
    _, out, err = run(".", "--write", "--json")
    assert json.loads(out)["changed"] == sorted(os.listdir())
    assert "/200" in err
    assert Path("199.py").read_text() == NEW


def test_the_manual_lists_every_code():
    manual = "".join(page.read_text() for page in ROOT.glob("docs/porting*.md"))
    for verdict in vars(verdicts).values():
        assert not isinstance(verdict, verdicts.Verdict) or f"`{verdict.code}`" in manual


PIECES = [
    line
    for path in sorted((ROOT / "tests/porting").glob("*/*.py"))
    for line in path.read_text().splitlines()
    if any(word in line for word in ("torch", "init", "ds.", "ops.")) and line[-1] not in ":,("
]
FRAMES = ["{}", "if x: {}", "def f():\n  {}", "class A:\n\t{}  # c", "x = 1; {}", "{}; x = 1"]


def patched(old, diff):
    lines = old.splitlines(keepends=True)
    diff = diff.replace("\n\\ No newline at end of file\n", "\0")
    for hunk in reversed(diff.split("\n@@ -")[1:]):
        head, *body = re.findall(".*?[\n\0]", hunk if hunk.endswith(("\n", "\0")) else hunk + "\n")
        before, after = ([x[1:].strip("\0") for x in body if x[0] != sign] for sign in "+-")
        start = int(head.partition(",")[0]) - 1
        assert lines[start : start + len(before)] == before
        lines[start : start + len(before)] = after
    return "".join(lines)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.sampled_from(FRAMES), st.sampled_from(PIECES)), max_size=8),
    st.sampled_from(["torch", "mindspore", "jax"]),
    st.booleans(),
)
def test_any_mix_of_lines_gives_a_final_result(tmp_path_factory, pieces, to, native):
    head = "import torch\nimport torch.nn.init as init\nimport mindspore.dataset as ds\n"
    path = tmp_path_factory.getbasetemp() / "mixed.py"
    path.write_text(head + "\n".join(frame.format(line.strip()) for frame, line in pieces))
    result = port_file(path, Options(to, native))
    assert all(error.reason.startswith("it does not parse") for error in result.errors)
    if result.diff:
        assert patched(result.old.decode(), result.diff) == result.new.decode()
        assert result.new.count(b"# c") == result.old.count(b"# c")
        path.write_bytes(result.new)
        again = port_file(path, Options(to, native))
        assert (again.diff, again.errors) == ("", [])
