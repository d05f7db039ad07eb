"""Damage never gives a wrong point, and never costs an intact record."""

import io
import random
import struct
import threading

import pytest

import tbbridge
from tbbridge import NoticeKind
from tbbridge.formats.records import framing, window
from tbbridge.formats.records.framing import Gap
from tbbridge.formats.tfevents.scanning import FRAMING as EVENT_FRAMING
from tbbridge.formats.visualdl.scanning import FRAMING as RECORD_FRAMING
from tbbridge.native.records import loops
from tests.formats.records import logs
from tests.formats.records.logs import flipped, numbered, points, read_as, scalar_event, scalar_record

SCALAR = {"tfevents": scalar_event, "visualdl": scalar_record}
both = pytest.mark.parametrize("name", SCALAR)


def holding(name, content):
    """A record at step 1 whose payload holds `content`."""
    image = {"encoded_image_string": content}
    return logs.event(1, {"tag": "file", "image": image}) if name == "tfevents" else logs.record(1, "file", image=image)


@both
def test_cut_at_every_offset(name):
    records = [SCALAR[name](step) for step in range(4)]
    whole = b"".join(records)
    ends = [len(b"".join(records[:count])) for count in range(5)]
    for size in range(len(whole) + 1):
        run, notices = read_as(name, whole[:size])
        count = sum(end <= size for end in ends) - 1
        assert points(run) == numbered(range(count))
        expected = [] if size in ends else [(NoticeKind.CUT_TAIL, (ends[count], size))]
        assert [(notice.kind, notice.span) for notice in notices] == expected


@pytest.mark.parametrize("victim", [0, 2, 4])
def test_each_flipped_bit_costs_exactly_its_event(victim):
    records = [scalar_event(step) for step in range(5)]
    start = len(b"".join(records[:victim]))
    for bit in range(8 * len(records[victim])):
        run, notices = read_as("tfevents", flipped(b"".join(records), 8 * start + bit))
        assert points(run) == numbered(step for step in range(5) if step != victim)
        assert [(notice.kind, notice.span) for notice in notices] == [
            (NoticeKind.DAMAGED, (start, start + len(records[victim])))
        ]


def test_a_flipped_bit_never_costs_another_visualdl_record():
    before, victim, after = scalar_record(0) + scalar_record(1), scalar_record(2, tag="hit"), scalar_record(3) * 4
    for bit in range(8 * len(victim)):
        run, notices = read_as("visualdl", before, flipped(victim, bit), after)
        assert points(run) == numbered([0, 1, 3, 3, 3, 3])
        if bit < 80:
            assert [notice.span for notice in notices] == [(len(before), len(before + victim))]


@both
def test_a_killed_writers_half_record_is_not_completed_by_the_next_writer(name):
    make = SCALAR[name]
    for size in range(1, len(make(1))):
        run, notices = read_as(name, make(0), make(1)[:size], make(2), make(3), make(4))
        assert points(run) == numbered([0, 2, 3, 4]), size
        assert [notice.span for notice in notices] == [(len(make(0)), len(make(0)) + size)]


@both
def test_a_few_records_appended_after_a_large_cut_one(name):
    make = SCALAR[name]
    run, notices = read_as(name, make(0), holding(name, bytes(9000))[:500], make(2), make(3))
    assert points(run) == numbered([0, 2, 3])
    assert [notice.kind for notice in notices] == [NoticeKind.DAMAGED]


@both
@pytest.mark.parametrize("padding", [b"", b"pad"])
def test_records_inside_a_damaged_payload_are_not_the_files(name, padding):
    make = SCALAR[name]
    inner = make(1000) + make(2000)
    outer = holding(name, padding + inner + padding)
    for bit in [*range(128), *range(128, 8 * len(outer), 5)]:
        assert points(read_as(name, make(0), flipped(outer, bit), make(2))[0]) == numbered([0, 2]), bit
    for size in range(len(outer)):
        assert points(read_as(name, make(0), outer[:size])[0]) == numbered([0]), size


@both
@pytest.mark.parametrize("filling", [bytes(4096), b"\xff" * 70_000, random.Random(1).randbytes(2_500_000)], ids=len)
def test_overwritten_stretches(name, filling):
    first, second = SCALAR[name](0), SCALAR[name](1)
    run, (notice,) = read_as(name, filling, first, filling, second, filling)
    assert points(run) == numbered([0, 1])
    assert notice.span == (0, len(filling))
    assert f"{len(filling) + len(first)}-{2 * len(filling) + len(first)}" in notice.message


@both
def test_a_length_is_never_trusted(name):
    for length in (2**31 - 1, 2**40, 2**64 - 1):
        header = struct.pack("<Q", length)
        header += struct.pack("<I", loops.masked_crc(header)) if name == "tfevents" else b""
        run, notices = read_as(name, SCALAR[name](0), header, SCALAR[name](1))
        assert (points(run), len(notices)) == (numbered([0, 1]), 1)


@both
def test_a_sound_frame_around_no_message(name):
    nonsense = logs.framed(b"\x2a\x05ab") if name == "tfevents" else logs.prefixed(b"\x0a\x02\x12\x09")
    first = SCALAR[name](0)
    run, (notice,) = read_as(name, first, nonsense, SCALAR[name](1))
    assert points(run) == numbered([0, 1])
    assert (notice.kind, notice.span) == (NoticeKind.DAMAGED, (len(first), len(first + nonsense)))


def test_many_places_make_one_notice():
    run, (notice,) = read_as("tfevents", (scalar_event(1) + flipped(scalar_event(2), 200)) * 500)
    assert points(run) == numbered([1] * 500)
    assert "and 497 more places" in notice.message


def test_overlapping_headers_are_not_each_checked_to_their_end(monkeypatch):
    def header(length):
        return struct.pack("<QI", length, loops.masked_crc(struct.pack("<Q", length)))

    data = (header(12) + header(100_000) + bytes(4)) * 8000
    checked, check = [], loops.intact_records

    def counting(data, start, end, checksummed):
        length = int.from_bytes(data[start : start + 8], "little")
        checked.append(length if length <= end - start else 0)
        return check(data, start, end, checksummed)

    monkeypatch.setattr(loops, "intact_records", counting)
    assert not read_as("tfevents", data)[0].series
    assert sum(checked) < 20 * len(data)


@pytest.mark.parametrize(("framing", "make"), [(EVENT_FRAMING, scalar_event), (RECORD_FRAMING, scalar_record)])
def test_pieces_account_for_every_byte_however_the_stream_delivers_them(framing, make):
    class Trickle(io.BytesIO):
        def readinto(self, buffer):
            return super().readinto(memoryview(buffer)[: rng.randint(1, 90)])

    def split(stream):
        stored, gaps = b"", set()
        for piece in framing.split(stream):
            gaps.update(range(*piece.span) if isinstance(piece, Gap) else ())
            stored += piece.data if isinstance(piece, Gap) else piece.stored(0, piece.records)
        return stored, gaps

    rng = random.Random(2)
    whole = b"".join(map(make, range(20)))
    for _ in range(150):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(data))
            data[start : start + rng.randrange(60)] = rng.randbytes(rng.randrange(60))
        assert split(io.BytesIO(data))[0] == data
        assert split(Trickle(data)) == split(io.BytesIO(data))


def test_strict_fails_on_damage_but_not_on_a_cut_tail():
    logs.save(f"cut/{logs.EVENT_FILE}", scalar_event(0), scalar_event(1)[:-1])
    assert points(tbbridge.read("cut", strict=True)["."]) == numbered([0])
    logs.save(f"bad/{logs.EVENT_FILE}", scalar_event(0), flipped(scalar_event(1), 150))
    with pytest.raises(tbbridge.DamageError, match=r"host: damaged at bytes 40-82"):
        tbbridge.read("bad", strict=True)


@both
@pytest.mark.parametrize("seed", range(6))
def test_reading_ahead_changes_nothing(name, seed, monkeypatch):
    chance = random.Random(seed)
    sizes = [chance.choice([5_000, 20_000, 90_000]) for _ in range(40)]
    data = b"".join(holding(name, chance.randbytes(size)) + SCALAR[name](step) for step, size in enumerate(sizes))
    for _ in range(seed):
        data = flipped(data, chance.randrange(8 * len(data)))[: -chance.randrange(1, 3000)]
    run, notices = read_as(name, data)

    handed_over = []
    take_over = window.Window._take_over
    monkeypatch.setattr(window.Window, "_take_over", lambda *both: handed_over.append(1) or take_over(*both))
    monkeypatch.setattr(framing, "_WORTH_A_THREAD", 0)
    monkeypatch.setattr(window, "_HEADROOM", 30_000)
    monkeypatch.setattr(window, "_SIZE_FOR_MEDIA", 100_000)
    again, same_notices = read_as(name, data)
    assert len(handed_over) > 3
    assert (again, again.contents, same_notices) == (run, run.contents, notices)
    assert len(points(run)) >= 38 - seed


def test_a_reader_that_is_dropped_midway_leaves_no_thread(monkeypatch):
    monkeypatch.setattr(framing, "_WORTH_A_THREAD", 0)
    data = holding("tfevents", bytes(20_000)) * 500
    before = set(threading.enumerate())
    pieces = EVENT_FRAMING.split(io.BytesIO(data))
    assert any(set(threading.enumerate()) - before for _ in pieces)
    del pieces
    assert set(threading.enumerate()) <= before
