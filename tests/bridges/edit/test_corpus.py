"""A rename there and back over other people's logs, judged by the viewers' own readers."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import tbbridge
from tests.bridges.edit import logs
from tests.support import CORPUS, SAMPLES, files_in, require

CASES = sorted((CORPUS / "events").glob("*/input")) or [pytest.param(None, marks=pytest.mark.skip("needs the corpus"))]
RESERVED = ("_hparams_/", "custom_scalars__config__", "hparam", "meta_data_tag")

_ASK_VISUALDL_1 = """
import json, sys
from visualdl import LogReader
from visualdl.server import lib
log = LogReader(sys.argv[1])
modes = lib.get_scalar_tags(log)
print(json.dumps([[mode, tag, lib.get_scalar(log, mode, tag, 10**9)] for mode in modes for tag in modes[mode]]))
"""


def visualdl_view(folder):
    view = {}
    for path in sorted(Path(folder).rglob("*vdlrecords*")):
        for value in logs.visualdl_values(path):
            tag, value.tag = value.tag, ""
            if not value.HasField("hparam"):
                view.setdefault((str(path), tag), []).append(value.SerializeToString())
    return view


def there_and_back(source, view):
    shutil.copytree(source, "runs")
    before, seen = files_in("runs"), view("runs")
    assert seen or not any(run.points for run in logs.runs_if_any("runs")), "the judge sees none of the curves"
    try:
        tbbridge.rename("runs", "(.*)", r"moved/\1", regex=True, no_backup=True)
    except tbbridge.TbbridgeError as error:
        assert "no logs" in str(error) or "there are none" in str(error)
        assert not seen
        return
    is_reserved = {tag: tag in RESERVED or tag.startswith(RESERVED[0]) for _, tag in seen}
    expected = {(run, f"moved/{tag}"): points for (run, tag), points in seen.items() if not is_reserved[tag]}
    assert {key: points for key, points in view("runs").items() if not is_reserved.get(key[1])} == expected
    tbbridge.rename("runs", "moved/(.*)", r"\1", regex=True, no_backup=True)
    assert files_in("runs") == before


@pytest.mark.parametrize("source", CASES, ids=lambda source: source and source.parent.name)
def test_every_corpus_run(source):
    views = {"tfevents": logs.tensorboard_view, "visualdl2": visualdl_view}
    view = views.get(source.parent.name.partition("-")[0])
    there_and_back(
        source, view or (lambda folder: {key: c for run in logs.runs_if_any(folder) for key, c in by_tag(run)})
    )


def by_tag(run):
    return (((run.name, tag), curve) for tag, curve in run.series.items())


@pytest.mark.parametrize("source", [SAMPLES / "vdl1_storage", *sorted(CORPUS.glob("events/visualdl1-*/input"))])
def test_visualdl_1_3_0_agrees(source):
    python = os.environ.get("TBBRIDGE_VISUALDL1_PYTHON")
    require(python, "TBBRIDGE_VISUALDL1_PYTHON, a Python 3.7 with visualdl==1.3.0 and protobuf<3.21")

    def view(root):
        found = {}
        for index in Path(root).rglob("storage.meta"):
            done = subprocess.run([python, "-c", _ASK_VISUALDL_1, index.parent], capture_output=True, timeout=120)
            if os.listdir(index.parent) == [index.name]:
                assert b"RuntimeError" in done.stderr  # VisualDL refuses an index whose curves are missing
                continue
            assert done.returncode == 0, done.stderr
            for mode, tag, points in json.loads(done.stdout):
                found[index.parent / mode, tag] = repr(points)
        return found

    there_and_back(source, view)
