"""Rows' values, kept while the other side is read: the first in memory, and the rest on disk."""

import pickle
import tempfile
from contextlib import ExitStack
from functools import cached_property
from typing import IO, NamedTuple

from unisample.comparing.blocks import Block, Columns

IN_MEMORY = 2**25
"""Bytes of a side's first rows."""


class KeptBlock(NamedTuple):
    rows: range
    """Their numbers in the epoch."""
    content: Columns | tuple[str, int]
    """The values, or their file and offset."""

    def load(self) -> Columns:
        if isinstance(self.content, dict):
            return self.content
        file, offset = self.content
        with open(file, "rb") as stream:
            stream.seek(offset)
            columns: Columns = pickle.load(stream)
        return columns


class BlockStore:
    """With no `folder`, later rows are dropped. `undo` closes the file, but does not remove it."""

    def __init__(self, folder: str | None, undo: ExitStack) -> None:
        self._folder, self._undo, self._bytes_left = folder, undo, IN_MEMORY

    def keep(self, rows: range, block: Block) -> list[KeptBlock]:
        """The block, or nothing if there is no room."""
        if self._bytes_left > 0:
            self._bytes_left -= block.nbytes
            return [KeptBlock(rows, block.owned().columns)]
        if self._folder is None:
            return []
        kept = KeptBlock(rows, (self._file.name, self._file.tell()))
        try:
            pickle.dump(block.columns, self._file, protocol=5)
            self._file.flush()  # or a worker that is forked next could write the buffer again
        except OSError as error:
            raise OSError(
                f"with a tolerance, all rows must fit in {self._folder}, got: {error}; set steps "
                "(--steps) to read fewer, or TMPDIR to a larger disk"
            ) from None
        return [kept]

    @cached_property
    def _file(self) -> IO[bytes]:
        return self._undo.enter_context(tempfile.NamedTemporaryFile(dir=self._folder, delete=False))
