"""Reading .gz, .bz2, .xz and .zst files as if they were plain, compressing them again, and telling archives."""

from __future__ import annotations

import importlib
import io
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from tbbridge.errors import raise_if_out_of_memory
from tbbridge.lazy import lazy_regex
from tbbridge.storage.backend import Stream

SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".zstd")
MAGIC_SIZE = 10
#: The kinds of archive that open as folders. Each is also the scheme of its members' URLs.
OPENED_ARCHIVES = ("zip", "tar")

_MODULES = {
    "gzip": "gzip",
    "bz2": "bz2",
    "xz": "lzma",
    "zstd": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
# A tar is known by the mode, owner, group, size, date and checksum in its first header, as old ones have no magic.
_ARCHIVE_START = lazy_regex(
    rb"(?s)(?P<zip>PK(?:\x03\x04|\x05\x06|\x07\x08))|(?P<_7z>7z\xbc\xaf\x27\x1c)|(?P<rar>Rar!\x1a\x07)"
    rb"|(?P<tar>.{257}ustar(?:\x0000|  \0)|[^\0].{98}\0(?:[0-7 ]{7}\0){3}[0-7 \0]{24}[0-7 ]{6}\0 )"
)


def archive_kind(start: bytes) -> str | None:
    """The kind of archive that a file's first plain bytes announce: zip, tar, 7z, rar, or None."""
    found = _ARCHIVE_START.match(start)
    return found and str(found.lastgroup).lstrip("_")


def compression_of(start: bytes) -> str | None:
    """The method that a file's first bytes announce: gzip, bz2, xz, zstd, or None."""
    # An event file starts with an 8-byte length, which can begin like gzip. Its upper five bytes are then zero.
    if start.startswith(b"\x1f\x8b\x08") and (start[3:8] != bytes(5) or start[8:9] in (b"\0", b"\2", b"\4")):
        return "gzip"
    if start.startswith(b"BZh") and start[4:10] in (b"1AY&SY", b"\x17rE8P\x90"):
        return "bz2"
    # pzstd starts with a frame to skip.
    if start.startswith((b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18\x04\0\0\0")):
        return "zstd"
    return "xz" if start.startswith(b"\xfd7zXZ\0") else None


def decompressed(raw: io.RawIOBase, method: str, on_damage: Callable[[str], None]) -> Stream:
    """The plain bytes of `raw`. A cut or corrupt stream ends early, after a call to `on_damage`."""
    import zlib

    module = importlib.import_module(_MODULES[method])
    faults = (EOFError, OSError, zlib.error, *(vars(module).get(name, EOFError) for name in ("LZMAError", "ZstdError")))
    plain, delivered = module.open(raw, "rb"), 0

    def readinto(buffer: Any) -> int:
        nonlocal delivered
        try:
            size: int = 0 if plain.closed else plain.readinto1(buffer)
        except faults as error:
            raise_if_out_of_memory(error)
            plain.close()
            on_damage(f"the compressed data is cut or corrupt after {delivered:,} bytes ({error})")
            return 0
        delivered += size
        return size

    return Stream(readinto, raw.close)


def compressed(chunks: Iterable[bytes | memoryview], method: str) -> Iterator[bytes]:
    """`chunks`, compressed by a method that `compression_of` names."""
    import zlib

    module = importlib.import_module(_MODULES[method])
    makers: dict[str, Any] = {
        "gzip": lambda: zlib.compressobj(wbits=31),
        "bz2": lambda: module.BZ2Compressor(),
        "xz": lambda: module.LZMACompressor(),
        "zstd": lambda: module.ZstdCompressor(options={module.CompressionParameter.checksum_flag: True}),
    }
    compressor = makers[method]()
    yield from map(compressor.compress, chunks)
    yield compressor.flush()
