"""Sinks and formats written against the first release, in ways that its manual allows but does not show."""

import os
from pathlib import Path

from tests.support import FIXTURES, cli, install_plug_in

MANUAL = next((FIXTURES / "interface").glob("*/plug_in.py.txt")).read_text()


def install(changes):
    """The manual's plug-in, with a subclass `Changed` of its format registered."""
    install_plug_in(MANUAL + changes, "[tbbridge.formats]\npoints = my_package:Changed\n")
    for name in "ab":
        Path(f"{name}.csv").write_text(f"run,tag,step,wall_time,value\n{name},lm loss,1,,0.5\n")


def test_a_sink_may_have_a_place_of_its_own():
    install("""
class Placed(PointsSink):
    def __init__(self, output, context):
        super().__init__(output, context)
        self.place = output.location

class Changed(Points):
    def open_sink(self, output, context):
        return Placed(output, context)
""")
    cli("convert", "a.csv", "-o", "out.points")
    assert Path("out.points").read_text() == "#points\na lm_loss 1 0.5\n"


def test_an_update_does_not_escape_the_tags_of_earlier_runs_again():
    install("""
import urllib.parse

class Changed(Points):
    def recognise(self, probe):
        return tbbridge.Match.OURS if probe.head.startswith(MAGIC) else tbbridge.Match.NO

    def legal_tag(self, tag):
        return urllib.parse.quote(tag)
""")
    for source in ("a.csv", "b.csv"):
        cli("convert", source, "-o", "out.points", "--update")
    assert Path("out.points").read_text() == "#points\na lm%20loss 1 0.5\nb lm%20loss 1 0.5\n"


def test_the_ledger_of_a_file_keeps_its_name_whatever_reads_the_file_back():
    install("""
class Changed(Points):
    def read_back_options(self, options):
        return {"encoding": "utf-8"}
""")
    cli("convert", "a.csv", "-o", "out.points", "--update")
    assert [name for name in os.listdir() if "update" in name] == [".tbbridge-update-points-out.points"]


def test_a_folder_sink_may_unpack_a_staged_run():
    install("""
def encode(run, context):
    yield "points", [MAGIC]

class Renaming(tbbridge.FolderSink):
    def place(self, run, **options):
        name, files = run
        return super().place(run._replace(files=[(f"{name}.{file}", staged) for file, staged in files]), **options)

class Changed(Points):
    suffixes = ()

    def open_sink(self, output, context):
        return Renaming(output, context, encode, self.wrote)
""")
    cli("convert", "a.csv", "b.csv", "--to", "points", "-o", "out", "--jobs", 2, "--rename-run", "b/b", "c")
    assert Path("out/c/c.points").read_text() == "#points\n"
