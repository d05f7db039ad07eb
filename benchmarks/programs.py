"""The programs that are timed, each in a process of its own.

Each prints a line of JSON: `seconds` for the work alone, and an `answer` that both sides of a comparison must share.
"""

from __future__ import annotations

import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from benchmarks.inputs import points

T = TypeVar("T")
Curves = Iterable[tuple[Any, Any]]  # steps and values
RESCALED_TAG, FACTOR = "train/metric_03", 0.25


def timed(work: Callable[[], T]) -> tuple[float, T]:
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result


def answer_of(curves: Curves) -> list[float]:
    """The number of points, and sums that tie each value to its step."""
    import numpy as np

    count, steps_total, weighted = 0, 0, []
    for steps, values in curves:
        steps, values = np.asarray(steps, np.int64), np.asarray(values, np.float32)
        count, steps_total = count + len(steps), steps_total + int(steps.sum())
        weighted.append(float(np.sum(values * (steps % 7 + 1.0))))
    return [count, steps_total, math.fsum(weighted)]


def tbbridge_read(source: str, *tags: str) -> tuple[float, Any]:
    from tbbridge import Reporter, read

    seconds, runs = timed(lambda: read(source, reporter=Reporter()))
    curves = (series for run in runs.values() for tag, series in run.series.items() if not tags or tag in tags)
    return seconds, answer_of((series.steps, series.values) for series in curves)


def tbbridge_convert(source: str, to_format: str) -> tuple[float, Any]:
    from tbbridge import convert

    with tempfile.TemporaryDirectory(dir=Path(source).parent) as folder:
        seconds, report = timed(lambda: convert(source, f"{folder}/out", to_format=to_format))
    return seconds, [report.points]


def tbbridge_convert_images(source: str) -> tuple[float, Any]:
    from tbbridge import convert

    with tempfile.TemporaryDirectory(dir=Path(source).parent) as folder:
        seconds, report = timed(lambda: convert(source, f"{folder}/out", to_format="visualdl"))
    return seconds, [report.copied["image"]]


def copy_file(path: str) -> tuple[float, Any]:
    def copy() -> None:
        shutil.copyfileobj(source, target, 1 << 20)
        target.flush()
        os.fsync(target.fileno())

    with open(path, "rb") as source, tempfile.TemporaryFile(dir=Path(path).parent.parent) as target:
        return timed(copy)


def tbbridge_write(folder: str, count: str, to_format: str) -> tuple[float, Any]:
    from tbbridge import Run, Series, write

    rows: dict[str, list[Any]] = {}
    for tag, *point in points(int(count)):
        rows.setdefault(tag, []).append(point)
    run = Run(".", {tag: Series(*zip(*curve, strict=True)) for tag, curve in rows.items()})
    seconds, _ = timed(lambda: write(run, folder, to_format=to_format))
    return seconds, _read_and_remove(folder)


def _read_and_remove(folder: str) -> Any:
    answer = tbbridge_read(folder)[1]
    shutil.rmtree(folder)
    return answer


def _write_with(writer_class: Any, folder: str, count: str, time_of: Callable[[float], Any]) -> tuple[float, Any]:
    rows = [(tag, value, step, time_of(seconds)) for tag, step, seconds, value in points(int(count))]

    def write() -> None:
        with writer_class(folder) as writer:
            for row in rows:
                writer.add_scalar(*row)

    return timed(write)[0], _read_and_remove(folder)


def tensorboardx_write(folder: str, count: str) -> tuple[float, Any]:
    from tensorboardX import SummaryWriter

    return _write_with(SummaryWriter, folder, count, float)


def visualdl_write(folder: str, count: str) -> tuple[float, Any]:
    from visualdl import LogWriter

    return _write_with(LogWriter, folder, count, lambda seconds: round(seconds * 1000))


def visualdl_read(folder: str) -> tuple[float, Any]:
    from visualdl import LogReader

    def read() -> Any:
        reader = LogReader(file_path=str(next(Path(folder).glob("vdlrecords*"))))
        return [reader.get_data("scalar", tag) for tag in reader.get_tags()["scalar"]]

    seconds, curves = timed(read)
    return seconds, answer_of(([point.id for point in curve], [point.value for point in curve]) for curve in curves)


def wandb_read(path: str) -> tuple[float, Any]:
    """The client's reader of records, and the least that makes curves of them."""
    from wandb.proto.wandb_internal_pb2 import Record
    from wandb.sdk.internal.datastore import DataStore

    def read() -> Any:
        store, curves = DataStore(), defaultdict(lambda: ([], []))
        store.open_for_scan(path)
        while (data := store.scan_data()) is not None:
            history = Record.FromString(data).history
            step = history.step.num
            for item in history.item:
                if not (name := item.key or item.nested_key[0]).startswith("_"):
                    steps, values = curves[name]
                    steps.append(step)
                    values.append(json.loads(item.value_json))
        return curves.values()

    seconds, curves = timed(read)
    return seconds, answer_of(curves)


def tbbridge_aggregate(folder: str) -> tuple[float, Any]:
    from tbbridge import Reporter, read

    seconds, runs = timed(lambda: read(folder, aggregate="mean,std", reporter=Reporter()))
    return seconds, answer_of((series.steps, series.values) for series in runs["."].series.values())


def numpy_aggregate(folder: str) -> tuple[float, Any]:
    """Each run interpolated at the steps of all. Reading the runs is not timed."""
    import numpy as np

    from tbbridge import Reporter, read

    def aggregate() -> Any:
        steps = np.unique(np.concatenate([curve.steps for curve in curves])).astype(float)
        sums, squares = np.zeros((2, len(steps)))
        for curve in curves:
            values = np.interp(steps, curve.steps, curve.values)
            sums += values
            squares += values * values
        means = sums / len(curves)
        return (steps, means), (steps, np.sqrt((squares - sums * means) / (len(curves) - 1)))

    curves = [run.series["return"] for run in read(folder, reporter=Reporter()).values()]
    seconds, results = timed(aggregate)
    return seconds, answer_of(results)


def rust_loader(folder: str) -> tuple[float, Any]:
    """TensorBoard's data server, by the load time that it logs."""
    import grpc
    import tensorboard_data_server
    from tensorboard.context import RequestContext
    from tensorboard.data import grpc_provider

    command = [tensorboard_data_server.server_binary(), "--logdir", folder, "--host", "127.0.0.1", "--port", "0", "-v"]
    command += ["--reload", "once", "--checksum", "--samples-per-plugin", "scalars=all", "--die-after-stdin"]
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, text=True, **pipes) as server:
        log = ""
        while not (load := re.search(r"Finished load cycle \(([\d.]+)(m?)s\)", log)) or "listening on" not in log:
            log += next(server.stdout)
        address = re.findall(r"listening on (\S+)", log)[0]
        settings = [("grpc.max_receive_message_length", 1 << 30), ("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(address, settings) as channel:
            provider = grpc_provider.GrpcDataProvider(address, grpc_provider.make_stub(channel))
            runs = provider.read_scalars(RequestContext(), experiment_id="", plugin_name="scalars", downsample=1 << 30)
    curves = [([p.step for p in curve], [p.value for p in curve]) for run in runs.values() for curve in run.values()]
    return float(load[1]) / (1000 if load[2] else 1), answer_of(curves)


def tbparse_csv(folder: str, output: str) -> tuple[float, Any]:
    from tbparse import SummaryReader

    return timed(lambda: SummaryReader(folder, extra_columns={"wall_time"}).scalars.to_csv(output, index=False))


def csv_answer(path: str) -> tuple[float, Any]:
    import pandas

    seconds, table = timed(lambda: pandas.read_csv(path, float_precision="round_trip"))
    return seconds, answer_of([(table.step, table.value)])


def arrow_answer(path: str) -> tuple[float, Any]:
    from pyarrow import csv, json

    seconds, table = timed(lambda: csv.read_csv(path) if path.endswith(".csv") else json.read_json(path))
    return seconds, answer_of([(table["step"], table["value"])])


def tensorflow_rescale(path: str) -> tuple[float, Any]:
    import tensorflow as tf

    def rewrite() -> None:
        with tf.io.TFRecordWriter(path + ".new") as writer:
            for record in tf.data.TFRecordDataset(path):
                event = tf.compat.v1.Event.FromString(record.numpy())
                for value in event.summary.value:
                    if value.tag == RESCALED_TAG:
                        value.simple_value *= FACTOR
                writer.write(event.SerializeToString())
        os.replace(path + ".new", path)

    return timed(rewrite)


def split_and_float(path: str) -> tuple[float, Any]:
    def parse() -> Any:
        epochs, batches, losses, top1, top5 = [], [], [], [], []
        with open(path) as lines:
            for line in lines:
                if line.startswith("Pass "):
                    words = line.split()
                    epochs.append(int(words[1][:-1]))
                    batches.append(int(words[3][:-1]))
                    losses.append(float(words[5][:-1]))
                    top1.append(float(words[7][1:-1]))
                    top5.append(float(words[8][:-1]))
        return losses, top1, top5

    seconds, columns = timed(parse)
    return seconds, answer_of((range(len(column)), column) for column in columns)


def read_bytes(path: str) -> tuple[float, Any]:
    """Into one reused buffer, which is the quickest that Python reads."""

    def read() -> None:
        buffer = bytearray(1 << 20)
        with open(path, "rb", buffering=0) as file:
            while file.readinto(buffer):
                pass

    return timed(read)


if __name__ == "__main__":
    print(json.dumps(dict(zip(("seconds", "answer"), globals()[sys.argv[1]](*sys.argv[2:]), strict=True))))
