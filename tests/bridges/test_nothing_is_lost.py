"""A seeded state machine over every writable format: no stored point goes without a flag that asked for it.

Sources grow and shrink while commands convert them, edit the output and undo. Any command may fail or be killed at any
operation on a file. After each step the output must hold every point that it ever held, less those given up on request.
"""

import contextlib
import errno
import itertools
import os
import random
import shutil
import signal
from pathlib import Path

import pytest

import tbbridge
from tbbridge import Reporter, Run, TbbridgeError, formats
from tests.bridges.edit.faults import before_each_operation, failing, in_child
from tests.bridges.trees import WRITABLE, event_log, output_for
from tests.support import curve

RUNS, TAGS = ("a", "b", "c"), ("loss", "acc")
SEEDS, STEPS = int(os.environ.get("TBBRIDGE_MACHINE_SEEDS", 2)), 60


def points_in(location):
    try:
        runs = tbbridge.read(location, reporter=Reporter())
    except tbbridge.SourceError:
        return set()
    return {
        (name, tag, *point)
        for name, run in runs.items()
        for tag, series in run.series.items()
        for point in zip(series.steps.tolist(), series.values.tolist(), strict=True)
    }


def full_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def interrupt():
    raise KeyboardInterrupt


def kill():
    os.kill(os.getpid(), signal.SIGKILL)


@contextlib.contextmanager
def before_each_commit(hook, to_format):
    """A database changes by commits, and not by operations on files."""
    if to_format != "mlflow":
        yield
        return
    from sqlalchemy import Engine, event

    event.listen(Engine, "commit", listener := lambda connection: hook("commit", ()))
    try:
        yield
    finally:
        event.remove(Engine, "commit", listener)


class Machine:
    def __init__(self, to_format, seed):
        self.random = random.Random(f"{to_format} {seed}")
        self.target, self.output = formats.get(to_format), output_for(to_format)
        self.numbers = itertools.count(1)  # every point has a value of its own
        self.held = set()
        self.given_up = set()  # the points that commands not yet finished were asked to change
        self.edits = {}  # what the output held before and after each edit that can be undone
        self.history = []

    def run(self, steps):
        rules = [self.grow] * 4 + [self.update] * 5 + [self.shrink] * 2 + [self.convert, self.force, self.force_write]
        if self.target.can_edit:
            rules += [self.edit, self.edit, self.undo, self.undo]
        if self.target.name == "tfevents":
            rules += [self.train_into_output, self.force_over_training]
        if not self.target.suffixes:
            rules.append(self.kill_between_moves)
        for name in RUNS:
            self.add_file(f"runs/{name}")
        for _ in range(steps):
            rule, edits = self.random.choice(rules), self.edits_on_disk()
            self.history.append(rule.__name__)
            rule()
            now = points_in(self.output)
            assert self.held - self.given_up <= now, self.history
            self.edits |= dict.fromkeys(self.edits_on_disk() - edits, (self.held, now))
            if self.is_settled():
                self.held, self.given_up = now, set()

    def edits_on_disk(self):
        return {path.stem for path in Path(self.output).rglob("*.done")}

    def is_settled(self):
        return not any(any(Path(self.output).rglob(pattern)) for pattern in ("swap.json", "*.swapping"))

    def attempt(self, command, *arguments, **options):
        """Run a command, at times with a fault. Returns its result if it met neither that nor a refusal."""
        fault = self.random.choice([None, None, None, full_disk, interrupt, kill])
        hook = failing(self.random.randrange(25), fault or int, lasting=self.random.random() < 0.3)
        self.history.append((arguments, options, fault))

        def action():
            with (
                contextlib.suppress(TbbridgeError, KeyboardInterrupt),
                before_each_operation(hook),
                before_each_commit(hook, self.target.name),
            ):
                return command(*arguments, reporter=Reporter(), **options)

        if fault is None:
            return action()
        if fault is kill:
            assert in_child(action) in (0, -signal.SIGKILL)
        else:
            action()
        return None

    def give_up(self, condition):
        self.given_up |= {point for point in self.held | points_in(self.output) if condition(*point)}

    def add_file(self, folder):
        first = next(self.numbers) * 10
        name = f"events.out.tfevents.{1700000000 + first}.host"
        event_log(folder, [first + 1.0, first + 2.0, first + 3.0], self.random.choice(TAGS), name, first)

    def grow(self):
        self.add_file(f"runs/{self.random.choice(RUNS)}")

    def shrink(self):
        if files := sorted(Path("runs").glob("*/*")):
            file = self.random.choice(files)
            self.random.choice(
                [
                    file.unlink,
                    lambda: os.truncate(file, file.stat().st_size * 2 // 3),
                    lambda: shutil.rmtree(file.parent),
                    lambda: event_log(file.parent, [-float(next(self.numbers))] * 5, name=file.name),
                ]
            )()

    def train_into_output(self):
        self.add_file(f"{self.output}/{self.random.choice(RUNS)}")

    def converting(self, **options):
        return self.attempt(tbbridge.convert, "runs", self.output, to_format=self.target.name, **options)

    def convert(self):
        self.converting(runs=self.random.choice(RUNS))

    def update(self):
        options = self.random.choice([{}, {}, {"verify": True}, {"strict": True}, {"tags": "loss"}, {"steps": "50:"}])
        if (report := self.converting(update=True, **options)) and options.keys() <= {"verify", "strict"}:
            kept = {run.name for run in report.with_status("kept")}
            assert {point for point in points_in("runs") if point[0] not in kept} <= points_in(self.output)

    def give_up_run(self, name, is_update=False):
        replaces_all = self.target.suffixes and self.target.name != "mlflow" and not is_update
        self.give_up(lambda run, *_: run == name or replaces_all)

    def force(self):
        name, is_update = self.random.choice(RUNS), self.random.random() < 0.5
        self.give_up_run(name, is_update)
        before, wanted = points_in(self.output), {point for point in points_in("runs") if point[0] == name}
        self.converting(runs=name, force=True, update=is_update)
        if wanted and self.random.random() < 0.5 and not any(Path(self.output).rglob("*.swapping")):
            options = {"runs": name, "force": True, "update": is_update, "reporter": Reporter()}
            tbbridge.convert("runs", self.output, to_format=self.target.name, **options)
            assert {point for point in points_in(self.output) if point[0] == name} == wanted, (before, self.history)

    def force_write(self):
        run = Run(self.random.choice(RUNS), {"loss": curve([float(next(self.numbers))])})
        self.give_up_run(run.name)
        self.attempt(tbbridge.write, run, self.output, to_format=self.target.name, force=True)

    def replace(self, names):
        """Write these runs anew, all with one value."""
        series = dict.fromkeys(TAGS, curve([float(next(self.numbers))]))
        runs = [Run(name, series) for name in names]
        tbbridge.write(runs, self.output, to_format=self.target.name, force=True, reporter=Reporter())

    def force_over_training(self):
        if self.is_settled():
            self.add_file(f"{self.output}/{(name := self.random.choice(RUNS))}")
            before = points_in(self.output)
            self.replace([name])
            tbbridge.undo(f"{self.output}/{name}", reporter=Reporter())
            assert points_in(self.output) == before, self.history

    def kill_between_moves(self):
        """The next writer, whatever it writes, leaves the runs all old or all new."""
        names, moves = ["x", "y"], itertools.count()

        def kill_at_second_move(operation, _):
            if operation in ("rename", "replace") and next(moves):
                kill()

        def doomed():
            with before_each_operation(kill_at_second_move):
                self.replace(names)

        if self.is_settled():
            self.give_up(lambda run, *_: run in (*names, "z"))
            self.replace(names)
            assert in_child(doomed) == -signal.SIGKILL
            next(self.numbers)  # the child used it
            self.replace(["z"])
            assert len({value for run, _, _, value in points_in(self.output) if run in names}) == 1, self.history

    def edit(self):
        tag, before = self.random.choice(TAGS), points_in(self.output)
        new_tag = f"{tag}{next(self.numbers)}"
        several = {"rename": (tag, new_tag), "rescale": (new_tag, 2), "step_shift": self.random.choice([0, 1000])}
        command, arguments, options, changed = self.random.choice(
            [
                (tbbridge.rename, (tag, new_tag), {}, lambda run, step, value: {(run, new_tag, step, value)}),
                (tbbridge.rescale, (tag, 2), {}, lambda run, step, value: {(run, tag, step, 2 * value)}),
                (tbbridge.drop, (), {"tags": tag}, lambda *_: set()),
                (tbbridge.edit, (), several, lambda run, step, value: {(run, new_tag, step, 2 * value)}),
            ]
        )
        shift = options.get("step_shift", 0)
        was_settled = self.is_settled()
        self.give_up(lambda _, name, *__: name == tag or shift)
        self.attempt(command, self.output, *arguments, **options)
        if was_settled:
            if not self.is_settled():
                tbbridge.undo(self.output, reporter=Reporter())
            moved = [(run, name, step + shift, value) for run, name, step, value in before]
            after = [changed(run, *rest) if name == tag else {(run, name, *rest)} for run, name, *rest in moved]
            assert points_in(self.output) in (before, set().union(*after)), self.history

    def undo(self):
        if not (edits := self.edits_on_disk()) or not self.is_settled():
            with contextlib.suppress(TbbridgeError):
                tbbridge.undo(self.output, reporter=Reporter())
            self.give_up(lambda *point: any(point in after - before for before, after in self.edits.values()))
            return
        before, after = self.edits[max(edits)]
        self.given_up |= after - before
        was_untouched = self.held == after
        self.attempt(tbbridge.undo, self.output)
        if not self.is_settled():
            tbbridge.undo(self.output, reporter=Reporter())
        if was_untouched and max(edits) not in self.edits_on_disk():
            assert before <= points_in(self.output), self.history


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("to_format", WRITABLE)
def test_no_stored_point_goes_unasked(to_format, seed, request, quick):
    machine = Machine(to_format, seed)
    if to_format == "mlflow":
        shutil.copy(request.getfixturevalue("empty_database"), machine.output)
    machine.run(STEPS // 2 if to_format in ("mlflow", "wandb") else STEPS)
