"""The compiled loops against their twin and protobuf, on sound and mangled input.

TBBRIDGE_FUZZ_ROUNDS makes it run longer. `.ci/sanitize` runs it under AddressSanitizer.
"""

import io
import os
import random
import struct

import numpy as np
import pytest

from tbbridge.formats.records import scanning
from tbbridge.formats.records.framing import Block
from tbbridge.formats.tfevents.scanning import EventScanner
from tbbridge.formats.visualdl.scanning import VisualDLScanner
from tbbridge.native import _records_py as twin
from tbbridge.native import compiled
from tbbridge.native.rows import POINT, ROW
from tbbridge.native.wire import read_field, sized, varint
from tests.support import SAMPLES, require

if os.environ.get("TBBRIDGE_PURE_PYTHON", "0") not in ("", "0"):
    pytest.skip("the compiled loops are switched off", allow_module_level=True)
native = compiled("_records")
require(native, "the compiled extension")

ROUNDS = int(os.environ.get("TBBRIDGE_FUZZ_ROUNDS", "250"))
both = pytest.mark.parametrize(
    ("scanner", "pattern"),
    [(EventScanner, "*tfevents*"), (VisualDLScanner, "vdlrecords*")],
    ids=["tfevents", "visualdl"],
)


def sample_payloads(framing, pattern):
    found = []
    for path in sorted(SAMPLES.rglob(pattern)):
        for block in framing.split(io.BytesIO(path.read_bytes())):
            found += map(block.payload, range(block.records))
    return [payload for payload in found if len(payload) < 600]


def mangled(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        bit = bytes([data[at] ^ 1 << rng.randrange(8)]) if at < len(data) else b""
        other = rng.choice([b"", b"\0", b"\xff" * 9, rng.randbytes(2), data[: rng.randrange(20)]])
        start, end, new = rng.choice([(at, at + 1, bit)] * 3 + [(at, at + rng.randrange(4), other), (at, None, b"")])
        data[start:end] = new
    return bytes(data)


def fields_of(message):
    position, fields = 0, []
    while position < len(message):
        field = read_field(message, position, len(message))
        if field is None or field.end > len(message):
            return None
        fields.append((field, message[position : field.end]))
        position = field.end
    return fields


def rearranged(rng, message):
    """`message` with one field, at any depth, dropped, doubled, moved or changed, and all lengths kept right."""
    fields = fields_of(message)
    if not fields:
        return mangled(rng, message)
    parts = [stored for _, stored in fields]
    index = rng.randrange(len(parts)) if rng.random() < 0.5 else len(parts) - 1
    field = fields[index][0]
    content = message[field.start : field.end]
    if field.wire_type == 2 and rng.random() < 0.75:
        parts[index] = sized(field.number, rearranged(rng, content))
    else:
        number = varint(rng.choice([0, 1, 2, 7, 9, 19, -1, 2**32 + 1, 2_000_000_000]))
        parts[index] = rng.choice(
            [
                b"",
                parts[index] * 2,
                sized(rng.randint(1, 18), content),
                varint(field.number << 3) + number,
                parts[index] + varint(rng.randint(1, 18) << 3 | 5) + rng.randbytes(4),
                mangled(rng, parts[index]),
            ]
        )
        if rng.random() < 0.3:
            rng.shuffle(parts)
    return b"".join(parts)


def test_checksums():
    assert native.masked_crc(b"123456789") == 0xC78AB0E5
    data = random.Random(0).randbytes(20_000)
    for size in [*range(40), *range(1500, 1600), 3072, 20_000]:
        assert native.masked_crc(data[:size]) == twin.masked_crc(data[:size])


@both
def test_framing(scanner, pattern):
    rng, framing = random.Random(1), scanner.framing
    payloads = sample_payloads(framing, pattern)
    for _ in range(4 * ROUNDS):
        data = bytearray(mangled(rng, b"".join(map(framing.frame, rng.choices(payloads, k=3)))))
        end = rng.choice([len(data), rng.randint(0, len(data))])
        arguments = (data, rng.choice([0, rng.randint(0, end)]), end, framing.checksummed)
        assert native.intact_records(*arguments) == twin.intact_records(*arguments)
        assert native.find_header(*arguments) == twin.find_header(*arguments)


@both
def test_scanning_agrees_with_protobuf(scanner, pattern, monkeypatch):
    def scan(loops, blocks):
        monkeypatch.setattr(scanning, "loops", loops)
        reader = scanner()
        return [reader.scan(block) for block in blocks], reader.labels

    def block_of(payloads):
        records = list(map(scanner.framing.frame, payloads))
        return Block(scanner.framing, bytearray(b"".join(records)), 0, np.cumsum([0, *map(len, records)]))

    rng = random.Random(2)
    payloads = sample_payloads(scanner.framing, pattern)
    decoded_in_c = 0
    for _ in range(ROUNDS):
        chosen = rng.choices(payloads, k=rng.choice([1, 3, 100]))
        changes = [lambda rng, payload: payload, rearranged, rearranged, mangled]
        blocks = [block_of(rng.choice(changes)(rng, rng.choice(chosen)) for _ in range(20)) for _ in range(2)]
        (tables, labels), (expected_tables, expected_labels) = scan(native, blocks), scan(twin, blocks)
        assert labels == expected_labels
        for block, rows, expected in zip(blocks, tables, expected_tables, strict=True):
            for column in set(ROW.names) - {"value_at"}:
                assert np.array_equal(rows[column], expected[column], equal_nan=True), column
            located = rows[rows["value_at"] > 0]
            stored = [struct.unpack_from("<f", block.data, at)[0] for at in located["value_at"]]
            assert np.array_equal(stored, located["value"], equal_nan=True)
            decoded_in_c += len(located)
    assert decoded_in_c > ROUNDS


@both
def test_encoding_and_sealing(scanner, pattern):
    rng, checksummed = random.Random(3), scanner.framing.checksummed
    for _ in range(ROUNDS):
        tags = [rng.randbytes(rng.choice([0, 1, rng.randint(100, 130), rng.randint(16350, 16390)])) for _ in range(3)]
        points = [
            (rng.getrandbits(rng.randint(0, 63)) * rng.choice([1, -1]), rng.getrandbits(rng.choice([0, 41, 64])), 1, n)
            for n in rng.choices(range(3), k=rng.randrange(6))
        ]
        bounds = np.cumsum([0, *map(len, tags)]).tobytes()
        arguments = (np.array(points, POINT).tobytes(), b"".join(tags), bounds, checksummed)
        data = native.encode_scalars(*arguments)
        assert data == twin.encode_scalars(*arguments)
        ends = bytes(native.intact_records(data, 0, len(data), checksummed))
        assert len(ends) == 8 * (len(points) + 1)
        for loops in (native, twin) if checksummed and points else ():
            changed = bytearray(data[:-8] + rng.randbytes(8))
            loops.seal(changed, ends[:-8])
            assert native.intact_records(changed, 0, len(changed), True) == ends


def test_sorting():
    rng = np.random.default_rng(4)
    for _ in range(ROUNDS):
        labels, curves, count = rng.integers(1, 9, 3).tolist()
        rows = np.frombuffer(rng.bytes(7 * count * ROW.itemsize), ROW).copy()
        rows["label"] = rng.integers(0, labels, len(rows))
        arguments = (bytearray(rows), rng.integers(0, curves, labels).tobytes(), curves)
        assert native.sort_by_curve(*arguments) == twin.sort_by_curve(*arguments)


def test_many_keys_are_each_reported_once():
    tags = [b"tag%d" % number for number in range(3000)]
    points = np.zeros(9000, POINT)
    points["tag"] = np.concatenate([np.arange(3000), np.random.default_rng(5).integers(0, 3000, 6000)])
    data = native.encode_scalars(points.tobytes(), b"".join(tags), np.cumsum([0, *map(len, tags)]).tobytes(), True)
    arguments = (data, bytes(native.intact_records(data, 0, len(data), True)), True, native.key_table())
    for new in (tags, []):
        rows, keys = native.scan_values(*arguments)
        assert [key[0] for key in keys] == new
        assert np.array_equal(np.frombuffer(rows, ROW)["label"], points["tag"])


def numbers(*items):
    return np.array(items, np.int64).tobytes()


@pytest.mark.parametrize(
    "call",
    [
        lambda: native.intact_records(bytes(9), 0, 10, True),
        lambda: native.find_header(bytes(9), -1, 9, True),
        lambda: native.find_header(bytes(9), 5, 4, False),
        lambda: native.seal(bytearray(20), numbers(5)),
        lambda: native.seal(bytearray(b"\5" + bytes(19)), numbers(0)),
        lambda: native.scan_values(bytes(20), b"", True, native.key_table()),
        lambda: native.scan_values(bytes(20), numbers(0, 21), True, native.key_table()),
        lambda: native.scan_values(bytes(20), numbers(0, 15), True, native.key_table()),
        lambda: native.scan_values(bytes(20), numbers(0, 20), True, None),
        lambda: native.sort_by_curve(bytearray(ROW.itemsize), b"", 1),
        lambda: native.sort_by_curve(bytearray(ROW.itemsize), numbers(1), 1),
        lambda: native.encode_scalars(bytes(POINT.itemsize), b"tag", numbers(0), True),
        lambda: native.encode_scalars(bytes(POINT.itemsize), b"tag", numbers(0, 4), True),
    ],
)
def test_positions_outside_the_data_are_refused(call):
    with pytest.raises(ValueError):
        call()
