"""Past a stated limit the refusal is quick and clear, in a process with little memory and time."""

import io
import json
import re
import struct
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")

SCRIPT = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (1500 << 20,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import pandas as pd, amrstats as amr
data = pd.DataFrame({f"x{i}": range(3000) for i in range(40)}).assign(y=[0, 1] * 1500)
fit = lambda terms: amr.logistic("y ~ " + terms, data)
for call in sys.argv[1:]:
    try:
        eval(call)
    except amr.InputError as error:
        print(json.dumps([call, str(error)]), flush=True)
"""
CASES = {
    "amr.read_counts('huge.csv')": "over 4 GiB",
    "amr.read_isolates('huge.zip')": "over 4 GiB",
    "amr.read_worldbank('many.zip')": "over 1,000 files",
    "amr.read_breakpoints('wide.csv')": "the limit is 20,000",
    "amr.read_counts('cells.csv')": "over 1,000,000,000 cells",
    "amr.read_isolates('far.xlsx')": "limit is 50,000,000 cells",
    "amr.load('huge.zip')": "over 2 GiB",
    "amr.load('shape.amr')": "damaged",
    "amr.load('empty.amr')": "over 2 GiB",
    "amr.load('text.amr')": "over 2 GiB",
    "amr.load('rows.amr')": "over 2 GiB",
    "fit('x1 + ' * 250_000 + 'x2')": "1,000,000",
    "fit('(.)^8')": "50,000",
    "fit('*'.join(data.columns[:40]))": "50,000|8 ",
    "fit('(' * 5000 + 'x1' + ')' * 5000)": "too deeply",
    "fit('factor(x1):factor(x2)')": "2,000",
    "fit('(1 | ' + ' + '.join(data.columns[:40]) + ')')": "at most 12",
    "fit('(bs(x1, 40) | x2)')": "1 to 30",
    "fit('poly(x1, 1000000000)')": "100",
}


def saved(path, member, content):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("manifest.json", '{"format": 1, "kind": "components", "settings": {}}')
        archive.writestr(member, content.getvalue())


def write_saved_files(folder):
    for name, shape in {"shape": (10**6, 10**6), "empty": (10**12, 0)}.items():
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(content := io.BytesIO(), header)
        saved(folder / f"{name}.amr", "explained.npy", content)
    repeated = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int8), ["x" * 100_000])
    pq.write_table(pa.table({"x": repeated}), content := io.BytesIO(), store_schema=False)
    saved(folder / "text.amr", "scores.parquet", content)
    with pq.ParquetWriter(content := io.BytesIO(), pa.schema({"x": pa.null()})) as writer:
        writer.write_table(pa.table({"x": pa.chunked_array([pa.nulls(10**6)] * 150)}))
    saved(folder / "rows.amr", "scores.parquet", content)


def write_tables(folder):
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(5 << 30)  # sparse, so that it takes no room
    with zipfile.ZipFile(folder / "huge.zip", "w") as archive:
        archive.writestr("a.csv", "a,b")
        archive.writestr("b.csv", "a,b")
    entry, size = rb"(?s)(PK\x01\x02.{20}).{4}", struct.pack("<I", 3 << 30)
    declared = re.sub(entry, lambda found: found[1] + size, (folder / "huge.zip").read_bytes())
    (folder / "huge.zip").write_bytes(declared)
    with zipfile.ZipFile(folder / "many.zip", "w") as archive:
        for number in range(1001):
            archive.writestr(f"{number}.csv", "a,b")
    (folder / "wide.csv").write_text("a," * 2_000_000)
    (folder / "cells.csv").write_text("a," * 15_000 + "\n1,2" * 100_000)
    book = openpyxl.Workbook()
    for number in range(1, 8000):
        book.active.cell(100 * number, number, "x")
    book.save(content := io.BytesIO())
    with zipfile.ZipFile(content) as old, zipfile.ZipFile(folder / "far.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb"<dimension[^>]*>", b"", old.read(name)))


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    write_tables(folder)
    write_saved_files(folder)
    command = [sys.executable, "-c", SCRIPT, *CASES]
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, check=True)
    return dict(map(json.loads, done.stdout.splitlines()))


@pytest.mark.parametrize("call", CASES)
def test_the_refusal_names_the_limit(refusals, call):
    assert re.search(CASES[call], refusals[call])
