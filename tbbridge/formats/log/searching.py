"""Which of the files that a search turns up may be text logs, by their names and first lines."""

from __future__ import annotations

from tbbridge.formats.conventions.encoding import head_text
from tbbridge.formats.conventions.words import is_named_for_curves
from tbbridge.formats.inputs import Probe
from tbbridge.lazy import lazy_regex

# With no suffix or a log's, perhaps rotated or with a job number or a date after it; or named by glog or a launcher.
_LOG_NAME = lazy_regex(
    r"(?i)[^.]+|.*\.(?:logs?|out|err|txt|stdout|stderr|output|[oe]\d+|\d+)(?:[._-][\d._-]+|\.old|\.rank\d+)?"
    r"|(?:worker)?log[._-].*\d|.*\.log\.(?:INFO|WARNING)\..*|.*\.INFO"
)
_OTHER_NAME = lazy_regex(
    r"(?i)(?:readme|licen[cs]e|copying|notice|authors|changelog|changes|makefile|dockerfile|cmakelists|requirements"
    r"|constraints|features|labels|classes|vocab|merges|checkpoint|config|args|opts?|hparams)(?:[_-](?!.*(?:log|out)).*)?(?:\.txt)?"
)
#: The logs that RocksDB, LevelDB, W&B's client and TeX keep of themselves.
_TOOLS_OWN = lazy_regex(
    r"\A.{0,60}(?:RocksDB version|DB SUMMARY)|\A\d{4}/\d\d/\d\d-[\d:.]+ [\da-f]+ |\AThis is \w*TeX\w*, Version"
    r"|\[(?:wandb_\w+|internal|handler|sender|datastore)\.py:\w+\(\):\d+\]"
)
_WANDB_DEBUG_NAME = lazy_regex(r"debug-(?:internal|core|cli)\b.*\.log")
_LINE_WITH_NUMBER = lazy_regex(r"[A-Za-z]{2}[ :=]{1,3}\d[ -~\t]{0,500}[\r\n]")
_WORD = lazy_regex(r"[^\W\d_]{2}|[^\W\d_eE]")


def may_be_log(probe: Probe) -> bool:
    name = probe.name
    if not _LOG_NAME.fullmatch(name) or _OTHER_NAME.fullmatch(name) or _WANDB_DEBUG_NAME.fullmatch(name):
        return False
    text = head_text(probe.head)
    if not text or _TOOLS_OWN.search(text, 0, 500):
        return False
    # A name with no suffix says nothing, so then there must be lines with numbers, and no script.
    if "." not in name:
        return not text.startswith("#!") and _LINE_WITH_NUMBER.search(text) is not None
    # Bare numbers, as in a detector's labels.
    return is_named_for_curves(name) or _WORD.search(text) is not None
