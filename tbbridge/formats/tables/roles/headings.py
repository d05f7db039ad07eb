"""What the heading of a column says about it. Headings are compared by `key`, so case and punctuation do not matter."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from tbbridge.errors import SourceError
from tbbridge.formats.conventions.words import (
    AMOUNT_HEADINGS,
    CLOCKS,
    CURVE_HEADINGS,
    EVERYDAY_WORDS,
    FRAMEWORK_STEPS,
    SETTING_HEADING,
    CounterWord,
    Role,
    Words,
    counter_word,
    counts_whole_run,
    in_order,
    metrics_in,
    phase_within,
)
from tbbridge.formats.tables.names import is_wide
from tbbridge.lazy import lazy_regex
from tbbridge.options import Option
from tbbridge.wording import listed

if TYPE_CHECKING:
    from tbbridge.formats.tables.table import Column, Table

#: These are the step only if their numbers rise.
ROW_NUMBERS = in_order("id index idx row unnamed0 no nr")
AXES = in_order("x i n t")
CHECKPOINTS = in_order("checkpoint ckpt")
#: The reward and the length of an episode, which rise as an agent learns.
EPISODE_RESULTS = in_order("r l")

RUNS = in_order("run runname runid runuuid dirname")
TAGS = in_order("tag metric metricname key variable series scalar measure name")
VALUES = in_order("value values metricvalue scalarvalue simplevalue")
PHASES = in_order("phase split mode stage subset set datasplit prefix")
#: These name runs, if steps repeat without them.
VARIANTS = in_order("experiment exp expname model modelname method algorithm algo optimizer config variant name label")
REPEATS = in_order("seed fold trial repeat repetition rank worker version")

CONFIGURATIONS = in_order("config args params hparams hyperparameters")

_AMOUNTS = Words("tokens samples examples frames images words flops flos")
_UNIT = lazy_regex(r"\s*[(\[][^)\]]*[)\]]\s*$")
#: Where `numsteps` and `batchidx` have lost the mark between their words.
_LOST_GAP = lazy_regex(r"^(?:global|total|current|training|train|num|n)|(?=(?:idx|index|id|num|number|total)$)")
_COUNTER_ENDING = lazy_regex(r"(?:step|epoch|episode|iter|iteration|update|(?<!g)round)s?$")
_LONGEST_HEADING = 200


@functools.lru_cache(maxsize=4096)
def key(name: str) -> str:
    """`Wall time (s)` and `wall_time` are both `walltime`."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name[:_LONGEST_HEADING]).casefold()))


def _leaf(name: str) -> str:
    """`step` for `trainer/step` and for `trainer.step`."""
    return name.rpartition("/")[2].rpartition(".")[2]


def rank(name: str, among: tuple[str, ...]) -> int | None:
    """The place of `name` in a list of names. `logger/time` comes just after `time`."""
    for nested, spelling in enumerate((name, _leaf(name))):
        if key(spelling) in among:
            return 2 * among.index(key(spelling)) + nested
    return None


def named(columns: list[Column], names: tuple[str, ...]) -> list[Column]:
    """The columns that have one of `names`, the best name first."""
    ranked = [(place, column) for column in columns if (place := rank(column.name, names)) is not None]
    return [column for _, column in sorted(ranked, key=lambda pair: pair[0])]


def chosen(table: Table, option: Option, wanted: str, label: str) -> Column | None:
    """The column that an option names, by name or by number from 1. None for `none`."""
    for matches in (lambda name: name == wanted, lambda name: key(name) == key(wanted) != ""):
        for column in table.columns:
            if matches(column.name):
                return column
    if wanted.lower() == "none":
        return None
    number = wanted.removeprefix("column")
    if number.isdecimal() and 1 <= int(number) <= len(table.columns):
        return table.columns[int(number) - 1]
    names = [column.name or str(number) for number, column in enumerate(table.columns, 1)]
    raise SourceError(f"{label}: has no column {wanted!r} for {option.spelling}; its columns are {listed(names, 12)}")


@functools.lru_cache(maxsize=4096)
def counter_of(name: str) -> CounterWord | None:
    """The word for a step or an epoch that the heading is: `step` for `trainer/global_step`."""
    for spelling in dict.fromkeys((name, _leaf(name))):
        if not key(spelling).isalpha():
            continue  # `step2` and `epoch_10` are results
        spaced = _LOST_GAP.sub(r"\g<0> ", key(spelling))
        if found := counter_word(spaced) or counter_word(_UNIT.sub("", spelling[:_LONGEST_HEADING])):
            return found
    return None


def role_of(name: str) -> Role:
    """Whether the heading is a word for a step, an epoch or a cycle, or any other."""
    found = counter_of(name)
    return found.role if found else Role.OTHER


def is_counter(name: str) -> bool:
    """Whether the heading by itself says that a column counts the steps or epochs of a training."""
    found = counter_of(name)
    if found is None or found.word in EVERYDAY_WORDS or found.word in FRAMEWORK_STEPS:
        return False
    leaf = key(_leaf(name))
    is_planned = found.role is not Role.STEP and leaf.startswith(("n", "total"))  # `num_epochs`
    return not is_planned and leaf not in AMOUNT_HEADINGS and phase_within(_leaf(name)) in ("", "train")


def may_count(name: str) -> bool:
    """Whether a column that rises measures how far a training is: `game`, `comm_round`, `networksteps`, `frames`."""
    return key(name) not in REPEATS and bool(counter_of(name) or _COUNTER_ENDING.search(key(name)) or is_count(name))


def counters(columns: Iterable[Column]) -> list[Column]:
    """The columns that have a counter's word, the best name for the step first."""
    words = {column: found for column in columns if (found := counter_of(column.name))}

    def preference(column: Column) -> tuple[int, ...]:
        name = column.name
        # Beside `current_steps`, `total_steps` is the planned length.
        return key(name) != "step", words[column].rank, key(name) != "currentsteps", -counts_whole_run(name), len(name)

    return sorted(words, key=preference)


def is_metric(name: str) -> bool:
    """Whether the heading names a metric, by a word that a data set would hardly have."""
    start = name[:_LONGEST_HEADING]
    return key(name).endswith("loss") or bool(metrics_in(start) - EVERYDAY_WORDS) or CURVE_HEADINGS.any_in(start)


def is_measure(name: str) -> bool:
    """Whether a column holds the values of a metric. The column `metric` holds names."""
    return is_metric(name) and key(name) not in TAGS


def is_count(name: str) -> bool:
    """Whether a column counts steps or things, and so may run to billions."""
    return is_counter(name) or _AMOUNTS.any_in(name[:_LONGEST_HEADING])


def is_setting(name: str) -> bool:
    return key(name.partition("/")[0]) in CONFIGURATIONS or bool(
        re.fullmatch(SETTING_HEADING, key(name.rpartition("/")[2]))
    )


def is_known(name: str) -> bool:
    return is_counter(name) or key(name) in CLOCKS + RUNS + TAGS + VALUES or is_metric(name)


def speak_of_training(names: Iterable[str]) -> bool:
    """Whether these are the names of a training history, rather than of a data set or a configuration."""
    return any(is_counter(name) or key(name) == "walltime" or is_metric(name) for name in names)


def label_columns(header: Sequence[str]) -> set[str]:
    """The columns that hold names even where those look like numbers, such as the run `007`."""
    if is_wide(header):
        return {"run"}
    keys = {name: key(name) for name in header}
    labels = RUNS + (TAGS if any(found in VALUES for found in keys.values()) else ())
    return {name for name, found in keys.items() if found in labels}
