"""The fetchers, against a local server that replays recorded or simulated replies."""

import io
import json
import os
import threading
import zipfile
from contextlib import nullcontext
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pandas as pd
import pytest
import truststore

import amrstats as amr
from amrstats.cli import main
from amrstats.readers.downloads import web


class Replay(BaseHTTPRequestHandler):
    def do_GET(self):
        address = urlsplit(self.path)
        self.server.requests.append(self.path)
        reply = self.server.first.pop(0) if self.server.first else None
        if reply is None:
            reply = self.server.answer(address.path.split("/")[-1], dict(parse_qsl(address.query)))
        status, body, headers = reply if isinstance(reply, tuple) else (200, reply, {})
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Replay) as server:
        server.requests, server.first, server.waits = [], [], []
        server.answer = worldbank
        server.options = {
            "url": f"http://127.0.0.1:{server.server_port}/v2",
            "cache": tmp_path / "cache",
        }
        monkeypatch.setattr(web, "sleep", server.waits.append)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def error(number):
    return [{"message": [{"id": str(number), "key": "Invalid format", "value": "Not found."}]}]


def worldbank(code, query):
    """Three pages of one row each, of which the second is an aggregate."""
    if code == "OLD":
        return error(175)
    page = int(query["page"])
    iso3, iso2, name = [
        ("KEN", "KE", "Kenya"),
        ("", "XD", "High income"),
        ("NAM", "NA", "Namibia"),
    ][page - 1]
    row = {
        "country": {"id": iso2, "value": name},
        "countryiso3code": iso3,
        "date": "2020",
        "value": page,
    }
    return [{"page": page, "pages": 3 if page == 1 else 1, "total": 3}, [row]]


def test_all_pages_are_read_and_aggregates_left_out(server):
    panel = amr.fetch_worldbank("a.b", **server.options)
    assert panel.to_dict("list") == {"iso3": ["KEN", "NAM"], "year": [2020] * 2, "A.B": [1, 3]}


@pytest.mark.parametrize("second", [[{"pages": 3, "total": 3}, None], worldbank("A", {"page": 1})])
def test_the_row_total_is_checked_and_nothing_partial_is_cached(server, second):
    server.first = [None, second]
    with pytest.raises(amr.InputError, match="announced 3 rows of A and sent 2"):
        amr.fetch_worldbank("A", **server.options)
    assert not list(server.options["cache"].glob("*"))


def test_an_archived_indicator_is_named_and_the_others_kept(server):
    with pytest.warns(amr.DataWarning, match="For OLD.*175"):
        panel = amr.fetch_worldbank(["A", "OLD", "B"], **server.options)
    assert list(panel) == ["iso3", "year", "A", "B"]
    assert "OLD" in panel.attrs["notes"][-1]
    with pytest.raises(amr.InputError, match="OLD"):
        amr.fetch_worldbank("OLD", **server.options)


@pytest.mark.parametrize("reply", [error(105), {"odd": 1}, [], [{"pages": 10**6, "total": 1}, []]])
def test_any_other_error_with_status_200_is_not_data(server, reply):
    server.first = [reply]
    with pytest.raises(amr.InputError, match=r"\bA\b"):
        amr.fetch_worldbank(["A", "B"], **server.options)


def test_passing_failures_are_retried(server):
    server.first = [
        (400, b"\xef\xbb\xbf<html>", {}),
        (429, b"", {"Retry-After": 20}),
        (200, b"[{", {"Content-Length": 99}),
        None,
        b"<html>Busy</html>",
    ]
    assert amr.fetch_worldbank("A", **server.options)["A"].tolist() == [1, 3]
    assert server.waits == [1, 20, 9, 1]


@pytest.mark.parametrize(("status", "requests"), [(503, 4), (404, 1)])
def test_retries_are_bounded(server, status, requests):
    server.answer = lambda *_: (status, b"", {})
    with pytest.raises(amr.InputError, match=f"status {status}"):
        amr.fetch_worldbank("A", **server.options)
    assert len(server.requests) == requests


def test_a_code_must_be_a_code(server):
    with pytest.raises(amr.InputError, match="by their codes"):
        amr.fetch_worldbank(["Population, total"], **server.options)
    assert not server.requests


def test_the_cache(server):
    def requests(**options):
        server.requests.clear()
        panel = amr.fetch_worldbank("A", **server.options, **options)
        pd.testing.assert_frame_equal(panel, first)
        assert panel.attrs == first.attrs
        return len(server.requests)

    first = amr.fetch_worldbank("A", **server.options)
    (entry,) = server.options["cache"].iterdir()
    assert (requests(), requests(refresh=True)) == (0, 3)
    os.utime(entry, (0, 0))
    assert requests() == 3
    entry.write_bytes(b"damaged")
    assert (requests(), requests()) == (3, 0)


def test_the_bulk_file_after_a_redirect_and_a_broken_transfer(server):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("WDICSV.csv", "Country Code,Indicator Code,2020\nKEN,A,1\nWLD,A,2\n")
    moved = (301, b"", {"Location": "/moved.zip"})
    server.first = [moved, (200, b"x" * 5000, {"Content-Length": 9999}), moved, content.getvalue()]
    assert amr.fetch_worldbank(**server.options).to_numpy().tolist() == [["KEN", 2020, 1]]
    assert [file.suffix for file in server.options["cache"].iterdir()] == [".parquet"]


def test_recorded_replies(server, shared):
    def recorded(name):
        return json.loads((shared / "data/country/worldbank/native" / f"{name}.json").read_text())

    pages, (archived,) = recorded("api_paged_SP.POP.TOTL"), recorded("api_error175_IC.REG.DURS")
    server.first = [*pages, archived]
    with pytest.warns(amr.DataWarning, match="IC.REG.DURS"):
        panel = amr.fetch_worldbank(["SP.POP.TOTL", "IC.REG.DURS"], **server.options)
    assert panel.shape == (330, 3) and len(server.requests) == 5
    assert panel.set_index(["iso3", "year"]).loc[("ETH", 2025), "SP.POP.TOTL"] == 135_472_051

    about, rows = recorded("api_all_NY.GDP.PCAP.CD_page1of2")
    server.first = [[about, rows], [about, []]]
    with pytest.raises(amr.InputError, match=r"announced 17,024 rows .* sent 10,000"):
        amr.fetch_worldbank("NY.GDP.PCAP.CD", **server.options)
    server.first = [[about | {"pages": 1, "total": 10_000}, rows]]
    # The first 49 of the reply's 157 places are aggregates.
    assert amr.fetch_worldbank("NY.GDP.PCAP.CD", **server.options)["iso3"].nunique() == 108


GLASS = [
    {
        "IND_CODE": f"RESISTANCE_ANTI_BOX_{indicator}",
        "DIM_TIME": "2022",
        "DIM_GEO_CODE_ISO3": iso3,
        "DIM_MEMBER_1_CODE": "BLOOD",
        "DIM_MEMBER_2_CODE": "Escherichia coli",
        "DIM_MEMBER_3_CODE": "Ciprofloxacin",
        "VALUE_NUMERIC": value,
        "VALUE_LABEL": "withheld" if iso3 == "PER" else None,
    }
    for iso3 in ["KEN", "KOS", "PER", "TCD", "Z99", None]
    for indicator, value in [
        ("TOTALSPECIMENISOLATES", 900),
        ("INTERPRETABLEAST", 80.0),
        ("RESISTANT", 81 if iso3 == "TCD" else 10),
        ("PERCENTRESISTANT", 12.5),
    ]
]


def glass(_, query):
    """Pages of three rows, however many are asked for."""
    return {"value": GLASS[int(query["$skip"]) :][:3]}


@pytest.mark.filterwarnings("ignore:The counts. left out:amrstats.DataWarning")
def test_glass(server):
    server.answer = glass
    counts = amr.fetch_glass(**server.options)
    assert counts[["iso3", "year", "specimen", "tested", "resistant"]].to_numpy().tolist() == [
        ["KEN", 2022, "BLOOD", 80, 10],
        ["XKX", 2022, "BLOOD", 80, 10],
    ]
    server.requests.clear()
    pd.testing.assert_frame_equal(amr.fetch_glass(**server.options), counts)
    assert not server.requests


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ({"error": {"message": "Bad filter"}}, "Bad filter"),
        ({"value": []}, "no rows"),
        ({"value": GLASS}, "same page twice"),
    ],
)
def test_glass_failures(server, reply, message):
    server.answer = lambda *_: reply
    with pytest.raises(amr.InputError, match=message):
        amr.fetch_glass(**server.options)


def run(server, *arguments):
    options = [part for name, value in server.options.items() for part in (f"--{name}", value)]
    with pytest.raises(SystemExit) as stop:
        main(["fetch", *map(str, [*arguments, *options])])
    return stop.value.code


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_command_writes_what_the_readers_take(server, tmp_path, name):
    assert run(server, "worldbank", "A", "OLD", "--out", tmp_path / name) == 0
    assert amr.read_worldbank(tmp_path / name)["A"].tolist() == [1, 3]
    server.answer = glass
    assert run(server, "glass", "--out", tmp_path / name) == 0
    assert amr.read_counts(tmp_path / name)["tested"].tolist() == [80, 80]


def test_the_command_leaves_earlier_files_whole(server, tmp_path, capsys):
    ours, theirs = tmp_path / "ours.csv", tmp_path / "theirs.csv"
    theirs.write_text("mine")
    assert run(server, "worldbank", "A", "--out", theirs) == 2
    assert run(server, "worldbank", "A", "--out", ours) == 0
    before = ours.read_text()
    server.answer = lambda *_: (503, b"", {})
    assert run(server, "worldbank", "B", "--out", ours) == 2
    assert "status 503" in capsys.readouterr().err
    assert (theirs.read_text(), ours.read_text()) == ("mine", before)


def test_the_systems_certificates_are_trusted_unless_others_are_named(monkeypatch):
    stores = []
    monkeypatch.setattr(web.httpx, "Client", lambda verify, **_: nullcontext(stores.append(verify)))
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    with web.connect():
        monkeypatch.setenv("SSL_CERT_FILE", "ours.pem")
    with web.connect():
        assert isinstance(stores[0], truststore.SSLContext) and stores[1] is True
