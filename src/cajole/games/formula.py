"""Formulas: arithmetic that users type. A formula is parsed and checked as data, and never run as code."""

import ast
import operator
import os
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from cajole.errors import InputError, choose, unknown

MOST_CHARACTERS = 100_000
MOST_NESTING = 100

_parsing = threading.Lock()
"""Python 3.11 keeps one count of the parser's depth for all threads, and raises SystemError if two parse at once."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_parsing.acquire, after_in_parent=_parsing.release, after_in_child=_parsing.release)

FUNCTIONS: dict[str, np.ufunc] = {
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "abs": np.absolute,
    "min": np.minimum,
    "max": np.maximum,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
}
_OPERATORS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.true_divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
}
_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_KEYWORDS = ("and", "or", "not")
_TOKEN = re.compile(
    r"(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<word>[^\W\d]\w*)"
    r"|(?P<sign>\*\*|[<>=!]=|[-+*/^<>(),])"
    r"|(?P<stray>\S)"
)
_SYNTAX = f"A formula has numbers, names, + - * / ** ^, comparisons, and, or, not, and {', '.join(FUNCTIONS)}."


def is_name(text: str) -> bool:
    """Whether a formula can refer to `text`."""
    token = _TOKEN.fullmatch(text)
    return token is not None and token.lastgroup == "word" and text not in _KEYWORDS


def as_names(texts: Sequence[str], taken: Iterable[str] = ()) -> list[str]:
    """For each of `texts`, a name that a formula can use: itself if it is one, or else with _ for what is not allowed.

    Those that are changed get further underscores until they differ from all others, and from the names `taken`.
    """
    used, names = {*texts, *taken}, []
    for text in texts:
        name = text
        if not is_name(text):
            name = re.sub(r"\W|^(?=\d)", "_", text)
            while name in used or not is_name(name):
                name += "_"
            used.add(name)
        names.append(name)
    return names


@dataclass(frozen=True)
class Formula:
    """A formula such as `"q1 * (demand - q1 - q2)"`. A comparison counts as 1 where it holds and 0 where not."""

    text: str
    tree: ast.expr = field(init=False, repr=False, compare=False)
    """Only numbers (as floats), names, and the operators and calls listed above occur in it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "tree", _parse(self.text))

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return Formula, (self.text,)

    @property
    def names(self) -> set[str]:
        """The variables that the formula reads."""
        nodes = list(ast.walk(self.tree))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        return {node.id for node in nodes if isinstance(node, ast.Name) and node not in called}

    def evaluate(self, values: Mapping[str, Any], resolution: float = 0.0) -> Any:
        """The value for numbers, arrays or symbols. Comparisons treat values within `resolution` as equal."""
        return evaluate(self.tree, values, resolution)


def split_numbers(text: str) -> tuple[tuple[str, ...], list[float]]:
    """The stretches of a formula's text around its numbers, and those numbers.

    Exponents stay in the text. A negative number that stands alone in brackets takes its sign with it.
    """
    stretches, numbers, start, previous = [], [], 0, ""
    for token in _TOKEN.finditer(text):
        if token.lastgroup == "number" and previous not in ("**", "^"):
            is_negative = text.endswith("(-", 0, token.start()) and text.startswith(")", token.end())
            first = token.start() - 1 if is_negative else token.start()
            stretches.append(text[start:first])
            numbers.append(float(text[first : token.end()]))
            start = token.end()
        previous = token.group()
    return (*stretches, text[start:]), numbers


def evaluate(tree: ast.expr, values: Mapping[str, Any], resolution: float = 0.0) -> Any:
    """The value of a formula's tree, or of a part of it. NaN or infinity where it is undefined."""
    # A long sum is a deep tree, so it is walked with a list and not by recursion.
    nodes = [tree]
    for node in nodes:  # The list grows as it is read.
        nodes.extend(_operands(node))
    results: dict[ast.expr, Any] = {}
    with np.errstate(all="ignore"):
        for node in reversed(nodes):
            results[node] = _apply(node, [results.pop(operand) for operand in _operands(node)], values, resolution)
    return results[tree]


def _operands(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.Call):
        return node.args
    return [child for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]


def _apply(node: Any, operands: list[Any], values: Mapping[str, Any], resolution: float) -> Any:
    match node:
        case ast.Constant():
            return node.value
        case ast.Name():
            return 1.0 * choose("name", node.id, values)
        case ast.Compare():
            tests = zip(node.ops, pairwise(operands), strict=True)
            held = [_compare(_COMPARISONS[type(test)], left, right, resolution) for test, (left, right) in tests]
            return 1.0 * reduce(np.logical_and, held)
        case ast.Call(func=ast.Name(id=name)):
            function = FUNCTIONS[name]
        case _:
            function = _OPERATORS[type(node.op)]
    result = function(*operands) if function.nin == 1 else reduce(function, operands)
    return 1.0 * result if function.__name__.startswith("logical") else result


def _compare(test: Callable[[Any, Any], Any], left: Any, right: Any, resolution: float) -> Any:
    if not resolution:
        return test(left, right)
    gap = left - right
    return test(np.where(np.abs(gap) <= resolution, 0.0, gap), 0.0)


def _parse(text: str) -> ast.expr:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the formula has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}.")
    shown = repr(text if len(text) <= 60 else text[:57] + "...")
    source, words = _python_source(text, shown)
    try:
        with _parsing:
            tree = ast.parse(source, mode="eval").body
    except SyntaxError as error:
        cause = error.msg.split(".")[0]
        raise InputError(f"cannot read the formula {shown}: {cause}. Write each product with *.") from None
    except (RecursionError, MemoryError):
        raise InputError(f"the formula {shown} chains too many operations. Group its terms in brackets.") from None
    for node in ast.walk(tree):
        _check(node, words, shown)
    return tree


def _python_source(text: str, shown: str) -> tuple[str, list[str]]:
    """The formula as Python's parser takes it. Names are numbered, so that `lambda` can be one."""
    pieces: list[str] = []
    words: list[str] = []
    depth = 0
    for token in _TOKEN.finditer(text):
        piece = token.group()
        depth += (piece == "(") - (piece == ")")
        if depth > MOST_NESTING:
            raise InputError(f"the formula {shown} nests brackets more than {MOST_NESTING} deep.")
        if token.lastgroup == "stray":
            raise InputError(f"the formula {shown} has {piece!r} at character {token.start() + 1}. {_SYNTAX}")
        if token.lastgroup == "number":
            if float(piece) == np.inf:
                raise InputError(f"the number {piece[:20]} in the formula {shown} is too large.")
            piece = repr(float(piece))
        elif token.lastgroup == "word" and piece not in _KEYWORDS:
            words.append(piece)
            piece = f"word{len(words) - 1}"
        pieces.append("**" if piece == "^" else piece)
    if not pieces:
        raise InputError("the formula is empty.")
    return " ".join(pieces), words


def _check(node: ast.AST, words: list[str], shown: str) -> None:
    """Refuse what formulas do not have, and give names their own spelling back."""
    match node:
        case ast.Name():
            node.id = words[int(node.id.removeprefix("word"))]
        case ast.Call(func=ast.Name(id=numbered), args=arguments, keywords=[]):
            name = words[int(numbered.removeprefix("word"))]
            if name not in FUNCTIONS:
                raise InputError(f"in {shown}, {unknown('function', name, FUNCTIONS)} Write each product with *.")
            if FUNCTIONS[name].nin == 1 and len(arguments) != 1:
                raise InputError(f"in {shown}, {name} takes one argument, got {len(arguments)}.")
            if FUNCTIONS[name].nin == 2 and len(arguments) < 2:
                raise InputError(f"in {shown}, {name} takes two or more arguments, got {len(arguments)}.")
        case ast.Call():
            raise InputError(f"cannot read the formula {shown}: a bracket follows a value. Write each product with *.")
        case ast.Tuple():
            raise InputError(f"cannot read the formula {shown}: a stray comma or (). Write decimals with a point.")
        case ast.Starred():
            raise InputError(f"cannot read the formula {shown}: * has nothing on its left.")
