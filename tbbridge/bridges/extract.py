"""Saving the images, audio, text and histograms of event logs as ordinary files."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tbbridge import formats, limits, storage
from tbbridge.bridges.output.destination import is_unused
from tbbridge.bridges.output.media import report_undecodable
from tbbridge.bridges.sources.jobs import Part, plan_jobs
from tbbridge.bridges.sources.request import Names, PathLike, Request, Sources, each_name, location_of
from tbbridge.bridges.sources.walking import OUTPUT_MARKER, OUTPUT_MARKER_TEXT
from tbbridge.bridges.transforms import Matches, Plan
from tbbridge.errors import SourceError, UsageError
from tbbridge.formats.inputs import Context
from tbbridge.formats.rewriting import Cut
from tbbridge.formats.samples import Attachment, attachment
from tbbridge.formats.sinks import FolderTree
from tbbridge.model import Content, Key, Medium, Run
from tbbridge.notices import Notice, Relay, Reporter
from tbbridge.patterns import known_kinds
from tbbridge.storage import Output, Staging, filenames
from tbbridge.storage.locations import identity
from tbbridge.storage.locking import locked
from tbbridge.wording import listed

KINDS = ("image", "audio", "text", "histogram")


@dataclass
class ExtractReport:
    """`written` counts files by kind; `left_behind` counts the records of kinds that have no file form."""

    output: str
    files: list[str] = field(default_factory=list, repr=False)
    written: dict[str, int] = field(default_factory=dict)
    left_behind: dict[str, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)


@limits.liftable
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
    no_limits: bool = False,
    reporter: Reporter | None = None,
) -> ExtractReport:
    """Save images, audio, text and histograms as `output/<run>/<tag>/<step>.<suffix>`."""
    relay = Relay(reporter, strict=strict)
    patterns = {"runs": each_name(runs), "tags": each_name(tags), "exclude": each_name(exclude)}
    options = {"steps": steps, "regex": regex, "from_format": from_format, "strict": strict}
    request = Request.build(sources, patterns | options, relay)
    selection = _MediaSelection(request.plan, kinds, relay)
    report = ExtractReport(location_of(output), notices=relay.notices)
    if report.output in ("", storage.STANDARD_STREAM):
        raise UsageError("extract writes a folder of files; give -o a folder")
    with contextlib.ExitStack() as cleanup:
        parts = [part for job in plan_jobs(request, relay, cleanup, for_media=True) for part in job.parts]
        protected = frozenset(identity(file.location) for part in parts for file in part.input.files)
        where = listed(storage.redact(source.location) for source in request.sources)
        parts = selection.choose_runs(_with_media(parts, where))
        cleanup.enter_context(locked(report.output, relay, is_folder=True))
        folder = _MediaFolder(Output(report.output, force, protected), relay)
        cleanup.callback(folder.close)
        relay.begin("extracting", sum(file.size for part in parts for file in part.input.files))
        cleanup.callback(relay.end)
        for part in parts:
            _save(part, selection, folder, Context(relay, {}), report)
        selection.check_tags()
        if not report.files:
            raise SourceError(f"found no {selection.describe()} in {where}; `tbbridge ls` shows what it holds")
        folder.commit()
    return report


def _with_media(parts: Sequence[Part], where: str) -> list[Part]:
    able = [part for part in parts if formats.get(part.format).has_media]
    if not able:
        held = ", ".join(dict.fromkeys(part.format for part in parts))
        raise SourceError(f"{where}: nothing can be extracted from {held} files; `tbbridge convert` reads their curves")
    return able


def _save(
    part: Part, selection: _MediaSelection, folder: _MediaFolder, context: Context, report: ExtractReport
) -> None:
    undecodable = Counter[Key]()
    for medium in formats.get(part.format).media(part.input, context):
        run = part.run_name(medium.run)
        if not selection.wants(run, medium):
            continue
        if medium.kind not in KINDS:
            report.left_behind[medium.kind] = report.left_behind.get(medium.kind, 0) + 1
        elif samples := medium.samples():
            report.files += [folder.add(run, medium, attachment(each, medium.kind)) for each in samples.items]
            report.written[medium.kind] = report.written.get(medium.kind, 0) + len(samples.items)
        else:
            undecodable[Key(medium.tag, medium.kind)] += 1
    report_undecodable(undecodable, part.name, context.reporter)


class _MediaSelection:
    """Asks the plan of a conversion about each series as it comes."""

    def __init__(self, plan: Plan, kinds: Names, reporter: Reporter) -> None:
        self._plan, self._matches, self._reporter = plan, Matches(), reporter
        self._kinds = known_kinds(each_name(kinds), KINDS, "--kind")
        self._cuts: dict[Key, Cut | None] = {}

    def choose_runs(self, parts: list[Part]) -> list[Part]:
        """The parts that may hold a wanted run. Where one holds several, only its media tell their names."""
        several = [part for part in parts if not formats.get(part.format).reads_folders]
        chosen = [part for part in parts if part in several or self._plan.wants_run(part.name, self._matches)]
        if not several:
            self._plan.check(self._matches, self._reporter, only=("runs",))
        return chosen

    def wants(self, run: str, medium: Medium) -> bool:
        if not self._plan.wants_run(run, self._matches):
            return False
        key = Key(medium.tag, medium.kind)
        if key not in self._cuts:
            unread = Run(run, contents=[Content(*key, 1, 0)])
            self._cuts[key] = self._plan.as_edit(unread, Reporter(), self._matches, frozenset())[1].cuts.get(key)
        cut = self._cuts[key]
        is_cut = cut is not None and cut(np.zeros(1, np.int64), np.array([medium.step]))[0]
        return not is_cut and (not self._kinds or medium.kind in self._kinds)

    def check_tags(self) -> None:
        if self._cuts:
            self._plan.check(self._matches, self._reporter, tag_noun="media tag", only=("tags", "exclude"))

    def describe(self) -> str:
        *others, last = self._kinds or KINDS
        kinds = f"{', '.join(others)} or {last}" if others else last
        return f"{kinds} records" + ("" if self._plan.changes_nothing else " that the options select")


class _MediaFolder:
    """The output. Its new files appear together at `commit`."""

    def __init__(self, output: Output, reporter: Reporter) -> None:
        self._output = output
        self._staging = Staging(output.location, reporter=reporter)
        self._tree = FolderTree(output.location)
        self._folders: dict[tuple[str, str], tuple[str, set[str]]] = {}
        self._at_step: Counter[tuple[str, int]] = Counter()

    def add(self, run: str, medium: Medium, attachment: Attachment) -> str:
        if (run, medium.tag) not in self._folders:
            folder = self._tree.folder([*filenames.run_folders(run), filenames.tag_stem(medium.tag)])
            self._folders[run, medium.tag] = folder, {file.location for file in self._tree.files_in(folder)}
        folder, present = self._folders[run, medium.tag]
        earlier = self._at_step[folder, medium.step]
        self._at_step[folder, medium.step] += 1
        target = self._tree.file(folder, f"{medium.step:08d}{f'_{earlier}' if earlier else ''}{attachment.suffix}")
        if target in present:
            self._output.check_replaceable(target)
        self._staging.place(self._staging.stage([attachment.data]), target)
        return target

    def commit(self) -> None:
        root = self._output.location
        # A folder that was there before may hold logs, which the marker would hide from searches.
        if is_unused(root):
            self._staging.place(self._staging.stage([OUTPUT_MARKER_TEXT]), storage.join(root, OUTPUT_MARKER))
        self._staging.commit()

    def close(self) -> None:
        self._staging.close()
