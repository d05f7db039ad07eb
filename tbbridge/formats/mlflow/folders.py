"""Reading `mlruns` folders: STORE/EXPERIMENT_ID/RUN_ID/ holds meta.yaml, metrics/, params/ and tags/."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import yaml

from tbbridge import storage
from tbbridge.arrays import HIGHEST_STEP, LOWEST_STEP
from tbbridge.formats.inputs import Input
from tbbridge.formats.mlflow.store import (
    ARTIFACTS,
    DEFAULT_EXPERIMENT,
    DIGEST_TAG,
    NAME_TAG,
    POINT,
    RUN_FILE,
    UNFINISHED,
    Extra,
    Listing,
    RunContent,
    StoredRun,
    describes_run,
    local_folder,
)
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.files import backend_for
from tbbridge.storage.locations import segments
from tbbridge.wording import counted

Path = tuple[str, ...]

_TRASH = ".trash"
_DEFAULT_ID = "0"
_SECTIONS = ("metrics", "params", "tags")
# The folders of an experiment that are not read, with the word for one entry.
_OF_EXPERIMENTS = {"tags": "experiment tag", "datasets": "data set", "models": "logged model", "traces": "trace"}
_REGISTRY = "models"
_STATUSES = {"1": "RUNNING", "2": "SCHEDULED", "3": "FINISHED", "4": "FAILED", "5": "KILLED"}
# Before MLflow 1.0, times were in seconds. As milliseconds, this would be 1973.
_LATEST_IN_SECONDS = 10**11


def stores_in(run_files: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
    """An input for each store, or for as much of it as was searched. Artifacts are left to other formats."""
    spellings = {segments(folder): folder for folder in folders}
    store_of: dict[Path, Path] = {}
    for file in run_files:
        run = segments(file.location)[:-1]
        around = [run[:-3]] if run[-3:-2] == (_TRASH,) else []
        store = next(path for path in (*around, run[:-2], run[:-1], run) if path in spellings)
        store_of[run] = store
    experiments = {(*store, _DEFAULT_ID): store for store in store_of.values()}  # every store has it, even unused
    experiments |= {run[:-1]: store for run, store in store_of.items()}
    files: dict[Path, list[File]] = {}
    for path, folder in spellings.items():
        run = next((path[:depth] for depth in range(len(path), -1, -1) if path[:depth] in store_of), ())
        if run in store_of and len(path) > len(run):
            if path[len(run)] in _SECTIONS:
                files.setdefault(store_of[run], []).extend(folders[folder])
        elif path in store_of or path in experiments:
            metadata = (file for file in folders[folder] if file.name == RUN_FILE)
            files.setdefault((store_of if path in store_of else experiments)[path], []).extend(metadata)
    return [Input(spellings[store], tuple(found), is_folder=True) for store, found in files.items()]


def listing_of_folder(source: Input, reporter: Reporter) -> Listing:
    metadata: dict[Path, dict[str, str]] = {}  # of each run's and experiment's folder
    sections: dict[Path, dict[str, dict[str, File]]] = {}  # of each run's folder, with their files by key
    locations: dict[Path, str] = {}
    # Shorter paths come first, so that a metric called meta.yaml is seen to lie in a run's metrics/.
    for path, file in sorted(((segments(file.location), file) for file in source.files), key=lambda pair: len(pair[0])):
        depth = next((n for n in range(len(path) - 1) if path[n] in _SECTIONS and path[:n] in sections), None)
        if depth is None:
            metadata[path[:-1]], locations[path[:-1]] = _fields(file, reporter), storage.parent(file.location)
            if _run_id(metadata[path[:-1]]):
                sections[path[:-1]] = {section: {} for section in _SECTIONS}
        elif not _is_litter(file):
            sections[path[:depth]][path[depth]]["/".join(path[depth + 1 :])] = file
    runs: dict[str, StoredRun] = {}
    for folder, section in sections.items():
        fields = metadata[folder]
        run = _run_id(fields)
        if run in runs:  # someone copied the run's folder
            run = f"{run}-{len(runs)}"
        name, digest = (section["tags"].get(tag) for tag in (NAME_TAG, DIGEST_TAG))
        # A run's folder may be read without that of its experiment, which holds the name.
        experiment_id = fields.get("experiment_id", "")
        unnamed = DEFAULT_EXPERIMENT if experiment_id == _DEFAULT_ID else experiment_id
        runs[run] = StoredRun(
            id=run,
            name=_text(name, reporter) if name else fields.get("run_name") or fields.get("name", ""),
            experiment=metadata.get(folder[:-1], {}).get("name") or unnamed,
            status=_STATUSES.get(fields.get("status", ""), ""),
            start_time=_time(fields.get("start_time", "")),
            end_time=_time(fields.get("end_time", "")),
            is_deleted=fields.get("lifecycle_stage") == "deleted" or folder[-3:-2] == (_TRASH,),
            tags=section["tags"].keys(),
            is_unfinished=digest is not None and _text(digest, reporter) == UNFINISHED,
            artifacts=_artifacts(locations[folder], fields),
            load=functools.partial(_content, section["params"], section["metrics"], reporter),
            load_tags=functools.partial(_texts, section["tags"], reporter),
        )
    experiments = {locations[path]: metadata[path].get("name") for path in metadata.keys() - sections.keys()}
    extras = [
        Extra(name, noun, _count_entries(folder, child))
        for folder, name in sorted(experiments.items())
        for child, noun in _OF_EXPERIMENTS.items()
    ]
    if segments(source.location) not in metadata:
        extras.append(Extra(None, "registered model", _count_entries(source.location, _REGISTRY)))
    return Listing(list(runs.values()), extras)


def _time(text: str) -> int:
    return int(text) if text.isdecimal() else 0


def _artifacts(folder: str, fields: Mapping[str, str]) -> str | None:
    """The run's own folder for artifacts, unless its URI leads elsewhere. A moved store names its old place."""
    uri = fields.get("artifact_uri", "")
    named = local_folder(uri)
    if uri and (named is None or os.path.isdir(named)):
        return named
    return storage.join(folder, ARTIFACTS)


def _count_entries(parent: str, name: str) -> int:
    folder = storage.join(parent, name)
    with contextlib.suppress(OSError):
        return len(backend_for(folder).list(folder))
    return 0


def _content(params: Mapping[str, File], metrics: Mapping[str, File], reporter: Reporter) -> RunContent:
    return RunContent(
        _texts(params, reporter),
        {key: np.fromiter(_points(file, reporter), POINT) for key, file in metrics.items()},
    )


def _texts(files: Mapping[str, File], reporter: Reporter) -> dict[str, str]:
    return {key: _text(file, reporter) for key, file in files.items()}


def _text(file: File, reporter: Reporter) -> str:
    return file.read(reporter).decode("utf-8", "backslashreplace")


def _points(file: File, reporter: Reporter) -> Iterator[tuple[int, int, float]]:
    """A line is `TIME VALUE STEP`. A data set's name and digest may follow, and early ones have no step."""
    unreadable, stepless = [], 0
    with file.open(reporter) as lines:
        for number, line in enumerate(lines, 1):
            if not line.endswith(b"\n"):
                reporter.notify(NoticeKind.CUT_TAIL, "its last line is unfinished, and left out", path=file.label)
            elif fields := line.split():
                try:
                    time, value = int(fields[0]), float(fields[1])
                    if len(fields) == 2:
                        step, time = stepless, time * 1000 if time < _LATEST_IN_SECONDS else time
                        stepless += 1
                    else:
                        step = int(fields[2])
                    if not (LOWEST_STEP <= step <= HIGHEST_STEP and LOWEST_STEP <= time <= HIGHEST_STEP):
                        raise ValueError(line)
                    yield step, time, value
                except (ValueError, IndexError):
                    unreadable.append(number)
    if unreadable:
        message = f"cannot read {counted(len(unreadable), 'line')}, first line {unreadable[0]:,}"
        reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
    if stepless > 1:
        reporter.notify(NoticeKind.INFERRED, "stores no steps, so its points are numbered", path=file.label)


def _is_litter(file: File) -> bool:
    """Whether macOS left the file there, as it does in folders that it shows or copies."""
    name = storage.base_name(file.location)
    return name == ".DS_Store" or name.startswith("._")


def _run_id(fields: Mapping[str, str]) -> str:
    return fields.get("run_id") or fields.get("run_uuid", "")


def _fields(file: File, reporter: Reporter) -> dict[str, str]:
    """The fields of a meta.yaml. Those before any damage are kept, and a run stays a run."""
    text, fields = _text(file, reporter), dict[str, str]()
    try:
        fields.update(_top_level_fields(text))
    except yaml.YAMLError:
        message = "is not valid YAML, so the name, experiment or state of a run may be missing"
        reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
        if describes_run(text.encode()) and not _run_id(fields):
            fields["run_id"] = "".join(segments(file.location)[-2:-1]) or "run"
    return fields


def _top_level_fields(text: str) -> Iterator[tuple[str, str]]:
    """Each key of a YAML mapping, with its value as text. `null`, a list or a mapping gives an empty text.

    PyYAML's events are used, as no object is built from them: `007` stays text, and a tag runs nothing.
    """
    depth, key = 0, None
    for event in yaml.parse(text, yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader):
        if depth == 1 and isinstance(event, yaml.NodeEvent):
            value = ""
            if isinstance(event, yaml.ScalarEvent) and (event.style or event.value != "null"):
                value = event.value
            if key is not None:
                yield key, value
            key = value if key is None else None
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
