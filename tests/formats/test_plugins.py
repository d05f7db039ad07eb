"""Outside packages that add formats, installed by pip and used through the real command."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.support import cli

NOTES = """
import json

import tbbridge

MAGIC = b"NOTES\\n"


class NotesSink(tbbridge.FileSink):
    def __init__(self, output, context):
        super().__init__(output, context)
        self.stream.write(MAGIC + context.options.get("notes_title", "untitled").encode() + b"\\n")

    def add(self, run):
        for tag, series in run.series.items():
            row = [run.name, tag, series.steps.tolist(), series.values.tolist()]
            self.stream.write(json.dumps(row).encode() + b"\\n")


class Notes(tbbridge.Format):
    name = "notes"
    description = "a curve on each line"
    suffixes = (".notes",)
    write_options = (tbbridge.Option("notes_title", "The second line of the file."),)

    def recognise(self, probe):
        return tbbridge.Match.CERTAIN if probe.head.startswith(MAGIC) else tbbridge.Match.NO

    def read(self, source, context):
        runs = {}
        for line in source.files[0].read(context.reporter).splitlines()[2:]:
            name, tag, steps, values = json.loads(line)
            runs.setdefault(name, tbbridge.Run(name)).series[tag] = tbbridge.Series(steps, None, values)
        yield from runs.values()

    def open_sink(self, output, context):
        return NotesSink(output, context)

    def legal_tag(self, tag):
        return tag.replace(" ", "_")


FORMAT = Notes()
"""
FAILS_IN_RECOGNISE = """
import tbbridge


class Faulty(tbbridge.Format):
    name = "faulty"

    def recognise(self, probe):
        raise ZeroDivisionError("out of order")

    def read(self, source, context):
        yield from ()


FORMAT = Faulty()
"""
FINDER = """
import importlib.metadata, pathlib, sys


class Finder(importlib.metadata.DistributionFinder):
    def find_spec(self, *arguments):
        return None

    def find_distributions(self, context=None):
        return [importlib.metadata.PathDistribution(pathlib.Path(__file__).with_name("finder"))]


sys.meta_path.append(Finder())
"""
BROKEN = {
    "faulty": FAILS_IN_RECOGNISE,
    "unimportable": "import a_package_that_is_gone",
    "exiting": "raise SystemExit(3)",
    "mistyped": "FORMAT = 'no format'",
}
TABLE = "run,tag,step,wall_time,value\na,lm loss,1,,0.5\na,lm loss,2,,0.25\n"


def wheel(folder, name, code):
    info = f"tbbridge_{name}-1.0.dist-info"
    files = {
        f"tbbridge_{name}.py": code,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: tbbridge-{name}\nVersion: 1.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[tbbridge.formats]\n{name} = tbbridge_{name}:FORMAT\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{info}/RECORD"])
    path = folder / f"tbbridge_{name}-1.0-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return path


def installed(folder, plug_ins):
    """The environment of a command that sees these plug-ins."""
    wheels = [wheel(folder, name, code) for name, code in plug_ins.items()]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "site", *wheels], check=True, capture_output=True, timeout=300)
    return os.environ | {"PYTHONPATH": os.pathsep.join([str(folder / "site"), os.environ.get("PYTHONPATH", "")])}


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("sound"), {"notes": NOTES})


@pytest.fixture(scope="module")
def broken(tmp_path_factory):
    return installed(tmp_path_factory.mktemp("broken"), {"notes": NOTES, **BROKEN})


def test_a_plug_in_is_listed_written_recognised_and_read(sound):
    assert "a curve on each line" in cli("formats", env=sound).stdout
    Path("in.csv").write_text(TABLE)
    done = cli("convert", "in.csv", "-o", "logs/a.notes", "--notes-title", "mine", "--verify", env=sound)
    assert "'lm_loss'" in done.stderr
    assert Path("logs/a.notes").read_text() == 'NOTES\nmine\n["a", "lm_loss", [1, 2], [0.5, 0.25]]\n'
    Path("logs/a.notes").rename("no-suffix")
    assert cli("convert", "no-suffix", "--to", "csv", "-o", "-", env=sound).stdout == TABLE.replace(" ", "_")


@pytest.mark.parametrize("place", ["archive", "notes.egg-info", "notes-1.0.egg/EGG-INFO", "finder"])
def test_a_plug_in_is_found_however_it_was_installed(place):
    path = wheel(Path.cwd(), "notes", NOTES)
    if place != "archive":
        metadata = Path("site", place).absolute()
        zipfile.ZipFile(path).extractall(path := metadata.parent)
        (path / "tbbridge_notes-1.0.dist-info").rename(metadata)
    if place == "finder":
        (path / "sitecustomize.py").write_text(FINDER)
    assert "a curve on each line" in cli("formats", env=os.environ | {"PYTHONPATH": str(path)}).stdout


def test_a_plug_in_gets_the_rule_on_replacing(sound):
    Path("in.csv").write_text(TABLE)
    Path("kept.notes").write_text("precious")
    assert "--force" in cli("convert", "in.csv", "-o", "kept.notes", status=1, env=sound).stderr
    assert Path("kept.notes").read_text() == "precious"


def test_each_broken_plug_in_costs_one_warning(broken):
    os.mkdir("logs")
    for name in "ab":
        Path(f"logs/{name}.csv").write_text("step,loss\n1,0.5\n2,0.25\n")
    done = cli("convert", "logs", "-o", "out.notes", env=broken)
    assert {name: done.stderr.count(f"the {name} format") for name in BROKEN} == dict.fromkeys(BROKEN, 1)
    assert "out of order" in done.stderr and "a_package_that_is_gone" in done.stderr
    assert Path("out.notes").read_text().count('"loss", [1, 2], [0.5, 0.25]') == 2


def test_help_and_the_list_of_formats_survive_broken_plug_ins(broken):
    assert "--notes-title" in cli("convert", "--help", env=broken).stdout
    done = cli("formats", env=broken)
    assert "notes" in done.stdout and "unimportable" in done.stderr


def test_asking_for_a_broken_plug_in_says_why_it_is_broken(broken):
    Path("in.csv").write_text(TABLE)
    done = cli("convert", "in.csv", "--to", "unimportable", status=1, env=broken)
    assert "a_package_that_is_gone" in done.stderr.splitlines()[-1]
