"""The members of a zip or tar archive, as a file system to read. No member is ever written to disk under its name."""

from __future__ import annotations

import contextlib
import functools
import io
import mmap
import posixpath
import stat
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from tbbridge import limits
from tbbridge.errors import reason
from tbbridge.storage.backend import COPY_SIZE, Backend, PathInfo, Stream
from tbbridge.storage.compression import MAGIC_SIZE, archive_kind, compression_of, decompressed
from tbbridge.storage.locations import is_url, redact

_MOST_MEMBERS = 10**6
_MOST_LEVELS = 100
_LONGEST_LINK = 4096
_MOST_LINKS_IN_A_ROW = 40
_ZIP_ENCRYPTED, _ZIP_UTF8 = 0x1, 0x800

#: Gives the bytes at an offset, up to a size. It keeps no position, so threads and forked workers can share it.
_ReadAt = Callable[[int, int], bytes]


class _Member(NamedTuple):
    size: int
    version: str
    open: Callable[[], IO[bytes]]
    expansion: float  # its size over the bytes that it takes in the archive
    link: str | None = None  # the target of a symbolic link
    is_cut: bool = False


class Members:
    """Has the methods of an fsspec file system that reading needs.

    fsspec's own go through the whole archive for each folder, and unpack a compressed tar again for each member.
    """

    def __init__(self, archive: PathInfo) -> None:
        self._label = redact(archive.location)
        #: What cannot be read: a member's path, or "" for the archive, with the reason.
        self.faults: dict[str, str] = {}
        self._files: dict[str, _Member] = {}
        self._folders: dict[str, set[str]] = {"": set()}

    def _add(self, name: str, member: _Member) -> None:
        path = plain_name(name)
        # macOS keeps each file's attributes in a second member.
        if not path or path.startswith("__MACOSX/") or posixpath.basename(path).startswith("._"):
            return
        limits.check(self._label, "the depth of a member", path.count("/"), _MOST_LEVELS, "folders")
        limits.check(self._label, "its content", len(self._files) + 1, _MOST_MEMBERS, "members")
        if path in self._files:
            self.faults[path] = "an earlier member of the same name; as in unpacking, only the last is read"
        self._files[path] = member
        while path and path not in (siblings := self._folders.setdefault(posixpath.dirname(path), set())):
            siblings.add(path)
            path = posixpath.dirname(path)

    def _followed(self, path: str) -> str:
        """Where the links from `path` end. Only members are looked up, so no link leads out of the archive."""
        for _ in range(_MOST_LINKS_IN_A_ROW):
            member = self._files.get(path)
            if member and member.link is not None:
                path = posixpath.normpath(posixpath.join(posixpath.dirname(path), member.link))
            elif member or path in self._folders:
                return path
            else:
                break
        raise FileNotFoundError

    def _entry(self, path: str) -> dict[str, Any]:
        if (member := self._files.get(path)) is None:
            return {"name": path, "type": "directory"}
        kind = "file" if member.link is None else "link"
        return {"name": path, "type": kind, "size": member.size, "etag": member.version}

    def info(self, path: str) -> dict[str, Any]:
        target = self._followed(path)
        # Only a walk of the archive reports a cut, so a cut member that is given by path must fail here.
        if target == path and path in self._files and self._files[path].is_cut:
            raise OSError("the archive is cut within this member; give the whole archive to read what is left")
        return self._entry(target) | {"name": path}

    def ls(self, path: str, detail: bool) -> Iterator[dict[str, Any]]:
        for name in self._folders.get(path, ()):
            with contextlib.suppress(FileNotFoundError):
                yield self._entry(self._followed(name)) | {"name": name}

    def find(self, path: str, **options: Any) -> dict[str, Any]:
        return {name: self._entry(name) for name in self._files if not path or name.startswith(f"{path}/")}

    def expansion(self, path: str) -> float:
        return self._files[self._followed(path)].expansion

    def open(self, path: str, *mode: str, **options: Any) -> IO[bytes]:
        return self._files[self._followed(path)].open()

    def cat_file(self, path: str, start: int, end: int) -> bytes:
        with self.open(path) as member:
            member.seek(start)
            return member.read(end - start)


class ZipMembers(Members):
    def __init__(self, archive: PathInfo, holder: Backend) -> None:
        super().__init__(archive)
        read_at, size = _plain_bytes(archive, holder, self.faults)
        try:
            self.zip = zipfile.ZipFile(_byte_range(read_at, 0, size))
        except zipfile.BadZipFile:
            if archive_kind(read_at(0, tarfile.BLOCKSIZE)) != "zip":
                raise
            raise OSError("the zip is cut or corrupt, and has no list of members; `zip -FF` may recover some") from None
        files = [info for info in self.zip.infolist() if not info.filename.endswith(("/", "\\"))]
        limits.IN_BULK.check(self._label, sum(info.file_size for info in files), archive.size)
        if files and all(info.flag_bits & _ZIP_ENCRYPTED for info in files):
            raise OSError("the zip is encrypted; unpack it with its password")
        for info in files:
            name, link = zip_name(info), None
            if info.flag_bits & _ZIP_ENCRYPTED:
                self.faults[name] = "it is encrypted; unpack it with its password"
                continue
            if stat.S_ISLNK(info.external_attr >> 16) and info.file_size <= _LONGEST_LINK:
                link = self.zip.read(info).decode(errors="replace")
            content = functools.partial(self.zip.open, info)
            expansion = info.file_size / max(1, info.compress_size) * max(1, size / archive.size)
            self._add(name, _Member(info.file_size, f"{info.CRC:08x}", content, expansion, link))


class TarMembers(Members):
    def __init__(self, archive: PathInfo, holder: Backend) -> None:
        super().__init__(archive)
        read_at, size = _plain_bytes(archive, holder, self.faults)
        end, last = 0, ""
        with contextlib.suppress(tarfile.ReadError), tarfile.TarFile(fileobj=_byte_range(read_at, 0, size)) as tar:
            for info in tar:
                end, last = tar.offset, plain_name(info.name)
                if info.issparse():
                    self.faults[last] = "it is stored as a sparse file; unpack it"
                elif info.islnk() and plain_name(info.linkname) in self._files:
                    self._add(last, self._files[plain_name(info.linkname)])
                elif info.isreg() or info.issym() or info.islnk():
                    present = min(info.size, size - info.offset_data)
                    content = functools.partial(_byte_range, read_at, info.offset_data, present)
                    link = None if info.isreg() else info.linkname
                    # A member has no checksum, and reproducible archives give all members one date.
                    member = _Member(present, archive.version, content, size / archive.size, link, present < info.size)
                    self._add(last, member)
        # A whole tar ends in zeros. `tarfile` stops at a bad header without a word.
        if read_at(end, tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            if not last:
                raise OSError(self.faults.get("", "it is no tar archive, or is cut before its first member"))
            self.faults[""] = f"the tar is cut or corrupt at {last!r}; only what comes before the break is read"


def plain_name(name: str) -> str:
    """`a/b` for the `./a/b`, `/a/b` and `a\\b` that archivers write."""
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", "."))


def zip_name(info: zipfile.ZipInfo) -> str:
    """A member's plain name. The archivers of macOS and Linux write UTF-8 without saying so."""
    with contextlib.suppress(UnicodeError):
        if not info.flag_bits & _ZIP_UTF8:
            return plain_name(info.filename.encode("cp437").decode())
    return plain_name(info.filename)


def _plain_bytes(archive: PathInfo, holder: Backend, faults: dict[str, str]) -> tuple[_ReadAt, int]:
    """The archive's bytes and their number. One that is compressed or at a URL is copied once, to a nameless file."""
    method = compression_of(holder.read_at(archive.location, 0, MAGIC_SIZE))
    if not method and not is_url(archive.location):
        return functools.partial(holder.read_at, archive.location), archive.size
    stored = holder.open(archive.location)
    stream = packed = Stream(lambda buffer: stored.readinto(buffer) or 0, stored.close)
    if method:
        stream = decompressed(stream, method, functools.partial(faults.__setitem__, ""))
    with stream, tempfile.TemporaryFile(buffering=0) as copy:
        while chunk := stream.read(COPY_SIZE):
            limits.IN_BULK.check(redact(archive.location), stream.delivered, packed.delivered)
            try:
                while chunk:
                    chunk = chunk[copy.write(chunk) :]
            except OSError as error:
                raise OSError(f"cannot copy it to {tempfile.gettempdir()}: {reason(error)}; set TMPDIR") from error
        data = mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) if copy.tell() else b""
    return lambda offset, size: data[offset : offset + size], len(data)


def _byte_range(read_at: _ReadAt, start: int, size: int) -> io.BufferedReader:
    return io.BufferedReader(_ByteRange(read_at, start, size))


class _ByteRange(io.RawIOBase):
    """`size` bytes from `start` on, as a file with a position of its own."""

    def __init__(self, read_at: _ReadAt, start: int, size: int) -> None:
        self._read_at, self._start, self._size, self._position = read_at, start, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}[whence]
        if position < 0:
            raise OSError("the archive is corrupt")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        data = self._read_at(self._start + self._position, max(0, min(len(buffer), self._size - self._position)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
