"""Reading what an offline wandb run holds."""

import json
import struct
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
