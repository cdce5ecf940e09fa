"""Which chunk a row of a task comes from."""

from typing import NamedTuple

import numpy as np

from unisample.datasets.chunks.groups import Groups, Schedule

GROUP_BITS = 36  # a row's position, for random transforms, is its group and its place there


class Origins(NamedTuple):
    """For one epoch. A task has each row's number in its group, and its position."""

    groups: Groups
    schedule: Schedule

    def where(self, number: int, position: int) -> str:
        """The row's chunk, or its group's chunks where that cannot be told."""
        found = self._chunk_and_row(number, position)
        chunks = self.schedule[position >> GROUP_BITS] if found is None else found[:1]
        return " or ".join(map(self.groups.describe, chunks))

    def index_of(self, number: int, position: int) -> int | None:
        """The row's number among all chunks laid end to end, where that can be told."""
        found, sizes = self._chunk_and_row(number, position), self.groups.sizes
        return None if found is None or sizes is None else int(sizes[: found[0]].sum()) + found[1]

    def _chunk_and_row(self, number: int, position: int) -> tuple[int, int] | None:
        sizes = self.groups.sizes
        if sizes is None or self.groups.recipe.policy is not None:  # a policy may move rows
            return None
        chunks = self.schedule[position >> GROUP_BITS]
        starts = np.cumsum(np.append(0, sizes[chunks]))
        place = int(starts.searchsorted(number, "right")) - 1
        return chunks[place], number - int(starts[place])
