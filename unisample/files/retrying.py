"""Trying again after a failure that may pass. One that lasts is raised as it came."""

import asyncio
import os
import random
import time
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

_VARIABLE = "UNISAMPLE_RETRIES"
_RETRIES = 6
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 60.0  # seconds
_PASSING_STATUSES = frozenset({408, 429, 500, 502, 503, 504})
# By name, as each client has classes of its own, and none of them need be installed.
_PASSING = frozenset(
    {"ConnectionError", "TimeoutError", "IncompleteRead"}  # Python's; also requests' and botocore's
    | {"ClientConnectionError", "ClientPayloadError"}  # aiohttp
    | {"HTTPClientError", "IncompleteReadError"}  # botocore
    | {"Timeout", "ChunkedEncodingError"}  # requests
    | {"TimeoutException", "NetworkError", "RemoteProtocolError"}  # httpx
)
_LASTING = frozenset({"SSLCertVerificationError", "CertificateError", "ServerFingerprintMismatch"})
_NOTE = "unisample could not fetch "
_JITTER = random.SystemRandom()  # ranks must not come back in step, whatever their seeds


def retrying(attempt: Callable[[], T], name: str) -> T:
    """What `attempt` gives, once it does. `name` is the file or folder that it asks for."""
    backoff = _Backoff(name)
    while True:
        try:
            return attempt()
        except Exception as error:
            time.sleep(backoff.pause_after(error))


async def retrying_async(attempt: Callable[[], Awaitable[T]], name: str) -> T:
    backoff = _Backoff(name)
    while True:
        try:
            return await attempt()
        except Exception as error:
            await asyncio.sleep(backoff.pause_after(error))


def is_storage_failure(error: BaseException) -> bool:
    """Whether remote storage failed to give a file's bytes. That says nothing about the bytes."""
    return any(note.startswith(_NOTE) for note in getattr(error, "__notes__", ()))


def is_environments_fault(error: BaseException) -> bool:
    """Whether it is the network's or the operating system's, and may not happen elsewhere."""
    from_system = any(isinstance(one, OSError) and one.errno for one in causes_of(error))
    return from_system or _may_pass(error)


class _Backoff:
    def __init__(self, name: str) -> None:
        self._name, self._failures = name, 0
        given = os.environ.get(_VARIABLE) or str(_RETRIES)
        if not given.isdecimal():
            raise ValueError(f"{_VARIABLE} must be a whole number, 0 or more, got {given!r}")
        self._retries = int(given)

    def pause_after(self, error: Exception) -> float:
        """Seconds to wait before the next attempt. If there is to be none, `error` is raised."""
        self._failures += 1
        passing = _may_pass(error)
        if passing and self._failures <= self._retries:
            pause = _FIRST_PAUSE * 2 ** min(self._failures - 1, 16) * _JITTER.uniform(0.5, 1)
            asked = str((getattr(error, "headers", None) or {}).get("Retry-After", ""))
            return float(min(max(pause, int(asked) if asked.isdecimal() else 0), _LONGEST_PAUSE))
        if not isinstance(error, ValueError) and not is_storage_failure(error):
            more = f" in {self._failures} attempts; set {_VARIABLE} for more"
            error.add_note(_NOTE + self._name + more * passing)
        raise error


def _may_pass(error: BaseException) -> bool:
    if is_storage_failure(error):  # it has had its retries
        return False
    causes = list(causes_of(error))
    kinds = {kind.__name__ for cause in causes for kind in type(cause).__mro__}
    if kinds & _LASTING:
        return False
    return bool(kinds & _PASSING) or any(_status(cause) in _PASSING_STATUSES for cause in causes)


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """File systems turn their clients' errors into OSErrors."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        error = error.__cause__


def _status(error: BaseException) -> object:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    # requests and httpx; aiohttp; gcsfs
    places = (response, "status_code"), (error, "status"), (error, "code")
    return next((getattr(owner, name) for owner, name in places if hasattr(owner, name)), None)
