"""The run's hparams: what its owner would want as columns in a table of results."""

from __future__ import annotations

import functools

import numpy as np

from tbbridge.formats.conventions.words import SETTING_WORDS, Role, Words, joined_words
from tbbridge.formats.log.facts.number import Number
from tbbridge.formats.log.facts.training import FEW_VALUES, Training
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.field import Decision, Use
from tbbridge.formats.log.fields.parsing import PAIR
from tbbridge.formats.log.shapes.kinds import Kind
from tbbridge.formats.log.statements.column import FieldColumn
from tbbridge.lazy import lazy_regex
from tbbridge.model import HParam

MOST_SETTINGS = 2000
#: The most words of a name, with and without a mark such as `:` after it.
_MOST_WORDS = {True: 5, False: 3}
_LONGEST_NAME = 100
#: A line with so many pairs is a configuration by itself.
_MANY_PAIRS = 3
#: A number with more digits than these was measured, unless its name is a setting's.
_CHOSEN_DIGITS = 4
#: What kind of line it is shows within so many characters.
_HEAD = 300

# ---- Lines that state no settings ----

_COMPLAINT = (
    r"\w(?:Warning|Error|Exception)[:(]"
    r"|^[^={]*\b(?i:warning|deprecat\w+|failed|killed|please|should|consider|ignoring|not (?:available|matched))\b"
)
_SHELL = r"^\++ |^[\w.-]+==\d|^(?:inflating|creating|extracting|Archive|Installing [\w ]+):|\benv(?:ironment)? ?var"
_BUILD = r"^\w+:[A-Z]+=|\bBuild settings\b|\bCXX_FLAGS\b"
_DEVICE = r"(?i:compute ?capabilit|capabilities =|pciBusID|coreClock|memoryClock|totalMemory|driver (?:api )?version)"
_NETWORK = r"\bHTTPS? (?:connection|Request)|^Connecting to"
_SOURCE_CODE = (
    r"^(?:if|elif|for|while|return|def|assert) .*(?::$|==|\bself\.)|=\s*self\.|^%[\w.-]+ = |\([\w.-]+\): [\w. ]+\("
)
_SAMPLE_TEXT = r"(?:\\n.*){3}"
_CHATTER = lazy_regex("|".join([_COMPLAINT, _SHELL, _BUILD, _DEVICE, _NETWORK, _SOURCE_CODE, _SAMPLE_TEXT]))

# ---- Names ----

_NAME = lazy_regex(r"[^\W\d][\w./%-]*(?: [\w./-]+)*(?: ?\([^\d()]+\))?")
_IDENTIFIER = lazy_regex(r"[\w./-]*[_./-][\w./-]*")
#: A tensor's shape, a layer of a model, a host, a source file, and a variable of a library or a cluster.
_INTERNAL = lazy_regex(
    r"(?i:\bshape$|[./]\d+[./]|\.\.|\.(?:com?|org|io|net|[ch]pp)$|^(?:self|sys|vm)\.|(?:[-_]\d+){3})|^\w+\(s\)"
    r"|^(?!CUDA_VISIBLE)(?:[NHR]CCL|CUDA|OMP|OMPI|MKL|SLURM|PADDLE|FLAGS|TF|XLA|VLLM|RAY|LD|POD|JOB)_"
)
#: With the words for settings, these name what a run was given.
_SUBJECTS = Words(
    "model arch* backbone encoder decoder optim* criterion activation scheduler schedule policy algorithm method mode"
    " format backend precision dtype amp fp bf gpu gpus device devices distributed batch batches bs epochs steps"
    " iters iterations episodes accumulation lr learning gradient dataset data samples examples classes vocab experts"
    " nodes sample bsz *flops request concurrency experiment config task max maximum min"
)
#: These name the machine, its software, or what became of the run.
_CIRCUMSTANCES = Words(
    "version build compiler platform release capability compiled cudnn gcc python pytorch torchvision"
    " tensorflow ubuntu host pid address cpu cpus core cores socket mhz memory mem ram vram rss mib allocated reserved"
    " time elapsed took overhead found loaded saved restored converted skipped missing unexpected successful"
    " generated peak current avg rank satisfied cached"
)
#: What the program is doing, or how it fares: `Creating directory`, `Load weights from`, `workers are slow`.
_ACTIVITY = lazy_regex(
    r"(?i)(?!learning|training|using|embedding|padding|sampling|pooling|scaling)\w+ing |load |we "
    r"|.* (?:is|are|was|were) "
)

# ---- Values that are not single numbers ----

#: In `Config: lr=0.01` this follows a heading, and is no value.
_ASSIGNMENT = r"[\w.-]{1,60}="
_TEXT = (
    rf"(?!{_ASSIGNMENT})"
    r"""(?:'[^']{0,200}'|"[^"]{0,200}"|\[[^\[\]{}]{1,200}\]|\([^()]{1,100}\)|[^\s,;'"(){}\[\]]{1,200})"""
)
_INLINE = lazy_regex(
    rf"""(?:^|(?<=[({{,])|(?<=\S  )|(?<=: )(?={_ASSIGNMENT}))"""
    rf"""\s*["']?([^\W\d][\w.-]{{0,60}})["']?(?:=| ?: )({_TEXT})(?=[,)}}]|  | ?$)"""
)
_ALONE = lazy_regex(rf"{PAIR.pattern}({_TEXT})[,}}]*\s*")
_ROW = lazy_regex(rf"[|│]? *([a-z][\w.]*)(?: *[|│] *|  +)({_TEXT}) *[|│]? *")
_RECORD = lazy_regex(rf'"(?:{phrases.NAME_KEYS})": "([^"]+)", "value": (?:({_TEXT})[,}}])?')
_NUMBER = lazy_regex(r"""["']?[-+]?[\d.,]+(?:[eE][-+]?\d+)?["']?""")
_SWITCHES = {"true": True, "false": False}


def may_be_setting(number: Number) -> bool:
    """Whether the line, the name and the values are fit for an hparam."""
    field, statement = number.field, number.statement
    if field.suffix or statement.header or len(number.column.distinct) > FEW_VALUES:
        return False
    reading = statement.kinds[0].reading
    is_pair = (reading.is_pair and reading.message.startswith(field.name)) or f"{field.name}=" in reading.message
    is_announced = is_pair and number.place.is_preamble
    is_listed = field.is_argument or statement.is_boxed or number.place.is_configuration or is_announced
    is_chosen = number.role in (Role.SETTING, Role.RATE)
    if not field.is_marked and not ((is_chosen or is_listed) and all(c.field.name for c in statement.columns.values())):
        return False
    if not is_chosen and _is_measured(number):
        return False
    if not is_listed and _is_idle_in_report(number):
        return False
    return _is_fit(field.name, reading.message, is_listed=is_listed, is_marked=field.is_marked)


def _is_measured(number: Number) -> bool:
    """Whether it has the digits or the place of a result: `gap: 0.31877`, or `hits: 12` after the training."""
    value = number.column.values[-1]
    has_many_digits = value % 1 > 0 and float(f"{value:.{_CHOSEN_DIGITS}g}") != value
    name, place = number.field.name, number.place
    is_afterword = place.is_late and not (place.is_configuration or _names_subject(name) or _IDENTIFIER.fullmatch(name))
    return not number.field.is_argument and bool(has_many_digits or is_afterword)


def _is_idle_in_report(number: Number) -> bool:
    """Whether it is a count or a measure that happens to stand still: `step 5 loss 0.3 overflows 0`."""
    is_stated = number.role in (Role.SETTING, Role.RATE) or _names_subject(number.field.name)
    return number.place.is_report and not (is_stated and number.column.values[-1])


def _is_fit(name: str, message: str, *, is_listed: bool, is_marked: bool = True) -> bool:
    """The one test of a name. A program's own name for a setting is taken at its word; plain words must earn it."""
    if len(name) > _LONGEST_NAME or not _NAME.fullmatch(name) or _INTERNAL.search(name) or is_chatter(message):
        return False
    if _IDENTIFIER.fullmatch(name):
        return is_listed or not _CIRCUMSTANCES.any_in(name) or _names_subject(name)
    words = name.partition("(")[0].lower().split()
    if len(words) == 1 and is_listed and name.islower() and (is_marked or message.strip(" |│").startswith(name)):
        return True
    is_sentence = len(words) > _MOST_WORDS[is_marked] or _ACTIVITY.match(name)
    is_fragment = len(words) > 1 and not phrases.STOP_WORDS.isdisjoint((words[0], words[-1]))
    if is_sentence or is_fragment or (_CIRCUMSTANCES.any_in(name) and "seed" not in words):
        return False
    is_entry = is_listed and (len(words) == 1 or (len(words) <= _MOST_WORDS[False] and message.startswith(name)))
    # The word lists are English, and say nothing against `步长`.
    return _names_subject(name) or (is_marked and (is_entry or not name.isascii()))


@functools.lru_cache(maxsize=64)
def is_chatter(message: str) -> bool:
    """Whether the line is a warning, source code, or the output of a shell, a build or a driver."""
    return _CHATTER.search(message, 0, _HEAD) is not None


def _names_subject(name: str) -> bool:
    return SETTING_WORDS.any_in(name) or _SUBJECTS.any_in(name) or joined_words(name) in _SUBJECTS


def collect_settings(decisions: dict[Number, Decision], kinds: list[Kind], training: Training) -> dict[str, HParam]:
    """The hparams in the order of the log. Where a name is stated again, as after a restart, the later value stands."""
    found: list[tuple[int, str, HParam]] = []
    measuring: set[Kind] = set()
    for number, decision in decisions.items():
        if decision.use is Use.SETTING:
            found.append((int(number.statement.lines[-1]), number.field.name, _number(number.column)))
        elif decision.use is Use.CURVE or number.statement.advances:
            measuring.update(number.statement.kinds)
    texts: dict[str, list[tuple[int, str, HParam]]] = {}
    for kind in kinds:
        if kind.is_kept and kind not in measuring and not kind.reading.bar:
            for name, value in _text_settings(kind, training):
                texts.setdefault(name, []).append((kind.last_line, name, value))
    # A name with many values, such as `type`, is of each layer and not of the run.
    found += [each for own in texts.values() if len({value for *_, value in own}) <= FEW_VALUES for each in own]
    settings: dict[str, HParam] = {}
    for _, printed, value in sorted(found, key=lambda setting: setting[0]):
        name = printed.removeprefix("PARAMETER ")  # DLLogger's word in place of a step
        if name in settings or len(settings) < MOST_SETTINGS:
            settings[name] = value
    return settings


def _number(column: FieldColumn) -> HParam:
    value = float(column.values[-1])
    return int(value) if column.field.is_whole and abs(value) < 2**53 and value % 1 == 0 else value


def _text_settings(kind: Kind, training: Training) -> list[tuple[str, HParam]]:
    """The settings of a line that are not single numbers."""
    message = kind.reading.message
    pairs = _pairs(message)
    if not pairs:
        return []
    is_listed = len(pairs) >= _MANY_PAIRS or bool(training.in_dump(np.array([kind.first_line]))[0])
    if not is_listed and not training.starts_after(kind.last_line):
        return []
    return [
        (name, _SWITCHES.get(text.lower(), text.strip("'\"")))
        for name, text in pairs
        if not _NUMBER.fullmatch(text)
        and phrases.role_of(name) is not Role.ESTIMATE
        and _is_fit(name, message, is_listed=is_listed)
    ]


def _pairs(message: str) -> list[tuple[str, str]]:
    if record := _RECORD.search(message):
        return [(record[1], record[2])] if record[2] not in (None, "null") else []
    if len(message) < _HEAD and (alone := _ALONE.fullmatch(message) or _ROW.fullmatch(message)):
        return [(alone[1].strip(), alone[2])]
    pairs = _INLINE.findall(message)
    # `{'optimizer': {'name': 'adam',` opens a configuration that goes on below.
    return pairs if len(pairs) >= _MANY_PAIRS or ": {'" in message else []
