"""The engine of tables. A format parses its files into a `Table`, and `roles.runs.runs_of` finds the curves."""

from tbbridge.formats.base import Format
from tbbridge.wording import utf8_safe


class TableFormat(Format):
    """A format that stores the names of runs and tags as UTF-8 text."""

    def legal_tag(self, tag: str) -> str:
        return utf8_safe(tag)

    def legal_run(self, name: str) -> str:
        return self.legal_tag(name)
