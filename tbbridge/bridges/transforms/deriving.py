"""The options that take an expression: --derive and --where."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

from tbbridge.bridges.transforms.combining import with_made_curve
from tbbridge.bridges.transforms.expressions.evaluation import Outcome, evaluate, is_true, number_of
from tbbridge.bridges.transforms.expressions.parsing import Expression, split_definition
from tbbridge.bridges.transforms.expressions.values import Curve
from tbbridge.bridges.transforms.options import GivenOptions
from tbbridge.bridges.transforms.origins import hint_for
from tbbridge.bridges.transforms.stage import Matches, Stage, StageContext
from tbbridge.errors import NoCurvesError
from tbbridge.model import Run
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed


def deriving(given: GivenOptions) -> Iterator[Stage]:
    for each in given["derive"]:
        new, text = each if isinstance(each, tuple | list) and len(each) == 2 else split_definition(each)
        if not (new and isinstance(new, str)):
            raise given.refusal("derive", each, "NEW=EXPR")
        expression = _expression(text, "--derive", given)
        if not expression.bare_names:
            raise expression.mistake(expression.tree, "this gives a number, not a curve; `tbbridge table -c` takes it")
        yield partial(_derive, new, expression)


def filtering(given: GivenOptions) -> Iterator[Callable[[Run, StageContext], bool]]:
    expressions = [_expression(text, "--where", given) for text in given["where"]]
    given.checks.extend(partial(_require_run, expression.text) for expression in expressions)
    return (partial(_holds, expression) for expression in expressions)


def _require_run(text: str, matches: Matches) -> None:
    if names := matches.names_if_unmatched("where", text):
        raise NoCurvesError(f"--where {text} holds for none of {listed(names, 5)}; `tbbridge table` shows their values")


def _expression(text: object, option: str, given: GivenOptions) -> Expression:
    expression = Expression(text, option)
    hint = partial(hint_for, dict(given), option.removeprefix("--"), "tag")
    given.checks.append(partial(expression.require_names, hint_for=hint))
    return expression


def _outcome(expression: Expression, subject: str, run: Run, context: StageContext) -> Outcome:
    outcome = evaluate(expression, run, context.matches)
    for remark, kind in outcome.remarks.items():
        context.notify(kind, f"{subject}: {remark}")
    return outcome


def _derive(new: str, expression: Expression, run: Run, context: StageContext) -> Run:
    outcome = _outcome(expression, repr(new), run, context)
    if isinstance(outcome.value, Curve):
        return with_made_curve(run, new, outcome.value.series, outcome.tags, "--derive", context)
    cause = outcome.lack or "all of its parts are numbers here"
    context.notify(NoticeKind.ADVICE, f"--derive gives no {new!r}, since {cause}")
    return run


def _holds(expression: Expression, run: Run, context: StageContext) -> bool:
    outcome = _outcome(expression, "--where", run, context)
    if outcome.lack:
        context.notify(NoticeKind.ADVICE, f"--where leaves this run out, since {outcome.lack}")
    holds = is_true(number_of(expression, outcome, run))
    context.matches.note("where", expression.text, run.name, is_found=holds)
    return holds
