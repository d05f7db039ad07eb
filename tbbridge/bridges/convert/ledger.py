"""What `--update` remembers about an output."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tbbridge import storage
from tbbridge.bridges.convert.growth import Marks
from tbbridge.bridges.output.report import RunReport
from tbbridge.errors import MALFORMED
from tbbridge.notices import Notice, NoticeKind, Reporter
from tbbridge.storage import Output

_VERSION = 1
#: Stands for the whole output, where runs have no files to themselves.
EVERYTHING = ""


@dataclass
class JobRecord:
    """One job's runs, its notices of lost data, and the stamp of each output file that holds its runs.

    `source` and `recipe` are digests of where the job came from, and of the options and version that converted it.
    """

    runs: list[RunReport] = field(default_factory=list)
    losses: list[Notice] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)
    verified: bool = False
    source: str = ""
    recipe: str = ""
    marks: Marks = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> JobRecord:
        runs = [RunReport(**run) for run in stored["runs"]]
        losses = list(map(_notice_from_json, stored["losses"]))
        marks = {key: (int(size), version, end) for key, (size, version, end) in stored.get("marks", {}).items()}
        source, recipe = str(stored.get("source")), str(stored.get("recipe"))
        return cls(runs, losses, dict(stored["files"]), bool(stored["verified"]), source, recipe, marks)


@dataclass
class Ledger:
    """`jobs` is keyed by a signature of a job's files and options; `origins` says where each run came from."""

    jobs: dict[str, JobRecord] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)

    @classmethod
    def load(cls, location: str, reporter: Reporter) -> Ledger:
        """An empty one if there is none that this release can read."""
        file = storage.file_at(location)
        if file is None:
            return cls()
        try:
            stored = json.loads(file.read(Reporter()))
            if stored["version"] == _VERSION:
                jobs = {key: JobRecord.from_json(job) for key, job in stored["jobs"].items()}
                return cls(jobs, dict(stored["origins"]))
        except MALFORMED:
            pass
        reporter.notify(NoticeKind.CAUTION, "is damaged or too new, so every run is read again", path=file.label)
        return cls()

    def enter(
        self, finished: Mapping[str, JobRecord], runs: Sequence[tuple[RunReport, str]], stamps: Mapping[str, str]
    ) -> None:
        """Record the `finished` jobs in place of those that gave the same `runs`, which come with their origins."""
        self.origins |= {run.name: origin for run, origin in runs if run.status in ("written", "unchanged")}
        fresh = {run.name for run, _ in runs if run.status != "kept"}
        self.jobs = {key: job for key, job in self.jobs.items() if fresh.isdisjoint(run.name for run in job.runs)}
        shared = [record for record in self.jobs.values() if EVERYTHING in record.files]
        for record in (*finished.values(), *shared):
            record.files = {name: stamps.get(name, "") for name in record.files}
        self.jobs |= finished

    def save(self, location: str) -> None:
        text = json.dumps({"version": _VERSION, **vars(self)}, default=_as_json)
        storage.write_file(Output(location, force=True), text.encode())


def _notice_from_json(stored: dict[str, Any]) -> Notice:
    fields: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    fields["kind"] = NoticeKind(stored["kind"])
    return Notice(**fields)


def _as_json(value: object) -> object:
    return value.value if isinstance(value, NoticeKind) else vars(value)
