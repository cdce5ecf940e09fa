"""Acting on a module in a worker: now if it is loaded, and else once the dataset imports it."""

import sys
from collections.abc import Callable

import wrapt

_waiting: dict[str, dict[str, Callable[[], None]]] = {}


def on_import(module: str, purpose: str, action: Callable[[], None], *, now: bool = True) -> None:
    """Run `action` once `module` is loaded; if it is already, only for `now`.

    It replaces an action that waits for the same purpose.
    """
    if sys.modules.get(module):
        if now:
            action()
        return
    if module not in _waiting:
        _waiting[module] = {}
        wrapt.register_post_import_hook(lambda _: _run_waiting(module), module)
    _waiting[module][purpose] = action


def cancel(purpose: str) -> None:
    for actions in _waiting.values():
        actions.pop(purpose, None)


def _run_waiting(module: str) -> None:
    for action in _waiting.pop(module, {}).values():
        action()
