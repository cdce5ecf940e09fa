"""How far `compare` runs a script."""

import ast
import sys
import textwrap

import pytest

from unisample.comparing import variables


class StoppedError(Exception):
    pass


def value_of(script, name="ds", line=None):
    """What the variable holds where the plan stops. `train` must not be reached."""
    plan = variables.plan(ast.parse(textwrap.dedent(script)), name, line)

    def stop(line, required):
        names = sys._getframe(1).f_locals
        if required or plan.name.partition(".")[0] in names:
            raise StoppedError(eval(plan.name, sys._getframe(1).f_globals, names))

    names = {"__name__": "__main__" if plan.stops else "", variables.HOOK: stop}
    names["train"] = lambda *_: pytest.fail("the script went on to train")
    try:
        exec(compile(plan.tree, "script", "exec"), names)
    except StoppedError as stopped:
        return stopped.args[0]
    return eval(plan.name, names)


BODIES = [
    "ds = [1]\nds = ds + [2]\ntrain(ds)",
    "ds = [1]\nn = len(ds)\nds = ds + [n + 1]\ntrain(ds)",
    "ds = [1, 2]\nif not ds:\n  ds = []\ntrain(ds)",
    "ds = [1]\nif ds:\n  ds = [1, 2]\ntrain(ds)",
    "if 0:\n  ds = []\n  train(ds)\nelse:\n  ds = [1, 2]\n  train(ds)",
    "if 1:\n  ds = [1]\nelse:\n  ds = []\nds += [2]\ntrain(ds)",
    "ds = []\nfor n in 1, 2:\n  ds = ds + [n]\n  len(ds)\ntrain(ds)",
    "ds = []\nfor n in 1, 2:\n  ds.append(n)\ntrain(ds)",
    "ds = [1, 0]\nds[1] = 2\nfor epoch in 0, 1:\n  ds.clear()\n  train(ds)",
    "for fold in 1, 5:\n  ds = [fold]\n  ds = ds + [2]\n  train(ds)",
    "ds = []\nfor n in 0, 1:\n  if n:\n    ds = [1, 2]\ntrain(ds)",
    "for n in 0, 1, 2:\n  if n:\n    ds = [n, 2]\n    train(ds)",
    "for ds in [1, 2], []:\n  train(ds)",
    "ds = [1, 2]\nloaders = {'train': ds}\ntrain(loaders)",
    "ds = [1, 2]\nn = " + " + ".join("1" * 600) + "\ntrain(ds)",
    "try:\n  ds = [1 / 0]\nexcept ZeroDivisionError:\n  ds = [1, 2]\n  train(ds)",
    "try:\n  ds = [1]\nexcept OSError:\n  pass\nelse:\n  ds = ds + [2]\ntrain(ds)",
    "import contextlib\nwith contextlib.nullcontext([1, 2]) as ds:\n  train(ds)",
    "match 1:\n  case 0:\n    ds = []\n  case 1:\n    ds = [1, 2]\n    train(ds)",
    "ds, other = [1, 2], 3\n[0 for ds in 'ab']\ntrain(ds)",
    "ds: list = [1, 2]\ntrain(ds)\nds = None",
    "ds = [1, 2]\ndef epoch():\n  for batch in ds:\n    train()\nepoch()",
]


@pytest.mark.parametrize("body", BODIES)
@pytest.mark.parametrize(
    "around", ["{}", "if __name__ == '__main__':\n{}", "def main():\n{}\nmain()"]
)
def test_it_stops_when_the_variable_is_complete(around, body):
    assert value_of(around.format(body if around == "{}" else textwrap.indent(body, "  "))) == [
        1,
        2,
    ]


def test_a_function_that_returns_early():
    script = """
        def make(is_training):
            ds = [1]
            if not is_training:
                return ds
            ds = ds + [2]
            return ds
        train(make(False))
    """
    assert value_of(script) == [1]


def test_a_script_that_can_be_imported_runs_to_its_end():
    script = """
        ds = []
        def fill():
            ds.append(1)
        fill()
        print(len(ds))
        if __name__ == "__main__":
            ds = [2]
            train(ds)
    """
    assert (value_of(script), value_of(script, line=8)) == ([1], [2])


def test_globals_attributes_and_parameters():
    script = """
        ds = None
        class Trainer:
            def __init__(self):
                self.loader = [2]
                train(self)
        def show(ds):
            ds = iter(ds)
        def main():
            global ds
            ds = [1]
            Trainer()
        main()
    """
    assert value_of(script.replace("Trainer()", "train(ds)")) == [1]
    assert (
        value_of(script, "self.loader") == value_of(script, "Trainer.__init__.self.loader") == [2]
    )


def test_two_functions_need_a_choice():
    script = "def a():\n  ds = [1]\ndef b():\n  ds = [2]\n  ds = [3]\na()\nb()"
    with pytest.raises(ValueError, match=r"several functions: a \(line 2\), b \(line 5\)"):
        value_of(script)
    assert [value_of(script, "a.ds"), value_of(script, "b.ds"), value_of(script, line=4)] == [
        [1],
        [3],
        [2],
    ]
