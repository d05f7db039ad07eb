"""Object stores and every other file system that fsspec knows."""

from __future__ import annotations

import contextlib
import errno
import functools
import itertools
import os
import re
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO

import fsspec

from tbbridge.errors import MissingExtraError, UsageError, import_extra
from tbbridge.storage.backend import OnError, PathInfo, Stream, Walk, as_os_errors, for_each, retried
from tbbridge.storage.locations import is_searched, join, parent, redact, split_archive

BLOCK_SIZE = 16 << 20
_EXTRAS = {
    "s3": ("s3fs", "s3"),
    "s3a": ("s3fs", "s3"),
    "gs": ("gcsfs", "gcs"),
    "gcs": ("gcsfs", "gcs"),
    "hf": ("huggingface_hub", "hf"),
}
# These have no folders to make, and an upload appears whole or not at all.
_OBJECT_STORES = {*_EXTRAS, "abfs", "abfss", "az", "oss", "memory"}
# Fewer retries. By default s3fs and botocore each make five, which is half an hour on a server that hangs.
_S3_CONFIG = {"retries": {"mode": "standard"}, "max_pool_connections": 16}
_VERSION_FIELDS = (
    "ETag",
    "etag",
    "generation",
    "mtime",
    "LastModified",
    "last_modified",
    "modify",
    "created",
    "blob_id",
)
# For this long after a client gave up on a server, requests fail at once and do not each wait for it.
_SECONDS_DOWN = 30.0
_PARTS = re.compile(r"(?P<wrappers>(?:\w+::)*)(?P<scheme>[\w+.-]+)://(?P<host>[^/]*)")


class Connection:
    """One file system, shared by the threads of one process."""

    def __init__(self, fs: Any, *, is_thread_safe: bool) -> None:
        self.fs = fs
        self.lock: Any = contextlib.nullcontext() if is_thread_safe else threading.RLock()
        self.down_until = 0.0
        self.down_reason = ""


def connect(root: str, scheme: str, **options: Any) -> Connection:
    """A new connection to the file system at the URL `root`."""
    if scheme in _EXTRAS:
        import_extra(*_EXTRAS[scheme])
    if scheme not in fsspec.available_protocols() and scheme not in fsspec.registry:
        raise UsageError(f"{redact(root)}: no file system is known for {scheme}://; check the spelling")
    is_s3 = root.startswith(("s3://", "s3a://"))
    if is_s3:
        options["config_kwargs"] = _S3_CONFIG | fsspec.config.conf.get("s3", {}).get("config_kwargs", {})
    try:
        fs = fsspec.url_to_fs(root, skip_instance_cache=True, use_listings_cache=False, **options)[0]
    except ImportError as error:
        raise MissingExtraError(f"{scheme}:// needs another package: {error}") from error
    if is_s3:
        fs.retries = 1
    # Clients that are not asynchronous share one socket or one file position, except the Hub's.
    return Connection(fs, is_thread_safe=fs.async_impl or scheme == "hf")


@functools.lru_cache(maxsize=32)
def _shared_connection(root: str, scheme: str, process: int) -> Connection:
    return connect(root, scheme)


class RemoteBackend:
    """The file system that `location` is on. Credentials come from its client's usual settings."""

    def __init__(self, location: str) -> None:
        parts = _PARTS.match(split_archive(location)[0])
        if parts is None:
            raise UsageError(f"{redact(location)}: is not a URL that tbbridge understands")
        self._root, self._scheme, self._wrappers = parts[0], parts["scheme"], parts["wrappers"]
        self.creates_whole = self._is_object_store = self._scheme in _OBJECT_STORES

    @functools.cached_property
    def _connection(self) -> Connection:
        return _shared_connection(self._root, self._scheme, os.getpid())

    @contextlib.contextmanager
    def _calling(self, location: str) -> Iterator[tuple[Any, str]]:
        """The file system, and its name for `location`."""
        with as_os_errors(location):
            connection = self._connection
        if time.monotonic() < connection.down_until:
            raise ConnectionError(errno.ENOTCONN, connection.down_reason)
        try:
            with connection.lock, as_os_errors(location):
                yield connection.fs, self._path(location)
        except ConnectionError as error:
            connection.down_until, connection.down_reason = time.monotonic() + _SECONDS_DOWN, str(error.strerror)
            raise

    def _path(self, location: str) -> str:
        return str(fsspec.core.strip_protocol(split_archive(location)[0].removeprefix(self._wrappers)))

    def stat(self, location: str) -> PathInfo | None:
        try:
            with as_os_errors(location):
                self._connection.down_until = 0.0  # each command starts with a stat, and tries the server afresh
            with self._calling(location) as (fs, path):
                found = _info(location, fs.info(path)) if path else PathInfo(location, True)
        except (FileNotFoundError, NotADirectoryError):
            return None
        # A store can hold both `runs` and `runs/a`. Some tools mark each folder with such an empty object.
        if self._is_object_store and found.is_file and (not found.size or location.endswith("/")):
            with contextlib.suppress(PermissionError):  # a key may allow reading, but not listing
                return PathInfo(location, True) if self.list(location) else found
        return found

    def list(self, folder: str) -> Sequence[PathInfo]:
        try:
            with self._calling(folder) as (fs, path):
                found = {_below(path, info["name"]).rstrip("/"): info for info in fs.ls(path, detail=True)}
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [_info(join(folder, name), found[name]) for name in sorted(found) if name not in ("", ".", "..")]

    def _find(self, folder: str) -> dict[str, Any]:
        """The client's details of each file below `folder`, by relative path."""
        with self._calling(folder) as (fs, path):
            # By default, fsspec silently leaves out the folders that it cannot list.
            options = {} if self._is_object_store else {"on_error": "raise"}
            found = {_below(path, name): info for name, info in fs.find(path, detail=True, **options).items()}
        return {name: info for name, info in found.items() if name and name[-1] != "/" and info["type"] != "directory"}

    def walk(self, folder: str, on_error: OnError) -> Walk:
        """One listing of all files gives the folders, since a store takes a request for each listing."""
        top = parent(join(folder, "file"))  # without a final slash
        folders: dict[tuple[str, ...], list[PathInfo]] = {(): []}
        for path, info in sorted(self._find(folder).items()):
            *parents, _ = names = path.split("/")
            location = join(top, "/" + path if path.startswith("/") else path)
            is_link = info["type"] != "file" or info.get("islink")
            entry = self.stat(location) if is_link else _info(location, info)
            if entry is None or entry.is_folder:
                on_error(location, IsADirectoryError() if entry else FileNotFoundError())
            elif ".." in names:
                on_error(location, OSError(errno.EINVAL, "its name leads outside the folder"))
            else:
                below = tuple(name for name in itertools.takewhile(is_searched, parents) if name)
                for depth in range(len(below) + 1):
                    folders.setdefault(below[:depth], [])
                if skipped := next(itertools.filterfalse(is_searched, parents), None):
                    entry = PathInfo(join(top, *below, skipped), is_folder=True)
                if entry not in folders[below][-1:]:  # a skipped folder's files come together
                    folders[below].append(entry)
        markers = {PathInfo(join(top, *below), False) for below in folders}  # an empty object named like a folder
        for below in sorted(folders):
            yield join(top, *below), [entry for entry in folders[below] if entry._replace(version="") not in markers]

    def open(self, location: str) -> Stream:
        with self._calling(location) as (fs, path):
            file = fs.open(path, "rb", block_size=BLOCK_SIZE)
        position = 0  # some clients share theirs between readers

        def read(size: int) -> bytes:
            with self._calling(location):
                file.seek(position)
                return bytes(file.read(size))

        def readinto(buffer: Any) -> int:
            nonlocal position
            data = self._fetch(lambda: read(len(buffer)))
            buffer[: len(data)] = data
            position += len(data)
            return len(data)

        return Stream(readinto, file.close)

    def read_at(self, location: str, offset: int, size: int) -> bytes:
        return self._fetch(lambda: self._read_range(location, offset, offset + size))

    def _read_range(self, location: str, start: int, end: int) -> bytes:
        with self._calling(location) as (fs, path):
            return bytes(fs.cat_file(path, start=start, end=end))

    def _fetch(self, read: Callable[[], bytes]) -> bytes:
        return retried(read)  # clients retry a request, but not a body that broke off

    @contextlib.contextmanager
    def create(self, location: str) -> Iterator[BinaryIO]:
        with tempfile.TemporaryDirectory(prefix="tbbridge-") as folder:
            upload = os.path.join(folder, "upload")
            with open(upload, "x+b") as stream:
                yield stream
            self._upload(upload, location)

    def _upload(self, file: str, location: str) -> None:
        with self._calling(location) as (fs, path):
            fs.put_file(file, path)

    def make_folder(self, folder: str) -> Sequence[str]:
        if not self._is_object_store:
            with self._calling(folder) as (fs, path):
                fs.makedirs(path, exist_ok=True)
        return ()

    def flush(self, locations: Sequence[str]) -> None:
        """A finished upload needs no flush."""

    def move(self, source: str, target: str) -> None:
        with self._calling(source) as (fs, path):
            if self._is_object_store:
                # Not `mv`, which takes brackets and stars in a name for a pattern.
                fs.cp_file(path, self._path(target))
                fs.rm_file(path)
            else:
                fs.mv(path, self._path(target))

    def remove(self, location: str) -> None:
        with self._calling(location) as (fs, path):
            fs.rm_file(path)

    def remove_tree(self, folder: str) -> None:
        for_each(self.remove, [join(folder, name) for name in self._find(folder)])
        self.remove_if_empty(folder)

    def remove_if_empty(self, folder: str) -> None:
        if not self._is_object_store:
            with contextlib.suppress(OSError), self._calling(folder) as (fs, path):
                fs.rmdir(path)


def _below(folder: str, path: str) -> str:
    """`path` relative to `folder`; empty if it is not below it."""
    prefix = f"{folder.strip('/')}/".lstrip("/")
    path = path.lstrip("/")
    return path[len(prefix) :] if path.startswith(prefix) else ""


def _version(info: Mapping[str, Any]) -> str:
    return next((str(info[field]) for field in _VERSION_FIELDS if info.get(field)), "")


def _info(location: str, info: Mapping[str, Any]) -> PathInfo:
    return PathInfo(location, info["type"] == "directory", info.get("size") or 0, _version(info))
