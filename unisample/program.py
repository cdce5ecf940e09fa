"""Telling the program's own modules from the libraries that it has installed."""

import dis
import functools
import importlib.metadata
import json
import os
import sys
import sysconfig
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
    if module_name in SCRIPT_NAMES:
        return True
    module = sys.modules.get(module_name)
    if not issubclass(type(module), ModuleType) or module_name.partition(".")[0] == "unisample":
        return False
    namespace = object.__getattribute__(module, "__dict__")  # a lazy module must stay unloaded
    file = namespace.get("__file__")
    if file is None and (spec := namespace.get("__spec__")) and spec.submodule_search_locations:
        folder = next(iter(spec.submodule_search_locations))  # a package with no __init__.py
        return _is_own_file(f"{folder}/__init__.py", module_name)
    return isinstance(file, str) and file.endswith(".py") and _is_own_file(file, module_name)


def own_modules() -> list[str]:
    """The names of the program's modules that are loaded, without the script."""
    return _own_among(tuple(sys.modules))


def names_used(code: CodeType) -> set[str]:
    """The globals and attributes that some code names, with the functions defined inside it."""
    return {name for part in _with_nested(code) for name in part.co_names}


def own_modules_imported(code: CodeType) -> list[str]:
    """The program's loaded modules that an import statement in this code may mean."""
    imported = _names_imported(code)
    if not imported:
        return []
    return [name for name in own_modules() if name.rpartition(".")[2] in imported]


@functools.lru_cache(maxsize=4096)
def _names_imported(code: CodeType) -> frozenset[str]:
    names: set[str] = set()
    for part in _with_nested(code):
        if _IMPORT_NAME in part.co_code[::2]:
            for instruction in dis.get_instructions(part):
                if instruction.opname in ("IMPORT_NAME", "IMPORT_FROM"):
                    names.update(instruction.argval.split("."))
    return frozenset(names)


def _with_nested(code: CodeType) -> list[CodeType]:
    parts = [code]
    for part in parts:
        parts += [constant for constant in part.co_consts if isinstance(constant, CodeType)]
    return parts


@functools.lru_cache(maxsize=1)
def _own_among(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if name not in SCRIPT_NAMES and is_own(name)]


@functools.cache
def _is_own_file(file: str, module_name: str) -> bool:
    folder, name = _real_folder(os.path.dirname(file)), os.path.basename(file)
    parts = (*folder.parts, name)
    for place, part in enumerate(parts):
        if part in _INSTALL_FOLDERS:
            return parts[place + 1] in _installed_in(Path(*parts[: place + 1]), local=True)
    if folder.is_relative_to(_real_folder(sysconfig.get_path("stdlib"))):
        return False
    # Any other folder on the path may have been filled by `pip install --target`.
    place = max(len(parts) - module_name.count(".") - 1 - (name == "__init__.py"), 1)
    return parts[place] not in _installed_in(Path(*parts[:place]), local=False)


@functools.cache
def _real_folder(folder: str) -> Path:
    return Path(folder).resolve()


@functools.cache
def _installed_in(folder: Path, *, local: bool) -> frozenset[str]:
    """The files and packages that an installer put there: from local folders, or from elsewhere."""
    names: set[str] = set()
    for package in importlib.metadata.distributions(path=[str(folder)]):
        origin = json.loads(package.read_text("direct_url.json") or "{}")
        # conda's packages name the folder that they were built in.
        from_folder = "dir_info" in origin and "conda" not in (package.read_text("INSTALLER") or "")
        if from_folder == local:
            lines = (package.read_text("RECORD") or "").splitlines()
            names.update(line.partition(",")[0].partition("/")[0] for line in lines)
    return frozenset(names)
