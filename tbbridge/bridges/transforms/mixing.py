"""Telling from run names that a folder holds repeats of several methods: `ours_seed0` beside `baseline_seed0`."""

from __future__ import annotations

import collections
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence

from tbbridge.bridges.transforms.groups import group_of
from tbbridge.notices import NoticeKind, Reporter
from tbbridge.wording import listed

#: What stands before the number of a repeat: `_seed` in `ours_seed0`.
_REPEAT = re.compile(r"[-_,. ]?(seed|(?<![a-z])(?:run|rep|repeat|trial|fold|version)|(?<![a-z\d])s)[-_=]?(?=\d)", re.I)
_BARE_REPEAT = r"[-_]\d{1,4}$"
#: Parts of a name that tell no method: dates, times, long numbers and hashes.
_STAMP = re.compile(
    r"(?:[A-Z][a-z]{2}\d\d_|(?<!\d)(?:19|20)\d\d[-_.]?(?=\d\d))[\d_:.T-]*\d|(?<!\d)\d\d(?:[-_:]\d\d)+|\d{6,}"
    r"|(?<![a-z\d])(?=[a-f]*\d)(?=\d*[a-f])[\da-f]{5,}(?![a-z\d])"
)
_EACH_FOLDER = "|(.*/|)"


def warn_of_mixed_methods(folders: Mapping[str, Sequence[str]], reporter: Reporter) -> None:
    """Warn of each folder that mixes methods, with a --group-by that suits all runs. `folders` holds their names."""
    methods: dict[str, list[str]] = {}
    offer, most_groups = "a --group-by that finds the method in each name keeps them apart", 0
    for pattern, repeat in _candidates([_leaf(name) for names in folders.values() for name in names]):
        if not all(re.search(pattern, name) for names in folders.values() for name in names):
            pattern += _EACH_FOLDER
        regex = re.compile(pattern)
        split = {folder: _groups(names, regex) for folder, names in folders.items()}
        mixed = {folder: found for folder in folders if (found := _methods(split[folder], repeat))}
        groups = [group for each in split.values() for group in each]
        spares_the_others = all(folder in mixed or len(each) == 1 for folder, each in split.items())
        if mixed and spares_the_others and most_groups < len(groups) == len(set(groups)):
            offer, most_groups = f"--group-by {shlex.quote(pattern)} keeps them apart", len(groups)
            methods |= mixed
        else:
            methods = mixed | methods
    for folder, found in methods.items():
        reporter.notify(NoticeKind.CAUTION, f"seems to mix different methods, {listed(found)}; {offer}", run=folder)


def _candidates(leaves: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Patterns that find the method in a run's name, simplest first, each with that of the repeat's number."""
    spellings: dict[str, dict[str, None]] = {}
    for found in (found for leaf in leaves for found in _REPEAT.finditer(leaf)):
        spellings.setdefault(found[1].lower(), {})[found[0].replace(".", r"\.")] = None
    for spelled in spellings.values():
        repeat = ("{}" if len(spelled) == 1 else "(?:{})").format("|".join(spelled)) + r"\d+"
        yield f"(.*?){repeat}", repeat
        yield f"(.*?)/?{repeat}[-_,.]?(.*)", repeat  # seed0_ours, ours_seed0_lr0.1
        yield rf"^(?:(.*)/)?[\d_:.T-]*(.*?){repeat}", repeat  # 2024-01-31_ours_seed0
    yield f"(.*){_BARE_REPEAT}", _BARE_REPEAT


def _groups(names: Sequence[str], regex: re.Pattern[str]) -> dict[str, list[str]]:
    groups = collections.defaultdict(list)
    for name in names:
        groups[group_of(name, regex) or "."].append(name)
    return groups


def _methods(groups: Mapping[str, Sequence[str]], repeat: str) -> list[str]:
    """A name for each of one folder's `groups`, such as `ours_seed*`, if the groups are methods; else nothing."""
    repeats = [sum(bool(re.search(repeat, _leaf(name))) for name in names) for names in groups.values()]
    # Random names agree now and then, but not most of them.
    if len(groups) < 2 or 2 * sum(count for count in repeats if count > 1) <= sum(map(len, groups.values())):
        return []
    leaves = [_leaf(names[0]) for names in groups.values()]
    gists = [_gist(leaf, repeat) for leaf in leaves]
    if len(set(gists)) < len(gists):
        return []
    # Beside `seed0` and `seed1`, or `ours_seed0` and `ours_seed1`, `ours_best` is no other method.
    if any(leaf.startswith(gist) for leaf in leaves if not re.search(repeat, leaf) for gist in gists if gist != leaf):
        return []
    return [re.sub(repeat, lambda found: found[0].rstrip("0123456789") + "*", leaf) for leaf in leaves]


def _gist(leaf: str, repeat: str) -> str:
    """What is left of a name to tell the method, without stamps and the numbers of repeats."""
    uncounted = re.sub(rf"{_REPEAT.pattern}\d+", "", leaf, flags=re.IGNORECASE)
    return re.sub(repeat, "", _STAMP.sub("", uncounted)).strip("-_,. ")


def _leaf(name: str) -> str:
    return name.rpartition("/")[2]
