"""Runs the tbbridge commands and Python examples in a page's code blocks, each followed by its check.

    page = Page("docs/recipes.md")

    @page.check("--to columns")          # text found in exactly one of the page's commands
    def _(done): ...                     # runs in the folder where the command ran

    test_commands_and_checks_pair_up, test_commands = page.tests()

A block's commands share a fresh folder, which holds a copy of fixtures/recipes and, if they mention it, of fixtures/.
In a block with `$ ` prompts, the other lines are output, and must appear in the real output; `...` skips some.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import COMMAND, FIXTURES, ROOT, require_posix

INPUTS = FIXTURES / "recipes"

_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
_CALLS_TBBRIDGE = re.compile(r"(?:^|[|;&(]|\s-m|\s-exec|\bxargs|\bdo)\s*(?:\w+=\S+\s+)*(?:\S*/)?tbbridge(?:\s|$)")
# Prose also names commands, as in `tbbridge explain` or `tbbridge explain FILE`.
_HAS_REAL_ARGUMENTS = re.compile(r"tbbridge \w+ (?!.*\b[A-Z]{3,}\b)")


class Command(NamedTuple):
    text: str
    is_python: bool = False
    shown_output: tuple[str, ...] = ()


def blocks_in(markdown):
    """For each code block that uses tbbridge, its commands. A Python block is one command, and so is one in prose."""
    blocks = []
    for indent, language, body in _BLOCK.findall(markdown):
        body = re.sub(f"(?m)^{indent}", "", body)
        if language == "python":
            blocks.append([Command(body, is_python=True)] if "tbbridge" in body else [])
        elif language != "text":
            blocks.append([command for command in _shell_commands(body) if _CALLS_TBBRIDGE.search(command.text)])
    prose = _BLOCK.sub("", markdown)
    lines = re.findall(r"(?m)^    (\S.*)", prose) + re.findall(r"`([^`\n]+)`", prose)
    blocks += [[Command(line)] for line in lines if _CALLS_TBBRIDGE.search(line) and _HAS_REAL_ARGUMENTS.search(line)]
    return [block for block in blocks if block]


def _shell_commands(body):
    body = re.sub(r" *\\\n *", " ", body)
    prompted = re.split(r"(?m)^\$ ", body)[1:]
    if not prompted:
        return [Command(line.strip()) for line in body.splitlines() if not line.lstrip().startswith("#")]
    return [Command(text, shown_output=tuple(output)) for text, *output in map(str.splitlines, prompted)]


class Page:
    def __init__(self, path):
        self.blocks = blocks_in((ROOT / path).read_text(encoding="utf-8"))
        self._checks = []

    def check(self, text, *, status=0, prepare=None):
        """Registers the check for the command that holds `text`. `prepare()` makes any further input it needs."""

        def register(function):
            self._checks.append((text, status, prepare, function))
            return function

        return register

    def unpaired(self):
        """The commands that do not have exactly one check, and the checks that do not have exactly one command."""
        commands = {command.text for block in self.blocks for command in block}
        texts = [text for text, *_ in self._checks]
        partners = Counter(one for command in commands for text in texts if text in command for one in {command, text})
        return sorted(one for one in {*commands, *texts} if partners[one] != 1)

    def run(self, block):
        """Runs a block in the current folder."""
        require_posix()
        shutil.copytree(INPUTS, ".", dirs_exist_ok=True)
        if any("fixtures" in command.text for command in block):
            shutil.copytree(FIXTURES, "fixtures")
        for command in block:
            ((status, prepare, check),) = (rest for text, *rest in self._checks if text in command.text)
            if prepare:
                prepare()
            done = _execute(command)
            assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
            printed = " ".join((done.stdout + done.stderr).split())
            for line in command.shown_output:
                assert all(" ".join(part.split()) in printed for part in line.split("...")), (line, printed)
            check(done)

    def tests(self):
        def test_commands_and_checks_pair_up():
            assert self.blocks and self.unpaired() == []

        @pytest.mark.parametrize("block", self.blocks, ids=lambda block: " ".join(block[0].text.split())[:70])
        def test_commands(block):
            self.run(block)

        return test_commands_and_checks_pair_up, test_commands


def _execute(command):
    programs = Path(".venv/bin").absolute()  # where `make` puts them
    programs.mkdir(parents=True, exist_ok=True)
    for name, words in (("tbbridge", COMMAND), ("python", [sys.executable])):
        (programs / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
        (programs / name).chmod(0o755)
    return subprocess.run(
        [*([sys.executable] if command.is_python else ["bash", "-o", "pipefail"]), "-c", command.text],
        env=os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        timeout=300,
    )
