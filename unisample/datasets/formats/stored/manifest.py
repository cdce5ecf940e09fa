"""The file that makes a folder a finished one, and lists its parts."""

import hashlib
import os
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from unisample.arguments import show

MANIFEST, UNFINISHED = "_unisample.json", "_unfinished"
VERSION = 1

T = TypeVar("T")


class Part(msgspec.Struct):
    rows: int
    digest: str
    """Of all the rows up to its last. The file's own metadata repeats it."""


class Manifest(msgspec.Struct):
    form: Any = None
    parts: list[Part] = []
    version: int = VERSION

    def names(self) -> list[str]:
        count = len(self.parts)
        return [f"part-{number:05}-of-{count:05}.arrow" for number in range(count)]


def local_folder(folder: Any) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise TypeError(f"folder must be a path, got {show(folder)}")
    if "://" in os.fspath(folder):
        raise ValueError(
            f"folder must be on a mounted disk, as its files are mapped, got {folder}; copy it, or "
            "read it in place with ChunkDataset(ArrowReader(url), batch_size)"
        )
    return Path(folder).expanduser().absolute()


def load(folder: Path) -> Manifest:
    return load_sealed(folder / MANIFEST, Manifest)


def load_sealed(path: Path, kind: type[T]) -> T:
    """What `save_sealed` has stored."""
    fix = "restore it, or write again with overwrite=True"
    try:
        fields = msgspec.json.decode(path.read_bytes(), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(f"{path} is damaged: {error}; {fix}") from None
    if isinstance(version := fields.get("version"), int) and version > VERSION:
        raise ValueError(f"{path} is in format {version}; upgrade unisample to read it")
    if fields.pop("checksum", None) != _checksum(fields):
        raise ValueError(f"{path} is damaged, as its checksum does not fit; {fix}")
    return msgspec.convert(fields, kind)


def save_sealed(path: Path, record: msgspec.Struct) -> None:
    """As JSON, with a checksum."""
    fields = msgspec.to_builtins(record)
    _replace_file(path, msgspec.json.encode(fields | {"checksum": _checksum(fields)}))


def _checksum(fields: dict[str, Any]) -> str:
    return hashlib.sha256(msgspec.json.encode(fields)).hexdigest()[:16]


def _replace_file(path: Path, content: bytes) -> None:
    """All of it or nothing, also if the power fails."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
