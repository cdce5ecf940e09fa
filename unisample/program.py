"""Telling the program's own modules from the libraries that it has installed."""

import dis
import functools
import sys
import sysconfig
from itertools import accumulate, pairwise
from pathlib import Path
from types import CodeType, ModuleType

SCRIPT_NAMES = ("__main__", "__mp_main__")
"""The running script. A fresh interpreter cannot import it."""

_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_IMPORT_NAME = dis.opmap["IMPORT_NAME"]


def is_own(module_name: object) -> bool:
    """Whether a loaded module is the program's: not Python's, ours or an installed library's.

    A package counts as the program's if it is on the path as plain files, or was installed from a
    local folder, as by `pip install .` or `pip install -e .`.
    """
    if not isinstance(module_name, str):
        return False
    package = module_name.partition(".")[0]
    if package in SCRIPT_NAMES:
        return True
    module = sys.modules.get(package)
    if package == "unisample" or not issubclass(type(module), ModuleType):
        return False
    namespace = object.__getattribute__(module, "__dict__")  # a lazy module must stay unloaded
    # A package is its folder, and a plain module its file.
    location = next(iter(namespace.get("__path__") or ()), namespace.get("__file__"))
    return isinstance(location, str) and _is_own_location(location)


def own_modules() -> list[str]:
    """The names of the program's modules that are loaded, without the script."""
    return _own_among(tuple(sys.modules))


def is_dunder(name: str) -> bool:
    return name.startswith("__") and name.endswith("__")


def names_used(code: CodeType) -> set[str]:
    """The globals and attributes that some code names, with the functions defined inside it."""
    return {name for part in _with_nested(code) for name in part.co_names}


def own_modules_imported(code: CodeType) -> list[str]:
    """The program's loaded modules that an import statement in this code may mean."""
    absolute, relative = _names_imported(code)
    if not absolute and not relative:
        return []
    return [
        name for name in own_modules() if name in absolute or name.rpartition(".")[2] in relative
    ]


@functools.lru_cache(maxsize=4096)
def _names_imported(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The full names in absolute imports, with their packages'; and the words in relative ones."""
    absolute: set[str] = set()
    relative: set[str] = set()
    for part in _with_nested(code):
        if _IMPORT_NAME not in part.co_code[::2]:
            continue
        steps = [step for step in dis.get_instructions(part) if step.opname != "EXTENDED_ARG"]
        for level, members, step in zip(steps, steps[1:], steps[2:], strict=False):
            if step.opname == "IMPORT_NAME":
                words, names = step.argval.split("."), members.argval or ()
                if level.argval:
                    relative.update(words, names)
                else:
                    absolute.update(accumulate(words, "{}.{}".format))
                    absolute.update(f"{step.argval}.{name}" for name in names)
    return frozenset(absolute), frozenset(relative)


def _with_nested(code: CodeType) -> list[CodeType]:
    parts = [code]
    for part in parts:
        parts += [constant for constant in part.co_consts if isinstance(constant, CodeType)]
    return parts


@functools.lru_cache(maxsize=1)
def _own_among(names: tuple[str, ...]) -> list[str]:
    return [
        name
        for name in names
        if name not in SCRIPT_NAMES and sys.modules[name] is not None and is_own(name)
    ]


@functools.cache
def _is_own_location(location: str) -> bool:
    path = Path(location).resolve()
    if not (path.suffix == ".py" or path.is_dir()):  # compiled, or in an archive
        return False
    for inner, folder in pairwise([path, *path.parents]):
        if folder.name in _INSTALL_FOLDERS:
            return inner.name in _installed_in(folder, from_folders=True)
    if path.is_relative_to(Path(sysconfig.get_path("stdlib")).resolve()):
        return False
    # Any other folder on the path may have been filled by `pip install --target`.
    return path.name not in _installed_in(path.parent, from_folders=False)


@functools.cache
def _installed_in(folder: Path, *, from_folders: bool) -> frozenset[str]:
    """The modules and packages that pip put there: from local folders, or from elsewhere."""
    names: set[str] = set()
    for metadata in folder.glob("*.dist-info"):
        # conda's packages name the folder that they were built in.
        local = '"dir_info"' in _text_of(metadata / "direct_url.json")
        if from_folders == (local and "conda" not in _text_of(metadata / "INSTALLER")):
            lines = _text_of(metadata / "RECORD").splitlines()
            names.update(line.partition(",")[0].partition("/")[0] for line in lines)
    return frozenset(names)


def _text_of(path: Path) -> str:
    return path.read_text("utf-8") if path.exists() else ""
