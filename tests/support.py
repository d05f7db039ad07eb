"""What tests of every area share."""

import importlib
import importlib.util
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tbbridge.model import Run, Series

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
SAMPLES = FIXTURES / "samples"
CORPUS = ROOT.parent / "shared" / "corpus"
zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
COMMAND = [sys.executable, "-m", "tbbridge"]


def cli(*arguments, status=0, **options):
    """Run the real command. It must end with `status` (None for any) and never show a traceback."""
    options = {"text": True, "encoding": "utf-8"} | options if options.get("text", True) else options
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, timeout=300, **options)
    assert "Traceback" not in str(done.stderr), done.stderr
    assert status is None or done.returncode == status, done.stderr
    return done


def require(available, what):
    """Skip a test that needs something a fresh clone lacks. In CI, which installs everything, fail instead."""
    if not available:
        if os.environ.get("TBBRIDGE_REQUIRE_ALL"):
            pytest.fail(f"needs {what}, which CI must install", pytrace=False)
        pytest.skip(f"needs {what}", allow_module_level=True)


def require_module(name):
    require(importlib.util.find_spec(name), f"the {name} package")


def require_posix():
    """Skip on Windows, which has no fork, signals between processes, limits, modes, or ways to replace an open file."""
    if sys.platform == "win32":
        pytest.skip("needs POSIX", allow_module_level=True)


def slashed(text):
    """`text` with its paths as POSIX spells them."""
    return re.sub(r"\\+", "/", str(text)) if sys.platform == "win32" else str(text)


def curve(values, steps=None, times=None, dtype=np.float64):
    values = np.asarray(values, dtype=dtype)
    return Series(np.arange(len(values)) if steps is None else steps, times, values)


def run_of(name="run", hparams=None, **curves):
    return Run(name, {tag: curve(values) for tag, values in curves.items()}, hparams or {})


def files_in(folder):
    """{relative path: bytes} for everything below `folder`."""
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in sorted(Path(folder).rglob("*")) if p.is_file()}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def install_plug_in(source, entry_points):
    """Make `source` the installed package `my_package`, for commands that run in the current folder."""
    Path("my_package.py").write_text(source)
    metadata = Path("my_package-1.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(entry_points)
