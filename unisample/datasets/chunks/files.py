"""A reader's files in a checkpoint: few bytes each, yet enough to name one that has changed."""

from collections.abc import Mapping
from typing import Any

from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.state import Identity, sampler_of, with_sampler

_DIGITS = 8
_NAMES_LIMIT = 1000  # characters
_BEGUN = "begun_by"
_BY_TIME = (
    " (past UNISAMPLE_HASH_LIMIT, a new modification time counts as a change, and so does a limit "
    "on the other side of the files' size)"
)


def identity(readers: list[Any]) -> Identity:
    """A short hash per file, the files' names while those are few, and the readers' seals."""
    marks = _marks(readers)
    if not marks:
        return {}
    names = "\n".join(marks)
    sealed = [reader.seals() for reader in readers if hasattr(reader, "seals")]
    return {
        "files": "".join(marks.values()),
        "names": names if len(names) <= _NAMES_LIMIT else "",
        "place": _short(" ".join(place for place, _ in sealed)),
        "seals": "".join(_short(seal) for _, seals in sealed for seal in seals),
    }


def accepted(state: Mapping[str, Any], readers: list[Any]) -> Mapping[str, Any]:
    """A state as these readers would have saved it. One saved over other files is refused."""
    saved, own = sampler_of(state), identity(readers)
    if not own or not isinstance(saved.get("files"), str):
        return state
    marks = _marks(readers, is_old="place" not in saved)
    if saved["files"] != "".join(marks.values()):
        raise _differ(_fault(saved, marks))
    if saved.get("place") == own["place"] and saved.get("seals") != own["seals"]:
        then, now = _split(saved.get("seals")), _split(own["seals"])
        if not len(marks) == len(then) == len(now):  # only some of the readers have seals
            raise _differ(f"one has changed{_BY_TIME}")
        changed = next(n for n, one, other in zip(marks, then, now, strict=True) if one != other)
        raise _differ(f"{changed} has changed{_BY_TIME}")
    saved.pop(_BEGUN, None)
    return with_sampler(state, saved | own)


def adopt(state: Mapping[str, Any], reader: Any) -> None:
    """A run that 0.1.0 began keeps its rows, also where a reader now gives others by default."""
    saved = sampler_of(state)
    if hasattr(reader, "follow_first_release") and ("place" not in saved or _BEGUN in saved):
        reader.follow_first_release()


def origin(reader: Any) -> Identity:
    """What tells `adopt` of that in the run's later states."""
    return {_BEGUN: "0.1.0"} if getattr(reader, "as_first_release", False) else {}


def _fault(saved: Identity, marks: dict[str, str]) -> str:
    then = _split(saved["files"])
    known, present = set(then), set(marks.values())
    if changed := [name for name, mark in marks.items() if mark not in known]:
        fault = f"{changed[0]} has changed or is new"
        fault += f", and {len(changed) - 1} more" if changed[1:] else ""
    elif gone := [number for number, mark in enumerate(then) if mark not in present]:
        listed, now = saved.get("names"), list(marks)
        names = listed[:_NAMES_LIMIT].split("\n") if isinstance(listed, str) else []
        place = f"the file after {now[: gone[0]][-1]}" if gone[0] else f"the file before {now[0]}"
        fault = f"{names[gone[0]] if len(names) == len(then) else place} is missing"
    else:
        fault = "they come in another order"
    return fault


def _differ(fault: str) -> ValueError:
    return ValueError(
        f"the files differ from those of the checkpoint: {fault}. Restore them, or start the "
        "epoch afresh with set_epoch"
    )


def _marks(readers: list[Any], is_old: bool = False) -> dict[str, str]:
    prints: dict[str, str] = {}
    for number, reader in enumerate(readers):
        own: Any = getattr(reader, "fingerprints", dict)
        found = getattr(reader, "first_release_fingerprints", own)() if is_old else own()
        prints |= {f"{n} of reader {number}" if number else n: mark for n, mark in found.items()}
    return {name: _short(f"{name}:{value}") for name, value in prints.items()}


def _short(text: str) -> str:
    return f"{derive_key(text):016x}"[:_DIGITS]


def _split(joined: object) -> list[str]:
    text = str(joined)
    return [text[at : at + _DIGITS] for at in range(0, len(text), _DIGITS)]
