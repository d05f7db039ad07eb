"""What the names of files and keys say: whether they are of a history, and of which training and curve."""

from __future__ import annotations

import re

from tbbridge import storage
from tbbridge.formats.conventions.file_names import HISTORY_WORDS, stem_of, training_and_tag
from tbbridge.formats.conventions.words import (
    Words,
    mentions_metric,
    phase_named,
    phase_within,
    words_of,
)
from tbbridge.formats.tables.parse.saved import Glimpse
from tbbridge.formats.tables.roles import headings
from tbbridge.storage import File
from tbbridge.storage.locations import base_name

_SURE_HISTORIES = Words("*history *histories logs progress")
#: These are kept for each sample too, so their values must show learning.
_LIKELY_CURVES = Words("score scores return returns cost costs error errors fitness regret")
#: Other metrics are as often kept for each sample, pixel or threshold: `scores`, `depth_map`, `precision`.
_SURE_METRICS = Words("*loss *losses acc accs *accuracy accuracies reward rewards ppl perplexity elbo *损失* *准确率*")
_DATA = Words(
    "weight weights bias biases embedding embeddings emb feature features feat feats label labels target targets"
    " pred preds prediction predictions logits probs proba tokenizer vocab vocabulary scaler mask masks"
    " img image images idx index indices ids sample samples confusion cm roc fpr tpr thresholds"
    " landscape surface buffer y"
)
_OF_SAMPLES = Words("test anomaly ood importance attention similarity cv sorted stock daily")
#: The keys of recorded episodes, whose rewards are no curve.
_TRANSITIONS = Words("obs observation observations actions dones terminals")
#: The results of an agent are often named after it and its Gym environment: `TD3_Hopper-v3_0`.
_ENVIRONMENT = re.compile(r"[A-Z][A-Za-z\d]{2,40}-v\d")
_SERIAL_NUMBER = re.compile(r"[\d_-]{3,}")


def is_data(name: str) -> bool:
    """Whether the name is that of weights, samples or predictions: `loss_weights`, but not `mask_loss`."""
    return _DATA.any_in(name) and words_of(stem_of(name))[-1:] not in (("loss",), ("acc",), ("accuracy",))


def is_curve(name: str) -> bool:
    """Whether a key or the name of a file is enough to take a row of numbers for a training curve."""
    is_over_time = HISTORY_WORDS.any_in(name) or any(map(headings.is_counter, words_of(name)))
    is_measured = mentions_metric(name) if is_over_time else bool(phase_within(name)) and headings.is_metric(name)
    return (_SURE_METRICS.any_in(name) or is_measured) and not is_data(name)


def is_history(name: str) -> bool:
    return is_curve(name) or (_has_history_word(name) and not is_data(name))


def _has_history_word(name: str) -> bool:
    is_of_training = phase_within(name) or "learning" in words_of(name)
    return (HISTORY_WORDS if is_of_training else _SURE_HISTORIES).any_in(name)


def may_be_curve(name: str) -> bool:
    """Whether numbers of this name are a training curve if they have a trend: `ddpg_scores`, but not `test_scores`."""
    return bool(_LIKELY_CURVES.any_in(name) or _ENVIRONMENT.search(name)) and not (
        is_data(name) or _OF_SAMPLES.any_in(name)
    )


def is_data_file(file_name: str) -> bool:
    """Whether a search need not even open the file: `embeddings.npy`, `000123.npy`."""
    if HISTORY_WORDS.any_in(file_name) or mentions_metric(file_name):
        return False
    return is_data(file_name) or _SERIAL_NUMBER.fullmatch(stem_of(file_name)) is not None


def is_transition(key: str) -> bool:
    return key.lower() in _TRANSITIONS


def title_of(file: File) -> str:
    """The name that says what a file holds. For `losses/seed0.npy` that is the folder's."""
    folder, stem = base_name(storage.parent(file.location)), stem_of(file.name)
    is_curve_folder = is_curve(folder) and not training_and_tag(folder)[0]
    is_plain = not (is_history(stem) or training_and_tag(stem)[1] or is_data(stem))
    is_serial = any(map(str.isdigit, stem)) or len(words_of(stem)) == 1 or bool(phase_within(stem))
    return folder if is_curve_folder and is_plain and is_serial else stem


def is_promising(file: File, glimpse: Glimpse) -> bool:
    """Whether a search should read a file, or say why it cannot."""
    training, tag = training_and_tag(file.name)
    if not glimpse.may_hold_curves:
        return is_history(file.name) and (_has_history_word(file.name) or not training)
    if any(map(is_transition, glimpse.keys)):
        return False
    is_sibling = glimpse.is_nameless and (bool(tag) or may_be_curve(file.name)) and not is_data(file.name)
    has_keys = any(is_history(key) or may_be_curve(key) or headings.is_counter(key) for key in glimpse.keys)
    return is_sibling or has_keys or is_history(title_of(file))


def is_named_by_file(glimpse: Glimpse, tag: str) -> bool:
    """Whether only the `tag` in a file's name says what was measured, as for a bare list or `{"train": [...]}`."""
    says_no_more = bool(glimpse.keys) and all(key == tag or phase_named(key) for key in glimpse.keys)
    return glimpse.is_nameless or says_no_more
