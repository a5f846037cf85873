"""A report as its reader meets it, in Chromium."""

import shutil

import numpy as np
import pandas as pd
import pytest

from amrstats.plots.scales import PROPORTIONS, WIDTHS
from amrstats.reports.explorer import add_explorer
from amrstats.reports.page import Report

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = "K. pneumoniae – <b>é</b>"
ESTIMATES = pd.DataFrame(
    [
        ("E. coli", "KEN", 2019, 0.12349, 0.1, 0.14, "measured", False, 2_500_000, 308_725),
        ("E. coli", "KEN", 2020, 0.31, 0.05, 0.9, "estimated", True, None, None),
        ("E. coli", "BRA", 2019, 0.0, 0.0, 0.015, "measured", False, 200, 0),
        ("E. coli", "MLT", 2019, 0.75, 0.6, 1.0, "estimated", False, None, None),
        (MARKUP, "KEN", 2015, 0.009999, 0.001, 0.03, "measured", False, 100, 1),
    ],
    columns=[
        *("layer", "iso3", "year", "estimate", "lower", "upper"),
        *("source", "extrapolated", "tested", "resistant"),
    ],
)


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    report = Report("Simulated report", simulated=True)
    add_explorer(report.section("Maps"), ESTIMATES, cautions={MARKUP: "Few countries."})
    rows = pd.DataFrame({"site": [f"Site {i}" for i in range(15_000)], "n": np.arange(15_000.0)})
    rows.loc[7] = ["Côte <i>", np.nan]
    report.section("Rows").headlines({"Isolates": 123_456_789}).table(rows)
    path = tmp_path_factory.mktemp("report") / "report.html"
    report.write(path)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(), path.as_uri()


@pytest.fixture
def page(opened):
    page, address = opened
    faults = []
    page.goto("about:blank")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request))
    page.goto(address)
    expect(page.locator(".atlas h3")).to_have_text("E. coli, 2019")
    yield page
    assert faults == []


def fill(page, selector):
    return page.locator(selector).evaluate("shape => shape.style.fill")


def rgb(colour):
    return f"rgb{tuple(bytes.fromhex(colour[1:]))}"


def test_a_long_table_sorts_searches_and_pages_by_keyboard(page):
    first = page.locator("#rows tbody tr").first.locator("td")
    page.locator("#rows th button").nth(1).focus()
    page.keyboard.press("Enter")
    expect(first).to_have_text(["Site 0", "0"])
    page.keyboard.press("Enter")
    expect(first).to_have_text(["Site 14999", "14,999"])
    page.get_by_role("button", name="Next").press("Enter")
    expect(first).to_have_text(["Site 14979", "14,979"])
    page.get_by_role("searchbox").fill("<I> cote")
    expect(first).to_have_text(["Côte <i>", "–"])
    expect(page.locator("#rows .count")).to_have_text("Rows 1–1 of 1")


def test_the_map_recolours(page):
    assert fill(page, "path[data-code=KEN]") == rgb(PROPORTIONS.colours[4])
    assert fill(page, "path[data-code=BRA]") == rgb(PROPORTIONS.colours[0])
    assert fill(page, "path[data-code=AUS]") == "var(--no-data)"
    assert "fill_level_8" in fill(page, "circle[data-code=MLT]")
    page.select_option("[name=scale]", "width")
    assert fill(page, "path[data-code=KEN]") == rgb(WIDTHS.colours[1])
    page.select_option("[name=scale]", "level")
    page.select_option("[name=layer]", index=1)
    expect(page.locator(".atlas h3")).to_have_text(f"{MARKUP}, 2015")
    expect(page.locator(".atlas .caution")).to_have_text("Few countries.")
    assert fill(page, "path[data-code=KEN]") == rgb(PROPORTIONS.colours[0])
    assert fill(page, "path[data-code=BRA]") == "var(--no-data)"


def test_hover_and_keyboard_show_the_same_figures(page):
    kenya = ["Kenya", "12.3% (10.0–14.0)", "Measured: 308,725 of 2,500,000 isolates"]
    page.hover(".land [data-code=KEN]")
    expect(page.locator(".tip > *")).to_have_text(kenya)
    page.mouse.move(0, 0)
    page.locator(".world").press("m")
    expect(page.locator(".tip > *")).to_have_text(["Malta", "75.0% (60.0–100.0)", "Estimated"])
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".tip > *")).to_have_text(kenya)
    page.keyboard.press("Enter")
    expect(page.locator(".profile h3")).to_have_text("Kenya")


def test_a_country_has_a_page_that_its_address_reopens(page):
    page.click(".land [data-code=KEN]")
    latest = page.locator(".latest tbody tr").first.locator("td")
    texts = [
        "E. coli",
        "2019",
        "12.3% (10.0–14.0)",
        "",
        "Measured",
        "2019: 12.3% 308,725 of 2,500,000",
    ]
    expect(latest).to_have_text(texts)
    expect(page.locator(".history circle")).to_have_count(1)
    page.get_by_role("button", name=MARKUP).click()
    page.reload()
    expect(page.locator(".profile h3")).to_have_text("Kenya")
    expect(page.locator(".history .caption")).to_have_text(MARKUP)


@pytest.mark.parametrize("width", [390, 1280])
def test_nothing_overflows_the_screen(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.select_option("[name=place]", "KEN")
    assert page.evaluate("document.documentElement.scrollWidth") == width
