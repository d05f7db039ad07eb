"""The rules of docs/architecture.md, checked on the source."""

import ast
import collections
import graphlib
import re
import subprocess
import sys
from importlib.metadata import distribution

import pytest

import tbbridge
from tbbridge import formats
from tests.support import ROOT, SAMPLES

PACKAGE = ROOT / "tbbridge"
LAYERS = {"cli": 3, "__main__": 3, "bridges": 2, "formats": 1}
FORMAT_PACKAGES = {".".join(target.partition(":")[0].split(".")[:3]) for target in formats.BUILT_IN.values()}
LOG_ENGINE = "tbbridge.formats.log"
NEVER_IMPORTED = {"tensorflow", "tensorboard", "tensorboardX", "torch", "paddle", "visualdl", "pickle"}


def modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        if path != PACKAGE / "__init__.py":
            yield ".".join(path.relative_to(ROOT).with_suffix("").parts), ast.parse(path.read_text(encoding="utf-8"))


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def package_of(name):
    return ".".join(name.split(".")[:3])


def is_allowed(module, imported):
    top, *rest = imported.split(".")
    if top != "tbbridge":
        is_for_terminals = top in ("click", "rich") and not imported.startswith("rich.cells")
        return top not in {"", *NEVER_IMPORTED} and (module.startswith("tbbridge.cli") or not is_for_terminals)
    if package_of(imported) == LOG_ENGINE and module.startswith("tbbridge.formats."):
        return True
    if package_of(imported) in FORMAT_PACKAGES:
        return package_of(imported) == package_of(module)
    return bool(rest) and LAYERS.get(rest[0], 0) <= LAYERS.get(module.split(".")[1], 0)


def test_imports_point_one_way():
    assert [(name, each) for name, tree in modules() for each in imports(tree) if not is_allowed(name, each)] == []


@pytest.mark.parametrize(
    ("module", "imported"),
    [
        ("tbbridge.formats.log.reader", "tbbridge.bridges.convert.commands"),
        ("tbbridge.formats.log.reader", "tbbridge.formats.tfevents.writing"),
        ("tbbridge.bridges.convert.commands", "tbbridge.formats.tfevents"),
        ("tbbridge.storage.files", "tbbridge.formats.base"),
        ("tbbridge.bridges.convert.commands", "click"),
        ("tbbridge.formats.log.reader", "tbbridge"),
    ],
)
def test_the_rule_refuses_what_it_should(module, imported):
    assert not is_allowed(module, imported)


def import_circle(trees):
    """Modules that import one another, even for types alone or inside a function; None if there are none."""
    trees = {name.removesuffix(".__init__"): tree for name, tree in trees}
    graph = {
        name: {each if each in trees else each.rpartition(".")[0] for each in imports(tree)} - {name}
        for name, tree in trees.items()
    }
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


def test_there_are_no_import_circles():
    assert import_circle(modules()) is None


def test_a_circle_would_be_found():
    sources = {"p.a": "from p import b", "p.b": "def f():\n from p.c import x", "p.c.__init__": "import p.a"}
    assert set(import_circle((name, ast.parse(text)) for name, text in sources.items())) == {"p.a", "p.b", "p.c"}


def test_no_class_name_has_two_meanings():
    classes = (node for _, tree in modules() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    names = collections.Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in names.items() if count > 1] == []


def test_bridges_know_no_kind_of_sink():
    imported = {each for name, tree in modules() if name.startswith("tbbridge.bridges") for each in imports(tree)}
    assert {each.rpartition(".")[2] for each in imported if each.endswith("Sink")} == {"Sink"}


def test_tests_mirror_the_package():
    folders = {path.parent.relative_to(ROOT / "tests") for path in (ROOT / "tests").rglob("test_*.py")}
    assert [str(folder) for folder in folders if not (PACKAGE / folder).is_dir()] == ["docs"]


def test_the_page_names_every_folder():
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    drawn, above = set(), {}
    for indent, names in re.findall(r"(?m)^    ( *)((?:\w+/ )+)", page):
        parent = above.get(len(indent) - 2, PACKAGE)
        drawn |= {parent / name for name in names.split()}
        above[len(indent)] = parent / names.split()[0]
    assert drawn == {path.parent for path in PACKAGE.rglob("__init__.py")} - {PACKAGE}


@pytest.mark.parametrize("page", ["docs/architecture.md", "CONTRIBUTING.md"])
def test_no_path_on_a_page_is_gone(page):
    paths = re.findall(r"`([\w.]+/[\w/.]*)`", (ROOT / page).read_text(encoding="utf-8"))
    assert [path for path in paths if not (PACKAGE / path).exists() and not (ROOT / path).exists()] == []


def test_the_library_never_prints_exits_or_evaluates():
    calls = [
        (name, ast.unparse(node.func))
        for name, tree in modules()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and not name.startswith("tbbridge.cli")
    ]
    assert [call for call in calls if call[1] in ("print", "exit", "sys.exit", "eval", "exec")] == []


def test_built_in_formats_are_entry_points():
    points = distribution("tbbridge").entry_points.select(group=formats.ENTRY_POINT_GROUP)
    assert {point.name: point.value for point in points} == formats.BUILT_IN


def test_every_public_name_loads():
    assert [name for name in tbbridge.__all__ if not hasattr(tbbridge, name)] == []


def test_type_checkers_see_the_public_names():
    tree = ast.parse((PACKAGE / "__init__.py").read_text(encoding="utf-8"))
    exported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname == node.name}
    assert exported | {"__version__"} == set(tbbridge.__all__)


@pytest.mark.parametrize(
    ("command", "needed"),
    [
        (["ls", SAMPLES / "resumed_overlap"], set()),
        (["convert", ROOT / "fixtures/logs/fluid/train.log", "--to", "tfevents", "-o", "out"], set()),
        (["ls", ROOT / "fixtures/logs/captured/sklearn-boosting.log"], {"pyarrow"}),
    ],
)
def test_a_short_command_loads_no_heavy_library(command, needed):
    program = "import atexit, sys, tbbridge.cli as c; atexit.register(lambda: print(*sys.modules)); c.main()"
    done = subprocess.run([sys.executable, "-c", program, *command], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    heavy = "pyarrow h5py rich.console fsspec pandas matplotlib psutil chardet yaml google.protobuf concurrent.futures"
    assert "numpy" in loaded
    assert loaded & {*heavy.split(), "pyarrow.compute", "importlib.metadata"} == needed
