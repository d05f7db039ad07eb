import itertools
import re
from pathlib import Path

import pytest

import tbbridge
from tbbridge import UsageError, regexes
from tbbridge.patterns import compile_regex
from tests.support import cli, run_of

ENDLESS = "(a|aa)+$"
BAIT = "a" * 70 + "!"


@pytest.fixture
def short_reserve(monkeypatch):
    monkeypatch.setattr(regexes, "_RESERVE_SECONDS", 0.1)
    regexes.limited.cache_clear()
    yield
    regexes.limited.cache_clear()


@pytest.fixture
def logs():
    Path("logs").mkdir()
    for seed in "12":
        Path(f"logs/{BAIT}{seed}.log").write_text("".join(f"step {n} loss 0.{9 - n} {BAIT}\n" for n in range(8)))
    return "logs"


@pytest.mark.parametrize("executor", ["threads", "processes"])
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"pattern": f"(?P<x>{ENDLESS})"}, "--pattern"),
        ({"ignore": ENDLESS}, "--ignore"),
        ({"runs": ENDLESS, "regex": True}, "--regex --run"),
        ({"rename_run": [(ENDLESS, "b")], "regex": True}, "--regex --rename-run"),
        ({"aggregate": "mean", "group_by": ENDLESS}, "--group-by"),
    ],
)
def test_endless_backtracking_is_stopped(short_reserve, logs, options, named, executor):
    with pytest.raises(UsageError, match=rf"^{named} '.*{re.escape(ENDLESS)}.*' takes too long"):
        tbbridge.read(logs, jobs=2, executor=executor, **options)


def test_an_edit_is_stopped_too():
    tbbridge.write(run_of(**{BAIT: [1.0]}), "runs", to="tfevents")
    assert f"'{ENDLESS}' takes too long" in cli("rename", "runs", ENDLESS, "b", "--regex", status=2).stderr


@pytest.mark.parametrize("method", ["search", "match", "fullmatch", "finditer", "sub"])
def test_every_method_is_limited(short_reserve, method):
    with pytest.raises(UsageError, match="too long"):
        getattr(compile_regex(r"(\w+\s?)+loss"), method)(*[""] * (method == "sub"), "word" * 2000 + "! loss")


@pytest.mark.parametrize(
    ("pattern", "length"), [(ENDLESS, 18), ("(a|aa)" * 14 + "$", 40), ("a*a*a*a*a*$", 3000), ("(a|aa)" * 40 + "$", 70)]
)
def test_slow_matches_are_stopped_whether_one_or_many(short_reserve, pattern, length):
    with pytest.raises(UsageError, match="too long"):
        for _ in range(1000):
            compile_regex(pattern).search("a" * length + "!")


def test_a_busy_or_suspended_process_does_not_stop_an_honest_pattern(short_reserve, monkeypatch):
    monkeypatch.setattr(regexes, "perf_counter", itertools.count(step=3600).__next__)
    monkeypatch.setattr(regexes, "_LEAST_ALLOWANCE", 0.05)
    pattern = compile_regex(r"loss (\S+)")
    assert {pattern.search("step 1 loss 0.5")[1] for _ in range(1000)} == {"0.5"}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "pattern",
    [
        *(r"\w+", r"\W+", r"[^\W\d]+", r"\s+", r"\S+", r"(R)\b", r"(R)\B", r"(?a)\w+", "(?i)ß+", r"\N{DIGIT ONE}+"),
        *("x{d}", "x{e<=1}", "x{}", "x{,2}", "[[:alpha:]]+", "[a&&x]+", "[+--]+", "[]x-]+", r"[\x41-\x5a]+"),
        *(r"(?#\b[)x[a-z]", "(?x) x  # in [0, 1) \n [a-z]"),
    ],
)
def test_a_pattern_means_what_it_means_to_python(short_reserve, monkeypatch, pattern):
    monkeypatch.setattr(regexes, "_MOST_SAFE_TRIES", 0)
    text = "R² e\u0301 x{d} x{} xxx a] ss ß 11 +,- && \x1c 损失"
    ours, theirs = compile_regex(pattern), re.compile(pattern)
    assert [found.span() for found in ours.finditer(text)] == [found.span() for found in theirs.finditer(text)]
