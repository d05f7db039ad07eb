"""Which phase each number of a line belongs to, so that `loss` in training and in testing are two curves."""

from __future__ import annotations

import re
from collections.abc import Sequence

from tbbridge.formats.conventions.words import COUNTERS, Role, phase_named, phase_within
from tbbridge.formats.log.fields import phrases
from tbbridge.formats.log.fields.field import Field
from tbbridge.formats.log.fields.values import may_count
from tbbridge.lazy import lazy_regex

_LEADING_WORD = lazy_regex(r"(\w+)(?:'s|\.)?(?: (?i:set|data(?! time)))? (?:- )?(?=\S)")
_LABEL = lazy_regex(r"\W{0,9}?\[([^\W\d][\w()+ -]{0,40})\]")
_STATED_LATE = lazy_regex(r"""[\[(](\w+)[\])]\W*$|\b(?:mode|phase|split|stage|subset)["']? ?[:=] ?["']?(\w+)""")


def phase_of(words: str) -> str:
    """The last phase that the words name, or ""."""
    found = [(phase_named if word.isascii() else phase_within)(word) for word in words.split()]
    # In `dev evaluation`, `dev` is the phase: it says which data.
    return max(reversed(found), key=lambda phase: (bool(phase), not phase.startswith("eval")), default="")


def assign_phases(fields: Sequence[Field], text: str, *, carries: bool = True) -> None:
    """Give the fields their phases. `[val]` covers the rest of its line, and `val loss` the metrics after it."""
    if not fields:
        return
    stated = _STATED_LATE.search(text, max(0, len(text) - 1000))
    standing = phase_named(stated[1] or stated[2]) if stated else ""
    standing = standing or _evaluation_label(text)
    carried = hint = scope = ""
    for field in fields:
        if phase := phase_of(field.context):
            standing, carried, hint = phase, "", phase
        scope = next((word for word in reversed(field.context.split()) if word not in phrases.STOP_WORDS), scope)
        if field.name and may_count(field):
            # A key such as `training/epoch` says nothing of its neighbours.
            field.hint = standing = ("/" not in field.name and phase_within(field.name)) or standing
            field.role = field.role if field.role in COUNTERS else Role.UNNAMED
            continue
        leading = _LEADING_WORD.match(field.name)
        if leading and (phase := phase_named(leading[1])) and _is_name(field, leading.end()):
            field.name, field.phase = field.name[leading.end() :], phase
            carried = hint = phase
        elif phase := phase_within(field.name):
            carried, hint = "", phase
        else:
            field.phase = (carried if carries and field.role is Role.METRIC else "") or standing
        field.hint = hint or standing or scope
    _mark_best_so_far(fields)
    if len({field.tag for field in fields}) < len(fields):
        _tell_apart([field for field in fields if field.name and field.role not in (*COUNTERS, Role.BEST_SO_FAR)])


def _evaluation_label(text: str) -> str:
    """The words in the brackets that open a line, if they name an evaluation: `[Probe-Val] loss 0.3`. Else ""."""
    label = _LABEL.match(text)
    is_counter = label and re.search(r" \d", label[1])
    return label[1].strip() if label and not is_counter and phase_within(label[1]) not in ("", "train") else ""


def _is_name(field: Field, start: int) -> bool:
    """Whether what follows a phase word is a name by itself."""
    return field.role is not Role.SETTING and field.name[start:].split()[0] not in phrases.STOP_WORDS - {"a"}


def _mark_best_so_far(fields: Sequence[Field]) -> None:
    """Mark the numbers after `best:` or `saved`, which repeat earlier values."""
    tells_best_so_far = has_metric = False
    counted: set[Role] = set()
    for field in fields:
        words = field.context
        # In `use_saved_lr: false, batch_size: 8` the word is part of another setting's name.
        *earlier, last = words.split() or [""]
        remark = " ".join([*(word for word in earlier if "_" not in word), last])
        if phrases.tells_best_so_far(remark) and not (field.is_argument and field.role is not Role.METRIC):
            # In `loss 0.3 (new best) lr 0.1` the remark is about what came before it.
            tells_best_so_far = not (has_metric and field.role is Role.RATE)
        elif phase_of(words) or phrases.PRESENT_WORDS.any_in(f"{words} {field.name}"):
            tells_best_so_far = False
        has_metric |= field.role is Role.METRIC
        if tells_best_so_far and (field.role not in COUNTERS or field.role in counted):
            field.role = Role.BEST_SO_FAR
        counted.add(field.role)


def _tell_apart(fields: Sequence[Field]) -> None:
    """Give different tags to the fields of one name: by the words before them, else by unit, else by their order."""
    for namesakes in _namesakes(fields):
        if len({field.hint for field in namesakes}) > 1:
            for field in namesakes:
                field.phase = field.hint or field.phase
    for first, *others in _namesakes(fields):
        for field in others:
            if field.unit and field.unit != first.unit:
                field.name += f" ({field.unit})"
    for _, *others in _namesakes(fields):
        for index, field in enumerate(others, 1):
            field.doubt = f"its line has the name {field.name!r} more than once, so the values are numbered in order"
            field.suffix += f"/{index}"


def _namesakes(fields: Sequence[Field]) -> list[list[Field]]:
    """The groups of fields that share a tag."""
    by_tag: dict[str, list[Field]] = {}
    for field in fields:
        by_tag.setdefault(field.tag, []).append(field)
    return [group for group in by_tag.values() if len(group) > 1]
