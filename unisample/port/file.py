"""Porting one file, in memory."""

import ast
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from unisample.port.catalog import FAMILIES
from unisample.port.documents import Notebook, Script
from unisample.port.job import Options
from unisample.port.module import Interface, Outside, port_module
from unisample.port.report import Failure, NeededAt, Site, UnportedSite

_MAX_BYTES = {Notebook: 200 << 20, Script: 2 << 20}  # a notebook is mostly its outputs
# The group is atomic, so that a long line is read once.
_IMPORT = rb"(?m)^(?>.*?(?:import|from))(?:\\\r?\n|.)*?(?<![\w.])(?:%s)\b"
_FRAMEWORK_IMPORT = re.compile(_IMPORT % "|".join([*FAMILIES, "unisample"]).encode())
_TV_TENSORS = re.compile(rb"tv_tensors|wrap_dataset_for_transforms_v2")


@dataclass
class FileResult:
    """The fields from `interface` on are `PortedModule`'s."""

    path: Path
    old: bytes = b""
    new: bytes = b""
    diff: str = ""
    sites: list[Site] = field(default_factory=list)
    left: list[UnportedSite] = field(default_factory=list)
    needed: list[NeededAt] = field(default_factory=list)
    errors: list[Failure] = field(default_factory=list)
    imports: list[tuple[int | None, int, str]] = field(default_factory=list)
    """The cell, the line and the dotted name of each."""
    interface: Interface = field(default_factory=Interface)
    unbound: set[str] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    needs_seed: bool = False


def port_file(path: Path, options: Options, outside: Outside | None = None) -> FileResult:
    kind = Notebook if path.suffix.lower() == ".ipynb" else Script
    old = None
    try:
        if path.stat().st_size > (limit := _MAX_BYTES[kind]):
            raise ValueError(f"it is larger than the limit of {limit >> 20} MiB")
        if b"\0" in (old := path.read_bytes()):
            raise ValueError("it holds zero bytes, as UTF-16 does; save it as UTF-8")
        with warnings.catch_warnings(action="ignore"):  # the parser's, about the user's escapes
            return _ported(path, old, kind(old), options, outside or Outside())
    except SyntaxError as error:
        failure = _unparsed(path, None, error)
    except (RecursionError, MemoryError):
        failure = Failure(str(path), None, None, "it is nested too deeply")
    except (ValueError, OSError) as error:
        failure = Failure(str(path), None, None, str(error))
    if old is None or _imports_a_framework(old):
        return FileResult(path, errors=[failure])
    return FileResult(path, needs_seed=b"random" in old)


def makes_tv_tensors(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:  # `port_file` reports it
        return _TV_TENSORS.search(file.read(_MAX_BYTES[Notebook])) is not None
    return False


def _imports_a_framework(content: bytes) -> bool:
    return _FRAMEWORK_IMPORT.search(content.replace(b"\0", b"")) is not None


def _ported(
    path: Path, old: bytes, document: Script, options: Options, outside: Outside
) -> FileResult:
    name, place = str(path), document.place
    outside = outside._replace(used=outside.used | document.also_used)
    ported = port_module(document.code, options, outside)
    result = FileResult(
        path,
        sites=[
            Site(name, *place(call.line), call.api, call.area, **call.verdict._asdict())
            for call in ported.calls
        ],
        left=[UnportedSite(name, *place(one.line), *one[1:]) for one in ported.unported],
        needed=[NeededAt(*place(need.line), *need[1:]) for need in ported.needs],
        imports=[(*place(line), dotted) for line, dotted in ported.imports],
        interface=ported.interface,
        unbound=ported.unbound,
        dropped=ported.dropped,
        needs_seed=ported.needs_seed,
    )
    if document.unparsed and _imports_a_framework(old):
        result.errors = [_unparsed(path, cell, error) for cell, error in document.unparsed]
    if ported.edits:
        try:
            ast.parse(ported.text.edited(ported.edits))
        except SyntaxError as error:
            raise ValueError(f"its port would not parse at line {error.lineno}") from None
        result.old = old
        result.new, result.diff = document.edited(name, ported.edits)
    return result


def _unparsed(path: Path, cell: int | None, error: SyntaxError) -> Failure:
    return Failure(str(path), cell, error.lineno, f"it does not parse: {error.msg}")
