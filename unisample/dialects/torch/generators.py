"""`Generator`, and the default generator that objects with none draw from."""

import secrets
from contextlib import suppress
from typing import Any, Self, cast

import numpy as np

from unisample.arguments import integer, show
from unisample.backends import adapter, to_numpy
from unisample.dialects.rng.torch_draws import Draws, Twister
from unisample.dialects.seeds import Restore, savers
from unisample.dialects.torch.metaclass import TorchShaped
from unisample.dialects.torch_backend import TorchFramework, loaded_torch
from unisample.generators import own_globals
from unisample.trees import Array

_FIRST_SEED = 67280421310721  # of a new torch.Generator


def torch_seed(seed: Any) -> int:
    """A seed as torch reads it: floats are cut, and negative numbers wrap around."""
    whole = int(seed) if isinstance(seed, float | np.floating | bool) else seed
    return integer("seed", whole, -(2**63), 2**64 - 1) % 2**64


class Generator(metaclass=TorchShaped):
    """The stream of a CPU `torch.Generator`. With torch as the backend, it makes a real one.

    >>> Generator().manual_seed(7).initial_seed()
    7
    """

    _backend = "torch"
    device = "cpu"

    def __new__(cls, device: Any = "cpu", *args: Any, **options: Any) -> Any:
        torch = loaded_torch(cls._backend)
        if torch is not None and cls is Generator:  # so that unported calls can take it too
            return torch.new_generator(device)
        return super().__new__(cls)

    def __init__(self, device: Any = "cpu") -> None:
        if str(device).lower().partition(":")[0] != "cpu":
            raise ValueError(
                f"device must be 'cpu', where orders are drawn, got {show(device)}; leave it out"
            )
        self._draws, self._seeded = Twister(_FIRST_SEED), False

    def manual_seed(self, seed: int) -> Self:
        self._draws.restart(torch_seed(seed))
        self._seeded = True
        return self

    def initial_seed(self) -> int:
        return self._draws.seed

    def seed(self) -> int:
        """Start again from the system's entropy, and return the new seed."""
        self._draws.restart(secrets.randbits(64))
        self._seeded = False
        return self._draws.seed

    def get_state(self) -> Array:
        """A NumPy array with the bytes of torch's state."""
        return self._draws.get_state()

    def set_state(self, new_state: Any) -> Self:
        """Go on from a state of this class or of `torch.Generator`."""
        self._draws.set_state(np.asarray(to_numpy(new_state)))
        self._seeded = True
        return self

    def save_draws(self) -> Restore:
        """What puts it back as it is now. `set_state` would count as seeding it."""
        state, attributes = self._draws.get_state(), dict(vars(self))

        def restore() -> None:
            self._draws.set_state(state)
            vars(self).update(attributes)

        return restore

    def __reduce__(self) -> tuple[Any, ...]:
        return _blank, (type(self),), vars(self) | {"_draws": self.get_state()}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes, _draws=Twister(0))
        self._draws.set_state(attributes["_draws"])


def _blank(kind: type[Generator]) -> Generator:
    return object.__new__(kind)


class _Default(Generator):
    """The `on_` modules' generator. Each process has its own, so it is pickled by name.

    In a program that is only partly ported, it may stand for torch's global one.
    """

    def __init__(self) -> None:
        super().__init__()
        super().seed()
        self._shared = False

    def share_with_torch(self, wanted: bool) -> None:
        self._shared = wanted and loaded_torch() is not None

    def torchs(self) -> Any:
        """torch's global generator where that is to be drawn from, and else None."""
        if (torch := loaded_torch()) is None:
            return None
        # torch's own workers, and calls such as Lightning's seed_everything, seed only torch's.
        worker = torch.worker_info()
        in_torchs_worker = worker is not None and worker.seed != self._draws.seed
        if self._shared or in_torchs_worker or (not self._seeded and torch.was_seeded()):
            return torch.global_generator()
        return None

    def manual_seed(self, seed: int) -> Self:
        super().manual_seed(seed)
        if (theirs := self.torchs()) is not None:
            theirs.manual_seed(self._draws.seed)
        return self

    def initial_seed(self) -> int:
        theirs = self.torchs()
        return super().initial_seed() if theirs is None else int(theirs.initial_seed())

    def seed(self) -> int:
        theirs = self.torchs()
        return super().seed() if theirs is None else int(theirs.seed())

    def get_state(self) -> Array:
        theirs = self.torchs()
        return super().get_state() if theirs is None else np.asarray(theirs.get_state())

    def set_state(self, new_state: Any) -> Self:
        if (theirs := self.torchs()) is None:
            return super().set_state(new_state)
        theirs.set_state(adapter("torch").from_numpy(np.array(to_numpy(new_state))))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return default_of, ("numpy",)


class _Global(Generator):
    """Stands for torch's global generator, which cannot be named without importing torch."""

    def __init__(self) -> None:
        pass

    def manual_seed(self, seed: int) -> Self:
        _OWN.manual_seed(seed)
        self._target().manual_seed(torch_seed(seed))
        return self

    def initial_seed(self) -> int:
        return self._target().initial_seed()

    def seed(self) -> int:
        return self._target().seed()

    def get_state(self) -> Array:
        return self._target().get_state()

    def set_state(self, new_state: Any) -> Self:
        self._target().set_state(new_state)
        return self

    def save_draws(self) -> Restore:
        return lambda: None  # what it stands for is among the global seeds

    def __reduce__(self) -> tuple[Any, ...]:
        return default_of, ("torch",)

    @staticmethod
    def _target() -> Generator:
        with suppress(ImportError):  # a loader's backend= needs no torch
            return adapter("torch").global_generator()  # type: ignore[no-any-return]
        return _OWN


_OWN, _GLOBAL = _Default(), _Global()
savers.append(_OWN.save_draws)
own_globals["torch dialect"] = _OWN


def default_of(backend: Any) -> Generator:
    return _GLOBAL if backend == "torch" else _OWN


def share_with_torch(wanted: bool) -> None:
    """Say whether the `on_` modules draw from torch's global generator, if torch is loaded."""
    _OWN.share_with_torch(wanted)


def resume_sharing(was_shared: bool) -> None:
    """Draw from where a saved run drew, however this one was seeded."""
    _OWN.share_with_torch(was_shared)
    _OWN._seeded |= not was_shared  # its saved state comes next


def is_shared_with_torch() -> bool:
    return _OWN.torchs() is not None


def resolved(generator: Any, backend: Any) -> Any:
    """The generator that is really drawn from: for None, the backend's default one."""
    if generator is None:
        generator = default_of(backend)
    if generator is _OWN:
        return _OWN.torchs() or _OWN
    if generator is not _GLOBAL:
        return generator
    torch = loaded_torch()
    return _OWN if torch is None else torch.global_generator()


def draws_of(generator: Any, backend: Any) -> Draws:
    """The stream of a generator, ours or torch's, or for None the backend's default one."""
    generator = resolved(generator, backend)
    if (own := getattr(generator, "_draws", None)) is not None:
        return own  # type: ignore[no-any-return]
    if not isinstance(generator, Generator):
        raise TypeError(
            f"generator must be a Generator or None, got {show(generator)}; for a seed, pass "
            "Generator().manual_seed(seed)"
        )
    return cast(TorchFramework, adapter("torch")).draws_of(generator)


def never_seeded(generator: Any) -> bool:
    """Whether this is a default generator that still runs on the entropy it started with."""
    torch, generator = loaded_torch(), resolved(generator, None)
    if torch is not None and generator is torch.global_generator():
        ours = _OWN._seeded and _OWN._draws.seed == generator.initial_seed()
        return not (ours or torch.was_seeded())
    return generator is _OWN and not _OWN._seeded
