"""Porting many files."""

import ast
import multiprocessing
import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from unisample.port import files
from unisample.port.catalog import FAMILIES
from unisample.port.documents import Notebook, Script
from unisample.port.job import Options
from unisample.port.module import port_module
from unisample.port.report import Failure, Report, Site, UnportedSite

_MAX_BYTES = {Notebook: 200 << 20, Script: 2 << 20}  # a notebook is mostly its outputs
# The group is atomic, so that a long line is read once.
_IMPORT = rb"(?m)^(?>.*?(?:import|from))(?:\\\r?\n|.)*?(?<![\w.])(?:%s)\b"
_FILES_PER_PROCESS = 100  # with fewer, starting a process costs more than it saves


class FileResult(NamedTuple):
    path: Path
    old: bytes = b""
    new: bytes = b""
    diff: str = ""
    sites: tuple[Site, ...] = ()
    left: tuple[UnportedSite, ...] = ()
    errors: tuple[Failure, ...] = ()
    needs_seed: bool = False


def port(
    paths: Iterable[Path],
    options: Options,
    *,
    write: bool = False,
    progress: Callable[[Iterator[FileResult], int], Iterable[FileResult]] = lambda done, _: done,
) -> tuple[Report, str]:
    """The report, and the diff. Nothing is written until every file has been read."""
    found = files.find(paths)
    results = list(progress(_port_all(found, options), len(found)))
    seeded = [one.path for one in results if any(site.code == "seed" for site in one.sites)]
    if options.native and seeded:
        again = {one.path: one for one in _port_all(seeded, options._replace(native_seeds=True))}
        if not any(again.get(one.path, one).needs_seed for one in results):
            results = [again.get(one.path, one) for one in results]
    report = Report(options.to, write)
    for result in results:
        report.sites += result.sites
        report.not_ported += result.left
        report.errors += result.errors
        try:
            if result.diff and write:
                files.replace(result.path, result.old, result.new)
            report.changed += [str(result.path)] if result.diff else []
        except OSError as error:
            report.errors.append(Failure(str(result.path), None, None, str(error)))
    return report, "".join(result.diff for result in results)


def port_file(path: Path, options: Options) -> FileResult:
    try:
        with warnings.catch_warnings(action="ignore"):  # the parser's, about the user's escapes
            return _port_file(path, options)
    except SyntaxError as error:
        return FileResult(path, errors=(_unparsed(path, None, error),))
    except (RecursionError, MemoryError):
        reason = "it is nested too deeply"
    except (ValueError, OSError) as error:
        reason = str(error)
    return FileResult(path, errors=(Failure(str(path), None, None, reason),))


def _port_all(paths: list[Path], options: Options) -> Iterator[FileResult]:
    work = partial(port_file, options=options)
    count = min(os.cpu_count() or 1, len(paths) // _FILES_PER_PROCESS)
    if count < 2:
        yield from map(work, paths)
    else:
        with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(work, paths, chunksize=8)


def _port_file(path: Path, options: Options) -> FileResult:
    kind = Notebook if path.suffix.lower() == ".ipynb" else Script
    limit = _MAX_BYTES[kind]
    if path.stat().st_size > limit:
        raise ValueError(f"it is larger than the limit of {limit >> 20} MiB")
    old, name = path.read_bytes(), str(path)
    packages = [package for package, family in FAMILIES.items() if family != options.to]
    plain = old.replace(b"\0", b"")  # so that UTF-16 is reported, and not passed over
    if not re.search(_IMPORT % "|".join([*packages, "unisample"]).encode(), plain):
        return FileResult(path, needs_seed=b"random" in old)
    if len(plain) < len(old):
        raise ValueError("it holds zero bytes, as UTF-16 does; save it as UTF-8")
    document = kind(old)
    ported = port_module(document.code, options, document.also_used)
    new, diff = old, ""
    if ported.edits:
        try:
            ast.parse(ported.text.edited(ported.edits))
        except SyntaxError as error:
            raise ValueError(f"its port would not parse at line {error.lineno}") from None
        new, diff = document.edited(name, ported.edits)
    return FileResult(
        path,
        old if diff else b"",
        new if diff else b"",
        diff,
        tuple(
            Site(name, *document.place(c.line), c.api, **c.verdict._asdict()) for c in ported.calls
        ),
        tuple(UnportedSite(name, *document.place(r.line), r.name, r.kind) for r in ported.unported),
        tuple(_unparsed(path, cell, error) for cell, error in document.unparsed),
        ported.needs_seed,
    )


def _unparsed(path: Path, cell: int | None, error: SyntaxError) -> Failure:
    return Failure(str(path), cell, error.lineno, f"it does not parse: {error.msg}")
