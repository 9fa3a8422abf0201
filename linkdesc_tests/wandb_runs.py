"""Reading what an offline wandb run holds, and a stand-in for the server."""

import gzip
import json
import struct
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

BLOCK = 32768  # a .wandb file is a LevelDB log: blocks of chunks, each with a header of 7 bytes


def records(file):
    from wandb.proto.wandb_internal_pb2 import Record

    data, place, record = file.read_bytes(), 7, b""
    while place + 7 <= len(data):
        _, length, kind = struct.unpack_from("<IHB", data, place)
        record += data[place + 7 : place + 7 + length]
        place += 7 + length
        if kind in (1, 4):  # a whole record, or its last chunk
            yield Record.FromString(record)
            record = b""
        if -place % BLOCK < 7:
            place += -place % BLOCK


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def read_run(folder):
    """The run in one offline folder (a Tracker's `link`), without wandb's own keys. `probes` is a dict for each row."""
    [file] = Path(folder).glob("*.wandb")
    run = SimpleNamespace(config={}, history=[], summary={}, probes=[], exit_code=None, kinds=set())
    for record in records(file):
        run.kinds.add(kind := record.WhichOneof("record_type"))
        if kind == "run":
            run.id, run.name, run.host = record.run.run_id, record.run.display_name, record.run.host
            run.project, run.entity = record.run.project, record.run.entity
            run.config |= {key: value for key, value in _values(record.run.config.update).items() if key[0] != "_"}
        elif kind == "summary":
            run.summary |= {key: value for key, value in _values(record.summary.update).items() if key[0] != "_"}
        elif kind == "exit":
            run.exit_code = record.exit.exit_code
        elif kind == "history":
            row = {key: value for key, value in _values(record.history.item).items() if key[0] != "_"}
            if "probes.path" in row:
                table = json.loads((file.parent / "files" / row["probes.path"]).read_bytes())
                run.probes = [dict(zip(table["columns"], cells, strict=True)) for cells in table["data"]]
            else:
                run.history.append(row)
    return run


class _Api(BaseHTTPRequestHandler):
    """As much of wandb's API as a run needs. The id of a deleted run is refused with 409, as on wandb's servers."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(gzip.decompress(body) if self.headers["Content-Encoding"] == "gzip" else body)
        status, answer = (
            self._query(request["query"], request.get("variables") or {}) if "query" in request else (200, {})
        )
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(content)

    def _query(self, query, variables):
        runs, name = self.server.runs, variables.get("name")
        project = {"id": "1", "name": "kilns", "entity": {"id": "1", "name": "potters"}}
        if "upsertBucket" in query:
            name = name or variables["id"]
            if name in self.server.deleted:
                message = f"run {name} was previously created and deleted; try a new run id"
                return 409, {"errors": [{"message": message, "path": ["upsertBucket"]}], "data": {"upsertBucket": None}}
            runs.add(name)
            return 200, {"data": {"upsertBucket": {"bucket": {"id": name, "name": name, "project": project}}}}
        if "RunResumeStatus" in query:
            bucket = {"id": name, "name": name, "config": "{}", "summaryMetrics": "{}", "wandbConfig": '{"t": 1}'}
            bucket |= {
                "historyTail": "[]",
                "eventsTail": "[]",
                "historyLineCount": 0,
                "eventsLineCount": 0,
                "logLineCount": 0,
            }
            return 200, {"data": {"model": project | {"bucket": bucket if name in runs else None}}}
        if "createRunFiles" in query:
            return 200, {"data": {"createRunFiles": {"runID": "1", "uploadHeaders": [], "files": []}}}
        return 200, {"data": {"viewer": {"id": "1", "entity": "potters", "username": "potter", "flags": "{}"}}}


@contextmanager
def wandb_server():
    """A stand-in on loopback, for WANDB_BASE_URL. It has the ids of its `runs`, and of those `deleted`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Api) as server:
        server.address, server.runs, server.deleted = f"http://127.0.0.1:{server.server_port}", set(), set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
