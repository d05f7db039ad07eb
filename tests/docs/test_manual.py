"""The examples in docs/python.md and CONTRIBUTING.md."""

import re

import tbbridge
from tests.docs.runner import Page
from tests.support import ROOT, cli, install_plug_in, run_of

page = Page("docs/python.md")


@page.check("train.parquet")
def _(done):
    assert tbbridge.diff("runs", "out", tags="train/*").same
    assert tbbridge.diff("train.log", "train.parquet").same


@page.check("early.parquet")
def _(done):
    assert tbbridge.diff("runs", "early.parquet", steps=(None, 499)).same
    assert tbbridge.read("early.parquet")["adam/seed0"]["train/loss"].steps.max() < 500
    assert tbbridge.read("history")["baseline"]["val_loss"].values.tolist()[::2] == [1, 0.75]


test_commands_and_checks_pair_up, test_commands = page.tests()


def test_the_example_format_works_as_a_plug_in():
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL))
    install_plug_in(blocks["python"], blocks["toml"].replace("project.entry-points.", "").replace('"', ""))
    tbbridge.write(run_of("my run", **{"lm loss": [2.5, 1.5]}), "a.csv")
    assert "'lm_loss'" in cli("convert", "a.csv", "-o", "a.points", "--verify").stderr
    assert "2 points" in cli("diff", "a.csv", "a.points").stderr
