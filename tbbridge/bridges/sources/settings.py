"""Which files of settings, such as `hparams.yaml`, belong to which input.

Names are compared by their titles: the words that say which training a file is of. `vgg_train.log` and
`vgg_args.json` have the title `vgg`, while `logs/metrics.csv` and `config.yaml` have none.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from tbbridge import formats, storage
from tbbridge.bridges.sources.places import CHECKPOINT, is_general
from tbbridge.bridges.sources.recognise import Found, without_suffix
from tbbridge.bridges.sources.samples import sample_of
from tbbridge.errors import SourceError
from tbbridge.formats.conventions.words import is_metric_word
from tbbridge.formats.inputs import HEAD_SIZE
from tbbridge.lazy import lazy_regex
from tbbridge.storage import File
from tbbridge.storage.backend import overlapped
from tbbridge.storage.neighbours import Neighbours, names_in

Title = tuple[str, ...]

#: How many folders above its curves a run's settings may lie.
MOST_LEVELS_UP = 5

HYDRA, OVERRIDES = ".hydra", "overrides.yaml"
_HYDRA_FILES = (OVERRIDES, "config.yaml")
_SUFFIXES = (".yaml", ".yml", ".json")
#: What trainers call the settings that they save.
_SAVED = lazy_regex(r"(?:(?:train|training|run)[_-])?(?:args|hparams|hyp|hyper_?param(?:eter)?s|opts?|params)\.\w+")
#: Any program may name its settings with these words, so such a file must also have a `_TRAINING_KEY`.
_SETTINGS_WORD = lazy_regex(
    r"(?i)args|arguments|cfg|conf|config|configs|configuration|flags|hparams|hyp|hyperparam(?:eter)?s|options|opts?"
    r"|param|parameters|params|settings|variant"
)
_TRAINING_KEY = lazy_regex(
    rb"(?i)(?<![a-z])(?:lr|learning_?rate|batch_?size|batch(?!_)|epochs?|optim(?:i[sz]er)?|seed|weight_decay"
    rb"|(?:max|num|total|train)_?(?:time)?(?:steps|iter[a-z]*|episodes))(?![a-z])[\w\"']{0,40} ?:"
)
#: Hugging Face and Keras describe a model so. A training's settings may include that, but also give a learning rate.
_MODEL_KEY = lazy_regex(rb'"(?:architectures|transformers_version|_diffusers_version|class_name)"')
_RATE_KEY = lazy_regex(rb'"(?:lr|learning_rate)"')
#: What Sacred and W&B keep in the folder of one run, beside its `config.json` or `config.yaml`.
_TRACKERS_FILES = frozenset(
    {"cout.txt", "run.json", "wandb-history.jsonl", "wandb-metadata.json", "wandb-summary.json"}
)
_CODE = lazy_regex(r"\.gitignore|pyproject\.toml|.*\.(?:py|ipynb)")
#: What is asked for, where a web server lists no files.
_USUAL_NAMES = ("hparams.yaml", "args.yaml", "params.json", "params.yaml", "config.json", "config.yaml")


class SettingsFinder:
    """Serves one command, whose sources may share folders."""

    def __init__(self) -> None:
        self.neighbours = Neighbours()
        self.listing = functools.cache(lambda folder: _FolderNames(folder, names_in(folder) or _USUAL_NAMES))

    def attach(
        self, found: Sequence[Found], searched: Mapping[str, Sequence[File]], ours: Container[str]
    ) -> list[Found]:
        """The inputs with their files of settings. `searched` holds the folders whose inputs are all among `found`.

        What tbbridge wrote, which is `ours`, holds its hparams itself, and may lie anywhere.
        """
        inputs = [
            each for each in found if each.input.files and not (each.input.escaped or each.input.location in ours)
        ]
        folders = _Folders(inputs, searched, self)
        mapping = overlapped if inputs and storage.is_remote(inputs[0].input.location) else map
        settings = dict(zip(map(id, inputs), mapping(folders.settings_of, inputs), strict=True))
        return [each._replace(settings=settings.get(id(each), ())) for each in found]


def is_named_like_settings(name: str) -> bool:
    """Whether a search need not open a file to look for curves, which takes longer than reading its settings."""
    return name.endswith(_SUFFIXES) and (name == "config.yaml" or _SAVED.fullmatch(name) is not None)


@functools.lru_cache(maxsize=1 << 12)
def _title(name: str) -> Title:
    words = re.findall(r"[^\W\d_]+|\d+", "" if CHECKPOINT.fullmatch(name) else name.lower())
    return tuple(word for word in words if not (is_general(word) or is_metric_word(word)))


@functools.lru_cache(maxsize=1 << 12)
def _title_of_settings(name: str) -> Title | None:
    """None for a file that is not named like settings. `vgg.yaml` is, but `vgg.json` and `data.yaml` are not."""
    words = re.split(r"[\W_]+", without_suffix(name).lower())
    title = _title("_".join(itertools.filterfalse(_SETTINGS_WORD.fullmatch, words)))
    is_named_so = any(map(_SETTINGS_WORD.fullmatch, words)) or (title and not name.endswith(".json"))
    return title if is_named_so and "data" not in words else None


class _Level(NamedTuple):
    """A folder around an input, and the title of the input's path from there."""

    folder: str
    title: Title


class _FolderNames:
    """What the names in a folder say."""

    def __init__(self, folder: str, names: Sequence[str]) -> None:
        self.names = names
        self.is_trackers = storage.base_name(folder) == "files" or not _TRACKERS_FILES.isdisjoint(names)
        #: The names that may be of settings, the surer ones first.
        self.by_title: dict[Title, list[str]] = {}
        documents = (name for name in names if name.endswith(_SUFFIXES) and not name.startswith("."))
        for name in sorted(documents, key=lambda name: (not _SAVED.fullmatch(name), name)):
            if (title := _title_of_settings(name)) is not None:
                self.by_title.setdefault(title, []).append(name)

    @functools.cached_property
    def is_project(self) -> bool:
        return not self.is_trackers and any(map(_CODE.fullmatch, self.names))


class _Folders:
    """The folders around the inputs of one source."""

    def __init__(self, inputs: Sequence[Found], searched: Mapping[str, Sequence[File]], finder: SettingsFinder) -> None:
        self._searched, self._finder = searched, finder
        self._places = {id(each): list(self._around(each)) for each in inputs}
        self._below: dict[str, list[tuple[Found, Title]]] = defaultdict(list)
        for each in filter(_may_lack_settings, inputs):
            for folder, title in self._places[id(each)]:
                self._below[folder].append((each, title))
        self._curve_files = {each.input.location for each in inputs}
        # Many inputs ask the same of a folder that they share.
        self._listing = functools.cache(self._list)
        self._sole_title = functools.cache(self._find_sole_title)

    def settings_of(self, found: Found) -> tuple[File, ...]:
        """The files of settings in the nearest folder that has any, and then Hydra's. The earlier file wins."""
        places = self._places[id(found)]
        own = (self._own(found, place, level) for level, place in enumerate(places) if _may_lack_settings(found))
        return (*next(filter(None, own), ()), *next(filter(None, map(self._hydras, places)), ()))

    def _around(self, found: Found) -> Iterator[_Level]:
        source = found.input
        folder = source.location if source.is_folder else storage.parent(source.location)
        title = () if source.is_folder else _title(without_suffix(source.files[0].name))
        yield _Level(folder, title)
        for name, above in itertools.islice(self._finder.neighbours.way_up(folder), MOST_LEVELS_UP):
            title = _title(name) + title
            yield _Level(above, title)

    def _own(self, found: Found, place: _Level, level: int) -> list[File]:
        folder, title = place
        # Outside the source, nothing shows how many trainings a folder holds.
        if title and level and folder not in self._searched:
            return []
        if not (by_title := self._listing(folder).by_title):
            return []
        if title and (namesakes := self._accepted(folder, by_title.get(title, ()))):
            return namesakes
        names = by_title.get((), [])
        # A project's own configuration has changed since, or was never this run's. An event log has a folder to itself.
        if names and self._listing(folder).is_project and (level or not found.input.is_folder):
            names = [] if title and level else list(filter(_SAVED.fullmatch, names))
        return self._accepted(folder, names) if names and (not title or self._sole_title(folder) == title) else []

    def _hydras(self, place: _Level) -> list[File]:
        hydra = storage.join(place.folder, HYDRA)
        is_there = hydra in self._searched if place.folder in self._searched else self._file(hydra, _HYDRA_FILES[-1])
        # With `hydra.run.dir=.`, each job of a project overwrites the same files.
        if not is_there or (place.title and self._listing(place.folder).is_project):
            return []
        return [file for name in _HYDRA_FILES if (file := self._file(hydra, name))]

    def _list(self, folder: str) -> _FolderNames:
        if folder in self._searched:
            return _FolderNames(folder, [storage.base_name(file.location) for file in self._searched[folder]])
        return self._finder.listing(folder)

    def _file(self, folder: str, name: str) -> File | None:
        if folder in self._searched:
            return next((file for file in self._searched[folder] if file.name == name), None)
        return self._finder.neighbours.file(storage.join(folder, name))

    def _accepted(self, folder: str, names: Iterable[str]) -> list[File]:
        def is_settings(file: File) -> bool:
            if _SAVED.fullmatch(file.name) or (file.name.startswith("config.") and self._listing(folder).is_trackers):
                return True
            return file.location not in self._curve_files and _speaks_of_training(file)

        return [file for name in names if (file := self._file(folder, name)) and is_settings(file)]

    def _find_sole_title(self, folder: str) -> Title | None:
        """The title of all curves in and below a folder, if they have the same."""
        titles: Iterable[Title]
        if folder in self._searched:
            below = self._below[folder]
            is_mixed = len({title for _, title in below}) > 1
            titles = (title for each, title in below if not is_mixed or _has_points(each))
        else:
            name = self._below[folder][0][0].input.files[0].name
            alike = (
                each for each in self._listing(folder).names if each.endswith(name.removeprefix(without_suffix(name)))
            )
            titles = (
                _title(without_suffix(each)) for each in itertools.chain([name], alike) if not _SAVED.fullmatch(each)
            )
        first = next(titles := iter(titles), None)
        return first if all(title == first for title in titles) else None


def _may_lack_settings(found: Found) -> bool:
    """Trackers store their runs' settings themselves."""
    reader = formats.get(found.format)
    return reader.can_edit or not (reader.is_store or reader.is_event_log)


def _has_points(found: Found) -> bool:
    return formats.get(found.format).is_event_log or sample_of(found, HEAD_SIZE).has_points


def _speaks_of_training(file: File) -> bool:
    with contextlib.suppress(SourceError):
        head = file.head(HEAD_SIZE)
        return bool(_TRAINING_KEY.search(head)) and bool(_RATE_KEY.search(head) or not _MODEL_KEY.search(head))
    return False
