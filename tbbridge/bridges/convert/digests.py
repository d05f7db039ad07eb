"""The digests by which `--update` tells that a job, its options or the files of its output have changed."""

from __future__ import annotations

import hashlib
import os

from tbbridge import __version__, storage
from tbbridge.bridges.convert.ledger import EVERYTHING, JobRecord
from tbbridge.bridges.sources.jobs import Job
from tbbridge.bridges.sources.request import Request
from tbbridge.formats.inputs import WITH_MEDIA
from tbbridge.notices import Reporter
from tbbridge.storage.locations import PRIVATE_PREFIX, identity, segments


class Digests:
    """For one request, and the output at `location`. Ledgers store these digests, so their parts must not change."""

    def __init__(self, request: Request, location: str, *, is_one_file: bool) -> None:
        self._location, self._is_one_file, self._strict = location, is_one_file, request.strict
        options = {**request.plan.options, **request.format_options}
        self._options = sorted(item for item in options.items() if item[0] != WITH_MEDIA)

    def signature(self, job: Job) -> str:
        parts = [
            (part.format, part.name, part.tag_prefix, [(f.name, f.size, f.version) for f in part.input.files])
            for part in job.parts
        ]
        settings = [(file.name, file.size, file.version) for file in job.settings]
        return digest((__version__, self._strict, self._options, self.origin(job), [*parts, *settings]))

    def new_record(self, job: Job) -> JobRecord:
        source = digest((self.origin(job), [(part.format, part.name) for part in job.parts]))
        return JobRecord(source=source, recipe=digest((__version__, self._options)))

    def origin(self, job: Job) -> str:
        """Where the job comes from: relative to the output where both are local, so that they can move together."""
        source = job.parts[0].input
        if any(not file.version for file in source.files):
            return job.label
        if storage.is_url(source.location) or storage.is_url(self._location):
            return storage.redact(identity(source.location))
        return os.path.relpath(identity(source.location), identity(self._location))

    def stamps(self) -> dict[str, str]:
        """Each output file's size and version, and a digest of all. One walk, as an object store is slow to ask."""
        if self._is_one_file:
            files = [file for file in [storage.file_at(self._location)] if file]
        else:
            files = [file for folder in storage.walk(self._location, Reporter()) for file in folder.files]
        stamps = {
            self.key_of(file.location): f"{file.size} {file.version}"
            for file in files
            if not file.name.startswith(PRIVATE_PREFIX)
        }
        return stamps | {EVERYTHING: digest(sorted(stamps.items()))}

    def key_of(self, location: str) -> str:
        """The name of an output file among the `stamps`: its path below the output."""
        return "/".join(segments(location)[len(segments(self._location)) :])


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]
