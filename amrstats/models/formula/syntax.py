"""R's formula algebra: from text to terms."""

import keyword
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

from amrstats.errors import InputError
from amrstats.models.formula.coding import spelled
from amrstats.models.formula.expressions import (
    arguments_of,
    columns_of,
    quoting_hint,
    require,
    smooth_arguments,
)
from amrstats.tables.notes import SIMULATED

MAX_CHARACTERS = 1_000_000
MAX_TERMS = 50_000
MAX_ORDER = 8
MAX_DEPTH = 50
MAX_RANDOM = 12

# The factors that multiply; the intercept has none.
Term = tuple[str, ...]

_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_TOKENS = re.compile(_STRING + r"|\*\*|\|\||[-+*/:^~|()\[\]]")
_R_SPELLINGS = re.compile(_STRING + r"|`([^`]*)`|\s+|(\bas\.(?=factor\()|\bsplines::)")
_SMOOTH = re.compile(_STRING + r"|((?<![\w.])s\s*\()")
_QUOTED = re.compile(rf"Q\({_STRING}\)")


@dataclass(frozen=True)
class Bar:
    """A random term, (terms | by); or the curved part of a smooth."""

    terms: tuple[Term, ...]
    by: tuple[Any, ...]  # the columns whose combinations are its groups
    covariance: str = "full"  # "diagonal" for ||, and "scalar" for a smooth
    line: Term = ()  # a smooth's fixed term: any factor, then s(x)

    def __str__(self) -> str:
        if self.line:
            return self.line[-1][:-1] + "".join(f", by={by}" for by in self.line[:-1]) + ")"
        slopes = " + ".join([str(int(() in self.terms)), *(":".join(t) for t in self.terms if t)])
        bar = "|" if self.covariance == "full" else "||"
        return f"({slopes} {bar} {':'.join(map(quoted, self.by))})"


@dataclass(frozen=True)
class Formula:
    """A parsed formula. Each factor, offset and response is an expression for `Evaluator`."""

    response: tuple[str, ...]  # none, one, or the two of cbind()
    terms: tuple[Term, ...]
    random: tuple[Bar, ...] = ()
    offsets: tuple[str, ...] = ()

    def __str__(self) -> str:
        left = ", ".join(self.response)
        lines = {frozenset(bar.line) for bar in self.random}
        right = [":".join(term) for term in self.terms if term and frozenset(term) not in lines]
        right += [str(bar) for bar in self.random if bar.line]
        right = right or ["1"] * (() in self.terms)
        right = [*["0"] * (() not in self.terms), *right, *(f"offset({o})" for o in self.offsets)]
        right += [str(bar) for bar in self.random if not bar.line]
        return f"{f'cbind({left})' if self.response[1:] else left} ~ {' + '.join(right)}".strip()


def quoted(column: object) -> str:
    """Write a column's name as a formula needs it."""
    if isinstance(column, str) and column.isidentifier() and not keyword.iskeyword(column):
        return column
    plain = isinstance(column, str) and not set(column) & set('"\\') and column.isprintable()
    return f'Q("{column}")' if plain else f"Q({column!r})"


def parse(text: object, columns: Collection[object], reserved: Collection[object] = ()) -> Formula:
    """Parse a formula on these columns. A `.` means all that have no other role.

    >>> str(parse("y ~ (a + b)^2 + . - c", ["y", "a", "b", "c", "d e"]))
    'y ~ a + b + a:b + Q("d e")'
    """
    if not isinstance(text, str):
        raise InputError('Give the formula as text, such as "resistant ~ year + antibiotic".')
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The formula is over {MAX_CHARACTERS:,} characters long. Use a `.`.")
    try:
        return _Parser(columns, reserved).formula(_R_SPELLINGS.sub(_plain, text))
    except RecursionError:
        raise InputError("An expression in the formula is nested too deeply.") from None
    except InputError as error:
        raise InputError(f"{error}{quoting_hint(text, columns)}") from None


def _plain(match: re.Match[str]) -> str:
    if match[1] is not None:
        return quoted(match[1])
    return "" if match[2] else " " if match[0].isspace() else match[0]


def _split(text: str, *operators: str) -> list[tuple[str, str]]:
    """Cut at operators outside brackets and quotes, pairing each part with the one before it."""
    parts, depth, start, before = [], 0, 0, ""
    for token in _TOKENS.finditer(text):
        depth += (token[0] in ("(", "[")) - (token[0] in (")", "]"))
        if depth < 0:
            break
        if depth > MAX_DEPTH:
            raise InputError("The formula's brackets are nested too deeply. Simplify it.")
        if depth == 0 and token[0] in operators:
            parts.append((before, text[start : token.start()].strip()))
            start, before = token.end(), token[0]
    if depth:
        raise InputError(f"The brackets in {text.strip()[:200]!r} do not match.")
    return [*parts, (before, text[start:].strip())]


def _inside(text: str, opening: str = "") -> str | None:
    """Return x if the whole text is opening(x)."""
    match = re.fullmatch(rf"{opening}\s*\((.*)\)", text)
    if match is None:
        return None
    depth = 0
    for token in _TOKENS.finditer(match[1]):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0:
            return None
    return match[1]


def _distinct(terms: Iterable[Term]) -> list[Term]:
    seen: dict[frozenset[str], Term] = {}
    for term in terms:
        seen.setdefault(frozenset(term), term)
    if len(seen) > MAX_TERMS:
        raise InputError(f"The formula has over {MAX_TERMS:,} terms, the limit.")
    return list(seen.values())


def _interact(left: list[Term], right: list[Term]) -> list[Term]:
    if len(left) * len(right) > 4 * MAX_TERMS:
        raise InputError(f"The formula has over {MAX_TERMS:,} terms, the limit.")
    terms = _distinct(tuple(dict.fromkeys(a + b)) for a, b in product(left, right))
    if any(len(term) > MAX_ORDER for term in terms):
        raise InputError(f"An interaction may have at most {MAX_ORDER} factors.")
    return terms


class _Parser:
    def __init__(self, columns: Collection[object], reserved: Collection[object]) -> None:
        self.columns = dict.fromkeys(columns)
        self.reserved = {*reserved, SIMULATED}
        # A column keeps its first spelling, so that `. - Q('a b')` removes it.
        self.spellings: dict[object, str] = {}

    def formula(self, text: str) -> Formula:
        sides = [side for _, side in _split(text, "~")]
        if len(sides) != 2 or not sides[1]:
            raise InputError(
                f"The formula {text[:200]!r} needs one ~ with terms after it, "
                'as in "resistant ~ year".'
            )
        response = self.response(sides[0])
        bars: list[Bar] = []
        offsets, rest, intercept = [], [], True
        for sign, part in self.signed(sides[1]):
            inner = _inside(part)
            if part in ("0", "1"):
                intercept = (part == "1") == (sign != "-")
            elif sign != "-" and (offset := _inside(part, "offset")) is not None:
                offsets.append(self.factor(offset))
            elif sign != "-" and inner is not None and len(_split(inner, "|", "||")) > 1:
                bars += self.bars(inner)
            elif sign != "-" and _inside(part, "s") is not None:
                bars.append(self.smooth(part))
            else:
                rest.append((sign, part))
            if len(bars) > MAX_RANDOM:
                raise InputError(
                    f"A formula may have at most {MAX_RANDOM} random terms and smooths."
                )
        # Smooths stand last.
        random = sorted(dict.fromkeys(bars), key=lambda bar: bool(bar.line))
        lines = [term for bar in random for term in (bar.line[:-1], bar.line) if term]
        self.reserved |= {name for bar in random for name in (*bar.by, *columns_of(*bar.line))}
        self.reserved |= {*columns_of(*response, *offsets)}
        terms = _distinct([*self.add(rest), *lines])
        slopes = [term for bar in random for term in bar.terms]
        if len(response) == 1 and any(response[0] in term for term in (*terms, *slopes)):
            raise InputError(f"The response {response[0]} is among the predictors. Remove it.")
        return Formula(response, (*[()] * intercept, *terms), tuple(random), tuple(offsets))

    def response(self, text: str) -> tuple[str, ...]:
        if not text:
            return ()
        inner = _inside(text, "cbind")
        if inner is None:
            return (self.factor(text),)
        pair = arguments_of(f"cbind({inner})")
        if len(pair) != 2:
            raise InputError("cbind() takes two counts: cbind(resistant, tested - resistant).")
        return tuple(self.factor(part) for part in pair)

    def bars(self, text: str) -> list[Bar]:
        """(x | a/b) is (x | a) + (x | a:b). As in a formula, an intercept is implied."""
        (_, left), (bar, right), *more = _split(text, "|", "||")
        parts = self.signed(left)
        constants = [(part == "1") == (sign != "-") for sign, part in parts if part in ("0", "1")]
        slopes = self.add([(sign, part) for sign, part in parts if part not in ("0", "1")])
        terms = (*[()] * [True, *constants][-1], *slopes)
        groups = [[_grouping(code) for code in term] for term in self.add(self.signed(right))]
        if more or not terms or not groups or any(None in by for by in groups):
            raise InputError(
                f"({text}) cannot be fitted. Write its effects, one bar, and the columns of its "
                "groups, as in (1 + year | country) or (1 | country/hospital)."
            )
        return [Bar(terms, tuple(by), "full" if bar == "|" else "diagonal") for by in groups]

    def smooth(self, text: str) -> Bar:
        x, k, by = smooth_arguments(text)
        arguments = self.factor(x) + ("" if k is None else f", k={k}")
        factor = () if by is None else (self.factor(by),)
        groups = tuple(map(_grouping, factor))
        if None in groups or not columns_of(x):
            raise InputError(f"In {text}, name columns, as in s(year, by=antibiotic).")
        line = (*factor, f"s({arguments})")
        return Bar(((f"s_curves({arguments})",),), groups, "scalar", line)

    def signed(self, text: str) -> list[tuple[str, str]]:
        parts = _split(text, "+", "-")
        # A sign may open the formula or follow a plus, as in "-1 + x" and "x + -1".
        return [
            part
            for part, after in zip(parts, [*parts[1:], ("", "")], strict=True)
            if part[1] or (part[0], after[0]) not in (("", "+"), ("", "-"), ("+", "-"))
        ]

    def add(self, parts: list[tuple[str, str]]) -> list[Term]:
        terms: dict[frozenset[str], Term] = {}
        for sign, part in parts:
            for term in self.multiply(part):
                if sign == "-":
                    terms.pop(frozenset(term), None)
                else:
                    terms.setdefault(frozenset(term), term)
            if len(terms) > MAX_TERMS:
                break
        return _distinct(terms.values())

    def multiply(self, text: str) -> list[Term]:
        if text.isidentifier():
            return [(self.factor(text),)]
        (_, first), *others = _split(text, "*", "/")
        terms = self.interaction(first)
        for operator, part in others:
            right = self.interaction(part)
            if operator == "*":
                terms = _distinct([*terms, *right, *_interact(terms, right)])
            else:
                outer = tuple(dict.fromkeys(factor for term in terms for factor in term))
                terms = _distinct([*terms, *_interact([outer], right)])
        return terms

    def interaction(self, text: str) -> list[Term]:
        first, *others = (self.power(part) for _, part in _split(text, ":"))
        for terms in others:
            first = _interact(first, terms)
        return first

    def power(self, text: str) -> list[Term]:
        (_, base), *exponents = _split(text, "**", "^")
        if not exponents:
            return self.atom(base)
        exponent = exponents[0][1]
        # R reads year^2 as year, and (year - 2015)^2 as an error: neither is what was meant.
        shifted = base.startswith("(") and re.search(r"[-+*/(]\s*\d[\d.]*\s*[-+*/)]", base)
        terms = [] if shifted else self.atom(base)
        if len(terms) < 2 or exponents[1:] or not re.fullmatch("[1-9]", exponent):
            raise InputError(
                f"In a formula, {text} is not a power: ** and ^ cross terms. "
                f"Write I({base}**{exponent})."
            )
        crossed = terms
        for _ in range(int(exponent) - 1):
            crossed = _distinct([*crossed, *_interact(terms, crossed)])
        return crossed

    def atom(self, text: str) -> list[Term]:
        if text == ".":
            names = (name for name in self.columns if name not in self.reserved)
            return [(self.spellings.setdefault(name, quoted(name)),) for name in names]
        if not text:
            raise InputError("The formula has an operator with nothing beside it.")
        if len(_split(text, "|", "||")) > 1:
            raise InputError("Add a random term in brackets of its own: + (1 | country).")
        if (inner := _inside(text)) is not None:
            return self.add(self.signed(inner))
        factor = self.factor(text)
        if not columns_of(factor):
            raise InputError(
                f"{text} is not a term. Put arithmetic inside I(), as in I(year - 2015)."
            )
        return [(factor,)]

    def factor(self, text: str) -> str:
        if any(match[1] for match in _SMOOTH.finditer(text)):
            raise InputError(
                f"{text} cannot stand there: a smooth is added on its own. For a curve in each "
                "level of a factor, write s(year, by=antibiotic)."
            )
        names = columns_of(text.strip())
        require(self.columns, names)
        if names and _is_column(text):
            return self.spellings.setdefault(names[0], text)
        return spelled(text.strip())


def _grouping(code: str) -> Any:
    """Return the column of `x` or `factor(x)`, or None for any other expression."""
    inner = (_inside(code, "(?:factor|C)") or code).strip()
    return next(iter(columns_of(inner)), None) if _is_column(inner) else None


def _is_column(text: str) -> bool:
    return text.isidentifier() or _QUOTED.fullmatch(text) is not None
