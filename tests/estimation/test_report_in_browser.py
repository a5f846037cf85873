"""The report of estimates and a brief as their reader meets them, in Chromium."""

import re
import shutil

import pytest

import amrstats as amr
from amrstats.estimation.report.page import build_report

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

COLI, WEAK = (
    "Escherichia coli, Third-generation cephalosporins",
    "Streptococcus pneumoniae, Penicillins",
)


@pytest.fixture(scope="module")
def fitted():
    counts = amr.datasets.example_counts().query("year > 2019")
    counts = counts[counts["antibiotic"].str.match("Third|Penicillins")]
    return amr.estimate_prevalence(counts, years=range(2020, 2027))


@pytest.fixture(scope="module")
def opened(fitted, tmp_path_factory):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    build_report(fitted, None).write(path := tmp_path_factory.mktemp("report") / "report.html")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page(), path.as_uri()


@pytest.fixture
def page(opened):
    (page, address), faults = opened, []
    page.goto("about:blank")
    page.set_viewport_size({"width": 1280, "height": 900})
    page.emulate_media(media="null", color_scheme="light")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request))
    page.goto(address)
    expect(page.locator(".every-year tbody tr")).to_have_count(20)
    yield page
    assert faults == []


def found(page, query, column):
    page.locator(".every-year input").fill(query)
    return set(page.locator(f".every-year td:nth-child({column})").all_inner_texts())


def test_the_first_screen_says_what_not_to_use_and_where_to_survey(page, fitted):
    for part in [".opening .warning", ".shortlist", ".world", ".opening dl"]:
        expect(page.locator(part).first).to_be_in_viewport(ratio=1)
    expect(page.locator(".opening")).to_contain_text(f"{COLI} (SDG indicator 3.d.2)")
    expect(page.locator(".opening .warning").first).to_contain_text("Streptococcus pneumoniae")
    expect(page.locator(".opening")).not_to_contain_text("error")
    expect(page.locator(".shortlist li")).to_have_text(list(fitted.priorities().best(8)["country"]))


def test_a_caution_stands_beside_the_number(page, fitted):
    rows = fitted.table.query("antibiotic == 'Penicillins' and last_measured.isna()")
    iso3 = rows["iso3"][rows["iso3"].isin(["BRA", "COD", "DZA", "KAZ", "MNG"])].iloc[0]
    page.select_option("[name=layer]", WEAK)
    expect(page.locator(".atlas .caution")).to_contain_text("no better")
    page.hover(f".land [data-code={iso3}]")
    expect(page.locator(".tip")).to_contain_text("failed its test")
    page.select_option("[name=place]", iso3)
    expect(page.locator(".chosen")).to_contain_text("failed its test")
    assert all("failed its test" in text for text in found(page, f"{iso3} S. pneumoniae", 5))


def test_a_click_opens_the_number_clicked_and_the_last_measurement(page, fitted):
    rows = fitted.table.query(
        "pathogen == 'Escherichia coli' and year == 2021 and last_measured > 2021"
    )
    row = rows[rows["iso3"].isin(["AUS", "BRA", "IND", "POL", "DEU", "ESP"])].iloc[0]
    page.select_option("[name=year]", "2021")
    page.locator(f".land [data-code={row['iso3']}]").dispatch_event("click")
    expect(page.locator(".chosen")).to_contain_text(f"2021: {row['estimate']:.1%}")
    cells = page.locator(".latest tr:has([aria-pressed=true]) td")
    expect(cells.nth(1)).to_have_text("2021")
    expect(cells.last).to_contain_text(f"{row['last_measured']:.0f}: ")


def test_the_table_has_every_year_and_knows_names_and_codes(page):
    assert found(page, "USA E. coli", 3) == {str(year) for year in range(2020, 2027)}
    assert found(page, "E. coli", 2) == {COLI}
    for query, country in [
        ("USA", "United States"),
        ("Turkey", "Türkiye"),
        ("NGA", "Nigeria"),
        ("niger", "Niger"),
        ("hung", "Hungary"),
        ("south korea 2021", "South Korea"),
    ]:
        assert found(page, query, 1) == {country}


def test_back_and_reload_keep_the_map(page):
    for name, label in {
        "layer": WEAK,
        "year": "2021",
        "scale": "Interval width",
        "view": "Africa",
    }.items():
        page.select_option(f"[name={name}]", label=label)
    page.locator(".land [data-code=KEN]").dispatch_event("click")
    expect(page.locator(".profile h3")).to_have_text("Kenya")
    page.go_back()
    expect(page.locator(".profile")).to_be_hidden()
    page.get_by_role("link", name="Trends").click()
    page.reload()
    expect(page.locator(".atlas h3")).to_have_text(f"{WEAK}, 2021")
    expect(page.locator("[name=scale]")).to_have_value("width")
    expect(page.locator(".world")).to_have_class(re.compile("zoomed"))


def test_letters_spell_a_country_or_go_on_to_the_next(page):
    page.locator(".world").press_sequentially("kk")
    expect(page.locator(".tip strong")).to_have_text("Kenya")
    page.reload()
    expect(page.locator(".atlas h3")).to_contain_text(COLI)
    page.locator(".world").press_sequentially("nigeri")
    expect(page.locator(".tip strong")).to_have_text("Nigeria")


def test_on_a_phone_and_in_the_dark(page):
    page.set_viewport_size({"width": 390, "height": 844})
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".opening dl")).to_be_in_viewport(ratio=1)
    expect(page.locator("body")).to_have_css("background-color", "rgb(21, 25, 29)")
    page.select_option("[name=place]", "KEN")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    for table in ".every-year .scroll", ".latest .scroll":
        assert page.locator(table).evaluate("box => box.scrollWidth <= box.clientWidth")
    wide = page.locator("#trends .scroll")
    wide.evaluate("box => box.scrollLeft = 300")
    assert wide.locator("td").first.bounding_box()["x"] >= 0


def test_print_has_the_maps_rows_under_their_headings(page):
    page.emulate_media(media="print")
    expect(page.locator(".every-year tbody tr")).to_have_count(217)
    heading = page.locator(".every-year th").first
    expect(heading.locator("button")).to_be_hidden()
    assert heading.evaluate("th => getComputedStyle(th, '::before').content") == '"Country"'


def test_a_brief_fits_a_phone_and_two_pages(page, fitted, tmp_path):
    fitted.brief("KEN").write(tmp_path / "brief.html")
    page.set_viewport_size({"width": 390, "height": 844})
    page.goto((tmp_path / "brief.html").as_uri())
    expect(page.locator("h1")).to_contain_text("Kenya (simulated data)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 2
