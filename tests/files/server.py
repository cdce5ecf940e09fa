"""A folder served over HTTP on 127.0.0.1."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._head()

    def do_GET(self):
        self.wfile.write(body := self._head())
        if "Range" in self.headers:
            self.server.ranges_sent.append(len(body))

    def _head(self):
        path = self.server.folder / self.path.partition("?")[0].lstrip("/")
        if not path.is_file():
            self.send_error(404)
            return b""
        whole = body = path.read_bytes()
        if partial := self.server.ranges and self.headers["Range"]:
            first, last = map(int, partial.removeprefix("bytes=").split("-"))
            body = whole[first : last + 1]
        self.send_response(206 if partial else 200)
        self.send_header("Content-Length", len(body))
        if self.server.etags:
            self.send_header("ETag", hashlib.sha256(whole).hexdigest())
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@contextmanager
def serving(folder, *, ranges=True, etags=True):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.socket.listen(128)
        server.folder, server.ranges, server.etags, server.ranges_sent = folder, ranges, etags, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
