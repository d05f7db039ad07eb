"""Writing files so that each appears whole or not at all: they wait in a private folder, and then move into place."""

from __future__ import annotations

import contextlib
import errno
import functools
import os
import re
import sys
import zlib
from collections.abc import Generator, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from tbbridge.errors import OutputError, reason
from tbbridge.notices import Reporter
from tbbridge.storage import attributes
from tbbridge.storage.files import backend_for
from tbbridge.storage.locations import (
    STAGING_PREFIX,
    STANDARD_STREAM,
    SWAP_LIST,
    base_name,
    identity,
    is_url,
    join,
    parent,
    redact,
    split_archive,
)
from tbbridge.storage.swap import Swap, finish_interrupted


@contextlib.contextmanager
def writing(location: str) -> Iterator[None]:
    """Turns an OSError into an OutputError that names `location`. A closed pipe is no failure, and passes as it is."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        if sys.platform == "win32" and location == STANDARD_STREAM and error.errno == errno.EINVAL:
            raise BrokenPipeError from None  # as Windows reports it
        label = "standard output" if location == STANDARD_STREAM else redact(location)
        raise OutputError(f"{label}: cannot write: {redact(reason(error))}") from error


def names_in(folder: str) -> list[str]:
    """The names of the files and folders directly in an output folder; none if it does not exist."""
    with writing(folder):
        return [base_name(found.location) for found in backend_for(folder).list(folder)]


class Output(NamedTuple):
    """Where to write. `sources` holds the identities of the files being read, which nothing may replace.

    With `only_ours`, as in an update, `force` replaces only what tbbridge wrote.
    """

    location: str
    force: bool = False
    sources: frozenset[str] = frozenset()
    only_ours: bool = False

    def check_replaceable(self, location: str, refusal: str = "already exists") -> None:
        """Raise unless the existing file at `location` may be replaced or removed."""
        if identity(location) in self.sources:
            raise OutputError(f"{redact(location)}: is a source, and is never replaced; choose another output with -o")
        if not self.force:
            raise OutputError(f"{redact(location)}: {refusal}; pass --force to replace it, or choose another -o")


class Staging:
    """Files for the folder `root`, held in the private `folder` until `commit` moves them into place.

    Errors name `label`, which is `root` unless given. The writer that holds the folder's lock passes a `reporter`,
    and first finishes any commit that was interrupted there.
    """

    def __init__(self, root: str, label: str | None = None, *, reporter: Reporter | None = None) -> None:
        self.root = root
        self._label = label or root
        # Nothing can be moved within a zip file, so its new members wait beside it.
        self._zip = identity(split_archive(root)[1]) if root.startswith("zip://") and "::" in root else None
        name = f"{_folder_prefix()}{os.getpid()}-{_random_name()}"
        self.folder = join(parent(self._zip) if self._zip else root, name)
        self._swap = Swap(self.folder)
        with writing(self._label):
            existing = backend_for(root).stat(root)
            if existing and not existing.is_folder:
                raise OutputError(f"{redact(root)}: is a file, but a folder is needed; choose another output with -o")
            for earlier in _staging_folders(parent(self.folder)) if existing or self._zip else ():
                was_interrupted = reporter and not self._zip and finish_interrupted(earlier, reporter)
                if _is_abandoned(base_name(earlier)) or (was_interrupted and not is_url(earlier)):
                    _clear(earlier)
            self._made = list(backend_for(self.folder).make_folder(self.folder))

    def stage(self, chunks: Iterable[bytes | memoryview]) -> str:
        """Write a new file into `folder`, and return its location."""
        return stage_in(self.folder, chunks)

    def place(self, staged: str, target: str) -> None:
        """At the commit, move a staged file to `target`."""
        self._swap.moves[target] = staged

    def remove(self, location: str) -> None:
        """At the commit, after all moves, remove `location` unless a new file took its place."""
        self._swap.removals.append(location)

    def commit(self) -> None:
        """Make the moves and removals asked for so far. More may be staged afterwards, until `close`."""
        backend, swap = backend_for(self.root), self._swap
        with writing(self._label):
            if not is_url(self.root):
                self._keep_attributes()
            swap.removals = [location for location in swap.removals if location not in swap.moves]
            backend.flush(list(swap.moves.values()))
            for folder in sorted(set(map(parent, swap.moves))):
                self._made += backend.make_folder(folder)
            with interrupts_held():
                self._rewrite_zip(self._zip) if self._zip else swap.carry_out()
        self._swap = Swap(self.folder)

    def _keep_attributes(self) -> None:
        """A new file gets the permissions and owner of the one that it replaces, or else of one removed beside it."""
        removed = {parent(location): location for location in self._swap.removals}
        for target, staged in self._swap.moves.items():
            _copy_attributes(target if os.path.isfile(target) else removed.get(parent(target)), staged)

    def _rewrite_zip(self, location: str) -> None:
        from tbbridge.storage.archives import ArchiveBackend

        with StagedFile(Output(location, force=True), seekable=True) as archive:
            ArchiveBackend(self.root, backend_for).rewrite_zip(archive.stream, self._swap.moves, self._swap.removals)
            archive.commit()

    def close(self) -> None:
        """Discard whatever was not committed, and the folders made for it. What a commit left half done stays."""
        if self._swap.is_half_done:
            return
        # This runs while another error is on its way up, and must not mask it.
        with contextlib.suppress(OSError), interrupts_held():
            backend = backend_for(self.folder)
            self._swap.call_off()
            backend.remove_tree(self.folder)
            for folder in reversed(self._made):
                backend.remove_if_empty(folder)


def _copy_attributes(original: str | None, staged: str) -> None:
    # Some file systems have no permissions to set.
    with contextlib.suppress(OSError):
        if original:
            attributes.copy_attributes(original, staged)


def stage_in(staging_folder: str, chunks: Iterable[bytes | memoryview]) -> str:
    """`Staging.stage` for a worker process, which is given only the `folder`."""
    staged = join(staging_folder, _random_name())
    with writing(parent(staging_folder)), backend_for(staged).create(staged) as stream:
        for chunk in chunks:
            stream.write(chunk)
    return staged


class StagedFile:
    """One output file, written through `stream`. As a context manager it aborts, unless `commit` was reached."""

    def __init__(self, output: Output, *, seekable: bool = False) -> None:
        self._location = output.location
        self._steps = _deliver(output, seekable)
        with writing(self._location):
            self.stream = next(self._steps)

    def __enter__(self) -> StagedFile:
        return self

    def __exit__(self, *error: object) -> None:
        self.abort()

    def commit(self, last_bytes: bytes = b"") -> None:
        with writing(self._location):
            if last_bytes:
                self.stream.write(last_bytes)
            next(self._steps, None)

    def abort(self) -> None:
        with contextlib.suppress(OSError):
            self._steps.close()


def _deliver(output: Output, seekable: bool) -> Generator[BinaryIO, None, None]:
    """Yields the stream to write to. Resuming the generator puts the file in place; closing it discards the file."""
    location = output.location
    existing = None if location == STANDARD_STREAM else backend_for(location).stat(location)
    if existing and existing.is_folder:
        raise OutputError(f"{redact(location)}: is a folder, but this format is one file; name the file")
    if location == STANDARD_STREAM or (existing and existing.size < 0):
        yield from _deliver_to_pipe(location, seekable)
        return
    if existing:
        archives = frozenset(split_archive(source)[1] for source in output.sources)
        output._replace(sources=output.sources | archives).check_replaceable(location)
    if backend_for(location).creates_whole:
        with backend_for(location).create(location) as stream:
            yield stream
        return
    # Through a link, the file that it points to is replaced.
    target = identity(location) if existing and not is_url(location) else location
    with contextlib.closing(Staging(parent(target), label=location)) as staging:
        staged = join(staging.folder, _random_name())
        with backend_for(staged).create(staged) as stream:
            if existing and not is_url(target):
                _copy_attributes(target, staged)  # a private file's content is private from the first byte
            yield stream
        staging.place(staged, target)
        staging.commit()


def _deliver_to_pipe(location: str, seekable: bool) -> Iterator[BinaryIO]:
    """Standard output, a pipe or a device gets its bytes at once, unless the writer must be able to seek."""
    with contextlib.nullcontext(sys.stdout.buffer) if location == STANDARD_STREAM else open(location, "wb") as pipe:
        if seekable:
            import shutil
            import tempfile

            with tempfile.TemporaryFile() as stream:
                yield stream
                stream.seek(0)
                shutil.copyfileobj(stream, pipe)
        else:
            yield pipe
        pipe.flush()


def write_file(output: Output, content: bytes) -> None:
    with StagedFile(output) as staged:
        staged.commit(content)


def _random_name() -> str:
    # Viewers load any name with `tfevents` or `vdlrecords` in it, so staged names never derive from real ones.
    return os.urandom(8).hex()


@functools.cache
def _folder_prefix() -> str:
    """How a staging folder's name starts, before the process ID. Processes that can see one another share it."""
    place = os.environ.get("COMPUTERNAME", "") if sys.platform == "win32" else os.uname().nodename
    with contextlib.suppress(OSError):
        place += os.readlink("/proc/self/ns/pid")  # containers may share a host name
    return f"{STAGING_PREFIX}{zlib.crc32(os.fsencode(place)):08x}-"


def _staging_folders(folder: str) -> list[str]:
    try:
        names = names_in(folder) if is_url(folder) else os.listdir(folder)
    except (OSError, OutputError):
        return []  # writing may be allowed where listing is not
    return [join(folder, name) for name in sorted(names) if name.startswith(STAGING_PREFIX)]


def _clear(staging_folder: str) -> None:
    """Remove what a dead process had staged, unless it had begun to move it into place."""
    backend = backend_for(staging_folder)
    with contextlib.suppress(OSError):
        # An earlier release staged a single file without a folder.
        if (found := backend.stat(staging_folder)) and not backend.stat(join(staging_folder, SWAP_LIST)):
            (backend.remove_tree if found.is_folder else backend.remove)(staging_folder)


def _is_abandoned(name: str) -> bool:
    if not name.startswith(_folder_prefix()):
        return False
    import psutil

    owner = re.fullmatch(r"(\d{1,9})-[0-9a-f]{16}", name.removeprefix(_folder_prefix()))
    return owner is not None and not psutil.pid_exists(int(owner[1]))


@contextlib.contextmanager
def interrupts_held() -> Iterator[None]:
    """Delays Ctrl-C and SIGTERM until the block is over."""
    import signal
    import threading

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
        if signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
