"""Sending a payload to fresh interpreters, with all of the program's state that its code can use.

What cannot be sent is an error that names it: at once if the dataset holds it, and for a module's
global, when the worker first uses it.
"""

import ctypes
import gc
import importlib
import multiprocessing
import os
import pickle
import sys
import weakref
from contextlib import ExitStack
from functools import partial
from itertools import takewhile
from mmap import mmap
from types import CellType, FunctionType, ModuleType
from typing import Any, BinaryIO, NoReturn

import numpy as np

from unisample import backends, program
from unisample.generators import own_globals
from unisample.reachable import of_types, reachable
from unisample.workers import definitions, handles, import_hooks
from unisample.workers.base import UnsendableError, WorkerPayload
from unisample.workers.codec import Codec, TensorPickler
from unisample.workers.memory import MemorySender, map_places
from unisample.workers.shared_files import FileReference, naming_the_folder, shared_file

# Of a library's globals, only these documented switches and the frameworks' settings are sent.
_SWITCHES = {"PIL.Image": "MAX_IMAGE_PIXELS", "PIL.ImageFile": "LOAD_TRUNCATED_IMAGES"}
_REMEDY = (
    "Workers are fresh interpreters where a library that hangs in a fork, such as JAX, is loaded, "
    "and off Linux. Make such an object in a function under functools.cache, so that each worker "
    "makes its own; or pass workers='threads', or workers='fork' if rows use no such library"
)


class SerializedPayload:
    """A payload in a file that workers can `load`, until `close`.

    With no `environment` it is for other machines: it then holds all of the dataset's memory, and
    leaves a worker's folder, path and environment as they are.
    """

    def __init__(self, payload: WorkerPayload, environment: dict[str, str] | None) -> None:
        with ExitStack() as cleanup:
            file, self.file = cleanup.enter_context(shared_file())
            memory = MemorySender(same_machine=environment is not None)
            pickler = _PayloadPickler(file, memory)
            with naming_the_folder():
                file.write(bytes(8))
                pickler.dump_with_modules(payload)
                places = memory.write(file)
                header_offset = file.tell()
                unsent = sorted(set(program.own_modules()) - pickler.modules.keys())
                pickle.dump((_Surroundings(environment, unsent), places), file)
                file.seek(0)
                file.write(header_offset.to_bytes(8, "little"))
                file.flush()
            self.codec = Codec(pickler.classes)
            self.close = cleanup.pop_all().close


def load(file: BinaryIO) -> tuple[WorkerPayload, Codec]:
    """The payload. This process also takes on the sender's globals and settings."""
    file.seek(0)
    file.seek(int.from_bytes(file.read(8), "little"))
    surroundings, places = pickle.load(file)
    surroundings.enter()
    file.seek(8)
    unpickler = pickle.Unpickler(file, buffers=map_places(file, places))
    _load_globals(unpickler)
    payload = unpickler.load()
    _load_globals(unpickler)
    classes, finalized = unpickler.load()
    codec = Codec(classes)
    for value in finalized:  # a copy's `__del__` would delete the original's files
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    weakref.finalize(codec, _empty_out, finalized)
    surroundings.guard_unsent_modules()
    return payload, codec


def _empty_out(values: list[Any]) -> None:
    """Free what these objects hold, as they themselves are never freed."""
    for value in values:
        getattr(value, "__dict__", {}).clear()


def _load_globals(unpickler: pickle.Unpickler) -> None:
    for module, names in iter(unpickler.load, None):
        namespace = vars(importlib.import_module(module))
        handles.note_open_handles(namespace.values())
        for name, value in definitions.globals_of(module).items():
            if name not in names and not issubclass(type(value), ModuleType):
                del namespace[name]
        for name in names:
            try:
                namespace[name] = unpickler.load()
            except Exception as error:
                error.add_note(f"unisample was sending the global {module}.{name} to a worker")
                raise


class _Surroundings:
    """The state of a process that lies outside the program's modules."""

    def __init__(self, environment: dict[str, str] | None, unsent_modules: list[str]) -> None:
        self._process = environment and (os.getcwd(), sys.path[:], sys.argv[:], environment)
        self._unsent_modules = unsent_modules
        # With it, a worker may connect to the program's multiprocessing managers.
        self._authkey = bytes(multiprocessing.current_process().authkey) if environment else b""
        self._settings = {one.name: one.settings() for one in backends.loaded_frameworks()}
        self._switches = {
            module: getattr(sys.modules[module], name)
            for module, name in _SWITCHES.items()
            if sys.modules.get(module)
        }

    def enter(self) -> None:
        if self._process:
            folder, sys.path[:], sys.argv[:], environment = self._process
            os.chdir(folder)
            multiprocessing.current_process().authkey = self._authkey
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ.update(environment.items() - os.environ.items())
        importlib.invalidate_caches()
        import_hooks.cancel("guard")
        for name, settings in self._settings.items():
            import_hooks.on_import(name, "settings", partial(_apply_settings, name, settings))
        for module, value in self._switches.items():
            import_hooks.on_import(module, "settings", partial(_set_switch, module, value))

    def guard_unsent_modules(self) -> None:
        for module in set(self._unsent_modules) - sys.modules.keys():
            import_hooks.on_import(module, "guard", partial(_refuse_import, module))


def _apply_settings(framework: str, settings: dict[str, Any]) -> None:
    backends.adapter(framework).apply_settings(settings)


def _set_switch(module: str, value: Any) -> None:
    setattr(sys.modules[module], _SWITCHES[module], value)


def _refuse_import(module: str) -> NoReturn:
    raise UnsendableError(
        f"the dataset loads the program's module {module!r} by a computed name, or through a "
        "module that the program has not loaded, so its globals were not sent to this worker; "
        "import it at the top of the dataset's module"
    )


class _PayloadPickler(TensorPickler):
    """One pickler writes the payload and the globals, so an object that both hold stays one."""

    def __init__(self, file: BinaryIO, memory: MemorySender, *, trial: bool = False) -> None:
        super().__init__(file, 5, buffer_callback=memory.collect)
        self.modules: dict[str, bool] = {}  # whether each has been written
        self.classes: dict[int, type] = {}
        self._finalized: list[Any] = []  # the objects that have a `__del__`
        self._memory, self._trial = memory, trial
        self._payload: WorkerPayload | None = None
        self._global: str | None = None  # the one that is being written
        shared = backends.global_generators().items()
        self._generators = {id(one): name for name, one in shared if name not in own_globals}

    def dump_with_modules(self, payload: WorkerPayload) -> None:
        # Globals go first where they can, as unpickling the payload may run code that reads them.
        self._payload = payload
        for group in reachable(payload):
            kinds = set(map(type, group))
            code = {kind for kind in kinds if issubclass(kind, type | FunctionType | ModuleType)}
            for value in of_types(group, code):
                self._need(definitions.home_of(value))
        self._dump_globals()
        self.dump(payload)
        self._dump_globals()
        self.dump((dict(self.classes), self._finalized[:]))

    def reducer_override(self, value: Any) -> Any:
        try:
            return self._reduce(value)
        except RecursionError:
            raise
        except Exception as error:
            fault = f"a {type(value).__module__}.{type(value).__qualname__} ({error})"
            if isinstance(error, handles.ClosedHandle):
                return _Unsent, ("this handle was closed before the pass began",)
            if self._global is not None:
                return _Unsent, (_unsendable(f"the global {self._global} is or holds {fault}"),)
            holder = _name_of(value, self._payload)
            raise UnsendableError(_unsendable(f"{holder} is {fault}")) from error

    def _need(self, module: str | None) -> None:
        if module is not None:
            self.modules.setdefault(module, False)

    def _dump_globals(self) -> None:
        while waiting := [module for module, written in self.modules.items() if not written]:
            for module in waiting:
                self.modules[module], values = True, definitions.globals_of(module)
                self.dump((module, dict.fromkeys(values)))
                for name, value in values.items():
                    self._global = f"{module}.{name}"
                    self.dump(value)
        self._global = None
        self.dump(None)

    def _reduce(self, value: Any) -> Any:
        kind = type(value)
        if kind in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            return self._memory.reduce_array(value)
        if kind is FileReference and not self._memory.same_machine:
            return FileReference, (value.path, None)
        if kind is mmap:
            return self._memory.reduce_mmap(value)
        if kind is CellType:
            return definitions.reduce_cell(value)
        if kind is definitions.CACHED_FUNCTION and program.is_own(value.__module__):
            return definitions.reduce_cached_function(value, None if self._trial else _can_be_sent)
        if issubclass(kind, type | FunctionType | ModuleType):
            return self._reduce_definition(value)
        if id(value) in self._generators:  # as in `from random import random`
            return _global_generator, (self._generators[id(value)],)
        framework = backends.adapter_for(kind)
        if self._global is not None and framework and framework.is_on_accelerator(value):
            raise pickle.PicklingError("it is on an accelerator, which workers do not use")
        if reduced := handles.reduce_handle(value) or _reduce_sentinel(value):
            return reduced
        if (reduced := super().reducer_override(value)) is not NotImplemented:
            return reduced
        # As pickle would, but here, so that a failure can be given its name.
        reducer = self.dispatch_table.get(kind)
        reduced = value.__reduce_ex__(5) if reducer is None else reducer(value)
        if isinstance(reduced, str):
            pickle.dumps(value)  # a name that leads nowhere
        elif type(getattr(kind, "__del__", None)) is FunctionType:
            self._finalized.append(value)
        return reduced

    def _reduce_definition(self, value: Any) -> Any:
        home = definitions.home_of(value)
        self._need(home)
        if type(value) is FunctionType:
            module = value.__globals__.get("__name__")
            if program.is_own(module):
                for imported in program.own_modules_imported(value.__code__):
                    self._need(imported)
            if module in self.modules and value.__globals__ is vars(sys.modules[module]):
                return definitions.reduce_function(value, module)
        elif isinstance(value, type):
            if home is not None:
                return definitions.reduce_class(value)
            if program.is_own(value.__module__) or "<locals>" in value.__qualname__:
                self.classes[id(value)] = value
        return super().reducer_override(value)


def _can_be_sent(value: Any) -> bool:
    with open(os.devnull, "wb") as nowhere:
        try:
            _PayloadPickler(nowhere, MemorySender(same_machine=True), trial=True).dump(value)
        except UnsendableError:
            return False
    return True


def _global_generator(name: str) -> Any:
    if name in backends.FRAMEWORKS:
        backends.adapter(name)
    return backends.global_generators()[name]


def _reduce_sentinel(value: Any) -> tuple[Any, ...] | None:
    """A library's marker, such as `dataclasses.MISSING`, means something only as itself."""
    kind: Any = type(value)
    module = sys.modules.get(kind.__module__)
    bare = kind.__new__ is object.__new__ and getattr(value, "__dict__", None) == {}
    if bare and module is not None and not program.is_own(kind.__module__):
        for name, held in vars(module).items():
            if held is value:
                return definitions.find, (kind.__module__, name)
    return None


def _unsendable(fault: str) -> str:
    return f"{fault}, which cannot be sent to a worker process. {_REMEDY}"


def _name_of(culprit: Any, payload: WorkerPayload | None) -> str:
    """The nearest attribute or global that holds an object, for an error."""
    # What lies beyond the object may be its own parts, which point back at it.
    groups = list(takewhile(lambda group: id(culprit) not in map(id, group), reachable(payload)))
    wanted, relation = {id(culprit)}, ""
    for group in reversed(groups):
        for holder in group:
            function = type(holder) is FunctionType
            named = holder.__globals__ if function else getattr(holder, "__dict__", {})
            for name, value in named.items():
                if id(value) in wanted and (not function or name in holder.__code__.co_names):
                    owner = "the global " if function else f"{type(holder).__name__}."
                    return f"{relation}{owner}{name}"
        containers = [one for one in group if not wanted.isdisjoint(map(id, gc.get_referents(one)))]
        if any(type(one) is not dict for one in containers):
            relation = "something in "
        wanted |= set(map(id, containers))
    return "something that the dataset holds"


class _Unsent:
    """Stands in a worker for an object that could not be sent. Any use of it is an error."""

    def __init__(self, message: str) -> None:
        object.__setattr__(self, "message", message)

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise UnsendableError(object.__getattribute__(self, "message"))

    __getattribute__ = __setattr__ = __call__ = __bool__ = __len__ = __iter__ = __next__ = _refuse
    __getitem__ = __setitem__ = __contains__ = __enter__ = __exit__ = __str__ = __eq__ = _refuse
    __hash__ = object.__hash__
