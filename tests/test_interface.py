"""A program written against a release keeps working.

`fixtures/interface/<release>/facts.txt` has a line for each public name, parameter, attribute of a result, flag and
entry point of that release, and never loses a line. To add the facts of the current one:

    python -m tests.test_interface
"""

import dataclasses
import enum
import inspect
import json
import re
import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

import click
import pytest

import tbbridge
from tbbridge.cli import commands
from tests.support import FIXTURES, cli, install_plug_in, run_of

RELEASES = FIXTURES / "interface"
RECIPES = FIXTURES / "recipes"


def is_ours(kind):
    return kind.__module__.startswith("tbbridge")


def parameter_facts(name, function):
    """A later release may add parameters, if they have defaults and move none of these."""
    parameters = inspect.signature(function).parameters.values()
    required = []
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes {parameter.kind.description} arguments"
            continue
        yield f"{name} takes {parameter.name}"
        if parameter.kind is not parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} at position {position}"
        if parameter.default is parameter.empty:
            required.append(parameter.name)
        elif isinstance(parameter.default, str | int | float | tuple | None):
            yield f"{name} has the default {parameter.name}={parameter.default!r}"
    yield f"{name} requires ({', '.join(required)})"


def class_facts(name, kind):
    for base in kind.__mro__[1:-1]:
        if base.__module__ in ("builtins", "collections.abc") or base.__name__ in tbbridge.__all__:
            yield f"{name} is a {base.__name__}"
    if issubclass(kind, enum.Enum):
        yield from (f"{name}.{member.name} is {member.value!r}" for member in kind)
        return
    if issubclass(kind, tuple):
        yield f"{name} unpacks to {kind._fields}"
    for attribute in {each for base in kind.__mro__ if is_ours(base) for each in vars(base)}:
        member = getattr(kind, attribute, None)
        if not attribute.startswith("_"):
            yield f"{name} has {attribute}"
        if inspect.isfunction(member) and (not attribute.startswith("_") or attribute in ("__init__", "__new__")):
            yield from parameter_facts(f"{name}.{attribute}", member)


def result_facts(path, value):
    """Results are known by the way to them, as the names of most of their classes are not public."""
    kind = type(value)
    if is_ours(kind) and not isinstance(value, enum.Enum):
        name = kind.__name__ if kind.__name__ in tbbridge.__all__ else path
        if name == path:
            yield from (fact for fact in class_facts(name, kind) if ".__" not in fact)
        for attribute in getattr(kind, "_fields", None) or getattr(kind, "__slots__", None) or vars(value):
            if not attribute.startswith("_"):
                yield f"{name} has {attribute}"
                if dataclasses.is_dataclass(kind) or issubclass(kind, tuple):
                    yield from result_facts(f"{name}.{attribute}", getattr(value, attribute))
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from result_facts(f"{path}[]", item)


def json_facts(path, value):
    if isinstance(value, list):
        for item in value:
            yield from json_facts(f"{path}[]", item)
    elif isinstance(value, dict) and not path.endswith((".hparams", ".left_behind", ".copied")):
        for key, item in value.items():
            yield f"{path} has the key {key}"
            yield from json_facts(f"{path}.{key}", item)


def call_facts(folder):
    quiet = {"reporter": tbbridge.Reporter()}
    logs = shutil.copytree(RECIPES / "gan", folder / "gan")
    tag = next(iter(tbbridge.read(logs)["."].series))
    report = folder / "report.json"
    results = {
        "read()": tbbridge.read(logs),
        "ls()": tbbridge.ls(logs, at=10**9, best="min"),
        "convert()": tbbridge.convert(RECIPES / "resumed", folder / "a.csv", report=report, **quiet),
        "diff()": tbbridge.diff(logs, RECIPES / "resumed", **quiet),
        "extract()": tbbridge.extract(logs, folder / "media", **quiet),
        "plot()": tbbridge.plot(logs, folder / "plot.svg", **quiet),
        "rename()": tbbridge.rename(logs, tag, "new", dry_run=True, **quiet),
        "Probe()": tbbridge.Probe(tbbridge.File("a", 0, "a")),
        "Reporter()": tbbridge.Reporter(),
        "RunsFailedError()": tbbridge.RunsFailedError(""),
    }
    for path, value in results.items():
        yield from result_facts(path, value)
    context = tbbridge.Context(tbbridge.Reporter(), {})
    for sink in (
        tbbridge.FileSink(tbbridge.Output(str(folder / "file")), context),
        tbbridge.FolderSink(tbbridge.Output(str(folder / "folder")), context, None, None),
    ):
        yield from result_facts("", sink)
        sink.abort()
    yield from json_facts("--report", json.loads(report.read_text()))
    yield from json_facts("ls --json", json.loads(cli("ls", logs, "--json", "--at", 10**9, "--best", "min").stdout))


def flag_facts():
    for name in commands.list_commands(None):
        command = commands.get_command(None, name)
        command.make_context(name, [], resilient_parsing=True)  # loads the formats' options
        arguments = [each for each in command.params if isinstance(each, click.Argument)]
        yield f"tbbridge {name} takes arguments of {[argument.nargs for argument in arguments]} words"
        for option in (each for each in command.params if isinstance(each, click.Option)):
            for flag in option.opts:
                start = f"tbbridge {name} {flag}"
                yield f"{start} takes {0 if option.is_flag else option.nargs} words, as the keyword {option.name}"
                yield from [f"{start} repeats"] * option.multiple
                yield from (f"{start} takes {choice}" for choice in getattr(option.type, "choices", ()))


def facts(folder):
    found = {*call_facts(folder), *flag_facts()}
    found |= {f"[{point.group}] {point.name} = {point.value}" for point in distribution("tbbridge").entry_points}
    extras = set(distribution("tbbridge").metadata.get_all("Provides-Extra")) - {"test", "lint", "bench"}
    found |= {f"the extra {extra}" for extra in extras}
    for name in tbbridge.__all__:
        found.add(f"tbbridge has {name}")
        value = getattr(tbbridge, name)
        if callable(value):
            found.update((class_facts if inspect.isclass(value) else parameter_facts)(name, value))
    return found


def broken_promises(folder):
    promised = {line for path in RELEASES.glob("*/facts.txt") for line in path.read_text().splitlines()}
    kept = facts(folder)
    # A last required parameter that has gained a default breaks no call.
    return sorted(line for line in promised - kept if re.sub(r"( requires \(.*), \w+\)$", r"\1)", line) not in kept)


def test_nothing_that_was_released_is_gone(tmp_path):
    assert broken_promises(tmp_path) == []


def test_a_lost_name_or_a_moved_parameter_is_noticed(tmp_path, monkeypatch):
    take = tbbridge.Series.take
    monkeypatch.delattr(tbbridge.Report, "curves")
    monkeypatch.setattr(tbbridge.Report, "as_json", lambda self: "{}")
    monkeypatch.setattr(tbbridge.Series, "take", lambda self, first, selection=None: take(self, first))
    broken = broken_promises(tmp_path)
    assert {"Report has curves", "Series.take takes selection at position 1", "--report has the key runs"} < {*broken}


def test_keywords_that_are_no_flags():
    source = RECIPES / "runs"
    runs = tbbridge.read([], as_=[("x", source)], run="x/adam/seed0", tag="*loss", from_="tfevents", executor="threads")
    assert tbbridge.write(runs, "out", to="columns").curves == len(runs["x/adam/seed0"].series) > 0


@pytest.mark.parametrize("source", sorted(RELEASES.glob("*/plug_in.py.txt")), ids=lambda path: path.parent.name)
def test_the_plug_in_of_a_release_s_manual_works(source):
    install_plug_in(source.read_text(), "[tbbridge.formats]\npoints = my_package:Points\n")
    tbbridge.write(run_of("my run", **{"lm loss": [2.5, 1.5]}), "a.csv")
    assert "'lm_loss'" in cli("convert", "a.csv", "-o", "a.points", "--verify").stderr
    assert Path("a.points").read_text() == "#points\nmy_run lm_loss 0 2.5\nmy_run lm_loss 1 1.5\n"
    assert "2 points" in cli("diff", "a.csv", "a.points").stderr


if __name__ == "__main__":
    path = RELEASES / tbbridge.__version__ / "facts.txt"
    path.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        lines = facts(Path(scratch)).union(path.read_text().splitlines() if path.exists() else ())
    path.write_text("\n".join(sorted(lines)) + "\n")
