"""Making the n-th operation on a file fail, or kill the process."""

import builtins
import contextlib
import io
import os
import signal

import pytest

from tests.support import require_posix

_OPERATIONS = ("mkdir", "rename", "replace", "link", "remove", "rmdir", "fsync", "chmod", "chown")


@contextlib.contextmanager
def before_each_operation(hook):
    """Calls `hook(name, arguments)` before a file is opened, written, flushed, linked, moved or removed."""

    def watched(name, function):
        def call(*arguments, **options):
            hook(name, arguments)
            return function(*arguments, **options)

        return call

    class Written(io.FileIO):
        def write(self, data):
            size = super().write(data[: len(data) // 2])
            hook("write", (self.name,))
            return size + super().write(data[size:])

    def opened(path, mode="r", *arguments, **options):
        if mode == "xb":
            return Written(path, "x", opener=options.get("opener"))
        return real_open(path, mode, *arguments, **options)

    real_open = open
    with pytest.MonkeyPatch.context() as patch:
        for name in vars(os).keys() & _OPERATIONS:  # Windows has no chown
            patch.setattr(os, name, watched(name, getattr(os, name)))
        patch.setattr(builtins, "open", watched("open", opened))
        yield


def operations_of(action):
    seen = []
    with before_each_operation(lambda name, arguments: seen.append((name, arguments))):
        action()
    return seen


def failing(number, error, *, lasting=False):
    """A hook for the operation `number` and, if the fault is `lasting`, for all after it."""
    count = iter(range(1 << 30))

    def hook(name, arguments):
        now = next(count)
        if now == number or (lasting and now > number):
            error()

    return hook


def in_child(action):
    """Run `action` in a process of its own, and return that one's exit code."""
    require_posix()
    pid = os.fork()
    if not pid:
        code = 1
        try:
            action()
            code = 0
        except BaseException as error:
            os.write(2, f"{error!r}\n".encode())
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def killed_at(number, action):
    def doomed():
        with before_each_operation(failing(number, lambda: os.kill(os.getpid(), signal.SIGKILL))):
            action()

    assert in_child(doomed) == -signal.SIGKILL
