"""Time the readers on simulated files, beside pandas and R's data.table.

    python benchmarks/readers.py [--scale 0.1]

Each reader runs in a process of its own. Times are CPU seconds without imports, and memory is
the process's peak.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from amrstats.reference.countries import country_table

PYTHON = """
import re, time, warnings, pandas as pd
from amrstats import read_counts, read_worldbank
from amrstats.readers.table import read_data, read_table
warnings.simplefilter("ignore")
path, start = {path!r}, time.process_time()
{call}
print(time.process_time() - start)
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""
R = """
suppressMessages(library(data.table)); setDTthreads(1); path <- {path!r}
used <- system.time({{ {call} }})
peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
cat(used[[1]] + used[[2]], gsub("[^0-9]", "", peak))
"""
PANDAS_PANEL = """
wide = pd.read_csv(path).drop(columns=["Country Name", "Indicator Name"])
wide.set_index(["Country Code", "Indicator Code"]).stack().unstack(1)
"""
R_PANEL = """
long <- melt(fread(path, header = TRUE, drop = c(1, 3)), 1:2, na.rm = TRUE)
dcast(long, `Country Code` + variable ~ `Indicator Code`)
"""


def pick(random: np.random.Generator, labels: list[str], rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(random.integers(len(labels), size=rows), labels)


def laboratory(path: Path, scale: float, random: np.random.Generator) -> None:
    rows = int(10_000_000 * scale)
    isolate = np.arange(rows) // 10
    days = np.datetime64("2020-01-01") + random.integers(1500, size=rows // 10 + 1)
    table = {
        "isolate": isolate + 10**7,
        "patient": random.integers(10**6, 2 * 10**6, size=rows // 10 + 1)[isolate],
        "date": days[isolate],
        "ward": pick(random, [f"Ward {i}" for i in range(40)], rows),
        "specimen": pick(random, ["Blood", "Urine", "Sputum"], rows),
        "organism": pick(random, [f"Organism species{i}" for i in range(30)], rows),
        "antibiotic": pick(random, [f"Antibiotic{i}" for i in range(25)], rows),
        "mic": pick(random, ["<=0.25", "0.5", "1", "2", "4", ">8"], rows),
        "sir": pick(random, ["S", "I", "R"], rows),
    }
    csv.write_csv(pa.table(table), path, csv.WriteOptions(quoting_style="none"))


def bulk(path: Path, scale: float, random: np.random.Generator) -> None:
    countries = country_table().query("economy")["country"].to_dict()
    places = [*countries.items(), *((f"Z{i:02}", f"Aggregate {i}") for i in range(49))]
    codes = [f"XX.IND.{i}" for i in range(int(1504 * scale))]
    rows = [
        (n, c, f"Simulated, {code} (% of all)", code) for (c, n), code in product(places, codes)
    ]
    labels = pd.DataFrame(
        rows, columns=["Country Name", "Country Code", "Indicator Name", "Indicator Code"]
    )
    table = pa.table(labels)
    for year in range(1960, 2026):
        absent = random.random(len(rows)) > (year - 1955) / 110
        table = table.append_column(
            str(year), pa.array(random.lognormal(3, 2, len(rows)), mask=absent)
        )
    csv.write_csv(table, path)


def counts(path: Path, scale: float, random: np.random.Generator) -> None:
    keys = {
        "country": country_table().query("economy")["country"][:150],
        "year": range(2000, 2025),
        "pathogen": [f"Pathogen {i}" for i in range(max(int(10 * scale), 1))],
        "antibiotic": [f"Antibiotic {i}" for i in range(10)],
        "sex": ["F", "M"],
    }
    table = pd.MultiIndex.from_product(list(keys.values()), names=list(keys)).to_frame(index=False)
    table["tested"] = random.integers(1, 2000, len(table))
    table["resistant"] = random.binomial(table["tested"], 0.3)
    table.to_csv(path, index=False)


def unitigs(path: Path, scale: float, random: np.random.Generator) -> None:
    presence = pd.DataFrame(random.integers(2, size=(int(9000 * scale), 4000))).add_prefix("ERR")
    presence.rename_axis("pattern_id").to_csv(path, sep=" ")


JOBS = {
    laboratory: {
        "read_table": "read_table(path, categorical=True)",
        "read_data": "read_data(path)",
        "pandas": "pd.read_csv(path, dtype='category', keep_default_na=False)",
        "data.table": "fread(path, colClasses = 'character', stringsAsFactors = TRUE)",
    },
    bulk: {"read_worldbank": "read_worldbank(path)", "pandas": PANDAS_PANEL, "data.table": R_PANEL},
    counts: {
        "read_counts": "read_counts(path)",
        "pandas": "d = pd.read_csv(path); d.groupby(list(d)[:4])[['tested', 'resistant']].sum()",
    },
    unitigs: {
        "read_table": "read_table(path, categorical=True)",
        "pandas": "pd.read_csv(path, sep=' ', dtype='category')",
    },
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0)
    scale = parser.parse_args().scale
    for make, readers in JOBS.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "simulated.txt")
            make(path, scale, np.random.default_rng(0))
            print(f"{make.__name__}, {path.stat().st_size / 1e6:.0f} MB")
            for name, call in readers.items():
                if name != "data.table":
                    command = [sys.executable, "-c", PYTHON.format(path=str(path), call=call)]
                elif shutil.which("Rscript"):
                    command = ["Rscript", "-e", R.format(path=str(path), call=call)]
                else:
                    continue
                seconds, peak = subprocess.check_output(command, text=True).split()
                print(f"  {name:15} {float(seconds):6.2f} s {int(peak) / 1e6:5.2f} GB", flush=True)


if __name__ == "__main__":
    main()
