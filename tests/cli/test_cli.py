import contextlib
import os
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import click
import numpy as np
import pytest
from click.testing import CliRunner

import tbbridge
from tbbridge import Reporter, Run, formats
from tbbridge.cli import commands
from tests.bridges.trees import event_log, text_log
from tests.support import COMMAND, ROOT, SAMPLES, cli, curve, require_posix, run_of

HOSTILE = "\x1b[31m[bold]red\x07\x9b\u202e"


def on_terminal(*arguments, command=COMMAND, **options):
    fcntl, termios = pytest.importorskip("fcntl"), pytest.importorskip("termios")
    controller, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    process = subprocess.Popen([*command, *arguments], stdout=terminal, stderr=terminal, **options)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(controller, "rb", buffering=0) as screen:
        while block := screen.read(4096):
            shown += block
    process.wait()
    return shown.decode()


@pytest.fixture
def long_run():
    tbbridge.write(run_of("r", loss=np.arange(200_000)), "runs", to_format="tfevents")
    return "runs"


def test_the_two_main_jobs():
    text_log("train.log"), event_log("runs/a")
    done = cli("convert", "train.log", "--to", "tfevents")
    assert done.stdout == ""
    assert "Wrote 1 run, 1 curve, 4 points to train-tfevents" in done.stderr
    assert "View with: tensorboard --logdir train-tfevents" in done.stderr
    assert cli("convert", "runs/", "--to", "columns", "--quiet").stderr == ""
    assert np.loadtxt("runs-columns/a/loss.txt")[:, 2].tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("convert absent --to csv", 1, "absent: no such file or folder"),
        ("convert a.log --to tfevent", 2, "did you mean 'tfevents'?"),
        ("convert a.log --to log", 2, "cannot be written"),
        ("convert a.log", 2, "--to"),
        ("convert --to csv", 2, "at least one source"),
        ("convert a.log --to columns -o -", 2, "standard output"),
        ("convert a.log --to columns -o a.log", 1, "is a file"),
        ("convert a.log --to csv -o .", 1, "is a folder"),
        ("convert a.log --to csv --steps 5:1", 2, "ends before it starts"),
        ("convert a.log --to csv --steps 50:", 1, "no points"),
        ("convert a.log --to csv --nonsense", 2, "--nonsense"),
        ("frobnicate", 2, "frobnicate"),
    ],
)
def test_errors_are_one_line_and_leave_nothing(arguments, status, message):
    text_log("a.log")
    errors = [
        line for line in cli(*arguments.split(), status=status).stderr.splitlines() if not line.startswith("note")
    ]
    assert len(errors) == 1
    assert message in errors[0]
    assert os.listdir() == ["a.log"]


@pytest.mark.parametrize("to_format", ["columns", "csv"])
def test_a_disk_that_fills_up(long_run, to_format):
    resource = pytest.importorskip("resource")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    assert "cannot write" in cli("convert", long_run, "--to", to_format, status=1, preexec_fn=limit).stderr
    assert os.listdir() == [long_run]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize("arguments", ["ls a.log", "convert a.log --to csv -o -"])
def test_a_full_standard_output(arguments):
    require_posix()
    text_log("a.log")
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, *arguments.split(), "-q"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert "No space left" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(number):
    require_posix()
    # Enough warnings to fill the pipe, which holds the command in mid-work for as long as nobody reads them.
    runs = [Run(f"{'r' * 150}{index}", {"x": curve([1e300])}) for index in range(1000)]
    tbbridge.write(runs, "runs.csv")
    process = subprocess.Popen(
        [*COMMAND, "convert", "runs.csv", "--to", "tfevents", "-v"],
        stderr=subprocess.PIPE,
        text=True,
    )
    while process.poll() is None and not list(Path().glob("runs-tfevents/.*/*")):
        time.sleep(0.01)
    process.send_signal(number)
    assert process.communicate()[1].endswith("error: interrupted\n")
    assert process.returncode == 130
    assert os.listdir() == ["runs.csv"]


def test_head_ends_it_quietly(long_run):
    process = subprocess.Popen(
        [*COMMAND, "convert", long_run, "--to", "csv", "-o", "-"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )
    assert process.stdout.readline() == b"run,tag,step,wall_time,value\n"
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize(
    "arguments", ["ls a.parquet", "ls a.parquet --json", "ls a.parquet --tag x", "convert a.parquet --to csv -o -"]
)
def test_control_characters_and_markup_arrive_as_text(arguments):
    tbbridge.write(Run(HOSTILE, {HOSTILE: curve([1])}, {HOSTILE: HOSTILE}), "a.parquet")
    shown = on_terminal(*arguments.split(), env=os.environ | {"NO_COLOR": "1"})
    assert "[bold]red" in shown
    assert not set(shown) & set("\x1b\x07\x9b\u202e")


def test_ls_fits_a_narrow_terminal():
    shown = on_terminal("ls", SAMPLES / "estimator", "--tag", "*loss;*acc*", "-q", env=os.environ | {"NO_COLOR": "1"})
    assert "trend" in shown
    assert max(map(len, shown.splitlines())) <= 80


def test_binary_output_is_kept_off_a_terminal():
    assert "is not text" in on_terminal("convert", str(text_log("a.log")), "--to", "parquet", "-o", "-")


def test_progress_shows_only_on_a_terminal(long_run):
    at_once = "import tbbridge.cli.reporting as r, tbbridge.cli as c; r._SECONDS_BEFORE_BAR = 0; c.main()"
    command = [sys.executable, "-c", at_once]
    assert "reading" in on_terminal("ls", long_run, command=command, env=os.environ | {"TERM": "xterm"})
    assert subprocess.run([*command, "ls", long_run], capture_output=True, check=True).stderr == b""


def test_floods_of_notices_are_counted():
    os.mkdir("runs")
    for number in range(30):
        Path(f"runs/events.out.tfevents.{number}").touch()
    event_log("runs")
    assert "25 more notes" in cli("ls", "runs").stderr
    assert cli("ls", "runs", "--verbose").stderr.count("empty file") == 30


def test_version_and_formats():
    assert cli("--version").stdout.startswith(f"tbbridge {tbbridge.__version__} (")
    assert "pure Python" in cli("--version", env=os.environ | {"TBBRIDGE_PURE_PYTHON": "1"}).stdout
    rows = {line.split()[0]: line.split()[1:4] for line in cli("formats").stdout.splitlines()}
    assert (rows["tfevents"], rows["log"]) == (["yes"] * 3, ["yes", "-", "-"])


@pytest.mark.parametrize(
    ("typed", "offered"), [("con", "convert"), ("convert x --to tf", "tfevents"), ("convert --wid", "--wide")]
)
def test_shell_completion(typed, offered):
    words = {"COMP_WORDS": f"tbbridge {typed}", "COMP_CWORD": str(len(typed.split()))}
    assert cli(env=os.environ | words | {"_TBBRIDGE_COMPLETE": "bash_complete"}).stdout.split() == [f"plain,{offered}"]


@pytest.mark.parametrize("name", commands.list_commands(click.Context(commands)))
def test_every_command_has_an_example_and_every_flag_is_documented(name):
    command = commands.get_command(click.Context(commands), name)
    command.make_context(name, [], resilient_parsing=True)
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md"))
    assert f"tbbridge {name}" in command.help
    assert f"tbbridge {name}" in (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    options = [option for option in command.params if isinstance(option, click.Option)]
    assert [option.name for option in options if not option.help or max(option.opts, key=len) not in docs] == []


@pytest.mark.parametrize("name", commands.list_commands(click.Context(commands)))
def test_short_help_fits_a_screen_and_long_help_has_every_flag(name):
    command = commands.get_command(click.Context(commands), name)
    flags, most = (("-h", "--help"), 24) if getattr(command, "short", None) else (("--help", "--help"), 30)
    short, full = (CliRunner().invoke(commands, [name, flag], terminal_width=80).output for flag in flags)
    assert f"tbbridge {name}" in short and len(short.splitlines()) <= most
    options = [option for option in command.params if isinstance(option, click.Option) and not option.hidden]
    assert [flag for option in options for flag in option.opts if flag not in full] == []


def test_no_format_option_hides_another():
    declared = {}
    for each in formats.each(Reporter()):
        for option in (*each.read_options, *each.write_options):
            assert declared.setdefault(option.spelling, option) == option


def test_a_closed_standard_output():
    require_posix()
    assert cli("ls", text_log("a.log"), "-q", preexec_fn=lambda: os.close(1)).stderr == ""
    cli("convert", "a.log", "-o", "a.csv", preexec_fn=lambda: os.close(1))
    assert tbbridge.diff("a.log", "a.csv").same


def test_a_stray_file_in_a_glob_does_not_stop_an_edit():
    event_log("runs/a"), text_log("runs/README.md")
    assert "passed over log files" in cli("rescale", "runs/README.md", "runs/a", "loss", "2").stderr
    assert tbbridge.read("runs/a")["."].series["loss"].values.tolist() == [6, 4, 2]
