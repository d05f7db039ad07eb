"""The names of metrics, params and runs that MLflow allows, and the further limits of single stores."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from typing import NamedTuple

from tbbridge.formats.legal_names import LegalNames

#: Characters that no database holds.
UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")
_LONGEST_NAME = 250
_FORBIDDEN = re.compile(r"[^/\w.\- ]" if sys.platform == "win32" else r"[^/\w.\- :]")
# A key must also be a relative path in its simplest form.
_ODD_SEGMENT = re.compile(r"\A\.\.|(?<![^/])\.{0,2}(?![^/])")


def legal_key(name: str) -> str:
    """The nearest name that MLflow allows for a metric or param: `Acc_1` for `Acc@1`."""
    while (legal := _ODD_SEGMENT.sub("_", _FORBIDDEN.sub("_", name[:_LONGEST_NAME]))) != name:
        name = legal[: _LONGEST_NAME - 1] + "_" if len(legal) > _LONGEST_NAME else legal
    return name


def legal_run_name(name: str) -> str:
    return UNSTORABLE.sub("_", name)[:_LONGEST_NAME]


class KeyLimits(NamedTuple):
    """What one store refuses among legal keys."""

    refuses_colons: bool = False
    #: Each key is the path of a file, so `loss` leaves no room for a folder of `loss/aux`.
    keys_are_files: bool = False
    ignores_case: bool = False

    def narrow(self, keys: Collection[str]) -> dict[str, str]:
        """The stored spelling of each legal key of one run."""
        fold = str.casefold if self.ignores_case else str
        wanted = {key: key.replace(":", "_") if self.refuses_colons else key for key in keys}
        if not self.keys_are_files:
            return LegalNames(legal_key, fold).claim_all(wanted)
        files = set(map(fold, wanted.values()))
        for key, path in wanted.items():
            if file := next((folder for folder in _folders(path) if fold(folder) in files), None):
                wanted[key] = file + path[len(file) :].replace("/", "_")
        folders = (folder for path in wanted.values() for folder in _folders(path))
        return LegalNames(legal_key, fold, folders).claim_all(wanted)


def _folders(path: str) -> list[str]:
    """`a` and `a/b` for `a/b/c`."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]
