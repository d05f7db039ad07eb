"""Any plain-text training or benchmark log. docs/text-logs.md describes the stages."""

from __future__ import annotations

import re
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

# With no suffix or a log's, perhaps rotated or with a job number or a date after it; or named by glog or a launcher.
_LOG_NAME = re.compile(
    r"(?i)[^.]+|.*\.(?:logs?|out|err|txt|stdout|stderr|output|[oe]\d+|\d+)(?:[._-][\d._-]+|\.old|\.rank\d+)?"
    r"|(?:worker)?log[._-].*\d|.*\.log\.(?:INFO|WARNING)\..*|.*\.INFO"
)
_LINE_WITH_NUMBER = re.compile(r"[A-Za-z]{2}[ :=]{1,3}\d[ -~\t]{0,500}[\r\n]")
_OTHER_NAME = re.compile(
    r"(?i)(?:readme|licen[cs]e|copying|notice|authors|changelog|changes|makefile|dockerfile|cmakelists|requirements"
    r"|constraints|vocab|merges|checkpoint|config|args|opts?|hparams)(?:[_-](?!.*(?:log|out)).*)?(?:\.txt)?"
)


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
        if not probe.named and (not _LOG_NAME.fullmatch(probe.name) or _OTHER_NAME.fullmatch(probe.name)):
            return Match.NO
        text = head_text(probe.head)
        if not probe.head or text is None:
            return Match.NO
        # A name with no suffix says nothing, so then there must be lines with numbers, and no script.
        is_unlikely = "." not in probe.name and (text.startswith("#!") or not _LINE_WITH_NUMBER.search(text))
        return Match.NO if is_unlikely and not probe.named else Match.POSSIBLE

    def read(self, source: Input, context: Context) -> Iterator[Run]:
        from tbbridge.formats.log.reader import read_file

        for file in source.files:
            yield read_file(file, context).snapshot(context.reporter)

    def explain(self, file: File, context: Context) -> Explanation:
        from tbbridge.formats.log.reader import read_file

        return read_file(file, context).explain(context.reporter)

    def open_follower(self, label: str, context: Context) -> Follower:
        from tbbridge.formats.log.reader import LogReader

        return LogReader(label, context)


FORMAT = LogFormat()
