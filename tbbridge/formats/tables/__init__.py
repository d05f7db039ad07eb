"""The engine of tables. Each table format parses its files into a `Table`, and `runs.runs_of` finds the curves.

- Parse text into typed columns: recognition, layout, text, cells, decimals.
- Give the columns their roles: runs, roles, headings, counters, clocks, groups.
- Write runs as text or as Arrow tables: rows, printing, wide, frames.
- Used by all three: table, names, arrow, archives.
"""

from tbbridge.formats.base import Format
from tbbridge.wording import utf8_safe


class TableFormat(Format):
    """A format that stores the names of runs and tags as UTF-8 text."""

    def legal_tag(self, tag: str) -> str:
        return utf8_safe(tag)

    def legal_run(self, name: str) -> str:
        return self.legal_tag(name)
