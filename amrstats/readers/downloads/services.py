"""`fetch_worldbank` and `fetch_glass`: the publishers' services to tidy tables."""

import re
import tempfile
from collections.abc import Iterable
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from amrstats.checks import listed
from amrstats.errors import InputError, warn
from amrstats.parallel import progress
from amrstats.readers.counts.read import tidy_counts
from amrstats.readers.downloads.web import Service, cache_folder, cached, connect
from amrstats.readers.files import each, naming
from amrstats.readers.worldbank import join_panels, read_worldbank, to_panel
from amrstats.storage import PathLike

WORLDBANK_API = "https://api.worldbank.org/v2"
WORLDBANK_BULK = "https://databank.worldbank.org/data/download/WDI_CSV.zip"
GLASS_API = "https://xmart-api-public.who.int/DATA_/RELAY_GLASS_AMR"

MAX_PAGES = 1_000
_PAGE_ROWS = 10_000
_INDICATOR = re.compile(r"\w[\w.-]*", re.ASCII)
_GLASS_FIELDS = [
    "IND_CODE", "DIM_TIME", "DIM_GEO_CODE_ISO3", "DIM_MEMBER_1_CODE", "DIM_MEMBER_2_CODE",
    "DIM_MEMBER_3_CODE", "VALUE_NUMERIC", "VALUE_LABEL",
]  # fmt: skip


class _NoSuchIndicator(InputError):
    """The service works, but has nothing under this code."""


def fetch_worldbank(
    indicators: str | Iterable[str] | None = None,
    *,
    refresh: bool = False,
    cache: PathLike | None = None,
    url: str | None = None,
) -> pd.DataFrame:
    """Download World Bank indicators, as `read_worldbank` would return them.

    An indicator that is archived or unknown is named in a warning, and the others are kept.
    This has been tested on recorded replies, not on the live service.

    Parameters
    ----------
    indicators : str or list of str, optional
        Codes such as "SP.POP.TOTL". By default, all World Development Indicators, from the bulk
        file of about 280 MB.
    refresh : bool
        Download again, even if the cache has a copy from the last 30 days.
    cache : str or Path, optional
        The cache's folder, in place of the user's own.
    url : str, optional
        A mirror: of the API's root if `indicators` are given, and otherwise of the bulk zip.

    Examples
    --------
    With a network::

        panel = amr.fetch_worldbank(["SP.POP.TOTL", "SH.MED.PHYS.ZS"])
    """
    if indicators is None:
        url = url or WORLDBANK_BULK
        return cached(url, partial(_bulk, url, cache_folder(cache)), cache, refresh)

    codes = list(dict.fromkeys(str(code).strip().upper() for code in each(indicators, "indicator")))
    if bad := [code for code in codes if not _INDICATOR.fullmatch(code)]:
        raise InputError(f"Give indicators by their codes, such as 'SP.POP.TOTL': {listed(bad)}.")
    panels, notes, missing = [], [], []
    with connect() as service, progress("Fetching from the World Bank", len(codes)) as advance:
        for code in codes:
            address = f"{(url or WORLDBANK_API).rstrip('/')}/country/all/indicator/{code}"
            try:
                panel = cached(address, partial(_indicator, service, address, code), cache, refresh)
            except _NoSuchIndicator as error:
                missing.append(str(error))
            else:
                panels.append(panel)
                notes += panel.attrs["notes"]
            advance()
    if not panels:
        raise InputError(" ".join([*missing, "Look up the codes at data.worldbank.org."]))
    left_out = [f"{note} It was left out." for note in missing]
    warn(*left_out)
    return join_panels(panels, notes + left_out)


def fetch_glass(
    *, refresh: bool = False, cache: PathLike | None = None, url: str | None = None
) -> pd.DataFrame:
    """Download WHO GLASS's counts for every country, as `read_counts` would return them.

    This has been tested on simulated replies, not on the live service.

    Parameters
    ----------
    refresh : bool
        Download again, even if the cache has a copy from the last 30 days.
    cache : str or Path, optional
        The cache's folder, in place of the user's own.
    url : str, optional
        A mirror of the WHO's table `RELAY_GLASS_AMR`.

    Examples
    --------
    With a network::

        counts = amr.fetch_glass()
    """
    url = url or GLASS_API
    return cached(url, partial(_glass, url), cache, refresh)


def _bulk(url: str, folder: Path) -> pd.DataFrame:
    # The system's temporary folder may be too small, or held in memory.
    folder.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix=".amrstats-", dir=folder) as scratch,
        connect() as service,
        progress("Fetching the World Development Indicators"),
    ):
        path = Path(scratch, "WDI_CSV.zip")
        with path.open("wb") as file:
            service.download(url, file)
        panel = read_worldbank(path)
    panel.attrs["notes"].insert(0, f"Fetched from {url} on {date.today()}.")
    return panel


def _indicator(service: Service, address: str, code: str) -> pd.DataFrame:
    def page(number: int) -> tuple[int, int, list[tuple]]:
        reply = service.json(address, {"format": "json", "per_page": _PAGE_ROWS, "page": number})
        return _worldbank_page(reply, code, first=number == 1)

    # Only the first reply's count of pages can be trusted.
    pages, total, rows = page(1)
    if pages > MAX_PAGES:
        raise InputError(f"{code} has {pages:,} pages; the limit is {MAX_PAGES:,}.")
    for number in range(2, pages + 1):
        rows += page(number)[2]
    if (arrived := len({row[:3] for row in rows})) != total:
        raise InputError(
            f"The World Bank announced {total:,} rows of {code} and sent {arrived:,}. Its data may "
            "have been changing: try again."
        )
    table = pd.DataFrame(rows, columns=["iso3", "country", "year", "value"]).assign(indicator=code)
    if table["value"].isna().all():
        raise _NoSuchIndicator(f"The World Bank has no values of {code}.")
    with naming(code):
        panel, remarks = to_panel(table)
    panel.attrs = {"notes": [f"{code}, fetched on {date.today()}: {r}" for r in remarks]}
    return panel


def _worldbank_page(reply: Any, code: str, first: bool) -> tuple[int, int, list[tuple]]:
    """Return the pages, the total of rows, and this page's rows. Errors come with status 200."""
    try:
        about = reply[0]
        if "message" not in about:
            rows = [
                (
                    r["countryiso3code"] or r["country"]["id"],
                    r["country"]["value"],
                    r["date"],
                    r["value"],
                )
                for r in reply[1] or []
            ]
            return int(about["pages"]), int(about["total"]), rows
        number, text = str(about["message"][0]["id"]), about["message"][0]["value"]
    except (LookupError, TypeError, ValueError):
        raise InputError(
            f"The World Bank's reply for {code} is not in the known form: {str(reply)[:200]}"
        ) from None
    # 120 is a code that never was, and 175 one that is deleted or archived.
    kind = _NoSuchIndicator if first and number in {"120", "175"} else InputError
    raise kind(f"For {code}, the World Bank answered with error {number}: {text.rstrip('.')}.")


def _glass(url: str) -> pd.DataFrame:
    query: dict[str, str | int] = {
        "$filter": "IND_GRP_CODE eq 'AMR_RESISTANCE_ANTIBIOTIC_BOX'",
        "$select": ",".join(_GLASS_FIELDS),
        "$orderby": "Sys_PK",
        "$top": _PAGE_ROWS,
    }
    rows: list[dict] = []
    with connect() as service, progress("Fetching from WHO GLASS"):
        # A service may send fewer rows than were asked for, so only an empty page is the end.
        for _ in range(MAX_PAGES):
            page = _glass_page(service.json(url, query | {"$skip": len(rows)}))
            if not page:
                break
            if page == rows[-len(page) :]:
                raise InputError("GLASS sent the same page twice. Use the dashboard's export.")
            rows += page
        else:
            raise InputError(f"GLASS sent over {MAX_PAGES:,} pages, the limit.")
    if not rows:
        raise InputError("GLASS sent no rows. Try again later, or use the dashboard's export.")
    table = pd.DataFrame(rows, columns=_GLASS_FIELDS)
    table.attrs["notes"] = [f"Fetched from WHO GLASS on {date.today()}."]
    with naming("WHO GLASS"):
        return tidy_counts(table)


def _glass_page(reply: Any) -> list[dict]:
    rows = reply.get("value") if isinstance(reply, dict) else None
    if not isinstance(rows, list) or not all(isinstance(r, dict) and "IND_CODE" in r for r in rows):
        raise InputError(f"GLASS answered with an error or an unknown form: {str(reply)[:200]}")
    return rows
