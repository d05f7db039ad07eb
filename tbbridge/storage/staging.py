"""Writing files so that each appears whole or not at all."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

from tbbridge.errors import OutputError, reason
from tbbridge.storage.backend import backend_for
from tbbridge.storage.leftovers import clear_leftovers, random_name, staging_name
from tbbridge.storage.locations import (
    PRIVATE_PREFIX,
    STANDARD_STREAM,
    base_name,
    identity,
    is_url,
    join,
    parent,
    redact,
    split_archive,
)


@contextlib.contextmanager
def writing(location: str) -> Iterator[None]:
    """Turns the system's errors into ours. A closed pipe is no failure, so it passes as it is."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        label = "standard output" if location == STANDARD_STREAM else redact(location)
        raise OutputError(f"{label}: cannot write: {redact(reason(error))}") from error


class Output(NamedTuple):
    """Where to write. `sources` holds the identities of the files being read, which nothing may replace.

    `only_ours` says that `force` is there for an update, and so covers only what tbbridge wrote.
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
    """Files for the folder `root`, held in a private sub-folder until `commit` moves them into place."""

    def __init__(self, root: str) -> None:
        self.root = root
        # Nothing can be moved within an archive, so its new members wait beside it.
        self._archive = identity(split_archive(root)[1]) if root.startswith("zip://") and "::" in root else None
        self.folder = join(parent(self._archive) if self._archive else root, staging_name())
        self._moves: list[tuple[str, str]] = []
        self._removals: list[str] = []
        with writing(root):
            existing = backend_for(root).stat(root)
            if existing and not existing.is_folder:
                raise OutputError(f"{redact(root)}: is a file, but a folder is needed; choose another output with -o")
            if existing:
                clear_leftovers(parent(self.folder))
            self._made = list(backend_for(self.folder).make_folder(self.folder))

    def stage(self, chunks: Iterable[bytes | memoryview]) -> str:
        return stage_in(self.folder, chunks)

    def place(self, staged: str, target: str) -> None:
        """At the commit, move a staged file to `target`."""
        self._moves.append((staged, target))

    def remove(self, location: str) -> None:
        """At the commit, after all moves, remove `location` unless a new file took its place."""
        self._removals.append(location)

    def commit(self) -> None:
        """Carry out what was asked so far. More may follow; `close` ends it."""
        backend = backend_for(self.root)
        targets = {target for _, target in self._moves}
        folders = sorted({parent(target) for target in targets})
        with writing(self.root):
            backend.flush([staged for staged, _ in self._moves])
            for folder in folders:
                self._made += backend.make_folder(folder)
            with interrupts_held():
                self._swap([location for location in self._removals if location not in targets])
            backend.flush(folders)
        self._moves, self._removals = [], []

    def _swap(self, removals: Sequence[str]) -> None:
        backend = backend_for(self.root)
        if self._archive:
            from tbbridge.storage import zips

            zips.rewrite(self._archive, {target: staged for staged, target in self._moves}, removals)
        elif is_url(self.root):
            from tbbridge.storage.transfers import for_each

            # Our own records say which files are there, so they must not arrive before those.
            records = [move for move in self._moves if base_name(move[1]).startswith(PRIVATE_PREFIX)]
            for_each(lambda move: backend.move(*move), (move for move in self._moves if move not in records))
            for_each(backend.remove, removals)
            for_each(lambda move: backend.move(*move), records)
        else:
            for staged, target in self._moves:
                backend.move(staged, target)
            for location in removals:
                backend.remove(location)

    def close(self) -> None:
        """Discard whatever was not committed, and the folders made for it."""
        _discard(self.folder, [self.folder], self._made)


def names_in(folder: str) -> list[str]:
    """The names of the files and folders directly in an output folder; none if it does not exist."""
    with writing(folder):
        return [base_name(found.location) for found in backend_for(folder).list(folder)]


def stage_in(staging_folder: str, chunks: Iterable[bytes | memoryview]) -> str:
    """Write a new file into a staging folder, from any process that can reach it."""
    staged = join(staging_folder, random_name())
    with writing(parent(staging_folder)), backend_for(staged).create(staged) as stream:
        for chunk in chunks:
            stream.write(chunk)
    return staged


class StagedFile:
    """One output file, written through `stream`.

    Standard output, pipes and devices get their bytes at once, unless the writer must be able to seek.
    """

    def __init__(self, output: Output, *, seekable: bool = False) -> None:
        self._location = location = output.location
        self._made: Sequence[str] = ()
        self._staged: str | None = None
        self._passage: BinaryIO | None = None
        self.stream: BinaryIO
        with writing(location):
            existing = None if location == STANDARD_STREAM else backend_for(location).stat(location)
            if existing and existing.is_folder:
                raise OutputError(f"{redact(location)}: is a folder, but this format is one file; name the file")
            if location == STANDARD_STREAM:
                self._passage = sys.stdout.buffer
            elif existing and existing.size < 0:
                self._passage = open(location, "wb")  # noqa: SIM115
            elif existing:
                archives = frozenset(split_archive(source)[1] for source in output.sources)
                output._replace(sources=output.sources | archives).check_replaceable(location)
            if self._passage and not seekable:
                self.stream = self._passage
            elif self._passage:
                import tempfile

                self.stream = tempfile.TemporaryFile()  # noqa: SIM115
            elif is_url(location):
                self.stream = backend_for(location).create(location)
            else:
                self._location = identity(location) if existing else location
                self._made = backend_for(location).make_folder(parent(self._location))
                self._staged = join(parent(self._location), staging_name())
                clear_leftovers(parent(self._location))
                self.stream = backend_for(location).create(self._staged)

    def __enter__(self) -> StagedFile:
        return self

    def __exit__(self, *error: object) -> None:
        self.abort()

    def commit(self) -> None:
        import shutil

        with writing(self._location):
            self.stream.flush()
            if self._staged:
                self.stream.close()
                backend = backend_for(self._location)
                backend.flush([self._staged])
                backend.move(self._staged, self._location)
                backend.flush([parent(self._location)])
            elif self._passage is None:
                self.stream.__exit__(None, None, None)  # a URL's stream is sent as its `with` block ends
            elif self.stream is not self._passage:
                self.stream.seek(0)
                shutil.copyfileobj(self.stream, self._passage)
                self._passage.flush()
        self._staged = None
        self.abort()

    def abort(self) -> None:
        for stream in (self.stream, self._passage):
            if stream is not None and stream is not getattr(sys.stdout, "buffer", None):
                with contextlib.suppress(OSError):
                    stream.close()
        if self._staged:
            with contextlib.suppress(OSError):
                backend_for(self._staged).remove(self._staged)
            _discard(self._staged, [], self._made)


def write_file(output: Output, content: bytes) -> None:
    with StagedFile(output) as staged, writing(output.location):
        staged.stream.write(content)
        staged.commit()


def _discard(root: str, trees: Sequence[str], made: Sequence[str]) -> None:
    # Runs while another error is on its way up, which must not be masked.
    with contextlib.suppress(OSError), interrupts_held():
        backend = backend_for(root)
        for tree in trees:
            backend.remove_tree(tree)
        for folder in reversed(made):
            backend.remove_if_empty(folder)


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
