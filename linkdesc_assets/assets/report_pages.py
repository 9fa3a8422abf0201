"""The report pages, served on this machine alone: a browser follows no link from the UI to a file."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from linkdesc_assets.settings import Settings
from linkdesc_assets.stages.layout import path_of

REPORTS = ("evaluation_report", "qa_report")
PAGE = "report.html"
REPORTS_URL = "LINKDESC_REPORTS_URL"  # the variable in which `linkdesc ui` gives the definitions this server's address
LOOPBACK = "127.0.0.1"


def report_url(asset: str) -> str | None:
    """Return the address of an asset's page, if it has one and `linkdesc ui` serves it."""
    server = os.environ.get(REPORTS_URL)
    return f"{server}/{asset}" if server and asset in REPORTS else None


@contextmanager
def serve_reports(settings: Settings) -> Iterator[str]:
    """Serve each report's latest page, and no other file, on a free port. Yield the server's address."""
    pages = {f"/{asset}": path_of(settings, asset) / PAGE for asset in REPORTS}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            # Another site can point its own name at this machine, but its requests then bear that name.
            if self.headers["Host"] not in (f"{name}:{server.server_port}" for name in (LOOPBACK, "localhost")):
                self.send_error(HTTPStatus.FORBIDDEN)
            elif self.path not in pages:
                self.send_error(HTTPStatus.NOT_FOUND)
            elif not pages[self.path].is_file():
                self.send_error(HTTPStatus.NOT_FOUND, "This report is not built yet: materialize it first")
            else:
                self._send(pages[self.path].read_bytes())

        def _send(self, page: bytes) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(page)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(page)

        def log_message(self, *_: object) -> None:
            """Keep requests out of the terminal."""

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}"
        finally:
            server.shutdown()
