"""Reading `FILE.py:NAME` in a process of its own."""

import ast
import builtins
import operator
import os
import sys
import traceback
import types
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from unisample.comparing import variables
from unisample.comparing.recording import Recording, record
from unisample.comparing.sources import ReadOptions
from unisample.interpreter import Interpreter, answer_and_exit


class Script(NamedTuple):
    text: str
    file: Path
    name: str
    line: int | None
    """Of the assignment to stop after, if one was chosen."""
    arguments: Sequence[str]

    @classmethod
    def parse(cls, text: str, arguments: Sequence[str] = ()) -> "Script":
        """Refuse what can be refused without running anything."""
        file, _, variable = text.rpartition(":")
        name, at, line = variable.partition("@")
        name = name.removesuffix("()")
        if not (
            file and all(map(str.isidentifier, name.split("."))) and bool(at) == line.isdecimal()
        ):
            raise ValueError(
                f"a loader must be given as FILE.py:NAME or FILE.py:NAME@LINE, got {text!r}"
            )
        if not Path(file).is_file():
            raise ValueError(f"{text}: there is no file {file}")
        script = cls(text, Path(file).absolute(), name, int(line) if at else None, arguments)
        try:
            script.plan()
        except ValueError as error:
            raise ValueError(f"{text}: {error}") from None
        return script

    def plan(self) -> variables.Plan:
        try:
            tree = ast.parse(self.file.read_bytes(), self.file)
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"the file is not valid Python: {error}") from None
        return variables.plan(tree, self.name, self.line)

    def read(self, options: ReadOptions) -> Recording:
        try:
            with closing(Interpreter()) as interpreter:
                found = interpreter.call(_record_script, self, options)
        except ChildProcessError as error:
            found = f"the script {error} before its loader was read"
        if isinstance(found, str):
            raise ValueError(f"{self.text}: {found}")
        return found


def _record_script(script: Script, options: ReadOptions) -> Recording | str:
    return _or_reason(_Run(script, options).to_its_end)


def _or_reason(read: Callable[[], Recording]) -> Recording | str:
    """A string says why there is no recording."""
    try:
        return read()
    except SystemExit as error:
        return (
            f"the script called exit({error.code!r}) before its loader was read; any arguments "
            "that it needs go after `--`"
        )
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        if Path(frames[-1].filename).parent == Path(__file__).parent:  # our own refusal
            return str(error)
        traceback.print_exc()
        return f"the script failed with {type(error).__name__}: {error}"


class _Run:
    def __init__(self, script: Script, options: ReadOptions) -> None:
        self._script, self._options, self._plan = script, options, script.plan()
        self._root = self._plan.name.partition(".")[0]
        self._process = os.getpid()

    def to_its_end(self) -> Recording:
        """Run the script. If it gets to where the plan stops it, this does not return."""
        import cloudpickle

        file, plan = self._script.file, self._plan
        # A spawned worker finds the script's classes under either name.
        module = types.ModuleType("__main__" if plan.stops else "__mp_main__")
        module.__file__ = str(file)
        sys.modules["__main__"] = sys.modules["__mp_main__"] = module
        cloudpickle.register_pickle_by_value(module)  # a Loader's workers never run the script
        sys.argv = [str(file), *self._script.arguments]
        sys.path.insert(0, str(file.resolve().parent))
        setattr(builtins, variables.HOOK, self._on_assigned)
        exec(compile(plan.tree, file, "exec"), vars(module))
        if plan.stops:
            raise ValueError(
                f"the script ended without assigning {plan.name} ({_lines(plan.lines)}) in its "
                "main process; any arguments that lead there go after `--`"
            )
        if self._root not in vars(module):
            raise ValueError(f"the script defines no {self._root!r}, at its top or in a function")
        return self._record(vars(module), None)

    def _on_assigned(self, line: int, required: bool) -> None:
        """Read the loader here, while what it needs is open, and run no more of the script.

        An exception would not do: the script could catch it, or save a checkpoint in `finally`.
        """
        if os.getpid() != self._process:
            raise RuntimeError(f"{self._plan.name} must be assigned in the script's main process")
        frame = sys._getframe(1)
        is_local = self._root in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars)
        names = frame.f_locals if is_local else {**frame.f_globals, **frame.f_locals}
        if _has_value(names, self._plan.name) or (required and self._root in names):
            setattr(builtins, variables.HOOK, lambda *_: None)  # the loader may call this function
            answer_and_exit(_or_reason(partial(self._record, names, line)))
        if required:
            answer_and_exit(
                f"the script passed line {line} without assigning {self._plan.name}; any "
                "arguments that lead there go after `--`"
            )

    def _record(self, names: Mapping[str, Any], line: int | None) -> Recording:
        name, lines = self._plan.name, self._plan.lines
        try:
            loader = _look_up(names, name)
        except AttributeError as error:
            raise ValueError(f"{self._root} has no {name.partition('.')[2]}: {error}") from None
        recording = record(name, loader, self._options)
        if line is not None:
            recording.origin = f"{name} after the statement at line {line}"
        elif len(lines) > 1:
            recording.origin = f"{name} as importing the script leaves it"
        if len(lines) > 1 and self._script.line is None:
            recording.origin += f"; it is assigned at {_lines(lines)}, and {name}@LINE chooses one"
        return recording


def _look_up(names: Mapping[str, Any], name: str) -> Any:
    root, _, rest = name.partition(".")
    return operator.attrgetter(rest)(names[root]) if rest else names[root]


def _has_value(names: Mapping[str, Any], name: str) -> bool:
    try:
        return _look_up(names, name) is not None
    except (KeyError, AttributeError):
        return False


def _lines(lines: list[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
