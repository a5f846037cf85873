"""The dashboard's answers in CPU seconds, and the map's redrawing in Chromium.

python benchmarks/dashboard.py RESISTANCEMAP_FILE
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

import amrstats as amr
from amrstats.dashboard.app import Visit
from amrstats.dashboard.data import Data

# From the change until the frame that shows it has been drawn.
REDRAW = """async ([name, index]) => {
    const select = document.querySelector(`#atlas [name=${name}]`);
    const start = performance.now();
    select.selectedIndex = index % select.length;
    select.dispatchEvent(new Event("change"));
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - start) / 1000;
}"""


def timed(label: str, work, *arguments):
    start = time.process_time()
    result = work(*arguments)
    print(f"{label}: {time.process_time() - start:.2f} s", flush=True)
    return result


def laboratory(copies: int, folder: str) -> None:
    example = amr.datasets.example_isolates()
    table = pd.concat(
        example.assign(**{c: example[c].astype(str) + f"-{i}" for c in ("isolate", "patient")})
        for i in range(copies)
    )
    table.to_csv(path := Path(folder, "laboratory.csv"), index=False)
    visit = Visit(timed(f"{len(table):,} simulated results, read", Data().with_files, [path]))
    timed("  Explore", visit.answer, "explore", {"drug": "Ciprofloxacin"})
    timed("  Interpret, one MIC", visit.answer, "call", {"mic": "1"})
    timed("  Interpret, the file", visit.answer, "calls", {})
    timed("  Predict, first patient", visit.answer, "predict", {})
    timed("  Predict, next patient", visit.answer, "predict", {"age": "30"})
    timed("  How each column was read", visit.answer, "reading", {})
    timed("  Report", visit.answer, "report", {})


def surveillance(path: str) -> None:
    visit = Visit(timed("ResistanceMap, read", Data().with_files, [path]))
    timed("  Explore", visit.answer, "explore", {})
    timed("  Map, first opening", visit.answer, "atlas", {})
    layer = {"layer": "Escherichia coli, Fluoroquinolones", "year": 2014}
    timed("  Map, the trend under it", visit.answer, "mapped", layer | {"place": "IND"})
    timed("  Map, the validation under that", visit.answer, "tested", {})
    with tempfile.TemporaryDirectory() as folder:
        write = visit.files["mapped"]["IND-brief.pdf"]
        timed("  Map, a country's brief", write, Path(folder, "brief.pdf"))


def redrawing(path: str) -> None:
    command = [sys.executable, "-m", "amrstats", "dashboard", path, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        try:
            with sync_playwright() as driver:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(viewport={"width": 1280, "height": 900})
                page.goto(re.search(r"http://\S+", run.stdout.readline())[0])
                page.get_by_role("button", name="Map", exact=True).click()
                page.wait_for_selector("#mapped[aria-busy=false] figure", timeout=600_000)
                for name in "layer", "year":
                    times = [page.evaluate(REDRAW, [name, 7 * i]) for i in range(1, 13)]
                    print(
                        f"Another {name}: median {np.median(times):.2f} s, most {max(times):.2f} s"
                    )
                browser.close()
        finally:
            run.terminate()


if __name__ == "__main__":
    warnings.simplefilter("ignore", amr.DataWarning)
    # Imports and packaged tables are paid for once, and are not what is timed.
    for panel in "explore", "call":
        Visit(Data().with_example()).answer(panel, {"mic": "1"})
    with tempfile.TemporaryDirectory() as folder:
        for copies in 1, 10:
            laboratory(copies, folder)
    surveillance(sys.argv[1])
    redrawing(sys.argv[1])
