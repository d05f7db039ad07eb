"""Makes the benchmarks' inputs, with each logger's own messages or client, and none of tbbridge's code."""

from __future__ import annotations

import itertools
import os
import random
import struct
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

START = 1_700_000_000
EVENT_FILE = f"events.out.tfevents.{START}.host"


def points(count: int, tags: int = 20) -> Iterator[tuple[str, int, float, float]]:
    """Tag, step, time and value. The values are exact in float32, so that sums of them can be compared."""
    names = [f"train/metric_{number:02}" for number in range(tags)]
    values = random.Random(0)
    for index in range(count):
        yield names[index % tags], index // tags, START + index * 0.0137, values.getrandbits(24) / 2**24


def _write_events(folder: Path, payloads: Iterable[bytes]) -> None:
    from google_crc32c import value as crc32c
    from tensorboard.compat.proto.event_pb2 import Event

    def checked(data: bytes) -> bytes:
        crc = crc32c(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)

    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / EVENT_FILE, "wb") as file:
        for group in ([Event(wall_time=START, file_version="brain.Event:2").SerializeToString()], payloads):
            file.writelines(checked(struct.pack("<Q", len(payload))) + checked(payload) for payload in group)


def _scalar_events(count: int, tags: int = 20, as_tensors: bool = False) -> Iterator[bytes]:
    from tensorboard.compat.proto.event_pb2 import Event

    event = Event()
    value = event.summary.value.add()
    if as_tensors:
        value.metadata.plugin_data.plugin_name = "scalars"
        value.tensor.dtype = 1
        value.tensor.tensor_shape.SetInParent()
    for value.tag, event.step, event.wall_time, number in points(count, tags):
        if as_tensors:
            value.tensor.tensor_content = struct.pack("<f", number)
        else:
            value.simple_value = number
        yield event.SerializeToString()


def scalars(folder: Path, count: int) -> None:
    _write_events(folder, _scalar_events(count))


def tensors(folder: Path, count: int) -> None:
    _write_events(folder, _scalar_events(count, as_tensors=True))


def many_tags(folder: Path, count: int) -> None:
    _write_events(folder, _scalar_events(10 * count, count))


def many_runs(folder: Path, count: int) -> None:
    payloads = list(_scalar_events(500, 5))
    for number in range(count):
        _write_events(folder / f"run{number:04}", payloads)


def images(folder: Path, count: int) -> None:
    """`count` images of 200 kB, with five scalars after each."""
    from tensorboard.compat.proto.event_pb2 import Event

    def payloads() -> Iterator[bytes]:
        event = Event(wall_time=START)
        event.summary.value.add(tag="samples").image.encoded_image_string = random.Random(0).randbytes(200_000)
        for index, scalar in enumerate(_scalar_events(5 * count, 5)):
            if index % 5 == 0:
                event.step = index // 5
                yield event.SerializeToString()
            yield scalar

    _write_events(folder, payloads())


def visualdl(folder: Path, count: int) -> None:
    from visualdl.proto.record_pb2 import Record

    record = Record()
    value = record.values.add()
    folder.mkdir(parents=True)
    with open(folder / f"vdlrecords.{START}.log", "wb") as file:
        for value.tag, value.id, seconds, value.value in points(count):
            value.timestamp = round(seconds * 1000)
            file.write(struct.pack("<Q", record.ByteSize()) + record.SerializeToString())


def wandb(folder: Path, count: int) -> None:
    """By the client, offline, with its reports of errors and its monitor of the machine switched off."""
    folder.mkdir(parents=True)
    os.environ.update({f"WANDB_{name}DIR": str(folder) for name in ("", "CACHE_", "CONFIG_", "DATA_")})
    os.environ.update(WANDB_MODE="offline", WANDB_ERROR_REPORTING="false")
    import wandb

    unwanted = ("disable_git", "sagemaker_disable", "x_disable_machine_info", "x_disable_meta", "x_disable_stats")
    wandb.setup(wandb.Settings(console="off", symlink=False, **dict.fromkeys(unwanted, True)))
    with wandb.init() as run:
        for _, row in itertools.groupby(points(count), lambda point: point[1]):
            run.log({tag: value for tag, _, _, value in row})


def seeds(folder: Path, count: int) -> None:
    """`count` runs of 1,000 points, each at steps of its own, as where episodes end in reinforcement learning."""
    from tensorboard.compat.proto.event_pb2 import Event

    chance = random.Random(0)
    for seed in range(count):
        steps = [0, *sorted(chance.sample(range(1, 10**8), 998)), 10**8]
        summaries = ({"value": [{"tag": "return", "simple_value": chance.random()}]} for _ in steps)
        events = (Event(wall_time=START, step=step, summary=next(summaries)) for step in steps)
        _write_events(folder / f"seed{seed}", (event.SerializeToString() for event in events))


def fluid(folder: Path, count: int) -> None:
    values = random.Random(0)
    folder.mkdir(parents=True)
    with open(folder / "train.log", "w") as file:
        for index in range(count):
            epoch, batch = divmod(index, 5000)
            top1, top5 = sorted(values.randrange(257) / 256 for _ in range(2))
            file.write(f"Pass {epoch}, batch {batch}, loss {values.uniform(1, 8):.8g}, accucacys: [{top1}, {top5}]\n")


def megatron(folder: Path, count: int) -> None:
    values = random.Random(0)
    folder.mkdir(parents=True)
    with open(folder / "train.log", "w") as file:
        for step in range(1, count + 1):
            file.write(
                f" iteration {step:8}/{count:8} | consumed samples: {step * 512:12} |"
                f" elapsed time per iteration (ms): {values.uniform(900, 1100):.1f} |"
                f" learning rate: {3e-4 * (1 - step / count / 2):.3E} | global batch size: {512:5} |"
                f" lm loss: {values.uniform(1, 8):.6E} | loss scale: {2 ** (12 + step // 1000 % 4):.1f} |"
                f" grad norm: {values.uniform(0.1, 2):.3f} | number of skipped iterations: {0:3} |\n"
            )


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
