import os
import subprocess
import sys

import pytest

import tbbridge
from tbbridge import TbbridgeError
from tests.bridges.edit import logs
from tests.bridges.edit.logs import EVENTS, numbers, sample, simple_run, visible_files
from tests.support import COMMAND, cli, files_in, require_posix


def test_the_argument_order_of_the_scripts_and_what_the_user_is_told():
    path = simple_run()
    before = path.read_bytes()
    said = cli("rescale", path, "loss;acc", "-1e-2").stderr
    assert "Rescaled 10 points of 'acc'." in said
    assert f"Backups hold {len(before)} B. To go back: tbbridge undo {path}." in said
    assert "Restart a running TensorBoard" in said
    assert "Renamed 'loss' to 'x' (10 points)." in cli("rename", path, "loss;acc", "x").stderr
    assert numbers("run", "x")[0] == pytest.approx(-0.01)
    assert "Undid rename 'loss;acc' x: 1 file restored." in cli("undo", "run").stderr
    assert f"Freed {len(before)} B" in cli("undo", "run", "--forget").stderr


def test_a_dry_run_lists_tags_and_files_and_keeps_control_characters_off_the_terminal():
    require_posix()
    simple_run("a\x1bb", steps=range(-3, 3), tags=["x\x1b[2J"])
    done = cli("drop", "--steps", "-2:", ".", "--dry-run")
    assert done.stdout.splitlines() == ["drop 5 points of 'x\\x1b[2J'", f"change a\\x1bb/{EVENTS} (323 B to 92 B)"]
    assert "323 B before, 92 B after" in done.stderr
    assert os.listdir("a\x1bb") == [EVENTS]


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["rescale", "run", "loss", "2", "--dryrun"], 2, "--dry-run"),
        (["rescale", "run", "loss", "-inf"], 2, "finite"),
        (["rescale", "run", "loss"], 2, "rescale takes PATH... TAGS FACTOR"),
        (["rename", "run", "l*", "train/*"], 2, "use groups"),
        (["drop", "run", "--tag"], 2, "requires an argument"),
        (["repair", "run", "missing"], 1, "missing: no such file"),
    ],
)
def test_mistakes(arguments, status, complaint):
    simple_run()
    before = files_in("run")
    assert complaint in cli(*arguments, status=status).stderr
    assert files_in("run") == before


@pytest.mark.parametrize("path", ["table/log.csv", "table", "memory://runs", "-"])
def test_what_cannot_be_edited_points_to_convert(path):
    logs.write_files("table", {"log.csv": b"step,loss\n0,1.5\n1,0.5\n"})
    with pytest.raises(TbbridgeError, match="`tbbridge convert` with --rename or --rescale"):
        tbbridge.rename(path, "loss", "cost")


def test_the_python_twin_writes_the_same_bytes():
    for root in ("compiled", "twin"):
        for name in ("estimator", "tf2_summary", "vdl2_all_kinds"):
            sample(name, f"{root}/{name}")
    before = visible_files("twin")
    edit = "import tbbridge as t; t.rescale({0!r}, '*loss', 0.3); t.rename({0!r}, '(.*)', r'x\\1', regex=True)"
    for root, pure in (("compiled", "0"), ("twin", "1")):
        environment = os.environ | {"TBBRIDGE_PURE_PYTHON": pure}
        subprocess.run([sys.executable, "-c", edit.format(root)], env=environment, check=True, timeout=120)
    assert visible_files("twin") == visible_files("compiled") != before


def test_a_real_limit_on_file_size_changes_nothing():
    resource = pytest.importorskip("resource")
    simple_run("runs/a")
    simple_run("runs/b", steps=range(300))
    before = files_in("runs")
    done = subprocess.run(
        [*COMMAND, "rename", "runs", "loss", "cost"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.stderr == f"error: runs/b/{EVENTS}: cannot edit: File too large; nothing was changed\n"
    assert (done.returncode, files_in("runs")) == (1, before)
