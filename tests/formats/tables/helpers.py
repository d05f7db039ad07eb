"""Reading a table from a string, as a user would from a file."""

from pathlib import Path

import tbbridge
from tbbridge import formats
from tbbridge.bridges.sources.recognise import recognise
from tbbridge.formats.inputs import Probe
from tbbridge.notices import Reporter
from tbbridge.storage import File

TABLE_FORMATS = ("columns", "jsonl", "csv", "tsv")


def save(content, name):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


class Read:
    """The runs of one file. Names lose the file's own name in front, so a table without a run column gives ``""``."""

    def __init__(self, content, name="t.csv", **options):
        reporter = Reporter()
        runs = tbbridge.read(save(content, name), reporter=reporter, **options)
        stem = Path(name).stem
        self.runs = {"" if key == stem else key: run for key, run in runs.items()}
        self.warnings = [notice.message for notice in reporter.notices if notice.is_warning]
        self.notes = " ".join(notice.message for notice in reporter.notices if not notice.is_warning)

    @property
    def curves(self):
        """{tag, or run|tag: [(step, value), ...]}"""
        return {
            f"{name}|{tag}" if name else tag: list(zip(series.steps.tolist(), series.values.tolist(), strict=True))
            for name, run in self.runs.items()
            for tag, series in run.series.items()
        }

    def times(self, tag="loss"):
        return self.runs[""].series[tag].wall_times.tolist()


def claimant(content, name, *, named=True):
    """The table format that claims a file, or None."""
    file = File(save(content, name), Path(name).stat().st_size, name)
    reporter = Reporter()
    chosen, _ = recognise(Probe(file, named=named), map(formats.get, TABLE_FORMATS), reporter)
    assert not reporter.notices
    return chosen and chosen.name
