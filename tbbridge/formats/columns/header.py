"""The `#` lines at the top of our files. Names are JSON strings in ASCII, so no locale can misread them."""

from __future__ import annotations

import json
from typing import NamedTuple

from tbbridge.formats.conventions.encoding import head_text

FIELDS = ("step", "wall_time", "elapsed", "value")
VERSION = 1
MARK_SIZE = 128
_MARK = "# tbbridge columns "


def is_ours(start: bytes) -> bool:
    return (head_text(start[:MARK_SIZE]) or "").startswith(_MARK)


class Header(NamedTuple):
    """`start_time` is what the `elapsed` field counts from."""

    run: str
    tag: str
    type: str
    fields: tuple[str, ...]
    start_time: float | None = None

    def encode(self) -> bytes:
        lines = [
            f"{_MARK}{VERSION}",
            f"# run: {json.dumps(self.run)}",
            f"# tag: {json.dumps(self.tag)}",
            f"# type: {self.type}",
            *([] if self.start_time is None else [f"# start_time: {self.start_time!r}"]),
            f"# {' '.join(self.fields)}",
        ]
        return "".join(line + "\n" for line in lines).encode()


def parse(lines: list[str]) -> Header:
    """The header in a file's leading comments. Raises ValueError with the cause."""
    version = lines[0].removeprefix(_MARK).strip()
    if version != str(VERSION):
        raise ValueError(f"its layout is version {version[:20]!r}, which needs a newer tbbridge")
    words = [tuple(line[1:].split()) for line in lines]
    fields = next((line for line in words if "value" in line and set(line) <= set(FIELDS)), None)
    entries = {key.strip(): value.strip() for key, _, value in (line[1:].partition(":") for line in lines)}
    try:
        run, tag = (json.loads(entries[key]) if entries[key].startswith('"') else None for key in ("run", "tag"))
        start_time = float(entries["start_time"]) if "start_time" in entries else None
        if fields and len(set(fields)) == len(fields) and None not in (run, tag):
            return Header(
                str(run), str(tag), {"float32": "float32", "float64": "float64"}[entries["type"]], fields, start_time
            )
    except (KeyError, ValueError):
        pass
    raise ValueError("its # lines are damaged; delete them to read the numbers as a plain table")
