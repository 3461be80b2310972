"""The one parser of typed terms and equations: recursive descent over a fixed list of functions."""

import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from sdm_engine.base.errors import InputError, listing
from sdm_engine.data.sample import Variable
from sdm_engine.predictors.expression import FUNCTIONS, NUMBER, VARIABLE, Expression

MOST_CHARACTERS = 10_000
MOST_DEPTH = 40
LABEL, FACTOR = "label", "factor"
EQUALITIES = ("==", "!=")

_NAME = r"[^\W\d][\w.]*"
_TOKEN = re.compile(
    rf"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)|(?P<name>{_NAME})"
    r"""|(?P<variable>"(?:[^"]|"")+"|`[^`]+`)|(?P<label>'(?:[^']|'')+')"""
    r"|(?P<symbol>[=!<>]=|\*\*|[-+*/:^(),<>])|(?P<other>\S)"
)
# What a journal's typesetting makes of the operators.
_TYPESET = {"\N{MINUS SIGN}": "-", "\N{EN DASH}": "-", "×": "*", "\N{MIDDLE DOT}": "*", "**": "^"}
_PRECEDENCE = ((*EQUALITIES, "<", "<=", ">", ">="), ("+", "-"), ("*", "/"), (":",))
_REMEDIES = {
    "~": "give only what follows the ~",
    "=": "give only the right-hand side, and compare with ==",
    **dict.fromkeys("\"'`", "close the quotation"),
}


@dataclass(frozen=True)
class Node:
    """An operation on `parts`, or a leaf with a `word`, from `source[start:end]`."""

    kind: str
    source: str
    start: int
    end: int
    parts: tuple["Node", ...] = ()
    word: str = ""
    depth: int = 0

    @property
    def text(self) -> str:
        return " ".join(self.source[self.start : self.end].split())

    def error(self, problem: str, remedy: str) -> InputError:
        before = self.source[max(self.start - 25, 0) : self.start]
        place = " ".join(f"{before}▶{self.source[self.start : self.start + 25]}".split())
        return InputError(f"{problem} at character {self.start + 1} ({place}); {remedy}.")

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()


def parse(text: str, start: int = 0) -> list[Node]:
    """The comma-separated expressions in `text`, from the character `start` on."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"The formula has {len(text):,} characters; shorten it to {MOST_CHARACTERS:,}."
        )
    parser = _Parser(text, start)
    nodes = parser.expressions()
    parser.expect("end", "put an operator such as + or * before it, and quote a name with spaces")
    return nodes


def parse_equation(text: str) -> Node:
    """One expression, after an optional left-hand side such as `p =`."""
    left = re.match(rf"\s*{_NAME}\s*=(?!=)", text)
    first, *rest = parse(text, left.end() if left else 0)
    if rest:
        raise rest[0].error("A second equation starts", "give one, with points in its decimals")
    return first


def quoted(name: str) -> str:
    """A variable's name as a formula must spell it."""
    return name if re.fullmatch(_NAME, name) else '"' + name.replace('"', '""') + '"'


def _tokens(text: str, start: int) -> Iterator[Node]:
    for match in _TOKEN.finditer(text, start):
        word, kind = match[0], str(match.lastgroup)
        if kind == "symbol" or word in _TYPESET:
            kind = _TYPESET.get(word, word)
        elif kind in (VARIABLE, LABEL):
            word = word[1:-1].replace(2 * word[0], word[0])
        token = Node(kind, text, match.start(), match.end(), word=word)
        if kind == "other":
            raise token.error(f"Cannot read {word!r}", _REMEDIES.get(word, "remove it"))
        if kind == NUMBER and not math.isfinite(float(word)):
            raise token.error("The number is too large", "check its exponent")
        yield token
    yield Node("end", text, len(text), len(text))


class _Parser:
    def __init__(self, text: str, start: int) -> None:
        self.tokens = list(_tokens(text, start))[::-1]
        self.depth = 0

    def take(self, *kinds: str) -> Node | None:
        return self.tokens.pop() if self.tokens[-1].kind in kinds else None

    def expect(self, kind: str, remedy: str) -> Node:
        if token := self.take(kind):
            return token
        raise self.unexpected("remove it" if self.tokens[-1].kind == ")" else remedy)

    def unexpected(self, remedy: str) -> InputError:
        token = self.tokens[-1]
        ended = token.kind == "end"
        problem = "The formula ends too soon" if ended else f"Did not expect {token.word[:40]!r}"
        return token.error(problem, remedy)

    def expressions(self) -> list[Node]:
        nodes = [self.binary()]
        while self.take(","):
            nodes.append(self.binary())
        return nodes

    def binary(self, level: int = 0) -> Node:
        if level == len(_PRECEDENCE):
            return self.signed()
        parts = [self.binary(level + 1)]
        while sign := self.take(*_PRECEDENCE[level]):
            right = self.binary(level + 1)
            if sign.kind in "+-":  # a sum stays flat, however long it is
                parts.append(
                    right if sign.kind == "+" else _combine("negative", sign, right, right)
                )
                continue
            parts = [_combine(sign.kind, parts[0], right, parts[0], right)]
            if not level and (again := self.take(*_PRECEDENCE[0])):
                raise again.error("Comparisons are chained", "write it like (1 < x) * (x < 5)")
        return parts[0] if len(parts) == 1 else _combine("+", parts[0], parts[-1], *parts)

    def signed(self) -> Node:
        """Parse signs and powers. Powers bind more tightly, and from the right: -x^2 is -(x^2)."""
        self.depth += 1
        _check_depth(self.depth, self.tokens[-1])
        if sign := self.take("+", "-"):
            node = self.signed()
            node = node if sign.kind == "+" else _combine("negative", sign, node, node)
        else:
            node = self.operand()
            if self.take("^"):
                exponent = self.signed()
                node = _combine("^", node, exponent, node, exponent)
        self.depth -= 1
        return node

    def operand(self) -> Node:
        if leaf := self.take(NUMBER, VARIABLE, LABEL):
            return leaf
        if name := self.take("name"):
            return self.call(name) if self.take("(") else replace(name, kind=VARIABLE)
        if opening := self.take("("):
            node = self.binary()
            closing = self.expect(")", "add the missing operator or closing bracket")
            return replace(node, start=opening.start, end=closing.end)
        raise self.unexpected("put a number, a variable or a bracket there")

    def call(self, name: Node) -> Node:
        known = {word.lower(): word for word in (*FUNCTIONS, FACTOR)}
        kind = known.get(name.word.lower())
        if kind is None:
            remedy = f"use one of {listing(known.values(), 30)}, or * to multiply"
            raise name.error(f"There is no function {name.word[:40]!r}", remedy)
        parts = self.expressions()
        closing = self.expect(")", "add the missing operator or closing bracket")
        count = 1 if kind == FACTOR else FUNCTIONS[kind][0]
        if len(parts) < count or (len(parts) > count and kind not in ("min", "max")):
            raise name.error(f"{kind} is given {len(parts)} value(s)", f"give it {count}")
        return _combine(kind, name, closing, *parts)


def _combine(kind: str, first: Node, last: Node, *parts: Node) -> Node:
    depth = 1 + max(part.depth for part in parts)
    _check_depth(depth, last)
    return Node(kind, first.source, first.start, last.end, parts, depth=depth)


def _check_depth(depth: int, node: Node) -> None:
    if depth > MOST_DEPTH:
        raise node.error(f"The formula is nested more than {MOST_DEPTH} deep", "simplify it")


class NamedVariable(NamedTuple):
    """The variable that a name means, and its position among the columns."""

    position: int
    variable: Variable


def compile_expression(root: Node, find: Callable[[Node], NamedVariable]) -> Expression:
    """Compile a node into postfix steps, with its names looked up by `find`."""

    def steps(node: Node, compared: Node | None = None) -> Iterator[tuple[str, float]]:
        if node.kind == NUMBER:
            yield NUMBER, float(node.word)
        elif node.kind == LABEL:
            is_variable = compared is not None and compared.kind == VARIABLE
            labels = find(compared).variable.labels if compared and is_variable else ()
            if node.word not in labels:
                remedy = "put a variable's name in double quotes, and give a class by its number"
                remedy = f"use one of {listing(labels)}" if labels else remedy
                raise node.error(f"There is no class {node.word[:40]!r}", remedy)
            yield NUMBER, float(labels.index(node.word))
        elif node.kind == VARIABLE:
            position, variable = find(node)
            if variable.categorical and (
                compared is None or (variable.labels and compared.kind != LABEL)
            ):
                example = f"'{variable.labels[0]}'" if variable.labels else "3"
                remedy = f"pick one of them, like ({quoted(variable.name)} == {example})"
                raise node.error(f"'{variable.name}' holds classes, not amounts,", remedy)
            yield VARIABLE, float(position)
        elif node.kind == FACTOR:
            raise node.error("factor() cannot be computed with", "pick a class, like (soil == 3)")
        else:
            kind = "*" if node.kind == ":" else node.kind
            folded = kind in ("+", "min", "max")
            for index, part in enumerate(node.parts):
                yield from steps(part, node.parts[1 - index] if kind in EQUALITIES else None)
                if index == len(node.parts) - 1 or (folded and index):
                    yield kind, 0.0

    return Expression(*zip(*steps(root), strict=True))
