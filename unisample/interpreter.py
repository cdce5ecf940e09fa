"""Calling functions in a fresh interpreter, for code that may crash or change global state."""

import atexit
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, TypeVar

T = TypeVar("T")

_START = (
    "import sys; sys.path.append(sys.argv[1]); from unisample.interpreter import serve; "
    "sys.path.pop(); serve()"
)
_GRACE = 5  # seconds for the process to exit by itself, which a stray thread may prevent

_results: BinaryIO  # in the subprocess


class Interpreter:
    """A Python subprocess. Whatever it prints goes to our standard error.

    >>> from contextlib import closing
    >>> with closing(Interpreter()) as other:
    ...     other.call(os.getpid) == os.getpid()
    False
    """

    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _START, str(Path(__file__).parents[1])]
        self._process: Any = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._reader = ThreadPoolExecutor(1)  # reading a pipe has no timeout of its own

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """What the function returns there. Raises ChildProcessError if the process ends first."""
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            result: T = self._reader.submit(pickle.load, self._process.stdout).result(timeout)
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            self.close()
            code = self._process.returncode
            how = f"crashed ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
            raise ChildProcessError(how) from None
        except BaseException:  # a timeout or an interrupt: nobody waits for the result any more
            self._process.kill()
            raise
        return result

    def close(self) -> None:
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE)
        self._process.kill()
        self._process.wait()
        self._reader.shutdown()
        self._process.stdout.close()


def serve() -> None:
    """The subprocess: take the two pipes away from the called code, and answer calls."""
    global _results
    with open(os.dup(0), "rb") as calls, open(os.dup(1), "wb") as _results:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        if sys.platform != "win32":  # a fork that held the pipe open would hide our crash
            os.register_at_fork(after_in_child=_results.close)
        while calls.peek():
            function, arguments = pickle.load(calls)
            _answer(function(*arguments))


def answer_and_exit(result: Any) -> NoReturn:
    """In the subprocess: end the current call with this result, without unwinding its stack."""
    _answer(result)
    atexit._run_exitfuncs()  # ends workers and removes temporary folders; it has no public name
    sys.stdout.flush()
    os._exit(0)


def _answer(result: Any) -> None:
    pickle.dump(result, _results)
    _results.flush()
