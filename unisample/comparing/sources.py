"""Getting epochs out of whatever was given as a loader."""

import copy
import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple, Protocol, runtime_checkable

from unisample.arguments import flag, integer, is_iterable, is_one_shot, show
from unisample.comparing.isolation import state_kept
from unisample.comparing.tolerance import Tolerance
from unisample.comparing.values import Fields
from unisample.loading.engine import Engine
from unisample.loading.loader import Loader
from unisample.reachable import reachable
from unisample.samplers.epochs import SamplerBase

_MINDSPORE = ("mindspore", "unisample.dialects.mindspore")


@runtime_checkable
class _Pipeline(Protocol):
    """A MindSpore dataset, native or from the dialect."""

    def create_tuple_iterator(self, **options: Any) -> Any: ...

    def get_col_names(self) -> list[str]: ...


class ReadOptions(NamedTuple):
    """How to read one side."""

    epochs: int
    steps: int | None
    set_epoch: bool
    fresh_iterators: bool
    tolerance: Tolerance | None = None
    folder: str | None = None
    """Where to keep the rows that memory has no room for."""
    by_position: bool | None = None
    """Whether a step that is a list holds columns. None leaves that to `BatchStructure`."""
    until: tuple[int, int] | None = None
    """An epoch and a row in it: read only so far, and keep that row."""

    @classmethod
    def checked(
        cls, epochs: Any, steps: Any, set_epoch: Any, fresh_iterators: Any, atol: Any, rtol: Any
    ) -> "ReadOptions":
        return cls(
            integer("epochs", epochs, 1, 10_000),
            None if steps is None else integer("steps", steps, 1),
            flag("set_epoch", set_epoch),
            flag("fresh_iterators", fresh_iterators),
            Tolerance.checked(atol, rtol),
        )


def check(name: str, given: Any, options: ReadOptions) -> None:
    """Refuse what is not a loader, before anything is read."""
    if _is_function(given):
        if (needed := _required(given)) not in ([], ["epoch"]):
            raise TypeError(
                f"{name} must be a function with no arguments, or only `epoch`, got one that needs "
                f"{', '.join(needed)}; wrap it in one that passes them"
            )
    elif isinstance(given, str | bytes | Mapping) or not is_iterable(given):
        raise TypeError(
            f"{name} must be a loader, a list of batches or a function that returns one, got "
            f"{show(given)} of type {type(given).__name__}"
        )
    elif is_one_shot(given) and options.epochs > 1 and options.steps is None:
        raise _spent(name, options)


class EpochReader:
    """One side's passes. `undo` ends its workers and restores its state."""

    def __init__(self, name: str, given: Any, options: ReadOptions, undo: ExitStack) -> None:
        check(name, given, options)
        self.name, self._given, self._options, self._undo = name, given, options, undo
        self._calls_each_epoch = self._has_yielded = False
        self._iterator: Any = None
        undo.enter_context(state_kept(given))
        self._open(0)
        if _is_function(given):
            # MindSpore's iterators go on to their next epoch when they are looped over again.
            is_iterator = isinstance(self.loader, Iterator)
            one_pass = is_iterator and not defined_in(self.loader, *_MINDSPORE)
            self._calls_each_epoch = one_pass or bool(_required(given))
        self.repeatable = not isinstance(given, Iterator)
        self._engine = engine = _engine_behind(self.loader)
        self.padded = engine is not None and engine.options.last_batch == "pad"
        self.keeps_key_order = engine is not None or defined_in(self.loader, "unisample")
        sampler = self.loader if engine is None else engine.order
        has_epoch = isinstance(sampler, SamplerBase) and not options.set_epoch
        self.first_epoch = sampler.epoch if has_epoch else 0

    @property
    def endless(self) -> bool:
        """Whether it has a MindSpore `repeat()`. Even `take` waits for the end of that."""
        return any(map(_repeats_for_ever, _pipeline_nodes(self.loader)))

    @property
    def length(self) -> int | None:
        """Its `len`, if it has one. A MindSpore dataset's would run a whole pass."""
        try:
            return None if isinstance(self.loader, _Pipeline) else len(self.loader)
        except (TypeError, NotImplementedError, ValueError):
            return None

    @property
    def repeat_hint(self) -> str:
        """The likely reason, if its order turns out to be the same in every epoch."""
        target = self._set_epoch_target()
        advances_itself = self._engine is not None or isinstance(target, SamplerBase)
        if target is not None and not advances_itself and not self._options.set_epoch:
            return "if your loop calls set_epoch, ask for that (set_epoch=True, --set-epoch)"
        if self._options.fresh_iterators and isinstance(self.loader, _Pipeline):
            return "each new iterator of a seeded MindSpore dataset starts at its first epoch"
        return ""

    @property
    def continues(self) -> bool:
        """Whether a pass that is cut short goes on from there, and not with the next epoch."""
        is_iterator = isinstance(self.loader, Iterator)
        return self._iterator is not None or (is_iterator and not self._calls_each_epoch)

    @property
    def unbatched(self) -> bool:
        """Whether it is a torch-shaped loader that hands out its dataset's items."""
        options = ("batch_size", "batch_sampler")
        return all(getattr(self.loader, name, 0) is None for name in options)

    def epoch(self, number: int) -> Iterator[Any]:
        if number and self._calls_each_epoch:
            self._open(number)
        loader, options = self.loader, self._options
        target = self._set_epoch_target() if options.set_epoch else None
        if target is not None:
            target.set_epoch(number)
        if not isinstance(loader, _Pipeline):
            return self._steps(loader, number)
        # MindSpore copies the sampler into an iterator, so set_epoch reaches only a new one.
        if options.fresh_iterators or target is not None or self._calls_each_epoch:
            iterator = self._new_iterator(1)
        else:
            iterator = self._iterator = self._iterator or self._new_iterator(options.epochs)
        names = loader.get_col_names()
        return (Fields(zip(names, row, strict=True)) for row in iterator)

    def _set_epoch_target(self) -> Any:
        """What a training loop would call `set_epoch` on."""
        batches = getattr(self.loader, "batch_sampler", None)
        places = [self.loader, batches, getattr(batches, "sampler", None)]
        for node in (self.loader, *_pipeline_nodes(self.loader)):
            sampler = getattr(node, "sampler", None)
            places += [sampler, getattr(sampler, "sampler", None)]  # inside an IterSampler
        places.append(getattr(self.loader, "dataset", None))
        return next((place for place in places if hasattr(place, "set_epoch")), None)

    def _open(self, epoch: int) -> None:
        loader = self._given
        if _is_function(loader):
            loader = loader(epoch=epoch) if _required(loader) else loader()
            if _is_function(loader):
                raise TypeError(
                    f"{self.name} must return a loader, got the function {show(loader)}"
                )
            check(f"what {self.name} returns", loader, self._options._replace(epochs=1))
            if not epoch:
                self._undo.enter_context(state_kept(loader))
        if isinstance(loader, Loader) and not self._calls_each_epoch:
            loader = self._undo.enter_context(copy.copy(loader))  # with workers of its own
        self.loader: Any = loader

    def _new_iterator(self, epochs: int) -> Any:
        iterator = self.loader.create_tuple_iterator(num_epochs=epochs, output_numpy=True)
        if hasattr(iterator, "stop"):
            self._undo.callback(iterator.stop)
        return iterator

    def _steps(self, loader: Iterable[Any], number: int) -> Iterator[Any]:
        may_be_spent = self._has_yielded and self.continues
        try:
            for step in loader:
                self._has_yielded, may_be_spent = True, False
                yield step
        except RuntimeError as error:  # MindSpore's way to say that it has no more epochs
            if not (may_be_spent and defined_in(loader, *_MINDSPORE) and "epochs" in str(error)):
                raise
        if may_be_spent:
            if not _is_function(self._given):
                raise _spent(self.name, self._options)
            self._calls_each_epoch = True
            yield from self.epoch(number)


def defined_in(value: Any, *packages: str) -> bool:
    """Whether one of the packages defines its class or a base of it, or this generator's code."""
    modules = [base.__module__ for base in type(value).__mro__]
    if inspect.isgenerator(value) and value.gi_frame is not None:
        modules = [value.gi_frame.f_globals.get("__name__", "")]
    return any(f"{module}.".startswith(f"{name}.") for module in modules for name in packages)


def _engine_behind(loader: Any) -> Engine | None:
    """The engine of a Loader, of one of its passes, or of an adapter around one."""
    if nodes := _pipeline_nodes(loader):
        loader = nodes[-1]
    is_ours = defined_in(loader, "unisample.loading", "unisample.adapters")
    return _nearest(loader, Engine) if is_ours else None


def _nearest(root: Any, base: type) -> Any:
    """`root` if it is an instance of `base`, or else the first one that it holds, or None."""
    held = (value for level in reachable(root) for value in level)
    return next((value for value in held if issubclass(type(value), base)), None)


def _pipeline_nodes(loader: Any) -> list[Any]:
    """The datasets of a MindSpore pipeline, with its sources last. Empty for other loaders."""
    if isinstance(loader, Iterator) and defined_in(loader, "mindspore"):
        loader = _nearest(loader, _Pipeline)
    if not (isinstance(loader, _Pipeline) and defined_in(loader, *_MINDSPORE)):
        return []
    nodes: list[Any] = [loader]
    for node in nodes:
        nodes += node.children
    return nodes


def _spent(name: str, options: ReadOptions) -> ValueError:
    return ValueError(
        f"{name} is a one-shot iterator, which cannot give {options.epochs} epochs; give the "
        "loader itself or a function that makes a new iterator, or set epochs to 1"
    )


def _repeats_for_ever(node: Any) -> bool:
    if defined_in(node, "mindspore"):  # its get_repeat_count would build the whole pipeline
        repeat = sys.modules["mindspore.dataset.engine.datasets"].RepeatDataset
        return isinstance(node, repeat) and node.count == -1
    return bool(node.get_repeat_count() == -1)


def _is_function(given: Any) -> bool:
    return callable(given) and not is_iterable(given)


def _required(function: Any) -> list[str]:
    return [
        name
        for name, given in inspect.signature(function).parameters.items()
        if given.default is given.empty
        and given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD)
    ]
