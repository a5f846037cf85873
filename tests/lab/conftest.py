import pandas as pd
import pytest


@pytest.fixture
def panel():
    """Make `n` isolates of an organism, each from another patient: `CIP="S"` or `CIP="SR" * 20`."""
    made = [0]

    def make(organism, n, about=None, **calls):
        names = [f"P{made[0] + i}" for i in range(n)]
        made[0] += n
        each = pd.DataFrame({"isolate": names, "patient": names, "organism": organism})
        each = each.assign(**about or {})
        if not calls:
            return each.assign(antibiotic=None, sir=None)
        parts = [
            each.assign(antibiotic=drug, sir=own if own in ("NI", "NS") else list(own * n)[:n])
            for drug, own in calls.items()
        ]
        return pd.concat(parts, ignore_index=True).query("sir != '.'")

    return make
