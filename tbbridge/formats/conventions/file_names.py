"""Names of files that hold one curve each, such as `vgg_val_loss.txt`."""

from __future__ import annotations

from tbbridge.formats.conventions.words import LEARNING_RATES, Words, counter_word, mentions_metric, phase_named
from tbbridge.lazy import lazy_regex

#: Without a phase or a metric beside it, `hist` may be a histogram and `log` a logarithm.
HISTORY_WORDS = Words("*history *histories hist log logs curve curves crv progress")
#: Beside a metric, these say which curve it is, and not which training.
_QUALIFIERS = Words(
    "all avg average mean std total running per by vs over list lists array arr values vals data record records"
    " tr te va ts d g gen dis disc generator discriminator actor critic policy value recon reconstruction cls reg"
    " real fake learning rate rates time times length lengths pixel macro micro categorical"
)
#: What TensorBoard calls a chart that it exports. Browsers number a second download.
DOWNLOAD = lazy_regex(r"run[-_](?P<run>.*?)[-,]tag[-_](?P<tag>.+?)(?: ?\(\d+\))?")
_SUFFIX = lazy_regex(r"\.[A-Za-z]+\Z")
# `vgg16_valLoss` has the parts `vgg16`, `val` and `Loss`; `mIoU` and `lr0.1` stay whole.
_PART = lazy_regex(r"([-_ ]+|(?<=[a-z\d]{2})(?=[A-Z][a-z]{2})|(?<=[a-z])\.(?=[a-z]))")


def stem_of(file_name: str) -> str:
    return _SUFFIX.sub("", file_name)


def training_and_tag(file_name: str, *, phase_is_tag: bool = False) -> tuple[str, str]:
    """`vgg_lr0.1` and `val_loss` for `vgg_val_loss_lr0.1.npy`.

    The tag is empty if the name has no metric or step, nor a phase where that is enough.
    """
    if download := DOWNLOAD.fullmatch(stem_of(file_name)):
        return download["run"].strip("."), download["tag"]
    pieces = ["", *_PART.split(stem_of(file_name))]
    gaps, parts = pieces[::2], pieces[1::2]
    # In `loss_lr_0.1` and `loss_epoch_10`, a number makes a setting of the word before it.
    is_set = [after[:1].isdigit() for after in [*parts[1:], ""]]
    is_core = [
        mentions_metric(part) or (_is_axis(part) and not has_value)
        for part, has_value in zip(parts, is_set, strict=True)
    ]
    if not any(is_core) and not (phase_is_tag and any(map(phase_named, parts))):
        return stem_of(file_name), ""
    training, tag = "", ""
    for gap, part, core in zip(gaps, parts, is_core, strict=True):
        if core or phase_named(part) or part.lower() in _QUALIFIERS or part.lower() in HISTORY_WORDS:
            tag += gap + part if tag else part
        else:
            training += (gap or "_") + part if training else part
    return training if training.strip(".") else "", tag


def _is_axis(part: str) -> bool:
    return part.isalpha() and len(part) > 1 and (part.lower() in LEARNING_RATES or counter_word(part) is not None)
