"""The words that name steps, metrics, settings, times and phases, in text logs and tables alike.

To teach tbbridge a word, add it to a list here, in lower case and without `_`, `-` or spaces.
"""

from __future__ import annotations

import enum
import functools
import re
from typing import Literal, NamedTuple

from tbbridge.lazy import lazy_regex


class Role(enum.Enum):
    """What the name of a number suggests. How the number behaves may overrule it."""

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

Goal = Literal["min", "max"]


class Words:
    """A list of words. A `*` at either end stands for any letters: `*loss` also matches `logloss`."""

    def __init__(self, words: str) -> None:
        self._plain = frozenset(words.split())
        self._starred = [word for word in words.split() if "*" in word]
        self._pattern = lazy_regex("|".join(f"({word.replace('*', '.*')})" for word in self._starred))

    def entry_for(self, word: str) -> str | None:
        """The entry of the list that matches `word`."""
        if word in self._plain:
            return word
        found = self._pattern.fullmatch(word)
        return self._starred[found.lastindex - 1] if found and found.lastindex else None

    def __contains__(self, word: str) -> bool:
        return self.entry_for(word) is not None

    def any_in(self, name: str) -> bool:
        """Whether any word of `name` is in the list."""
        words = words_of(name)
        return not self._plain.isdisjoint(words) or any(map(self._pattern.fullmatch, words))


def in_order(words: str) -> tuple[str, ...]:
    """A list of words in which an earlier one is preferred to a later one."""
    return tuple(words.split())


# ---- Steps and epochs. Of several counter columns, a table takes the one whose word comes first. ----

STEP_WORDS = in_order(
    "step 步数 步 步骤 训练步数 schritt paso passo étape etape krok adım шаг шаге шага ステップ 스텝"
    " gstep globalstep optimizerstep stp timesteps steps timestep envstep envsteps"
    " iteration iter iterations iters itr it 迭代 迭代次数 训练次数 次 回目 反復 반복"
    " iteración iteracion itération iteração iterazione iteracja итерация итерации итерацию"
    " update updates nupdates upd up"
    " batch minibatch batches minibatches trainbatch testbatch lote батч 批次 批 バッチ 배치"
)
EPOCH_WORDS = in_order(
    "epoch epochs epochend epochdone epo epoc epch ep e pass 轮次 轮数 轮 輪 训练轮次 训练轮数 周期"
    " epoche época epoca épocas epocas époque epoque époques epoques epok epoka epoki epocha dönem"
    " эпоха эпохи эпохе эпоху епоха エポック エポック数 에폭 에포크 에폭크 에포"
)
CYCLE_WORDS = in_order(
    "episode episodes épisode épisodes episodio episodios episódio episódios episodi эпизод エピソード 에피소드"
    " round rounds ronda runde 回合 generation generations gen поколение 世代 代 cycle tree trees game games trial"
)
#: Whole names that frameworks give the step: Spinning Up, OpenAI Baselines, RLlib, Vowpal Wabbit, TD3 and Ray.
#: In a table they give way to any other counter, such as the epoch.
FRAMEWORK_STEPS = in_order(
    "envinteracts totalenvinteracts timestepssofar numenvstepssampled examplecounter totalt trainingiteration"
)
#: A counter stays the same counter with these beside it: `batch_idx`, `n_updates`.
COUNTER_MODIFIERS = Words("id idx index num no nr n number count cur current curr 当前")
#: These also say that the counter runs on through the epochs: `global_step`.
WHOLE_RUN = Words("global total overall cumulative num")
#: The labels of the rows that sum up a table.
SUMMARIES = Words(
    "total totals grandtotal sum overall summary mean average avg median std stdev stddev standarddeviation meanstd"
    " min max minimum maximum best count gesamt summe mittelwert moyenne promedio"
    " итого всего среднее 合计 总计 合計 平均 平均值 합계 평균"
)
#: Steps of these names start again with each epoch, even where a log does not print epochs.
BATCHES = Words("*batch* *lote* *батч* *批* *バッチ* *배치*")

# ---- Metrics, by which of their values `ls` calls the best ----

_LOWEST_IS_BEST = Words(
    "*loss *losses err error cost ppl perplexity nll bpb bpc mse rmse mae mape wer cer fid lpips *损失* *误差*"
)
_HIGHEST_IS_BEST = Words(
    "acc accuracy accuracies accu* ap map iou miou auc auroc prec precision recall bleu rouge* psnr ssim dice"
    " rew reward rewards return returns score mcc ndcg mrr hmean *准确率* *精度*"
)
_OTHER_METRICS = Words(
    "accs *accuracy errors rec fscore auprc aupr ar mar wiou macc aacc dsc meteor cider msle rmsle kl kld elbo entropy"
    " xent ce bce ret scores hr hit hits kappa objective obj fitness likelihood loglik deviance residual em pearson"
    " spearman* sensitivity specificity metric eer merror regret pesq stoi chrf"
    " pérdida perdida perda perte perdita verlust fehler genauigkeit exactitud* precisión précision precisão acurácia"
    " erro erreur recompensa coste custo coût strata dokładność kayıp doğruluk akurasi"
    " потери потеря ошибка точность лосс награда"
    " *損失* *准确* *準確* *正确率* *精确* *召回* *誤差* *错误率* *奖励* *報酬* *得分* *困惑度* *正解率*"
    " *손실* *정확도* *오차* *보상*"
)
#: `F1`, `top5`, `R2`, `L1`, `Hits@10`, `mean rank`
NUMBERED_METRIC = (
    r"(?i)(?<![a-z])(?:f-?[12]|top[-_ ]?\d+|rank-\d+|r(?:\^?2|²)|l[12](?![a-z_]))(?![\da-z])|[a-z]@\d"
    r"|(?:mean|median|avg|average|reciprocal)[_ ]rank"
)
#: These scale or describe a metric, so `loss_scale` has no best value.
_WITHOUT_BEST = Words("scale weight coef std count time norm")
LEARNING_RATES = Words(
    "lr lrs lrate learningrate lernrate *学习率 學習率 *学習率 학습률 tasadeaprendizaje скоростьобучения"
)

# ---- Where a heading and a line of a log differ ----

#: Entries of the lists above that also head the columns of data sets: a shop's `cost`, a league's `games`. In a table
#: they are no sign of training, and such a counter is the step only if it rises and no other column is named as one.
EVERYDAY_WORDS = frozenset(
    in_order(
        "e up upd stp epo 次 回目 批 批次 lote 周期 dönem rounds ronda runde 回合 generations поколение 世代 代"
        " cycle tree trees game games trial"
        " cost accu* ap prec rew score scores mcc mrr rec ar mar dsc meteor cider ce ret hr hit hits kappa obj em eer"
        " bpc hmean likelihood deviance residual pearson spearman* sensitivity specificity regret"
        " perda perte perdita verlust fehler pérdida perdida"
        " erro erreur recompensa coste custo coût strata kayıp потери потеря ошибка награда"
        " *误差* *誤差* *精度* *精确* *召回* *奖励* *報酬* *得分* *손실* *오차* *보상*"
    )
)
#: Whole headings that have a counter's word, but mostly hold an amount: PPO's `n_steps`, a pedometer's `step_count`,
#: the totals that garage and rlkit write beside their iteration. They are treated as everyday words are.
AMOUNT_HEADINGS = in_order(
    "nsteps nbatches numbatches stepcount batchcount updatecount episodeid totalenvsteps numstepstotal"
)
#: Signs of training in a heading. On a line of a log they name a curve only if it behaves as one.
CURVE_HEADINGS = Words("lr throughput metrics")

# ---- Settings ----

#: In a log, one such word in a name suggests a setting: `loss_weight`, `num_workers`.
SETTING_WORDS = Words(
    "weight weights decay momentum coef coeff coefficient factor thresh threshold thr num n number size seed dim ratio"
    " scale scaler lambda gamma beta eps epsilon alpha interval freq frequency every patience warmup limit target"
    " goal base init initial params parameters smoothing type mult margin topk k period window len length workers"
    " dropout stride padding kernel channels features units hidden layers heads width height resolution"
    " tol tolerance clip regularization"
)
#: A table repeats a setting in each row, as it does a flat curve. So there the whole heading must name a setting.
SETTING_HEADING = (
    r"(?:n|num|total|trainable|model)?param(?:eter)?s(?:count)?|.*(?:batch|world|hidden|vocab|image|img|model)size"
    r"|(?:random)?seed|pid|(?:local)?rank|fold|(?:n|num|max|total)(?:epoch|step|iter|gpu|worker|layer|classe|node)s?"
    r"|gpus|epochs|bs|seqlen|weightdecay|dropout"
)

# ---- Times ----

#: Names of a date or a Unix time.
CLOCKS = in_order(
    "walltime timestamp datetime unixtime timems timestampms ts createdat loggedat date time 时间 日期 zeit datum fecha"
)
#: Names of the seconds since the start.
ELAPSED = in_order(
    "t time elapsed elapsedtime timeelapsed elapsedseconds elapseds elapsedsec relativetime relative runtime seconds"
    " wallclock wallclocktime passedtime timetotals walltime timestamp"
)

# ---- Phases, each under the spelling that a log's tags get ----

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
#: Patterns, since Chinese, Japanese and Korean do not set these words apart.
_PHASE_IDEOGRAPHS = {
    "train": "训练|訓練|学習(?!率)|훈련",
    "validation": "验证|驗證|検証|검증",
    "test": "测试|測試|テスト|테스트",
    "eval": "评估|評価|평가",
}

# ---- File names ----

#: `train` is not among them, as `train.txt` is mostly a data set.
_LOG_NAMES = Words(
    "*log *logs logging logger logfile out output err stdout stderr console nohup slurm history progress training"
    " monitor wandb"
)
_LEARNING_CURVE = lazy_regex(r"(?i)(?:train|learn(?:ing)?)[-_ ]?(?:curve|crv)")
_SERIAL = lazy_regex(r"(?<![a-z])(?=[a-f]*\d)[0-9a-f]{8,}|\d\d+|(?<![A-Za-z])\d")

# ---- Looking words up ----

_WORD = lazy_regex(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+(?![^\W\d_a-zA-Z])|[A-Za-zÀ-ɏ]+|[^\W\d_A-Za-z]+")
_SPEEDS = Words(
    "throughput ips fps qps wps sps tps speed speedup latency gflop* tflop* pflop* bandwidth ttft tpot itl mfu"
)
_RATE_UNIT = lazy_regex(r"(?i)(?:/ ?|[_ ]per[_ ]?)(?:s|secs?|seconds?)\b|\b(?:m?s|secs?) ?/ ?[a-z]")


class CounterWord(NamedTuple):
    """A word of the lists of steps and epochs. `rank` is its place among them all."""

    word: str
    role: Role
    rank: int


_COUNTER_LISTS = {Role.STEP: STEP_WORDS + FRAMEWORK_STEPS, Role.EPOCH: EPOCH_WORDS, Role.CYCLE: CYCLE_WORDS}
_COUNTER_ROLES = {word: role for role, words in _COUNTER_LISTS.items() for word in words}
_COUNTER_RANKS = {word: rank for rank, word in enumerate(_COUNTER_ROLES)}


@functools.lru_cache(maxsize=1 << 14)
def words_of(name: str) -> tuple[str, ...]:
    """The words of a name, in lower case and without digits: `valLoss_top5` has `val`, `loss` and `top`."""
    return tuple(word.lower() for word in _WORD.findall(name))


@functools.lru_cache(maxsize=1 << 14)
def joined_words(name: str) -> str:
    """`walltime` for `Wall_Time`: a name as the lists spell it."""
    return "".join(words_of(name))


def counter_word(name: str) -> CounterWord | None:
    """The counter that the whole of `name` stands for: `update` for `n_update`, `iter` for `train_iter`."""
    words = [word for word in words_of(name) if word not in COUNTER_MODIFIERS and word not in WHOLE_RUN]
    # `eval_steps` says how often to evaluate.
    if len(words) == 2 and words[0] in _PHASE_OF and "/" not in name and words[1] not in ("steps", "iters", "epochs"):
        words = words[1:]
    for word in ("".join(words).removeprefix("当前").removeprefix("个"), joined_words(name)):
        if word in _COUNTER_ROLES:
            return CounterWord(word, _COUNTER_ROLES[word], _COUNTER_RANKS[word])
    return None


def is_framework_step(name: str) -> bool:
    return joined_words(name) in FRAMEWORK_STEPS


def counts_whole_run(name: str) -> bool:
    """Whether a counter's name says that it does not start again with each epoch."""
    return WHOLE_RUN.any_in(name) or is_framework_step(name)


@functools.lru_cache(maxsize=1 << 14)
def metric_entry(word: str) -> str | None:
    """The entry of the lists of metrics that matches `word`."""
    if word.startswith("accum"):  # no misspelt accuracy
        return None
    return _LOWEST_IS_BEST.entry_for(word) or _HIGHEST_IS_BEST.entry_for(word) or _OTHER_METRICS.entry_for(word)


def is_metric_word(word: str) -> bool:
    return metric_entry(word) is not None


def metrics_in(text: str) -> set[str]:
    """The entries of the lists of metrics that match a word of `text`."""
    # Split at blanks too, since `words_of` cuts `mIoU` and `précision` apart.
    words = (*words_of(text), *filter(str.isalpha, text.lower().split()))
    return set(filter(None, map(metric_entry, words)))


@functools.lru_cache(maxsize=1 << 14)
def mentions_metric(text: str) -> bool:
    return bool(metrics_in(text) or re.search(NUMBERED_METRIC, text))


def names_speed(name: str, unit: str = "") -> bool:
    return _SPEEDS.any_in(name) or _RATE_UNIT.search(f"{name} {unit}") is not None


def goal_of(tag: str) -> Goal | None:
    """Whether the lowest or the highest value of a curve is its best, where the tag tells."""
    name = tag.replace("IoU", "IOU")
    if _WITHOUT_BEST.any_in(name):
        return None
    if _LOWEST_IS_BEST.any_in(name):
        return "min"
    if _HIGHEST_IS_BEST.any_in(name) or "top" in words_of(name) or re.search(r"(?<![A-Za-z])[Ff]1", name):
        return "max"
    return None


def phase_named(word: str) -> str:
    """The phase that `word` names, or "": `train` for `Training`."""
    return _PHASE_OF.get(word.lower(), "")


@functools.lru_cache(maxsize=1 << 14)
def phase_within(name: str) -> str:
    """The phase that some word of `name` names, or "": `val` for `val_loss`."""
    for word in words_of(name):
        if phase := _PHASE_OF.get(word.removesuffix("batch")):
            return phase
    if name.isascii():
        return ""
    return next((phase for phase, pattern in _PHASE_IDEOGRAPHS.items() if re.search(pattern, name)), "")


def is_named_like_log(file_name: str) -> bool:
    return _LOG_NAMES.any_in(file_name) or _LEARNING_CURVE.search(file_name) is not None


def is_named_for_curves(file_name: str) -> bool:
    """Whether the name is a log's, as `nohup.out` is, or a metric's, as `val_loss.txt` is."""
    return is_named_like_log(file_name) or mentions_metric(without_serials(file_name))


def without_serials(file_name: str) -> str:
    """The name with `#` for its numbers and hashes, in which `acc` is no word. `top1` and `f1` keep their digit."""
    return _SERIAL.sub("#", file_name)
