"""What words mean in training logs. All knowledge of languages and frameworks is in these tables."""

from __future__ import annotations

import functools
import re

from tbbridge.formats.conventions.dates import UNIX_TIME
from tbbridge.formats.conventions.words import (
    _NUMBERED_METRIC,
    _PHASE_OF,
    _WHOLE_RUN,
    NAMES_OF_SPECIAL_ROLE,
    Role,
    is_metric_word,
    mentions_metric,
    phase_named,
    words_of,
)


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


def _any(words: str) -> re.Pattern[str]:
    return re.compile("|".join(words.split()))


# ---- Counters ----

_COUNTER_WORDS = {
    Role.EPOCH: _any(
        r"epoch[se]? epoch(?:end|done) epo epoc epch ep e pass [eé]pocas? [eé]poques? epok[ai]? epocha dönem"
        r" эпох[аиеу] епоха 轮次? 轮数 輪 训练轮[次数] 周期 エポック数? 에[폭포]크?"
    ),
    Role.STEP: _any(
        r"steps? stp iters? iterations? itr it batch(?:es)? minibatch(?:es)? updates? upd up nupdates timesteps? gstep"
        r" globalstep envstep trainbatch testbatch envinteracts schritt paso passo [eé]tape lote krok adım iteraci[oó]n"
        r" itération iteração iterazione iteracja итераци[яию] шаг[еа]? батч"
        r" 步数? 步骤 批次? 次 迭代(?:次数)? 训练(?:次数|步数) 回目 ステップ バッチ 反復 스텝 배치 반복"
    ),
    Role.CYCLE: _any(
        r"episodes? [eé]pis[oó]d[ei]o?s? rounds? generations? gen cycle trees? games? trial"
        r" ronda runde эпизод поколение"
        r" 回合 代 エピソード 世代 에피소드"
    ),
}
#: Counters that follow their number in Chinese, Japanese and Korean, with no space before the next word.
TRAILING_COUNTERS = r"个?(?:轮次|轮|輪|步|批次|批|次迭代|次|回合|回目|代|周期|エポック|ステップ|에폭|에포크)"
#: These may stand between a number and its counter: `500 training steps`.
COUNTER_ADJECTIVES = r"train|training|global|gradient|total"
#: These count only in a phrase such as `loss after 500 examples`.
UNITS_OF_WORK = r"examples|samples|tokens|words|sentences|images|frames"
_GENERATION = _any(r"gen generations? поколение 代 世代")
_COUNTER_TRIMMINGS = _set("id idx index num no nr n number count cur current curr 当前")
_NOT_COUNTING = _set(
    "per max maximum min each every warmup skipped skip nan best avg average mean last save log accumulation decay"
    " checkpoint time sec ms s"
)
_COUNTER_GROUPS = _set("trainer misc global")
_PHASE_IN_BRACKETS = re.compile(r"\((?:train|val|test)\)$")
#: Counters of these names start again with each epoch, even where the log does not print epochs.
BATCH_WORDS = _any(r"batch lote батч 批 バッチ 배치")

# ---- Values ----

_RATE = _any(r"lrs? lrate learningrate lernrate 学习率 學習率 学習率 학습률 tasadeaprendizaje скоростьобучения")
_SETTING = _set(
    "weight weights decay momentum coef coeff coefficient factor thresh threshold thr num n number size seed dim ratio"
    " scale scaler lambda gamma beta eps epsilon alpha interval freq frequency every patience warmup limit target base"
    " init initial params parameters smoothing type mult margin topk k period window len length workers max min"
    " dropout stride padding kernel channels features units hidden layers heads width height resolution"
    " tol tolerance clip regularization"
)
#: These make a setting of the metric that follows: `target accuracy`, `mixed precision`.
_SETTING_LEADS = _set("target lambda use num machine mixed matmul tolerance")
_EXTREMES = _set("max min maximum minimum")
_ID = _set(
    "id ids pid tid rank lineno port seed fold device cuda worker thread job code errno version vnum nranks idx index"
)
_PROCESS = _set("rank pid worker thread gpu device cuda")
#: These end an echo: `best: 0.9, current: loss 0.3`.
PRESENT_WORDS = _set("current cur curr now this last latest")
_ESTIMATE = _any(r"eta etc remain\w* left restantes? осталось .*剩余.* .*预计.* .*残り.*")
_BEST_SO_FAR = _any(
    r"best\w* highest lowest record prev previous improved decreased increased resuming resumed"
    r" mejor melhor meilleure? beste?r?"
    r" лучш\w+ .*最[佳好优高良].* .*최고.*"
)
_SAVING = _any(r"saved saving .*保存.*")
#: This may run into the name that follows it: `saving model acc 0.9`.
SAVING_PHRASE = r"sav(?:ed|ing) (?:the )?(?:model|checkpoint)|(?:model|checkpoint) saved"
_LOADING = re.compile(
    r"(?i)\b(?:(?:re)?load|restor|resum)(?:e|ed|ing)?\b.{0,40}(?:checkpoint|ckpt|model|weights|snapshot)"
    r"|(?:checkpoint|ckpt|model|weights|snapshot)\b.{0,40}\b(?:loaded|restored)\b|\brestor(?:ed|ing) from\b"
)
_TIMING = re.compile(r"\w*time|elapsed|duration|(?:batch|reader|data|time)cost")
_CLASS_NUMBER = re.compile(r"(?:class|cls|category|label)(?:id|idx|index)")
_CLOCK = _set("timestamp timems time t ts walltime unixtime")

#: A number after one of these says which of several things is meant: `top 5`, `class 3`.
INDEX_WORDS = r"top|class|layer|task|head|label|level|group|agent|client|block|stage|region|dataset|at|@"
#: A number after one of these is part of a phrase: `accuracy on the 10000 test images`.
PHRASE_WORDS = r"the|over|last|past|on|of|mean|average|avg|recent"
STOP_WORDS = _set(
    "a an the of in on at to for from by with and or is are was were be been has have had after before during over"
    " into than as not no this that it its will we you if de del la el en con y et le les du der die das und nach mit"
    " на в и с после 第"
)
ABBREVIATIONS = r"avg|ave|av|val|valid|tr|std|grad|est|max|min|approx|tot|curr?|disc|gen|rec|recon|reg|acc"
COPULAS = r"is|was|are|of|equals?|reached|es|est|ist|为|是|は|равна?"
_UNITS = re.compile(
    r"(?i)%|[mµun]?s|m|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|[kmgt]i?b?|b|db|x|w|[tg]flops?|fps|hz|秒|分钟|毫秒"
    r"|[\w.]*/(?:[a-z]+)(?:/[a-z]+)?"
)

# ---- Frameworks ----

#: Phrases that stand for a phase.
PHASE_PHRASES = {"Saving dict": "eval"}  # TensorFlow Estimator
#: In a record such as MLPerf's, the text under one of these keys names the number under `value`.
NAME_KEYS = r"key|name|metric|metric_name|tag"
#: Calls that only wrap a number.
WRAPPERS = r"(?:tf\.)?[Tt]ensor|(?:Device)?[Aa]rray|(?:np|numpy)\.(?:float|int)[\w\x01\x02]*|[Vv]ariable|Some|Decimal"
#: A table with this column has a row for each class, as in scikit-learn's report.
CLASS_COLUMN = "support"


def _counter_role(word: str) -> Role | None:
    words = [part for part in words_of(word) if part not in _COUNTER_TRIMMINGS and part not in _WHOLE_RUN]
    if len(words) == 2 and words[0] in _PHASE_OF and "/" not in word and words[1] not in ("steps", "iters", "epochs"):
        words = words[1:]
    joined = "".join(words).removeprefix("当前").removeprefix("个")
    return next((role for role, pattern in _COUNTER_WORDS.items() if pattern.fullmatch(joined)), None)


@functools.lru_cache(maxsize=1 << 14)
def counter_in(name: str) -> tuple[Role, int] | None:
    """If `name` ends in the name of a counter: which, and where in `name` that starts."""
    parts = list(re.finditer(r"\S+", _PHASE_IN_BRACKETS.sub("", name)))[-4:]
    while len(parts) > 1 and (parts[-1][0].lower() in _COUNTER_TRIMMINGS or parts[-1][0] == "#"):
        parts.pop()
    if not parts:
        return None
    last = parts[-1][0]
    group, _, leaf = last.rpartition("/")
    if group.lower() in _COUNTER_GROUPS or phase_named(group) or (group == "time" and leaf.endswith("s")):
        last = leaf
    role = _counter_role(last)
    before = parts[-2][0].lower() if len(parts) > 1 else ""
    if before == "after" and re.fullmatch(UNITS_OF_WORK, last.lower()):
        role = Role.STEP
    if role is None or re.search(r"[\d)]", last) or before in _NOT_COUNTING or before[-1:].isdigit():
        return None
    if (before and len(last) < 3 and last.isascii() and last.lower() != "ep") or (before == "of" and last[-1] == "s"):
        return None
    return role, parts[-2 if before in _WHOLE_RUN or before in _COUNTER_TRIMMINGS else -1].start()


def tells_best_so_far(text: str, *, apart_from_saving: bool = False) -> bool:
    return any(map(_BEST_SO_FAR.fullmatch, words_of(text))) or (not apart_from_saving and tells_of_saving(text))


def tells_of_saving(text: str) -> bool:
    return any(map(_SAVING.fullmatch, words_of(text)))


def tells_of_loading(message: str) -> bool:
    return _LOADING.search(message, 0, 300) is not None


def is_timing(name: str) -> bool:
    return _TIMING.fullmatch("".join(words_of(name))) is not None


def numbers_class(name: str) -> bool:
    return _CLASS_NUMBER.fullmatch("".join(words_of(name))) is not None


def is_best_of_population(name: str, counter: str) -> bool:
    """In an evolutionary search, `best` is the result of each generation and repeats nothing."""
    words = words_of(name)
    return "best" in words and ("fitness" in words or any(map(_GENERATION.fullmatch, words_of(counter))))


def is_unit(word: str) -> bool:
    return _UNITS.fullmatch(word) is not None


def is_unix_time(name: str, number: str) -> bool:
    return re.fullmatch(UNIX_TIME, number) is not None and "".join(words_of(name)) in _CLOCK


def names_process(name: str) -> bool:
    return not _PROCESS.isdisjoint(words_of(name))


def is_extreme(name: str) -> bool:
    words = words_of(name)
    return not _EXTREMES.isdisjoint(words[:1] + words[-1:])


@functools.lru_cache(maxsize=1 << 14)
def role_of(name: str) -> Role:
    words = words_of(name)
    joined = "".join(words)
    if not words:
        return Role.UNNAMED
    if joined in NAMES_OF_SPECIAL_ROLE:
        return NAMES_OF_SPECIAL_ROLE[joined]
    if counter := counter_in(name):
        return counter[0]
    if tells_best_so_far(name):
        return Role.BEST_SO_FAR
    if mentions_metric(name) and (words[-1] not in _ID or _NUMBERED_METRIC.search(name)):
        is_setting = not is_metric_word(words[-1]) and not (_SETTING - _EXTREMES).isdisjoint(words)
        return Role.SETTING if is_setting or words[0] in _SETTING_LEADS else Role.METRIC
    if any(map(_ESTIMATE.fullmatch, words)):
        return Role.ESTIMATE
    if (
        words[-1] != "seed"
        and "per" not in words
        and name.count("/") < 2
        and (words[-1] in _ID or joined in _ID or joined == "gpu")
    ):
        return Role.ID
    if not _SETTING.isdisjoint(words):
        return Role.SETTING
    if any(map(_RATE.fullmatch, (*words, joined, "".join(words[-2:])))) or joined.endswith(("学习率", "学習率")):
        return Role.RATE
    return Role.OTHER
