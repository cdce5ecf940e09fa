"""Reading tables. That executes nothing in them."""

import os
import tomllib
from pathlib import Path

import msgspec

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
    root = _SHIPPED if folder is None else Path(folder)
    paths = sorted(path for path in root.glob("*.toml") if not path.name.startswith("."))
    if not paths:
        raise ValueError(f"there is no .toml table in {root}")
    tables: dict[str, Table] = {}
    for path in paths:
        if containing.lower() in (text := _text(path)).lower():  # parsing is the slow part
            table = _parse(path, text)
            if tables.setdefault(table.concept, table) is not table:
                raise ValueError(f"{path}: another table has the concept {table.concept!r} too")
    return tables


def _text(path: Path) -> str:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError(f"{path}: a table may have at most {_MAX_BYTES} bytes")
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f"{path}: a table must be UTF-8: {error}") from None


def _parse(path: Path, text: str) -> Table:
    try:
        return msgspec.convert(tomllib.loads(text), Table)
    except (msgspec.ValidationError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise ValueError(f"{path}: {error}") from None
