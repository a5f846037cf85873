"""The one formula wrapper: R's syntax, patsy's column names, and no Python evaluated."""

from amrstats.models.formula.design import Design
from amrstats.models.formula.expressions import Evaluator, columns_of, complete_rows
from amrstats.models.formula.syntax import Formula, Term, parse, quoted

__all__ = [
    "Design",
    "Evaluator",
    "Formula",
    "Term",
    "columns_of",
    "complete_rows",
    "parse",
    "quoted",
]
