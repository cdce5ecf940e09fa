"""The file that makes a folder a finished one, and lists its parts."""

import os
from pathlib import Path
from typing import Any

import msgspec

from unisample.arguments import show

MANIFEST, UNFINISHED = "_unisample.json", "_unfinished"
VERSION = 1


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
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=Manifest)
    except msgspec.DecodeError as error:
        raise ValueError(f"{folder / MANIFEST} is damaged: {error}") from None
    if manifest.version > VERSION:
        raise ValueError(f"{folder} is in format {manifest.version}; upgrade unisample to read it")
    return manifest


def replace_file(path: Path, content: bytes) -> None:
    """All of it or nothing, also if the power fails."""
    draft = path.with_name(f"{path.name}.draft")
    with draft.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
