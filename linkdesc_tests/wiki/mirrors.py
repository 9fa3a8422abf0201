"""Small mirrors for tests: written to a folder, and served on loopback with whatever faults a test asks for."""

import bz2
import hashlib
import json
import os
import random
import threading
import time
from contextlib import contextmanager, suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def dump(numbers, letters=40):
    """An article for each number, after a redirect, a category and a disambiguation page. It compresses poorly."""
    pages = []
    for number in numbers:
        noise = random.Random(number).randbytes(letters // 2).hex()
        pages += [
            f"<title>To {number}</title><ns>0</ns><redirect title='Page {number}'/><revision><text/></revision>",
            f"<title>Category:{number}</title><ns>14</ns><revision><text>Some pages.</text></revision>",
            f"<title>Which {number}</title><ns>0</ns><revision><text>Many. {{{{disambiguation}}}}</text></revision>",
            f"<title>Page {number}</title><ns>0</ns><revision><text>It is about {noise}.</text></revision>",
        ]
    body = "".join(f"  <page>{page}</page>\n" for page in pages)
    return f'<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">\n{body}</mediawiki>\n'.encode()


def pack(text, stream_bytes=None):
    step = stream_bytes or len(text)
    return b"".join(bz2.compress(text[start : start + step], 1) for start in range(0, len(text), step))


def write_export(root, date, parts, complete=True):
    """`parts` maps a range of pages, such as `p1p9`, to a file's content. Returns the files."""
    folder = root / "other/mediawiki_content_current/enwiki" / date / "xml/bzip2"
    files = _write(folder, {f"enwiki-{date}-{pages}.xml.bz2": content for pages, content in parts.items()})
    if complete:
        sums = sorted(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in files)
        (folder / "SHA256SUMS").write_text("".join(sums))
    return files


def write_legacy(root, date, contents, wiki="enwiki", job="articlesmultistreamdump", status="done"):
    files = _write(root / wiki / date, contents)
    listed = {name: {"size": len(data), "sha1": hashlib.sha1(data).hexdigest()} for name, data in contents.items()}
    (root / wiki / date / "dumpstatus.json").write_text(
        json.dumps({"jobs": {job: {"status": status, "files": listed}}})
    )
    return files


def rot(file):
    """Zero the second half of a file, and keep its size and time."""
    before, content = file.stat(), file.read_bytes()
    file.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def _write(folder, contents):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in contents.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in contents]


class _Handler(SimpleHTTPRequestHandler):
    """Each request for a dump file meets the next of the server's `faults`."""

    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self._answer(super().do_HEAD)

    def do_GET(self):
        self._answer(self._send_dump if self.path.endswith((".bz2", ".gz")) else super().do_GET)

    def _answer(self, send):
        server = self.server
        with server.lock:  # a connection counts until its answer starts, when the client is sure to hold it still
            server.open += 1
            server.most_open = max(server.most_open, server.open)
            server.headers.append(self.headers)
        time.sleep(server.delay)
        with server.lock:
            server.open -= 1
        if self.headers["Authorization"] != server.authorization:
            self.send_error(401)
            return
        with suppress(ConnectionError):
            send()

    def _send_dump(self):
        fault = self.server.faults.pop(0) if self.server.faults else None
        data = Path(self.translate_path(self.path)).read_bytes()
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.server.starts.append(start)
        if isinstance(fault, int):
            self.send_response(fault)
            if fault == 429:
                self.send_header("Retry-After", "1")
            self.end_headers()
            return
        body = data if fault == "no ranges" else data[start : last + 1]
        self.send_response(200 if fault == "no ranges" else 206)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        half = len(body) // 2
        if fault == "corrupt":
            body = body[:half] + bytes([body[half] ^ 1]) + body[half + 1 :]
        elif fault in ("cut", "stall"):
            body = body[:half]
        self.server.sent += len(body)
        self.wfile.write(body)
        if fault == "stall":
            self.rfile.read(1)  # until the client hangs up


@contextmanager
def serve(root):
    with ThreadingHTTPServer(("127.0.0.1", 0), lambda *args: _Handler(*args, directory=root)) as server:
        server.root, server.address = root, f"http://127.0.0.1:{server.server_port}"
        server.faults, server.starts, server.headers = [], [], []
        server.sent = server.open = server.most_open = server.delay = 0
        server.lock, server.authorization = threading.Lock(), None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
