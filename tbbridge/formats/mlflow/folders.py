"""Reading `mlruns` folders: STORE/EXPERIMENT_ID/RUN_ID/ holds meta.yaml, metrics/, params/ and tags/."""

from __future__ import annotations

import io
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tbbridge import storage
from tbbridge.formats.inputs import Input
from tbbridge.formats.mlflow.store import NAME_TAG, POINT, RUN_FILE, StoredRun, describes_run
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import segments
from tbbridge.wording import counted

if TYPE_CHECKING:
    from numpy.typing import NDArray

Path = tuple[str, ...]

_TRASH = ".trash"
_SECTIONS = ("metrics", "params", "tags")
# Before MLflow 1.0, times were in seconds. As milliseconds, this would be 1973.
_LATEST_IN_SECONDS = 10**11


def stores_in(run_files: Sequence[File], folders: Mapping[str, Sequence[File]]) -> list[Input]:
    """An input for each store, or for as much of it as was searched. Artifacts are left to other formats."""
    if not run_files:
        return []
    spellings = {segments(folder): folder for folder in folders}
    store_of: dict[Path, Path] = {}
    for file in run_files:
        run = segments(file.location)[:-1]
        around = [run[:-3]] if run[-3:-2] == (_TRASH,) else []
        store = next(path for path in (*around, run[:-2], run[:-1], run) if path in spellings)
        store_of[run] = store
    experiments = {run[:-1]: store for run, store in store_of.items()}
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


class FolderStore:
    def __init__(self, source: Input, reporter: Reporter) -> None:
        self._reporter = reporter
        self._metadata: dict[Path, dict[str, str]] = {}
        self._sections: dict[tuple[Path, str], dict[str, File]] = {}
        self._folders: dict[str, Path] = {}
        # Shorter paths come first, so that a metric called meta.yaml is seen to lie in a run's metrics/.
        for path, file in sorted(((segments(file.location), file) for file in source.files), key=lambda x: len(x[0])):
            depth = next(
                (n for n in range(len(path) - 1) if path[n] in _SECTIONS and _run_id(self._metadata.get(path[:n], {}))),
                None,
            )
            if depth is None:
                self._metadata[path[:-1]] = self._fields(file)
            else:
                self._sections.setdefault((path[:depth], path[depth]), {})["/".join(path[depth + 1 :])] = file

    def _text(self, file: File) -> str:
        return file.read(self._reporter).decode("utf-8", "backslashreplace")

    def _fields(self, file: File) -> dict[str, str]:
        """The fields of a meta.yaml. Those before any damage are kept, and a run stays a run."""
        import yaml

        text, fields = self._text(file), dict[str, str]()
        try:
            fields.update(_top_level_fields(text))
        except yaml.YAMLError:
            message = "is not valid YAML, so the name, experiment or state of a run may be missing"
            self._reporter.notify(NoticeKind.DAMAGED, message, path=file.label)
            if describes_run(text.encode()) and not _run_id(fields):
                fields["run_id"] = "".join(segments(file.location)[-2:-1]) or "run"
        return fields

    def _section(self, folder: Path, name: str) -> dict[str, File]:
        return self._sections.get((folder, name), {})

    def runs(self) -> Iterator[StoredRun]:
        for folder, fields in self._metadata.items():
            if not (run := _run_id(fields)):
                continue
            if run in self._folders:  # someone copied the run's folder
                run = f"{run}-{len(self._folders)}"
            self._folders[run] = folder
            tag = self._section(folder, "tags").get(NAME_TAG)
            name = self._text(tag) if tag else fields.get("run_name") or fields.get("name", "")
            experiment = self._metadata.get(folder[:-1], {})
            started = fields.get("start_time", "")
            yield StoredRun(
                run,
                name,
                experiment.get("name") or fields.get("experiment_id", ""),
                int(started) if started.isdecimal() else 0,
                fields.get("lifecycle_stage") == "deleted" or folder[-3:-2] == (_TRASH,),
            )

    def params(self, run: str) -> dict[str, str]:
        files = self._section(self._folders[run], "params")
        return {key: self._text(file) for key, file in files.items() if not _is_litter(file)}

    def histories(self, run: str) -> Iterator[tuple[str, NDArray[Any]]]:
        for key, file in self._section(self._folders[run], "metrics").items():
            if not _is_litter(file):
                with file.open(self._reporter) as stream:
                    yield key, np.fromiter(self._points(stream, file.label), POINT)

    def _points(self, lines: io.BufferedReader, label: str) -> Iterator[tuple[int, int, float]]:
        """A line is `TIME VALUE STEP`. A data set's name and digest may follow, and early ones have no step."""
        unreadable, stepless = [], 0
        for number, line in enumerate(lines):
            if not line.endswith(b"\n"):
                self._reporter.notify(NoticeKind.CUT_TAIL, "its last line is unfinished, and left out", path=label)
                break
            if not (fields := line.split()):
                continue
            try:
                time, value = int(fields[0]), float(fields[1])
                if len(fields) == 2:
                    step, time = stepless, time * 1000 if time < _LATEST_IN_SECONDS else time
                    stepless += 1
                else:
                    step = int(fields[2])
            except (ValueError, IndexError):
                unreadable.append(number + 1)
                continue
            if min(step, time) >= -(2**63) and max(step, time) < 2**63:
                yield step, time, value
            else:
                unreadable.append(number + 1)
        if unreadable:
            message = f"cannot read {counted(len(unreadable), 'line')}, first line {unreadable[0]:,}"
            self._reporter.notify(NoticeKind.DAMAGED, message, path=label)
        if stepless > 1:
            self._reporter.notify(NoticeKind.INFERRED, "stores no steps, so its points are numbered", path=label)


def _is_litter(file: File) -> bool:
    """Whether macOS left the file there, as it does in folders that it shows or copies."""
    name = storage.base_name(file.location)
    return name == ".DS_Store" or name.startswith("._")


def _run_id(fields: Mapping[str, str]) -> str | None:
    return fields.get("run_id") or fields.get("run_uuid")


def _top_level_fields(text: str) -> Iterator[tuple[str, str]]:
    """Each key of a YAML mapping, with its value as text. `null`, a list or a mapping gives an empty text.

    PyYAML's events are used, as no object is built from them: `007` stays text, and a tag runs nothing.
    """
    import yaml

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
