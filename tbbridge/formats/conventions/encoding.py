"""Telling text from binary data, and which encoding the text is in."""

from __future__ import annotations

import codecs
import re

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NEVER_IN_TEXT = re.compile(r"[\x00-\x06\x0e-\x1a\x1c-\x1f]")
# Most bytes decode in several of these, so each is judged by how much of the result is everyday writing.
# They are compiled when needed, since their wide ranges are slow to compile.
_EVERYDAY = {
    "cp1251": r"(?<![A-Za-zА-яё])(?:[А-Я]?[а-яё]+|[А-Я])(?![A-Za-zА-яё])",
    "cp932": r"[\u3041-\u30fc\u4e00-\u9fff、。：]+",
    "euc_kr": r"[\uac00-\ud7a3]+",
}
_LATIN_WORD = r"[A-Za-z][À-ÖØ-öø-ü]|[ÀÉÈÜÖÄÑéèàü][a-z]|[\d ](?:[µ°±]|[–—€](?![A-Za-z]))"


def guess_encoding(sample: bytes) -> str:
    """The codec for text that starts with `sample`. It drops a byte-order mark; decode with `errors="replace"`."""
    for mark, codec in _MARKS:
        if sample.startswith(mark):
            return codec
    even_zeros, odd_zeros = sample[0::2].count(0), sample[1::2].count(0)
    if max(even_zeros, odd_zeros) > max(len(sample) // 4, 8 * min(even_zeros, odd_zeros)):
        return "utf-16-le" if odd_zeros > even_zeros else "utf-16-be"
    if sample.isascii():
        return "utf-8"
    text = _decoded(sample, "utf-8")
    return "utf-8" if _foreign(text) >= 2 * text.count("\ufffd") else _legacy_encoding(sample)


def _legacy_encoding(sample: bytes) -> str:
    """UTF-8 if none fits, so that stray bytes do not turn into letters."""
    for codec, everyday in _EVERYDAY.items():
        text = _decoded(sample, codec)
        is_everyday = _foreign(text) >= 5 and sum(map(len, re.findall(everyday, text))) >= 0.95 * _foreign(text)
        if is_everyday and (codec != "cp932" or re.search("[\u3041-\u30fc]", text)):
            return codec
    # Chinese takes high bytes in pairs; accented Latin letters mostly stand alone between ASCII ones.
    stretches = re.findall(rb"[\x80-\xff]+", sample)
    chinese = _decoded(sample, "gb18030")
    if 2 * sum(len(stretch) > 1 for stretch in stretches) > len(stretches) and 10 * chinese.count("\ufffd") < _foreign(
        chinese
    ):
        return "gb18030"
    return "cp1252" if re.search(_LATIN_WORD, _decoded(sample, "cp1252")) else "utf-8"


def _decoded(sample: bytes, codec: str) -> str:
    """Without a last character that the sample cuts in two."""
    return codecs.getincrementaldecoder(codec)("replace").decode(sample)


def _foreign(text: str) -> int:
    return len(text) - len(text.encode("ascii", "ignore"))


def text_of(head: bytes) -> str | None:
    """The start of a file as text, or None if it is binary."""
    text = head.decode(guess_encoding(head), "replace")
    # A crash or a log rotation leaves blocks of zero bytes in a file that is text all the same.
    judged = re.sub("\0{64,}", "", text)
    return text if 50 * len(_NEVER_IN_TEXT.findall(judged)) <= max(len(judged), 200 * ("\n" in judged)) else None
