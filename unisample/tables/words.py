"""A text as the stems that a search in words compares.

The reference page applies these same patterns, so they keep to what JavaScript reads alike.
"""

import functools
import itertools
import re

BREAKS = (
    (r"'s\b", ""),
    (r"MindSpore|PyTorch|NumPy", ""),
    (r"\b\d+\b(?<!255)", ""),  # a number is the asker's own value
    (r"ReLU", "Relu"),
    (r"([a-z])([A-Z])", r"\1 \2"),
    (r"([A-Z])([A-Z][a-z]{2})", r"\1 \2"),
    (r"([a-z])([123]d)", r"\1 \2"),
)
"""They take names apart, in turn."""

ENDINGS = (
    (r"^(init|norm|conv|augment|collat|interpolat|antialias)(ial|ali[sz]|olution|at|i).*", r"\1"),
    (r"ies$", "y"),
    (r"([^s])s$", r"\1"),
    (r"^(.{3,}?)(ing|ed|ion|ly)$", r"\1"),
    (r"([^aeiouls])\1$", r"\1"),
    (r"^(.{3,})e$", r"\1"),
)
"""They leave a word's stem, in turn."""

FILLERS = frozenset(
    """
    a about across actually after all also am an and another any anything are as at away back be
    become becomes been before being between both but by call called can code come counterpart did
    differ difference different do does don during each equivalent every exist exists expect expects
    false fixed flax for from get gets give given gives go goes got grain had happen happens has
    have his how i if in instead into is it its jax just kind like look looks make me mindspore more
    ms multiple my need needs new nn no none not now of on one only or other our out over per port
    put pytorch really replace replaces s same set sets several should single so some still t than
    that the their them then there these they this to together too torch torchvision true unisample
    use used uses using versus via vs want was way ways we were what when where whether which
    while why will with without work works would write you your
    """.split()  # noqa: SIM905
)

_SYNONYMS = """
    short partial incomplete remainder leftover small smaller uneven
    drop discard skip leave throw thrown
    fail error corrupt bad broken
    keep persistent alive
    choice choose pick select
    box bbox bounding
    last final
    row sample example item record element
    rank gpu device card node host replica shard ddp
    data dataset
    val validation eval test
    place position location
    freeze frozen trainable
    neighbour neighbor nearest
    seed reproducible reproduce repeatable deterministic
    worker process thread multiprocessing parallel
    image img picture photo
    label class target category
    folder directory dir subfolder
    size length len many number count num
    step iteration batch minibatch
    join stack collate merge combine concatenate concat
    split divide partition shard
    part subset fraction portion
    grey gray grayscale greyscale
    colour color
    middle center centre
    mirror flip
    scale rescale range divide 255
    cast convert change
    type dtype
    std sigma stddev deviation
    eps epsilon
    weight kernel
    linear dense fc
    kaiming he
    xavier glorot
    normal gaussian
    trunc truncated cut
    prefetch ahead buffer queue
    iterate iterator loop
    transform augment preprocess operation
    read load open
    store save
    interpolation filter bilinear bicubic nearest
    chance probability prob
    layout shape axis transpose
    order sort
    fill constant
    weighted imbalanced oversample balance
    permutation randperm
    own custom subclass
    memory numpy array
    loader dataloader
"""


@functools.lru_cache(maxsize=8192)
def stem(word: str) -> str:
    """
    >>> stem("shuffling"), stem("shuffles"), stem("padded"), stem("initialisation")
    ('shuffl', 'shuffl', 'pad', 'init')
    """
    for pattern, replacement in _ENDINGS:
        word = pattern.sub(replacement, word)
    return word


def words_of(text: str) -> list[str]:
    """In lower case, with names taken apart, and without the words that any question has."""
    for pattern, replacement in _BREAKS:
        text = pattern.sub(replacement, text)
    return [word for word in re.findall(r"[a-z0-9]+", text.lower()) if word not in FILLERS]


def stems_of(text: str) -> list[str]:
    """
    >>> stems_of("Is BatchNorm2d's running_mean the same?")
    ['batch', 'norm', '2d', 'run', 'mean']
    """
    return list(dict.fromkeys(itertools.chain.from_iterable(map(_stems_in, text.split()))))


@functools.lru_cache(maxsize=8192)  # the tables repeat their words
def _stems_in(token: str) -> list[str]:
    return [stem(word) for word in words_of(token)]


@functools.cache
def synonyms() -> dict[str, list[str]]:
    """For a stem, those that porters use for the same thing."""
    found: dict[str, list[str]] = {}
    for group in map(stems_of, _SYNONYMS.splitlines()):
        for one in group:
            found.setdefault(one, []).extend(other for other in group if other != one)
    return found


_BREAKS, _ENDINGS = (
    [(re.compile(pattern, re.ASCII), replacement) for pattern, replacement in rules]
    for rules in (BREAKS, ENDINGS)
)
