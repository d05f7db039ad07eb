"""Names of files and folders that do not say which training they are of."""

from __future__ import annotations

from tbbridge.formats.conventions.words import phase_named, words_of
from tbbridge.lazy import lazy_regex

CHECKPOINT = lazy_regex(r"(?i)(?:checkpoint|ckpt)[-_]?\d+")
#: Words of names that say what a file or folder holds, and not which training it is of.
_GENERAL_WORDS = frozenset(
    "artifacts board console csv data err eval event events file files history info json jsonl learn log logdir logger "  # noqa: SIM905
    "logging logs metric metrics monitor nohup out output outputs progress rank record result results run runs scalar "
    "scalars state stats stderr stdout summaries summary tb tblog tblogs tensor tensorboard tensorboardx tf tfboard "
    "trainer tsv txt vdl vis visualdl wandb cout worker workerlog".split()
)


def is_general(name: str) -> bool:
    return bool(words := words_of(name)) and all(word in _GENERAL_WORDS or phase_named(word) for word in words)
