"""The laboratory's functions and commands on simulated results, for everything.py."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from statsmodels.stats.proportion import proportion_confint
from timing import Case, Command, Prepared, R, command

import amrstats as amr
from amrstats.reports.csv import write_csv

DRUGS = ["AMP", "AMC", "TZP", "CXM", "CRO", "CAZ", "FEP", "ETP", "MEM", "CIP"]
DRUGS += ["LVX", "GEN", "TOB", "AMK", "SXT", "NIT", "FOS", "COL", "TGC", "ATM"]
SPECIES = ["eco", "kpn", "pmi", "ecl", "kox", "cfr", "sma", "mmo", "pae", "aba"]
SPECIES += ["sau", "sep", "efa", "efm", "spn", "spy", "hin", "eae", "pst", "cdi"]
MICS = ["<=0.06", "0.125", "0.25", "0.38", "<=0.5", "1", "2", "4", "8/4", "16", ">16", ">=64"]
PAIR = ["organism", "antibiotic"]


def simulate(isolates, seed=0):
    """Return 20 results for each isolate, as Categoricals. A patient has two on average."""
    rng = np.random.default_rng(seed)
    owner = np.repeat(np.arange(isolates), len(DRUGS))

    def pick(labels, size, **options):
        return pd.Categorical.from_codes(rng.choice(len(labels), size, **options), labels)

    patients = [f"P{number:07}" for number in range(isolates // 2)]
    often = 1 / np.arange(1, len(SPECIES) + 1)
    days = np.datetime64("2022-01-01") + rng.integers(0, 3 * 365, isolates)
    return pd.DataFrame(
        {
            "isolate": pd.Categorical([f"I{number:07}" for number in range(isolates)])[owner],
            "patient": pick(patients, isolates)[owner],
            "date": days.astype("M8[s]")[owner],
            "organism": pick(SPECIES, isolates, p=often / often.sum())[owner],
            "ward": pick([f"Ward {number}" for number in range(12)], isolates)[owner],
            "specimen": pick(["Urine", "Blood", "Wound", "Sputum"], isolates)[owner],
            "antibiotic": pd.Categorical.from_codes(np.tile(range(len(DRUGS)), isolates), DRUGS),
            "mic": pick(MICS, len(owner)),
            "sir": pick(["S", "I", "R"], len(owner), p=[0.75, 0.05, 0.2]),
        }
    )


def results(size, rng):
    return simulate(size // len(DRUGS), rng)


def as_text(size, rng):
    table = simulate(size, rng)
    return table.astype(dict.fromkeys(table.select_dtypes("category"), "str"))


def zones(size, rng):
    return results(size, rng)[PAIR].assign(zone=rng.integers(6, 40, size))


def mics(size, rng):
    return as_text(size // len(DRUGS), rng)[[*PAIR, "mic"]]


def saved(table):
    write_csv(table, path := Path("input.csv"))
    return path


def export(size, rng):
    return saved(results(size, rng))


def data_table(code, setup="", factors="TRUE"):
    """A peer in R, which has the table as `d`."""
    opening = f"library(data.table); d <- fread(path, stringsAsFactors = {factors})"
    return Prepared(saved, R(code, f"{opening}; {setup}"))


def limits(s, r):
    """A row for each pair under the data's own names, which spares the peers any matching."""
    return pd.MultiIndex.from_product([SPECIES, DRUGS], names=PAIR).to_frame(False).assign(s=s, r=r)


def disk_table(data):
    table = limits(25, 22).rename(columns={"s": "S >=", "r": "R <"}).assign(method="disk")
    return data, amr.read_breakpoints(table)


def maldiamrkit_encoder(data):
    from maldiamrkit.susceptibility import BreakpointTable, MICEncoder

    rows = limits(1, 4).set_axis(["species", "drug", "s_le", "r_gt"], axis=1)
    table = BreakpointTable(rows, guideline="EUCAST", version="1")
    return data, MICEncoder(table, mic_col="mic", species_col="organism", drug_col="antibiotic")


def interpreted(data):
    return amr.interpret_mic(data["mic"], data["organism"], data["antibiotic"])


def with_limits(s, r):
    return lambda data: (data, limits(s, r).astype(data.dtypes[PAIR].to_dict()))


def pandas_mics(given):
    rows, mic = given[0][PAIR].merge(given[1], how="left"), given[0]["mic"].astype("category")
    value = mic.cat.categories.str.extract(r"([\d.]+)")[0].to_numpy(float)[mic.cat.codes]
    return pd.Categorical.from_codes((value > rows.s) * 1 + (value > rows.r), list("SIR"))


def pandas_zones(given):
    rows = given[0].merge(given[1], how="left")
    return pd.Categorical.from_codes((rows.zone < rows.s) * 1 + (rows.zone < rows.r), list("SIR"))


def pandas_first(data):
    heads = data[["isolate", "patient", "organism", "date"]].drop_duplicates("isolate")
    heads = heads.assign(year=heads["date"].dt.year).sort_values("date", kind="stable")
    return data[
        data["isolate"].isin(heads.drop_duplicates(["patient", "organism", "year"]).isolate)
    ]


def pandas_counts(data, *by):
    first = pandas_first(data)
    keys = [*by, *PAIR]
    first = first.assign(year=first["date"].dt.year) if by else first
    return first.groupby([*keys, "sir"], observed=True).size().unstack(fill_value=0)


def pandas_antibiogram(data):
    counts = pandas_counts(data)
    return proportion_confint(counts["S"], counts.sum(axis=1), method="beta")


def pandas_quantiles(data):
    value = data["mic"].cat.categories.str.extract(r"([\d.]+)")[0].to_numpy(float)
    mics = pd.Series(value[data["mic"].cat.codes])
    return mics.groupby([data[name] for name in PAIR], observed=True).quantile([0.5, 0.9], "higher")


def pandas_report(found):
    grid = found.table.pivot(index="organism", columns="antibiotic", values="estimate")
    figure = Figure((11, 8), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.pcolormesh(grid.columns, grid.index, grid))
    axes.tick_params("x", rotation=90)
    for (i, j), share in np.ndenumerate(grid):
        axes.text(j, i, f"{100 * share:.0f}", ha="center", va="center")
    figure.savefig("a.png", dpi=200)
    grid.style.background_gradient().to_html("a.html")
    with pd.ExcelWriter("a.xlsx") as book:
        grid.to_excel(book, sheet_name="Shares"), found.table.to_excel(book, sheet_name="Counts")


FIRST = (
    "h <- unique(d, by = 'isolate')[order(date)][, year := year(date)]; "
    "f <- d[isolate %in% unique(h, by = c('patient', 'organism', 'year'))$isolate]"
)
COUNT = "[, s := sir == 'S'][, .(k = sum(s), n = .N), keyby = .({}organism, antibiotic)]"
EXACT = "[, .(qbeta(.025, k, n - k + 1), qbeta(.975, k + 1, n - k))]"
LIMITS = "b <- unique(d[, .(organism, antibiotic)])[, c('s', 'r') := .({}, {})]"
JOIN = "x <- b[d, .(s, r), on = .(organism, antibiotic)]; "
CALL = "v <- as.numeric(gsub('[<=>]|/.*', '', levels(d$mic)))[d$mic]; 1 + (v > x$s) + (v > x$r)"
READ = """
import pandas as pd, pyarrow as pa, pyarrow.csv
options = pa.csv.ConvertOptions(auto_dict_encode=True, auto_dict_max_cardinality=10**7)
d = pa.csv.read_csv("{}", convert_options=options).to_pandas(date_as_object=False)
"""
ANTIBIOGRAM_SCRIPT = f"""{READ}
from matplotlib.figure import Figure
from statsmodels.stats.proportion import proportion_confint
h = d.drop_duplicates("isolate").sort_values("date", kind="stable")
h = h.assign(year=h.date.dt.year).drop_duplicates(["patient", "organism", "year"])
t = d[d.isolate.isin(h.isolate)].groupby({PAIR} + ["sir"]).size().unstack()
n = t.sum(axis=1)
t["p"], (t["lower"], t["upper"]) = t.S / n, proportion_confint(t.S, n, method="beta")
grid, figure = t.p.unstack(), Figure((11, 8), layout="constrained")
axes = figure.subplots()
figure.colorbar(axes.pcolormesh(list(grid.columns), list(grid.index), grid))
for (organism, drug), p in t.p.items():
    axes.text(drug, organism, "%.0f" % (100 * p), ha="center", va="center")
figure.savefig("a.png", dpi=200), t.to_csv("a.csv"), t.to_excel("a.xlsx"), t.to_html("a.html")
"""
INTERPRET_SCRIPT = f"""{READ}
b = pd.MultiIndex.from_product([{SPECIES}, {DRUGS}], names={PAIR}).to_frame(False)
d = d.merge(b.astype(d.dtypes[{PAIR}].to_dict()).assign(s=1.0, r=4.0), how="left")
value = d.mic.cat.categories.str.extract("([0-9.]+)")[0].to_numpy(float)[d.mic.cat.codes]
d["call"] = pd.Categorical.from_codes((value > d.s) * 1 + (value > d.r), list("SIR"))
pa.csv.write_csv(pa.table(d), "interpreted.csv")
d.groupby({PAIR} + ["sir", "call"]).size().to_csv("summary.csv")
"""

CASES = [
    Case("`interpret_mic`, as text", 100_000, "MICs", mics, interpreted,
         {"pandas": Prepared(with_limits(1, 4), pandas_mics)}),
    Case("`interpret_mic`, beside a peer that respects signs", 100_000, "MICs", mics, interpreted,
         {"maldiamrkit": Prepared(maldiamrkit_encoder, lambda x: x[1].fit_transform(x[0]))},
         scales=(1,)),
    Case("`interpret_zone`", 100_000, "zones", zones,
         Prepared(disk_table, lambda x: amr.interpret_zone(
             x[0]["zone"], x[0]["organism"], x[0]["antibiotic"], guideline=x[1])),
         {"pandas": Prepared(with_limits(25, 22), pandas_zones),
          "data.table": data_table(f"{JOIN}1 + (d$zone < x$s) + (d$zone < x$r)",
                                   LIMITS.format(25, 22))}),
    Case("`interpret_isolates`", 400_000, "results", results, amr.interpret_isolates,
         {"pandas": Prepared(with_limits(1, 4), pandas_mics),
          "data.table": data_table(JOIN + CALL, LIMITS.format(1, 4))}),
    Case("`first_isolates`", 20_000, "isolates", simulate, amr.first_isolates,
         {"pandas": pandas_first, "data.table": data_table(FIRST)}),
    Case("`first_isolates`, columns as text", 20_000, "isolates", as_text, amr.first_isolates,
         {"pandas": pandas_first, "data.table": data_table(FIRST, factors="FALSE")}),
    Case("`first_isolates` by phenotype", 20_000, "isolates", simulate,
         lambda d: amr.first_isolates(d, "phenotype")),
    Case("`antibiogram`", 20_000, "isolates", simulate, amr.antibiogram,
         {"pandas, statsmodels": pandas_antibiogram,
          "data.table": data_table(FIRST + COUNT.format("") + EXACT)}),
    Case("`Antibiogram.write`: page, workbook and figure", 20_000, "isolates", simulate,
         Prepared(amr.antibiogram, lambda x: [x.write(f"a.{s}") for s in ("html", "xlsx", "png")]),
         {"pandas, Matplotlib": Prepared(amr.antibiogram, pandas_report)}, scales=(1,)),
    Case("`to_counts`", 20_000, "isolates", simulate, lambda d: amr.to_counts(d, country="Kenya"),
         {"pandas": lambda d: pandas_counts(d, "year"),
          "data.table": data_table(FIRST + COUNT.format("year(date), "))}),
    Case("`rank_antibiotics`", 20_000, "isolates", simulate,
         lambda d: amr.rank_antibiotics(d, "E. coli"),
         {"pandas, statsmodels": lambda d: pandas_antibiogram(d[d["organism"] == "eco"])}),
    Case("`wisca`, 3 regimens", 20_000, "isolates", simulate,
         lambda d: amr.wisca(d, ["CRO", "AMP + GEN", "MEM + AMK"])),
    Case("`apply_rules`", 20_000, "isolates", simulate, amr.apply_rules),
    Case("`phenotypes`", 20_000, "isolates", simulate, amr.phenotypes),
    Case("`priority_pathogens`", 20_000, "isolates", simulate, amr.priority_pathogens),
    Case("`alerts`", 20_000, "isolates", simulate, amr.alerts),
    Case("`mic_summary`", 20_000, "isolates", simulate, amr.mic_summary,
         {"pandas": pandas_quantiles}),
    Case("`mic_plot`, 6 drugs", 20_000, "isolates", simulate,
         lambda d: amr.mic_plot(d, "E. coli", DRUGS[:6]).savefig("a.png"), scales=(1,)),
    Case("`compare_guidelines`", 400_000, "results", results,
         lambda d: amr.compare_guidelines(d, "EUCAST 2018")),
    Case("`amrstats antibiogram`", 1_000_000, "results", export,
         command("antibiogram {} --out out"),
         {"Arrow, pandas, statsmodels": Command(("-c", ANTIBIOGRAM_SCRIPT))}),
    Case("`amrstats interpret`", 1_000_000, "results", export, command("interpret {} --out out"),
         {"Arrow, pandas": Command(("-c", INTERPRET_SCRIPT))}),
]  # fmt: skip
