"""Changing a run of a folder store on a copy.

MLflow's client rewrites files in place, and one file that a kill or a full disk left empty makes it fail on the whole
experiment. So it works in a small store of its own, whose files are then renamed into the real one.
"""

from __future__ import annotations

import contextlib
import filecmp
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tbbridge.formats.mlflow.store import ARTIFACTS, DIGEST_TAG, RUN_FILE
from tbbridge.storage.locations import PRIVATE_PREFIX

_PREFIX = f"{PRIVATE_PREFIX}-draft-"


@contextlib.contextmanager
def drafted(experiment: Path, run: str | None) -> Iterator[str]:
    """Yields the URI of a store with a copy of `run`, if any. What it holds after the block goes to `experiment`."""
    for abandoned in experiment.glob(f"{_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # Among runs, MLflow passes over a folder without a meta.yaml in silence.
    with tempfile.TemporaryDirectory(prefix=_PREFIX, dir=experiment) as store:
        draft = Path(store, experiment.name)
        draft.mkdir()
        shutil.copy(experiment / RUN_FILE, draft)
        if run:
            _copy_run(experiment / run, draft / run)
        yield Path(store).as_uri()
        if run:
            _move_changes(draft / run, experiment / run)
        else:
            for new in filter(Path.is_dir, list(draft.iterdir())):
                new.rename(experiment / new.name)


def _copy_run(run: Path, copy: Path) -> None:
    shutil.copytree(run, copy, ignore=lambda folder, names: [ARTIFACTS] if Path(folder) == run else [])
    (copy / ARTIFACTS).mkdir()


def _move_changes(copy: Path, run: Path) -> None:
    """The status and the digest go last, since they say that the run is whole."""
    last = (Path(RUN_FILE), Path("tags", DIGEST_TAG))
    names = [file.relative_to(copy) for file in copy.rglob("*") if file.is_file()]
    for name in sorted(names, key=last.__contains__):
        if not ((run / name).exists() and filecmp.cmp(copy / name, run / name, shallow=False)):
            (run / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).replace(run / name)
