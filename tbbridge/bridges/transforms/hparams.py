"""Setting and selecting hparams."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.stage import Matches, Stage, StageContext
from tbbridge.formats.rewriting import Edit
from tbbridge.model import HParam, Run, plain_hparam
from tbbridge.notices import NoticeKind
from tbbridge.patterns import NoMatchError, Pattern, compile_regex
from tbbridge.wording import listed

_WHOLE = re.compile(r"[+-]?[0-9]{1,18}")
_FRACTION = re.compile(r"[+-]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?|[0-9]+[eE][+-]?[0-9]{1,2})")
_TRUTHS = {"true": True, "false": False}


def typed(text: str) -> HParam:
    """The number or truth value that `text` spells, or else the text."""
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _FRACTION.fullmatch(text) else _TRUTHS.get(text.lower(), text)


def from_names(given: GivenOptions) -> Iterator[Stage]:
    for text in given["hparams_from"]:
        regex = compile_regex(text, option="--hparams-from")
        if not regex.groupindex:
            raise given.refusal("hparams_from", text, r"a regular expression with named groups, as bs(?P<batch>\d+)")
        given.checks.append(partial(_require_match, text))
        yield partial(_take_from_name, regex)


def _require_match(text: str, matches: Matches) -> None:
    if names := matches.names_if_unmatched("hparams_from", text):
        raise NoMatchError(f"--hparams-from finds {text} in no run's name; there are {listed(names, 5)}")


def _take_from_name(regex: re.Pattern[str], run: Run, context: StageContext) -> Run:
    found = regex.search(run.name)
    context.matches.note("hparams_from", regex.pattern, run.name, is_found=found is not None)
    if found:
        return _set({name: typed(text) for name, text in found.groupdict().items() if text}, run, context)
    context.notify(NoticeKind.CAUTION, f"--hparams-from does not find {regex.pattern} in this name")
    return run


def assigned(given: GivenOptions) -> dict[str, HParam]:
    """What --set-hparam sets. The values of a dict keep their types."""
    hparams = {}
    for each in given.get("set_hparam", ()):
        if isinstance(each, str) and "=" in each:
            name, _, text = each.partition("=")
            each = name.strip(), typed(text.strip())
        if not (isinstance(each, tuple | list) and len(each) == 2 and isinstance(each[0], str) and each[0]):
            raise given.refusal("set_hparam", each, "NAME=VALUE")
        hparams[each[0]] = plain_hparam(each[1])
    return hparams


def setting(given: GivenOptions) -> Iterator[Stage]:
    yield partial(_set, assigned(given))


def _set(hparams: Mapping[str, HParam], run: Run, context: StageContext) -> Run:
    context.edits.append(Edit(hparams=hparams))
    return replace(run, hparams={**run.hparams, **hparams}, from_settings_files=run.from_settings_files - set(hparams))


def selecting(given: GivenOptions) -> Iterator[Stage]:
    yield partial(_keep, given.all_patterns("keep_hparams"))


def _keep(patterns: Sequence[Pattern], run: Run, context: StageContext) -> Run:
    kept = {name for pattern in patterns for name in context.matches.select("keep_hparams", pattern, run.hparams)}
    hparams = {name: value for name, value in run.hparams.items() if name in kept}
    return replace(run, hparams=hparams, from_settings_files=run.from_settings_files & kept)
