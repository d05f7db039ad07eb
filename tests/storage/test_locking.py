import contextlib
import errno
import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tbbridge import Reporter
from tbbridge.storage import locking

LOCK = Path("out/.tbbridge-lock")
on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX files")


def locked():
    return locking.locked("out", Reporter(), is_folder=True, wait=False)


def is_busy():
    def enter():
        with locked():
            pass

    with ThreadPoolExecutor(1) as pool:
        return isinstance(pool.submit(enter).exception(), locking.BusyError)


def test_a_lock_keeps_others_out_until_its_outermost_use_ends():
    with locked():
        with locked():
            assert is_busy()
        assert is_busy()
    assert not is_busy()
    assert os.listdir() == []


def test_the_lock_file_of_a_killed_command_is_taken_over():
    LOCK.parent.mkdir()
    LOCK.touch()
    with locked():
        assert is_busy()
    assert os.listdir("out") == []


@on_posix
@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_lock_file_that_its_holder_has_just_removed_does_not_count(is_made_again, monkeypatch):
    def lose_race(descriptor):
        monkeypatch.setattr(locking, "try_lock", try_lock)
        LOCK.unlink()
        if is_made_again:
            LOCK.touch()
        return try_lock(descriptor)

    try_lock = locking.try_lock
    monkeypatch.setattr(locking, "try_lock", lose_race)
    with locked():
        assert is_busy()


def test_a_folder_that_a_failed_writer_has_just_removed_is_made_again(monkeypatch):
    def lose_race(*arguments):
        monkeypatch.setattr(os, "open", open_file)
        LOCK.parent.rmdir()
        return open_file(*arguments)

    LOCK.parent.mkdir()
    open_file = os.open
    monkeypatch.setattr(os, "open", lose_race)
    with locked():
        assert is_busy()


@on_posix
def test_a_forked_process_neither_keeps_nor_ends_its_parents_lock():
    with contextlib.ExitStack() as lock:
        lock.enter_context(locked())
        if not (child := os.fork()):
            try:
                has_it_open = any(file.path.endswith(LOCK.name) for file in psutil.Process().open_files())
                lock.close()
                os._exit(has_it_open)
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
        assert is_busy()


@on_posix
def test_anybody_may_take_the_lock_file():
    with locked():
        assert stat.S_IMODE(LOCK.stat().st_mode) == 0o666


@on_posix
@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_in_place_of_the_lock_file_opens_nothing_to_others(link):
    private = Path("private").absolute()
    private.touch(0o600)
    LOCK.parent.mkdir()
    link(private, LOCK)
    with locked():
        assert stat.S_IMODE(private.stat().st_mode) == 0o600


@on_posix
def test_a_file_system_without_locks_is_written_all_the_same(monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "no locks")

    monkeypatch.setattr("fcntl.flock", refuse)
    with locked():
        assert not is_busy()
    assert os.listdir() == []
