"""Getting epochs out of whatever was given as a loader."""

import copy
import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any, NamedTuple

from unisample.arguments import flag, integer, is_iterable, is_one_shot, show
from unisample.comparing import isolation
from unisample.comparing.values import Fields
from unisample.loading.loader import Loader
from unisample.samplers.epochs import SamplerBase


class Request(NamedTuple):
    """How to read one side."""

    epochs: int
    steps: int | None
    set_epoch: bool
    fresh_iterators: bool
    by_position: bool | None = None
    """For `Layout`."""
    until: tuple[int, int] | None = None
    """An epoch and a row in it: read only so far, and keep that row."""

    @classmethod
    def checked(cls, epochs: Any, steps: Any, set_epoch: Any, fresh_iterators: Any) -> "Request":
        return cls(
            integer("epochs", epochs, 1, 10_000),
            None if steps is None else integer("steps", steps, 1),
            flag("set_epoch", set_epoch),
            flag("fresh_iterators", fresh_iterators),
        )


def check(name: str, given: Any, request: Request) -> None:
    """Refuse what is no loader, before anything is read."""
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
    elif is_one_shot(given) and request.epochs > 1 and request.steps is None:
        raise _spent(name, request)


class Source:
    """One side's passes. `undo` ends its workers and puts it back where it stood."""

    def __init__(self, name: str, given: Any, request: Request, undo: ExitStack) -> None:
        check(name, given, request)
        self.name, self._given, self._request, self._undo = name, given, request, undo
        self._remade = self._gave = False
        self._iterator: Any = None
        isolation.hold(given, undo)
        self._open(0)
        if _is_function(given):
            self._remade = bool(_required(given)) or (
                isinstance(self.loader, Iterator) and not _is_mindspore(self.loader)
            )
        self.repeatable = not isinstance(given, Iterator)
        held = isolation.parts(self.loader)
        ours = _passed_on(self.loader, held)
        self.padded = ours is not None and ours.last_batch == "pad"
        self.keeps_keys = ours is not None or type(self.loader).__module__.startswith("unisample.")
        # Even under `take`, which waits for the end of what it takes from.
        self.endless = any(map(_repeats_for_ever, held))
        own = ours or (self.loader if isinstance(self.loader, SamplerBase) else None)
        self.first_epoch = 0 if own is None or request.set_epoch else own.epoch

    @property
    def continues(self) -> bool:
        """Whether a pass that is cut short goes on from there, and not with the next epoch."""
        return self._iterator is not None or (
            isinstance(self.loader, Iterator) and not self._remade
        )

    @property
    def unbatched(self) -> bool:
        """Whether it is a torch-shaped loader that hands out its dataset's items."""
        return all(
            getattr(self.loader, name, 0) is None for name in ("batch_size", "batch_sampler")
        )

    def epoch(self, number: int) -> Iterator[Any]:
        if number and self._remade:
            self._open(number)
        loader, request = self.loader, self._request
        target = self.epoch_setter() if request.set_epoch else None
        if target is not None:
            target.set_epoch(number)
        if not hasattr(loader, "create_tuple_iterator"):
            return self._steps(loader, number)
        # MindSpore copies the sampler into an iterator, so set_epoch reaches only a new one.
        if request.fresh_iterators or target is not None or self._remade:
            iterator = self._pipeline(1)
        else:
            iterator = self._iterator = self._iterator or self._pipeline(request.epochs)
        names = loader.get_col_names()
        return (Fields(zip(names, row, strict=True)) for row in iterator)

    def epoch_setter(self) -> Any:
        """What a training loop would call `set_epoch` on."""
        batches = getattr(self.loader, "batch_sampler", None)
        places = [self.loader, batches, getattr(batches, "sampler", None)]
        node = self.loader
        while node is not None:  # a MindSpore pipeline has its sampler at its far end
            sampler = getattr(node, "sampler", None)
            places += [sampler, getattr(sampler, "sampler", None)]  # inside an IterSampler
            children = getattr(node, "children", None)
            node = children[0] if isinstance(children, list) and children else None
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
            check(f"what {self.name} returns", loader, self._request._replace(epochs=1))
            if not epoch:
                isolation.hold(loader, self._undo)
        if isinstance(loader, Loader) and not self._remade:
            loader = self._undo.enter_context(copy.copy(loader))  # with workers of its own
        self.loader: Any = loader

    def _pipeline(self, epochs: int) -> Any:
        iterator = self.loader.create_tuple_iterator(num_epochs=epochs, output_numpy=True)
        if hasattr(iterator, "stop"):
            self._undo.callback(iterator.stop)
        return iterator

    def _steps(self, loader: Iterable[Any], number: int) -> Iterator[Any]:
        again, empty = self._gave and isinstance(loader, Iterator) and not self._remade, True
        try:
            for step in loader:
                self._gave, empty = True, False
                yield step
        except RuntimeError as error:  # MindSpore's way to say that it has no more epochs
            if not (again and empty and "epochs" in str(error)):
                raise
        if again and empty:
            if not _is_function(self._given):
                raise _spent(self.name, self._request)
            self._remade = True
            yield from self.epoch(number)


def _passed_on(loader: Any, held: list[Any]) -> Loader | None:
    """The Loader whose steps these are, unless a class of the user's may have reshaped them."""
    if inspect.isgenerator(loader):
        held = [inspect.getgeneratorlocals(loader).get("self")]
    elif not isinstance(loader, Loader) and not type(loader).__module__.startswith(
        ("unisample.", "mindspore.")
    ):
        return None
    return next((part for part in held if isinstance(part, Loader)), None)


def _spent(name: str, request: Request) -> ValueError:
    return ValueError(
        f"{name} is a one-shot iterator, which cannot give {request.epochs} epochs; give the "
        "loader itself or a function that makes a new iterator, or set epochs to 1"
    )


def _repeats_for_ever(node: Any) -> bool:
    """MindSpore's `repeat()`, or the dialect's."""
    counts = {"RepeatDataset": "count", "Repeat": "repeat_count"}
    name = counts.get(type(node).__name__) if _is_mindspore(node) else None
    return name is not None and getattr(node, name) == -1


def _is_function(given: Any) -> bool:
    return callable(given) and not is_iterable(given)


def _required(function: Any) -> list[str]:
    return [
        name
        for name, given in inspect.signature(function).parameters.items()
        if given.default is given.empty
        and given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD)
    ]


def _is_mindspore(given: Any) -> bool:
    return any("mindspore" in base.__module__ for base in type(given).__mro__)
