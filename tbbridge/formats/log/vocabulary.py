"""What words mean in training logs. All knowledge of languages and frameworks is in these tables."""

from __future__ import annotations

import enum
import functools
import re


class Role(enum.Enum):
    """What a name suggests. How the numbers behave has the last word."""

    STEP = enum.auto()
    EPOCH = enum.auto()
    CYCLE = enum.auto()  # an episode or round: a step, unless steps are counted within it
    UNNAMED = enum.auto()
    METRIC = enum.auto()
    RATE = enum.auto()  # the learning rate, which is a curve or a setting depending on where it stands
    SETTING = enum.auto()
    OTHER = enum.auto()
    CLOCK = enum.auto()  # a Unix time
    ID = enum.auto()
    ESTIMATE = enum.auto()
    BEST_SO_FAR = enum.auto()


COUNTERS = frozenset({Role.STEP, Role.EPOCH, Role.CYCLE})
NEVER_CURVES = frozenset({Role.CLOCK, Role.ID, Role.ESTIMATE, Role.BEST_SO_FAR})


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
_WHOLE_RUN = _set("global total overall cumulative num")
_NOT_COUNTING = _set(
    "per max maximum min each every warmup skipped skip nan best avg average mean last save log accumulation decay"
    " checkpoint time sec ms s"
)
_COUNTER_GROUPS = _set("trainer misc global")
_PHASE_IN_BRACKETS = re.compile(r"\((?:train|val|test)\)$")
#: Counters of these names start again with each epoch, even where the log does not print epochs.
BATCH_WORDS = _any(r"batch lote батч 批 バッチ 배치")

# ---- Values ----

_METRIC = _any(
    r"\w*loss(?:es)? cost acc accs accu\w* \w*accuracy err errors? ppl perplexity precision prec recall rec fscore"
    r" auc auroc auprc aupr map ap ar mar [mw]?iou [ma]acc dice dsc bleu rouge\w* meteor cider wer cer psnr ssim lpips"
    r" r?mse r?msle mae mape nll kl kld elbo entropy xent ce bce rewards? rew returns? ret scores? ndcg mrr hr hits?"
    r" fid bpc bpb hmean kappa objective obj fitness likelihood loglik deviance residual mcc em pearson spearman\w*"
    r" sensitivity specificity metric eer merror regret"
    r" p[eé]rdida perda perte perdita verlust fehler genauigkeit exactitud\w* pr[eé]cisi[oó]n precisão acurácia erro"
    r" erreur recompensa coste? custo coût strata dokładność kayıp doğruluk akurasi"
    r" потер[ия] ошибка точность лосс награда"
)
_NUMBERED_METRIC = re.compile(
    r"(?i)(?<![a-z])(?:f-?[12]|top[-_ ]?\d+|rank-\d+|r(?:\^?2|²)|l[12](?![a-z_]))(?![\da-z])|[a-z]@\d"
    r"|(?:mean|median|avg|average|reciprocal)[_ ]rank"
)
_METRIC_IDEOGRAPHS = _any(
    "损失 損失 准确 準確 正确率 精度 精确 召回 误差 誤差 错误率 奖励 報酬 得分 困惑度 正解率 손실 정확도 오차 보상"
)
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
#: For a curve whose unit changes as it goes.
UNIT_SIZES = (
    {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "sec": 1.0, "m": 60.0, "min": 60.0, "h": 3600.0},
    {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "B": 1e9, "T": 1e12},
    {"B": 1.0, "KB": 1e3, "kB": 1e3, "MB": 1e6, "GB": 1e9, "KiB": 2.0**10, "MiB": 2.0**20, "GiB": 2.0**30},
)

# ---- Phases ----

_PHASES = {
    "train": "train training trainset traindata train_inner trn entrenamiento treino entraînement обучение",
    "val": "val valset",
    "valid": "valid validset",
    "vali": "vali",
    "validation": "validation validating validate validación validação validierung валидация",
    "eval": "eval evaluate evaluating evaluated",
    "evaluation": "evaluation",
    "test": "test testset testdata prueba teste тест",
    "testing": "testing",
    "dev": "dev devset",
}
_PHASE_OF = {word: phase for phase, words in _PHASES.items() for word in words.split()}
_PHASE_IDEOGRAPHS = {
    "train": _any("训练 訓練 学習(?!率) 훈련"),
    "validation": _any("验证 驗證 検証 검증"),
    "test": _any("测试 測試 テスト 테스트"),
    "eval": _any("评估 評価 평가"),
}

# ---- Frameworks ----

#: Phrases that stand for a phase.
PHASE_PHRASES = {"Saving dict": "eval"}  # TensorFlow Estimator
#: In a record such as MLPerf's, the text under one of these keys names the number under `value`.
NAME_KEYS = r"key|name|metric|metric_name|tag"
#: Calls that only wrap a number.
WRAPPERS = r"(?:tf\.)?[Tt]ensor|(?:Device)?[Aa]rray|(?:np|numpy)\.(?:float|int)[\w\x01\x02]*|[Vv]ariable|Some|Decimal"
#: A table with this column has a row for each class, as in scikit-learn's report.
CLASS_COLUMN = "support"
#: Names whose role cannot be told from their words.
NAMES_OF_SPECIAL_ROLE = {
    "totalenvinteracts": Role.STEP,  # Spinning Up
    "timestepssofar": Role.STEP,  # OpenAI Baselines
    "numenvstepssampled": Role.STEP,  # RLlib
    "examplecounter": Role.STEP,  # Vowpal Wabbit
    "totalt": Role.STEP,  # TD3
    "learn": Role.METRIC,  # CatBoost
    "trainingiteration": Role.STEP,  # Ray
}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+(?![^\W\d_a-zA-Z])|[A-Za-zÀ-ɏ]+|[^\W\d_A-Za-z]+")


@functools.lru_cache(maxsize=1 << 14)
def words_of(name: str) -> tuple[str, ...]:
    """In lower case and without digits: `valLoss_top5` has `val`, `loss` and `top`."""
    return tuple(word.lower() for word in _WORD.findall(name))


def phase_named(word: str) -> str:
    """The phase that is the whole of `word`, or nothing."""
    return _PHASE_OF.get(word.lower(), "")


def phase_within(name: str) -> str:
    """The phase that some part of `name` speaks of, or nothing."""
    for word in words_of(name):
        if phase := _PHASE_OF.get(word.removesuffix("batch")):
            return phase
    if name.isascii():
        return ""
    return next((phase for phase, pattern in _PHASE_IDEOGRAPHS.items() if pattern.search(name)), "")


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


def counts_whole_run(name: str) -> bool:
    return not _WHOLE_RUN.isdisjoint(words_of(name)) or "".join(words_of(name)) in NAMES_OF_SPECIAL_ROLE


@functools.lru_cache(maxsize=1 << 14)
def is_metric_word(word: str) -> bool:
    return bool(_METRIC.fullmatch(word) or (not word.isascii() and _METRIC_IDEOGRAPHS.search(word)))


def mentions_metric(text: str) -> bool:
    words = (*words_of(text), *text.lower().split())
    return any(map(is_metric_word, words)) or _NUMBERED_METRIC.search(text) is not None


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
    return re.fullmatch(r"1\d{9}(?:\d{3})?(?:\.\d+)?", number) is not None and "".join(words_of(name)) in _CLOCK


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
