"""Repositories on the Hugging Face Hub, as in `hf://datasets/USER/REPO@REVISION/PATH`."""

from __future__ import annotations

import threading

from tbbridge.storage.backend import PathInfo, as_os_errors
from tbbridge.storage.remote import RemoteBackend

_ONE_COMMIT = threading.RLock()  # each change is a commit, and two at once may conflict


class HubBackend(RemoteBackend):
    def _path(self, location: str) -> str:
        """The client's own spelling, which its listings use: `USER/REPO` for `models/USER/REPO`."""
        return str(self._connection.fs.resolve_path(super()._path(location)).unresolve())

    def stat(self, location: str) -> PathInfo | None:
        # The client keeps listings for ever, and an old size would cut a log that has grown since.
        with as_os_errors(location):
            self._connection.fs.invalidate_cache()
            # A repository that is not found may be private, as the client's error says.
            self._path(location)
        return super().stat(location)

    def _read_range(self, location: str, start: int, end: int) -> bytes:
        with self._calling(location) as (fs, path):
            return bytes(fs.cat_file(path, start=start, end=end, cache_type="none"))  # or it reads 5 MB ahead

    def _upload(self, file: str, location: str) -> None:
        with _ONE_COMMIT:
            super()._upload(file, location)

    def move(self, source: str, target: str) -> None:
        with _ONE_COMMIT:
            super().move(source, target)

    def remove(self, location: str) -> None:
        with _ONE_COMMIT:
            super().remove(location)
