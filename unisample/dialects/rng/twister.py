"""The Mersenne Twister as C++ seeds it: the words behind torch's and MindSpore's seeded orders."""

import numpy as np


def twister(seed: int) -> np.random.MT19937:
    """A source of 32-bit words, read with `random_raw`. Only the seed's low 32 bits count.

    >>> twister(5489).random_raw(1).tolist()  # the first output of a default std::mt19937
    [3499211612]
    """
    # MT19937(seed) would hash the seed first; RandomState uses the classic rule.
    source: np.random.MT19937 = np.random.RandomState(seed & 0xFFFFFFFF)._bit_generator  # type: ignore[assignment]
    return source
