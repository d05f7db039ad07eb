"""The Python twin of _text.c."""

from __future__ import annotations

import re
from array import array

from tbbridge.lazy import lazy_regex

#: What counts as a number. A point with no digit after it belongs to the number only where NumPy prints one.
NUMBER = r"""(?ax)
    (?=[-+.\dnNiI])
    (?: (?<![\w+\-)\]%]) (?<!\+/) [-+] )?
    (?:
        (?: \d{1,64} (?: \.\d{1,64} | \.(?= [eE][-+]?\d | \ *[\]),] | \ +-?\d ) )? | (?<![\w.)\]@]) \.\d{1,64} )
        (?: [eE][-+]?\d{1,3}(?!\d) )?
    |
        (?<!\w) (?i: nan | inf(?:inity)? ) (?:\.0)? (?: (?!\w) | (?=ms) )
    )
"""
_NUMBER = lazy_regex(NUMBER.encode())
_LINE = lazy_regex(rb"[^\r\n]*[\r\n]|[^\r\n]+")
_BLANKS = lazy_regex(rb"[\0- ]+")
# Control characters are blanks, but only a real space may follow a bare point; so they become another blank first.
_CONTROLS = bytes(byte if byte >= 32 or byte in b"\t\r\n" else 0 for byte in range(256))
_EDGES = bytes(range(33))


def _blank(found: re.Match[bytes]) -> bytes:
    return b"\t" if b"\t" in found[0] else b" "


def _value(text: bytes) -> float:
    try:
        return float(text)
    except ValueError:
        return float(text.removesuffix(b".0"))


def scan_lines(data: bytes, /) -> tuple[list[bytes], bytes, bytes, bytes, bytes]:
    shapes: dict[bytes, int] = {}
    shape_of: dict[bytes, int] = {}
    ids, starts, firsts, numbers = array("i"), array("i", [0]), array("i"), array("d")
    for line in _LINE.findall(data.translate(_CONTROLS)):
        masked = _NUMBER.sub(b"\1", line)
        if masked not in shape_of:
            spaced = _BLANKS.sub(_blank, masked.replace(b"\1", b"0").strip(_EDGES))
            shape = spaced.replace(b"0", b"\1") + (b"\r" if line.endswith(b"\r") else b"")
            shape_of[masked] = shapes.setdefault(shape, len(shapes))
        ids.append(shape_of[masked])
        starts.append(starts[-1] + len(line))
        firsts.append(len(numbers))
        numbers.extend(map(_value, _NUMBER.findall(line)))
    return list(shapes), ids.tobytes(), starts.tobytes(), firsts.tobytes(), numbers.tobytes()
