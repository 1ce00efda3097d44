"""The report's pages over HTTP on loopback, so that links in Dagster open wherever the lake is."""

import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path, PurePosixPath
from typing import Any

from snasa_core.base.errors import SnasaError, UnreachableError
from snasa_core.project import Project
from snasa_core.stages.graph import steps

HOST = "127.0.0.1"
_TEXT = "text/plain"
_TYPES = {".html": "text/html", ".svg": "image/svg+xml"}
# The pages quote users' texts. They escape them, and a browser is also told to run nothing.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class ReportServer(ThreadingHTTPServer):
    """It serves the pages that the project's report steps have written, and no other file."""

    def __init__(self, root: Path, port: int) -> None:
        super().__init__((HOST, port), _Handler)
        self.root = root
        self.url = f"http://{HOST}:{self.server_port}/"

    def start(self) -> None:
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def page(self, name: str) -> bytes | None:
        """The name is only compared with those of the pages, and never becomes part of a path."""
        project = Project.open(self.root)  # Models come and go while the server runs.
        for step in steps(project.config):
            is_published = step.stage.area in ("reports", "papers")
            manifest = project.lake.manifest(step.path) if is_published else None
            for path in manifest.files if manifest else ():
                if PurePosixPath(path).name == name:
                    return project.lake.content(path)
        return None


class _Handler(BaseHTTPRequestHandler):
    server: ReportServer
    timeout = 30  # seconds, after which a silent connection is dropped

    def do_GET(self) -> None:
        # A website could point a name of its own at this machine, and then read the pages.
        if self.headers.get("Host", "").partition(":")[0] not in (HOST, "localhost"):
            self._refuse(HTTPStatus.BAD_REQUEST, f"Open {self.server.url} instead.")
            return
        name = self.path.partition("?")[0].removeprefix("/") or "index.html"
        try:
            content = self.server.page(name)
        except (SnasaError, UnreachableError) as error:
            self._refuse(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            return
        if content is None:
            reason = "There is no such page. If its model is new, wait for its first run to finish."
            self._refuse(HTTPStatus.NOT_FOUND, reason)
            return
        self._send(HTTPStatus.OK, _TYPES.get(PurePosixPath(name).suffix, _TEXT), content)

    def _refuse(self, status: HTTPStatus, reason: str) -> None:
        self._send(status, _TEXT, reason.encode())

    def _send(self, status: HTTPStatus, media_type: str, content: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{media_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(content)))
        for name, value in _HEADERS.items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # The reader has closed the tab.
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *arguments: Any) -> None:
        """Requests are not logged, since the terminal is for Dagster's warnings."""
