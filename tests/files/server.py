"""A folder served over HTTP on 127.0.0.1."""

import hashlib
import socket
import struct
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    """`server.fault(handler)` may give a status, "reset", or "cut" for half of the body."""

    def do_HEAD(self):
        self._answer()

    def do_GET(self):
        self._answer()

    def _answer(self):
        server = self.server
        server.requests.append((self.command, self.path))
        path = server.folder / self.path.partition("?")[0].lstrip("/")
        if (fault := server.fault(self)) == "reset":
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            return self.connection.close()
        if isinstance(fault, int) or not path.exists():
            return self.send_error(fault or 404)
        if path.is_dir():
            whole = "".join(f'<a href="{one.name}">' for one in path.iterdir()).encode()
        else:
            whole = path.read_bytes()
        body = whole
        if partial := server.ranges and self.headers["Range"]:
            first, last = map(int, partial.removeprefix("bytes=").split("-"))
            body = whole[first : last + 1]
        self.send_response(206 if partial else 200)
        self.send_header("Content-Length", len(body))
        if partial:
            self.send_header("Content-Range", f"bytes {first}-{first + len(body) - 1}/{len(whole)}")
        if server.etags:
            self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        for name, value in server.extra_headers.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            body = body[: len(body) // 2] if fault == "cut" else body
            server.sent.append(len(body))
            if "Range" in self.headers:
                server.ranges_sent.append(len(body))
            with suppress(ConnectionError):  # the client has what it needs
                self.wfile.write(body)
        return None

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, *, ranges=True, etags=True):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket.listen(128)
        server.folder, server.ranges, server.etags, server.extra_headers = folder, ranges, etags, {}
        server.requests, server.sent, server.ranges_sent = [], [], []
        server.fault = lambda handler: None
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def in_turn(*faults):
    """For `server.fault`: each meets one request, and after them all goes well."""
    waiting = iter(faults)
    return lambda handler: next(waiting, None)
