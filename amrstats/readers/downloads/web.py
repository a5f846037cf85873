"""Requests that are tried again a few times, and a cache that holds only whole results."""

import hashlib
import json
import os
import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep, time
from typing import IO, Any

import httpx
import pandas as pd
import truststore
from platformdirs import user_cache_path

from amrstats.errors import InputError
from amrstats.readers.files import check_size
from amrstats.storage import PathLike, atomic_path

#: Seconds to wait before each further attempt.
WAITS = (1, 3, 9)
CACHE_DAYS = 30
_TIMEOUT = httpx.Timeout(90, connect=15)
_LONGEST_WAIT = 60
# The World Bank answers 400 at random, and the same request then succeeds.
_PASSING = {400, 408, 425, 429, 500, 502, 503, 504}


class Service:
    """A connection whose failures are retried, and then raised as an `InputError`."""

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def json(self, url: str, params: Mapping[str, str | int]) -> Any:
        return self._get(url, params, lambda reply: json.loads(b"".join(_chunks(reply))))

    def download(self, url: str, file: IO[bytes]) -> None:
        def save(reply: httpx.Response) -> None:
            file.seek(0)
            file.truncate()
            file.writelines(_chunks(reply))

        self._get(url, None, save)

    def _get(
        self,
        url: str,
        params: Mapping[str, str | int] | None,
        read: Callable[[httpx.Response], Any],
    ) -> Any:
        for wait in [*WAITS, None]:
            asked = 0
            try:
                with self._client.stream("GET", url, params=params) as reply:
                    if reply.is_success:
                        return read(reply)
                    problem = f"status {reply.status_code}"
                    if reply.status_code not in _PASSING:
                        break
                    with suppress(ValueError):
                        asked = int(reply.headers.get("Retry-After", 0))
            except (httpx.InvalidURL, httpx.UnsupportedProtocol) as error:
                raise InputError(f"{url!r} is not a web address ({error}).") from error
            except (json.JSONDecodeError, UnicodeDecodeError):
                problem = "a reply that is not JSON"
            except httpx.HTTPError as error:
                problem = str(error) or type(error).__name__
            if wait is not None:
                sleep(max(wait, min(asked, _LONGEST_WAIT)))
        raise InputError(
            f"Could not fetch {url} ({problem}). Check the connection and try again later, or "
            "download the file in a browser and read that."
        )


@contextmanager
def connect() -> Iterator[Service]:
    headers = {"User-Agent": "amrstats"}
    # A hospital's proxy signs with a certificate that only the system's store holds. Where the
    # user names a store, httpx takes that.
    named = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
    trust = True if named else truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with httpx.Client(
        timeout=_TIMEOUT, follow_redirects=True, headers=headers, verify=trust
    ) as client:
        yield Service(client)


def cache_folder(folder: PathLike | None) -> Path:
    return user_cache_path("amrstats") if folder is None else Path(folder).expanduser()


def cached(
    request: str, fetch: Callable[[], pd.DataFrame], folder: PathLike | None, refresh: bool
) -> pd.DataFrame:
    """Return a recent result of the same request, or else fetch it and keep it."""
    file = cache_folder(folder) / f"{hashlib.sha256(request.encode()).hexdigest()[:20]}.parquet"
    # A missing or damaged entry is simply fetched again.
    with suppress(OSError, ValueError):
        if not refresh and time() - file.stat().st_mtime < CACHE_DAYS * 86_400:
            return pd.read_parquet(file)
    result = fetch()
    with atomic_path(file) as draft:
        result.to_parquet(draft)
    return result


def _chunks(reply: httpx.Response) -> Iterator[bytes]:
    size = 0
    for chunk in reply.iter_bytes():
        size += len(chunk)
        check_size(str(reply.url), size)
        yield chunk
