"""Evaluate the expressions inside a formula, with known functions and the data's columns only.

Python's parser reads the text, but nothing is passed to `eval`: a formula from a saved file
can run no code, and no name is ever taken from the caller's variables.
"""

import ast
import keyword
import operator
import re
import warnings
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from amrstats.checks import check_columns, first_rows, listed, suggestion
from amrstats.errors import InputError
from amrstats.models.formula.coding import CONTRASTS
from amrstats.models.formula.transforms import (
    FUNCTIONS,
    LEARNERS,
    METHODS,
    Contrast,
    logical,
    numbers,
)
from amrstats.tables.labels import distinct, spelling

_ARITHMETIC = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
}
_LOGIC = {ast.BitAnd: np.logical_and, ast.BitOr: np.logical_or}
_COMPARISONS = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_CONSTANTS = {"TRUE": True, "FALSE": False}
_R_ONLY = {
    "%in%": 'I(ward.isin(["a", "b"])), or a/b to nest b in a',
    "%%": "%",
    "(!": "I(~flag)",
    "as.numeric": "I(1 * flag), or convert the column with pd.to_numeric",
}
_MAX_NODES = 2000
_HUGE = 1e30  # counts as infinite; such values are codes for missing, or mistakes


@lru_cache(maxsize=4096)
def _tree(code: str) -> ast.expr:
    if code.isidentifier() and not keyword.iskeyword(code):
        return ast.Name(code)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        hints = "".join(f" For {r}, write {ours}." for r, ours in _R_ONLY.items() if r in code)
        raise InputError(f"{code[:200]!r} in the formula cannot be read.{hints}") from None
    nodes = list(ast.walk(tree))
    if len(nodes) > _MAX_NODES:
        raise InputError(f"{code[:60]!r}... is too long for one term. Make it a column.")
    if any(isinstance(node, ast.BitXor) for node in nodes):
        raise InputError(f"In {code}, ^ is not a power. Write {code.replace('^', '**')}.")
    return tree


def arguments_of(call: str) -> list[str]:
    tree = _tree(call)
    if not isinstance(tree, ast.Call):
        return []
    return [ast.unparse(node) for node in (*tree.args, *(named.value for named in tree.keywords))]


def smooth_arguments(call: str) -> tuple[str, str | None, str | None]:
    """Return the texts of x, k and by in s(x, k=, by=)."""
    match _tree(call):
        case ast.Call(_, [x], named) if {option.arg for option in named} <= {"k", "by"}:
            options = {option.arg: ast.unparse(option.value) for option in named}
            return ast.unparse(x), options.get("k"), options.get("by")
    raise InputError(
        f"{call} cannot be fitted. A smooth takes one column, and perhaps k= and by=, as in "
        "s(year, k=6, by=antibiotic). For a random effect, write (1 | column)."
    )


def _column(node: ast.AST) -> Any:
    """Return the column that this node names, or None."""
    match node:
        case ast.Name(name) if name not in _CONSTANTS:
            return name
        case ast.Call(ast.Name("Q"), [ast.Constant(str() | int() as name)], []):
            return name
    return None


def _call(node: ast.Call) -> tuple[str, list[ast.expr]]:
    """Return the function's name, and its positional arguments; a method's object comes first."""
    match node.func:
        case ast.Attribute(ast.Name("np" | "numpy"), name) if f"np.{name}" in FUNCTIONS | LEARNERS:
            return f"np.{name}", node.args
        case ast.Attribute(target, name) if name in METHODS:
            return METHODS[name], [target, *node.args]
        case ast.Name(name) if name in FUNCTIONS or name in LEARNERS:
            match node.args:
                case [values, ast.Name(kind) as bare, *rest] if name == "C" and kind in CONTRASTS:
                    return name, [values, ast.Call(bare, [], []), *rest]
            return name, node.args
    name = ast.unparse(node.func)
    known = [name for name in FUNCTIONS | LEARNERS if "." not in name]
    raise InputError(
        f"{name}() is not a function that formulas know.{suggestion(name, known)} They run no "
        "other code, so that a saved fit is safe to load. Compute a column first, and use that."
    )


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.Call():
            return [*_call(node)[1], *(named.value for named in node.keywords)]
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC or type(op) in _LOGIC:
            return [left, right]
        case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
            return [left, right]
        case ast.UnaryOp(_, operand):
            return [operand]
        case ast.List(items) | ast.Tuple(items):
            return items
        case ast.Constant(str() | int() | float() | None) | ast.Name():
            return []
    raise InputError(
        f"{ast.unparse(node)} is not allowed in a formula. Use columns, arithmetic, and "
        "comparisons joined as (a > 1) & (b < 2); or compute a column first."
    )


def columns_of(*codes: str) -> list[Any]:
    """List the columns that these expressions use, and refuse what cannot be evaluated."""
    found: dict[Any, None] = {}
    pending = [_tree(code) for code in reversed(codes)]
    while pending:
        node = pending.pop()
        if (name := _column(node)) is not None:
            found[name] = None
        else:
            pending += reversed(_operands(node))
    return list(found)


def powers(code: str) -> dict[Any, float]:
    """Return {column: degree} for a polynomial in one column, and {code: 1} for the rest."""

    def degree(node: ast.AST) -> float:
        match node:
            case _ if _column(node) is not None:
                return 1
            case ast.Constant():
                return 0
            case ast.Call(ast.Name("I" | "center" | "scale" | "standardize"), [inner]):
                return degree(inner)
            case ast.BinOp(left, ast.Add() | ast.Sub(), right):
                return np.maximum(degree(left), degree(right))
            case ast.BinOp(left, ast.Mult(), right):
                return degree(left) + degree(right)
            case ast.BinOp(left, ast.Div(), ast.Constant()):
                return degree(left)
            case ast.BinOp(left, ast.Pow(), ast.Constant(int(exponent))):
                return degree(left) * exponent
        return np.nan

    names, power = columns_of(code), degree(_tree(code))
    return {names[0]: power} if len(names) == 1 and power >= 1 else {code: 1}


def require(columns: Collection[Any], names: Iterable[Any]) -> None:
    for name in names:
        if name not in columns:
            raise InputError(
                f"The formula uses {name!r}, which is not a column of the data."
                f"{suggestion(name, list(columns)[:2000])} The columns are {listed(columns, 20)}."
            )


def quoting_hint(text: str, columns: Iterable[object]) -> str:
    """Show how to write an awkward column name that stands unquoted in the text."""
    awkward = [
        name
        for name in columns
        if isinstance(name, str)
        and name.strip()
        and (keyword.iskeyword(name) or not name.isidentifier())
    ]
    for name in sorted(awkward, key=len, reverse=True):
        if name in text and re.search(rf"""(?<![\w"'`]){re.escape(name)}(?![\w"'`])""", text):
            return f' Write the column {name!r} as Q("{name}").'
    return ""


def complete_rows(data: pd.DataFrame, names: Collection[Any]) -> tuple[np.ndarray, dict[Any, int]]:
    """Mark rows with a value in each of these columns, and count each column's gaps."""
    check_columns(data, *names)
    complete, gaps = np.ones(len(data), bool), {}
    for name in names:
        values = data[name]
        missing = np.asarray(pd.isna(values.array))
        if values.dtype.kind in "OU":
            blanks = [v for v in values.unique() if isinstance(v, str) and not v.strip()]
            missing = missing | values.isin(blanks).to_numpy() if blanks else missing
        if missing.any():
            gaps[name] = int(missing.sum())
            complete &= ~missing
    return complete, gaps


class Evaluator:
    """Evaluates expressions on the chosen rows, in which nothing that they use is missing.

    `state` holds what transforms such as scale() learnt from the rows that were fitted.
    """

    def __init__(
        self, data: pd.DataFrame, rows: np.ndarray, state: dict[str, Any], *, learn: bool = False
    ) -> None:
        self.data, self.state, self.learn = data, state, learn
        self.rows = None if rows.all() else rows
        self.index = data.index if self.rows is None else data.index[rows]

    def column(self, name: Any) -> pd.Series:
        return self.data[name] if self.rows is None else self.data[name][self.rows]

    def __call__(self, code: str) -> Any:
        try:
            with np.errstate(all="ignore"):
                return self._value(_tree(code))
        except InputError:
            raise
        except (TypeError, ValueError, LookupError, ArithmeticError, RecursionError) as error:
            reason = re.sub(r"^\S+\(\) ", "the function ", str(error))  # not its private name
            raise InputError(f"{code} cannot be computed: {reason}.") from None

    def series(self, code: str) -> pd.Series:
        """Evaluate to one value per row, named for messages."""
        value = self(code)
        if isinstance(value, pd.Series):
            return value
        if not isinstance(value, np.ndarray) or value.shape != (len(self.index),):
            raise InputError(f"{code} must give one value for each row.")
        return pd.Series(value, self.index, name=code)

    def finite(self, code: str, value: Any) -> np.ndarray:
        """Return the value of `code` as a matrix of finite numbers, with a row per row."""
        if not isinstance(value, pd.Series | np.ndarray) or value.shape[:1] != (len(self.index),):
            raise InputError(f"{code} must give one value for each row.")
        matrix = numbers(value).reshape(len(self.index), -1)
        if not (matrix.min(initial=0) > -_HUGE and matrix.max(initial=0) < _HUGE):
            shown = pd.Series(matrix.sum(axis=1), self.index)[~(abs(matrix) < _HUGE).all(axis=1)]
            raise InputError(
                f"{code} is not a finite number in {first_rows(shown)}. Correct or leave out "
                "these rows, or use another transform."
            )
        return matrix

    def _value(self, node: ast.expr) -> Any:
        if (name := _column(node)) is not None:
            return self.column(name)
        values = [self._value(operand) for operand in _operands(node)]
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return _CONSTANTS[name]
            case ast.Call():
                return self._apply(node, values)
            case ast.BinOp(op=op) if type(op) in _LOGIC:
                return _LOGIC[type(op)](*map(logical, values))
            case ast.BinOp(op=op):
                return _ARITHMETIC[type(op)](*map(numbers, values))
            case ast.UnaryOp(ast.Not() | ast.Invert()):
                return ~logical(values[0])
            case ast.UnaryOp(op):
                return numbers(values[0]) * (-1 if isinstance(op, ast.USub) else 1)
            case ast.Compare(ops=[op]):
                return _compare(_COMPARISONS[type(op)], *values)
        return values

    def _apply(self, node: ast.Call, values: list[Any]) -> Any:
        name, count = _call(node)[0], len(values) - len(node.keywords)
        options = {str(k.arg): v for k, v in zip(node.keywords, values[count:], strict=True)}
        if name in FUNCTIONS:
            return FUNCTIONS[name](*values[:count], **options)
        learn, use = LEARNERS[name]
        x, key = numbers(values[0]), ast.unparse(node)
        if x.ndim != 1 or any(isinstance(value, Contrast) for value in values):
            raise InputError(f"{key} takes one column of numbers.")
        if self.learn and key not in self.state:
            self.finite(ast.unparse(_operands(node)[0]), x)
            self.state[key] = learn(x, *values[1:count], **options)
        return use(x, self.state[key])


def _compare(compare: Any, left: Any, right: Any) -> np.ndarray:
    def is_text(value: Any) -> bool:
        if isinstance(value, pd.Series | np.ndarray):
            return pd.api.types.infer_dtype(np.asarray(value[:1], object)) == "string"
        return isinstance(value, str)

    if not (is_text(left) and is_text(right)):
        left, right = numbers(left), numbers(right)
        if np.isnan(left).any() or np.isnan(right).any():
            raise ValueError("in some rows it compares what is no number, such as 0/0 or log(-1)")
        return compare(left, right)
    if compare in (operator.eq, operator.ne):
        left, right = _spellings(left), _spellings(right)
    return np.asarray(compare(left, right), bool)


def _spellings(text: Any) -> str | np.ndarray:
    if isinstance(text, str):
        return spelling(text)
    codes, labels = distinct(pd.Series(text))
    return np.array([spelling(label) for label in labels], object)[codes]
