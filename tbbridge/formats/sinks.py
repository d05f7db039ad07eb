"""Where runs go. The two base sinks carry the rules on staging and replacing, so formats only encode."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import BinaryIO, NamedTuple

from tbbridge import storage
from tbbridge.errors import OutputError, UsageError
from tbbridge.formats.inputs import Context
from tbbridge.model import Run, RunFiles, Tracking
from tbbridge.storage import File, Output, StagedFile, filenames
from tbbridge.storage.backend import PathInfo
from tbbridge.storage.files import backend_for
from tbbridge.storage.locations import absolute
from tbbridge.storage.replacing import LogStaging
from tbbridge.storage.staging import stage_in, writing

#: Turns a run into its files. It must pickle, so that workers can run it.
Encoder = Callable[[Run, Context], RunFiles]
Narrower = Callable[[Collection[str]], Mapping[str, str]]


class StagedRun(NamedTuple):
    """A run as files in the staging folder."""

    name: str
    files: list[tuple[str, str]]  # (file name, staged location)


class Placement(NamedTuple):
    """How a sink stored a run: under `name`, as if the write `options` had been given, and with this `tracking`."""

    name: str
    options: tuple[tuple[str, str], ...] = ()
    tracking: Tracking | None = None


class Stager(NamedTuple):
    """The part of writing a run that a worker in another process, or on another machine, can do."""

    staging_folder: str
    encode: Encoder

    def __call__(self, run: Run, context: Context) -> StagedRun:
        files = run.originals.files(run) if run.originals else self.encode(run, context)
        return StagedRun(run.name, [(name, stage_in(self.staging_folder, chunks)) for name, chunks in files])


class Sink:
    """Takes runs one at a time. Nothing shows before `commit`, and `abort` leaves nothing behind.

    A subclass needs `add`, `commit` and `abort`. One with a `stager` has its runs encoded in the workers, and gets
    their files through `place`, and no call of `add`.
    """

    stager: Stager | None = None
    #: The commit replaces all that the output held, rather than only the runs that were added.
    replaces_output = False
    #: For an output that refuses more than its format does: the stored name of each legal tag, or hparam, of one run.
    #: It must pickle.
    narrow_names: Narrower | None = None

    def add(self, run: Run) -> None:
        raise NotImplementedError

    def commit(self) -> None:
        raise NotImplementedError

    def abort(self) -> None:
        raise NotImplementedError

    def replaced_by(self, run: StagedRun) -> list[File]:
        """The present files that `run` would replace."""
        return []

    def present_version(self, run: Run) -> Run | None:
        """The run that tbbridge stored earlier and `add` would replace, in a sink that replaces runs one by one."""
        return None

    def place(self, run: StagedRun, *, keep_present: bool = False) -> list[str]:
        """Take the files that `stager` made of a run. Returns where they will be.

        With `keep_present`, the files there are known to be the same, and stay untouched.
        """
        raise NotImplementedError

    def held_already(self, run: str) -> bool:
        """Whether the run just added was there as it is, so that nothing had to be written."""
        return False

    def placement(self, run: str) -> Placement:
        """Where --verify finds a run that was added."""
        return Placement(run)

    def checkpoint(self) -> bool:
        """Commit the runs added so far and stay open, if the format can. Says whether it did."""
        return False


class FileSink(Sink):
    """All runs in one file. A subclass writes to `stream` in `add`, and in `finish` if anything comes last."""

    #: Set by formats that seek in, or read back, what they wrote.
    seekable = False
    replaces_output = True

    def __init__(self, output: Output, context: Context) -> None:
        self.context = context
        self._location = output.location
        self._found = self._present_file()
        self._file = StagedFile(output, seekable=self.seekable)
        self.stream: BinaryIO = self._file.stream

    def finish(self) -> None:
        """Write whatever follows the last run."""

    def commit(self) -> None:
        with writing(self._location):
            self.finish()
        # Not every writer can be kept out by a lock.
        if self._present_file() != self._found:
            raise OutputError(
                f"{storage.redact(self._location)}: something else wrote it meanwhile, so it is left as it is; "
                "run the command again"
            )
        self._file.commit()

    def abort(self) -> None:
        self._file.abort()

    def _present_file(self) -> PathInfo | None:
        if self._location == storage.STANDARD_STREAM:
            return None
        with writing(self._location):
            found = backend_for(self._location).stat(self._location)
        return found if found and found.is_file else None


class FolderSink(Sink):
    """A folder for each run. `owns` tells the format's files, which a new version of the run replaces.

    `is_foreign` tells those of them that are a trainer's own, which `undo` must be able to bring back.
    """

    def __init__(
        self,
        output: Output,
        context: Context,
        encode: Encoder,
        owns: Callable[[File], bool],
        refusal: str = "already holds this run",
        is_foreign: Callable[[File], bool] = lambda file: False,
    ) -> None:
        require_folder(output)
        self.output = output
        self.staging = LogStaging(output.location, context.reporter)
        self.stager: Stager = Stager(absolute(self.staging.folder), encode)
        self._context = context
        self._owns = owns
        self._refusal = refusal
        self._is_foreign = is_foreign
        self._tree = FolderTree(output.location)

    def add(self, run: Run) -> None:
        self.place(self.stager(run, self._context))

    def replaced_by(self, run: StagedRun) -> list[File]:
        names = {name for name, _ in run.files}
        folder = self._tree.folder(filenames.run_folders(run.name))
        self.staging.settle(folder)
        present = self._tree.files_in(folder)
        return [file for file in present if storage.base_name(file.location) in names or self._owns(file)]

    def place(self, run: StagedRun, *, keep_present: bool = False) -> list[str]:
        folder = self._tree.folder(filenames.run_folders(run.name))
        if keep_present:
            return [storage.join(folder, name) for name, _ in run.files]
        for file in self.replaced_by(run):
            self.output.check_replaceable(file.location, self._refusal)
            if self._is_foreign(file):
                self.staging.remove_foreign(file)
            else:
                self.staging.remove(file.location)
        targets = [self._tree.file(folder, name) for name, _ in run.files]
        for target, (_, staged) in zip(targets, run.files, strict=True):
            self.staging.place(staged, target)
        return targets

    def checkpoint(self) -> bool:
        self.staging.commit()
        return True

    def commit(self) -> None:
        self.staging.commit()
        self.staging.close()

    def abort(self) -> None:
        self.staging.close()


def require_folder(output: Output) -> None:
    if output.location == storage.STANDARD_STREAM:
        raise UsageError("this format is a folder of files, so it cannot go to standard output; give -o a folder")


class FolderTree:
    """Gives out the folders and files below an output, kept apart from one another even on a case-blind disk."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._namespaces: dict[str, filenames.Namespace] = {}
        self._present: set[str] = set()
        # Known not to exist yet, which spares an object store a listing for each run.
        self._new_folders: set[str] = set()
        self._planned: dict[str, bool] = {}  # whether each location given out is a folder

    def folder(self, names: Iterable[str]) -> str:
        """The location of the folder at this path below the root."""
        folder = self._root
        for name in names:
            if folder not in self._namespaces:
                present = [] if folder in self._new_folders else storage.names_in(folder)
                self._present.update(storage.join(folder, each) for each in present)
                self._namespaces[folder] = filenames.Namespace(present)
            folder = storage.join(folder, self._namespaces[folder].claim(name))
            self._plan(folder, is_folder=True)
            if folder not in self._present:
                self._new_folders.add(folder)
        return folder

    def file(self, folder: str, name: str) -> str:
        location = storage.join(folder, name)
        self._plan(location, is_folder=False)
        return location

    def files_in(self, folder: str) -> list[File]:
        """The files that are there already."""
        return [] if folder in self._new_folders else storage.list_files(folder)

    def _plan(self, location: str, *, is_folder: bool) -> None:
        """A file where a folder must go, or the reverse, would stop the commit halfway."""
        existing = None if location in self._planned or storage.is_url(location) else storage.stat(location)
        if self._planned.setdefault(location, existing.is_folder if existing else is_folder) != is_folder:
            raise OutputError(
                f"{storage.redact(location)}: is needed both as a file and as a folder; "
                "rename the run with --rename-run, or choose another -o"
            )
