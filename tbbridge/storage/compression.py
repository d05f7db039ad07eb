"""Reading .gz, .bz2 and .xz files as if they were plain, and compressing them again."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tbbridge.storage.backend import Stream

SUFFIXES = (".gz", ".bz2", ".xz")
MAGIC_SIZE = 10


def compression_of(start: bytes) -> str | None:
    """The method that a file's first bytes announce: gzip, bz2, xz, or None."""
    # An event file starts with an 8-byte length, which can begin like gzip. Its upper five bytes are then zero.
    if start.startswith(b"\x1f\x8b\x08") and (start[3:8] != bytes(5) or start[8:9] in (b"\0", b"\2", b"\4")):
        return "gzip"
    if start.startswith(b"BZh") and start[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bz2"
    return "xz" if start.startswith(b"\xfd7zXZ\0") else None


def decompressed(raw: io.RawIOBase, method: str, on_damage: Callable[[str], None]) -> Stream:
    """The plain bytes of `raw`. A cut or corrupt stream ends early, after a call to `on_damage`."""
    import bz2
    import gzip
    import lzma
    import zlib

    openers: dict[str, Any] = {"gzip": gzip.open, "bz2": bz2.open, "xz": lzma.open}
    plain, delivered = openers[method](raw, "rb"), 0

    def readinto(buffer: Any) -> int:
        nonlocal delivered
        try:
            size: int = 0 if plain.closed else plain.readinto1(buffer)
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            plain.close()
            on_damage(f"the compressed data is cut or corrupt after {delivered:,} bytes ({error})")
            return 0
        delivered += size
        return size

    return Stream(readinto, raw.close)


def compressed(chunks: Iterable[bytes | memoryview], method: str) -> Iterator[bytes]:
    """`chunks`, compressed by a method that `compression_of` names."""
    import bz2
    import lzma
    import zlib

    makers: dict[str, Any] = {
        "gzip": lambda: zlib.compressobj(wbits=31),
        "bz2": bz2.BZ2Compressor,
        "xz": lzma.LZMACompressor,
    }
    compressor = makers[method]()
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
