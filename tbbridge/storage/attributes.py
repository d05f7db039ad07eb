"""Permissions, owners and extended attributes."""

from __future__ import annotations

import contextlib
import os
import stat
import sys

_NOTE = "user.tbbridge.edit"


def copy_attributes(original: str, path: str, note: bytes | None = None) -> str | None:
    """Give `path` the attributes of `original`, and `note`. Returns "owner" or "group" if that cannot be kept."""
    status = os.stat(original)
    if sys.platform == "linux":
        # Extended attributes include access lists. Many file systems have none, and only root may set some.
        with contextlib.suppress(OSError):
            for name in os.listxattr(original):
                with contextlib.suppress(OSError):
                    os.setxattr(path, name, os.getxattr(original, name))
            if note is not None:
                os.setxattr(path, _NOTE, note)
    lost = _set_owner(path, status)
    if stat.S_IMODE(os.stat(path).st_mode) != stat.S_IMODE(status.st_mode):
        os.chmod(path, stat.S_IMODE(status.st_mode))
    return lost


def favours_group(path: str) -> bool:
    """Whether the file's group has other rights than everybody else."""
    mode = os.stat(path).st_mode
    return mode >> 3 & 0o7 != mode & 0o7


def note_on(path: str) -> bytes:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return os.getxattr(path, _NOTE)
    return b""


def share_like_folder(folder: str, path: str) -> None:
    """Give `path` the owner and rights of `folder`, so that the folder's users can undo even an edit by root."""
    status = os.stat(folder)
    with contextlib.suppress(OSError):
        _set_owner(path, status)
        os.chmod(path, status.st_mode & (0o7777 if os.path.isdir(path) else 0o666) | stat.S_IRUSR | stat.S_IWUSR)


def _set_owner(path: str, wanted: os.stat_result) -> str | None:
    present = os.stat(path)
    if sys.platform == "win32" or (present.st_uid, present.st_gid) == (wanted.st_uid, wanted.st_gid):
        return None
    try:
        os.chown(path, wanted.st_uid, wanted.st_gid)
    except PermissionError:
        with contextlib.suppress(PermissionError):
            os.chown(path, -1, wanted.st_gid)
        return "group" if present.st_uid == wanted.st_uid else "owner"
    return None
