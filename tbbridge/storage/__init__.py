"""The only code that opens, stages and swaps files. A location is a local path or a URL, as a string."""

from tbbridge.storage.files import File, Folder, file_at, list_files, prefetched, stat, walk
from tbbridge.storage.locations import STANDARD_STREAM, base_name, is_remote, is_url, join, normalise, parent, redact
from tbbridge.storage.staging import Output, StagedFile, Staging, names_in, stage_in, write_file, writing

__all__ = [
    "STANDARD_STREAM",
    "File",
    "Folder",
    "Output",
    "StagedFile",
    "Staging",
    "base_name",
    "file_at",
    "is_remote",
    "is_url",
    "join",
    "list_files",
    "names_in",
    "normalise",
    "parent",
    "prefetched",
    "redact",
    "stage_in",
    "stat",
    "walk",
    "write_file",
    "writing",
]
