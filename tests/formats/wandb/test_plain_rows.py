"""Rows that are decoded at once read as they do one at a time."""

import random
import struct
import zlib
from pathlib import Path

import pytest

import tbbridge
from tbbridge import storage
from tbbridge.formats.records.leveldb import WANDB, intact_records
from tbbridge.formats.wandb import plain_rows, reader
from tbbridge.formats.wandb.messages import Record
from tbbridge.native.wire import sized
from tests.support import FIXTURES

ODD_VALUES = [
    "NaN",
    "-Infinity",
    "1e400",
    "-0.0",
    "true",
    "null",
    '"NaN"',
    '"7"',
    "[1]",
    '{"a": 1}',
    "",
    "{",
    "1" * 200,
]
ODD_PATHS = [("loss",), ("a.b",), ("a", "b"), ("x", "_type"), ("_wandb", "n"), ("é" * 70,), ("p",) * 20, ("",)]


def framed(records):
    data = bytearray(WANDB.magic + b"\0")
    for record in records:
        is_first = True
        while is_first or record:
            room = -len(data) % 32768
            data += bytes(room if room < 7 else 0)
            size = 32768 - len(data) % 32768 - 7
            piece, record = record[:size], record[size:]
            kind = (2 if record else 1) if is_first else (3 if record else 4)
            data += struct.pack("<IHB", zlib.crc32(bytes([kind]) + piece), len(piece), kind) + piece
            is_first = False
    return bytes(data)


def item(path, value, flag=b""):
    keys = sized(1, path[0].encode()) if path == ("lr",) else b"".join(sized(2, key.encode()) for key in path)
    return sized(1, keys + flag + sized(16, value.encode()))


def records_of(chance, oddness):
    def rarely():
        return chance.random() < oddness

    for step in range(300):
        row = [((key,), repr(chance.random())) for key in ("loss", "lr", "epoch", f"late{step // 100}")]
        row += [(("_step",), str(step)), (("_timestamp",), f"{1.7e9 + step / 3}")][rarely() : 2 - rarely()]
        row += [(chance.choice(ODD_PATHS), "1.5")] * rarely() + [(("odd",), chance.choice(ODD_VALUES))] * rarely()
        chance.shuffle(row)
        stated = Record(history={"step": {"num": chance.choice([-1, 2**40, 2**60 + 1]) if rarely() else step * 50}})
        own_step = b"" if step % 7 == 3 else stated.history.SerializeToString()
        items = b"".join(item(*each) for each in row) + sized(1, sized(2, b"\xff") + sized(16, b"1")) * rarely()
        yield b"\x08\x01" + sized(2, items + own_step)
        yield sized(3, b"".join(item(*each, b"\x18\x01" * (step % 2)) for each in row))
        if rarely():
            yield chance.choice(
                [
                    Record(metric={"glob_name": "late*", "step_metric": f"axis{step}"}).SerializeToString(),
                    sized(3, item((f"best{chance.randrange(3)}",), "1")),
                    sized(2, items) + sized(13, b"text"),
                    sized(2, items)[:-1],
                    sized(7, b"system"),
                    b"",
                ]
            )


def outcome(path, monkeypatch, *, at_once):
    monkeypatch.setattr(reader, "_WORTH_ARROW", 0 if at_once else 10**12)
    monkeypatch.setattr(reader, "_BATCH_BLOCKS", 1)
    runs = tbbridge.read(path, reporter=tbbridge.Reporter())
    (run,) = runs.values()
    curves = [(tag, s.steps.tolist(), s.wall_times.tobytes(), s.values.tobytes()) for tag, s in run.series.items()]
    return curves, run.contents, runs.notices


@pytest.mark.parametrize("seed", range(8))
def test_odd_records_among_plain_rows_change_nothing(seed, monkeypatch):
    Path("run-a.wandb").write_bytes(framed(records_of(random.Random(seed), 0.02 * seed)))
    assert outcome("run-a.wandb", monkeypatch, at_once=True) == outcome("run-a.wandb", monkeypatch, at_once=False)


def test_text_that_only_looks_like_a_number_is_no_point(monkeypatch):
    rows = [sized(2, item(("_step",), str(step)) + item(("loss",), "1x1" if step == 5 else "1")) for step in range(9)]
    Path("run-a.wandb").write_bytes(framed(rows))
    (loss,), _, (notice,) = outcome("run-a.wandb", monkeypatch, at_once=True)
    assert (loss[1], notice.message) == ([0, 1, 2, 3, 4, 6, 7, 8], "cannot decode 1 record")


def test_the_files_of_real_clients_read_the_same(monkeypatch):
    files = list(FIXTURES.rglob("*.wandb"))
    assert len(files) > 1
    for file in files:
        assert outcome(file, monkeypatch, at_once=True) == outcome(file, monkeypatch, at_once=False)


def test_only_the_first_summary_of_each_name_is_left_to_protobuf():
    Path("run-a.wandb").write_bytes(framed(records_of(random.Random(0), 0)))
    records = list(intact_records(storage.file_at("run-a.wandb"), WANDB, tbbridge.Reporter()))
    rows, others = plain_rows.decode(records, "")
    assert (len(rows.places), others) == (300, [1, 201, 401])
