"""The folders that a search enters, which leave out tbbridge's own output."""

from __future__ import annotations

from tbbridge import storage
from tbbridge.bridges.sources.unread import Unread
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.locations import PRIVATE_PREFIX
from tbbridge.storage.swap import is_unfinished

#: A file of this name marks its folder as output of tbbridge, which a search of the folders around it passes over.
OUTPUT_MARKER = f"{PRIVATE_PREFIX}-output"
OUTPUT_MARKER_TEXT = b"tbbridge wrote this folder, and passes over it when it searches the folders around it.\n"


def folders_to_search(root: str, unread: Unread, reporter: Reporter) -> tuple[dict[str, list[File]], list[str]]:
    """The files of each folder to search, and the folders that were skipped for their names."""
    folders: dict[str, list[File]] = {}
    skipped: list[str] = []
    copies: list[str] = []
    in_copies: set[str] = set()
    for folder, files, skipped_here in storage.walk(root, reporter):
        if folders and storage.parent(folder) in in_copies:
            in_copies.add(folder)
        elif folders and any(file.name == OUTPUT_MARKER for file in files):
            in_copies.add(folder)
            copies.append(folder)
        else:
            # Keyed as `storage.parent` spells it, which drops a trailing slash.
            folders[storage.parent(files[0].location) if files else folder] = files
            if any(map(is_unfinished, skipped_here)):
                message = "a conversion has replaced only some of its files here; if it has stopped, run it again"
                reporter.notify(NoticeKind.UNREADABLE, message, path=storage.redact(folder))
            skipped += skipped_here
    unread.say("folder", copies, "tbbridge's own output; give it as a source to read it")
    return folders, skipped
