"""`ClassFolders`: the files of a folder that has a subfolder for each class."""

import hashlib
import io
import os
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unisample.arguments import Ints, flag, integer, show
from unisample.datasets.collate.records import Collect, FreshRows, copy_rows
from unisample.datasets.describing import count_of
from unisample.datasets.sources.base import RngContext, Source, each_row
from unisample.files.names import Names, count_names, pack, pack_sorted
from unisample.trees import Tree

# What lies beside images and is none, so that leaving it out needs no warning.
_NO_IMAGES = frozenset(
    {".txt", ".md", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".db", ".ini"}
)
_BLOCK = 1 << 13


class ClassFolders(Source):
    """Rows `{"image": the file's bytes, "label": its class's number}`, in torchvision's order.

    Hidden files and folders are left out. So are images in the root and files with another
    suffix, with a warning. A class with no image is an error, unless `allow_empty` keeps its label.
    """

    releases_gil = True

    def __init__(
        self, root: str | os.PathLike[str], suffixes: Iterable[str], *, allow_empty: bool = False
    ) -> None:
        if not isinstance(root, str | os.PathLike):
            raise TypeError(f"root must be the path of a folder, got {show(root)}")
        if "://" in str(root):
            raise ValueError(
                "root must be a local folder, not a URL; for remote images, pack "
                "them as tar shards and use TarDataset"
            )
        self.root = str(Path(root).expanduser().absolute())
        scan = _Scan(self.root, suffixes)
        self.classes = scan.classes()
        names, folders, counts, labels = bytearray(), [], [], []
        for label, name in enumerate(self.classes):
            for folder in sorted(scan.walk(name)):
                folders.append(folder.path)
                counts.append(sum(map(count_names, folder.packs)))
                labels.append(label)
                while folder.packs:  # so that a large folder is never in memory twice
                    names += folder.packs.pop(0)
        if not flag("allow_empty", allow_empty) or not labels:
            scan.refuse_empty(sorted({*self.classes} - {self.classes[label] for label in labels}))
        scan.warn()
        self._names, self._folders = Names(names), Names(pack(folders))
        self._ends, self._folder_labels = np.cumsum(counts), np.array(labels, np.int64)
        self._labels: Ints | None = None
        self.size = len(self._names)
        hashed = hashlib.sha256(pack(self.classes) + pack(folders) + repr(counts).encode())
        hashed.update(names)
        self._identity = f"{count_of(self.size, 'file')} named {hashed.hexdigest()[:16]}"

    @property
    def labels(self) -> Ints:
        """Each row's class, as a read-only array."""
        if self._labels is None:  # only now, as it is a third of the memory and reads do without
            self._labels = np.repeat(self._folder_labels, np.diff(self._ends, prepend=0))
            self._labels.flags.writeable = False
        return self._labels

    def path(self, index: int) -> str:
        rows = np.array([integer("index", index, maximum=self.size - 1)])
        return self._locate(rows)[0][0]

    def where(self, index: int) -> str:
        return self.path(index)

    def split_identity(self) -> list[str]:
        return [self._identity]

    def read(self, indices: Ints, context: RngContext | None, collect: Collect = copy_rows) -> Tree:
        paths, labels = self._locate(indices)
        return {"image": FreshRows(each_row(_content, paths, indices)), "label": labels}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_labels": None}

    def _locate(self, indices: Ints) -> tuple[list[str], Ints]:
        """The rows' paths and labels."""
        numbers, root = self._ends.searchsorted(indices, "right"), os.path.join(self.root, "")
        parts = zip(self._folders.take(numbers), self._names.take(indices), strict=True)
        paths = [f"{root}{folder}{os.sep}{name}" for folder, name in parts]
        return paths, self._folder_labels[numbers]


def _content(path: str) -> bytes:
    with io.FileIO(path) as file:
        return file.readall()


class _Folder(NamedTuple):
    path: str
    """From the root on."""
    packs: list[bytes]
    """Its images' names, in order."""


class _Scan:
    """Lists folders, and keeps count of what it leaves out."""

    def __init__(self, root: str, suffixes: Iterable[str]) -> None:
        self._root = root
        self._suffixes = tuple(f".{suffix.lower().lstrip('.')}" for suffix in suffixes)
        self._loose: list[str] = []
        self._others: Counter[str] = Counter()
        self._example = ""

    def classes(self) -> list[str]:
        folders: list[os.DirEntry[str]] = []
        names = chain.from_iterable(_files(self._root, folders))
        self._loose = list(filter(self._is_image, names))
        if not folders:
            raise FileNotFoundError(
                f"root must have a subfolder for each class, but {self._root} has none"
                + "; name the folder above it, or move its images into a subfolder"
                * bool(self._loose)
            )
        return sorted(folder.name for folder in folders)

    def walk(self, name: str) -> Iterator[_Folder]:
        """The folders with images in them, at or below a class's."""
        top = os.path.join(self._root, name)
        waiting = [(name, _follow(top, ()) if os.path.islink(top) else ())]
        while waiting:
            relative, trail = waiting.pop()
            path = os.path.join(self._root, relative)
            folders: list[os.DirEntry[str]] = []
            packs = pack_sorted(self._images(path, names) for names in _files(path, folders))
            for folder in folders:
                further = _follow(folder.path, trail) if folder.is_symlink() else trail
                waiting.append((os.path.join(relative, folder.name), further))
            if any(packs):
                yield _Folder(relative, packs)

    def refuse_empty(self, classes: list[str]) -> None:
        if classes:
            found = f" ({self._example} has another suffix)" if self._example else ""
            raise FileNotFoundError(
                f"each class folder must hold a file that ends in {', '.join(self._suffixes)}, but "
                f"in {self._root} there is none in {show(classes)}{found}. Remove a folder that is "
                "no class; to keep a label for a class with no image, pass allow_empty=True"
            )

    def warn(self) -> None:
        if self._loose:
            warnings.warn(
                f"left out {count_of(len(self._loose), 'image')} with no class, such as "
                f"{os.path.join(self._root, min(self._loose))}; move each into its class's folder",
                stacklevel=4,
            )
        if self._others:
            warnings.warn(
                f"left out {count_of(self._others.total(), 'file')} with the suffixes "
                f"{show(sorted(self._others))}, such as {self._example}; to be read, an image "
                f"must end in {', '.join(self._suffixes)}",
                stacklevel=4,
            )

    def _is_image(self, name: str) -> bool:
        return name[0] != "." and name.lower().endswith(self._suffixes)

    def _images(self, path: str, names: list[str]) -> list[str]:
        joined, first = "/".join(["", *names, ""]), _suffix(names[0])
        alike = joined.count(f"{first}/") == len(names) and "/." not in joined
        if alike and first.lower() in self._suffixes:  # the usual case, seen with no loop
            return names
        images = []
        for name in names:
            if self._is_image(name):
                images.append(name)
            elif name[0] != "." and (suffix := _suffix(name).lower()) not in _NO_IMAGES:
                self._others[suffix] += 1
                self._example = self._example or os.path.join(path, name)
        return images


def _suffix(name: str) -> str:
    return name[name.rfind(".") :] if "." in name else ""


def _files(path: str, folders: list[os.DirEntry[str]]) -> Iterator[list[str]]:
    """The names of a folder's files, in blocks. Its subfolders go into `folders`."""
    with os.scandir(path) as entries:
        while block := list(islice(entries, _BLOCK)):
            if names := [entry.name for entry in block if entry.is_file()]:
                yield names
            for entry in block if len(names) < len(block) else ():
                if entry.is_file() or entry.name[0] == "." or entry.name == "__MACOSX":
                    continue
                if not entry.is_dir():
                    raise FileNotFoundError(
                        f"{entry.path} is a broken link, or neither a file nor a folder; "
                        "restore what it stands for, or remove it"
                    )
                folders.append(entry)


def _follow(link: str, trail: tuple[Path, ...]) -> tuple[Path, ...]:
    """The real folders from which links have led here, with this link's."""
    trail, target = (*trail, Path(link).parent.resolve()), Path(link).resolve()
    if any(folder.is_relative_to(target) for folder in trail):
        raise ValueError(
            f"the link {link} leads back to {target}, so its images would come without end; "
            "remove the link"
        )
    return trail
