"""The bulk paths against the same edits made with TensorBoard's and VisualDL's own message classes."""

import math
import random
import shutil
import struct
from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import tbbridge
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, event, image, scalar, tensor, write_events

STEPS = [-1, 0, 1, 127, 128, 300, 2**40]


def random_events(seed):
    """Few shapes and many records, so that records of equal length but different build meet."""
    rng = random.Random(seed)
    makers = {
        "a": lambda: scalar("a", rng.choice([0, rng.random()])),
        "b": lambda: scalar("b", rng.random()),
        "c": lambda: tensor("c", rng.random(), plugin="scalars"),
        "d": lambda: tensor("d", rng.random(), np.float64, "scalars"),
        "i": lambda: image("i", rng.randbytes(rng.choice([1, 2]))),
    }
    shapes = [rng.choices(list(makers), k=rng.choice([1, 1, 2, 3])) for _ in range(4)] + [list(makers)]
    chosen = [*shapes, *rng.choices(shapes, k=150)]
    return [event(rng.choice(STEPS), *(makers[tag]() for tag in shape), time=rng.random()) for shape in chosen]


@settings(max_examples=15)
@given(seed=st.integers(), renamed=st.sampled_from("abcdi"), new=st.sampled_from(["z", "z" * 120]))
def test_event_files(seed, renamed, new):
    shutil.rmtree("run", ignore_errors=True)
    events = random_events(seed)
    path = write_events(f"run/{EVENTS}", events)
    tbbridge.rescale("run", "a;c;d", 0.5, no_backup=True)
    tbbridge.drop("run", tag="b;i", steps="1:200", no_backup=True)
    tbbridge.rename("run", f"{renamed};{'b' if renamed == 'a' else 'a'}", new, force=True, no_backup=True)
    for each in events:
        for value in list(each.summary.value):
            if value.tag in "bi" and 1 <= each.step <= 200:
                each.summary.value.remove(value)
            elif value.tag == "a":
                value.simple_value /= 2
            elif value.tag in "cd":
                (value.tensor.float_val or value.tensor.double_val)[0] /= 2
            if value.tag in (renamed, "b" if renamed == "a" else "a"):
                value.tag = new
    assert logs.payloads(path)[1:] == [each.SerializeToString() for each in events if each.summary.value]


@settings(max_examples=15)
@given(seed=st.integers(), scale=st.sampled_from([1, 2, 0.5]), shift=st.sampled_from([0, 1, -1, -300, 2**20]))
def test_steps_of_event_files(seed, scale, shift):
    shutil.rmtree("run", ignore_errors=True)
    events = random_events(seed)
    write_events(f"run/{EVENTS}", events)
    options = {
        "step_scale": scale,
        "step_shift": shift,
        "rename": ("b", "bb"),
        "rescale": ("c", 2),
        "steps": ":5000000",
    }
    tbbridge.convert("run", "copy", to="tfevents", force=True, **options)
    for each in events:
        each.step = math.floor(each.step * scale + 0.5) + shift
        for value in each.summary.value:
            value.tag = value.tag.replace("b", "bb")
            if value.tag == "c":
                value.tensor.float_val[0] *= 2
    (path,) = Path("copy").glob("*tfevents*")
    assert logs.payloads(path)[1:] == [each.SerializeToString() for each in events if each.step <= 5000000]


@settings(max_examples=10)
@given(seed=st.integers(), new=st.sampled_from(["z", "z" * 120]))
def test_visualdl_logs(seed, new):
    from visualdl.proto.record_pb2 import Record

    def framed(values):
        payloads = [Record(values=[value]).SerializeToString() for value in values]
        return b"".join(struct.pack("<Q", len(payload)) + payload for payload in payloads)

    rng = random.Random(seed)
    values = [
        Record.Value(id=rng.choice(STEPS), tag=tag, timestamp=rng.choice([5, 10**9, 10**12]), value=rng.randrange(3))
        for tag in rng.choices("ab", k=300)
    ]
    shutil.rmtree("run", ignore_errors=True)
    logs.write_files("run", {"vdlrecords.1.log": framed(values)})
    tbbridge.rescale("run", "a", 3, no_backup=True)
    tbbridge.rename("run", "b", new, no_backup=True)
    tbbridge.drop("run", steps="128:300", no_backup=True)
    for value in values:
        value.value *= 3 if value.tag == "a" else 1
        value.tag = value.tag.replace("b", new)
    expected = framed(value for value in values if not 128 <= value.id <= 300)
    assert logs.visible_files("run") == {"vdlrecords.1.log": expected}
