"""`explain`, and the options that overrule the guess."""

import shlex

import pytest

from tbbridge.bridges.explain import explain
from tbbridge.errors import NoCurvesError, SourceError, UsageError
from tests.formats.log.helpers import FOUR, lines, points, read
from tests.support import FIXTURES, SAMPLES, cli


def test_explain_says_what_each_number_was_taken_for(tmp_path):
    log = tmp_path / "a.log"
    log.write_text("seed: 7\n" + lines("step {i} loss {v} eta 12 best 0.{i}\nsaw 1{i} of 90 \x1b]x\x07files\x7f"))
    shown = cli("explain", log).stdout
    for expected in ("4 lines like: step 1 loss", "curve 'loss'", "estimate", "best so far", "seed = 7", "4 x  saw 11"):
        assert expected in shown
    assert "\x7f" not in shown


def test_explain_gives_the_origin_of_steps():
    first = explain(FIXTURES / "logs" / "fluid" / "train.log").read[0]
    assert (first.lines, first.numbers[:2]) == (320, [("Pass", "epoch"), ("batch", "step")])
    assert first.steps == "0 to 319, from 40 for each finished epoch, plus 'batch'"


def test_explain_refuses_what_is_not_a_text_log(tmp_path):
    with pytest.raises(SourceError, match="is tfevents, not a text log"):
        explain(next(SAMPLES.rglob("*tfevents*")))
    with pytest.raises(SourceError, match="is a folder"):
        explain(tmp_path)


def test_finding_no_curves_shows_lines_and_a_pattern_that_works():
    content = "hello\n" + "at (3) we saw 0.5 of it\n" * 2
    with pytest.raises(NoCurvesError, match=r"2 x  at \(3\) we saw 0.5 of it") as caught:
        read(content)
    _, pattern = shlex.split(str(caught.value).rpartition("starting from: ")[2])
    assert points(content, pattern=pattern) == {"saw": [(3, 0.5), (3, 0.5)]}


def test_patterns_replace_the_guess():
    content = lines("2024-01-02 03:04:0{i} it={i} J={v} loss=9.{i}\n  held out: {v}")
    run, _ = read(content, pattern=[r"it=(?P<step>\d+) J=(?P<cost>\S+)", r"held out: (?<val>\S+)"])
    assert list(run.series) == ["cost", "val"]
    assert run.series["val"].steps.tolist() == [1, 2, 3, 4]
    assert run.series["cost"].wall_times[0] == 1704164641


def test_a_pattern_can_take_names_and_phases_from_the_line():
    content = lines("#{i} A x~{v} y~{v}\n#{i} B x~{v}")
    patterns = [r"#(?P<step>\d+)", r"(?P<phase>B) (?P<name>\w)~(?P<value>\S+)", r"(?<!B) (?P<name>\w)~(?P<value>\S+)"]
    assert points(content, pattern=patterns) == {"x": FOUR, "y": FOUR, "B/x": FOUR}


def test_two_patterns_feed_one_curve():
    content = "a 1 0.125\nb 2 0.25 7\na 3 0.375\nb 4 0.5 7\n"
    found = points(content, pattern=[r"a (?P<step>\d+) (?P<loss>\S+)", r"b (?P<step>\d+) (?P<loss>\S+) (?P<k>\d)"])
    assert found["loss"] == FOUR


def test_a_pattern_sees_a_bar_in_its_final_state():
    content = lines("Epoch {i}\n1/2 [=>..] - loss: 9.5\r2/2 [====] - loss: {v}")
    assert points(content, pattern=[r"Epoch (?P<epoch>\d+)", r"\[[=>.]+\] - loss: (?P<loss>\S+)"]) == {"loss": FOUR}


def test_a_match_that_is_no_number_is_reported():
    run, notes = read("loss 0.5\nloss broken\n", pattern=r"loss (?P<loss>\S+)")
    assert run.points == 1
    assert "other than a number 1 time, in 'loss'" in notes[0]


def test_the_step_can_be_named_and_lines_ignored():
    content = "step 0 seen 0 loss 9.5 warmup\n" + lines("step 10{i} seen {i} loss {v}")
    assert points(content, step="seen", ignore="warmup$") == {"loss": FOUR}
    with pytest.raises(SourceError, match=r"no whole number is called 'sen'.*'seen'"):
        read(content, step="sen")


@pytest.mark.parametrize(
    "options",
    [{"pattern": "("}, {"pattern": r"loss (\S+)"}, {"ignore": "["}, {"date": "soon"}, {"encoding": "klingon"}],
)
def test_senseless_options_are_usage_errors(options):
    with pytest.raises(UsageError):
        read("loss 0.5\n", **options)
