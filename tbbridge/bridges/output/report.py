"""What a conversion did."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from tbbridge import storage
from tbbridge.bridges.sources.jobs import Job, formats_of
from tbbridge.errors import OutputError, UsageError, reason
from tbbridge.notices import Notice
from tbbridge.storage import File, Output
from tbbridge.storage.locations import identity

_SIGNATURE = "tbbridge_report_version"


@dataclass
class RunReport:
    """One run. `left_behind` counts by kind what the target cannot hold; `renamed` maps tags to stored ones.

    A run is `kept` where an update left the archived version, which holds more.
    """

    name: str
    status: Literal["written", "unchanged", "kept", "empty", "failed"] = "written"
    source: str | None = None
    stored_name: str | None = None
    replaced: bool = False  # an update found another version of it in the output
    curves: int = 0
    points: int = 0
    copied: dict[str, int] = field(default_factory=dict)
    left_behind: dict[str, int] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    error: str | None = None
    doubts: dict[str, str] = field(default_factory=dict)  # as in `Run`


@dataclass
class Report:
    """What a conversion read and wrote."""

    output: str
    to_format: str
    from_formats: list[str] = field(default_factory=list)
    files_read: int = 0
    bytes_read: int = 0
    runs: list[RunReport] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    verified: bool = False
    error: str | None = None  # what stopped the whole conversion
    not_carried: list[Notice] | None = None  # once verified: all that the sources hold and the output does not

    def with_status(self, status: str) -> list[RunReport]:
        return [run for run in self.runs if run.status == status]

    @property
    def curves(self) -> int:
        return sum(run.curves for run in self.with_status("written"))

    @property
    def points(self) -> int:
        return sum(run.points for run in self.with_status("written"))

    @property
    def copied(self) -> dict[str, int]:
        """Records other than scalars that came along, by kind."""
        return count_by_kind(each for run in self.with_status("written") for each in run.copied.items())

    @property
    def left_behind(self) -> dict[str, int]:
        return count_by_kind(each for run in self.runs for each in run.left_behind.items())

    def as_json(self) -> str:
        """What `--report` writes."""
        import json

        fields = {
            _SIGNATURE: 1,
            **dataclasses.asdict(dataclasses.replace(self, notices=[], not_carried=None)),
            "curves": self.curves,
            "points": self.points,
            "left_behind": self.left_behind,
            "notices": _as_dicts(self.notices),
            "not_carried": None if self.not_carried is None else _as_dicts(self.not_carried),
        }
        return json.dumps(fields, indent=2) + "\n"


def _as_dicts(notices: Iterable[Notice]) -> list[dict[str, object]]:
    return [vars(notice) | {"kind": notice.kind.value} for notice in notices]


def count_sources(report: Report, jobs: Sequence[Job]) -> None:
    report.from_formats = formats_of(jobs)
    report.files_read = sum(len(job.files) for job in jobs)
    report.bytes_read = sum(job.size for job in jobs)


def count_by_kind(counts: Iterable[tuple[str, int]]) -> dict[str, int]:
    total = collections.Counter[str]()
    for kind, count in counts:
        total[kind] += count
    return dict(total)


@contextlib.contextmanager
def saved_as(report: Report, location: str | None, output: str) -> Iterator[None]:
    """Writes the report to `location` however the work ends, so that an older one never passes for it."""
    if location is None:
        yield
        return
    if identity(location) == identity(output):
        raise UsageError("--report and -o name the same place")
    entry = None if location == storage.STANDARD_STREAM else storage.stat(location)
    if entry and (
        entry.is_folder or (entry.size > 0 and _SIGNATURE.encode() not in File(location, entry.size, location).head(64))
    ):
        raise UsageError(f"{storage.redact(location)}: exists and is not a report; give --report another name")
    try:
        yield
    except BaseException as error:
        report.error = storage.redact(reason(error))
        with contextlib.suppress(OutputError):
            storage.write_file(Output(location, force=True), report.as_json().encode())
        raise
    storage.write_file(Output(location, force=True), report.as_json().encode())
