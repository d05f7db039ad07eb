"""The value of an expression for one run."""

from __future__ import annotations

import ast
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tbbridge.bridges.transforms.expressions.functions import FUNCTIONS, Scope
from tbbridge.bridges.transforms.expressions.parsing import Expression
from tbbridge.bridges.transforms.expressions.values import Curve, MisuseError, NoValueError, Value, as_number
from tbbridge.bridges.transforms.hparams import typed
from tbbridge.bridges.transforms.pointwise import pointwise
from tbbridge.bridges.transforms.stage import Matches
from tbbridge.model import HParam, Run
from tbbridge.notices import NoticeKind
from tbbridge.wording import listed

_ARITHMETIC: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
}
_COMPARISONS: dict[type, np.ufunc] = {
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_LARGEST_EXACT = 2**53
#: Before the name of an hparam, this tells it from a curve of that name.
HPARAM_PREFIX = "hparams/"


class Outcome(NamedTuple):
    """`value` is None if there is none, and `lack` then says why. `tags` are the curves that went into it."""

    value: Value | None
    lack: str
    remarks: dict[str, NoticeKind]
    tags: list[str]


def evaluate(
    expression: Expression, run: Run, matches: Matches, columns: Mapping[str, HParam | None] | None = None
) -> Outcome:
    """`columns` are the earlier cells of the run's row in a table, with None for an empty one."""
    evaluation = _Evaluation(expression, run, columns or {})
    for pattern in expression.names.values():
        matches.select(expression.option, pattern, evaluation.names)
    try:
        with np.errstate(all="ignore"):
            value = evaluation.value_of(expression.tree)
    except NoValueError as lack:
        return Outcome(None, str(lack), {}, [])
    return Outcome(value, "", evaluation.scope.remarks, list(dict.fromkeys(evaluation.tags)))


def number_of(expression: Expression, outcome: Outcome, run: Run) -> HParam | None:
    """The value, for an option that has no use for a curve."""
    if isinstance(outcome.value, Curve):
        advice = "choose a value of it with last(...), max(...), mean(...) or the like"
        if namesake := next((tag for tag in outcome.tags if tag in run.hparams), None):
            advice += f", or write {{{HPARAM_PREFIX}{namesake}}} for the hparam"
        raise expression.mistake(expression.tree, f"this gives a curve; {advice}")
    return outcome.value


class _Evaluation:
    def __init__(self, expression: Expression, run: Run, columns: Mapping[str, HParam | None]) -> None:
        self._expression, self._columns = expression, columns
        self._curves = {tag: series for tag, series in run.series.items() if len(series)}
        # Only where they are asked for, so that `{*lr}` does not match one hparam twice.
        is_prefixed = HPARAM_PREFIX in expression.text
        prefixed = {HPARAM_PREFIX + name: value for name, value in run.hparams.items() if is_prefixed}
        self._numbers = {**prefixed, **run.hparams, **columns}
        self._stored_names = {**self._curves, **prefixed, **run.hparams}.keys()
        self.names = {**self._curves, **self._numbers}.keys()
        self.scope = Scope(run, {})
        self.tags: list[str] = []

    def value_of(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(str() | int() | float() as constant):
                return constant
            case ast.UnaryOp(ast.Not()):
                return self._negated(self.value_of(node.operand))
            case ast.UnaryOp():
                return self._arithmetic(_ARITHMETIC[type(node.op)], self.value_of(node.operand))
            case ast.BinOp():
                return self._arithmetic(_ARITHMETIC[type(node.op)], self.value_of(node.left), self.value_of(node.right))
            case ast.BoolOp():
                return self._logical(node)
            case ast.IfExp():
                return self._conditional(node)
            case ast.Compare(left, [ast.In() | ast.NotIn() as operator], [right]):
                is_member = self._membership(self.value_of(left), right)
                return is_member if isinstance(operator, ast.In) else self._negated(is_member)
            case ast.Compare():
                pairs = itertools.pairwise(map(self.value_of, [node.left, *node.comparators]))
                truths = (self._compared(type(op), *pair) for op, pair in zip(node.ops, pairs, strict=True))
                return functools.reduce(functools.partial(self._joined, False), truths)
            case ast.Call():
                return self._call(node)
        return self._named(node)

    def _named(self, node: ast.expr) -> Value:
        pattern = self._expression.names[node]
        # After `ips=mean({ips;total})`, `ips / gpus` can only mean that column, and `max({ips;total})` a curve.
        is_bare = node in self._expression.bare_names
        sees_columns = is_bare or not (node in self._expression.summarised or pattern.select(self._stored_names))
        for chosen in pattern.by_item(self.names if sees_columns else self._stored_names):
            curves = [name for name in chosen if name in self._curves and not (is_bare and name in self._columns)]
            # A log's closing line often repeats a name, as `final/ips` does.
            name, *others = [name for name in curves if len(self._curves[name]) > 1] or curves or chosen
            if curves[1:] and not others:
                remark = f"{pattern.text!r} is taken for {name!r}; its other matches have one point"
                self.scope.remarks[remark] = NoticeKind.INFERRED
            if others:
                cause = f"in run {self.scope.run.name!r} this matches {listed([name, *others])}; name one of them"
                raise self._expression.mistake(node, cause)
            if curves:
                self.tags.append(name)
                return Curve(self._curves[name], name)
            if (number := self._numbers[name]) is not None:
                return number
        raise NoValueError(f"there is no {pattern.text!r}")

    def _call(self, node: ast.Call) -> Value:
        function = FUNCTIONS[self._expression.text_of(node.func)]
        keywords = {str(keyword.arg): self.value_of(keyword.value) for keyword in node.keywords}
        try:
            return function.call(self.scope, *map(self.value_of, node.args), **keywords)
        except MisuseError as misuse:
            raise self._expression.mistake(node, str(misuse)) from None

    def _applied(self, operation: Callable[..., Any], *operands: Value, is_condition: bool = False) -> Value:
        """`operation` on numbers, or on each point if some operands are curves."""
        curves = [operand for operand in operands if isinstance(operand, Curve)]

        def on(*columns: Any) -> Any:
            # A condition does not hold between a step where it does and one where it does not.
            each = (
                np.floor(column) if curve.is_condition else column
                for curve, column in zip(curves, columns, strict=True)
            )
            return operation(*(next(each) if isinstance(x, Curve) else _as_float(as_number(x)) for x in operands))

        if not curves:
            return bool(on()) if is_condition else float(on())
        series, remark = pointwise(on, [curve.series for curve in curves])
        if series is None:
            raise NoValueError("the steps of its curves do not overlap")
        if remark:
            self.scope.remarks[f"its curves {remark}"] = NoticeKind.CAUTION
        return Curve(series, is_condition=is_condition)

    def _arithmetic(self, operation: np.ufunc, *operands: Value) -> Value:
        """Floats bound the time that `9**9**9` takes. Whole numbers stay whole where they are exact."""
        result = self._applied(functools.partial(operation, dtype=np.float64), *operands)
        stays_whole = operation is not np.divide and all(isinstance(operand, int) for operand in operands)
        if stays_whole and isinstance(result, float) and result.is_integer() and abs(result) < _LARGEST_EXACT:
            return int(result)
        return result

    def _compared(self, kind: type, left: Value, right: Value) -> Value:
        compare = _COMPARISONS[kind]
        if isinstance(left, str) and isinstance(right, str):
            return bool(compare((left > right) - (left < right), 0))
        is_word = any(isinstance(side, str) and isinstance(typed(side), str) for side in (left, right))
        if is_word and kind in (ast.Eq, ast.NotEq):
            return kind is ast.NotEq
        # 0.9 in an event file is 0.89999998, and must still reach a target of 0.9.
        is_single = any(isinstance(side, Curve) and side.series.values.dtype == np.float32 for side in (left, right))
        precision = functools.partial(np.asarray, dtype=np.float32 if is_single else np.float64)
        return self._applied(lambda a, b: compare(precision(a), precision(b)), left, right, is_condition=True)

    def _membership(self, value: Value, among: ast.expr) -> Value:
        if isinstance(among, ast.Tuple | ast.List):
            equals = (self._compared(ast.Eq, value, self.value_of(item)) for item in among.elts)
            return functools.reduce(functools.partial(self._joined, True), [False, *equals])
        text = self.value_of(among)
        if isinstance(value, Curve) or isinstance(text, Curve):
            raise self._expression.mistake(among, "`in` takes a list of values, or finds text in text")
        return str(value) in str(text)

    def _negated(self, value: Value) -> Value:
        return (
            self._applied(np.logical_not, value, is_condition=True) if isinstance(value, Curve) else not is_true(value)
        )

    def _joined(self, is_or: bool, left: Value, right: Value) -> Value:
        """`left or right`, or `left and right`."""
        if not isinstance(left, Curve):
            return left if is_true(left) == is_or else right
        both = _is_condition(left) and _is_condition(right)
        return self._applied(lambda a, b: np.where((a != 0) == is_or, a, b), left, right, is_condition=both)

    def _logical(self, node: ast.BoolOp) -> Value:
        """A part without a value matters only if the others do not decide, so `ips or batch / seconds` takes either."""
        is_or, parts, lacks = isinstance(node.op, ast.Or), [], []
        for operand in node.values:
            try:
                parts.append(self.value_of(operand))
            except NoValueError as lack:
                lacks.append(str(lack))
            else:
                if not isinstance(parts[-1], Curve) and is_true(parts[-1]) == is_or:
                    break
        else:
            if lacks and not (is_or and any(isinstance(part, Curve) for part in parts)):
                raise NoValueError(", and ".join(dict.fromkeys(lacks)))
        return functools.reduce(functools.partial(self._joined, is_or), parts)

    def _conditional(self, node: ast.IfExp) -> Value:
        test = self.value_of(node.test)
        if not isinstance(test, Curve):
            return self.value_of(node.body if is_true(test) else node.orelse)
        branches = self.value_of(node.body), self.value_of(node.orelse)
        return self._applied(np.where, test, *branches, is_condition=all(map(_is_condition, branches)))


def is_true(value: HParam | None) -> bool:
    """Settings are often stored as text, such as `False`."""
    return bool(typed(value) if isinstance(value, str) else value)


def _is_condition(value: Value) -> bool:
    return value.is_condition if isinstance(value, Curve) else isinstance(value, bool)


def _as_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf
