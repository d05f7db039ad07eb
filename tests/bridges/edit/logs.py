"""Logs for the edits to work on, and the viewers' own readers to judge them."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_file_loader import RawEventFileLoader
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary, SummaryMetadata
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util import tensor_util

import tbbridge
from tests.support import SAMPLES, files_in

EVENTS = "events.out.tfevents.1700000000.host"


def sample(name, to=None):
    return Path(shutil.copytree(SAMPLES / name, to or name, ignore=shutil.ignore_patterns("*.csv")))


def visible_files(folder):
    return {path: content for path, content in files_in(folder).items() if ".tbbridge" not in path}


def scalar(tag, number):
    return Summary.Value(tag=tag, simple_value=number)


def image(tag, content=b"png"):
    return Summary.Value(tag=tag, image=Summary.Image(encoded_image_string=content))


def tensor(tag, number, dtype=np.float32, plugin=None):
    metadata = plugin and SummaryMetadata(plugin_data=SummaryMetadata.PluginData(plugin_name=plugin))
    return Summary.Value(tag=tag, tensor=tensor_util.make_tensor_proto(dtype(number)), metadata=metadata)


def event(step, *values, time=None):
    return Event(wall_time=1.7e9 + step if time is None else time, step=step, summary=Summary(value=values))


def write_events(path, events):
    """`events` are messages, or payloads as bytes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as stream:
        writer = RecordWriter(stream)
        for each in [Event(wall_time=1.7e9, file_version="brain.Event:2"), *events]:
            writer.write(each if isinstance(each, bytes) else each.SerializeToString())
    return path


def simple_run(folder="run", name=EVENTS, steps=range(10), tags=("loss", "acc")):
    return write_events(Path(folder, name), [event(step, scalar(tag, step + 1)) for step in steps for tag in tags])


def payloads(path):
    """As TensorBoard reads them, with both checksums checked."""
    return list(RawEventFileLoader(str(path)).Load())


def events_in(folder):
    return [Event.FromString(data) for path in sorted(Path(folder).glob("*tfevents*")) for data in payloads(path)]


def values_in(folder, tag):
    return [value for each in events_in(folder) for value in each.summary.value if value.tag == tag]


def tensorboard_view(folder):
    """{(run, tag): [(step, time, what the value holds)]}"""
    view = {}
    for run in sorted({path.parent for path in Path(folder).rglob("*tfevents*")}):
        for each in events_in(run):
            for value in each.summary.value:
                key = (run.relative_to(folder).as_posix(), value.tag or value.node_name)
                held = getattr(value, value.WhichOneof("value") or "tag")
                held = held.SerializeToString() if hasattr(held, "SerializeToString") else repr(held)
                view.setdefault(key, []).append((each.step, each.wall_time, held))
    return view


def visualdl_values(path):
    from visualdl.proto.record_pb2 import Record
    from visualdl.reader.record_reader import RecordReader

    reader, values = RecordReader(filepath=str(path)), []
    for data in reader.get_all():
        values += Record.FromString(data).values
    return values


def visualdl_view(folder):
    """{tag: [(step, value)]}, for the scalars that VisualDL shows of a folder."""
    from visualdl import LogReader

    view = {}
    for value in visualdl_values(Path(folder, LogReader(logdir=str(folder)).logs()[str(folder)])):
        if value.HasField("value"):
            view.setdefault(value.tag, []).append((value.id, value.value))
    return view


def curves(source):
    return {(name, tag): series for name, run in tbbridge.read(source).items() for tag, series in run.series.items()}


def numbers(source, tag, run="."):
    return tbbridge.read(source)[run].series[tag].values.tolist()


def messages(report):
    return "\n".join(map(str, report.notices))


def write_files(folder, files):
    for name, content in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def require_extended_attributes(path):
    try:
        os.setxattr(path, "user.colour", b"red")
    except (AttributeError, OSError):
        pytest.skip("this file system has no extended attributes")


def runs_if_any(source, reporter=None):
    try:
        return list(tbbridge.iter_runs(source, reporter=reporter))
    except tbbridge.NoCurvesError:
        return []
