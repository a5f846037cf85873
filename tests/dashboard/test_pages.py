"""Every page in Chromium, with its numbers checked against the library's."""

import socket
import threading

import numpy as np
import openpyxl
import pandas as pd
import pytest

import amrstats as amr

# The library's notes are its own tests' business: here it only gives the expected numbers.
real_files = pytest.mark.filterwarnings("ignore::amrstats.errors.DataWarning")

RESISTANCE_MAP = "data/country/resistancemap/resist_data.csv"
MARKUP = "<img src=x onerror=window.ran=1></script><b>$x$"
FORMULA = "=1+cmd|x"
SHARES = ["estimate", "lower", "upper"]


def settled(page, panel):
    page.wait_for_selector(f"#{panel}[aria-busy=false] .result > *")
    return page.locator(f"#{panel} .result")


def go(page, name, panel):
    page.get_by_role("button", name=name, exact=True).click()
    return settled(page, panel)


def choose(page, panel, **choices):
    for name, value in choices.items():
        field = page.locator(f"#{panel} [name={name}]")
        typed = field.get_attribute("type") == "text"
        field.fill(value) if typed else field.select_option(value)
        result = settled(page, panel)
    return result


def upload(page, path, kind="data"):
    page.set_input_files(f"header [data-kind={kind}]", path)
    page.wait_for_selector(f"#sources[aria-busy=false] .result > p:has-text('{path.suffix},')")
    page.wait_for_selector("#transfer:empty", state="attached")


def download(page, panel, name):
    with page.expect_download() as started:
        page.click(f"#{panel} [data-file='{name}']")
    assert started.value.suggested_filename == name
    return started.value.path()


def cells(table):
    return table.locator("tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.innerText))"
    )


def assert_trend(result, expected):
    shown = [[row[0], *row[-6:-1]] for row in cells(result.locator(".table").first)]
    assert shown == [
        [str(row.year), f"{row.tested:,}", f"{row.resistant:,}"]
        + [f"{share:.1%}" for share in (row.estimate, row.lower, row.upper)]
        for row in expected.itertuples()
    ]


def counts_file(path, pathogen="E. coli", antibiotic="Ciprofloxacin"):
    counts = {"country": "Kenya", "year": [2020, 2021], "tested": 50, "resistant": [10, 20]}
    pd.DataFrame(counts).assign(pathogen=pathogen, antibiotic=antibiotic).to_csv(path, index=False)
    return path


def test_the_example_is_marked_as_simulated_and_filters_as_the_library_does(page):
    assert page.locator(".simulated").is_visible()
    filters = {"country": "India", "specimen": "Urine", "first": "2020", "last": "2022"}
    result = choose(page, "explore", organism="Klebsiella pneumoniae", drug="Meropenem", **filters)
    isolates = amr.datasets.example_isolates().query("country == 'India' and specimen == 'Urine'")
    isolates = isolates[isolates["date"].dt.year.between(2020, 2022)]
    counts = amr.to_counts(isolates).query("antibiotic == 'Meropenem'")
    counts = counts[counts["pathogen"] == "Klebsiella pneumoniae"]
    assert_trend(result, amr.prevalence(counts, "resistant", trials="tested", by="year"))
    assert pd.read_csv(download(page, "explore", "trend-simulated.csv"))["simulated"].all()
    assert "simulated data" in download(page, "explore", "trend-simulated.svg").read_text()
    assert "No result matches" in choose(page, "explore", first="2024").inner_text()


@real_files
def test_resistancemap_is_explored_and_mapped(page, shared):
    upload(page, shared / RESISTANCE_MAP)
    assert not page.locator(".simulated").is_visible()
    counts = amr.read_counts(shared / RESISTANCE_MAP)
    pathogen, drug, year = "Escherichia coli", "Fluoroquinolones", 2014
    pair = counts.query("pathogen == @pathogen and antibiotic == @drug")
    result = choose(page, "explore", organism=pathogen, drug=drug)
    assert_trend(
        result, amr.prevalence(pair, "resistant", trials="tested", by="year", cluster="iso3")
    )

    go(page, "Map", "mapped")
    page.select_option("#atlas [name=layer]", f"{pathogen}, {drug}")
    page.select_option("#atlas [name=year]", str(year))
    table = amr.estimate_prevalence(counts, years=year).table
    table = table.query("pathogen == @pathogen and antibiotic == @drug").set_index("iso3")
    assert set(table.loc[["IND", "BRA"], "source"]) == {"measured", "estimated"}
    for iso3, row in table.loc[["IND", "BRA"]].iterrows():
        page.hover(f".land [data-code={iso3}]")
        name, figures, source = page.locator(".tip > *").all_inner_texts()
        assert name == row.country
        assert figures == f"{row.estimate:.1%} ({100 * row.lower:.1f}–{100 * row.upper:.1f})"
        assert source.startswith("Measured") == (row.source == "measured")

    page.click(".land [data-code=IND]")
    assert page.inner_text(".profile h3") == "India"
    assert page.locator(".history circle").count() == (pair["iso3"] == "IND").sum()
    settled(page, "mapped")
    saved = pd.read_csv(download(page, "mapped", "map.csv")).set_index("iso3")
    np.testing.assert_allclose(saved[SHARES], table.loc[saved.index, SHARES], rtol=1e-6)
    assert f"{pathogen}, {drug}, {year}" in download(page, "mapped", "map.svg").read_text()
    assert download(page, "mapped", "IND.png").read_bytes().startswith(b"\x89PNG")
    assert "needs laboratory results" in go(page, "Predict", "predict").inner_text()


@real_files
def test_a_whonet_file_gives_the_antibiogram_and_the_drugs_in_order(page, shared):
    path = shared / "data/isolates/lab/amr_whonet.csv"
    upload(page, path)
    isolates = amr.read_isolates(path)
    expected = amr.antibiogram(isolates).shared()
    coli = {}
    for grid in settled(page, "explore").locator("table:has-text('Escherichia coli')").all():
        row = next(row for row in cells(grid) if row[0] == "Escherichia coli")
        coli |= zip(grid.locator("thead th").all_inner_texts(), row, strict=True)
    shown = expected.query("organism == 'Escherichia coli' and not expected")
    assert len(shown) > 5
    for row in shown.itertuples():
        percent, tested = coli[row.antibiotic].split()
        assert int(percent.strip("*†‡°")) == pytest.approx(100 * row.estimate, abs=0.51)
        assert int(tested) == row.tested
    saved = pd.read_csv(download(page, "explore", "antibiogram.csv"))
    np.testing.assert_allclose(saved[SHARES], expected[SHARES])

    go(page, "Predict", "predict")
    patient = {"age": 81, "sex": "M", "country": "Belgium"}
    result = choose(page, "predict", **{name: str(value) for name, value in patient.items()})
    rows = isolates.query("organism == 'Escherichia coli'")
    models = amr.risk_models("~ age + sex + country", rows, learner="logistic")
    ranked = models.rank(patient).join(models.table, on="antibiotic")
    shown = cells(result)
    assert [row[1] for row in shown] == ranked["antibiotic"].tolist()
    assert {"model", "prevalence"} <= set(ranked["basis"])
    for line, row in zip(shown, ranked.itertuples(), strict=True):
        assert line[2] == ("–" if np.isnan(row.risk) else f"{row.risk:.1%}")
        assert line[7] == (f"{row.auc:.2f}" if row.basis == "model" else "–")
        assert ("guessing" in line[3]) == (row.basis == "model" and row.lower <= 0.5)
    saved = pd.read_csv(download(page, "predict", "ranking.csv"))
    np.testing.assert_allclose(saved["risk"], ranked["risk"], rtol=1e-6)
    assert "Type the age" in choose(page, "predict", age="old").inner_text()


def test_an_mic_gives_its_call_and_a_file_gives_a_file(page, tmp_path):
    go(page, "Interpret", "call")
    for site, call in ("", "I"), ("meningitis", "R"):
        result = choose(page, "call", organism="eco", drug="CRO", mic="2", site=site)
        found = amr.interpret_mic("2", "eco", "CRO", site=site or None, details=True).iloc[0]
        assert result.locator("dd").inner_text() == found["sir"] == call
        assert found["breakpoint"] in result.inner_text()
    assert "by nature" in choose(page, "call", organism="kpn", drug="AMP").inner_text()
    assert "unknown organism" in choose(page, "call", organism=MARKUP).inner_text()

    path = tmp_path / "mics.csv"
    path.write_text("Patient;Organism;CIP_NM;MEM_NM\na;eco;0,5;16\nb;kpn;<=0,25;4\n")
    page.set_input_files("main [type=file]", path)
    page.wait_for_selector("#calls[aria-busy=false] :text('mics.csv')")
    found = []
    for guideline in "EUCAST 2025", "EUCAST 2012":
        page.select_option("[name=guideline]", guideline)
        settled(page, "calls")
        found.append(pd.read_csv(download(page, "calls", "interpreted.csv"))["sir"].tolist())
        assert found[-1] == amr.interpret_isolates(amr.read_isolates(path), guideline).sir.tolist()
    assert found[0] != found[1]


@real_files
def test_zones_take_the_packaged_limits_or_wait_for_a_choice_among_the_users(page, shared):
    path = shared / "data/isolates/lab/whonet_sample_input.txt"
    limits = shared / "data/isolates/breakpoints/whonet_breakpoints_2024.txt.gz"
    upload(page, path)
    settled(page, "explore")
    own = pd.read_csv(download(page, "explore", "antibiogram.csv"))
    np.testing.assert_allclose(
        own[SHARES], amr.antibiogram(amr.read_isolates(path)).shared()[SHARES]
    )
    upload(page, limits, "breakpoints")
    assert "several guidelines" in settled(page, "explore").inner_text()
    page.select_option("[name=guideline]", "CLSI 2024")
    settled(page, "explore")
    table = amr.read_breakpoints(limits, guideline="CLSI 2024")
    expected = amr.antibiogram(amr.interpret_isolates(amr.read_isolates(path), table)).shared()
    saved = pd.read_csv(download(page, "explore", "antibiogram.csv"))
    np.testing.assert_allclose(saved[SHARES], expected[SHARES])


def test_a_bad_file_gives_the_librarys_message_and_changes_nothing(page, tmp_path):
    path = tmp_path / "bad.csv"
    path.write_text("country,year,pathogen,antibiotic,tested,resistant\nKenya,2020,eco,CIP,5,9\n")
    with pytest.raises(amr.InputError) as refusal:
        amr.read_counts(path)
    page.set_input_files("header [data-kind=data]", path)
    assert str(refusal.value) == page.wait_for_selector("#problem:not(:empty)").text_content()
    assert "Ciprofloxacin" in choose(page, "explore", drug="Ciprofloxacin").inner_text()
    assert page.locator(".simulated").is_visible()
    upload(page, counts_file(tmp_path / "good.csv"))
    assert page.inner_text("#problem") == ""


def mend(page, **fields):
    for name, value in fields.items():
        field = page.locator(f'#reading [name="{name}"]')
        typed = field.get_attribute("type") == "text"
        field.fill(value) if typed else field.select_option(value)
    page.get_by_role("button", name="Read it again").click()


def test_an_upload_is_mended_on_the_page(page, tmp_path):
    rows = [
        f"K-{700 + i % 20};{1 + i % 9:02}/03/{2022 + i // 20};zzq;{'SR'[i % 4 < 1]};S"
        for i in range(40)
    ]
    (path := tmp_path / "lab.csv").write_text("\n".join(["Fall;Tag;Keim;GNT;CIP", *rows]))
    upload(page, path)
    form = settled(page, "reading")
    assert "unknown codes: 2" in form.inner_text() and form.locator("details[open]").count()
    mend(page, **{"column:Fall": "patient", "column:Tag": "date", "code:zzq": "E. coli"})
    assert "Choose the order" in page.wait_for_selector("#problem:not(:empty)").inner_text()
    page.wait_for_selector("#reading[aria-busy=false] :text('which is not open')")
    mend(page, dates="day", **{"code:GNT": "gentamicin"})
    page.wait_for_selector("#explore[aria-busy=false] h3:has-text('Escherichia coli')")
    shown = cells(choose(page, "explore", drug="Gentamicin").locator(".table").first)
    assert [row[:3] for row in shown] == [["2022", "20", "5"], ["2023", "20", "5"]]


def test_counts_in_another_language_are_mended_on_the_page(page, tmp_path):
    (path := tmp_path / "z.csv").write_text("Land,Jahr,Keim,Mittel,Alle,Fest\nPeru,2020,a,b,50,7\n")
    page.set_input_files("header [data-kind=data]", path)
    page.wait_for_selector("#reading[aria-busy=false] :text('which is not open')")
    mend(page, kind="counts")
    page.wait_for_selector("#reading[aria-busy=false] option[value=tested]", state="attached")
    assert page.locator(".simulated").is_visible()
    roles = ["country", "year", "pathogen", "antibiotic", "tested", "resistant"]
    headers = path.read_text().split()[0].split(",")
    mend(page, **{f"column:{name}": role for name, role in zip(headers, roles, strict=True)})
    page.wait_for_selector("#explore[aria-busy=false] h3:text-is('a, b')")
    assert cells(page.locator("#explore .table").first)[0][:3] == ["2020", "50", "7"]


def test_back_reload_and_a_new_guideline_keep_the_view(page, tmp_path):
    path = counts_file(tmp_path / "own.csv")
    upload(page, path)
    choose(page, "explore", first="2021")
    go(page, "Map", "mapped")
    page.select_option("#atlas [name=year]", "2020")
    settled(page, "mapped")
    for change in page.reload, lambda: page.select_option("[name=guideline]", "EUCAST 2020"):
        change()
        settled(page, "mapped")
        assert page.inner_text(".atlas h3") == "E. coli, Ciprofloxacin, 2020"
    assert "own.csv" in settled(page, "sources").inner_text()
    page.go_back()
    assert settled(page, "explore").locator("h3").inner_text().endswith("2021")


def test_text_from_a_file_stays_text(page, tmp_path):
    path = counts_file(tmp_path / "a.csv", MARKUP, FORMULA)
    named = {"name": "../<b>a.csv", "mimeType": "text/csv", "buffer": path.read_bytes()}
    page.set_input_files("header [data-kind=data]", named)
    page.wait_for_selector("#sources :text('_b_a.csv, 2 rows')")
    assert settled(page, "explore").locator("h3").inner_text() == f"{MARKUP}, {FORMULA}"
    go(page, "Map", "mapped")
    assert page.inner_text(".atlas h3") == f"{MARKUP}, {FORMULA}, 2021"
    assert set(pd.read_csv(download(page, "mapped", "map.csv"))["antibiotic"]) == {f"'{FORMULA}"}
    with download(page, "mapped", "map.xlsx").open("rb") as file:
        rows = openpyxl.load_workbook(file).active
    assert [cell.data_type for row in rows for cell in row if cell.value == FORMULA] == ["s"]

    # With the map open, so that its script meets new data too.
    pd.DataFrame({"organism": MARKUP, "ward": [MARKUP, "b"] * 20, "CIP": "S"}).to_csv(
        path := tmp_path / "lab.txt", index=False
    )
    upload(page, path)
    settled(page, "mapped")
    assert MARKUP in go(page, "Explore", "explore").locator("table").last.inner_text()
    assert MARKUP in go(page, "Predict", "predict").inner_text()
    assert page.locator("b, img[src=x]").count() == 0
    assert page.evaluate("window.ran") is None


def test_an_upload_is_one_visitors_and_is_deleted(visit, server, tmp_path):
    first = visit(server.address)
    upload(first, counts_file(tmp_path / "private.csv", "Private organism"))
    settled(first, "explore")
    assert [path for path in server.scratch.rglob("*") if path.is_file()] == []
    second = visit(server.address)
    settled(second, "sources")
    assert "private" not in second.content().lower()
    assert second.locator(".simulated").is_visible()

    address = "download/{}/explore/trend.csv"
    own, other = (tab.evaluate("Shiny.shinyapp.config.sessionId") for tab in (first, second))
    status = "async address => (await fetch(address)).status"
    assert first.evaluate(status, address.format(own)) == 200
    assert second.evaluate(status, address.format(other)) == 404
    first.close()
    ended = """async address => {
        const end = Date.now() + 240_000;
        for (; Date.now() < end; await new Promise(requestAnimationFrame))
            if ((await fetch(address)).status === 404) return true;
    }"""
    assert second.evaluate(ended, address.format(own))


def test_long_work_shows_progress_and_holds_up_nothing(visit, monkeypatch):
    uvicorn = pytest.importorskip("uvicorn")
    app = pytest.importorskip("amrstats.dashboard.app")
    finish = threading.Event()
    monkeypatch.setitem(app.PANELS, "atlas", lambda view, _: finish.wait() and view.heading("Done"))
    config = uvicorn.Config(
        app.build_app(app.Data().with_example()), lifespan="off", log_config=None
    )
    running = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = "http://{}:{}/".format(*listener.getsockname())
        thread = threading.Thread(target=running.run, args=([listener],))
        thread.start()
        try:
            page = visit(address)
            page.get_by_role("button", name="Map", exact=True).click()
            page.wait_for_selector("#atlas[aria-busy=true] progress")
            go(page, "Interpret", "call")
            assert choose(page, "call", mic="8").locator("dd").inner_text() == "R"
            finish.set()
            assert go(page, "Map", "atlas").inner_text() == "Done"
        finally:
            finish.set()
            running.should_exit = True
            thread.join()
    assert "has stopped" in page.wait_for_selector("#problem:not(:empty)").inner_text()


def test_files_given_open_on_pages_that_the_keyboard_reaches_and_a_phone_fits(
    visit, started, tmp_path
):
    isolates = amr.datasets.example_isolates().query("antibiotic == 'Ciprofloxacin'")
    isolates.to_csv(laboratory := tmp_path / "laboratory.csv", index=False)
    with started(counts_file(tmp_path / "counts.csv"), laboratory) as running:
        page = visit(running.address)
        assert "counts.csv, 2 rows" in settled(page, "sources").inner_text()
        assert page.locator(".simulated").is_visible()
        pages = {
            "Explore": "explore",
            "Map": "mapped",
            "Interpret": "calls",
            "Predict": "predict",
            "Report": "report",
        }
        for name, panel in pages.items():
            page.get_by_role("button", name=name, exact=True).press("Enter")
            assert settled(page, panel).locator("[data-file]").count()
            page.wait_for_selector("[aria-busy=true]", state="detached")
            if name == "Map":
                assert "How far to trust" in page.inner_text("#tested")
            controls = page.locator(":is(input, select, button, summary, .world):visible")
            page.evaluate("window.reached = new Set()")
            page.evaluate("addEventListener('focusin', event => reached.add(event.target))")
            page.evaluate("document.activeElement.blur()")
            controls.first.focus()
            for _ in range(controls.count() + page.locator(".scroll:visible").count()):
                page.keyboard.press("Tab")
            missed = "all => all.filter(one => !reached.has(one)).map(one => one.outerHTML)"
            assert controls.evaluate_all(missed) == []
            for width in 390, 1280:
                page.set_viewport_size({"width": width, "height": 800})
                assert page.evaluate("document.documentElement.scrollWidth") == width
