"""The one place where the bytes of a log or a table become text.

Python names UTF-16 and UTF-32, by the mark or the first character. chardet names the older encodings.
"""

from __future__ import annotations

import codecs
import functools
import itertools
import json
import re
from collections.abc import Iterable, Iterator

from tbbridge.errors import SourceError, UsageError
from tbbridge.formats.inputs import HEAD_SIZE, Context
from tbbridge.lazy import lazy_regex
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.storage import File
from tbbridge.storage.compression import archive_kind

#: What chardet chooses from. Among all that it knows, a few short names are too little to go by.
_LEGACY = ("gb18030", "big5", "cp932", "euc_kr", "cp1251", "cp1252")

_BLOCK_SIZE = 1 << 21
_SAMPLE_SIZE = 4096
_SAMPLE_LINES = 1000
_SEARCHED_SIZE = 1 << 22
# The second byte of a Big5, GBK or Shift JIS character is any from `@` on.
_WORD = lazy_regex(rb"(?<![@-\xff])[@-\xff]+(?=[^@-\xff])")
# A crash or a log rotation leaves these in a file that is text all the same.
_ZERO_BLOCK = lazy_regex(rb"\0{64}\0*")
_NEVER_IN_TEXT = bytes([*range(0x07), *range(0x0E, 0x1B), *range(0x1C, 0x20)])
# How our own tables start. They are UTF-8 text, however many control characters their names hold.
_OUR_TABLE = lazy_regex(rb'run([,\t])(?:tag\1)?step\1wall_time|\{"run":"')


class TextDecoder:
    """Turns one file into UTF-8, in pieces of any size: `transcode` a piece, then `decode_lines` its whole lines."""

    def __init__(self, encoding: str | None = None) -> None:
        """`encoding` is that of --encoding. With it, nothing is guessed."""
        self._encoding = encoding
        self._is_given = encoding is not None
        self._codec = _incremental_decoder(encoding) if encoding is not None else None
        self._first_bytes: bytes | None = None if self._is_given else b""
        self._previous_lines = b""
        self._has_utf8 = False  # beyond ASCII, before any other encoding
        self._first_damaged_line: str | None = None

    def transcode(self, data: bytes, *, is_last: bool) -> bytes:
        """`data` as UTF-8 if the encoding was given or is UTF-16 or UTF-32, else as it is. Lines can then be cut."""
        if self._first_bytes is not None:
            data = self._first_bytes + data
            if len(data) < 4 and not is_last:
                self._first_bytes = data
                return b""
            self._first_bytes = None
            if wide := _wide_encoding(data[:_SAMPLE_SIZE]):
                self._encoding, self._codec = wide, _incremental_decoder(wide)
        if self._codec is None:
            return data
        return self._without_damage(self._codec.decode(data, is_last))

    def decode_lines(self, block: bytes, *, is_table: bool = False) -> bytes:
        """Whole lines as UTF-8. Those that are UTF-8 already stay: a library may print UTF-8, and the script GBK.

        A table has one writer, so it is decoded all at once, unless it began in UTF-8.
        """
        start = _first_line_not_utf8(block)
        self._has_utf8 = self._has_utf8 or (is_table and not self._encoding and not block[:start].isascii())
        if start is not None:
            self._encoding = self._encoding or self._detect_legacy(block, start)
            if not self._encoding or (is_table and not self._has_utf8):
                block = self._decode(block)
            else:
                lines = block.splitlines(keepends=True)
                block = b"".join(line if _is_utf8(line) else self._decode(line) for line in lines)
        self._previous_lines = (self._previous_lines + block[-_SAMPLE_SIZE:])[-_SAMPLE_SIZE:]
        return block

    def report(self, reporter: Reporter, path: str, damage: NoticeKind) -> None:
        """Name the encoding if it was guessed, and the first line with bytes that it lacks in a notice of `damage`."""
        if self._encoding and not self._is_given:
            reporter.notify(NoticeKind.INFERRED, f"read as {self._encoding} (--encoding names another)", path=path)
        if self._first_damaged_line is not None:
            message = (
                f"{self._first_damaged_line!r} is not valid {self._encoding or 'utf-8'}, so names may be garbled; "
                "name the encoding with --encoding"
            )
            reporter.notify(damage, message, path=path)

    def _detect_legacy(self, block: bytes, start: int) -> str | None:
        """The encoding of the names from `start` on that are not UTF-8, or None if there are only stray bytes.

        chardet is shown each such name once and nothing else, since digits, ASCII and repeats mislead it.
        """
        following = block[start : start + _SEARCHED_SIZE].splitlines()
        lines = itertools.islice(itertools.filterfalse(_is_utf8, following), _SAMPLE_LINES)
        nearby = self._previous_lines + block[max(0, start - _SAMPLE_SIZE) : start + _SAMPLE_SIZE]
        neighbours = set(_WORD.findall(nearby))
        words = dict.fromkeys(_WORD.findall(b"".join(line + b"\n" for line in lines)))
        names = [word for word in words if not _is_utf8(word) and not _has_stray_bytes(word, neighbours)]
        if not names:
            return None
        import chardet

        sample = b" " + b"\n".join(names)  # without the blank, short Korean names pass for Chinese
        return chardet.detect(sample, include_encodings=_LEGACY, compat_names=False)["encoding"]

    def _decode(self, lines: bytes) -> bytes:
        return self._without_damage(lines.decode(self._encoding or "utf-8", "replace"))

    def _without_damage(self, text: str) -> bytes:
        """`text` as UTF-8, less the marks that stand for undecodable bytes."""
        at = text.find("\ufffd")
        if at >= 0:
            if self._first_damaged_line is None:
                before, after = text[max(0, at - 30) : at + 1].splitlines(), text[at : at + 30].splitlines()
                self._first_damaged_line = before[-1] + after[0][1:]
            text = re.sub("\ufffd+", _kept_inside_number, text)
        return text.encode(errors="replace")


def _kept_inside_number(damage: re.Match[str]) -> str:
    """Dropped from the middle of `0.\\xff5`, a bad byte could leave a number that was never printed."""
    around = damage.string[max(0, damage.start() - 1) : damage.end() + 1]
    return damage[0] if re.fullmatch(r"[\d.]\ufffd+[\d.]", around) else ""


def _wide_encoding(start: bytes) -> str | None:
    """UTF-16 or UTF-32, if a file that starts so is in one. chardet swaps the bytes of text that is mostly digits."""
    found = json.detect_encoding(start)
    # Binary files and padded logs start with a zero byte too, but do not go on like wide text.
    if found.endswith(("-le", "-be")) and (4 * start.count(0) < len(start) or not any(start[:4])):
        return None
    return None if found.startswith("utf-8") else found


def _has_stray_bytes(word: bytes, neighbours: set[bytes]) -> bool:
    """Whether a word is damaged UTF-8: `\\xff` alone, `损失\\xff`, or `\\x80loss` near a line with `loss`."""
    rest = word.decode(errors="ignore")
    if not rest:
        return len(word) <= 2
    return rest.encode() in neighbours or (not rest.isascii() and word.decode(errors="replace").count("\ufffd") == 1)


def _incremental_decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        b"a".decode(encoding, "replace")  # refuses codecs such as hex too, which give no text
    except (LookupError, ValueError):
        raise UsageError(f"unknown encoding {encoding!r}; give one such as utf-8, gbk or cp1251") from None
    return codecs.getincrementaldecoder(encoding)("replace")


def _first_line_not_utf8(data: bytes) -> int | None:
    """Where that line starts, or None if all is UTF-8."""
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        return max(data.rfind(b"\n", 0, error.start), data.rfind(b"\r", 0, error.start)) + 1
    return None


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or _first_line_not_utf8(data) is None


@functools.lru_cache(maxsize=2)  # each text format looks at the same head in turn
def head_text(head: bytes) -> str | None:
    """The start of a file as text, or None if the file is binary."""
    if _OUR_TABLE.match(head):
        return head.decode(errors="replace")
    if archive_kind(head):
        return None
    decoder = TextDecoder()
    data = _ZERO_BLOCK.sub(b"", decoder.transcode(head, is_last=True))
    controls = len(data) - len(data.translate(None, _NEVER_IN_TEXT))
    if 50 * controls > max(len(data), 200 * (b"\n" in data)):
        return None
    # The head may end in the middle of a character.
    whole = data.rstrip(bytes(range(0x80, 0x100)))
    return decoder.decode_lines(whole).decode("utf-8-sig")


def read_utf8(file: File, context: Context) -> bytes:
    return b"".join(utf8_blocks(file, context))


def utf8_blocks(file: File, context: Context) -> Iterator[bytes]:
    """One or more blocks of whole lines, as valid UTF-8, without a byte-order mark or blocks of zero bytes."""
    given = context.options.get("encoding") or None
    decoder = TextDecoder(given)
    with file.open(context.reporter) as stream:
        head = stream.read(HEAD_SIZE)
        if not given and head_text(head) is None:
            raise SourceError(f"{file.label}: is not text; save it as CSV, or name its encoding with --encoding")
        is_ours = not given and _OUR_TABLE.match(head)
        pieces = itertools.chain([head + stream.read(_BLOCK_SIZE)], iter(lambda: stream.read(_BLOCK_SIZE), b""))
        mark = codecs.BOM_UTF8
        for block in _whole_lines(pieces, decoder, file):
            if not (is_ours and _is_utf8(block)):
                block = decoder.decode_lines(block.removeprefix(mark), is_table=True)
                block = _ZERO_BLOCK.sub(b" ", block) if b"\0" in block else block
            mark = b""
            yield block
    decoder.report(context.reporter, file.label, NoticeKind.CAUTION)


def _whole_lines(pieces: Iterable[bytes], decoder: TextDecoder, file: File) -> Iterator[bytes]:
    """The pieces transcoded, and cut at line ends. The last piece stays whole."""
    held: list[bytes | memoryview] = []
    data = b""
    for piece in pieces:
        end = data.rfind(b"\n") + 1 or data.rstrip(b"\r").rfind(b"\r") + 1
        if end:
            yield b"".join([*held, memoryview(data)[:end]])
            held.clear()
        held.append(data[end:])
        file.check_record(sum(map(len, held)))
        data = decoder.transcode(piece, is_last=False)
    yield b"".join([*held, data, decoder.transcode(b"", is_last=True)])
