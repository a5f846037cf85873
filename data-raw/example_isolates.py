"""Simulate amrstats/data/example_isolates.parquet. No patient or result in it is real.

    python data-raw/example_isolates.py

Each patient carries a hidden tendency to resistance, which rises with age, in intensive care,
over the years and in some countries. It switches on mechanisms, which raise the MICs of several
drugs at once. Calls come from those MICs by EUCAST 2025. Patients with resistant strains are
cultured again more often, so counting every isolate overstates resistance.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import amrstats as amr
from amrstats.reference.expected import is_expected_resistant

TARGET = Path(__file__).parents[1] / "amrstats/data/example_isolates.parquet"
PATIENTS, SEED = 3600, 1
COUNTRIES = {
    **{"Netherlands": -0.8, "Germany": -0.4, "Spain": 0.0, "Poland": 0.2},
    **{"Brazil": 0.3, "Thailand": 0.4, "Kenya": 0.5, "India": 0.9},
}
WARDS = {
    "Outpatient": (0.3, -0.6),
    "Medical": (0.35, 0),
    "Surgical": (0.2, 0.2),
    "ICU": (0.15, 0.9),
}
SPECIMENS = ["Urine", "Blood", "Respiratory", "Wound"]
# An organism's share, its specimens, and for each drug the wild type's usual MIC.
ENTERIC = {"AMP": 2, "AMC": 2, "TZP": 2, "CRO": 0.06, "CAZ": 0.125, "MEM": 0.016, "CIP": 0.016}
ENTERIC |= {"GEN": 0.5, "AMK": 2, "SXT": 0.125}
STAPH = {"OXA": 0.25, "GEN": 0.25, "VAN": 1, "ERY": 0.25, "CLI": 0.06, "LNZ": 1, "SXT": 0.125}
PSEUDOMONAS = {"TZP": 4, "CAZ": 2, "MEM": 0.5, "CIP": 0.125, "AMK": 4, "TOB": 0.5}
ENTEROCOCCUS = {"AMP": 1, "VAN": 1, "LNZ": 1}
ORGANISMS = {
    "Escherichia coli": (0.38, [70, 20, 3, 7], ENTERIC | {"NIT": 16}),
    "Klebsiella pneumoniae": (0.15, [45, 25, 20, 10], ENTERIC),
    "Proteus mirabilis": (0.04, [70, 10, 2, 18], ENTERIC),
    "Enterobacter cloacae": (0.04, [30, 25, 25, 20], ENTERIC),
    "Pseudomonas aeruginosa": (0.08, [20, 15, 45, 20], PSEUDOMONAS),
    "Acinetobacter baumannii": (
        0.03,
        [10, 25, 50, 15],
        {"MEM": 0.5, "CIP": 0.25, "GEN": 1, "AMK": 2},
    ),
    "Staphylococcus aureus": (0.17, [3, 30, 17, 50], STAPH),
    "Enterococcus faecalis": (0.05, [60, 25, 0, 15], ENTEROCOCCUS),
    "Enterococcus faecium": (0.03, [40, 45, 0, 15], ENTEROCOCCUS),
    "Streptococcus pneumoniae": (
        0.03,
        [0, 35, 65, 0],
        {"PEN": 0.016, "CRO": 0.016, "ERY": 0.06, "VAN": 0.25},
    ),
}
# A mechanism's usual frequency, and the MICs that it brings.
ENTERIC_MECHANISMS = [
    (0.35, {"AMP": 128, "AMC": 8}),
    (0.13, {"AMP": 128, "AMC": 16, "TZP": 8, "CRO": 64, "CAZ": 16}),
    (0.2, {"CIP": 4}),
    (0.1, {"GEN": 32}),
    (0.02, {"GEN": 32, "AMK": 64}),
    (0.25, {"SXT": 16}),
    (0.02, {"NIT": 256}),
]
CARBAPENEMASE = {"AMP": 128, "AMC": 64, "TZP": 128, "CRO": 64, "CAZ": 64, "MEM": 32}
MECHANISMS = {
    "Escherichia coli": [*ENTERIC_MECHANISMS, (0.005, CARBAPENEMASE)],
    "Klebsiella pneumoniae": [*ENTERIC_MECHANISMS, (0.07, CARBAPENEMASE)],
    "Proteus mirabilis": ENTERIC_MECHANISMS,
    "Enterobacter cloacae": [*ENTERIC_MECHANISMS, (0.03, CARBAPENEMASE)],
    "Pseudomonas aeruginosa": [
        *[(0.14, {"TZP": 64, "CAZ": 32}), (0.14, {"MEM": 16})],
        *[(0.17, {"CIP": 4}), (0.07, {"AMK": 64, "TOB": 16})],
    ],
    "Acinetobacter baumannii": [(0.35, {"MEM": 64, "CIP": 16}), (0.3, {"GEN": 32, "AMK": 64})],
    "Staphylococcus aureus": [
        *[(0.17, {"OXA": 16}), (0.12, {"ERY": 16}), (0.1, {"ERY": 16, "CLI": 8})],
        *[(0.06, {"GEN": 16}), (0.04, {"SXT": 16})],
    ],
    "Enterococcus faecalis": [(0.01, {"VAN": 64})],
    "Enterococcus faecium": [(0.88, {"AMP": 64}), (0.15, {"VAN": 64})],
    "Streptococcus pneumoniae": [(0.15, {"PEN": 0.5, "CRO": 0.25}), (0.18, {"ERY": 16})],
}


def pick(rng, options, weights):
    return rng.choice(list(options), p=np.divide(weights, np.sum(weights)))


def as_text(step):
    """Write a dilution as a panel from 0.03 to 64 mg/L shows it."""
    if step <= -5:
        return "<=0.03"
    return ">64" if step > 6 else {-4: "0.06"}.get(step, f"{2.0**step:g}")


def simulate(rng):
    for number in range(1, PATIENTS + 1):
        country = pick(rng, COUNTRIES, [1] * len(COUNTRIES))
        ward = pick(rng, WARDS, [share for share, _ in WARDS.values()])
        age, sex = int(100 * rng.beta(3.5, 2.3)), pick(rng, "FM", [53, 47])
        day = np.datetime64("2019-01-01") + rng.integers(6 * 365 - 60)
        years = (day - np.datetime64("2022-01-01")).astype(int) / 365
        tendency = COUNTRIES[country] + WARDS[ward][1] + 0.015 * (age - 60) + 0.06 * years
        tendency += rng.normal(0, 0.8)
        for _ in range(1 + (rng.random() < 0.12)):
            organism = pick(rng, ORGANISMS, [share for share, *_ in ORGANISMS.values()])
            _, sites, mics = ORGANISMS[organism]
            mics = {d: 128 if is_expected_resistant(organism, d) else m for d, m in mics.items()}
            acquired = [
                m for p, m in MECHANISMS[organism] if rng.random() < expit(logit(p) + tendency)
            ]
            for raised in acquired:
                mics = {drug: max(mic, raised.get(drug, 0)) for drug, mic in mics.items()}
            cultures = min(rng.geometric(0.9 - 0.08 * min(len(acquired), 4)), 5)
            for later in np.append(0, np.sort(rng.integers(1, 60, cultures - 1))):
                specimen = pick(rng, SPECIMENS, sites)
                steps = {d: round(np.log2(m) + rng.normal(0, 0.55)) for d, m in mics.items()}
                if specimen != "Urine":
                    steps.pop("NIT", None)
                about = [organism, f"P{number:04}", day + later, ward, specimen, age, sex, country]
                yield about, steps


def main():
    isolates = sorted(simulate(np.random.default_rng(SEED)), key=lambda isolate: isolate[0][2])
    columns = ["organism", "patient", "date", "ward", "specimen", "age", "sex", "country"]
    rows = pd.DataFrame(
        [
            [f"I{number:04}", drug, as_text(step), *about]
            for number, (about, steps) in enumerate(isolates, 1)
            for drug, step in steps.items()
        ],
        columns=["isolate", "antibiotic", "mic", *columns],
    )
    table = amr.read_isolates(rows)
    table["sir"] = amr.interpret_mic(table["mic"], table["organism"], table["antibiotic"])
    table.attrs = {}
    table.to_parquet(TARGET, index=False, compression="zstd")
    print(f"{len(isolates):,} isolates, {len(table):,} results")


if __name__ == "__main__":
    main()
