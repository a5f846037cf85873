"""Expected (intrinsic) resistance, after EUCAST's expected resistant phenotypes and CLSI's."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from amrstats.reference.antibiotics import antibiotic_name, drug_and_use
from amrstats.reference.rules import Scope, drugs_of
from amrstats.reference.vocabulary import packaged_rows


@lru_cache(maxsize=4096)
def expected_resistance(organism: str) -> frozenset[str]:
    """Return the drugs that an organism resists by nature; none if it is unknown.

    >>> "Ampicillin" in expected_resistance("Klebsiella pneumoniae")
    True
    """
    rows = packaged_rows("expected_resistance.csv")
    cells = (row["antibiotics"] for row in rows if Scope.of(row["organism"]).holds(organism))
    return frozenset().union(*map(drugs_of, cells))


def is_expected_resistant(organism: str, antibiotic: str) -> bool:
    """Tell whether an organism resists a drug by nature. Both may be names or codes."""
    return antibiotic_name(drug_and_use(antibiotic)[0]) in expected_resistance(organism)


def expected_matrix(organisms: Iterable[str | None], drugs: Sequence[str | None]) -> np.ndarray:
    """Return organisms by drugs: True where resistance is expected, and never for None."""
    resisted = [expected_resistance(name) if name else () for name in organisms]
    general = [drug and drug_and_use(drug)[0] for drug in drugs]
    marks = [drug in own for own in resisted for drug in general]
    return np.array(marks, bool).reshape(len(resisted), len(drugs))
