"""A dashboard started as a user starts it, and a browser to visit it."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

# Only a fault waits this long: every wait ends when its condition holds.
PATIENCE = 240_000


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    pytest.importorskip("shiny")

    @contextmanager
    def start(*arguments):
        scratch = tmp_path_factory.mktemp("scratch")
        command = [sys.executable, "-m", "amrstats", "dashboard", "--port", "0", *arguments]
        environment = os.environ | {"TMPDIR": str(scratch)}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as run:
            try:
                address = re.search(r"http://\S+", run.stdout.readline())[0]
                yield SimpleNamespace(address=address, scratch=scratch, process=run)
            finally:
                run.kill()

    return start


@pytest.fixture(scope="session")
def server(started):
    with started() as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    with playwright.sync_playwright() as driver:
        yield (launched := driver.chromium.launch(executable_path=chromium, timeout=PATIENCE))
        launched.close()


@pytest.fixture
def visit(browser):
    """Open a tab. It must raise no error, and ask for nothing beyond its own server."""
    faults, pages = [], []

    def open_tab(address):
        pages.append(page := browser.new_page())
        page.set_default_timeout(PATIENCE)
        own = (address, f"blob:{address}", "data:")
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line))
        page.goto(address)
        for panel in "sources", "explore":
            page.wait_for_selector(f"#{panel}[aria-busy=false] .result > *")
        return page

    yield open_tab
    for page in pages:
        if not page.is_closed() and "amrstats has a fault" in page.content():
            faults.append("a panel failed")
        page.close()
    assert faults == []


@pytest.fixture
def page(visit, server):
    return visit(server.address)
