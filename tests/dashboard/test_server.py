"""What the server refuses. A foreign name is only ever a header sent to our own server."""

import signal
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from amrstats.cli import main

WEB_SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def answer(server, path="/", headers=None, method="GET"):
    with closing(HTTPConnection(urlsplit(server.address).netloc, timeout=240)) as connection:
        connection.request(method, path, headers=headers or {})
        return connection.getresponse()


def test_it_listens_on_loopback_and_answers_its_own_page(server):
    address = urlsplit(server.address)
    assert address.hostname == "127.0.0.1"
    for host in address.netloc, f"localhost:{address.port}":
        own = {"Host": host, "Origin": f"http://{host}"}
        assert answer(server, "/", own).status == 200
        assert answer(server, "/websocket/", own | WEB_SOCKET).status == 101
    headers = answer(server).headers
    assert headers["Cache-Control"] == "no-store"
    assert headers["Content-Security-Policy"].startswith("default-src 'self'")


@pytest.mark.parametrize(
    "foreign",
    [
        {"Host": "other.invalid"},
        {"Host": "localhost.other.invalid"},
        {"Host": "other.invalid", "Origin": "http://other.invalid"},
        {"Origin": "http://other.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_a_foreign_host_or_origin_is_refused(server, foreign):
    assert answer(server, "/", foreign).status == 403
    assert answer(server, "/upload/x", foreign, "POST").status == 403
    assert answer(server, "/websocket/", foreign | WEB_SOCKET).status == 403


def test_an_upload_is_refused_before_it_is_read(server):
    from amrstats.dashboard.guard import MAX_UPLOAD

    assert answer(server, "/upload/x", {"Content-Length": MAX_UPLOAD + 1}, "POST").status == 413
    assert answer(server, "/upload/x", {"Transfer-Encoding": "chunked"}, "POST").status == 411
    assert answer(server, "/upload/x", method="POST").status == 404
    assert answer(server, "/session/x/upload/y", method="POST").status == 405


def test_a_port_in_use_or_a_missing_file_is_one_message(server, capsys):
    port = str(urlsplit(server.address).port)
    for arguments, cause in (["--port", port], "--port"), (["absent.csv"], "no file absent.csv"):
        with pytest.raises(SystemExit, match="2"):
            main(["dashboard", *arguments])
        assert cause in capsys.readouterr().err


def test_ctrl_c_stops_it_and_leaves_nothing(started):
    with started() as running:
        assert answer(running, "/websocket/", WEB_SOCKET).status == 101
        running.process.send_signal(signal.SIGINT)
        assert running.process.wait(240) in (0, 130)
        assert list(running.scratch.iterdir()) == []
