"""Admissions, incidence, GLASS files and the report on a simulated hospital, for everything.py."""

from pathlib import Path

import numpy as np
import pandas as pd
from timing import Case, Prepared, command

import amrstats as amr

DRUGS = ["AMP", "FOX", "CRO", "CAZ", "MEM", "CIP", "GEN", "SXT"]
SPECIES = ["eco", "kpn", "sau", "pae", "aba", "efa", "spn"]


def hospital(cultures, rng):
    """Return an export in which one culture in ten grows, and a stay for each culture."""
    patient = rng.integers(1, cultures, cultures)
    admitted = np.datetime64("2024-01-01") + rng.integers(0, 360, cultures)
    nights = rng.integers(1, 15, cultures)
    stays = pd.DataFrame(
        {"patient": patient, "admitted": admitted, "discharged": admitted + nights}
    )
    stays["died"] = rng.random(cultures) < 0.05
    grew = rng.random(cultures) < 0.1
    export = pd.DataFrame({"patient": patient, "date": admitted + rng.integers(0, nights)})
    export["specimen"] = rng.choice(["Blood", "Urine", "Sputum"], cultures)
    export["organism"] = np.where(grew, rng.choice(SPECIES, cultures), "No growth")
    for drug in DRUGS:
        export[drug] = np.where(grew, rng.choice(["S", "S", "R"], cultures), "")
    return export, stays.drop_duplicates(["patient", "admitted"])


def as_read(cultures, rng):
    export, stays = hospital(cultures, rng)
    return amr.read_isolates(export, negatives=True), stays


def as_files(cultures, rng):
    for table, name in zip(hospital(cultures, rng), ("lab.csv", "stays.csv"), strict=True):
        table.to_csv(name, index=False)
    return Path("lab.csv")


def linked(work):
    return Prepared(lambda both: amr.link_admissions(*both), work)


def merged(both):
    rows = both[0].astype({"patient": int}).merge(both[1], on="patient")
    return rows[rows["date"].between(rows["admitted"], rows["discharged"])]


CASES = [
    Case(name, 50_000, "cultures", make, work, *peers)
    for name, make, work, *peers in [
        ("`link_admissions`", as_read, lambda both: amr.link_admissions(*both), {"pandas": merged}),
        ("`incidence`", as_read, lambda both: amr.incidence(both[0], by="specimen")),
        ("`mortality`", as_read, linked(amr.mortality)),
        (
            "`to_glass`, `GlassFiles`",
            as_read,
            linked(lambda rows: amr.to_glass(rows, country="KEN", year=2024).write("glass")),
        ),
        (
            "`laboratory_report`, `LaboratoryReport`",
            as_read,
            lambda both: amr.laboratory_report(*both).html(),
        ),
        ("`amrstats report`", as_files, command("report lab.csv --admissions stays.csv --out out")),
        ("`amrstats inspect`", as_files, command("inspect lab.csv")),
    ]
]
