"""The text files of a repository that Aim wrote."""

import shutil
from pathlib import Path

import pytest

import tbbridge
from tests.support import FIXTURES, cli

NAMED = "is an Aim repository"


@pytest.fixture(autouse=True)
def project(in_empty_folder):
    shutil.copytree(FIXTURES / "trackers" / "aim", "project")


def test_a_search_names_the_repository_once_and_reads_the_rest():
    Path("project/history.csv").write_text("step,loss\n0,0.5\n1,0.25\n")
    Path("project/.aim/train.log").write_text("".join(f"epoch {n} loss {0.9 / n:.3f}\n" for n in range(1, 9)))
    runs = tbbridge.read("project", reporter=tbbridge.Reporter())
    assert list(runs) == ["history"]
    assert [(Path(each.path), NAMED in each.message) for each in runs.notices if each.is_warning] == [
        (Path("project/.aim"), True)
    ]


@pytest.mark.parametrize("pattern", [".aim", ".aim/seqs/chunks/*", ".aim/seqs/chunks/*/LOG"])
def test_any_part_of_it_is_refused_with_the_way_to_export(pattern):
    done = cli("ls", next(Path("project").glob(pattern)), status=1)
    assert done.stderr.count(NAMED) == 1
    assert "query_metrics()" in done.stderr
    assert not done.stdout
