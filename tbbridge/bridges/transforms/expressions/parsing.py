"""From the text of an expression to a checked tree, with errors that point at the place."""

from __future__ import annotations

import ast
import re
import warnings
from collections.abc import Collection, Iterable, Iterator

from tbbridge.bridges.transforms.expressions.functions import FUNCTIONS
from tbbridge.bridges.transforms.stage import Matches
from tbbridge.errors import UsageError
from tbbridge.options import OptionalPattern
from tbbridge.patterns import Hint, Pattern
from tbbridge.wording import clipped, listed, nearest_hint, text_width

MOST_CHARACTERS, MOST_LEVELS = 4000, 100
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|\{(?:\\.|[^}\\])*\}""")
_NAME = re.compile(r"\{((?:\\.|[^}\\])+)\}|[^{}\s]+")
_ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow)
_ADVICE = {ast.BitXor: "write ** for a power", ast.BitAnd: "write `and`", ast.BitOr: "write `or`"}
_BRACES = "a name with blanks or signs goes in braces, as {val/acc}"
#: How much of a long expression an error shows on either side of the place.
_SHOWN = 60


def split_definition(given: object) -> tuple[str, str]:
    """The two sides of `NAME=EXPR` or `{NAME}=EXPR`. The name is empty for `mean(x, skip=2)` and `x >= 2`."""
    name, text = _sides(str(given))
    if (braced := _NAME.fullmatch(name)) and braced[1]:
        name = braced[1]
    return name, OptionalPattern(text, given.place) if isinstance(given, OptionalPattern) else text


def _sides(text: str) -> tuple[str, str]:
    """A name may hold a comparison, as `steps to acc>=0.9` does."""
    depth, compares = 0, False
    for place, character in enumerate(text):
        depth += (character in "({") - (character in ")}")
        if compares and character in "'\"":
            break
        if character == "=" and depth <= 0:
            if not (text[:place].endswith(("<", ">", "!", "=")) or text.startswith("==", place)):
                return text[:place].strip(), text[place + 1 :]
            compares = True
    return "", text


class Expression:
    """`names` has a pattern for each node of `tree` that names a curve or an hparam. `option` is the flag it is for."""

    def __init__(self, text: object, option: str) -> None:
        if not isinstance(text, str) or not text.strip():
            raise UsageError(f"{option} takes an expression, not {text!r}")
        if len(text) > MOST_CHARACTERS:
            raise UsageError(f"{option}: {clipped(text, _SHOWN)!r} is longer than {MOST_CHARACTERS:,} characters")
        self.text, self.option = re.sub(r"\s", " ", text).strip(), option
        self._is_optional = isinstance(text, OptionalPattern)
        self._origin = text.place if isinstance(text, OptionalPattern) else option
        # Each name in braces becomes an identifier of the same length, so that places stay as they are.
        self._source = _QUOTED.sub(lambda found: found[1] or "_" * len(found[0]), self.text)
        self.names: dict[ast.expr, Pattern] = {}
        #: The first arguments of `mean(...)` and the like.
        self.summarised: set[ast.expr] = set()
        self.tree = self._parse()
        self._check(self.tree, 0)
        #: The names outside `mean(...)` and the like. If one of them is a curve, so is the result.
        self.bare_names = frozenset(self._bare_names(self.tree))

    def _parse(self) -> ast.expr:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            place = min((error.offset or len(self.text) + 1) - 1, len(self.text))
            cause = error.msg.partition(". ")[0]
            if self._source[place : place + 1] == "=":
                cause = "write == to compare"
            elif re.search(r"&&|\|\||!(?!=)", self._source[max(place - 1, 0) : place + 2]):
                cause = "write `and`, `or` and `not`"
            raise self._error(place, place + 1, f"{cause}; {_BRACES}" if "invalid" in cause else cause) from None
        except (ValueError, RecursionError, MemoryError):
            raise self._error(0, 1, "this cannot be parsed") from None

    def _check(self, node: ast.expr, level: int) -> None:
        if level > MOST_LEVELS:
            raise self.mistake(node, f"this is nested more than {MOST_LEVELS} deep")
        for part in self._parts(node):
            self._check(part, level + 1)

    def _parts(self, node: ast.expr) -> Iterable[ast.expr]:
        """The operands of a node. Whatever is not listed here is refused."""
        match node:
            case ast.Name() | ast.Attribute() if _is_dotted(node) and (name := _NAME.fullmatch(self.text_of(node))):
                self.names[node] = Pattern(name[1] or name[0])
                return []
            case ast.Constant(str() | float()):
                return []
            case ast.Constant(int(number)) if abs(number) < 10**300:
                return []
            case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Not()):
                return [node.operand]
            case ast.BinOp() if isinstance(node.op, _ARITHMETIC):
                return self._numbers([node.left, node.right])
            case ast.BinOp() if advice := _ADVICE.get(type(node.op)):
                raise self.mistake(node, advice)
            case ast.BoolOp():
                return node.values
            case ast.IfExp():
                return [node.test, node.body, node.orelse]
            case ast.Compare(left, [ast.In() | ast.NotIn()], [right]):
                return [left, *(right.elts if isinstance(right, ast.Tuple | ast.List) else [right])]
            case ast.Compare() if not any(isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in node.ops):
                return [node.left, *node.comparators]
            case ast.Call(ast.Name()):
                return self._arguments(node)
            case ast.Subscript() | ast.Call(ast.Attribute()) if _is_dotted(next(ast.iter_child_nodes(node))):
                raise self.mistake(node, "a function takes a value from a curve, as last(loss) or at(loss, 100)")
            case ast.Tuple() if node is self.tree:
                raise self.mistake(node, f"this is a list; give each part its own {self.option}")
        raise self.mistake(node, f"an expression has no place for this; {_BRACES}")

    def _numbers(self, operands: list[ast.expr]) -> list[ast.expr]:
        for operand in operands:
            if isinstance(operand, ast.Constant) and isinstance(operand.value, str):
                raise self.mistake(operand, f"quotes make text, and a number is needed here; {_BRACES}")
        return operands

    def _arguments(self, call: ast.Call) -> list[ast.expr]:
        name = self.text_of(call.func)
        if name not in FUNCTIONS:
            hint = nearest_hint(name, FUNCTIONS)
            hint = hint if hint.startswith("nearest") else f"there are {listed(FUNCTIONS, len(FUNCTIONS))}"
            raise self.mistake(call.func, f"there is no function {name!r}; {hint}")
        function, keywords = FUNCTIONS[name], [keyword.arg for keyword in call.keywords]
        if len(call.args) != len(function.parameters) or len(keywords) > len({*keywords} & {*function.keywords}):
            raise self.mistake(call, f"write {function.usage(name)}")
        self.summarised.update(call.args[:1] if function.gives_number else ())
        return [*self._numbers(call.args), *(keyword.value for keyword in call.keywords)]

    def _bare_names(self, node: ast.AST) -> Iterator[ast.AST]:
        if node in self.names:
            yield node
        elif not (isinstance(node, ast.Call) and FUNCTIONS[self.text_of(node.func)].gives_number):
            for part in ast.iter_child_nodes(node):
                yield from self._bare_names(part)

    def require_names(self, matches: Matches, hint_for: Hint = nearest_hint) -> None:
        """After the last run, raise for the first name that no run has. Those from a file of options may be missing."""
        for node, pattern in () if self._is_optional else self.names.items():
            if (known := matches.names_if_unmatched(self.option, pattern.text)) is not None:
                hint = hint_for(pattern.text, known) + self._advice_on(node, known)
                raise self.mistake(node, f"no run has a curve or an hparam {pattern.text!r}; {hint}")

    def _advice_on(self, node: ast.expr, known: Collection[str]) -> str:
        """What an unknown name may have been meant as: the start of a name with signs, the run's name, or text."""
        start, end = self._span(node)
        word, head = self.text[start:end], self.text[start : end + 1]
        if len(head) > len(word) and any(name.startswith(head) for name in known):
            return f"; {_BRACES}"
        if word == "run":
            return "; --run selects by a run's name, and --hparams-from makes hparams of it"
        is_value = word.isidentifier() and self.text[:start].rstrip().endswith(("==", "!=", "goal="))
        return f'; text goes in quotes, as "{word}"' if is_value else ""

    def _span(self, node: ast.expr) -> tuple[int, int]:
        source = self._source.encode()  # the tree counts bytes
        return len(source[: node.col_offset].decode()), len(source[: node.end_col_offset].decode())

    def text_of(self, node: ast.expr) -> str:
        return self.text[slice(*self._span(node))]

    def mistake(self, node: ast.expr, cause: str) -> UsageError:
        return self._error(*self._span(node), cause)

    def _error(self, start: int, end: int, cause: str) -> UsageError:
        first, end = max(start - _SHOWN, 0), min(end, start + _SHOWN)
        marks = " " * text_width(self.text[first:start]) + "^" * max(text_width(self.text[start:end]), 1)
        return UsageError(f"{self._origin}: {cause}\n{self.text[first : end + _SHOWN]}\n{marks}")


def _is_dotted(node: ast.AST) -> bool:
    """`optim.lr` is one name, as nested settings have."""
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name)
