"""The library leaves its caller's process alone, and the project keeps out of other libraries' internals."""

import ast
import re
import subprocess
import sys

import pytest

from tests.support import ROOT, SAMPLES, require_module, require_posix

CHANGES_THE_PROCESS = re.compile(
    r"\b(setrlimit|putenv|unsetenv|chdir|umask|setlocale|setrecursionlimit|basicConfig|seterr)$"
    r"|\benviron\.(update|setdefault|pop|clear)$"
)
DOCUMENTED_BY_PYTHON = {"_replace", "_asdict", "_fields", "_field_defaults", "_make", "_exit"}
LIBRARIES = ("mlflow", "fsspec", "hypothesis", "pyarrow")


def sources(folder):
    paths = sorted((ROOT / folder).rglob("*.py"))
    return {path.relative_to(ROOT).as_posix(): ast.parse(path.read_text(encoding="utf-8")) for path in paths}


def process_changes(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and CHANGES_THE_PROCESS.search(ast.unparse(node.func)):
            yield ast.unparse(node.func)
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) and "os.environ" in ast.unparse(node):
            yield ast.unparse(node)


def internal_imports(tree):
    """Dotted names that lead into a library's internals, in imports or in strings."""
    for node in ast.walk(tree):
        names = [node.value] if isinstance(node, ast.Constant) and isinstance(node.value, str) else []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        yield from (name for name in names if re.match(rf"({'|'.join(LIBRARIES)})(\.\w+)*\.(_[^_]|internal)", name))


def foreign_private_attributes(trees):
    """The private attributes that `trees` use, and that none of them defines."""
    used, defined = set(), set(DOCUMENTED_BY_PYTHON)
    for node in (node for tree in trees for node in ast.walk(tree)):
        if isinstance(node, ast.Attribute):
            (defined if ast.unparse(node.value) == "self" else used).add(node.attr)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            defined.add(node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            defined.add(node.id)
    return sorted(name for name in used - defined if re.match("_[^_]", name))


def test_only_the_command_changes_its_process():
    library = {name: tree for name, tree in sources("tbbridge").items() if not name.startswith("tbbridge/cli/")}
    assert [(name, change) for name, tree in library.items() for change in process_changes(tree)] == []


def test_no_private_name_of_another_library_is_used_but_arrows_kernels():
    package = sources("tbbridge")
    assert foreign_private_attributes(package.values()) == []
    everything = package | sources("tests")
    imported = [(name, *found.split(".")) for name, tree in everything.items() for found in internal_imports(tree)]
    assert imported == [("tbbridge/formats/tables/arrow.py", "pyarrow", "_compute")]


@pytest.mark.parametrize(
    "code",
    [
        "resource.setrlimit(kind, limits)",
        "os.environ.update(settings)",
        "del os.environ[name]",
        "os.environ['A'] = '1'",
        "self.fs._strip_protocol(url)",
        "import_extra('mlflow.store.db.utils', 'mlflow')._get_latest_schema_revision()",
        "from hypothesis.internal.conjecture import providers",
    ],
)
def test_the_rules_find_what_they_should(code):
    tree = ast.parse(code)
    assert [*process_changes(tree), *internal_imports(tree), *foreign_private_attributes([tree])]


PROGRAM = """
import logging, os, resource, shutil, signal, sys
import fsspec, h5py, matplotlib.figure, mlflow.store.tracking.sqlalchemy_store, numpy, pyarrow.parquet, tbbridge

def state():
    loggers = [(each.level, each.disabled, *each.handlers) for each in map(logging.getLogger, (None, "mlflow"))]
    signals = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    return dict(os.environ), os.getcwd(), limits, loggers, signals, numpy.geterr(), sys.stdout, sys.stderr

before = state()
shutil.copytree(sys.argv[1], "runs")
for output in ("a.parquet", "a.h5", "zip://a.csv::a.zip", "a.db"):
    tbbridge.convert("runs", output, verify=True)
tbbridge.plot("runs", "a.png")
tbbridge.rescale("runs", "loss", 2)
tbbridge.undo("runs")
assert state() == before, (before, state())
print("as it was")
"""


def test_after_every_kind_of_work_the_process_is_as_it_was():
    require_posix()
    require_module("mlflow")
    command = [sys.executable, "-c", PROGRAM, SAMPLES / "estimator"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "as it was\n", done.stderr
