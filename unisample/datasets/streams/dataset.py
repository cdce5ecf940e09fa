"""`StreamDataset`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, Literal, NamedTuple

from unisample.arguments import DEFAULT_SEED, seed_of, show
from unisample.datasets.chunks.groups import Groups, Recipe
from unisample.datasets.collate.batchifiers import Rule
from unisample.datasets.filtering import predicate
from unisample.datasets.sources.base import Source
from unisample.datasets.streams.chunked import Chunked
from unisample.datasets.streams.functions import Filtered, FlatMapped, Mapped
from unisample.datasets.streams.iterated import Iterated
from unisample.datasets.streams.joining import Chained, Mixed
from unisample.datasets.streams.numbered import Lookup, Numbered, iterates_by_number
from unisample.datasets.streams.ordering import Limited, Shuffled
from unisample.datasets.streams.sampler import StreamSampler, sources_of
from unisample.datasets.streams.stage import Reading, Stage
from unisample.datasets.streams.windows import Windows
from unisample.datasets.transforms import Carried, Transformable


class Pipeline(NamedTuple):
    """A stream, and what a Loader takes from the ChunkDataset that it was made of."""

    stage: Stage
    """What every rank follows."""
    transforms: Source = Carried()
    """The maps after that, which each rank runs on its own rows."""
    batch_size: int | None = None
    rule: Rule = None
    seed: int = 0
    epoch: int = 0

    def whole(self, *, last: bool = False) -> Stage:
        """With the transforms as a stage."""
        if type(self.transforms) is Carried:
            return self.stage
        return Mapped(self.stage, self.transforms, last=last)


class Streamable(ABC):
    """A dataset that is a stream, or becomes one for these methods."""

    @abstractmethod
    def pipeline(self) -> Pipeline: ...

    def filter(self, fn: Callable[[Any], Any], *, columns: Any = None) -> "StreamDataset":
        """A stream of the rows for which `fn` is true. It gets a row, or one column's value."""
        return self._then(lambda stage: Filtered(stage, predicate(fn, columns)))

    def flat_map(self, fn: Callable[[Any], Iterable[Any]]) -> "StreamDataset":
        """A stream of the rows that `fn(row)` yields, or returns in a list.

        >>> list(StreamDataset(["a b", "", "c"]).flat_map(str.split))
        ['a', 'b', 'c']
        """
        return self._then(lambda stage: FlatMapped(stage, fn))

    def windows(self, length: int, *, column: Any = None) -> "StreamDataset":
        """Join the rows' tokens, and cut them into `{"tokens", "targets"}` of `length` int64 each.

        Every token but the first is a target once, up to a last remainder that fills no window.
        Of a dict, it takes `column`: by default "tokens", "input_ids" or the only one.

        >>> list(StreamDataset([[1, 2], [3, 4, 5]]).windows(3))
        [{'tokens': array([1, 2, 3]), 'targets': array([2, 3, 4])}]
        """
        return self._then(lambda stage: Windows(stage, length, column))

    def limit(self, count: int) -> "StreamDataset":
        """A stream of each epoch's first `count` rows, or all if there are fewer."""
        return self._then(lambda stage: Limited(stage, count))

    def concat(self, *others: Any) -> "StreamDataset":
        """A stream of these rows, then each other source's."""

        def chained(stages: list[Stage]) -> Stage:
            parts = (one.inputs if isinstance(one, Chained) else [one] for one in stages)
            return Chained(*(stage for part in parts for stage in part))

        return _joined([self, *others], chained)

    def __add__(self, other: Any) -> "StreamDataset":
        return self.concat(other)

    def __radd__(self, other: Any) -> "StreamDataset":
        return StreamDataset(other).concat(self)

    def _then(self, step: Callable[[Stage], Stage]) -> "StreamDataset":
        own = self.pipeline()
        return StreamDataset(own._replace(stage=step(own.whole()), transforms=Carried()))


class StreamDataset(Streamable, Transformable["StreamDataset"]):
    """Rows that can only be iterated. Give it to a `Loader` for batches, ranks and resume.

    Every rank follows the whole stream. The maps after its last filter, flat_map, windows, limit
    or join run only on the rank's own rows, in its workers.

    Args:
        source: Anything that can be iterated again, a function that returns an iterator, a
            `ChunkDataset` or a chunk reader. It must give the same rows whenever it is read in
            one epoch. Its `set_epoch`, `state_dict` and `load_state_dict` are used if it has them.

    >>> def numbers():
    ...     yield from range(6)
    >>> list(StreamDataset(numbers).filter(lambda n: n % 2).map(str))
    ['1', '3', '5']
    """

    def __init__(self, source: Any) -> None:
        if isinstance(source, Streamable):
            source = source.pipeline()
        elif hasattr(type(source), "read_chunk"):
            source = Pipeline(Chunked(Groups(source, Recipe()), (1, 1)))
        elif iterates_by_number(source):
            source = Pipeline(Numbered(source), Lookup(source))
        self._pipeline = source if isinstance(source, Pipeline) else Pipeline(Iterated(source))
        self.order = StreamSampler(self._pipeline.stage)
        """It holds the epoch, and passes `set_epoch` on to the Loaders over this stream."""
        if self._pipeline.epoch:
            self.set_epoch(self._pipeline.epoch)

    @staticmethod
    def mix(
        sources: Iterable[Any],
        weights: Iterable[Any] | None = None,
        *,
        stop: Literal["all", "first", "once"] = "all",
        seed: int = DEFAULT_SEED,
    ) -> "StreamDataset":
        """The sources by turns, in exact proportion. Empty ones and zero weights are left out.

        Args:
            sources: Streams, or whatever can be a stream's source.
            weights: Each source's share, on any scale; by default they are equal.
            stop: End the epoch when "all" sources are used up, and repeat the others meanwhile;
                when the "first" is; or when each row has come "once".
            seed: Decides the turns. By default it is the Loader's.

        >>> sorted(StreamDataset.mix([["a"], ["b", "c", "d"]], stop="once"))
        ['a', 'b', 'c', 'd']
        """
        if not isinstance(sources, list | tuple) or not sources:
            raise TypeError(f"sources must be a list of one or more streams, got {show(sources)}")
        return _joined(list(sources), lambda stages: Mixed(stages, weights, stop, seed))

    def shuffle(self, window: int, seed: int = DEFAULT_SEED) -> "StreamDataset":
        """Shuffle each run of `window` rows, anew in each epoch. By default with the Loader's seed.

        >>> rows = list(StreamDataset(range(6)).shuffle(3))
        >>> sorted(rows[:3]), sorted(rows[3:])
        ([0, 1, 2], [3, 4, 5])
        """
        own = self.pipeline()  # a map gives the same rows after a shuffle, so it can still wait
        return StreamDataset(own._replace(stage=Shuffled(own.stage, window, seed)))

    def random_split(self, ratios: Iterable[Any], *, seed: int = 0) -> "list[StreamDataset]":
        """For a stream of chunked data: the same steps over disjoint parts of the chunks' rows."""
        own, listed = self.pipeline(), list(ratios) if isinstance(ratios, Iterator) else ratios
        parts = own.stage.split(listed, seed_of(seed))  # type: ignore[arg-type]
        return [StreamDataset(own._replace(stage=stage)) for stage in parts]

    @property
    def epoch(self) -> int:
        """The epoch that iterating gives. Unlike a Loader's, it does not advance by itself."""
        return self.order.epoch

    def set_epoch(self, epoch: int) -> None:
        """Choose the epoch that iterating gives, and the next of each Loader over this stream."""
        self.order.set_epoch(epoch)

    def pipeline(self) -> Pipeline:
        return self._pipeline._replace(epoch=self.epoch)

    def __iter__(self) -> Iterator[Any]:
        own = self._pipeline
        for source in sources_of(own.stage) if self.order.epoch_cursor.steered else ():
            if callable(getattr(source, "set_epoch", None)):
                source.set_epoch(self.epoch)
        with closing(own.whole(last=True).read(Reading(self.epoch, own.seed, {}, {}))) as blocks:
            for block in blocks:
                yield from block.rows

    def __repr__(self) -> str:
        return f"<StreamDataset of {self._pipeline.whole().describe()}>"

    def _transform(self, build: Callable[[Source], Source]) -> "StreamDataset":
        return StreamDataset(self.pipeline()._replace(transforms=build(self._pipeline.transforms)))


def _joined(sources: list[Any], join: Callable[[list[Stage]], Stage]) -> StreamDataset:
    """It keeps those of the chunked sources' defaults that they agree on."""
    pipelines = [StreamDataset(source).pipeline() for source in sources]
    chunked = [one for one in pipelines if one.batch_size is not None]
    defaults = {
        name: getattr(chunked[0], name)
        for name in ("batch_size", "rule", "seed")
        if chunked and all(getattr(one, name) == getattr(chunked[0], name) for one in chunked)
    }
    return StreamDataset(Pipeline(join([one.whole() for one in pipelines]), **defaults))
