"""Reading simulated files, beside R's data.table and pandas on Arrow."""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pycountry
from pyarrow import csv, parquet
from timing import Case, R

import amrstats as amr
from amrstats.reference.antibiotics import antibiotic_order
from amrstats.reference.countries import country_table

ECONOMIES = country_table().query("economy")["country"]
DRUGS = antibiotic_order()[::8][:20]
SPECIES = [
    "Escherichia coli", "Klebsiella pneumoniae", "Staphylococcus aureus", "Enterococcus faecium",
    "Pseudomonas aeruginosa", "Proteus mirabilis", "Acinetobacter baumannii", "Serratia marcescens",
]  # fmt: skip
MICS = ["<=0.25", "0.5", "1", "2", "4", ">8"]
COUNT_KEYS = ["country", "year", "pathogen", "antibiotic"]
ABOUT = ["isolate", "patient", "date", "ward", "specimen", "organism"]
Simulator = Callable[[int, np.random.Generator], pa.Table]


def pick(rng: np.random.Generator, labels: list[str], rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(rng.integers(len(labels), size=rows), labels)


def isolates(size: int, rng: np.random.Generator) -> pa.Table:
    columns = [
        np.arange(size) + 10**7,
        rng.integers(10**6, 10**6 + size, size=size),
        np.datetime64("2020-01-01") + rng.integers(1500, size=size),
        pick(rng, [f"Ward {i}" for i in range(40)], size),
        pick(rng, ["Blood", "Urine", "Sputum"], size),
        pick(rng, SPECIES, size),
    ]
    return pa.table(columns, ABOUT)


def long(rows: int, rng: np.random.Generator) -> pa.Table:
    table = isolates(rows // 10, rng).take(np.arange(rows) // 10)
    table = table.append_column(
        "antibiotic", pa.DictionaryArray.from_arrays(np.arange(rows) % len(DRUGS), DRUGS)
    )
    table = table.append_column("mic", pick(rng, MICS, rows))
    return table.append_column("sir", pick(rng, ["S", "I", "R"], rows))


def wide(rows: int, rng: np.random.Generator) -> pa.Table:
    table = isolates(rows, rng)
    for drug in DRUGS:
        table = table.append_column(drug, pick(rng, ["S", "S", "I", "R", ""], rows))
    return table


def counts(rows: int, rng: np.random.Generator) -> pa.Table:
    pathogens = [f"Pathogen {i}" for i in range(max(rows // 75_000, 1))]
    keys = [ECONOMIES[:150], range(2000, 2025), pathogens, DRUGS[:10], ["F", "M"]]
    table = pd.MultiIndex.from_product(keys, names=[*COUNT_KEYS, "sex"]).to_frame(index=False)
    table["tested"] = rng.integers(1, 2000, len(table))
    table["resistant"] = rng.binomial(table["tested"], 0.3)
    return pa.table(table)


def two_sources(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    return counts(rows, rng).to_pandas().rename(columns={"sex": "dataset"})


def bulk(rows: int, rng: np.random.Generator) -> Path:
    places = [*ECONOMIES.items(), *((f"Z{i:02}", f"Aggregate {i}") for i in range(49))]
    codes = [f"XX.IND.{i}" for i in range(round(rows / len(places)))]
    labels = pd.DataFrame(
        [(n, c, f"Simulated, {code} (% of all)", code) for (c, n), code in product(places, codes)],
        columns=["Country Name", "Country Code", "Indicator Name", "Indicator Code"],
    )
    table = pa.table(labels)
    for year in range(1960, 2026):
        absent = rng.random(len(labels)) > (year - 1955) / 110
        values = pa.array(rng.lognormal(3, 2, len(labels)), mask=absent)
        table = table.append_column(str(year), values)
    csv.write_csv(table, "bulk.csv")
    return Path("bulk.csv")


def unitigs(rows: int, rng: np.random.Generator) -> Path:
    cells = np.full((rows, 8000), ord(" "), np.uint8)
    cells[:, 1::2] = rng.integers(2, size=(rows, 4000), dtype=np.uint8) + ord("0")
    with (path := Path("unitigs.Rtab")).open("wb") as file:
        file.write(b"pattern_id" + b"".join(b" ERR%d" % i for i in range(4000)) + b"\n")
        file.writelines(b"U%d%s\n" % (i, row.tobytes()) for i, row in enumerate(cells))
    return path


def breakpoints(rows: int, rng: np.random.Generator) -> pa.Table:
    versions = [f"CLSI {2025 - i}" for i in range(rows // (len(SPECIES) * len(DRUGS)))]
    keys = pd.MultiIndex.from_product([versions, SPECIES, DRUGS])
    table = keys.to_frame(index=False, name=["guideline", "organism", "antibiotic"])
    limit = 2.0 ** rng.integers(-2, 4, len(table))
    return pa.table(table.assign(S=limit, R=4 * limit))


def country_names(size: int, rng: np.random.Generator) -> pd.Series:
    return pd.Series(rng.choice([country.name for country in pycountry.countries], size))


def saved(simulate: Simulator, suffix: str = "csv") -> Callable[..., Path]:
    def write(size: int, rng: np.random.Generator) -> Path:
        table, path = simulate(size, rng), Path(f"input.{suffix}")
        if suffix == "xlsx":
            table.to_pandas().to_excel(path, index=False, engine="xlsxwriter")
        elif suffix == "parquet":
            parquet.write_table(table, path, store_schema=False)
        else:
            quoting = "needed" if "country" in table.column_names else "none"
            csv.write_csv(table, path, csv.WriteOptions(quoting_style=quoting))
        return path

    return write


def data_table(code: str) -> R:
    return R(code, "library(data.table); setDTthreads(0)")


def pandas_csv(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, engine="pyarrow")


def pandas_panel(path: Path) -> pd.DataFrame:
    table = pandas_csv(path).drop(columns=["Country Name", "Indicator Name"])
    table = table.set_index(["Indicator Code", "Country Code"])
    return table.unstack().T


def as_factors(table: pd.DataFrame) -> pd.DataFrame:
    return table.astype({name: "category" for name in table if name != "date"})


def pycountry_codes(names: pd.Series) -> pd.Series:
    return names.map({name: pycountry.countries.lookup(name).alpha_3 for name in names.unique()})


FACTORS = "fread(path, stringsAsFactors = TRUE, na.strings = '', colClasses = list(factor = 1:2))"
CASES = [
    Case(
        "`read_worldbank`, a bulk file of 70 columns",
        40_000,
        "rows",
        bulk,
        amr.read_worldbank,
        {
            "data.table": data_table(
                "long <- melt(fread(path, header = TRUE, drop = c(1, 3)), 1:2, na.rm = TRUE)\n"
                "dcast(long, `Country Code` + variable ~ `Indicator Code`)"
            ),
            "pandas": pandas_panel,
        },
    ),
    Case(
        "`read_counts`, split by sex",
        75_000,
        "rows",
        saved(counts),
        amr.read_counts,
        {
            "data.table": data_table(
                "fread(path)[, .(sum(tested), sum(resistant)),"
                " keyby = .(country, year, pathogen, antibiotic)]"
            ),
            "pandas": lambda p: pandas_csv(p).groupby(COUNT_KEYS)[["tested", "resistant"]].sum(),
        },
    ),
    Case("`compare_datasets`, two sources", 75_000, "rows", two_sources, amr.compare_datasets),
    Case(
        "`read_isolates`, a row per result",
        1_000_000,
        "results",
        saved(long),
        amr.read_isolates,
        {"data.table": data_table(FACTORS), "pandas": lambda path: as_factors(pandas_csv(path))},
    ),
    Case(
        "`read_isolates`, a column for each of 20 drugs",
        50_000,
        "isolates",
        saved(wide),
        amr.read_isolates,
        {
            "data.table": data_table(f"melt({FACTORS}, 1:6, na.rm = TRUE, value.factor = TRUE)"),
            "pandas": lambda path: as_factors(pandas_csv(path)).melt(ABOUT).dropna(),
        },
    ),
    Case("`inspect_file`", 1_000_000, "results", saved(long), amr.inspect_file),
    Case(
        "`read_isolates`, Parquet",
        1_000_000,
        "results",
        saved(long, "parquet"),
        amr.read_isolates,
        {"pandas": lambda path: as_factors(pd.read_parquet(path))},
    ),
    Case(
        "`read_isolates`, Excel",
        10_000,
        "results",
        saved(long, "xlsx"),
        amr.read_isolates,
        {"pandas": lambda path: as_factors(pd.read_excel(path, engine="calamine"))},
    ),
    Case(
        "`read_unitigs`, 4,000 samples",
        900,
        "unitigs",
        unitigs,
        amr.read_unitigs,
        {
            "data.table": data_table("t(as.matrix(fread(path), rownames = 1))"),
            "NumPy": lambda path: np.loadtxt(path, np.uint8, skiprows=1, usecols=range(1, 4001)).T,
        },
    ),
    Case("`read_breakpoints`", 1600, "rows", saved(breakpoints), amr.read_breakpoints),
    Case(
        "`country_codes`",
        100_000,
        "names",
        country_names,
        amr.country_codes,
        {"pycountry": pycountry_codes},
    ),
]
