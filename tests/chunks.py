"""Chunk readers of consecutive numbers, which note what they are asked."""

from itertools import accumulate


class Numbers:
    def __init__(self, sizes, broken=(), form=list):
        self.sizes, self.broken, self.form = list(sizes), set(broken), form
        self.reads, self.resets = [], 0

    def chunk_count(self):
        return len(self.sizes)

    def reset(self):
        self.resets += 1

    def read_chunk(self, index):
        self.reads.append(index)
        if index in self.broken:
            raise OSError(f"bad chunk {index}")
        start = list(accumulate(self.sizes, initial=0))[index]
        return self.form(range(start, start + self.sizes[index]))


class SizedNumbers(Numbers):
    def chunk_sizes(self):
        return self.sizes
