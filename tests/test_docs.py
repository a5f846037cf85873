"""The docs' code runs, and the reference is complete. The manual's build runs the vignettes."""

import inspect
import re
import socket
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import amrstats as amr

ROOT = Path(__file__).parents[1]
# Code that needs a user's file or the network is fenced as `py`.
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

EXAMPLES = [
    f"datasets.{name}"
    for name, function in inspect.getmembers(amr.datasets, inspect.isfunction)
    if function.__module__ == amr.datasets.__name__ and not name.startswith("_")
]


def read(path):
    return path.read_text(encoding="utf-8")


# Results are never made directly, so the functions that return them have the examples.
RESULTS = re.findall(r"autoclass:: [\w.]*\.(\w+)\(\)", read(ROOT / "docs/results.md"))
PUBLIC = [name for name in amr.__all__ if name not in ("datasets", *RESULTS)] + EXAMPLES


def refuse_network(*_, **__):
    pytest.fail("An example reached for the network. Fence it as `py`.")


@pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(read(page))], ids=attrgetter("name")
)
def test_a_pages_code_runs_in_order(page, tmp_path, monkeypatch):
    if "import pymc" in read(page):  # as on most users' computers, which have no C compiler
        monkeypatch.setattr("pytensor.config.cxx", "")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "getaddrinfo", refuse_network)
    monkeypatch.setattr(socket.socket, "connect", refuse_network)
    text = read(page)
    names = {} if page.name == "README.md" else {"amr": amr, "np": np, "pd": pd}
    for block in BLOCK.finditer(text):
        # The padding makes a traceback give the page's own line numbers.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], page, "exec"), names)


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example(name):
    _, _, example = (attrgetter(name)(amr).__doc__ or "").partition("Examples\n")
    assert name.split(".")[-1] in example
    # A download's example is shown, and not run as a doctest.
    assert (">>>" in example) != name.startswith("fetch_")


def test_the_reference_lists_each_public_name_once():
    listed = re.findall(r"^   ([\w.]+)$", read(ROOT / "docs/reference.md"), re.MULTILINE)
    assert sorted(listed) == sorted(PUBLIC)


def test_each_result_type_is_exported():
    assert [name for name in RESULTS if name not in amr.__all__] == []


def test_the_citation_is_of_this_version():
    cited = re.search(r"^version: (.+)", read(ROOT / "CITATION.cff"), re.MULTILINE)[1]
    assert f"\nversion = {cited}\n" in read(ROOT / "setup.cfg")
