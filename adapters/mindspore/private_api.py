"""Every private or undocumented name of MindSpore that the adapter depends on.

Each is looked up when it is used, and is an error if it has changed.
"""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple, NoReturn, Protocol, Self

from mindspore import dataset as ds
from mindspore.common.initializer import Initializer

from unisample.adapters.mindspore.stages import Stage
from unisample.adapters.private_names import (
    attribute,
    changed,
    code_of,
    frames,
    lookup,
    require_uses,
)
from unisample.arguments import Ints
from unisample.trees import Array

_NODES = "mindspore.dataset.engine.datasets"
_ITERATOR = "mindspore.dataset.engine.iterators:Iterator"
_GENERATOR = "mindspore.dataset:GeneratorDataset"
_SAMPLER = "mindspore.dataset:Sampler"
_INITIALIZERS = "mindspore.common.initializer"
_TRANSFORMS = "mindspore.dataset.transforms"

# Who may build a pipeline. A probe looks at the data outside any loop, as `output_shapes()` does.
_PROBES = (
    "Dataset._init_tree_getters",
    "Dataset._Dataset__init_size_getter",
    "Dataset.to_json",
    "Dataset.save",
    "TextBaseDataset._build_vocab",
    "TextBaseDataset._build_sentencepiece_vocab",
)

_get = functools.partial(attribute, "mindspore")


def _code(function: str, *words: str) -> CodeType:
    """A function's code, which must still use these names."""
    code = code_of(function)
    require_uses(function, *words)
    return code


# The pipeline that is being built


class Pipeline(NamedTuple):
    """A pipeline that a loop or a device will consume."""

    iterator: Any
    """None where the rows go to a device queue."""
    stages: tuple[Stage, ...]
    takes_batches: bool | None
    """Whether our sampler is the source's `batch_sampler`. None if it is not its own sampler."""
    num_epochs: int
    initial_epoch: int
    """As passed to `Model.train` or `Model.fit`."""
    spare_passes: int
    """How many of `num_epochs` are never consumed: a resumed `Model.train` asks for them all."""
    init_step: int
    """As passed to `set_init_step`."""
    steps_per_pass: int
    """Counted only where there is an `init_step`."""


def pipeline_being_built(sampler: Any) -> Pipeline | None:
    """Read the call stack from inside `parse`, as no public hook tells this. None for a probe."""
    parse_tree = _code(f"{_NODES}:Dataset.parse_tree", "self", "parse")
    create_ir_tree = _code(f"{_NODES}:Dataset.create_ir_tree", "self", "parse_tree")
    random_access = _code(f"{_GENERATOR}.__getitem__")
    nodes, callers = [], frames()
    for frame in callers:
        if frame.f_code is random_access:
            return None
        if frame.f_code is parse_tree:
            nodes.append(frame.f_locals["self"])
        elif frame.f_code is create_ir_tree and nodes:
            return _recognise(frame.f_locals["self"], nodes, sampler, callers)
    raise changed("mindspore", "Dataset.create_ir_tree building every pipeline")


def _recognise(
    root: Any, nodes: list[Any], sampler: Any, callers: Iterator[FrameType]
) -> Pipeline | None:
    """`nodes` lead from our source to the consumer, and are copies; `root` is the user's own."""
    iterator = _code(f"{_ITERATOR}.__init__", "self", "num_epochs", "create_ir_tree")
    device_queue = _code(f"{_NODES}:_ToDevice.__init__", "num_epochs", "create_ir_tree")
    probes = [_code(f"{_NODES}:{name}") for name in _PROBES]
    builder = next(callers)
    if any(builder.f_code is probe for probe in probes):
        return None
    if builder.f_code is not iterator and builder.f_code is not device_queue:
        raise changed(
            "mindspore",
            f"the callers of Dataset.create_ir_tree ({builder.f_code.co_qualname} is unknown)",
        )

    source = nodes[0]
    batched = isinstance(source, ds.GeneratorDataset) and _get(source, "has_batch_sampler")
    own_sampler = _get(source, "sampler") is sampler  # and not one that add_sampler put on top
    num_epochs = builder.f_locals["num_epochs"]
    nodes = nodes[1:] if batched else nodes  # a node is added to join each batch
    stages = _stages(root, nodes, num_epochs)
    skips_errors = ds.config.get_error_samples_mode() == ds.config.ErrorSamplesMode.SKIP
    init_step, outer = _get(root, "get_init_step")(), list(callers)
    return Pipeline(
        builder.f_locals["self"] if builder.f_code is iterator else None,
        stages if own_sampler and not skips_errors else (Stage("opaque"), *stages),
        batched if own_sampler and sampler is not None else None,
        num_epochs,
        _initial_epoch(root, outer),
        _spare_passes(outer),
        init_step,
        root.get_dataset_size() if init_step else 0,
    )


def _initial_epoch(root: Any, callers: list[FrameType]) -> int:
    train = _code("mindspore.train:Model._train", "train_dataset", "initial_epoch")
    dataset = _get(root, "children")[0] if _is(root, "TransferDataset") else root
    for frame in callers:
        if frame.f_code is train and frame.f_locals["train_dataset"] is dataset:
            return int(frame.f_locals["initial_epoch"])
    return 0


def _spare_passes(callers: list[FrameType]) -> int:
    """The loop's own iterator is built before it has a `dataset_helper`; a callback's, after."""
    loop = _code("mindspore.train:Model._train_process", "dataset_helper", "initial_epoch")
    variables = next((frame.f_locals for frame in callers if frame.f_code is loop), None)
    if variables is None or "dataset_helper" in variables:
        return 0
    return int(variables["initial_epoch"])


def _stages(root: Any, nodes: list[Any], num_epochs: int) -> tuple[Stage, ...]:
    """What the nodes after the first do to the rows. `root` is the original of the last."""
    stages: list[Stage] = []
    for copied, child in itertools.pairwise(reversed(nodes)):
        node, root = root, _get(root, "children")[_get(copied, "children").index(child)]
        repeated = any(stage.kind == "repeat" for stage in stages)
        is_zip = _is(node, "ZipDataset")
        if is_zip and repeated and _others_size(node, root) < root.get_dataset_size():
            stages.append(Stage("opaque"))  # it cuts each repetition short, unseen
        elif is_zip and num_epochs != 1 and _has_repeat(nodes[: nodes.index(copied)]):
            stages.append(Stage("zip", _others_size(node, root)))
        elif (stage := _stage(node)) is not None:
            stages.append(stage)
    return tuple(reversed(stages))


def _others_size(node: Any, ours: Any) -> int:
    """The rows of a zip's shortest other input. MindSpore may read an input to count them."""
    others = [child for child in _get(node, "children") if child is not ours]
    return int(min(child.get_dataset_size() for child in others or [ours]))


def _has_repeat(nodes: list[Any]) -> bool:
    return any(_is(node, "RepeatDataset") and _get(node, "count") > 1 for node in nodes)


def _stage(node: Any) -> Stage | None:
    """None for an operation that gives one row for each."""
    if _is(node, "MapDataset", "ProjectDataset", "RenameDataset", "TransferDataset"):
        return None
    if _is(node, "ZipDataset"):
        return Stage("zip")
    if _is(node, "RepeatDataset"):
        return Stage("repeat", _get(node, "count"))
    if _is(node, "TakeDataset"):
        return None if (count := _get(node, "count")) == -1 else Stage("take", count)
    if _is(node, "SkipDataset"):
        return Stage("skip", _get(node, "count"))
    if _is(node, "ShuffleDataset"):
        return Stage("shuffle", _get(node, "buffer_size"))
    if _is(node, "BatchDataset", "PaddedBatchDataset") and _get(node, "batch_size_func") is None:
        return Stage("batch", _get(node, "batch_size"), _get(node, "drop_remainder"))
    return Stage("opaque")


def _is(node: Any, *classes: str) -> bool:
    return type(node) in [lookup(f"{_NODES}:{name}") for name in classes]


# Watching an iterator


class Observer(Protocol):
    def start(self) -> bool:
        """Called before each row. False ends the pass."""

    def received(self) -> None: ...
    def ended(self) -> None: ...
    def failed(self) -> None: ...
    def close(self) -> None:
        """Called once the pipeline's threads have stopped."""


def observe(iterator: Any, observer: Observer) -> None:
    """Report what an iterator, which is still being built, will deliver."""
    require_uses(f"{_ITERATOR}.__del__", "release")
    require_uses(f"{_ITERATOR}.release", "stop")
    if not hasattr(iterator, "_unisample_observers"):
        iterator._unisample_observers = []
        iterator.__class__ = _observed(type(iterator))  # type: ignore[arg-type]
    iterator._unisample_observers.append(observer)


@functools.cache
def _observed(base: Any) -> type:
    def __next__(self: Any) -> Any:
        observers = self._unisample_observers
        if not all([observer.start() for observer in observers]):  # noqa: C419 (ask each)
            raise StopIteration
        try:
            row = base.__next__(self)
        except Exception as error:
            for observer in observers:
                (observer.ended if isinstance(error, StopIteration) else observer.failed)()
            raise
        for observer in observers:
            observer.received()
        return row

    def stop(self: Any) -> None:
        base.stop(self)
        for observer in self._unisample_observers:
            observer.close()

    return type(base.__name__, (base,), {"__next__": __next__, "stop": stop})


# The methods that MindSpore calls on a sampler, a dataset and an initializer


class _Unsplittable:
    def is_shuffled(self) -> NoReturn:
        """MindSpore asks this only in `split`, whose parts would trade rows every epoch."""
        raise ValueError(
            "Dataset.split cuts by position, so its parts would leak into each other as the order "
            "changes; split the data first, with unisample's random_split"
        )

    def is_sharded(self) -> bool:
        return self.sharded()

    def sharded(self) -> bool:
        raise NotImplementedError


class SamplerFeed(Protocol):
    def first_length(self) -> int: ...

    def next_indices(self, dataset_size: int) -> tuple[Ints, list[int] | None]:
        """The next pass's indices, and the sizes of its batches if it has any."""


class PipelineSampler(_Unsplittable, ds.Sampler):  # type: ignore[misc]
    """A sampler that hands each pipeline whole passes, which may differ in length."""

    def __init__(self) -> None:
        super().__init__()
        for name in ("num_samples", "batch_sizes", "child_sampler", "dataset_size"):
            _get(self, name)
        for name in ("parse", "get_indices", "get_num_samples", "is_shuffled", "is_sharded"):
            lookup(f"{_SAMPLER}.{name}")
        self.num_samples = None  # a declared length would cut every pass after a resumed one
        self._feed: SamplerFeed | None = None

    def connect(self) -> SamplerFeed:
        """Called as a pipeline is built."""
        raise NotImplementedError

    def __len__(self) -> int:
        raise NotImplementedError

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = copy.copy(self)
        other.batch_sizes, other.child_sampler = [], copy.deepcopy(self.child_sampler, memo)
        return other

    def parse(self) -> Any:
        own = copy.copy(self)  # two datasets of one pipeline may share this object
        own._feed, own.batch_sizes = self.connect(), []
        return ds.Sampler.parse(own)

    def get_num_samples(self) -> int:
        return len(self) if self._feed is None else self._feed.first_length()

    def get_indices(self) -> Ints:
        if self._feed is None:
            raise changed("mindspore", "Sampler.parse being called for every pipeline")
        indices, batch_sizes = self._feed.next_indices(self.dataset_size)
        if batch_sizes is not None:
            self.batch_sizes.append(batch_sizes)
        return indices


class PipelineDataset(_Unsplittable, ds.GeneratorDataset):  # type: ignore[misc]
    """A GeneratorDataset that has a source of its own in each pipeline."""

    def __init__(self, shared: Any, column_names: list[str]) -> None:
        for name in ("parse", "is_shuffled", "is_sharded"):
            lookup(f"{_GENERATOR}.{name}")
        require_uses(f"{_GENERATOR}.__init__", "source", "source_len", "sampler")
        super().__init__(_Source(shared), column_names, shuffle=False)

    @property
    def shared(self) -> Any:
        """What MindSpore's copies of this dataset have in common, as they do not copy a source."""
        return self.source.shared

    def connect(self) -> tuple[Iterable[Any], int | None]:
        """Called as a pipeline is built: its source, and the length to declare, if any."""
        raise NotImplementedError

    def parse(self, children: Any = None) -> Any:
        """Called on a pipeline's own copy of this object."""
        self.sampler = None
        rows, length = self.connect()
        self.source, self.source_len = _Source(self.shared, rows), length or -1
        return super().parse(children)


class _Source:
    def __init__(self, shared: Any, rows: Iterable[Any] | None = None) -> None:
        self.shared, self._rows = shared, rows

    def __iter__(self) -> Iterator[Any]:
        if self._rows is None:
            raise changed("mindspore", "GeneratorDataset.parse being called for every pipeline")
        yield from self._rows


class ArrayInitializer(Initializer):  # type: ignore[misc]
    """An initializer whose values come from a function of the shape and the dtype."""

    def __init__(self, values: Callable[[Any, Any], Array]) -> None:
        lookup(f"{_INITIALIZERS}:Initializer._initialize")
        super().__init__()
        self._values = values

    def _initialize(self, array: Array) -> None:
        array[...] = self._values(array.shape, array.dtype)


# Seeds


class _SeedHook:
    """Stands in for `_numpy_seed` until `draw` has no more seeds, and then puts it back."""

    def __init__(self, draw: Callable[[], Any], original: Callable[[], Any]) -> None:
        self.draw, self.original = draw, original

    def __call__(self) -> Any:
        if (seed := self.draw()) is not None:
            return seed
        lookup(_INITIALIZERS)._numpy_seed = self.original
        return self.original()


def seed_initializers_from(draw: Callable[[], Any]) -> None:
    """Have the initializers take their seeds from `draw`, and not NumPy, until it gives None."""
    current = lookup(f"{_INITIALIZERS}:_numpy_seed")
    for distribution in ("random_normal", "random_uniform", "truncated_normal"):
        for form in ("", "_inplace"):
            require_uses(f"{_INITIALIZERS}:_init_{distribution}{form}", "_numpy_seed")
    original = current.original if isinstance(current, _SeedHook) else current
    lookup(_INITIALIZERS)._numpy_seed = _SeedHook(draw, original)


def set_dataset_seed(seed: int) -> None:
    """The public setter reseeds NumPy and `random` as well."""
    lookup("mindspore.dataset:config._config.set_seed")(seed)


# Tensors, ranks and transforms


def no_grad() -> Any:
    return lookup("mindspore:_no_grad")()


def has_pending_initializer(tensor: Any) -> bool:
    return bool(_get(tensor, "has_init"))


def world_group() -> str | None:
    """The name of the group of all ranks. None before `communication.init()`."""
    ranks = "mindspore.communication:GlobalComm"
    return lookup(f"{ranks}.WORLD_COMM_GROUP") if lookup(f"{ranks}.INITED") else None


def decompose(operation: Any) -> list[Any]:
    """The transforms in a Compose, with plain functions unwrapped."""
    wrapper = lookup(f"{_TRANSFORMS}.py_transforms_util:FuncWrapper")
    parts = lookup(f"{_TRANSFORMS}:Compose.decompose")([operation])
    return [_get(part, "transform") if isinstance(part, wrapper) else part for part in parts]


def runs_in_cpp(operation: Any) -> bool:
    if not isinstance(operation, lookup(f"{_TRANSFORMS}.transforms:TensorOperation")):
        return False
    in_cpp = lookup(f"{_TRANSFORMS}.py_transforms_util:Implementation.C")
    return bool(_get(operation, "implementation") == in_cpp)
