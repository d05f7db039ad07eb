"""What the words around a number say about it in a line of a log. The words shared with tables are in `words`."""

from __future__ import annotations

import functools
import re

from tbbridge.formats.conventions.dates import UNIX_TIME
from tbbridge.formats.conventions.numbers import SECONDS
from tbbridge.formats.conventions.words import (
    CLOCKS,
    COUNTER_MODIFIERS,
    COUNTERS,
    LEARNING_RATES,
    NUMBERED_METRIC,
    SETTING_WORDS,
    WHOLE_RUN,
    Role,
    Words,
    counter_word,
    in_order,
    is_framework_step,
    is_metric_word,
    joined_words,
    mentions_metric,
    phase_named,
    words_of,
)
from tbbridge.lazy import lazy_regex

#: Names with these roles are the sign of a training.
TELLING = COUNTERS | {Role.METRIC, Role.RATE}

# ---- Counters ----

#: Counters that follow their number in Chinese, Japanese and Korean, with no space before the next word.
TRAILING_COUNTERS = r"个?(?:轮次|轮|輪|步|批次|批|次迭代|次|回合|回目|代|周期|エポック|ステップ|에폭|에포크)"
#: These may stand between a number and its counter: `500 training steps`.
COUNTER_ADJECTIVES = r"train|training|global|gradient|total"
#: These count only in a phrase such as `loss after 500 examples`.
UNITS_OF_WORK = r"examples|samples|tokens|words|sentences|images|frames"
_GENERATIONS = Words("gen generation generations поколение 代 世代")
#: After one of these, a counter's word counts nothing: `max steps`, `time per batch`.
_NOT_COUNTING = Words(
    "per max maximum min each every warmup skipped skip nan best avg average mean last save log accumulation decay"
    " checkpoint time sec ms s /"
)
#: `trainer/step` is the step, as `train/step` is.
_COUNTER_GROUPS = Words("trainer misc global")

# ---- Values ----

#: These make a setting of the metric that follows: `target accuracy`, `mixed precision`.
_SETTING_LEADS = Words("target lambda use num machine mixed matmul tolerance")
_EXTREMES = Words("max min maximum minimum")
_ID = Words(
    "id ids pid tid rank lineno port seed fold device cuda worker thread job code errno version vnum nranks idx index"
)
#: The only ids with a fraction: `CUDA 12.1`.
_VERSIONS = Words("version cuda")
_PROCESS = Words("rank pid worker thread gpu device cuda")
#: These end a best-so-far remark: `best: 0.9, current: loss 0.3`.
PRESENT_WORDS = Words("current cur curr now this last latest")
_ESTIMATES = Words("eta etc remain* left restante restantes осталось *剩余* *预计* *残り*")
#: With units of time, counters and phases, these may share an identifier with an estimate's word: `total_eta`.
_OF_ESTIMATES = Words("est estimate* total")
_NEW_EXTREME = lazy_regex(r"(?i)\bnew (?:high|low)\b(?!-)")
_BEST_SO_FAR = Words(
    "best* highest lowest record prev previous improved decreased increased resuming resumed"
    " mejor melhor meilleur meilleure лучш* *最佳* *最好* *最优* *最高* *最良* *최고*"
)
_SAVING = Words("saved saving *保存*")
#: This may run into the name that follows it: `saving model acc 0.9`.
SAVING_PHRASE = r"sav(?:ed|ing) (?:the )?(?:model|checkpoint)|(?:model|checkpoint) saved"
_LOADING = lazy_regex(
    r"(?i)\b(?:(?:re)?load|restor|resum)(?:e|ed|ing)?\b.{0,40}(?:checkpoint|ckpt|model|weights|snapshot)"
    r"|(?:checkpoint|ckpt|model|weights|snapshot)\b.{0,40}\b(?:loaded|restored)\b"
)
_TIMINGS = Words("*time elapsed duration batchcost readercost datacost timecost")
_TIMES = Words("*time times elapsed duration took ms seconds secs sec")
#: A name with one of these may hold a Unix time, even a whole one: `train_finish_time`, `created_at`.
_MOMENTS = Words("*time *stamp date ts clock now at start* begin end finish* created")
#: A name with one of these holds an amount, however much it looks like a Unix time.
_AMOUNTS = Words("ns us per tokens samples bytes *flop* params parameters mem memory norm total sum")
#: Values of these names may fall on either side of zero.
_SIGNED = Words("rew reward* ret return* score adv advantage* q value")
#: One of these alone says nothing of what was measured: `Latency: min = 1.2 ms, max = 3.4 ms`.
STATISTICS = Words("min max mean avg average median std stddev p percentile")
_CLASS_NUMBER = lazy_regex(r"(?:class|cls|category|label)(?:id|idx|index)")

#: A number after one of these says which of several things is meant: `top 5`, `class 3`.
INDEX_WORDS = r"top|class|layer|task|head|label|level|group|agent|client|block|stage|region|dataset|at|@"
#: A number after one of these is part of a phrase: `accuracy on the 10000 test images`.
PHRASE_WORDS = r"the|over|last|past|on|of|mean|average|avg|recent"
STOP_WORDS = frozenset(
    in_order(
        "a an the of in on at to for from by with and or is are was were be been has have had after before during over"
        " there them"
        " into than as not no this that it its will we you if de del la el en con y et le les du der die das und"
        " nach mit на в и с после 第"
    )
)
ABBREVIATIONS = r"avg|ave|av|val|valid|tr|std|grad|est|max|min|approx|tot|curr?|disc|gen|rec|recon|reg|acc"
COPULAS = r"is|was|are|of|equals?|reached|es|est|ist|为|是|は|равна?"
_UNITS = lazy_regex(
    rf"(?i)%|{'|'.join(SECONDS.keys() - {'d'})}|[kmgt]i?b?|b|db|x|w|[tg]flops?|[fqr]ps|[kmg]?hz|秒|分钟|毫秒"
    r"|[\w.]*/(?:[a-z]+)(?:/[a-z]+)?"
)
_PER_TIME = r"s|secs?|seconds?|ms|min|minute|hour"
#: What a rate is measured by: `clips / sec`, `ms per token`.
DENOMINATORS = rf"{_PER_TIME}|it|iters?|iteration|step|batch|epoch|tok|tokens?|samples?|img|image|request|gpu"
_UNIT_IN_NAME = lazy_regex(rf"(?i)[(\[]([^()\[\]]+)[)\]]$|\b([^\W_]+(?: ?/ ?|[ _]per[ _])(?:{_PER_TIME}))\b")

# ---- Records and wrappings ----

#: In a record such as MLPerf's, the text under one of these keys names the number under `value`.
NAME_KEYS = r"key|name|metric|metric_name|tag"
#: Calls that only wrap a number.
WRAPPERS = r"(?:tf\.)?[Tt]ensor|(?:Device)?[Aa]rray|(?:np|numpy)\.(?:float|int)[\w\x01\x02]*|[Vv]ariable"


@functools.lru_cache(maxsize=1 << 14)
def counter_in(name: str) -> tuple[Role, int] | None:
    """The role of the counter that `name` ends in, and where it starts: `loss at step` gives (STEP, 8)."""
    head, _, remark = name.rpartition("(")
    if remark.endswith(")") and phase_named(remark[:-1]):  # `Epoch(train)`
        name = head
    parts = list(re.finditer(r"\S+", name))[-4:]
    while len(parts) > 1 and (parts[-1][0].lower() in COUNTER_MODIFIERS or parts[-1][0] == "#"):
        parts.pop()
    if not parts:
        return None
    last = parts[-1][0]
    group, _, leaf = last.rpartition("/")
    if group.lower() in _COUNTER_GROUPS or phase_named(group) or (group == "time" and leaf.endswith("s")):
        last = leaf
    role = found.role if (found := counter_word(last)) else None
    before = parts[-2][0].lower() if len(parts) > 1 else ""
    if before == "after" and re.fullmatch(UNITS_OF_WORK, last.lower()):
        role = Role.STEP
    if role is None or re.search(r"[\d)]", last) or before in _NOT_COUNTING or before[-1:].isdigit():
        return None
    if (before and len(last) < 3 and last.isascii()) or (before == "of" and last[-1] == "s"):
        return None
    return role, parts[-2 if before in WHOLE_RUN else -1].start()


def tells_best_so_far(text: str, *, apart_from_saving: bool = False) -> bool:
    return (
        _BEST_SO_FAR.any_in(text)
        or bool(_NEW_EXTREME.search(text))
        or (not apart_from_saving and tells_of_saving(text))
    )


def tells_of_saving(text: str) -> bool:
    return _SAVING.any_in(text)


def tells_of_loading(message: str) -> bool:
    return _LOADING.search(message, 0, 300) is not None


def is_timing(name: str) -> bool:
    return joined_words(name) in _TIMINGS


def mentions_time(name: str) -> bool:
    return _TIMES.any_in(name)


def is_class_number(name: str) -> bool:
    return _CLASS_NUMBER.fullmatch(joined_words(name)) is not None


def is_best_of_population(name: str, counter: str) -> bool:
    """Whether `best` is the result of each generation, and so a curve: `generation 3 best 0.9`."""
    words = words_of(name)
    return "best" in words and ("fitness" in words or _GENERATIONS.any_in(counter))


def is_unit(word: str) -> bool:
    return _UNITS.fullmatch(word) is not None


def plain_unit(text: str) -> str:
    """`tokens/s` for `tokens / s` and for `tokens per s`."""
    return re.sub(r" ?/ ?|[ _]per[ _]", "/", text)


@functools.lru_cache(maxsize=1 << 14)
def unit_in(name: str) -> str:
    """The unit that a name states, or "": `ms` in `Mean TTFT (ms)`, `images/sec` in `total images/sec`."""
    found = _UNIT_IN_NAME.search(name)
    unit = plain_unit(found[1] or found[2]) if found else ""
    return unit if is_unit(unit) else ""


def is_unix_time(name: str, number: str) -> bool:
    """Whether a number without a unit is a Unix time. A whole one may be a count, so its name must suggest a time."""
    if not re.fullmatch(UNIX_TIME, number) or _AMOUNTS.any_in(name) or unit_in(name):
        return False
    has_fraction = float(number) % 1 > 0
    return is_clock(name) or _MOMENTS.any_in(name) or (has_fraction and not mentions_metric(name))


def is_time_of_value(name: str, number: str) -> bool:
    """Whether a number that another one follows is a Unix time, and `name` is that other one's."""
    if not re.fullmatch(UNIX_TIME, number) or is_clock(name) or _MOMENTS.any_in(name):
        return False
    return role_of(name) in (Role.METRIC, Role.RATE) or (role_of(name) is Role.OTHER and not _AMOUNTS.any_in(name))


def is_clock(name: str) -> bool:
    """Whether a Unix time of this name is the time of its line."""
    return joined_words(name) in (*CLOCKS, "t", "")


def may_be_negative(name: str) -> bool:
    return _SIGNED.any_in(name)


def names_process(name: str) -> bool:
    return _PROCESS.any_in(name)


def names_version(name: str) -> bool:
    return _VERSIONS.any_in(name)


def _is_estimate(name: str) -> bool:
    """`eta_hours` and `steps_left` are estimates; `remaining_budget` has such a word by chance."""
    others = (word for word in words_of(name) if word not in _ESTIMATES and word not in _OF_ESTIMATES)
    is_of_time = (word in SECONDS or counter_word(word) or phase_named(word) for word in others)
    return _ESTIMATES.any_in(name) and ("_" not in name or mentions_time(name) or all(is_of_time))


def is_extreme(name: str) -> bool:
    words = words_of(name)
    return any(word in _EXTREMES for word in words[:1] + words[-1:])


@functools.lru_cache(maxsize=1 << 14)
def role_of(name: str) -> Role:
    """What the name before a number suggests."""
    words, joined = words_of(name), joined_words(name)
    if not words:
        return Role.UNNAMED
    if is_framework_step(name):
        return Role.STEP
    if counter := counter_in(name):
        return counter[0]
    if tells_best_so_far(name):
        return Role.BEST_SO_FAR
    if mentions_metric(name) and (words[-1] not in _ID or re.search(NUMBERED_METRIC, name)):
        is_setting = not is_metric_word(words[-1]) and SETTING_WORDS.any_in(name)
        return Role.SETTING if is_setting or words[0] in _SETTING_LEADS else Role.METRIC
    if _is_estimate(name):
        return Role.ESTIMATE
    if (
        words[-1] != "seed"
        and "per" not in words
        and name.count("/") < 2
        and (words[-1] in _ID or "version" in words or joined in _ID or joined == "gpu")
    ):
        return Role.ID
    if SETTING_WORDS.any_in(name) or "max" in words or "min" in words:
        return Role.SETTING
    if any(word in LEARNING_RATES for word in (*words, joined, "".join(words[-2:]))):
        return Role.RATE
    return Role.OTHER
