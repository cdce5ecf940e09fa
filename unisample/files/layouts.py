"""Folders whose files are not simply one dataset: several splits, a lost shard, a table's log."""

import posixpath
import re
from collections.abc import Callable, Sequence
from typing import Any

_USUAL_SPLITS = re.compile(r"(?<![a-z])(train|validation|valid|val|test)(?![a-z])")
_ALL_SPLITS = re.compile(
    r"(?<![a-z])(train(?:ing)?|validation|valid|val|test(?:ing)?|dev|eval|holdout)(?![a-z])"
)
_SHARD = re.compile(r"(.*?)(?<!\d)(\d+)[-_]of[-_](\d+)([^/]*)")
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi"}


def check_one_split(url: str, names: Sequence[str], has_dataset_info: bool) -> None:
    """Of a folder's files. Hugging Face's splits may have any name, but begin their files'."""
    lowered = {name.lower() for name in names}
    choices = [
        {frozenset(pattern.findall(name)) for name in lowered} - {frozenset()}
        for pattern in (_USUAL_SPLITS, _ALL_SPLITS)
    ]
    stems = {
        shard[1].rstrip("-_.") if shard else posixpath.splitext(name)[0]
        for name in names
        if (shard := _SHARD.fullmatch(name)) or has_dataset_info
    }
    choices.append({frozenset([stem]) for stem in stems})
    if several := next((choice for choice in choices if len(choice) > 1), None):
        splits = sorted(frozenset().union(*several))
        raise ValueError(
            f"{url} holds the splits {splits}; choose one with a glob such as "
            f"{url.rstrip('/')}/*{splits[-1]}*, or take all with *"
        )


def check_all_shards(url: str, paths: Sequence[str], is_wanted: Callable[[str], bool]) -> None:
    """Files named like `00001-of-00003` must all be there, unless a glob leaves some out."""
    series: dict[tuple[str, int], dict[int, re.Match[str]]] = {}
    for shard in filter(None, (_SHARD.fullmatch(path) for path in paths if "of" in path)):
        series.setdefault((shard[1], int(shard[3])), {})[int(shard[2])] = shard
    for (stem, total), found in series.items():
        shard, first = found[min(found)], int(total in found and 0 not in found)
        # A name may claim any total, so only those near the shards that are there are tried.
        near = {first, first + total - 1, *(n + step for n in found for step in (-1, 1))}
        for number in sorted(near - found.keys()):
            name = f"{stem}{number:0{len(shard[2])}}{shard.string[shard.end(2) :]}"
            if first <= number < first + total and is_wanted(name):
                either = f" (or number {total}, if they count from 1)" * (number == 0)
                raise FileNotFoundError(
                    f"{url} has {len(found)} of {total} shards: {posixpath.basename(name)}{either} "
                    "is missing; fetch it, or give the files to read as a list"
                )


def check_no_log(system: Any, paths: Sequence[str]) -> None:
    """Such a table keeps the files of rows that were removed, and only its log tells which."""
    folders = {path.rpartition("/")[0] for path in paths}
    for root in sorted({re.sub(r"(/[^/]*=[^/]*)+$", "", folder) for folder in folders}):
        kinds = [kind for log, kind in _LOGS.items() if _is_there(system, f"{root}/{log}")]
        beside = f"{root.removesuffix('/data')}/metadata"
        if root.endswith("/data") and _is_there(system, beside):
            listed = system.ls(beside, detail=False)
            kinds += ["Iceberg"] * any(name.endswith(".metadata.json") for name in listed)
        if kinds:
            raise ValueError(
                f"{root} holds a table in {kinds[0]} format, whose files include rows that were "
                "removed; export its present rows, or give its present files as a list"
            )


def _is_there(system: Any, path: str) -> bool:
    """`exists` takes any failure for a no."""
    try:
        system.info(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    except PermissionError:  # S3's answer for a name beyond the prefix that was granted
        return False
    return True
