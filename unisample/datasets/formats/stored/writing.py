"""`write`."""

import importlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import ExitStack, closing, contextmanager
from itertools import count, islice
from pathlib import Path
from typing import Any

from unisample.arguments import DEFAULT_SEED, flag, is_iterable, show
from unisample.datasets.chunks.dataset import ChunkDataset
from unisample.datasets.collate.records import copy_row
from unisample.datasets.formats.stored import forms, staging
from unisample.datasets.formats.stored.manifest import MANIFEST, UNFINISHED, local_folder
from unisample.datasets.formats.stored.reading import StoredDataset, read
from unisample.datasets.formats.stored.staging import Block, Staging
from unisample.datasets.formats.tar.dataset import TarDataset
from unisample.datasets.sources.map_style import is_indexable
from unisample.datasets.streams.dataset import StreamDataset
from unisample.datasets.whole_pass import BLOCK, batches_of
from unisample.files.progress import progress_bar

_LOCK = "_lock"

Blocks = Iterator[tuple[Any, Block]]
"""Each with the place in the source at which it begins."""


def write(
    rows: Any,
    folder: str | os.PathLike[str],
    *,
    overwrite: bool = False,
    verify: bool = True,
    num_workers: int = 0,
    workers: str | None = None,
    executor: Executor | None = None,
    skip_errors: int = 0,
    seed: int = DEFAULT_SEED,
) -> StoredDataset:
    """Store a dataset, a stream or any iterable as Arrow files, in order. Returns `read(folder)`.

    Run again after an interruption, it goes on where it stopped.

    Args:
        rows: Dicts, tuples or single values: numbers, text, bytes, arrays, tensors and lists.
        folder: A new or empty folder.
        overwrite: Start afresh, and replace what an earlier `write` left there once this is whole.
        verify: On going on, check that the last stored rows come out the same again; of a
            plain iterable, all of them.
        num_workers: With `workers`, `executor` and `seed`, as for a `Loader`.
        skip_errors: How many failing rows may be left out. A warning lists them.
    """
    forms.pyarrow()
    path = local_folder(folder)
    options = {"num_workers": num_workers, "workers": workers, "executor": executor}
    loader = _loader_for(rows, options | {"skip_errors": skip_errors, "seed": seed})
    with _claimed(path, flag("overwrite", overwrite)):
        stage = Staging(path)
        if not stage.progress.ended:
            place = stage.progress.last_place
            # A plain iterable makes all its rows again anyway, so all of them can be checked.
            from_start = flag("verify", verify) and loader is None
            first = None if from_start else place
            blocks = _iterated(rows, first) if loader is None else _loaded(loader, first)
            with closing(blocks):  # type: ignore[type-var]
                if place is not None and not _repeats(blocks, stage, verify, from_start):
                    raise ValueError(
                        f"{path} holds an unfinished write of other rows; pass overwrite=True to "
                        "start again. If the rows rightly differ from run to run, verify=False "
                        "goes on"
                    )
                for place, block in blocks:
                    stage.add(place, block)
        stage.finish()
    return read(path)


def _loader_for(rows: Any, options: dict[str, Any]) -> Any:
    """None for what can only be iterated here."""
    package = importlib.import_module("unisample")  # the Loader lies above the datasets
    if isinstance(rows, ChunkDataset) or _is_only_reader(rows) or inspect.isgeneratorfunction(rows):
        rows = StreamDataset(rows)
    if isinstance(rows, StreamDataset) or (is_indexable(rows) and not _is_mindspores(rows)):
        return package.Loader(rows, BLOCK, batchify=Block.of, **options)
    if isinstance(rows, str | bytes | os.PathLike | dict) or not is_iterable(rows):
        raise TypeError(f"rows must be a dataset, a stream or an iterable, got {show(rows)}")
    if given := [name for name, value in options.items() if value]:
        raise ValueError(
            f"{given[0]}= does not apply to a plain iterable, which makes its rows by itself; pass "
            "StreamDataset(source).map(fn), and fn runs in the workers"
        )
    return None


def _is_only_reader(rows: Any) -> bool:
    """A TarDataset is a dataset too, but has row numbers only where it knows its chunks' sizes."""
    if not hasattr(rows, "read_chunk"):
        return False
    return not is_indexable(rows) or (isinstance(rows, TarDataset) and rows.chunk_sizes() is None)


def _loaded(loader: Any, place: Any) -> Blocks:
    with loader:
        if place is not None:
            try:
                loader.load_state_dict(place)
            except (TypeError, ValueError) as error:
                error.add_note("it is that of an unfinished write; to start again, overwrite=True")
                raise
        place = loader.state_dict()
        for block in batches_of(loader, "Writing"):
            yield place, block
            place = loader.state_dict()


def _iterated(rows: Any, place: Any) -> Blocks:
    """The rows before `place` are read again, and thrown away."""
    start = place if isinstance(place, int) else 0
    remaining = islice(progress_bar(_rows_in(rows), "Writing", "row"), start, None)
    for place in count(start, BLOCK):
        if not (block := list(map(copy_row, islice(remaining, BLOCK)))):
            return
        yield place, Block.of(block)


def _rows_in(rows: Any) -> Iterable[Any]:
    """Iterating a MindSpore dataset would lose its columns' names."""
    if _is_mindspores(rows):
        rows = rows.create_dict_iterator(num_epochs=1, output_numpy=True)
    return rows  # type: ignore[no-any-return]


def _is_mindspores(rows: Any) -> bool:
    return isinstance(rows, getattr(sys.modules.get("mindspore.dataset"), "Dataset", ()))


def _repeats(blocks: Blocks, stage: Staging, verify: bool, from_start: bool) -> bool:
    """Take the blocks up to the last one stored. Whether they have come out the same again."""
    digest = ""
    for place, block in blocks:
        if not from_start:
            return not verify or block.digest == stage.progress.last_digest
        digest = staging.chained(digest, block)
        if place == stage.progress.last_place:
            return digest == stage.digest
    return False


@contextmanager
def _claimed(folder: Path, overwrite: bool) -> Iterator[None]:
    """The folder, for this process alone."""
    folder.mkdir(parents=True, exist_ok=True)
    names = {name for name in os.listdir(folder) if name != _LOCK and name[0] != "."}
    if names and not names & {MANIFEST, UNFINISHED, "_discarded"} and not overwrite:
        raise FileExistsError(
            f"folder must be new or empty, but {folder} holds {show(sorted(names))}; choose "
            "another, or pass overwrite=True to write beside them"
        )
    with ExitStack() as stack:
        if os.name == "posix":
            import fcntl

            lock = stack.enter_context((folder / _LOCK).open("ab"))
            try:
                fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)  # forked workers do not hold it
            except (BlockingIOError, PermissionError):
                raise FileExistsError(
                    f"another process is writing to {folder}; write on one rank, and then read"
                ) from None
        if overwrite:
            staging.discard(folder)
        elif (folder / MANIFEST).exists() and not (folder / UNFINISHED).exists():
            raise FileExistsError(
                f"{folder} holds a finished write; open it with read, or pass overwrite=True"
            )
        yield
