"""`unisample compare`, and its picture."""

import json
import re
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

from unisample import interpreter
from unisample.cli.main import main
from unisample.comparing import compare, plot

pytestmark = pytest.mark.slow


@pytest.fixture
def run(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        return main(["compare", *arguments]), *capfd.readouterr()

    return run


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def test_each_script_has_a_process_of_its_own(run):
    script = """
        import argparse, os
        from rows import ROWS
        argparse.ArgumentParser().parse_args()
        print("loading"); os.write(1, b"from C")
        class Data:
            def train():
                yield from ROWS
        if __name__ == "__main__":
            raise SystemExit("trained")
    """
    for folder, rows in {"a": [[1, 2], [3]], "b": [[1, 2], [float("inf")]]}.items():
        write(f"{folder}/train-1.py", script)
        write(f"{folder}/rows.py", f"inf = 1e999; ROWS = {rows}")
    status, out, err = run(
        "a/train-1.py:Data.train", "b/train-1.py:Data.train()", "--json", "--plot"
    )
    found = json.loads(out)
    assert (status, found["verdict"], found["b"]["missing"]) == (1, "other rows", [1, 1])
    assert [found["first_difference"][key] for key in ("step", "a", "b")] == [1, 3, "inf"]
    assert err.count("loading") == err.count("from C") == 2
    assert Path("compare.png").read_bytes().startswith(b"\x89PNG")


def test_workers_find_the_scripts_classes(run):
    rows = """
        class Rows:
            def __len__(self): return 6
            def __getitem__(self, index): return index, index / 2
    """
    native = """
        from torch.utils.data import DataLoader
        loader = DataLoader(
            Rows(), 2, num_workers=1, multiprocessing_context="spawn", persistent_workers=True
        )
    """
    ours = """
        import unisample as us
        loader = us.Loader(Rows(), 2, num_workers=1)
        print("ran once")
    """
    write("a.py", rows + native)
    write("b.py", rows + ours)
    status, out, err = run("a.py:loader", "b.py:loader", "--epochs", "3")
    assert (status, out.splitlines()[0], err.count("ran once")) == (0, "same batches", 1)


MAIN = """
    import argparse, pathlib, tempfile
    {imports}
    class Rows:
        def __init__(self, file): self.file = file
        def __len__(self): return 6
        def __getitem__(self, index): return index * float(self.file.read_text()) + {offset}
    def main():
        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", required=True)
        scale = parser.parse_args().epochs
        try:
            with tempfile.TemporaryDirectory(dir=".") as folder:
                file = pathlib.Path(folder, "scale")
                file.write_text(scale)
                loader = Rows(file)
                loader = {loader}
                print("trained")
        except BaseException:
            print("caught")
        finally:
            print("saved")
    if __name__ == "__main__":
        main()
"""


def test_a_variable_of_main_with_arguments_and_workers(run):
    native = "DataLoader(loader, 2, num_workers=1, multiprocessing_context='spawn')"
    write(
        "a.py",
        MAIN.format(imports="from torch.utils.data import DataLoader", loader=native, offset=0),
    )
    write(
        "b.py",
        MAIN.format(
            imports="import unisample as us",
            loader="us.Loader(loader, 2, num_workers=1)",
            offset=0.25,
        ),
    )
    status, out, err = run(
        "a.py:loader", "b.py:loader", "--epochs", "1", "--atol", ".5", "--", "--epochs", "3"
    )
    assert (status, out.splitlines()[0]) == (0, "same batches")
    assert "column 0 differs in 6 rows, by up to 0.25 (epoch 0, step 0, row 0); all within" in out
    assert "a is loader after the statement at line 17; it is assigned at lines 16, 17" in out
    assert not re.search("trained|caught|saved", err)
    assert sorted(path.name for path in Path().iterdir()) == ["a.py", "b.py"]


def test_a_line_chooses_the_assignment(run):
    write("a.py", "import sys\nif __name__ == '__main__':\n  x = [sys.argv[1:]]\n  x = [[0]]")
    write("b.py", "x = [['-v', 'one two']]")
    assert run("a.py:x@3", "b.py:x", "--", "-v", "one two")[0] == 0


def test_text_cannot_steer_the_terminal_nor_a_thread_hold_the_command(run, monkeypatch):
    monkeypatch.setattr(interpreter, "_GRACE", 0.05)
    write(
        "a.py",
        """
        import itertools, threading
        threading.Thread(target=threading.Event().wait).start()
        class Name:
            def __init__(self): self.text = "x"
        loader = itertools.repeat({"\\x1b[2J": [Name()]})
        """,
    )
    status, out, _ = run("a.py:loader", "a.py:loader", "--steps", "3")
    assert (status, "\x1b" in out, "\\x1b[2J" in out) == (0, False, True)


# The fork lives for as long as the test's folder has no file named "done".
FORKS_AND_DIES = """
    import os, time
    if not os.fork():
        while not os.path.exists("done"):
            time.sleep(0.01)
    os._exit(3)
"""


@pytest.mark.parametrize(
    ("script", "arguments", "message"),
    [
        ("", ["a.py"], "must be given as FILE.py:NAME"),
        ("", ["b.py:x"], "there is no file b.py"),
        ("x = (", ["a.py:x"], "not valid Python"),
        ("", ["a.py:x", "--epochs", "0"], "epochs must be at least 1"),
        ("", ["a.py:x", "--plot", "a.py"], "must end in .png"),
        ("", ["a.py:x", "--plot", "none/a.png"], "folder must exist"),
        ("y = []", ["a.py:x"], "defines no 'x'"),
        ("x = []", ["a.py:x@"], "NAME@LINE"),
        ("\nx = []", ["a.py:x@1"], "line 1 must start an assignment to x; those are at line 2"),
        ("", ["a.py:x", "--atol", "-1"], "atol must be"),
        ("", ["a.py:x", "--rtol", "nan"], "rtol must be"),
        ("def main(): x = []", ["a.py:x"], r"ended without assigning x \(line 1\)"),
        ("def f():\n if 0: x = []\n 1 / 0\nf()", ["a.py:x"], "passed line 2 without assigning x"),
        ("x = []", ["a.py:x.train"], "x has no train"),
        ("x = 5", ["a.py:x"], "x must be a loader"),
        ("x = iter([1])", ["a.py:x"], "x is a one-shot iterator"),
        ("def x(): yield 1 / 0", ["a.py:x"], "the script failed with ZeroDivisionError"),
        ("raise SystemExit(0)", ["a.py:x"], r"called exit\(0\)"),
        ("import os; os._exit(0)", ["a.py:x"], "exited with 0 before"),
        (FORKS_AND_DIES, ["a.py:x"], "exited with 3 before"),
        ("import os; os.kill(os.getpid(), 9)", ["a.py:x"], r"crashed \(Killed"),
    ],
)
def test_bad_input(run, script, arguments, message):
    write("a.py", script)
    status, out, err = run(arguments[0], *arguments)
    write("done", "")
    assert (status, out) == (2, "")
    assert re.search(message, err.splitlines()[-1])


def test_plot_names_its_extra(run, monkeypatch):
    monkeypatch.delattr("unisample.comparing.plot")
    monkeypatch.delitem(sys.modules, "unisample.comparing.plot")
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    write("a.py", "")
    status, _, err = run("a.py:x", "a.py:x", "--plot")
    assert (status, "install the extra unisample[plot]" in err) == (2, True)


def points(axes):
    return [dots.get_offsets().tolist() for dots in axes.collections]


def test_the_plot_shows_both_orders(tmp_path):
    figure = plot.draw(compare([[7, 8, 9]], [[9, 8, 7]], 1), ("$a_$.py", r"$\nope$"))
    assert points(figure.axes[0]) == [[[0, 0], [1, 1], [2, 2]], [[0, 2], [1, 1], [2, 0]]]
    figure.savefig(tmp_path / "names.svg")
    plot.draw(compare([], [])).savefig(tmp_path / "empty.svg")


def test_one_swap_among_many_rows_survives_thinning():
    rows = np.arange(100_000)
    swapped = rows.copy()
    swapped[[12_345, 77_777]] = 77_777, 12_345
    figure = plot.draw(compare([rows], lambda epoch: [swapped if epoch == 5 else rows], 6))
    assert figure.axes[3].get_title() == "epoch 5"
    assert [12_345, 77_777] in (drawn := points(figure.axes[3])[1])
    assert len(drawn) < 2000
