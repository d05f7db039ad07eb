"""The words that name steps, metrics, settings, times and phases, in text logs and tables alike."""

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


_WHOLE_RUN = _set("global total overall cumulative num")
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


def counts_whole_run(name: str) -> bool:
    return not _WHOLE_RUN.isdisjoint(words_of(name)) or "".join(words_of(name)) in NAMES_OF_SPECIAL_ROLE


@functools.lru_cache(maxsize=1 << 14)
def is_metric_word(word: str) -> bool:
    return bool(_METRIC.fullmatch(word) or (not word.isascii() and _METRIC_IDEOGRAPHS.search(word)))


def mentions_metric(text: str) -> bool:
    words = (*words_of(text), *text.lower().split())
    return any(map(is_metric_word, words)) or _NUMBERED_METRIC.search(text) is not None


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


CLOCKS = _names(
    "walltime timestamp datetime unixtime timems timestampms ts createdat loggedat date time 时间 日期 zeit datum fecha"
)
ELAPSED = _names(
    "t time elapsed elapsedtime timeelapsed elapsedseconds elapseds elapsedsec relativetime relative runtime seconds"
    " wallclock wallclocktime passedtime timetotals walltime timestamp"
)
