"""Everything that one line says by itself. This runs once for each shape, however many lines have it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from tbbridge.formats.conventions.words import COUNTERS, NEVER_CURVES, Role
from tbbridge.formats.log.fields import phrases, tables, titles
from tbbridge.formats.log.fields.field import Decision, Field, Use
from tbbridge.formats.log.fields.line import Line, pattern
from tbbridge.formats.log.fields.naming import name_numbers, words_in
from tbbridge.formats.log.fields.non_values import mask_non_values
from tbbridge.formats.log.fields.phases import assign_phases, phase_of
from tbbridge.formats.log.fields.prefixes import Bar, cover_bar, cover_prefix
from tbbridge.formats.log.fields.stamps import Stamp, unix_stamp
from tbbridge.lazy import lazy_regex

# A layer in a printed model, as in `(conv1): Conv2d(3, 64, kernel_size=(3, 3))`, or a command that a shell traces.
_NO_MESSAGE = lazy_regex(
    r"\+{1,3} (?:export |python|[\w-]+=|\w+ -|'\[')"
    r"|(?:\d+:)? *\([\w.-]+\): (?:\d+ x )?[\w.]+\(| *\d+, \d+, kernel_size="
)
#: Keras without a bar: ` - 12s - loss: 0.25`.
_KERAS_PACE = lazy_regex(r"\d+s - \w+: ")
_NAMED_DURATION = pattern(r"\b([^\W\d]+(?:[ /][^\W\d]+){0,2})[ :=\[(]+(?:<N> days?, )?(<N>):<N>:<N>")
#: The start of `name: anything`. Not of an address, nor of a line of `pip freeze`.
PAIR = lazy_regex(r"""[\s{(,-]*["']?([^\W\d][\w. -]{0,60}?)["']? ?(?::(?!//)|=(?!=)|\.{3,})\s*(?=\S)""")


@dataclass
class ParsedLine:
    """The reading of one example of a shape."""

    example: str
    message: str = ""  # the example without its prefix
    fields: list[Field] = field(default_factory=list)
    stamp: Stamp | None = None
    bar: Bar | None = None
    description: str = ""  # the words before its bar
    has_rank: bool = False
    is_redrawn: bool = False  # it ends in a carriage return
    is_pair: bool = False  # it starts as a line of a configuration does: `name: anything`
    heading: str = ""  # the phase that it announces
    header: titles.HeaderRow | None = None
    row: tables.NumberRow | None = None
    box: tables.Box | None = None
    keys: tuple[str, ...] = ()  # of a line such as `reward:`, from the outermost key to its own
    title_slots: tuple[int, ...] = ()  # of the numbers within its titles, its key or its row's label
    #: The `under` patterns of dialects that this line matches, and those that it must stand under to be corrected.
    opens: frozenset[str] = frozenset()
    belongs_under: frozenset[str] = frozenset()

    @property
    def is_entry(self) -> bool:
        """Whether the line is one `key: value`."""
        return self.is_pair and len({field.name for field in self.fields}) == 1

    @property
    def labels(self) -> list[int]:
        """Slots of the numbers within names. Lines of one shape that differ there are of different kinds."""
        named = (field for field in self.fields if field.role not in NEVER_CURVES and not field.is_prose)
        return sorted({*self.title_slots, *(slot for field in named for slot in field.labels)})


def read_line(text: str, date_order: str | None, prepare: Callable[[Line], int] = lambda _: 0) -> ParsedLine:
    """`text` is a cleaned line, with its carriage return if it ends in one. `prepare` is the dialects' turn."""
    line = Line(text.rstrip("\r\n"))
    frame = cover_prefix(line, date_order, prepare(line))
    reading = ParsedLine(
        line.text, line.text[frame.start :].lstrip(" \t-|"), stamp=frame.stamp, has_rank=frame.has_rank
    )
    reading.is_redrawn = text.endswith("\r")
    if _NO_MESSAGE.match(reading.message):
        return reading
    reading.is_pair = bool(PAIR.match(reading.message))
    reading.bar = bar = cover_bar(line, frame.start)
    durations = _named_durations(line)
    mask_non_values(line)
    reading.box = box = tables.find_box(line)
    if box:
        if box.slot is not None:
            named = Field(box.name, box.slot, phrases.role_of(box.name), 0, is_marked=True, labels=box.labels)
            reading.fields = [named]
            assign_phases(reading.fields, "")
        return reading
    end = bar.start if bar else len(line.text)
    reading.header = titles.find_header(line, frame.start, end)
    reading.row = tables.find_row(line, frame.start, end)
    reading.keys = (key,) if (key := tables.find_key(line, frame.start)) else ()
    if key or (reading.header and reading.header.is_sure):
        reading.title_slots = tuple(line.slots(frame.start, end))
    elif reading.row:
        reading.title_slots = reading.row.labels
    reading.fields, rest = name_numbers(line)
    assign_phases(reading.fields, reading.message)
    for each in reading.fields:
        if each.role is Role.CLOCK:
            if phrases.is_clock(each.name) and (each.name or not reading.stamp):
                reading.stamp = unix_stamp(each.slot)
        elif each.role is Role.ID and phrases.names_process(each.name):
            reading.has_rank = True
        elif bar and each.place > bar.start and not each.is_marked and each.role is not Role.METRIC:
            # A bar's own rate and timing.
            each.role = Role.ESTIMATE
        elif each.name == "s" and _KERAS_PACE.match(reading.message):
            each.role = Role.ESTIMATE
    if bar:
        reading.description = words_in(line, frame.start, bar.start)
    words = " ".join([*(each.context for each in reading.fields), rest])
    if all(each.role in COUNTERS for each in reading.fields) and len(words.split()) <= 6:
        # In `| model | test | t/s |`, `test` is the name of a column.
        reading.heading = "" if reading.header and reading.header.delimiter else phase_of(words)
    elif line.text.rstrip().endswith(":") and len(rest.split()) <= 4 and not bar:
        # `Epoch 3, took 2 s. Test results:`
        reading.heading = phase_of(rest)
        values = [each for each in reading.fields if each.role not in COUNTERS]
        # A metric on the line is of the phase that has just ended, and so are its neighbours.
        if reading.heading and not any(each.role in (Role.METRIC, Role.RATE) for each in values):
            for each in values:
                each.phase = reading.heading
    reading.fields += durations
    return reading


def _named_durations(line: Line) -> list[Field]:
    """Fields that only account for the likes of `epoch time 0:01:46`, which is no value."""
    left_out = Decision(Use.LEFT_OUT, "time as h:mm:ss")
    return [
        Field(found[1], line.slot_around(found.start(2)), Role.ESTIMATE, found.start(2), pinned=left_out)
        for found in _NAMED_DURATION.finditer(line.masked)
    ]
