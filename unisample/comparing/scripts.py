"""Reading `FILE.py:NAME` in a process of its own."""

import ast
import operator
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
import types
from pathlib import Path
from typing import Any, NamedTuple

from unisample.comparing.recording import Trace, record
from unisample.comparing.sources import Request

_START = (
    "import sys; sys.path.append(sys.argv[1]); from unisample.comparing import scripts; "
    "sys.path.pop(); scripts.serve(sys.argv[2])"
)
_GRACE = 5  # seconds for a script's threads to end, once it has been read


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

    def read(self, request: Request) -> Trace:
        with tempfile.TemporaryDirectory(prefix="unisample-") as folder:
            Path(folder, "request").write_bytes(pickle.dumps((self, request)))
            answer = Path(folder, "answer")
            command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[2]), folder]
            # What the script prints goes to our standard error, away from the report.
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=2) as process:
                try:
                    _wait(process, answer)
                finally:
                    process.kill()
            if not answer.exists():
                code = process.returncode
                how = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
                raise ValueError(f"{self.text}: the script {how} before its loader was read")
            found: Trace | str = pickle.loads(answer.read_bytes())
        if isinstance(found, str):
            raise ValueError(f"{self.text}: {found}")
        return found


def _wait(process: "subprocess.Popen[bytes]", answer: Path) -> None:
    while True:
        answered = answer.exists()
        try:
            process.wait(_GRACE)
            return
        except subprocess.TimeoutExpired:
            if answered:
                return


def serve(folder: str) -> None:
    """The other process: run the script, read its loader, and leave the trace or the fault."""
    script, request = pickle.loads(Path(folder, "request").read_bytes())
    found: Trace | str
    try:
        found = record(script.name, _find(_run(script.file), script.name), request)
    except SystemExit as error:
        found = (
            f"the script called exit({error.code!r}) before its loader was read; it is run with "
            'no arguments, so keep argument parsing under `if __name__ == "__main__"`'
        )
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        ours = Path(frames[-1].filename).parent == Path(__file__).parent
        if not ours:
            traceback.print_exc()
        found = str(error) if ours else f"the script failed with {type(error).__name__}: {error}"
    Path(folder, "partial").write_bytes(pickle.dumps(found))
    Path(folder, "partial").rename(Path(folder, "answer"))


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
