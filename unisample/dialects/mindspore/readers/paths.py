"""The folders and files that a reader is given."""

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
