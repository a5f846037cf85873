"""WHONET's codes. A few mean something else elsewhere: its TET is tetroxoprim, not tetracycline."""

import unicodedata
from functools import cache

from amrstats.reference.vocabulary import packaged_rows


@cache
def _meanings() -> dict[tuple[str, str], str]:
    rows = packaged_rows("whonet_codes.csv")
    return {(row["kind"], code): row["name"] for row in rows for code in row["codes"].split()}


def _meaning(kind: str, code: str) -> str | None:
    return _meanings().get((kind, unicodedata.normalize("NFKC", code).strip().lower()))


def whonet_antibiotic(code: str) -> str | None:
    """Return the drug that WHONET means by a code, or None if the table does not have it.

    >>> whonet_antibiotic("PNV"), whonet_antibiotic("TET")
    ('Phenoxymethylpenicillin', 'Tetroxoprim')
    """
    return _meaning("antibiotic", code)


def whonet_organism(code: str) -> str | None:
    """Return the organism that WHONET means by a code, in words that `organism_name` reads.

    >>> whonet_organism("hib"), whonet_organism("xsg")
    ('Haemophilus influenzae', 'No growth')
    """
    return _meaning("organism", code)
