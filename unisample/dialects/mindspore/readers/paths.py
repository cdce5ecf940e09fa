"""The folders and files that a reader is given."""

import glob
import os
from typing import Any

from unisample.arguments import show


def folder_of(dataset_dir: Any) -> str:
    if not isinstance(dataset_dir, str | os.PathLike):
        raise TypeError(f"dataset_dir must be the path of a folder, got {show(dataset_dir)}")
    if not os.path.isdir(folder := os.fsdecode(dataset_dir)):
        raise ValueError(
            f"dataset_dir must be a folder, but there is none at {os.path.abspath(folder)}. "
            "Nothing is downloaded: put the files there"
        )
    return folder


def files_of(dataset_files: Any) -> list[str]:
    """The files that match each glob, sorted as text. One that matches twice is read twice."""
    patterns = dataset_files if isinstance(dataset_files, list | tuple) else [dataset_files]
    if not patterns or not all(isinstance(pattern, str | os.PathLike) for pattern in patterns):
        raise TypeError(
            f"dataset_files must be a path, a glob or a list of those, got {show(dataset_files)}"
        )
    files = []
    for pattern in map(os.fsdecode, patterns):
        if not (found := list(filter(os.path.isfile, glob.glob(pattern, recursive=True)))):
            raise ValueError(
                f"each of dataset_files must match a file, but {pattern!r} matches none from "
                f"{os.getcwd()}; for the files of a folder, end it in /*"
            )
        files += found
    return sorted(files, key=os.fsencode)
