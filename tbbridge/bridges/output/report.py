"""What a conversion did."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from tbbridge.notices import Notice
from tbbridge.storage import File

_SIGNATURE = "tbbridge_report_version"


@dataclass
class RunReport:
    """One run. `left_behind` counts by kind what the target cannot hold; `renamed` maps tags to stored ones."""

    name: str
    status: Literal["written", "unchanged", "empty", "failed"] = "written"
    source: str | None = None
    stored_name: str | None = None
    replaced: bool = False  # an update found another version of it in the output
    curves: int = 0
    points: int = 0
    copied: dict[str, int] = field(default_factory=dict)
    left_behind: dict[str, int] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    error: str | None = None


@dataclass
class Report:
    output: str
    to_format: str
    from_formats: list[str] = field(default_factory=list)
    files_read: int = 0
    bytes_read: int = 0
    runs: list[RunReport] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    verified: bool = False
    error: str | None = None  # what stopped the whole conversion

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
        return _total(run.copied for run in self.with_status("written"))

    @property
    def left_behind(self) -> dict[str, int]:
        return _total(run.left_behind for run in self.runs)

    def as_json(self) -> str:
        """What `--report` writes."""
        import json

        fields = {
            _SIGNATURE: 1,
            **dataclasses.asdict(dataclasses.replace(self, notices=[])),
            "curves": self.curves,
            "points": self.points,
            "left_behind": self.left_behind,
            "notices": [dataclasses.asdict(notice) | {"kind": notice.kind.value} for notice in self.notices],
        }
        return json.dumps(fields, indent=2) + "\n"


def is_report(file: File) -> bool:
    return _SIGNATURE.encode() in file.head(64)


def _total(counts: Iterable[dict[str, int]]) -> dict[str, int]:
    total = collections.Counter[str]()
    for each in counts:
        total.update(each)
    return dict(total)
