"""A reader's files in a checkpoint: few bytes each, yet enough to name one that has changed."""

from collections.abc import Mapping
from typing import Any

from unisample.order.keys import derive_key
from unisample.samplers.checkpoint.state import Identity

_DIGITS = 8
_NAMES_LIMIT = 1000  # characters


def identity(readers: list[Any]) -> Identity:
    """A short hash per file, and the files' names while those are few."""
    marks = _marks(readers)
    if not marks:
        return {}
    names = "\n".join(marks)
    return {"files": "".join(marks.values()), "names": names if len(names) <= _NAMES_LIMIT else ""}


def compare(state: Any, readers: list[Any]) -> None:
    """Refuse a state that was saved over other files. Other faults are found later."""
    saved = state.get("sampler") if isinstance(state, Mapping) else None
    marks = _marks(readers)
    if not (marks and isinstance(saved, Mapping) and isinstance(saved.get("files"), str)):
        return
    then = [saved["files"][at : at + _DIGITS] for at in range(0, len(saved["files"]), _DIGITS)]
    known, present = set(then), set(marks.values())
    if changed := [name for name, mark in marks.items() if mark not in known]:
        fault = f"{changed[0]} has changed or is new"
        fault += f", and {len(changed) - 1} more" if changed[1:] else ""
    elif gone := [number for number, mark in enumerate(then) if mark not in present]:
        names, now = saved.get("names"), list(marks)
        names = names[:_NAMES_LIMIT].split("\n") if isinstance(names, str) else []
        place = f"the file after {now[: gone[0]][-1]}" if gone[0] else f"the file before {now[0]}"
        fault = f"{names[gone[0]] if len(names) == len(then) else place} is missing"
    else:
        return
    raise ValueError(
        f"the files differ from those of the checkpoint: {fault}. Restore them, or start the "
        "epoch afresh with set_epoch"
    )


def _marks(readers: list[Any]) -> dict[str, str]:
    prints = {
        f"{name} of reader {number}" if number else name: value
        for number, reader in enumerate(readers)
        if hasattr(reader, "fingerprints")
        for name, value in reader.fingerprints().items()
    }
    return {
        name: f"{derive_key(f'{name}:{value}'):016x}"[:_DIGITS] for name, value in prints.items()
    }
