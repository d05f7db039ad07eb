"""The shared options: their declarations, the stages that carry them out, and the checks of their values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tbbridge.bridges.transforms.stage import Matches
from tbbridge.errors import UsageError
from tbbridge.options import Option, refusal, take_options
from tbbridge.patterns import Pattern

STATISTICS = ("mean", "std", "min", "max", "median", "count")

OPTIONS = (
    Option(
        "join",
        "Make one run of a resumed job's parts. Runs in whose names REGEX finds the same text join in order of time.",
        metavar="REGEX",
    ),
    Option("hparams_from", "Make hparams of the named groups in each run's name.", metavar="REGEX", repeatable=True),
    Option("set_hparam", "Give each run this hparam.", metavar="NAME=VALUE", repeatable=True),
    Option("keep_hparams", "Keep only these hparams: a name, a glob, or 'a;b'.", metavar="NAMES", repeatable=True),
    Option(
        "restarts",
        "What to do where steps go back. Keep every point (default), stitch so that the later attempt wins, "
        "split into a run per attempt, or continue counting.",
        choices=("keep", "stitch", "split", "continue"),
    ),
    Option("derive", "Add a curve, as 'ips=batch/{time/step}'.", metavar="NEW=EXPR", repeatable=True),
    Option("where", "Keep the runs for which this holds, as 'gpus >= 8'.", metavar="EXPR", repeatable=True),
    Option("step_from", "Take steps from a tag, 'elapsed' seconds or 'index'.", metavar="TAG"),
    Option("step_scale", "Multiply steps by F.", float, "F"),
    Option("step_shift", "Add N to steps, or 'start' each run at step 0.", metavar="N|start"),
    Option("runs", "Keep only these runs: a name, a glob, or 'a;b'.", metavar="R", repeatable=True, flag="--run"),
    Option("tags", "Keep only these tags: a name, a glob, or 'a;b'.", metavar="T", repeatable=True, flag="--tag"),
    Option("exclude", "Leave these tags out.", metavar="T", repeatable=True),
    Option("kinds", "Keep only these kinds of value: scalar, image...", metavar="K", repeatable=True, flag="--kind"),
    Option(
        "exclude_kinds", "Leave these kinds out, as image,audio.", metavar="K", repeatable=True, flag="--exclude-kind"
    ),
    Option("steps", "Keep steps A to B, both included. Either may be left out.", metavar="A:B"),
    Option("finite", "Leave out NaN and infinite values.", bool),
    Option("regex", "Tags and runs are named by regular expressions; NEW may hold \\1.", bool),
    Option("rename", "Rename tags.", metavar="OLD NEW", repeatable=True),
    Option("merge", "Let --rename join curves that end up under one tag.", bool),
    Option("rename_run", "Rename runs. NEW may hold {run}, {host} and {start}.", metavar="OLD NEW", repeatable=True),
    Option("rescale", "Multiply the values of some tags.", metavar="TAGS FACTOR", repeatable=True),
    Option("combine", "Add the curve NEW: the sum or mean of TAGS.", metavar="TAGS NEW sum|mean", repeatable=True),
    Option("bin", "One point for every N steps: their mean, or what --reduce says.", int, "N"),
    Option(
        "reduce",
        "One point for each step, or for each bin.",
        choices=("mean", "sum", "first", "last", "min", "max", "std"),
    ),
    Option("smooth", "Smooth as TensorBoard does. W is from 0 to below 1; or see --window.", float, "W"),
    Option(
        "window",
        "How --smooth averages: exponential (default), moving over W points, or gaussian with a deviation of W points.",
        choices=("exponential", "moving", "gaussian"),
    ),
    Option("max_points", "Thin each curve to at most N points. Its ends and extremes stay.", int, "N"),
    Option("aggregate", f"Statistics across runs, such as mean,std. Of {', '.join(STATISTICS)}.", metavar="STATISTICS"),
    Option(
        "group_by",
        "Group runs by the text that REGEX finds in names. Default for --aggregate: by folder.",
        metavar="REGEX",
    ),
)

# The stages of a plan, in order: a function that makes them, as `module:function`, and the options that call for it.
HPARAM_STAGES = {
    "hparams:from_names": ("hparams_from",),
    "hparams:setting": ("set_hparam",),
    "hparams:selecting": ("keep_hparams",),
}
# These come after --restarts, and see every tag.
DERIVING_STAGES = {"deriving:deriving": ("derive",)}
FILTERS = {"deriving:filtering": ("where",)}
# Tags are selected before the new axis is worked out, which gives the same result for less work.
SELECTING_STAGES = {
    "by_record:tag_selection": ("tags", "exclude"),
    "by_record:kind_selection": ("kinds", "exclude_kinds"),
    "axis:new_axis": ("step_from", "step_scale", "step_shift"),
    "by_record:step_selection": ("steps",),
    "reduction:finite_selection": ("finite",),
}
RESHAPING_STAGES = {
    "by_record:tag_renaming": ("rename",),
    "by_record:run_renaming": ("rename_run",),
    "by_record:rescaling": ("rescale",),
    "combining:combining": ("combine",),
    "reduction:reducing": ("bin", "reduce"),
    "smoothing:smoothing": ("smooth",),
    "reduction:thinning": ("max_points",),
}
# These take all runs at once, and come last.
SPANNING_STAGES = {"aggregation:aggregating": ("aggregate",)}

_SELECTING = frozenset({"runs", "tags", "exclude", "kinds", "exclude_kinds", "steps"})
#: Every point stays as it is.
LOSSLESS = frozenset({"rename", "rename_run", "regex"})
#: These come down to an `Edit`, so they also apply to stored records, media included.
BY_RECORD = LOSSLESS | _SELECTING | {"merge", "rescale", "step_scale", "step_shift", "set_hparam", "hparams_from"}
#: Later points do not change the result for earlier ones, so these go with --follow.
INCREMENTAL = BY_RECORD | {"step_from", "finite", "combine", "smooth", "keep_hparams"}

_PREREQUISITES = {"window": "smooth", "group_by": "aggregate", "merge": "rename"}
_BY_NAME = {option.name: option for option in OPTIONS}


class GivenOptions(dict[str, Any]):
    """The shared options of one command, by keyword. `patterns` lists each pattern handed out, with its option."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(take_options({name: value for name, value in options.items() if value is not False}, OPTIONS))
        self.patterns: list[tuple[str, Pattern]] = []
        #: Each raises, after the last run, if an option names what no run has.
        self.checks: list[Callable[[Matches], None]] = []
        if self.get("restarts") == "keep":
            del self["restarts"]
        for name, needed in _PREREQUISITES.items():
            if name in self and needed not in self:
                raise UsageError(f"{_BY_NAME[name].spelling} needs {_BY_NAME[needed].spelling}")

    def refusal(self, name: str, value: object, expected: str) -> UsageError:
        return refusal(_BY_NAME[name], value, expected)

    def whole_number(self, name: str, default: int, least: int = -(2**63)) -> int:
        value = self.get(name, default)
        try:
            number = int(value) if isinstance(value, str) or value == int(value) else None
        except (TypeError, ValueError, OverflowError):
            number = None
        if number is None or not -(2**63) <= number < 2**63:
            raise self.refusal(name, value, "a whole number that fits in 64 bits")
        if number < least:
            raise self.refusal(name, value, f"at least {least}")
        return number

    def finite_number(self, name: str, value: Any) -> float:
        try:
            if math.isfinite(number := float(value)):
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        raise self.refusal(name, value, "a finite number")

    def new_name(self, name: str, value: object) -> str:
        if not isinstance(value, str) or not value:
            raise self.refusal(name, value, "a new name")
        return value

    def pattern(self, name: str, text: object) -> Pattern:
        if not isinstance(text, str):
            raise self.refusal(name, text, "a name or a pattern")
        pattern = Pattern(text, regex="regex" in self, option=_BY_NAME[name].spelling)
        self.patterns.append((name, pattern))
        return pattern

    def all_patterns(self, name: str) -> list[Pattern]:
        return [self.pattern(name, text) for text in self.get(name, ())]

    def occurrences(self, name: str) -> Iterator[tuple[Any, ...]]:
        """Each use of an option that takes a pattern and further values."""
        return ((self.pattern(name, text), *values) for text, *values in self.get(name, ()))
