"""Finding the files behind a path, a list, a folder, a glob, a brace range or an fsspec URL."""

import glob
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

from braceexpand import braceexpand

from unisample.arguments import show
from unisample.files.progress import each_file

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_CACHE = re.compile(r"cache-[0-9a-f]{16}.*\.arrow")
_SPLIT = re.compile(r"(?<![a-z])(train|validation|valid|val|test)(?![a-z])")
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{}]*\}")


class File(NamedTuple):
    system: Any
    path: str
    partition: dict[str, str]
    """The `key=value` folders between the place that the user named and this file."""
    pid: int = 0
    """The process whose `system` it is."""

    @property
    def is_local(self) -> bool:
        return "local" in self.system.protocol

    @property
    def is_http(self) -> bool:
        return self.path.startswith(("http://", "https://"))

    @property
    def plain_path(self) -> str:
        """Without a URL's query, which may be a secret and a new one each day."""
        return self.path.partition("?")[0] if self.is_http else self.path


def find(paths: Paths, suffixes: tuple[str, ...], options: Mapping[str, Any]) -> list[File]:
    """The files, in natural order: part-2 comes before part-10."""
    from fsspec.core import url_to_fs  # imported here, as it is slow to import

    many = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    given: list[Any] = list(paths) if many else [paths]  # type: ignore[arg-type]
    if not given or not all(isinstance(path, str | os.PathLike) for path in given):
        raise TypeError(
            f"paths must be a path, a URL, a glob or a list of those, got {show(paths)}"
        )
    urls = [url for path in given for url in _unbraced(os.fspath(path))]
    places = [(url, *url_to_fs(url, **options)) for url in urls]
    found = each_file(lambda place: _expand(suffixes, *place), places, "Finding")
    files = list(chain.from_iterable(found))
    files.sort(key=lambda file: _natural(file.path))
    for first, second in pairwise(files):
        if first[:2] == second[:2]:
            raise ValueError(f"paths name {first.path} twice, so its rows would come twice")
    return files


def _unbraced(url: str) -> list[str]:
    """`{08..10}` and `{a,b}` as a shell expands them, unless a file has that very name."""
    if not _BRACES.search(url) or glob.glob(os.path.expanduser(url)):
        return [url]
    return list(braceexpand(url, escape=False))


def _expand(suffixes: tuple[str, ...], url: str, system: Any, path: str) -> list[File]:
    if system.isfile(path):
        return [File(system, path, {}, os.getpid())]
    is_folder = system.isdir(path)
    root = path.rstrip("/") if is_folder else posixpath.dirname(re.split(r"[*?[]", path)[0])
    found = [
        name
        for match in ([path] if is_folder else system.glob(path))
        for name in _walk(system, match)
    ]
    # _SUCCESS, _metadata, .crc files and unfinished _temporary folders are not data.
    below = {name: name[len(root) :].strip("/").split("/") for name in found}
    names = [name for name, parts in below.items() if not any(map(_is_hidden, parts))]
    typed = [name for name in names if name.lower().endswith(suffixes)]
    names = typed if typed or is_folder else names
    # Hugging Face keeps the results of `map` beside the data.
    names = [name for name in names if not _CACHE.fullmatch(below[name][-1])] or names
    if not names:
        raise FileNotFoundError(f"no {' or '.join(suffixes[:4])} file at {url}")
    splits = sorted({m[1] for name in names if (m := _SPLIT.search(below[name][-1]))})
    if is_folder and len(splits) > 1:
        raise ValueError(
            f"{url} holds the splits {splits}; choose one with a glob such as "
            f"{url.rstrip('/')}/*{splits[-1]}*, or take all with *"
        )
    for name in names if is_folder else []:
        if others := [part for part in below[name][:-1] if "=" not in part]:
            raise ValueError(
                f"{url} has data in the subfolder {others[0]!r}, which may be another split; name "
                f"one folder, or take all with the glob {url.rstrip('/')}/**/*{suffixes[0]}"
            )
    return [
        File(system, name, _partition(below[name][:-1]), os.getpid())
        for name in dict.fromkeys(names)
    ]


def _walk(system: Any, path: str) -> Iterator[str]:
    """The files at or below a path. `find` alone does not enter a link to a folder."""
    for name, details in system.find(path, detail=True).items():
        if details.get("islink") and system.isdir(name):
            yield from (file for inner in system.ls(f"{name}/") for file in _walk(system, inner))
        else:
            yield name


def _is_hidden(part: str) -> bool:
    return part.startswith(("_", ".")) and "=" not in part


def _partition(folders: list[str]) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): unquote(value) for key, value in pairs}


def _natural(path: str) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], path
