"""Every private or undocumented name of MindSpore that the adapter depends on.

Each is looked up when it is used, and is an error if it has changed.
"""

import copy
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, NamedTuple, NoReturn, Protocol, Self

from mindspore import dataset as ds
from mindspore.common.initializer import Initializer

from unisample.adapters.mindspore.stages import Operation, Stage
from unisample.adapters.private_names import (
    attribute,
    calls_of,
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

_ROW_FOR_ROW = ("MapDataset", "ProjectDataset", "RenameDataset", "TransferDataset")
# Each class's kind of `Stage`, and the attributes that hold its arguments.
_STAGES: dict[str, tuple[Any, ...]] = {
    "ZipDataset": ("zip",),
    "RepeatDataset": ("repeat", "count"),
    "TakeDataset": ("take", "count"),
    "SkipDataset": ("skip", "count"),
    "ShuffleDataset": ("shuffle", "buffer_size"),
    "BatchDataset": ("batch", "batch_size", "drop_remainder"),
    "PaddedBatchDataset": ("batch", "batch_size", "drop_remainder"),
}

_get = functools.partial(attribute, "mindspore")


# The pipeline that is being built


class Pipeline(NamedTuple):
    """A pipeline that a loop or a device will consume."""

    dataset: Any
    """The user's own, whose rows are consumed."""
    operations: list[Operation]
    """From our source to the consumer."""
    sampler: Any
    """The source's own, and not one that `add_sampler` has put on top."""
    takes_batches: bool
    """Whether that is its `batch_sampler`."""
    iterator: Any
    """None where the rows go to a device queue."""
    num_epochs: int
    init_step: int
    """As passed to `set_init_step`."""


def pipeline_being_built() -> Pipeline | None:
    """Read the call stack from inside `parse`, as no public hook tells this. None for a probe."""
    parse_tree = code_of(f"{_NODES}:Dataset.parse_tree", "self", "parse")
    create_ir_tree = code_of(f"{_NODES}:Dataset.create_ir_tree", "self", "parse_tree")
    random_access = code_of(f"{_GENERATOR}.__getitem__")
    copies, callers = [], frames()
    for frame in callers:
        if frame.f_code is random_access:
            return None
        if frame.f_code is parse_tree:
            copies.append(frame.f_locals["self"])
        elif frame.f_code is create_ir_tree and copies:
            return _recognise(frame.f_locals["self"], copies, next(callers))
    raise changed("mindspore", "Dataset.create_ir_tree building every pipeline")


def _recognise(root: Any, copies: list[Any], builder: FrameType) -> Pipeline | None:
    """`copies` are the nodes from our source to the consumer; `root` is the last one's original."""
    iterator = code_of(f"{_ITERATOR}.__init__", "self", "num_epochs", "create_ir_tree")
    device_queue = code_of(f"{_NODES}:_ToDevice.__init__", "num_epochs", "create_ir_tree")
    if builder.f_code in [code_of(f"{_NODES}:{name}") for name in _PROBES]:
        return None
    if builder.f_code not in (iterator, device_queue):
        unknown = builder.f_code.co_qualname
        raise changed("mindspore", f"the callers of Dataset.create_ir_tree ({unknown} is unknown)")

    source, node, operations = copies[0], root, []
    batched = isinstance(source, ds.GeneratorDataset) and _get(source, "has_batch_sampler")
    # A node is added to join each of a batch sampler's batches.
    for copied, child in itertools.pairwise(reversed(copies[1:] if batched else copies)):
        inputs, stage = list(_get(node, "children")), _stage(node)
        node = inputs.pop(_get(copied, "children").index(child))
        if stage is not None:
            operations.append(Operation(stage, node, inputs))
    return Pipeline(
        _get(root, "children")[0] if type(root) is lookup(f"{_NODES}:TransferDataset") else root,
        operations[::-1],
        _get(source, "sampler"),
        batched,
        builder.f_locals["self"] if builder.f_code is iterator else None,
        builder.f_locals["num_epochs"],
        _get(root, "get_init_step")(),
    )


def _stage(node: Any) -> Stage | None:
    """None for an operation that gives one row for each."""
    if type(node) in [lookup(f"{_NODES}:{name}") for name in _ROW_FOR_ROW]:
        return None
    for name, (kind, *arguments) in _STAGES.items():
        if type(node) is lookup(f"{_NODES}:{name}"):
            if kind == "batch" and _get(node, "batch_size_func") is not None:
                break
            stage = Stage(kind, *(_get(node, argument) for argument in arguments))
            return None if stage == Stage("take", -1) else stage
    return Stage("opaque")


def initial_epoch(dataset: Any) -> int:
    """As passed to the `Model.train` or `Model.fit` that is starting on this dataset."""
    train = "mindspore.train:Model._train"
    require_uses(train, "train_dataset", "initial_epoch")
    calls = (call for call in calls_of(train) if call["train_dataset"] is dataset)
    return next((int(call["initial_epoch"]) for call in calls), 0)


def spare_passes() -> int:
    """How many of `num_epochs` are never consumed: a resumed `Model.train` asks for them all.

    The loop's own iterator is built before it has a `dataset_helper`; a callback's, after.
    """
    loop = "mindspore.train:Model._train_process"
    require_uses(loop, "dataset_helper", "initial_epoch")
    call = next(calls_of(loop), None)
    return 0 if call is None or "dataset_helper" in call else int(call["initial_epoch"])


def check_iterators_stop() -> None:
    """Require that an iterator's `stop` is called when it is dropped."""
    require_uses(f"{_ITERATOR}.__del__", "release")
    require_uses(f"{_ITERATOR}.release", "stop")


# The methods that MindSpore calls on a sampler, a dataset and an initializer


class _Unsplittable:
    def is_shuffled(self) -> NoReturn:
        """MindSpore asks this only in `split`, whose parts would trade rows every epoch."""
        raise ValueError(
            "Dataset.split cuts by position, so its parts would leak into each other as the order "
            "changes; split the data first, with unisample's random_split"
        )

    def is_sharded(self) -> bool:
        return self.stream.sharded  # type: ignore[attr-defined, no-any-return]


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
