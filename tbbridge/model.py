"""The one shape that every reader yields and every writer takes."""

from __future__ import annotations

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tbbridge.errors import UsageError
from tbbridge.wording import nearest_hint

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

HParam = str | float | int | bool
#: A run as a format stores it: each file as its path below the run's folder, and its content in chunks.
RunFiles = Iterable[tuple[str, Iterable[bytes | memoryview]]]
#: The types of None, `numpy.ma.masked`, `pandas.NA` and `pandas.NaT`, by name so that nothing need be imported.
_GAP_TYPES = frozenset({"NoneType", "MaskedConstant", "NAType", "NaTType"})


class Series:
    """One curve, as three columns of equal length, in stored order.

    `steps` is int64. `wall_times` is float64 seconds since 1970, NaN where unknown.
    `values` is float32 if given so, else float64. Treat the arrays as read-only: curves may share them.
    A step or value that is masked, None or null gives no point. Dates and durations become seconds.
    """

    __slots__ = ("steps", "values", "wall_times")

    def __init__(self, steps: ArrayLike, wall_times: ArrayLike | None, values: ArrayLike) -> None:
        (counts, no_step), (numbers, no_value) = _with_gaps(steps), _with_gaps(values)
        times, no_time = (np.full(counts.shape, np.nan), None) if wall_times is None else _with_gaps(wall_times)
        if counts.ndim != 1 or not counts.shape == times.shape == numbers.shape:
            raise UsageError("steps, wall_times and values must be one-dimensional and equally long")
        if no_time is not None:
            known, times = _floats(times[~no_time]), np.full(times.shape, np.nan)
            times[~no_time] = known
        if gaps := [each for each in (no_step, no_value) if each is not None]:
            is_point = ~np.logical_or.reduce(gaps)
            counts, times, numbers = counts[is_point], times[is_point], numbers[is_point]
        self.steps: NDArray[np.int64] = _whole_numbers(counts)
        self.wall_times: NDArray[np.float64] = _floats(times)
        self.values: NDArray[np.floating[Any]] = numbers if numbers.dtype == np.float32 else _floats(numbers)

    def __len__(self) -> int:
        return len(self.steps)

    def __eq__(self, other: object) -> bool:
        """Equal point for point, with NaN equal to NaN."""
        if not isinstance(other, Series):
            return NotImplemented
        return (
            np.array_equal(self.steps, other.steps)
            and np.array_equal(self.wall_times, other.wall_times, equal_nan=True)
            and np.array_equal(self.values, other.values, equal_nan=True)
        )

    def __repr__(self) -> str:
        return f"Series(steps={self.steps!r}, wall_times={self.wall_times!r}, values={self.values!r})"

    def take(self, selection: NDArray[Any] | slice) -> Series:
        """The points that a mask, an array of positions or a slice selects."""
        return Series(self.steps[selection], self.wall_times[selection], self.values[selection])

    @staticmethod
    def concatenate(parts: Sequence[Series]) -> Series:
        """The parts one after another; float64 if any of them is."""
        if len(parts) == 1:
            return parts[0]
        return Series(
            np.concatenate([part.steps for part in parts]),
            np.concatenate([part.wall_times for part in parts]),
            np.concatenate([part.values for part in parts]),
        )


def _with_gaps(given: Any) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """The cells as an array, and which of them are missing, if any can be. NaN is a value."""
    if type(given) is np.ndarray and given.dtype.kind in "fi":
        return given, None
    if isinstance(given, list | tuple) and not _GAP_TYPES.isdisjoint(kind.__name__ for kind in set(map(type, given))):
        given = np.fromiter(given, object)  # NumPy would turn `masked` into NaN
    cells = np.asarray(given)
    if hasattr(given, "is_null"):  # Arrow and Polars
        return cells, np.asarray(given.is_null())
    if type(getattr(getattr(given, "dtype", None), "na_value", 0)).__name__ in _GAP_TYPES:  # pandas' nullable types
        return cells, np.asarray(given.isna())
    gaps = np.isnat(cells) if cells.dtype.kind in "mM" else None
    if cells.dtype.kind == "O":
        gaps = np.array([type(cell).__name__ in _GAP_TYPES for cell in cells.flat], bool).reshape(cells.shape)
    if isinstance(given, np.ndarray) and hasattr(given, "mask"):
        gaps = np.ma.getmaskarray(given) | (False if gaps is None else gaps)
    return cells, gaps


def _floats(given: NDArray[Any]) -> NDArray[np.float64]:
    """The numbers as float64, with dates as seconds since 1970 and durations as seconds."""
    if given.dtype.kind == "O":
        given = np.array(list(map(_number, given)))
    if given.dtype.kind == "M":
        given = given - np.datetime64(0, "s")
    if given.dtype.kind == "m":
        given = given / np.timedelta64(1, "s")
    if given.dtype.kind == "c":
        raise UsageError("values and wall_times must be real numbers, not complex ones")
    return given.astype(np.float64, copy=False)


def _number(cell: object) -> object:
    if isinstance(cell, datetime.datetime):
        return cell.timestamp()
    return cell.total_seconds() if isinstance(cell, datetime.timedelta) else cell


def _whole_numbers(given: NDArray[Any]) -> NDArray[np.int64]:
    if given.dtype == np.int64:
        return given
    if given.dtype.kind in "mM":
        raise UsageError("steps must be whole numbers; dates and durations go in wall_times")
    try:
        with np.errstate(invalid="ignore"):
            whole = given.astype(np.int64)
        if np.array_equal(whole, given):
            return whole
    except (OverflowError, TypeError, ValueError):
        pass
    raise UsageError("steps must be whole numbers that fit in 64 bits")


SCALAR, HPARAMS = "scalar", "hparams"
#: Kinds that configure a viewer's pages, and refer to other tags.
SETTINGS = frozenset({HPARAMS, "layout"})
#: Kinds that describe the run as a whole, so that their steps mean nothing.
TIMELESS = SETTINGS | {"graph", "embedding"}
#: The kinds of medium that can cross from one format to another.
PORTABLE = ("image", "audio", "text", "histogram", "pr_curve")
#: Every kind of value in an event log.
KINDS = (
    SCALAR,
    *PORTABLE,
    "roc_curve",
    "graph",
    "embedding",
    "mesh",
    "tensor",
    "layout",
    HPARAMS,
    "run_metadata",
    "log_message",
)


class Key(NamedTuple):
    """One series of a run. Kinds are those of `Content`."""

    tag: str
    kind: str

    @property
    def has_tag(self) -> bool:
        """A graph has no tag, while a scalar may have the empty one."""
        return bool(self.tag) or self.kind == SCALAR


class Content(NamedTuple):
    """What the source stores under one tag: `records` values of one `kind`, taking `size` bytes.

    Kinds are `scalar`, `image`, `audio`, `histogram`, `text`, `graph` and so on. A graph's tag is empty.
    """

    tag: str
    kind: str
    records: int
    size: int


#: An image or a sound is the bytes of its file, and a text its UTF-8. A histogram has a row of left edge, right edge
#: and count for each bucket, without gaps. A PR curve has the rows TP, FP, TN, FN, precision and recall. Any other
#: kind is bytes that only its own format understands.
Sample = bytes | np.ndarray[Any, np.dtype[np.float64]]
PR_ROWS, PR_COUNT_ROWS = 6, 4


class Samples(NamedTuple):
    """What a medium holds, in no format's terms. `loss` says in words what the stored value has besides."""

    items: list[Sample]
    loss: str = ""


class Medium(NamedTuple):
    """One stored image, sound, text or other value that is no scalar.

    `samples` decodes it. `copy` gives it under another tag and step, as a record of the format that it came from.
    Both give None if it is malformed, and must be called before the next medium is taken.
    `run` is the name of its run as the input stores it, if it does.
    """

    tag: str
    kind: str
    step: int
    wall_time: float
    samples: Callable[[], Samples | None]
    copy: Callable[[str, int], bytes | None] | None = None
    run: str = ""


class MediaSource(NamedTuple):
    """`read` yields `size` media that are stored in this `format`. It must pickle."""

    format: str
    size: int
    read: Callable[[], Iterator[Medium]]


class Media(NamedTuple):
    """Where the media of a run are, so that options can treat them as curves without reading them.

    The values of each series are places, from 0, among all that the `sources` yield one after another.
    """

    series: Mapping[Key, Series] = {}
    sources: tuple[MediaSource, ...] = ()

    def with_series(self, series: Mapping[Key, Series]) -> Media:
        """The same sources with these series, less the empty ones."""
        return Media({key: each for key, each in series.items() if len(each)}, self.sources)

    def with_prefix(self, prefix: str) -> Media:
        return self.with_series({Key(prefix + key.tag, key.kind): each for key, each in self.series.items()})

    @staticmethod
    def concatenate(parts: Iterable[Media]) -> Media:
        pieces: dict[Key, list[Series]] = {}
        sources: list[MediaSource] = []
        start = 0
        for part in parts:
            for key, each in part.series.items():
                pieces.setdefault(key, []).append(Series(each.steps, each.wall_times, each.values + start))
            sources += part.sources
            start += sum(source.size for source in part.sources)
        return Media({key: Series.concatenate(each) for key, each in pieces.items()}, tuple(sources))


class Originals(NamedTuple):
    """The records that a run was read from, as the options leave them, to be copied in place of encoding its curves.

    `files` takes the run as it is to be stored. `count_media` counts by kind what they hold besides scalars.
    """

    files: Callable[[Run], RunFiles]
    count_media: Callable[[], dict[str, int]]


class Tracking(NamedTuple):
    """What a tracker records of a run besides curves and settings. Times are milliseconds since 1970, or 0 if unknown.

    `is_in_name` says that the run's name has its `experiment` in front, as in `vision/base`.
    """

    id: str
    experiment: str
    is_in_name: bool
    status: str
    start_time: int
    end_time: int
    tags: dict[str, str]

    def then(self, later: Tracking) -> Tracking:
        """The tracking of two joined runs: the place and start of the first, and the outcome of the second."""
        return self._replace(status=later.status, end_time=later.end_time, tags=self.tags | later.tags)


class Support(NamedTuple):
    """How many of a group's `runs` each point of a statistic rests on: `counts`, at `steps`."""

    runs: int
    steps: NDArray[np.int64]
    counts: NDArray[np.int64]


@dataclass
class Run:
    """The curves and settings of one training. Indexing, `in` and iteration go by tag, and a run is always true.

    The remaining fields describe the source. `contents` lists what it stores under each tag, media included. `host`
    and `start_time` come from the name of its first event file. `originals` is set for a copy to the same format.
    """

    name: str
    series: dict[str, Series] = field(default_factory=dict)
    hparams: dict[str, HParam] = field(default_factory=dict)
    contents: list[Content] = field(default_factory=list, kw_only=True, compare=False, repr=False)
    host: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    start_time: float | None = field(default=None, kw_only=True, compare=False, repr=False)
    originals: Originals | None = field(default=None, kw_only=True, compare=False, repr=False)
    #: Empty unless the reader was asked for them, by `Context.with_media`.
    media: Media = field(default=Media(), kw_only=True, compare=False, repr=False)
    #: The media for a sink to write after the curves. They can be taken once.
    media_stream: Iterable[Medium] = field(default=(), kw_only=True, compare=False, repr=False)
    #: For each tag whose reading was a guess, a sentence that says what the guess was.
    doubts: dict[str, str] = field(default_factory=dict, kw_only=True, compare=False, repr=False)
    #: The names of the hparams that come from files beside the log, such as `hparams.yaml`.
    from_settings_files: frozenset[str] = field(default=frozenset(), kw_only=True, compare=False, repr=False)
    #: The heading of the column that a table's steps came from; empty if it has none, and None for other sources.
    step_column: str | None = field(default=None, kw_only=True, compare=False, repr=False)
    #: Set only on the way from a tracker's store to another of its kind.
    tracking: Tracking | None = field(default=None, kw_only=True, compare=False, repr=False)
    #: For each curve of an aggregate that does not rest on all runs throughout, the runs behind its points.
    support: dict[str, Support] = field(default_factory=dict, kw_only=True, compare=False, repr=False)

    @property
    def points(self) -> int:
        return sum(map(len, self.series.values()))

    def __getitem__(self, tag: str) -> Series:
        if tag not in self.series:
            raise KeyError(f"run {self.name!r} has no tag {tag!r}; {nearest_hint(str(tag), self.series)}")
        return self.series[tag]

    def __contains__(self, tag: object) -> bool:
        return tag in self.series

    def __iter__(self) -> Iterator[str]:
        return iter(self.series)


def plain_hparam(value: object) -> HParam:
    """A caller's value as an hparam. Lists, paths and None become text."""
    # `item` would turn a date or a duration into a bare number of nanoseconds.
    plain = value.item() if isinstance(value, np.generic) and value.dtype.kind not in "mM" else value
    return plain if isinstance(plain, str | int | float) else str(plain)


def sum_contents(contents: Iterable[Content]) -> list[Content]:
    """One entry for each tag and kind, in the order of first appearance."""
    totals: dict[tuple[str, str], tuple[int, int]] = {}
    for tag, kind, records, size in contents:
        before = totals.get((tag, kind), (0, 0))
        totals[tag, kind] = (before[0] + records, before[1] + size)
    return [Content(*key, *amounts) for key, amounts in totals.items()]


def join_runs(name: str, parts: Iterable[Run]) -> Run:
    """One run from several, each curve running on in the order given. Later settings win."""
    joined = Run(name)
    pieces: dict[str, list[Series]] = {}
    media = []
    for part in parts:
        media.append(part.media)
        for tag, series in part.series.items():
            pieces.setdefault(tag, []).append(series)
        joined.contents += part.contents
        joined.hparams.update(part.hparams)
        joined.doubts.update(part.doubts)
        if part.tracking:
            joined.tracking = joined.tracking.then(part.tracking) if joined.tracking else part.tracking
        if joined.host is None and joined.start_time is None:
            joined.host, joined.start_time = part.host, part.start_time
    joined.series = {tag: Series.concatenate(series) for tag, series in pieces.items()}
    joined.contents, joined.media = sum_contents(joined.contents), Media.concatenate(media)
    return joined
