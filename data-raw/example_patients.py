"""Simulate amrstats/data/example_patients.parquet. No patient or result in it is real.

    python data-raw/example_patients.py

Each patient may carry a ciprofloxacin-resistant strain, more often with age, in a nursing home
and in later years. Fluoroquinolones select for resistance for some months, most of all in the
old. The history columns come from the simulated records through `history_features`.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import amrstats as amr

TARGET = Path(__file__).parents[1] / "amrstats/data/example_patients.parquet"
PATIENTS, DAYS, SEED = 2400, 6 * 365, 4
START = pd.Timestamp("2018-01-01")
WARDS = {"Outpatient": -0.3, "Emergency": 0.0, "Inpatient": 0.3, "Intensive care": 0.7}
HISTORY = {
    "prior_resistance_ciprofloxacin_30d": "prior_resistance_30d",
    "prior_resistance_ciprofloxacin_180d": "prior_resistance_180d",
    "prior_class_fluoroquinolones_30d": "prior_fluoroquinolone_30d",
    "prior_class_fluoroquinolones_180d": "prior_fluoroquinolone_180d",
    "prior_exposure_nitrofurantoin_180d": "prior_nitrofurantoin_180d",
    "prior_event_admission_180d": "prior_admission_180d",
    "pressure_ciprofloxacin_ward": "ward_pressure",
}


def main() -> None:
    rng = np.random.default_rng(SEED)
    people = pd.DataFrame({"patient": [f"P{i:04d}" for i in range(1, PATIENTS + 1)]})
    people["age"] = rng.normal(58, 19, PATIENTS).clip(18, 98).round().astype(int)
    people["sex"] = rng.choice(["F", "M"], PATIENTS, p=[0.75, 0.25])
    people["nursing_home"] = (rng.random(PATIENTS) < expit((people["age"] - 88) / 7)).astype(int)
    people["carriage"] = rng.normal(0, 1.6, PATIENTS)
    people["first"] = rng.integers(0, DAYS - 300, PATIENTS)

    def records(each: np.ndarray, earliest: int) -> pd.DataFrame:
        rows = people.loc[people.index.repeat(each)].reset_index(drop=True)
        day = rows["first"] + rng.integers(earliest, 300, len(rows))
        return rows.assign(date=START + pd.to_timedelta(day, "D"))

    specimens = records(rng.geometric(0.48, PATIENTS), 0).drop_duplicates(["patient", "date"])
    specimens["ward"] = rng.choice(list(WARDS), len(specimens), p=[0.45, 0.25, 0.22, 0.08])
    orders = records(rng.poisson(1.5, PATIENTS), -180)
    orders["antibiotic"] = rng.choice(["Ciprofloxacin", "Nitrofurantoin"], len(orders))
    stays = records(rng.poisson(0.6, PATIENTS), -180).assign(event="admission")
    known = {"prescriptions": orders, "events": stays, "windows": (30, 180)}

    past = amr.history_features(specimens, **known)
    age = (specimens["age"] - 58) / 19
    log_odds = (
        -2.7
        + specimens["carriage"]
        + 0.3 * age
        + 0.9 * specimens["nursing_home"]
        + specimens["ward"].map(WARDS)
        + 0.1 * (specimens["date"].dt.year - 2018)
        + 0.9 * past["prior_class_fluoroquinolones_30d"]
        + (0.9 + 0.4 * age) * past["prior_class_fluoroquinolones_180d"]
        + 0.5 * past["prior_event_admission_180d"]
    )
    specimens["resistant"] = (rng.random(len(specimens)) < expit(log_odds)).astype(int)
    results = specimens.assign(antibiotic="Ciprofloxacin")
    history = amr.history_features(specimens, results=results, **known)

    table = specimens[["patient", "date", "age", "sex", "ward", "nursing_home"]]
    table = table.join(history[list(HISTORY)].rename(columns=HISTORY).round(3))
    table = table.assign(resistant=specimens["resistant"]).sort_values(["date", "patient"])
    table.attrs = {}
    table.to_parquet(TARGET, index=False, compression="zstd")
    print(f"{len(table):,} specimens, {table['resistant'].mean():.1%} resistant")


if __name__ == "__main__":
    main()
