"""What people call their columns. Names are compared by `key`, so case and punctuation do not matter."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Sequence

from tbbridge.formats.conventions.words import CLOCKS
from tbbridge.formats.tables.names import is_wide

_UNIT = re.compile(r"\s*[(\[][^)\]]*[)\]]\s*$")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


STEPS = _names(
    "step globalstep trainstep trainingstep optimizerstep currentstep currentsteps stepnum stepnumber 步数 步 schritt"
    " totaltimesteps timestepstotal totalsteps totalstep globalsteps numsteps steps timestep timesteps envstep envsteps"
    " iteration iter globaliter trainingiteration numiters niter iternum iterations iters itr it 迭代 迭代次数"
    " numupdates update updates batch batchidx batchindex batchid batchnum minibatch batches"
)
EPOCHS = _names(
    "epoch epochs epochnum epochid epochidx currentepoch ep pass 轮次 轮数 epoche época epoca époque эпоха"
    " episode episodes round generation gen"
)
#: These count only if the numbers rise.
ROW_NUMBERS = _names("id index idx row unnamed0 no nr")
AXES = _names("x i n t trial")
COUNTERS = STEPS + EPOCHS
CHECKPOINTS = _names("checkpoint ckpt")
#: The reward and the length of an episode, which rise as an agent learns.
EPISODE_RESULTS = _names("r l")

RUNS = _names("run runname runid runuuid dirname")
TAGS = _names("tag metric metricname key variable series scalar measure name")
VALUES = _names("value values metricvalue scalarvalue simplevalue")
PHASES = _names("phase split mode stage subset set datasplit prefix")
#: These name runs, if steps repeat without them.
VARIANTS = _names("experiment exp expname model modelname method algorithm algo optimizer config variant name label")
REPEATS = _names("seed fold trial repeat repetition rank worker version")

CONFIGURATIONS = _names("config args params hparams hyperparameters")

_METRIC_WORDS = frozenset(
    _names(
        "loss losses acc accuracy accuracies lr reward rewards return returns err error errors ppl perplexity psnr ssim"
        " iou miou map auc auroc mse rmse mae nll elbo kl bleu rouge wer cer dice fid precision recall entropy logloss"
        " throughput objective fitness metric metrics 损失 准确率"
    )
)
_AMOUNT_WORDS = frozenset(_names("tokens samples examples frames images words flops flos"))
_SETTING = re.compile(
    r"(?:n|num|total|trainable|model)?param(?:eter)?s(?:count)?|.*(?:batch|world|hidden|vocab|image|img|model)size"
    r"|(?:random)?seed|pid|(?:local)?rank|fold|(?:n|num|max|total)(?:epoch|step|iter|gpu|worker|layer|classe|node)s?"
    r"|gpus|epochs|bs|seqlen|weightdecay|dropout"
)


@functools.lru_cache(maxsize=4096)
def key(name: str) -> str:
    """`Wall time (s)` and `wall_time` are both `walltime`."""
    return "".join(filter(str.isalnum, _UNIT.sub("", name[:200]).casefold()))


def rank(name: str, among: tuple[str, ...]) -> int | None:
    """The place of `name` in a list of names. `trainer/global_step` comes just after `global_step`."""
    for nested, spelling in enumerate((name, name.rpartition("/")[2].rpartition(".")[2])):
        if key(spelling) in among:
            return 2 * among.index(key(spelling)) + nested
    return None


def is_counter(name: str) -> bool:
    return rank(name, COUNTERS) is not None


def is_metric(name: str) -> bool:
    return key(name).endswith("loss") or any(word.casefold() in _METRIC_WORDS for word in _WORD.findall(name[:200]))


def is_measure(name: str) -> bool:
    """A metric whose cells are surely values. Under `metric` itself there are names."""
    return is_metric(name) and key(name) not in TAGS


def is_count(name: str) -> bool:
    """Whether a column counts steps or things, and so may run to billions."""
    return rank(name, COUNTERS) is not None or any(
        word.casefold() in _AMOUNT_WORDS for word in _WORD.findall(name[:200])
    )


def is_setting(name: str) -> bool:
    return key(name.partition("/")[0]) in CONFIGURATIONS or _SETTING.fullmatch(key(name.rpartition("/")[2])) is not None


def is_known(name: str) -> bool:
    return rank(name, COUNTERS) is not None or key(name) in CLOCKS + RUNS + TAGS + VALUES or is_metric(name)


def speak_of_training(names: Iterable[str]) -> bool:
    """Whether these are the names of a training history, rather than of a data set or a configuration."""
    return any(rank(name, COUNTERS) is not None or key(name) == "walltime" or is_metric(name) for name in names)


def label_columns(header: Sequence[str]) -> set[str]:
    """The columns that hold names even where those look like numbers, such as the run `007`."""
    if is_wide(header):
        return {"run"}
    keys = {name: key(name) for name in header}
    labels = RUNS + (TAGS if any(found in VALUES for found in keys.values()) else ())
    return {name for name, found in keys.items() if found in labels}
