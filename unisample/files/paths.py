"""Finding the files behind a path, a list, a folder, a glob, a brace range or an fsspec URL."""

import copy
import glob
import os
import posixpath
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import unquote

from braceexpand import braceexpand

from unisample.arguments import show
from unisample.files import layouts
from unisample.files.progress import each_file
from unisample.files.retrying import retrying

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_CACHE = re.compile(r"cache-[0-9a-f]{16}.*\.arrow")
_CODECS = {"gz": "gzip", "tgz": "gzip", "bz2": "bz2", "xz": "xz", "zst": "zstd", "zstd": "zstd"}
_HTTP = ("http://", "https://")
_BRACES = re.compile(r"\{[^{}]*(,|\.\.)[^{}]*\}")


class File(NamedTuple):
    system: Any
    path: str
    partition: dict[str, str]
    """The `key=value` folders between the place that the user named and this file."""
    pid: int = 0
    """The process whose `system` it is."""
    found_at: float = 0
    """The time. Blocks in the disk cache that were last used before it may make way."""

    @property
    def is_local(self) -> bool:
        return "local" in self.system.protocol

    @property
    def is_durable(self) -> bool:
        """Whether its storage, and so the version that it gives, outlives the process."""
        return "memory" not in self.system.protocol

    @property
    def is_http(self) -> bool:
        return self.path.startswith(_HTTP)

    @property
    def plain_path(self) -> str:
        """Without a URL's query, which may be a secret and a new one each day."""
        return _plain(self.path)

    @property
    def codec(self) -> str | None:
        return _CODECS.get(os.path.splitext(self.plain_path)[1][1:].lower())

    def usable(self) -> "File":
        """A fork cannot use its parent's connections. A copy is fsspec's instance for this one."""
        if self.pid == os.getpid():
            return self
        return self._replace(system=copy.copy(self.system), pid=os.getpid())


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
    places = [(_plain(url), *url_to_fs(url, **options)) for url in urls]

    def expand(place: tuple[Any, ...]) -> list[File]:
        work = partial(_expand, suffixes, *place)
        return work() if "local" in place[1].protocol else retrying(work, place[0])

    files = list(chain.from_iterable(each_file(expand, places, "Finding")))
    files.sort(key=lambda file: _natural(file.path))
    _check_distinct(files)
    return files


def _plain(url: str) -> str:
    return url.partition("?")[0] if url.startswith(_HTTP) else url


def _check_distinct(files: list[File]) -> None:
    real_folder = cache(os.path.realpath)
    seen: dict[tuple[Any, str], File] = {}
    links = []
    for file in files:
        place = file.path if file.is_http else posixpath.normpath(file.path)
        if file.is_local:
            folder, _, name = file.path.rpartition("/")
            place = f"{real_folder(folder)}/{name}"
            links += [file] * os.path.islink(place)
        if (first := seen.setdefault((file.system, place), file)) is not file:
            raise _twice(first, file)
    # Two links may share a target: Hugging Face's cache stores equal files once.
    for link in links:
        if target := seen.get((link.system, os.path.realpath(link.path))):
            raise _twice(target, link)


def _twice(first: File, second: File) -> ValueError:
    other = f" (also as {second.plain_path})" * (first.path != second.path)
    return ValueError(f"paths name {first.plain_path} twice{other}, so its rows would come twice")


def _unbraced(url: str) -> list[str]:
    """`{08..10}` and `{a,b}` as a shell expands them, unless a file has that very name."""
    if not _BRACES.search(_plain(url)) or glob.glob(os.path.expanduser(url)):
        return [url]
    return list(braceexpand(url, escape=False))


def _expand(suffixes: tuple[str, ...], url: str, system: Any, path: str) -> list[File]:
    owner = os.getpid(), time.time()
    if (kind := _kind(system, path)) == "file":
        return [File(system, path, {}, *owner)]
    is_folder = kind == "directory"
    root = path.rstrip("/") if is_folder else posixpath.dirname(re.split(r"[*?[]", path)[0])
    found = list(_walk(system, path) if is_folder else _matches(system, path))
    # _SUCCESS, _metadata, .crc files and unfinished _temporary folders are not data.
    below = {name: name[len(root) :].strip("/").split("/") for name in found}
    names = [name for name, parts in below.items() if not any(map(_is_hidden, parts))]
    typed = [name for name in names if name.lower().endswith(suffixes)]
    names = typed if typed or is_folder else names
    # Hugging Face keeps the results of `map` beside the data.
    names = [name for name in names if not _CACHE.fullmatch(below[name][-1])] or names
    if not names:
        hint = f"; for files with other names, pass a glob such as {url.rstrip('/')}/*"
        raise FileNotFoundError(
            f"no {' or '.join(suffixes[:4])} file at {url}{hint * bool(is_folder and found)}"
        )
    if not path.startswith(_HTTP):
        layouts.check_no_log(system, names)
    if is_folder:
        has_info = ["dataset_info.json"] in below.values()
        layouts.check_one_split(url, [below[name][-1] for name in names], has_info)
    for name in names if is_folder else []:
        if others := [part for part in below[name][:-1] if "=" not in part]:
            raise ValueError(
                f"{url} has data in the subfolder {others[0]!r}, which may be another split; name "
                f"one folder, or take all with the glob {url.rstrip('/')}/**/*{suffixes[0]}"
            )
    layouts.check_all_shards(url, names, lambda name: is_folder or _would_match(path, name))
    return [
        File(system, name, _partition(below[name][:-1]), *owner) for name in dict.fromkeys(names)
    ]


def _kind(system: Any, path: str) -> str | None:
    """What is at a path. `isfile` would take any failure for a no, and over HTTP fetch the file."""
    if path.startswith(_HTTP):
        if glob.has_magic(plain := _plain(path)):
            return None
        return "directory" if path == plain and path.endswith("/") else "file"
    if "local" in system.protocol:
        return "file" if os.path.isfile(path) else "directory" if os.path.isdir(path) else None
    # An earlier listing may lack files.
    system.invalidate_cache()
    try:
        return str(system.info(path)["type"])
    except FileNotFoundError:
        return None


def _matches(system: Any, pattern: str) -> Iterator[str]:
    for name, details in system.glob(pattern, detail=True, **_strictly(pattern)).items():
        is_folder = details["type"] == "directory" or (details.get("islink") and system.isdir(name))
        yield from _walk(system, name) if is_folder else [name]


def _strictly(path: str) -> dict[str, str]:
    """Over HTTP, a listing that fails would be passed over."""
    return {"on_error": "raise"} if path.startswith(_HTTP) else {}


def _would_match(pattern: str, name: str) -> bool:
    """Whether a glob would find this file, itself or by one of its folders."""
    from fsspec.utils import glob_translate

    places = (name[: end.start()] for end in re.finditer("/|$", name))
    return any(map(re.compile(glob_translate(pattern)).match, places))


def _walk(system: Any, folder: str) -> Iterator[str]:
    """The files below a folder. `find` passes over a local one that is a link, or unreadable."""
    if "local" not in system.protocol:
        yield from system.find(folder, **_strictly(folder))
        return
    for entry in list(os.scandir(folder)):
        if not entry.is_dir():
            yield entry.path
        elif not _is_hidden(entry.name):
            yield from _walk(system, entry.path)


def _is_hidden(part: str) -> bool:
    return part.startswith(("_", ".")) and "=" not in part


def _partition(folders: list[str]) -> dict[str, str]:
    pairs = (folder.split("=", 1) for folder in folders if "=" in folder)
    return {unquote(key): unquote(value) for key, value in pairs}


def _natural(path: str) -> tuple[list[Any], str]:
    pieces = re.split(r"([0-9]+)", path)
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], path
