"""Where torch on Linux leaves equal values when it sorts, or picks the top k.

Unless it is asked for a stable order, it uses the algorithms of GCC's C++ library. Sorting rows by
length is common, and so the order of a batch's rows depends on each of their swaps.

`order` is a list of indices, which is rearranged. `rank[index]` is what is compared.
"""

STABLE_UP_TO = 16
"""So few values are sorted by insertion, which keeps equal ones in their order."""

Order = list[int]


def sort(rank: list[int]) -> Order:
    """The indices as `std::sort` leaves them.

    >>> sort([1, 0, 1])
    [1, 0, 2]
    """
    order = list(range(len(rank)))
    _introsort(order, rank, len(order))
    return order


def top(rank: list[int], count: int, in_order: bool) -> Order:
    """The indices of the `count` lowest ranks, as `topk` gives them."""
    order = list(range(len(rank)))
    if count * 64 <= len(order):
        return _heap_sort(order, rank, count)
    _select(order, rank, count - 1)
    if in_order:
        _introsort(order, rank, count - 1)
    return order[:count]


def _depth_limit(size: int) -> int:
    return 2 * (size.bit_length() - 1)


def _introsort(order: Order, rank: list[int], size: int) -> None:
    """Sort the first `size`: by quicksort down to short runs, and those by insertion."""
    runs = [(0, size, _depth_limit(size))]
    while runs:
        start, stop, depth = runs.pop()
        if stop - start <= STABLE_UP_TO:
            continue
        if depth:
            cut = _partition(order, rank, start, stop)
            runs += [(start, cut, depth - 1), (cut, stop, depth - 1)]
        else:
            order[start:stop] = _heap_sort(order[start:stop], rank, stop - start)
    order[:size] = sorted(order[:size], key=rank.__getitem__)


def _select(order: Order, rank: list[int], place: int) -> None:
    """`std::nth_element`: nothing before `place` is then greater than it, nor after it less."""
    start, stop, depth = 0, len(order), _depth_limit(len(order))
    while stop - start > 3:
        if not depth:
            order[start : place + 1] = _heap_of_lowest(order[start:stop], rank, place + 1 - start)
            order[start], order[place] = order[place], order[start]
            return
        depth -= 1
        cut = _partition(order, rank, start, stop)
        start, stop = (cut, stop) if cut <= place else (start, cut)
    order[start:stop] = sorted(order[start:stop], key=rank.__getitem__)


def _partition(order: Order, rank: list[int], start: int, stop: int) -> int:
    """Hoare's partition, around a median of three that is first moved to the front."""
    places = start + 1, (start + stop) // 2, stop - 1
    a, b, c = (rank[order[place]] for place in places)
    if a < b:  # noqa: SIM108
        median = 1 if b < c else 2 if a < c else 0
    else:
        median = 0 if a < c else 2 if b < c else 1
    order[start], order[places[median]] = order[places[median]], order[start]
    pivot, left, right = rank[order[start]], start + 1, stop - 1
    while True:
        while rank[order[left]] < pivot:
            left += 1
        while pivot < rank[order[right]]:
            right -= 1
        if left >= right:
            return left
        order[left], order[right] = order[right], order[left]
        left, right = left + 1, right - 1


def _heap_sort(order: Order, rank: list[int], count: int) -> Order:
    """`std::partial_sort`: the `count` lowest, in order."""
    heap = _heap_of_lowest(order, rank, count)
    for size in range(count - 1, 0, -1):
        last, heap[size] = heap[size], heap[0]
        _sift(heap, rank, 0, size, last)
    return heap


def _heap_of_lowest(order: Order, rank: list[int], count: int) -> Order:
    heap = order[:count]
    for parent in reversed(range(count // 2)):
        _sift(heap, rank, parent, count, heap[parent])
    for item in order[count:]:
        if rank[item] < rank[heap[0]]:
            _sift(heap, rank, 0, count, item)
    return heap


def _sift(heap: Order, rank: list[int], root: int, size: int, item: int) -> None:
    """Put `item` in place of `root`: the gap sinks to a leaf, and the item rises from there."""
    gap = root
    while (child := 2 * gap + 1) < size:
        if child + 1 < size and rank[heap[child + 1]] >= rank[heap[child]]:
            child += 1
        heap[gap], gap = heap[child], child
    while gap > root and rank[heap[parent := (gap - 1) // 2]] < rank[item]:
        heap[gap], gap = heap[parent], parent
    heap[gap] = item
