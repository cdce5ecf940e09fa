"""The checkpoint format. docs/checkpoints.md describes it for users."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import msgspec

from unisample.arguments import INT64_MAX, MAX_RANKS, show
from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.progress import FINISHED, START, Point, Progress, Round, Uneven

VERSION = 1
_MAX_ROUNDS = 4096
_MAX_FIELDS = 1024

Identity = dict[str, int | str | bool]
Count = Annotated[int, msgspec.Meta(ge=0, le=INT64_MAX)]
SavedIdentity = Annotated[Identity, msgspec.Meta(max_length=_MAX_FIELDS)]


class Sealed(msgspec.Struct):
    """The fields that `seal` adds."""

    format: str
    version: Annotated[int, msgspec.Meta(ge=1)]
    checksum: str


S = TypeVar("S", bound=Sealed)


class _Round(msgspec.Struct):
    offset: Count
    num_replicas: Annotated[int, msgspec.Meta(ge=1, le=MAX_RANKS)]
    uneven: Uneven
    taken: Count


class _State(Sealed, omit_defaults=True):
    sampler: SavedIdentity
    loader: SavedIdentity
    epoch: Count
    group: Count
    position: Count
    rounds: Annotated[list[_Round], msgspec.Meta(max_length=_MAX_ROUNDS)]
    just_finished: bool
    stream: str = ""


def encode(point: Point, sampler: Identity, loader: Identity) -> dict[str, Any]:
    """The state of a sampler or a loader, as plain JSON types."""
    onward = point.onward()
    fields = {
        "sampler": portable(sampler),
        "loader": portable(loader),
        "epoch": onward.epoch,
        "group": onward.progress.group,
        "position": onward.progress.position,
        "rounds": [done._asdict() for done in onward.progress.rounds],
        "just_finished": point.progress.finished,
    }
    if mark := onward.progress.mark:
        fields["stream"] = mark
    return seal("unisample", fields)


def decode(state: object, sampler: Identity, loader: Identity) -> Point:
    """The saved point, if the state is whole and belongs to this sampler and loader."""
    saved = parse("unisample", state, _State, "state_dict")
    compare("sampler", saved.sampler, portable(sampler))
    shared = {name: value for name, value in portable(loader).items() if name in saved.loader}
    compare("loader", {name: saved.loader[name] for name in shared}, shared)
    rounds = tuple(Round(*msgspec.structs.astuple(done)) for done in saved.rounds)
    point = Point(saved.epoch, Progress(saved.position, rounds, saved.group, mark=saved.stream))
    if sum(done.num_replicas for done in rounds) > MAX_RANKS:
        raise ValueError(f"state is damaged: its rounds must have at most {MAX_RANKS} ranks in all")
    if not saved.just_finished:
        return point
    if point.progress != START or not saved.epoch:
        raise unreachable(point)
    return Point(saved.epoch - 1, FINISHED)


def sampler_of(state: object) -> Identity:
    """The identity of the sampler that saved a state."""
    return parse("unisample", state, _State, "state_dict").sampler


def with_sampler(state: object, sampler: Identity) -> dict[str, Any]:
    """A state with another spelling of its sampler's identity."""
    fields = msgspec.to_builtins(parse("unisample", state, _State, "state_dict"))
    del fields["checksum"]
    fields["sampler"] = sampler
    return {**fields, "checksum": _checksum(fields)}


def unreachable(point: Point) -> ValueError:
    position, rounds, group, *_ = point.progress
    return ValueError(
        f"state is damaged: no run over this data stops at epoch {point.epoch}, position "
        f"{position}, group {group} with the rounds {show(rounds)}. To choose an epoch, call "
        "set_epoch"
    )


def seal(form: str, fields: dict[str, Any]) -> dict[str, Any]:
    """Add the format's name, its version and a checksum."""
    state = {"format": form, "version": VERSION, **fields}
    return state | {"checksum": _checksum(state)}


def parse(form: str, state: object, schema: type[S], writer: str) -> S:
    """Read what `seal` wrote, or say why not."""
    if not isinstance(state, Mapping):
        raise TypeError(f"state must be the dict that {writer}() returned, got {show(state)}")
    if not isinstance(state.get("format"), str) or state["format"] != form:
        raise ValueError(
            f"state is not from unisample's {writer}(), or is damaged: its format must be "
            f"{form!r}, got {show(state.get('format'))} among the keys {show(list(state))}"
        )
    version = state.get("version")
    if type(version) is int and version > VERSION:
        raise ValueError(
            f"state has format version {show(version)}, newer than the {VERSION} that this "
            "unisample reads; upgrade unisample"
        )
    try:
        saved = msgspec.convert(state, schema)
        fields = msgspec.to_builtins(saved)
        intact = fields.pop("checksum") == _checksum(fields)
    except (msgspec.ValidationError, ValueError) as error:  # or a value that cannot be written
        raise ValueError(f"state is damaged: {error!s:.300}") from None
    if not intact:
        raise ValueError(
            f"state is damaged or was edited: its checksum does not match its version, sampler, "
            f"epoch and position in {fields!s:.1000}. To choose an epoch, call set_epoch"
        )
    return saved


def compare(what: str, saved: Identity, own: Identity) -> None:
    """Refuse a state that another sampler or loader wrote, naming what differs."""
    names = ["kind"] if saved.get("kind") != own.get("kind") else sorted(saved.keys() | own.keys())
    differences = [
        f"{name:.80} is {saved.get(name)!r:.300} in the state and {own.get(name)!r:.300} here"
        for name in names
        if saved.get(name) != own.get(name)
    ]
    if differences:
        raise ValueError(
            f"state belongs to another {what}: {'; '.join(differences[:12])}. "
            "Build it with the arguments of the run that saved the state"
            + ", and on the same files and rows, which split stands for"
            * (what == "loader")
        )


def portable(identity: Identity) -> Identity:
    return {name: _portable_value(value) for name, value in identity.items()}


def _portable_value(value: int | str | bool) -> int | str | bool:
    """Many JSON readers round numbers past 2**53, so such a seed is written as text."""
    if isinstance(value, bool) or not isinstance(value, int):
        return value
    return str(value) if value > 2**53 else int(value)


def _checksum(fields: dict[str, Any]) -> str:
    return f"{derive_key(json.dumps(fields, sort_keys=True)):016x}"
