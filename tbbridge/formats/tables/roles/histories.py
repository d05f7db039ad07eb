"""Whether the first rows of a table are the course of a training.

Data sets, predictions, benchmarks and comparisons of models have columns such as `loss` and `batch` too. But their rows
are different things, and not one thing at different times.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

from tbbridge.formats.conventions import dates, numbers
from tbbridge.formats.conventions.words import BATCHES, CLOCKS, ELAPSED, Words, mentions_metric
from tbbridge.formats.tables.roles import headings
from tbbridge.lazy import lazy_regex

#: The first cells of each column, as text.
FirstCells = Mapping[str, Sequence[str]]

_SAMPLE_HEADINGS = Words(
    "image img imageid imgid file filename filepath path text sentence question prompt answer completion response class"
    " classid label labels target pred preds prediction predictions predicted ytrue ypred groundtruth sampleid"
    " patientid xmin bbox support actual forecast"
)
_DURATIONS = Words("*time* *sec* min mins minutes hour hours days progress wall*")
_WORD = lazy_regex(r"[^\W\d]|\w*_")
_DAY = lazy_regex(r"\d{1,4}[-/.]\d\d?[-/.]\d{2,4}")
_COUNT = lazy_regex(r"\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")
# A label with fewer rows names a row, and one with more may name a curve.
_FEWEST_ROWS_OF_A_LABEL = 3
_MOST_LABEL_COLUMNS = 3
_FEWEST_RISES = 9
# A `value` beside a step and little else is an exported curve, in whatever order.
_WIDEST_EXPORT = 5


def is_course_of_training(first_cells: FirstCells) -> bool:
    columns = {
        name: [cell for cell in cells if cell.lower() not in numbers.GAPS] for name, cells in first_cells.items()
    }
    keys = {headings.key(name) for name in columns}
    has_counter = "walltime" in keys or any(map(headings.is_counter, columns))
    is_long = not keys.isdisjoint(headings.TAGS) and (has_counter or not keys.isdisjoint(CLOCKS))
    if not keys.isdisjoint(headings.VALUES) and (is_long or (has_counter and len(keys) <= _WIDEST_EXPORT)):
        return True
    varying = {name: cells for name, cells in columns.items() if len(set(cells)) > 1 and not _is_axis(name)}
    labels = [cells for cells in varying.values() if _are_words(cells)]
    names_rows = any(len(cells) < _FEWEST_ROWS_OF_A_LABEL * len(set(cells)) for cells in labels)
    lists_samples = any(headings.key(name) in _SAMPLE_HEADINGS for name in varying)
    has_metric = any(_is_metric(name, cells) for name, cells in columns.items())
    if any(_counts_on(name, cells) for name, cells in columns.items()):
        return not _lists_best_steps(columns) and (has_metric or not (names_rows or lists_samples))
    if any(map(mentions_metric, columns)) and any(_adds_up(name, cells) for name, cells in columns.items()):
        return not (names_rows or lists_samples)
    # `model` and `dataset` may each recur, and name the rows together.
    names_rows |= bool(labels) and len(labels[0]) < _FEWEST_ROWS_OF_A_LABEL * len(set(zip(*labels, strict=False)))
    is_daily = any(len(set(cells)) > 1 and all(map(_DAY.fullmatch, cells)) for cells in columns.values())
    tries_settings = any(headings.is_setting(name) and not headings.is_metric(name) for name in varying)
    has_rows = any(len(cells) > 1 for cells in columns.values())
    is_other = names_rows or lists_samples or tries_settings or len(labels) > _MOST_LABEL_COLUMNS
    return has_metric and has_rows and not (is_other or is_daily or _is_sweep(varying))


def _lists_best_steps(columns: FirstCells) -> bool:
    """Whether each row is another model, with the epoch at which it stopped."""
    variants = [cells for name, cells in columns.items() if headings.key(name) in headings.VARIANTS]
    if not any(len(set(cells)) == len(cells) > 1 and _are_words(cells) for cells in variants):
        return False
    counters = (_counts(cells) for name, cells in columns.items() if headings.is_counter(name))
    return not any(len({b - a for a, b in itertools.pairwise(counts)}) == 1 < len(counts) - 1 for counts in counters)


def _adds_up(name: str, cells: Sequence[str]) -> bool:
    """Whether a column such as `env_frames` rises in nearly every row, as a pedometer's `daily_steps` does not."""
    if not headings.may_count(name) or BATCHES.any_in(name) or headings.is_setting(name):
        return False
    counts = _counts(cells)
    rises = sum(after > before for before, after in itertools.pairwise(counts))
    return rises >= max(_FEWEST_RISES, 0.9 * (len(counts) - 1))


def _is_sweep(varying: FirstCells) -> bool:
    """Whether the first numbers of each row are what was tried, such as a threshold or a level of noise."""
    name = next((name for name, cells in varying.items() if not _are_words(cells)), None)
    if (
        name is None
        or mentions_metric(name)
        or headings.may_count(name)
        or not all(map(numbers.is_plain, varying[name]))
    ):
        return False
    tried = list(dict.fromkeys(map(float, varying[name])))
    is_grid = 2 * len(tried) <= len(varying[name]) and headings.key(name) not in headings.REPEATS + headings.RUNS
    is_scale = tried == sorted(tried) and not all(map(float.is_integer, tried)) and not _DURATIONS.any_in(name)
    return is_scale or is_grid


def _counts(cells: Sequence[str]) -> list[float]:
    return [float(found[0]) for cell in cells if (found := _COUNT.search(cell))]


def _is_axis(name: str) -> bool:
    return headings.is_counter(name) or headings.rank(name, (*CLOCKS, *ELAPSED, *headings.CHECKPOINTS)) is not None


def _are_words(cells: Sequence[str]) -> bool:
    """Whether most cells are words. `12ms` and `[0.5, 0.7]` are measurements."""
    words = sum(bool(_WORD.match(cell)) and not numbers.is_number(cell) and not dates.is_date(cell) for cell in cells)
    return 2 * words > len(cells)


def _is_metric(name: str, cells: Sequence[str]) -> bool:
    is_named_so = headings.is_measure(name) and "throughput" not in name.lower()  # which any benchmark has
    return is_named_so and any(map(numbers.is_number, cells))


def _counts_on(name: str, cells: Sequence[str]) -> bool:
    """Whether a column is named like a step and behaves like one: it rises, and falls only to start again."""
    if not headings.is_counter(name) and headings.key(name) != "walltime":
        return False
    counts = _counts(cells)
    moves = [(before, after) for before, after in itertools.pairwise(counts) if before != after]
    rises = [after - before for before, after in moves if after > before]
    restarts = {after for before, after in moves if after < before}
    if not moves:
        return len(counts) == 1 or counts[:1] in ([0], [1])
    if BATCHES.any_in(name) and len(set(rises)) > 2:
        return False  # 1, 2, 4, 8 are sizes
    return bool(rises) and (len(restarts) <= 1 or 4 * len(rises) > 3 * len(moves))
