"""A reader's files in a checkpoint: few bytes each, yet enough to name one that has changed."""

from collections.abc import Mapping
from typing import Any

from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.state import Identity, sampler_of, with_sampler

_DIGITS = 8
_NAMES_LIMIT = 1000  # characters


def identity(reader: Any) -> Identity:
    """A short hash per file, the files' names while those are few, and the reader's seals."""
    marks = _marks(reader.fingerprints()) if hasattr(reader, "fingerprints") else {}
    if not marks:
        return {}
    names = "\n".join(marks)
    place, seals = reader.seals() if hasattr(reader, "seals") else ("", [])
    return {
        "files": "".join(marks.values()),
        "names": names if len(names) <= _NAMES_LIMIT else "",
        "place": _short(place),
        "seals": "".join(map(_short, seals)),
    }


def accepted(state: Mapping[str, Any], reader: Any) -> Mapping[str, Any]:
    """A state as this reader would have saved it. One saved over other files is refused."""
    saved, own = sampler_of(state), identity(reader)
    if not own or not isinstance(saved.get("files"), str):
        return state
    is_old = "place" not in saved and hasattr(reader, "first_release_fingerprints")
    marks = _marks(reader.first_release_fingerprints() if is_old else reader.fingerprints())
    if saved["files"] != "".join(marks.values()):
        raise _differ(_fault(saved, marks))
    if saved.get("place") == own["place"] and saved.get("seals") != own["seals"]:
        seals = zip(marks, _split(saved.get("seals")), _split(own["seals"]), strict=False)
        changed = next((name for name, then, now in seals if then != now), "one")
        raise _differ(f"{changed} has changed")
    return with_sampler(state, saved | own)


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


def _marks(prints: Mapping[str, str]) -> dict[str, str]:
    return {name: _short(f"{name}:{value}") for name, value in prints.items()}


def _short(text: str) -> str:
    return f"{derive_key(text):016x}"[:_DIGITS]


def _split(joined: object) -> list[str]:
    text = str(joined)
    return [text[at : at + _DIGITS] for at in range(0, len(text), _DIGITS)]
