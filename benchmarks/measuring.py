"""Timing programs. This process imports nothing heavy, since its children inherit its peak memory."""

from __future__ import annotations

import json
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
TBBRIDGE = Path(sys.executable).with_name("tbbridge")
_MOST_ROUNDS = 7
_PATIENCE_SECONDS = 15


class Measure(NamedTuple):
    seconds: float
    peak_bytes: int
    answer: list[float] | None = None


def _run(command: tuple[object, ...], until: Callable[[], bool] | None = None) -> tuple[Measure, str]:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors, cwd=ROOT)
        ended = 0
        while until and not ended and not until():
            time.sleep(0.2)
            ended, status, usage = os.wait4(child.pid, os.WNOHANG)
        if not ended:
            if until:
                os.kill(child.pid, signal.SIGTERM)  # a job in the background ignores SIGINT
            _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        if child.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{errors.read()}")
        return Measure(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)), output.read()


def process(*command: object, until: Callable[[], bool] | None = None) -> Measure:
    """A whole process, start-up included. It is told to stop once `until` holds."""
    return _run(command, until)[0]


def program(name: str, *arguments: object, whole: bool = False) -> Measure:
    """A function of programs.py, by its own clock unless `whole`."""
    measure, output = _run((sys.executable, "-m", "benchmarks.programs", name, *arguments))
    result = json.loads(output.splitlines()[-1])
    return Measure(measure.seconds if whole else result["seconds"], measure.peak_bytes, result["answer"])


def fastest(*sides: Callable[[], Measure], rounds: int = _MOST_ROUNDS) -> list[Measure]:
    """The best round of each side. They take turns, so that a busy moment falls on all; a slow one stops early."""
    measures: list[list[Measure]] = [[] for _ in sides]
    spent = [0.0] * len(sides)
    for _ in range(rounds):
        for index, side in enumerate(sides):
            if spent[index] < _PATIENCE_SECONDS:
                started = time.perf_counter()
                measures[index].append(side())
                spent[index] += time.perf_counter() - started
    return [min(taken, key=lambda measure: measure.seconds) for taken in measures]


def check_agreement(ours: list[float] | None, theirs: list[float] | None) -> None:
    pairs = zip(ours or [], theirs or [], strict=True)
    if not ours or not all(math.isclose(one, other, rel_tol=1e-11) for one, other in pairs):
        sys.exit(f"the answers differ: {ours} and {theirs}")


class Inputs(NamedTuple):
    """Inputs are made once and kept in `folder`. `scale` shrinks them for a quick look."""

    folder: Path
    scale: float

    def count(self, full: int) -> int:
        return max(1, round(full * self.scale))

    def get(self, kind: str, full: int) -> Path:
        path = self.folder / f"{kind}-{self.count(full)}"
        if not path.exists():
            process(sys.executable, "-m", "benchmarks.inputs", kind, fresh := self.scratch("input"), self.count(full))
            fresh.rename(path)
            os.sync()  # or the first measure would compete with the write-back
        return path

    def scratch(self, name: str) -> Path:
        """A path with nothing at it."""
        path = self.folder / "scratch" / name
        shutil.rmtree(path.parent, ignore_errors=True)
        path.parent.mkdir(parents=True)
        return path
