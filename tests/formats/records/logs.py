"""Logs made with TensorBoard's and VisualDL's own message classes, and read back through our formats."""

import contextlib
import io
import json
import struct
import subprocess
import time
import urllib.request
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter
from visualdl.proto.record_pb2 import Record

import tbbridge
from tbbridge import formats, storage
from tests.support import free_port

EVENT_FILE = "events.out.tfevents.1700000000.host"
RECORD_FILE = "vdlrecords.1700000000.log"
START = 1_700_000_000


def framed(payload):
    stream = io.BytesIO()
    RecordWriter(stream).write(payload)
    return stream.getvalue()


def event(step=0, *values, **fields):
    """A framed event, with summary values given as dictionaries."""
    fields.setdefault("wall_time", START + step % 1000)
    return framed(Event(step=step, summary={"value": values} if values else None, **fields).SerializeToString())


def version(**fields):
    return event(file_version="brain.Event:2", **fields)


def scalar_event(step, value=None, tag="loss", **fields):
    return event(step, {"tag": tag, "simple_value": step + 0.5 if value is None else value}, **fields)


def plugin(name, content=b""):
    return {"plugin_data": {"plugin_name": name, "content": content}}


def prefixed(payload):
    return struct.pack("<Q", len(payload)) + payload


def record(step, tag="loss", **fields):
    fields.setdefault("timestamp", (START + step % 1000) * 1000)
    return prefixed(Record(values=[{"id": step, "tag": tag, **fields}]).SerializeToString())


def scalar_record(step, value=None, tag="loss", **fields):
    return record(step, tag, value=step + 0.5 if value is None else value, **fields)


def save(path, *records):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(records))
    return path


def read_as(name, *records):
    """The run in a file of these bytes, and the notices about it."""
    path = save("log", *records)
    reporter = tbbridge.Reporter()
    source = tbbridge.Input(".", (storage.File(str(path), path.stat().st_size, str(path)),))
    (run,) = formats.get(name).read(source, tbbridge.Context(reporter, {}))
    return run, reporter.notices


def points(run, tag="loss"):
    series = run.series.get(tag)
    return list(zip(series.steps.tolist(), series.values.tolist(), strict=True)) if series else []


def numbered(steps):
    """The points of the default scalars at these steps."""
    return [(step, step + 0.5) for step in steps]


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


@contextlib.contextmanager
def served(command):
    """Run a viewer on loopback. Gives a function that asks it for JSON until the answer is `ready`."""
    port = free_port()
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with open("server.txt", "wb") as log:
        server = subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)], stdout=log, stderr=log)

    def ask(path, ready=bool, body=None):
        answer, deadline = None, time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                data = body and json.dumps(body).encode()
                request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, {"Content-Type": "text/plain"})
                with opener.open(request, timeout=30) as response:
                    if ready(answer := json.load(response)):
                        return answer
            time.sleep(0.2)
        raise AssertionError(f"{path} gave {answer}\n{Path('server.txt').read_text()[-2000:]}")

    try:
        yield ask
    finally:
        server.terminate()
        server.wait()
