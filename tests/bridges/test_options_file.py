"""--options FILE."""

import inspect
import json
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Reporter, UsageError
from tbbridge.bridges.options_file import COMMAND_KEYWORDS, with_options_file
from tests.support import cli, run_of


@pytest.fixture(autouse=True)
def project():
    Path("project").mkdir()
    runs = [run_of(name, **{"loss": [3, 2, 1], "val.acc": [1, 2, 3]}) for name in ("a", "b")]
    tbbridge.write(runs, "project/runs", to_format="tfevents")


def saved(text):
    Path("project/o.toml").write_text(text, encoding="utf-8")
    return "project/o.toml"


def tags(runs):
    return {name: sorted(run.series) for name, run in runs.items()}


def test_one_file_serves_several_commands_with_paths_from_its_folder():
    path = saved("""
        source = "runs"
        to_format = "columns"
        output = "curves"
        columns = "step,wall_time,value"
        verify = true
        group_by = "a"
        rename.val.acc = "acc"
        [ls]
        at = 1
        [table]
        columns = {best = "max(acc)"}
    """)
    assert "Verified" in cli("convert", "--options", path).stderr
    assert Path("project/curves/a/acc.txt").read_text().splitlines()[-1].split()[::2] == ["2", "3"]
    listed = json.loads(cli("ls", "--options", path, "--json").stdout)["runs"][0]["tags"]
    assert {tag["tag"]: tag["at"]["value"] for tag in listed} == {"loss": 2, "acc": 2}
    assert with_options_file({"options": path}, "plot").keys() == {"source", "rename"}
    assert cli("table", "--options", path, "--to", "csv").stdout.split() == ["run,best/mean,best/std,n", "a,3.0,,1"]
    assert tbbridge.diff("project/runs", "project/runs", options=path).curves == 4


def test_what_is_given_wins():
    path = saved('named.x = ["runs/a"]\ntags = "loss"\nverify = true\nto = "columns"\nno_header = true\noutput = "o"')
    assert tags(tbbridge.read(options=path)) == tags(tbbridge.read([], options=path)) == {"x": ["loss"]}
    assert tags(tbbridge.read("project/runs/b", tag="val*", options=path)) == {".": ["val.acc"]}
    report = tbbridge.convert([], "x.csv", to="csv", verify=False, options=path)
    assert (report.output, report.to_format, report.verified) == ("x.csv", "csv", False)
    printed = cli("convert", "project/runs/b", "--options", path, "--tag", "val*", "--to", "jsonl", "-o", "mine").stderr
    assert "1 curve" in printed and "val.acc" in Path("mine").read_text()


@pytest.mark.parametrize(
    ("command", "stored", "given", "outcome"),
    [
        ("convert", "to = 'columns'\nno_header = true", {"output": "a.csv"}, {"output": "a.csv", "to_format": "csv"}),
        ("convert", "to = 'columns'", {"output": "a.b"}, {"output": "a.b", "to_format": "columns"}),
        ("convert", "output = 'a.pq'\nforce = true", {"to": "csv"}, {"to_format": "csv"}),
        ("table", "to = 'md'", {"output": "a.CSV"}, {"output": "a.CSV", "to_format": "csv"}),
        ("table", "output = 'a.csv'\nforce = true", {"to": "md"}, {"to_format": "md"}),
        ("plot", "output = 'a.pdf'", {"to": "svg"}, {"to_format": "svg"}),
        ("plot", "output = '/a.svg'", {"to": "svg"}, {"output": "/a.svg", "to_format": "svg"}),
    ],
)
def test_no_output_gets_the_suffix_of_another_format(command, stored, given, outcome):
    assert with_options_file({"options": saved(f"[{command}]\n{stored}"), **given}, command) == outcome


def test_files_from_windows():
    for encoding in ("utf-8-sig", "utf-16"):
        Path("o.toml").write_text("# Größe\ntags = 'loss'\n", encoding, newline="\r\n")
        assert tags(tbbridge.read("project/runs/a", options="o.toml")) == {".": ["loss"]}
    Path("o.toml").write_text("# Größe", "cp1252")
    with pytest.raises(UsageError, match="save it as UTF-8"):
        tbbridge.read("project/runs", options="o.toml")


def test_a_second_file_is_refused():
    assert "takes one file" in cli("ls", "project", *["--options", saved("")] * 2, status=2).stderr


def test_sources_may_hold_wildcards_and_urls_stay():
    assert list(tbbridge.read(options=saved('source = "runs/*"'))) == ["a", "b"]
    path = saved('source = ["-", "memory://runs"]')
    assert with_options_file({"options": path}, "read") == {"source": ("-", "memory://runs")}


def test_a_missing_curve_is_a_warning_in_the_file_and_an_error_outside_it():
    renames = "".join(f'"layer {number}" = "l{number}"\n' for number in range(30))
    path = saved(f'source = "runs"\ntags = ["loss", "test/*"]\nrescale.loss = 2\n[rename]\n{renames}')
    runs = tbbridge.read(options=path, reporter=Reporter(), jobs=2)
    assert runs["a"].series["loss"].values.tolist() == [6, 4, 2]
    assert f"{path}: tags: no tag matches 'test/*'" in str(runs.notices[0]) and runs.notices[0].is_warning
    with pytest.raises(tbbridge.TbbridgeError, match="no tag matches 'typo'"):
        tbbridge.read(options=path, exclude="typo", reporter=Reporter())


@pytest.mark.parametrize("columns", ['["loss=last(loss)", "t=last(test)"]', '{loss = "last(loss)", t = "last(test)"}'])
def test_expressions_may_name_a_missing_curve(columns):
    path = saved(f'source = "runs"\naggregate = "mean"\nderive.gap = "test - loss"\ncolumns = {columns}')
    table = tbbridge.table(options=path, reporter=Reporter())
    assert table.text("csv").split() == ["run,loss,t", "a,1.0,", "b,1.0,"]
    assert "'t' is empty for 2 runs" in str(table.notices[-1])


def test_an_edit_is_not_forced_for_the_sake_of_another_command_s_output():
    path = saved('source = "runs"\noutput = "a.csv"\nforce = true\nrename.loss = "l"\nrename.gone = "g"')
    assert with_options_file({"options": path}, "edit").keys() == {"rename"}
    assert "no tag matches 'gone'" in cli("edit", "project/runs", "--options", path).stderr
    assert tags(tbbridge.read("project/runs"))["a"] == ["l", "val.acc"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("smoth = 0.9", "smoth: unknown key; nearest: 'smooth'"),
        ("step-from = 'epoch'", "step-from: unknown key; nearest: 'step_from'"),
        ("[plot]\nlogy = true", "plot.logy: unknown key; nearest: 'log_y'"),
        ("[plto]\nlog_y = true", "plto: unknown key; nearest: 'plot'"),
        ("smooth = 'much'", "smooth: must be a number, not 'much'"),
        ("verify = 'no'", "verify: must be true or false"),
        ("jobs = true", "jobs: must be a whole number"),
        ("restarts = 'stich'", "restarts: must be one of .*; nearest: 'stitch'"),
        ("tags = [1]", "tags: must be text in quotes, or a list"),
        ("[rename]\na = 'b'\nforce = true", r"rename: must be a table of OLD = NEW.*'force', True"),
        ("tag = 'a'\ntags = 'b'", "tags: means the same as another key"),
        ('join = "(.*)_\\d"', "not valid TOML.*single quotes"),
        ('source = "C:\\Users"', "not valid TOML.*single quotes"),
        ('source = "logs\\train.log"', "the path .*single quotes"),
        ("derive.x = 'loss +'", "derive: invalid syntax"),
        ("plot = 1", "plot: must be a section"),
        ("[rename]\nval/acc = 'b'", "not valid TOML.*line 2.*quotes"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(text, message):
    with pytest.raises(UsageError, match=f"^project/o.toml: {message}"):
        tbbridge.ls("project/runs", options=saved(text))


def test_a_missing_file_or_argument_is_a_usage_error():
    with pytest.raises(UsageError, match="--options none: No such file"):
        tbbridge.read("project/runs", options="none")
    with pytest.raises(UsageError, match="'output'"):
        tbbridge.write(run_of(loss=[1]), options=saved(""))


@pytest.mark.parametrize("command", [name for name in COMMAND_KEYWORDS if name in tbbridge.__all__])
def test_a_file_takes_every_keyword_of_the_function(command):
    parameters = inspect.signature(getattr(tbbridge, command)).parameters.keys()
    shared = {option.name for option in tbbridge.bridges.transforms.OPTIONS} | {"jobs", "options", "reporter"}
    assert parameters - shared - {"first", "second", "paths"} <= {each.name for each in COMMAND_KEYWORDS[command]}
