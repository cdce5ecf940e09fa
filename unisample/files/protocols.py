"""Requests over HTTP and S3, on fsspec's connections and with its options.

An answer says which version of a file it is from. fsspec drops that, so every read through it
needs a second request to see that the file has not changed.
"""

from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, NamedTuple, TypeVar

from unisample.files.paths import File

T = TypeVar("T")

_CONNECT_SECONDS, _SILENT_SECONDS = 30, 60
_NO_HEAD = (400, 401, 403, 405, 501)  # a signed URL is good for GET only
_PARTIAL, _NOT_FOUND, _NO_SUCH_RANGE = 206, 404, 416


class Answer(NamedTuple):
    details: dict[str, Any]
    """About the whole file, as fsspec's `info` gives them."""
    is_range: bool
    read: Callable[[int], Awaitable[bytes]]
    """At most so many bytes, and none only at the end."""
    close: Callable[[], object]


def has_answers(file: File) -> bool:
    return file.is_http or "s3a" in file.system.protocol


def run(file: File, work: Callable[..., Coroutine[Any, Any, T]], *arguments: Any) -> T:
    """On the thread that has the file system's connections."""
    from fsspec.asyn import sync  # imported here, as it is slow to import

    async def outcome() -> tuple[Any, Exception | None]:  # `sync` would change a timeout's type
        try:
            return await work(*arguments), None
        except Exception as error:
            return None, error

    result: T
    result, error = sync(file.system.loop, outcome)
    if error is not None:
        raise error
    return result


def details_of(file: File) -> Mapping[str, Any]:
    """What its storage says about a file now."""
    if file.is_http:
        return run(file, _http_details, file)
    file.system.invalidate_cache(file.path)
    return dict(file.system.info(file.path))


async def get(file: File, start: int, stop: int | None) -> Answer:
    """Ask for a range, or with no `stop` for the rest. A server may send the whole instead."""
    wanted = {"Range": f"bytes={start}-{'' if stop is None else stop - 1}"} if start or stop else {}
    return await (_http(file, "GET", wanted) if file.is_http else _s3(file, wanted))


async def _http_details(file: File) -> dict[str, Any]:
    from aiohttp import ClientResponseError

    try:
        answer = await _http(file, "HEAD", {})
    except ClientResponseError as error:
        if error.status not in _NO_HEAD:
            raise
        answer = await get(file, 0, 1)
    answer.close()
    return answer.details


async def _http(file: File, method: str, wanted: dict[str, str]) -> Answer:
    import aiohttp

    system = file.system
    options = {"allow_redirects": True, "auto_decompress": file.codec is None} | system.kwargs
    options["headers"] = {**options.get("headers", {}), "Accept-Encoding": "identity", **wanted}
    if "timeout" not in system.client_kwargs:  # aiohttp's default ends any request at 5 minutes
        patient = aiohttp.ClientTimeout(sock_connect=_CONNECT_SECONDS, sock_read=_SILENT_SECONDS)
        options.setdefault("timeout", patient)
    session = await system.set_session()
    try:
        response = await session.request(method, _url(file), **options)
    except aiohttp.ClientError as error:
        raise _without_secrets(error, file) from error.__cause__
    status, headers = response.status, response.headers
    if not response.ok and status != _NO_SUCH_RANGE:
        response.release()
        if status == _NOT_FOUND:
            raise FileNotFoundError(f"no file at {file.plain_path}")
        refusal = aiohttp.ClientResponseError(
            response.request_info, (), status=status, message=response.reason, headers=headers
        )
        raise _without_secrets(refusal, file)
    size = response.content_length
    if is_range := status in (_PARTIAL, _NO_SUCH_RANGE):
        size = _total(headers.get("Content-Range", ""))
    if options["auto_decompress"] and headers.get("Content-Encoding", "identity") != "identity":
        size = None  # that of the packed bytes, which are not what is read
    read = aiohttp.EMPTY_PAYLOAD.read if status == _NO_SUCH_RANGE else response.content.read
    return Answer({**headers, "size": size}, is_range, read, response.release)


def _url(file: File) -> Any:
    """A query goes out as it was given: a signature covers its very spelling."""
    url, query = file.system.encode_url(file.path), file.path.partition("?")[2]
    if not query or not query.isascii() or " " in query:
        return url
    return type(url)(f"{url.with_query(None).with_fragment(None)}?{query}", encoded=True)


def _without_secrets(error: Any, file: File) -> Any:
    """aiohttp's errors show the URL's query, and hold headers that workers could not send back."""
    import aiohttp

    if not isinstance(error, aiohttp.ClientResponseError):
        if any(isinstance(part, str) and "?" in part for part in error.args):
            error.args = (f"no connection to {file.plain_path}",)
        return error
    url = file.system.encode_url(file.plain_path)
    none: Any = {}
    kept: Any = {"Retry-After": (error.headers or none).get("Retry-After", "")}
    request = aiohttp.RequestInfo(url, error.request_info.method, none, url)
    return type(error)(request, (), status=error.status, message=error.message, headers=kept)


async def _s3(file: File, wanted: dict[str, str]) -> Answer:
    system = file.system
    bucket, key, version = system.split_path(file.path)
    options = system.req_kw | wanted | ({"VersionId": version} if version else {})
    response = await system._call_s3("get_object", Bucket=bucket, Key=key, **options)
    body, is_range = response["Body"], "ContentRange" in response
    size = _total(response["ContentRange"]) if is_range else response["ContentLength"]
    details = {name: response.get(name) for name in ("ETag", "LastModified")}
    return Answer(details | {"size": size}, is_range, body.read, body.close)


def _total(content_range: str) -> int | None:
    total = content_range.rpartition("/")[2]
    return int(total) if total.isdecimal() else None
