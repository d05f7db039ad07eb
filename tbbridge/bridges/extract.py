"""Saving the images, audio, text and histograms of event logs as ordinary files."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tbbridge import formats, storage
from tbbridge.bridges.sources.jobs import Part, plan_jobs
from tbbridge.bridges.sources.request import PathLike, Request, Sources, location_of
from tbbridge.bridges.sources.search import OUTPUT_MARKER
from tbbridge.errors import SourceError, UsageError
from tbbridge.formats.base import Context
from tbbridge.model import Attachment, Medium
from tbbridge.notices import Notice, Relay, Reporter
from tbbridge.patterns import Pattern, StepRange, nothing_matches
from tbbridge.storage import Output, Staging, filenames
from tbbridge.storage.locations import identity
from tbbridge.wording import listed

KINDS = ("image", "audio", "text", "histogram")
_MARKER_TEXT = b"tbbridge extracted these files, and takes none of them for a log.\n"

Names = str | Iterable[str] | None


@dataclass
class ExtractReport:
    """`written` counts files by kind; `left_behind` counts the records of kinds that have no file form."""

    output: str
    files: list[str] = field(default_factory=list, repr=False)
    written: dict[str, int] = field(default_factory=dict)
    left_behind: dict[str, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


def extract(
    sources: Sources,
    output: PathLike,
    *,
    runs: Names = None,
    tags: Names = None,
    exclude: Names = None,
    kinds: Names = None,
    steps: str | int | tuple[int | None, int | None] | None = None,
    regex: bool = False,
    from_format: Names = None,
    force: bool = False,
    strict: bool = False,
    reporter: Reporter | None = None,
) -> ExtractReport:
    """Save images, audio, text and histograms as `output/<run>/<tag>/<step>.<suffix>`."""
    relay = Relay(reporter, strict=strict)
    request = Request.build(sources, {"from_format": from_format, "strict": strict}, relay)
    selection = _Selection(runs, tags, exclude, kinds, steps, regex)
    report = ExtractReport(location_of(output), notices=relay.notices)
    if report.output in ("", storage.STANDARD_STREAM):
        raise UsageError("extract writes a folder of files; give -o a folder")
    with contextlib.ExitStack() as cleanup:
        parts = [part for job in plan_jobs(request, relay, cleanup) for part in job.parts]
        protected = frozenset(identity(file.location) for part in parts for file in part.input.files)
        where = listed(storage.redact(source.location) for source in request.sources)
        parts = selection.choose_runs(_with_media(parts, where))
        tree = cleanup.enter_context(contextlib.closing(_Tree(Output(report.output, force, protected))))
        relay.begin("extracting", sum(file.size for part in parts for file in part.input.files))
        cleanup.callback(relay.end)
        for part in parts:
            _save(part, selection, tree, Context(relay, {}), report)
        selection.check_tags()
        if not report.files:
            raise SourceError(f"found no {selection.describe()} in {where}; `tbbridge ls` shows what it holds")
        tree.commit()
    return report


def _with_media(parts: Sequence[Part], where: str) -> list[Part]:
    able = [part for part in parts if formats.get(part.format).has_media]
    if not able:
        held = ", ".join(dict.fromkeys(part.format for part in parts))
        raise SourceError(f"{where}: nothing can be extracted from {held} files; `tbbridge convert` reads their curves")
    return able


def _save(part: Part, selection: _Selection, tree: _Tree, context: Context, report: ExtractReport) -> None:
    for medium in formats.get(part.format).media(part.input, context):
        if not selection.wants(medium):
            continue
        if medium.kind not in KINDS:
            report.left_behind[medium.kind] = report.left_behind.get(medium.kind, 0) + 1
            continue
        for attachment in medium.attachments():
            report.files.append(tree.add(part.name, medium, attachment))
            report.written[medium.kind] = report.written.get(medium.kind, 0) + 1


def _as_list(given: Names) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


class _Selection:
    def __init__(
        self,
        runs: Names,
        tags: Names,
        exclude: Names,
        kinds: Names,
        steps: str | int | tuple[int | None, int | None] | None,
        regex: bool,
    ) -> None:
        self._runs, self._tags, self._excluded = (
            [Pattern(text, regex=regex) for text in _as_list(given)] for given in (runs, tags, exclude)
        )
        self._kinds = [kind.strip() for given in _as_list(kinds) for kind in given.split(",")]
        if unknown := set(self._kinds) - set(KINDS):
            raise UsageError(f"--kind takes {', '.join(KINDS)}, not {listed(sorted(unknown))}")
        self._steps = StepRange() if steps is None else StepRange.parse(steps)
        self._is_wanted: dict[str, bool] = {}

    def choose_runs(self, parts: list[Part]) -> list[Part]:
        names = dict.fromkeys(part.name for part in parts)
        chosen: set[str] = set()
        for pattern in self._runs:
            if not (matched := pattern.select(names)):
                raise nothing_matches(pattern.text, names, "run")
            chosen.update(matched)
        return [part for part in parts if part.name in chosen or not self._runs]

    def wants(self, medium: Medium) -> bool:
        tag = medium.tag
        if tag not in self._is_wanted:
            is_named = not self._tags or any(pattern.matches(tag) for pattern in self._tags)
            self._is_wanted[tag] = is_named and not any(pattern.matches(tag) for pattern in self._excluded)
        is_of_kind = not self._kinds or medium.kind in self._kinds
        return self._is_wanted[tag] and is_of_kind and self._steps.first <= medium.step <= self._steps.last

    def check_tags(self) -> None:
        for pattern in (*self._tags, *self._excluded) if self._is_wanted else ():
            if not pattern.select(self._is_wanted):
                raise nothing_matches(pattern.text, filter(None, self._is_wanted), "media tag")

    def describe(self) -> str:
        *others, last = self._kinds or KINDS
        kinds = f"{', '.join(others)} or {last}" if others else last
        is_narrowed = self._runs or self._tags or self._excluded or self._steps != StepRange()
        return f"{kinds} records" + (" that the options select" if is_narrowed else "")


class _Tree:
    """The files to be, which appear together at `commit`."""

    def __init__(self, output: Output) -> None:
        self._output = output
        self._staging = Staging(output.location)
        self._folders: dict[tuple[str, str], str] = {}
        self._namespaces: dict[str, filenames.Namespace] = {}
        self._present: dict[str, set[str]] = {}
        self._at_step: Counter[tuple[str, int]] = Counter()

    def add(self, run: str, medium: Medium, attachment: Attachment) -> str:
        if (run, medium.tag) not in self._folders:
            self._folders[run, medium.tag] = self._claim([*filenames.run_folders(run), filenames.tag_stem(medium.tag)])
        folder = self._folders[run, medium.tag]
        earlier = self._at_step[folder, medium.step]
        self._at_step[folder, medium.step] += 1
        name = f"{medium.step:08d}{f'_{earlier}' if earlier else ''}{attachment.suffix}"
        target = storage.join(folder, name)
        if name in self._names_in(folder):
            self._output.check_replaceable(target)
        self._staging.place(self._staging.stage([attachment.data]), target)
        return target

    def _claim(self, names: Iterable[str]) -> str:
        folder = self._output.location
        for name in names:
            if folder not in self._namespaces:
                self._namespaces[folder] = filenames.Namespace(self._names_in(folder))
            folder = storage.join(folder, self._namespaces[folder].claim(name))
        return folder

    def _names_in(self, folder: str) -> set[str]:
        if folder not in self._present:
            self._present[folder] = set(storage.names_in(folder))
        return self._present[folder]

    def commit(self) -> None:
        root = self._output.location
        # A folder that was there before may hold logs, which the marker would hide from searches.
        if self._names_in(root) <= {storage.base_name(self._staging.folder)}:
            self._staging.place(self._staging.stage([_MARKER_TEXT]), storage.join(root, OUTPUT_MARKER))
        self._staging.commit()

    def close(self) -> None:
        self._staging.close()
