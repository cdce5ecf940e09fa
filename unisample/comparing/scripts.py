"""Reading `FILE.py:NAME` in a process of its own."""

import ast
import operator
import sys
import traceback
import types
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from unisample.comparing.recording import Recording, record
from unisample.comparing.sources import ReadOptions
from unisample.interpreter import Interpreter


class Script(NamedTuple):
    text: str
    file: Path
    name: str

    @classmethod
    def parse(cls, text: str) -> "Script":
        """Refuse what can be refused without running anything."""
        file, _, name = text.rpartition(":")
        name = name.removesuffix("()")
        if not file or not all(map(str.isidentifier, name.split("."))):
            raise ValueError(f"a loader must be given as FILE.py:NAME, got {text!r}")
        if not Path(file).is_file():
            raise ValueError(f"{text}: there is no file {file}")
        try:
            ast.parse(Path(file).read_bytes(), file)
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"{text}: the file is not valid Python: {error}") from None
        return cls(text, Path(file).absolute(), name)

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
    """Run the script and read its loader. A string says why that failed."""
    try:
        return record(script.name, _find(_run(script.file), script.name), options)
    except SystemExit as error:
        return (
            f"the script called exit({error.code!r}) before its loader was read; it is run with "
            'no arguments, so keep argument parsing under `if __name__ == "__main__"`'
        )
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        if Path(frames[-1].filename).parent == Path(__file__).parent:  # our own refusal
            return str(error)
        traceback.print_exc()
        return f"the script failed with {type(error).__name__}: {error}"


def _run(file: Path) -> types.ModuleType:
    """Run a script as multiprocessing does in a spawned worker, so that those find its classes."""
    import cloudpickle

    module = types.ModuleType("__mp_main__")
    module.__file__ = str(file)
    sys.modules["__main__"] = sys.modules["__mp_main__"] = module
    cloudpickle.register_pickle_by_value(module)  # a Loader's workers never run the script
    sys.argv = [str(file)]
    sys.path.insert(0, str(file.resolve().parent))
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    return module


def _find(module: types.ModuleType, name: str) -> Any:
    first, *rest = name.split(".")
    if first not in vars(module):
        raise ValueError(
            f'the script defines no {first!r}; its `if __name__ == "__main__"` block is not run, '
            "so build the loader outside it, or in a function"
        )
    try:
        return operator.attrgetter(name)(module)
    except AttributeError as error:
        raise ValueError(f"{first} has no {'.'.join(rest)}: {error}") from None
