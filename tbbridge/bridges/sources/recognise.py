"""Which format a file is in."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.errors import TbbridgeError, raise_if_out_of_memory, reason
from tbbridge.formats.base import Format
from tbbridge.formats.inputs import IN_PROJECT, Context, Input, Match, Probe
from tbbridge.lazy import lazy_regex
from tbbridge.model import Run
from tbbridge.notices import Notice, NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import PRIVATE_PREFIX

# A folder search does not open these, since a data set beside the logs can hold millions.
_NEVER_LOGS = frozenset(
    "c cc cpp css cu cuh go h hpp java js rs sh ts xml bin bmp ckpt db-shm db-wal distcp flac gif gguf index "  # noqa: SIM905
    "ipynb joblib jpeg jpg keras mat mp3 mp4 msgpack nemo npy npz onnx p pb pck pckl pdf pdopt pdparams "
    "pickle pk pkl png pt pth py pyc safetensors so svg tar tflite tif tiff wav webp zip".split()
)
_TENSORFLOW_CHECKPOINT = lazy_regex(r"\.data-\d+-of-\d+\Z|(?:ckpt|-\d+)\.meta\Z")
_ZIPPED_CHECKPOINT = lazy_regex(r"(?i)\.(?:pt|pth|ckpt|keras)(?:\.tar)?\Z")
# The ends of `lr0.001`, `train.log.2` and `job.o1234` are no suffixes, since they tell files apart.
_SUFFIX = lazy_regex(r"(?<=.)\.[A-Za-z]{1,8}\d?\Z")

_WEB_PAGE = lazy_regex(rb"(?i)\s*<(?:!doctype html|html)")
_PACKED_NAME = lazy_regex(r"(?i)\.(?:zip|tar|tgz|xlsx)\Z")

IS_EMPTY = "is an empty file"


class Found(NamedTuple):
    """`repeated` has the stored names of those of its runs that another input holds too.

    A file `keeps_suffix` in its run's name where another input would have the same name without it.
    """

    format: str
    input: Input
    repeated: frozenset[str] = frozenset()
    keeps_suffix: bool = False
    #: Files that each hold one curve of a training are one run, named after this location.
    joins: str = ""
    tag_prefix: str = ""  # sets its curves apart from those that it joins
    settings: tuple[File, ...] = ()  # such as the `hparams.yaml` beside it
    in_project: bool = False
    divides: bool = False  # into a run for each training that it holds

    def read(self, context: Context) -> Iterator[Run]:
        """The runs under their stored names."""
        if self.in_project:
            context = context._replace(options={**context.options, IN_PROJECT: True})
        runs = formats.get(self.format).read(self.input, context)
        if self.divides:
            from tbbridge.bridges.sources.dividing import divided

            runs = divided(runs, storage.redact(self.input.location), context.reporter)
        return (run for run in runs if run.name not in self.repeated)


def without_suffix(file_name: str) -> str:
    return _SUFFIX.sub("", file_name)


def is_named_like_checkpoint(name: str) -> bool:
    """PyTorch's examples call theirs `model.pth.tar`, though it is no tar."""
    return _ZIPPED_CHECKPOINT.search(name) is not None


def worth_opening(name: str, is_looked_for: Callable[[str], bool]) -> bool:
    if name.startswith(PRIVATE_PREFIX):
        return False
    if is_rarely_log(name):
        return is_looked_for(name)
    return "tfevents" in name or not _TENSORFLOW_CHECKPOINT.search(name)


def is_rarely_log(name: str) -> bool:
    """Whether a search shows a file only to the formats that look for its name."""
    # Event files end in a host's name, which can end in anything.
    return "." in name and "tfevents" not in name and name.rpartition(".")[2].lower() in _NEVER_LOGS


def recognise(probe: Probe, candidates: Iterable[Format], reporter: Reporter) -> tuple[Format | None, Match]:
    """The surest of the candidates; on a tie, the earliest."""
    best: Format | None = None
    best_match = Match.NO
    for candidate in candidates:
        try:
            match = Match(candidate.recognise(probe))
        except TbbridgeError:
            raise
        except Exception as error:
            raise_if_out_of_memory(error)
            fault = f"{type(error).__name__}: {reason(error)}"
            formats.warn_once(reporter, f"the {candidate.name} format fails to look at files and is skipped: {fault}")
            continue
        if Match.NO < match < Match.CERTAIN and probe.archive and not _is_named_for(candidate, probe.name):
            continue  # the members of a tar or a stored zip show through, and pass for text or damaged records
        if match > best_match:
            best, best_match = candidate, match
        if match >= Match.CERTAIN:
            break
    return best, best_match


def _is_named_for(candidate: Format, name: str) -> bool:
    """Whether an archive called `name` may be the format's own kind of file, as `.npz` is and `.csv` is not."""
    suffix = name.rpartition(".")[2].lower()
    return candidate.looks_for(name) or (suffix in _NEVER_LOGS and f".{suffix}" in candidate.suffixes)


def damage_at_start(probe: Probe) -> Notice | None:
    """Why a compressed file gives no bytes. zstd and bzip2 give none of a cut block, and a small file is one block."""
    damage = Reporter()
    if probe.file.size and not probe.head:
        probe.file.read(damage)
    return next(iter(damage.notices), None)


def stand_in(probe: Probe) -> Notice | None:
    """What to say of a file that has the name of a log but is none: empty, or a pointer to the real file."""
    if damage := damage_at_start(probe):
        return damage
    if not probe.head:
        return Notice(NoticeKind.ADVICE, IS_EMPTY, probe.file.label)  # no loss, as it holds nothing
    if probe.head.startswith(b"version https://git-lfs.github.com/spec/"):
        message = "is a Git LFS pointer, not the log itself; fetch the log with `git lfs pull`"
        return Notice(NoticeKind.DAMAGED, message, probe.file.label)
    if _PACKED_NAME.search(probe.name) and _WEB_PAGE.match(probe.head):
        message = "is a web page, as a download that needs a login gives; download the file itself"
        return Notice(NoticeKind.DAMAGED, message, probe.file.label)
    if probe.head.startswith(b"\x00\x05\x16\x07"):
        message = "is an AppleDouble file, in which macOS keeps another file's attributes; it holds no log"
        return Notice(NoticeKind.PASSED_OVER, message, probe.file.label)
    return None
