"""Porting many files, which import from each other."""

import multiprocessing
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

from unisample.port import files
from unisample.port.catalog import FAMILIES
from unisample.port.file import FileResult, makes_tv_tensors, port_file
from unisample.port.job import Options
from unisample.port.links import Links
from unisample.port.module import Outside
from unisample.port.report import Failure, NeededAt, Outcome, Report
from unisample.port.rules.data import SEEDS
from unisample.port.takers import Taker

_FILES_PER_PROCESS = 100  # with fewer, starting a process costs more than it saves

Results = dict[Path, FileResult]


def port(
    paths: Iterable[Path],
    options: Options,
    *,
    write: bool = False,
    progress: Callable[[Iterator[FileResult], int], Iterable[FileResult]] = lambda done, _: done,
) -> tuple[Report, str]:
    """The report, and the diff. Nothing is written until every file has been read."""
    found = files.find(paths)
    links = Links(found)
    options = options._replace(
        own_packages=links.packages.intersection(FAMILIES),
        has_tv_tensors=any(map(makes_tv_tensors, found)),
        torch_stays=True,  # as it does wherever there is a model
    )
    asked = dict.fromkeys(found, Outside())
    results = {one.path: one for one in progress(_port_all(asked, options), len(found))}
    while more := _more_asked(results, links, asked):
        asked |= more
        results |= {one.path: one for one in _port_all(more, options)}
    options = options._replace(torch_stays=False)
    if not any(one.framework == "torch" for result in results.values() for one in result.needed):
        results |= _ported_again(results, asked, options, ["torch.manual_seed"])
    if options.native:
        results = _with_native_seeds(results, asked, options)
    report = Report(options.to, write, options.only, files=_outcomes(results, links, options))
    for result in results.values():
        report.sites += result.sites
        report.not_ported += result.left
        report.errors += result.errors
        try:
            if result.diff and write:
                files.replace(result.path, result.old, result.new)
            report.changed += [str(result.path)] if result.diff else []
        except OSError as error:
            report.errors.append(Failure(str(result.path), None, None, str(error)))
    _flag_old_groups(report)
    return report, "".join(result.diff for result in results.values())


def _flag_old_groups(report: Report) -> None:
    """A sampler cannot run without torch while the project starts only torch's process group."""
    if any(left.name == "torch.distributed.init_process_group" for left in report.not_ported):
        for site in report.sites:
            if site.code == "process-group":
                site.status = "flagged"


def _port_all(asked: dict[Path, Outside], options: Options) -> Iterator[FileResult]:
    arguments = asked.keys(), repeat(options), asked.values()
    count = min(os.cpu_count() or 1, len(asked) // _FILES_PER_PROCESS)
    if count < 2:
        yield from map(port_file, *arguments)
    else:
        with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
            yield from pool.map(port_file, *arguments, chunksize=8)


def _more_asked(results: Results, links: Links, asked: dict[Path, Outside]) -> dict[Path, Outside]:
    """The files that must be ported again, for what other files turn out to use of them."""
    data: dict[Path, set[str]] = defaultdict(set)
    takers: dict[Path, set[Taker]] = defaultdict(set)
    used: dict[Path, set[str]] = defaultdict(set)
    for path, result in results.items():
        for dotted in result.interface.data_imports:
            if target := links.target(path, dotted):  # of a bare module, anything may be taken
                data[target.loaded[-1]].add(target.name or "*")
        for dotted in result.interface.supplied:
            found = _takers_at(results, links, path, dotted)
            takers[path].update(taker._replace(name=dotted) for taker in found)
        for *_, dotted in result.imports:
            if target := links.target(path, dotted):
                names = result.unbound if target.name == "*" else {target.name}
                used[target.loaded[-1]] |= names & results[target.loaded[-1]].dropped
    wanted = {
        path: Outside(old.used | used[path], old.data | data[path], old.takers | takers[path])
        for path, old in asked.items()
    }
    return {path: outside for path, outside in wanted.items() if outside != asked[path]}


def _takers_at(results: Results, links: Links, path: Path, dotted: str) -> Iterator[Taker]:
    """Those that an imported name stands for, also through modules that only pass it on."""
    pending, seen = [(path, dotted)], set()
    while pending:
        target = links.target(*pending.pop())
        if target is None:
            continue
        module, (first, dot, rest) = target.loaded[-1], target.name.partition(".")
        if (module, first) not in seen:
            seen.add((module, first))
            interface = results[module].interface
            yield from (taker for taker in interface.takers if taker.name == target.name)
            for name, source in interface.forwarded:
                if name in (first, "*"):
                    pending.append((module, source.replace("*", first) + dot + rest))


def _ported_again(
    results: Results, asked: dict[Path, Outside], options: Options, apis: Sequence[str]
) -> Results:
    """The files that call one of `apis`, ported with other options."""
    callers = {
        path: asked[path]
        for path, result in results.items()
        if any(site.api in apis for site in result.sites)
    }
    return {one.path: one for one in _port_all(callers, options)}


def _with_native_seeds(results: Results, asked: dict[Path, Outside], options: Options) -> Results:
    """The target's own seed calls, if then no file draws from a dialect's generator."""
    native = results | _ported_again(results, asked, options._replace(native_seeds=True), SEEDS)
    return results if any(one.needs_seed for one in native.values()) else native


def _outcomes(results: Results, links: Links, options: Options) -> list[Outcome]:
    """A file also needs what the files that it imports need."""
    importers: dict[Path, list[tuple[Path, int | None, int]]] = defaultdict(list)
    sources: dict[Path, set[str]] = defaultdict(set)
    for path, result in results.items():
        for cell, line, dotted in result.imports:
            target, package = links.target(path, dotted), dotted.partition(".")[0]
            for loaded in target.loaded if target else ():
                importers[loaded].append((path, cell, line))
            if package in FAMILIES and package not in options.own_packages:
                sources[path] |= {FAMILIES[package]} - {options.to}
    needed = {path: set(result.needed) for path, result in results.items()}
    pending = list({(path, one.framework) for path in needed for one in needed[path]})
    seen = set(pending)
    while pending:
        path, framework = pending.pop()
        for importer, cell, line in importers[path]:
            needed[importer].add(NeededAt(cell, line, framework, in_data=False))
            if (importer, framework) not in seen:
                seen.add((importer, framework))
                pending.append((importer, framework))
    return [
        Outcome(str(path), sorted(sources[path] | {one.framework for one in needs}), sorted(needs))
        for path, needs in needed.items()
        if needs or sources[path]
    ]
