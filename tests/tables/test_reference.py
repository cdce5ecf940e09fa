"""The generated reference is current, and shows the very examples that the checks run."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from unisample import tables
from unisample.cli.main import main
from unisample.tables import probes, reference
from unisample.tables.conformance import checks
from unisample.tables.schema import PYTHON_COLUMNS
from unisample.tables.text import example_text

DOCS = Path(__file__).parents[2] / "docs"
MARKUP = "</script><img src=x onerror='document.title=1'> /*data*/ [a](b) | *c* &amp;"


@pytest.fixture
def with_markup(tmp_path):
    text = (Path(__file__).parents[1] / "data/tables/isclose.toml").read_text()
    for old in ("two numbers", "The other.", "Write rtol", "1e6, 1e6"):
        text = text.replace(old, MARKUP)
    (tmp_path / "own.toml").write_text(text)
    main(["reference", str(tmp_path), "--tables", str(tmp_path)])
    return tmp_path


@pytest.mark.slow
def test_the_docs_are_current(tmp_path):
    main(["reference", str(tmp_path)])
    stale = [p.name for p in tmp_path.iterdir() if p.read_bytes() != (DOCS / p.name).read_bytes()]
    assert stale == [], "run `make docs`"


class Reader:
    """In place of the checks' Runner: it knows only the rendered examples, and what they show."""

    def __init__(self, examples):
        self.unread = {text.rpartition("\n# ")[::2] for text in examples}
        self._shown = dict(self.unread)

    def call(self, function, code, *_):
        self.unread.discard((code, self._shown[code]))
        return probes.Run(self._shown[code])

    call_apart = call


@pytest.mark.slow
def test_each_rendered_example_is_the_text_that_a_check_runs(capsys):
    """test_conformance.py runs the checks, so this needs no second run of the examples."""
    for table in tables.load_all().values():
        in_markdown = re.findall(r"^```py\n(.*?)\n```$", reference.markdown([table]), re.S | re.M)
        reader = Reader(in_markdown)
        own = {f"{table.concept}-{case.id}-{c}" for case in table.cases for c in PYTHON_COLUMNS}
        for check in checks(table, verbatim=True):
            if check.id.removesuffix("-numpy") in own:
                assert check.mismatch(reader) is None
        assert reader.unread == set()

        main(["lookup", table.concept, "--all"])
        in_terminal = capsys.readouterr().out
        assert [text for text in in_markdown if f"\n{text}\n" not in in_terminal] == []


def test_text_stays_text_in_markdown(with_markup):
    lines = (with_markup / "reference.md").read_text().splitlines()
    escaped = r"\</script\>\<img src=x onerror='document.title=1'\> /\*data\*/ \[a\](b) \| \*c\* \&"
    assert sum(escaped in line for line in lines) == 3
    (place,) = [number for number, line in enumerate(lines) if MARKUP in line]
    assert lines[place - 1 : place + 3] == [
        "```py",
        f"jax.numpy.isclose({MARKUP} + 1)",
        "# True",
        "```",
    ]


@pytest.mark.slow
def test_an_example_needs_nothing_that_the_checks_process_has_done():
    """That process is past MindSpore's first operation, which fails under NumPy 2."""
    table = tables.load_all(containing="random_normal")["random_normal"]
    (case,) = (case for case in table.cases if case.id == "negative-std")
    text = example_text(table, case, "mindspore")
    done = subprocess.run([sys.executable, "-c", text], capture_output=True, text=True)
    assert f"# {done.stdout}" == f"{text.splitlines()[-1]}\n", done.stderr
