"""The records of W&B's and SwanLab's files, which are LevelDB logs with a header of their own and zlib's CRC-32.

The file is cut into blocks of 32 KiB. A record that does not fit in the rest of a block goes on in the next.
"""

from __future__ import annotations

import contextlib
import itertools
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from tbbridge.errors import SourceError
from tbbridge.lazy import lazy_regex
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.wording import byte_size, counted


class Signature(NamedTuple):
    """How the files of one `program` start: six bytes of `magic`, then a byte for the version."""

    program: str
    magic: bytes
    newest_version: int


WANDB = Signature("W&B", b":W&B\xe1\xbe", 1)  # version 1 holds typed values
SWANLAB = Signature("SwanLab", b":SWL\xd6\xe1", 2)  # version 2 holds protobuf in place of JSON

_BLOCK_SIZE = 1 << 15
_FILE_HEADER_SIZE = 7
_HEADER = struct.Struct("<IHB")  # checksum of the next two, length, kind
_WHOLE, _FIRST, _MIDDLE, _LAST = 1, 2, 3, 4
_SEEDS = {kind: zlib.crc32(bytes([kind])) for kind in (_WHOLE, _FIRST, _MIDDLE, _LAST)}
_POSSIBLE_HEADER_END = lazy_regex(rb"(?s)[\x01\x02](?<=[\x00-\x7f].)")
# Bounds the time that one block of noise can take.
_MOST_TRIES = 1000


def _fragment(block: bytes, start: int) -> tuple[int, bytes] | None:
    """The kind and data of the fragment at `start`; None if it is damaged."""
    checksum, length, kind = _HEADER.unpack_from(block, start)
    data = block[start + _HEADER.size : start + _HEADER.size + length]
    is_intact = kind in _SEEDS and len(data) == length and zlib.crc32(data, _SEEDS[kind]) == checksum
    return (kind, data) if is_intact else None


def _take_whole_records(block: bytes, position: int, records: list[bytes]) -> int:
    """Add the intact records that follow in one piece each, as nearly all do. Returns where they end."""
    unpack, crc32, seed, header_size = _HEADER.unpack_from, zlib.crc32, _SEEDS[_WHOLE], _HEADER.size
    with contextlib.suppress(struct.error):  # no room for another header
        while True:
            checksum, length, kind = unpack(block, position)
            start = position + header_size
            end = start + length
            data = block[start:end]
            if kind != _WHOLE or crc32(data, seed) != checksum or len(data) != length:
                break
            records.append(data)
            position = end
    return position


def _next_intact(block: bytes, start: int) -> int:
    """Where the next record starts in a block after damage; the block's length if none does."""
    for end in itertools.islice(_POSSIBLE_HEADER_END.finditer(block, start + _HEADER.size - 1), _MOST_TRIES):
        if _fragment(block, end.end() - _HEADER.size):
            return end.end() - _HEADER.size
    return len(block)


def intact_records(file: File, signature: Signature, reporter: Reporter) -> Iterator[bytes]:
    """The intact records of a file. The bytes that belong to none are reported."""
    return itertools.chain.from_iterable(record_batches(file, signature, reporter, 1))


def record_batches(file: File, signature: Signature, reporter: Reporter, blocks: int) -> Iterator[list[bytes]]:
    """As `intact_records`, with a list for the records that end in each stretch of so many `blocks`."""
    batch: list[bytes] = []
    lost: list[tuple[int, int]] = []
    pieces: list[bytes] = []
    accounted = _FILE_HEADER_SIZE  # the end of the last whole record, and of the padding after it
    record_start = offset = 0
    is_cut = True  # the only fault since `accounted` is that the file ends too soon
    with file.open(reporter) as stream:
        while block := stream.read(_BLOCK_SIZE):
            position = 0 if offset else _FILE_HEADER_SIZE
            if not offset and not _has_sound_header(block, signature, file.label):
                lost.append((0, _FILE_HEADER_SIZE))
            while position + _HEADER.size <= len(block):
                fragment = _fragment(block, position)
                if fragment is None:
                    is_cut &= _runs_off_the_end(block, position)
                    pieces, position = [], _next_intact(block, position + 1)
                    continue
                kind, data = fragment
                if kind in (_WHOLE, _FIRST):
                    pieces, record_start = [data], offset + position
                elif pieces:
                    pieces.append(data)
                else:
                    is_cut = False
                position += _HEADER.size + len(data)
                if pieces and kind in (_WHOLE, _LAST):
                    if record_start > accounted:
                        lost.append((accounted, record_start))
                    batch.append(b"".join(pieces))
                    pieces, position = [], _take_whole_records(block, position, batch)
                    is_padded = _BLOCK_SIZE - position < _HEADER.size
                    accounted, is_cut = offset + (_BLOCK_SIZE if is_padded else position), True
            offset += len(block)
            if batch and not offset % (blocks * _BLOCK_SIZE):
                yield batch
                batch = []
    if batch:
        yield batch
    if accounted < offset and is_cut:
        message = "its last record is unfinished, as after a crash; the rest was read"
        reporter.notify(NoticeKind.CUT_TAIL, message, path=file.label, span=(accounted, offset))
    elif accounted < offset:
        lost.append((accounted, offset))
    if lost:
        total = byte_size(sum(end - start for start, end in lost))
        where = f"{counted(len(lost), 'place')}, first at byte {lost[0][0]:,}"
        message = f"skipped {total} of damaged data in {where}; the rest was read"
        reporter.notify(NoticeKind.DAMAGED, message, path=file.label, span=lost[0])


def _has_sound_header(block: bytes, signature: Signature, label: str) -> bool:
    program, magic, newest_version = signature
    if block.startswith(magic) and len(block) > len(magic) and block[len(magic)] > newest_version:
        raise SourceError(f"{label}: is in version {block[len(magic)]} of {program}'s format, which is too new")
    return block.startswith(magic[: len(block)])


def _runs_off_the_end(block: bytes, start: int) -> bool:
    """Whether the fragment at `start` has a sound header, and is cut off by the end of the file."""
    _, length, kind = _HEADER.unpack_from(block, start)
    return kind in _SEEDS and len(block) < start + _HEADER.size + length <= _BLOCK_SIZE
