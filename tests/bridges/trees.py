"""Small trees of logs for tests of discovery and conversion."""

from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from tbbridge import Reporter, formats
from tests.support import require_module

WRITABLE = [each.name for each in formats.each(Reporter()) if each.can_write]


def output_for(to_format):
    if to_format == "mlflow":
        require_module("mlflow")
    return "out" + "".join(formats.get(to_format).suffixes[:1])


def event_log(folder, values=(3.0, 2.0, 1.0), tag="loss", name="events.out.tfevents.1700000000.host", first_step=0):
    """One event file, written by tensorboardX."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    writer = EventsWriter(str(folder / "fresh"))
    for step, value in enumerate(values, first_step):
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
        writer.write_event(Event(wall_time=1700000000.0 + step, step=step, summary=summary))
    writer.close()
    return next(folder.glob("fresh*")).replace(folder / name)


def text_log(path, losses=(0.9, 0.7, 0.6, 0.4)):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"step {step}, loss {loss}\n" for step, loss in enumerate(losses)))
    return path


def damage(path, offset=-10):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)


def messages(result):
    return "\n".join(map(str, result.notices))
