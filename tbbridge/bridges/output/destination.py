"""Which format to write, and where."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterator, Sequence

from tbbridge import formats, storage
from tbbridge.bridges.sources.jobs import common_parent
from tbbridge.bridges.sources.opening import is_pipe
from tbbridge.bridges.sources.recognise import without_suffix
from tbbridge.bridges.sources.request import Source
from tbbridge.bridges.sources.walking import OUTPUT_MARKER, OUTPUT_MARKER_TEXT
from tbbridge.errors import UsageError
from tbbridge.formats.base import Format
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File, Output, Staging, compression
from tbbridge.storage.locations import PRIVATE_PREFIX, segments
from tbbridge.storage.locking import locked


def target_format(name: str | None, output: str | None, reporter: Reporter) -> Format:
    file_name = storage.base_name(output or "").lower()
    if output and file_name.endswith(compression.SUFFIXES):
        raise UsageError(f"{storage.redact(output)}: outputs are not compressed; pipe `-o -` into gzip, or use parquet")
    if name is not None:
        chosen = formats.get(name)
        if not chosen.can_write:
            raise UsageError(f"the {name} format cannot be written; these can: {_writable(reporter)}")
        if output and chosen.suffixes:
            _check_file_name(output, chosen, reporter)
        return chosen
    for candidate in formats.each(reporter) if output else ():
        if output and candidate.can_write and _stands_for(output, candidate):
            return candidate
    raise UsageError(f"say what to write with --to: {_writable(reporter)}")


def _stands_for(output: str, candidate: Format) -> bool:
    if storage.base_name(output).lower().endswith(candidate.suffixes):
        return True
    return os.path.basename(os.path.normpath(output)) in candidate.folder_names or candidate.serves(output)


def _check_file_name(output: str, chosen: Format, reporter: Reporter) -> None:
    if output.endswith(("/", os.sep)) and not is_service(chosen, output):
        raise UsageError(f"{storage.redact(output)}: is a folder, but {chosen.name} is one file; name the file")
    file_name = storage.base_name(output).lower()
    if "." in file_name and not file_name.endswith(chosen.suffixes):
        for other in formats.each(reporter):
            if file_name.endswith(other.suffixes):
                message = f"is named like {other.name}, but is written as {chosen.name}"
                reporter.notify(NoticeKind.CAUTION, message, path=storage.redact(output))
                return


def form_of(given: str | None, location: str | None, forms: Collection[str], noun: str) -> str:
    """For a picture or a table: the form that is `given`, or that the suffix of `location` names, or else the first."""
    form = given or (next(iter(forms)) if location is None else os.path.splitext(location)[1][1:].lower())
    if form not in forms:
        raise UsageError(f"{noun} is one of {', '.join(forms)}; end -o in such a suffix, or name it with --to")
    return form


def is_service(target: Format, location: str) -> bool:
    return target.accepts(location)


def is_stream(location: str) -> bool:
    """Whether what is written to `location` cannot be read back, as with standard output, a pipe or a device."""
    return not storage.is_url(location) and is_pipe(location)


def _writable(reporter: Reporter) -> str:
    return ", ".join(candidate.name for candidate in formats.each(reporter) if candidate.can_write)


def default_output(sources: Sequence[Source], target: Format) -> str:
    """`./<source name>-<format>`, or `./<source name>.<suffix>` for a format that is one file."""
    name = _source_name([source.location for source in sources]) or "runs"
    name = name.encode("utf-8", "replace")[:200].decode("utf-8", "ignore")
    return name + (target.suffixes[0] if target.suffixes else f"-{target.name}")


def _source_name(locations: Sequence[str]) -> str:
    first = locations[0]
    if set(locations) == {storage.STANDARD_STREAM}:
        return "stdin"
    if len(set(locations)) > 1:
        return "".join(common_parent(locations)[-1:])
    name = "".join(segments(first)[-1:])
    if os.path.isdir(first) or first.endswith("/"):
        return name
    return without_suffix(File(first, 0, name).name).replace(":", "-")


def lies_in(location: str, sources: Sequence[Source]) -> bool:
    """Whether a search of one of the sources would come upon `location`."""
    inner = segments(location)
    outers = (segments(source.location) for source in sources)
    return any(len(outer) < len(inner) and inner[: len(outer)] == outer for outer in outers)


def sole_writer(
    target: Format, location: str, reporter: Reporter, *, wait: bool = True
) -> contextlib.AbstractContextManager[None]:
    """Keeps other commands from writing to `location`, having waited for the one that does."""
    stored = target.file_behind(location) if storage.is_url(location) else None
    return locked(stored or location, reporter, is_folder=not (target.suffixes or stored), wait=wait)


def is_unused(folder: str) -> bool:
    """Whether `folder` is missing, or holds at most the locks and staged files of tbbridge."""
    return all(name.startswith(PRIVATE_PREFIX) and name != OUTPUT_MARKER for name in storage.names_in(folder))


@contextlib.contextmanager
def marked_if_new(location: str, target: Format) -> Iterator[None]:
    """If the block fills the folder `location`, mark it, so that later searches around it pass over the copy."""
    is_folder = not (target.suffixes or location == storage.STANDARD_STREAM or is_service(target, location))
    if not is_folder or ((present := storage.stat(location)) and not (present.is_folder and is_unused(location))):
        yield
        return
    marker = Output(storage.join(location, OUTPUT_MARKER), force=True)
    if storage.is_url(location):
        try:
            yield
        finally:
            # Also after an interruption, which can leave the runs that an update had finished.
            if storage.stat(location):
                storage.write_file(marker, OUTPUT_MARKER_TEXT)
        return
    # The marker comes first, as a command that is killed could not add it.
    with contextlib.closing(Staging(location)) as staging:
        try:
            staging.place(staging.stage([OUTPUT_MARKER_TEXT]), marker.location)
            staging.commit()
            yield
        finally:
            with contextlib.suppress(OSError):
                if set(os.listdir(location)) == {OUTPUT_MARKER, storage.base_name(staging.folder)}:
                    os.remove(marker.location)
