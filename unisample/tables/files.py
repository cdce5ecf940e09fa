"""Reading tables. That executes nothing in them."""

import functools
import os
from pathlib import Path

import msgspec
import tomli  # tomllib, compiled

from unisample.tables.schema import Table

Folder = str | os.PathLike[str] | None

_SHIPPED = Path(__file__).parents[1] / "compat_tables"
_MAX_BYTES = 1 << 20


def load(path: str | os.PathLike[str]) -> Table:
    """Read and check one table. An error names the file and the key."""
    return _parse(Path(path), _text(Path(path)))


def load_all(folder: Folder = None, containing: str = "") -> dict[str, Table]:
    """The tables in a folder, or those that ship, by concept; only those `containing` a word.

    >>> load_all()["sequential_sampler"].api["torch"].name
    'torch.utils.data.SequentialSampler'
    """
    return {table.concept: table for table in Shelf(folder).containing(containing)}


class Shelf:
    """A folder's tables. Parsing is the slow part, so each is parsed when it is first wanted."""

    def __init__(self, folder: Folder = None) -> None:
        root = _SHIPPED if folder is None else Path(folder)
        paths = sorted(path for path in root.glob("*.toml") if not path.name.startswith("."))
        if not paths:
            raise ValueError(f"there is no .toml table in {root}")
        self._texts = {path: _text(path) for path in paths}
        self._folded = {path: folded(text) for path, text in self._texts.items()}
        self._parsed: dict[Path, Table] = {}

    def containing(self, *words: str) -> list[Table]:
        """The tables whose text has all these words, whatever their case and underscores."""
        wanted = [folded(word) for word in words]
        paths = [path for path, text in self._folded.items() if all(w in text for w in wanted)]
        return [self._parsed.get(path) or self._add(path) for path in paths]

    def _add(self, path: Path) -> Table:
        table = _parse(path, self._texts[path])
        if any(other.concept == table.concept for other in self._parsed.values()):
            raise ValueError(f"{path}: another table has the concept {table.concept!r} too")
        self._parsed[path] = table
        return table


def shelf_of(folder: Folder) -> Shelf:
    """For those who only read. The tables that ship are parsed once; a user's may be edited."""
    return _shipped_shelf() if folder is None else Shelf(folder)


_shipped_shelf = functools.cache(Shelf)


def folded(text: str) -> str:
    return text.lower().replace("_", "")


def _text(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path}: a table may have at most {_MAX_BYTES} bytes")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: a table must be UTF-8: {error}") from None


def _parse(path: Path, text: str) -> Table:
    try:
        return msgspec.convert(tomli.loads(text), Table)
    except (msgspec.ValidationError, tomli.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
