"""Any plain-text training or benchmark log. docs/text-logs.md describes the stages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tbbridge.formats.base import Format
from tbbridge.formats.conventions.encoding import head_text
from tbbridge.formats.conventions.options import DIALECT, LOG_OPTIONS
from tbbridge.formats.inputs import Context, Input, Match, Probe
from tbbridge.model import Run
from tbbridge.options import Option
from tbbridge.storage import File

if TYPE_CHECKING:
    from tbbridge.formats.abilities import Explanation, Follower


class _DialectOption(Option):
    """Gives the dialect in place of its path: workers may not see the file, and `--update` must see an edit."""

    def _loaded(self, value: object) -> object:
        from tbbridge.formats.log.dialects import files, samples

        return value if isinstance(value, files.Dialect) else samples.checked(files.load(value))


class LogFormat(Format):
    name = "log"
    description = "any plain-text training or benchmark log"
    is_console = True
    holds_hparams = True
    read_options = (_DialectOption(*DIALECT), *LOG_OPTIONS)

    def recognise(self, probe: Probe) -> Match:
        if probe.named:
            return Match.POSSIBLE if probe.head and head_text(probe.head) is not None else Match.NO
        from tbbridge.formats.log.searching import may_be_log

        return Match.POSSIBLE if may_be_log(probe) else Match.NO

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.log.reader import read_file

        # An option for reading logs says that the user takes these files for logs.
        is_trusted = source.named or any(option.name in context.options for option in self.read_options)
        for file in source.files:
            if is_trusted:
                yield read_file(file, context).snapshot(context.reporter)
            else:
                from tbbridge.formats.log.judging import read_if_log

                yield from read_if_log(file, context)

    def explain(self, file: File, context: Context) -> Explanation:
        from tbbridge.formats.log.reader import read_file

        return read_file(file, context).explain(context.reporter)

    def open_follower(self, label: str, context: Context) -> Follower:
        from tbbridge.formats.log.reader import LogReader

        return LogReader(label, context)


FORMAT = LogFormat()
