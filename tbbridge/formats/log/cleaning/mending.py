"""Cleaned lines are respelled and parted, so that the lines of one print statement have one shape."""

import re

from tbbridge.formats.conventions.numbers import with_plain_non_finite
from tbbridge.lazy import lazy_regex

#: Stands for the drawn part of a progress bar, whatever its glyphs and however full it is.
BAR = "▮"

_GLYPH = rb"(?:\xe2\x96[\x80-\x93\xa0\xa1]|\xe2\x94[\x80\x81]|\xe2\x95[\xb8\xba])"
# The bytes that a block needs for each pattern. Each starts with a literal, which keeps the search quick.
_BARS = (
    (b"%|", lazy_regex(rb"%\|[^|\r\n]{0,2000}\|"), b"% " + BAR.encode()),
    (b"[/", lazy_regex(rb"\[(?:=+>?|>+|\.\.)[-. ]*\]|\[#+[-. ]*\]"), BAR.encode()),
    # Keras draws no bar while it does not know the length of an epoch.
    (b"U", lazy_regex(rb"/Unknown (?=(?:- )?\d+s )"), b"/Unknown %b " % BAR.encode()),
    (
        b"\xe2",
        lazy_regex(rb"\xe2(?<=[\w%%:.] \xe2)(?:\x94[\x80\x81]|\x95[\xb8\xba]|\x96[\x80-\x93])%b{4,}" % _GLYPH),
        BAR.encode(),
    ),
)
# These three match shapes as well as text. What a program prints while a bar is showing lands on the bar's line.
_TEXT_AFTER_BAR = lazy_regex(
    rb"\[[\d\x01:]{3,12}(?:<[\d\x01:?]{1,12})?, {1,8}[\d\x01.?]{1,12} ?\w{1,20}/\w{1,20}\b"
    rb"[^\[\]\r\n]{0,2000}(?:\[[^\[\]\r\n]{0,200}\][^\[\]\r\n]{0,200}){0,10}\](?= {0,500}[^\s])"
)
_BAR_AFTER_BAR = lazy_regex(rb": [\d\x01][\d.e-]{0,30}(?= {1,20}[\d\x01]{1,9}/[\d\x01]{1,9} %b)" % BAR.encode())
# A notebook may lose the return between two states of Keras: `loss: 0.2571390/390`. The count is as wide as the total.
_COUNT_AFTER_VALUE = lazy_regex(rb"(: -?\d+\.\d+(?:e[-+]\d+)?)(?=/(\d+) %b)" % BAR.encode())
_SHAPE_OF_COUNT_AFTER_VALUE = lazy_regex(rb"- \S{1,99}: -?\x01[\x01e+-]{0,3}/\x01 %b" % BAR.encode())
# It may also keep the end of a longer state that was drawn over: `3ms/step - loss: 0.2571: 0s - loss: 0.26`.
_FINAL_STATE = rb"%b - [\d\x01]+s (?:\S{1,20} )?- loss: [^\r\n]{0,2000}?" % BAR.encode()
_END_OF_EARLIER_STATE = lazy_regex(
    rb"(%b\.\d{4}(?:e[-+]\d\d)?)(?:[-ETA: .\d]{0,20}s(?: -| ?(?![^\r\n]))|[-: .\d]{0,20} loss:)[^\r\n]*" % _FINAL_STATE
)
_SHAPE_OF_EARLIER_STATE = lazy_regex(rb"%b(?:\x01s\b| loss:)" % _FINAL_STATE)
# A second process or stream may write its line before the first has ended its own.
_LINE_AFTER_LINE = lazy_regex(
    rb"[\d\x01](?: ?(?=(?:INFO|WARNING):[a-z]+:|\[(?:rank|default)[\d\x01]+\]:)"
    rb"|(?=(?:Epoch|Step|Iter|Pass)[ :\[]{1,3}[\d\x01]))"
)
# So may Python or a library, straight after a value: `loss 0.25/usr/lib/a.py:7: UserWarning`.
_WARNING_AFTER_VALUE = lazy_regex(
    rb"[:= ]-?[\d\x01][\d.]{0,64}(?:e-\d\d)?(?=[A-Z]:\\|Traceback \(|[IWE][\d\x01]{1,4} [\d\x01]{1,2}:[\d\x01]"
    rb"|[/<A-Za-z][^\s:]{0,300}(?:\.py|>):[\d\x01]+: \w*Warning)"
)
# A year runs into the value before it, so that the shape shows only a date: `acc 0.25002021-05-09 18:27:13.5: W`.
_DATE_AFTER_VALUE = lazy_regex(rb"(\.\d{1,20})(?=20\d\d-\d\d-\d\d \d\d:\d\d:\d\d)")
_DATE_AFTER_NAME = lazy_regex(rb"[a-z][:= ]{1,3}\x01-?\x01-?\x01 \x01:\x01:\x01: [IWEF] ")
_ID = lazy_regex(rb"(?<![\w.])(?=[a-f-]{0,40}\d)(?=[\de-]{0,40}[a-df])[\da-f]{8}[\da-f-]{0,56}(?![\w.])")
_MASKED_ID = lazy_regex(rb"\x01[a-f]{1,6}\x01[a-f][\x01a-f-]*")
_MANY_IDS = 10
_FORTRAN_EXPONENT = lazy_regex(rb"(\.\d{1,64})D(?=[-+]\d{2,3}\b)")


def with_plain_bars(block: bytes) -> bytes:
    """`block` with `BAR` for the drawn part of each progress bar, so that all states of a bar have one shape."""
    for sign, bar, replacement in _BARS:
        if all(byte in block for byte in sign):
            block = bar.sub(replacement, block)
    return block


def mended(block: bytes, shapes: list[bytes]) -> bytes:
    """`block` with two messages on one line parted, `1.5D+03` and `1.#INF` respelled, and hex ids replaced by `id`.

    The `shapes` of its lines show quickly whether anything needs mending; if not, `block` itself is returned.
    """
    joined = b"\n".join(shapes)
    if len(_MASKED_ID.findall(joined)) >= _MANY_IDS:
        block = _ID.sub(b"id", block)
    if b"\x01D+\x01" in joined or b"\x01D-\x01" in joined:
        block = _FORTRAN_EXPONENT.sub(rb"\1E", block)
    if any(sign in joined for sign in (b"\x01.#", b"\x01(ind)", b"\x01(snan)")):
        block = with_plain_non_finite(block)
    if _DATE_AFTER_NAME.search(joined):
        block = _DATE_AFTER_VALUE.sub(rb"\1\n", block)
    if _SHAPE_OF_COUNT_AFTER_VALUE.search(joined):
        block = _COUNT_AFTER_VALUE.sub(_parted_from_count, block)
    if _SHAPE_OF_EARLIER_STATE.search(joined):
        block = _END_OF_EARLIER_STATE.sub(rb"\1", block)
    for glue, line_end in (
        (_TEXT_AFTER_BAR, b"\r"),
        (_BAR_AFTER_BAR, b"\r"),
        (_LINE_AFTER_LINE, b"\n"),
        (_WARNING_AFTER_VALUE, b"\n"),
    ):
        if glue.search(joined):
            block = glue.sub(b"\\g<0>" + line_end, block)
    return block


def _parted_from_count(glued: re.Match[bytes]) -> bytes:
    width = len(glued[2])
    return glued[1][:-width] + b"\r" + glued[1][-width:]
