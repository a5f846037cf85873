"""The server: a Shiny session for each open tab, with its uploads and downloads."""

import asyncio
import logging
import socket
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryDirectory
from typing import Any

import uvicorn
from shiny import App, Inputs, Outputs, Session, reactive, ui
from starlette.applications import Starlette
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from amrstats.dashboard import explore, interpret, maps, predict, reading, report, sources
from amrstats.dashboard.data import Data
from amrstats.dashboard.files import File
from amrstats.dashboard.guard import MAX_UPLOAD, TOO_LARGE, guarded
from amrstats.dashboard.remedies import for_visitors
from amrstats.dashboard.view import DRAWING, View, Writer, rendered
from amrstats.errors import InputError, quietly
from amrstats.parallel import one_thread

PANELS: dict[str, Callable[[View, Data], None]] = {
    "sources": sources.sources,
    "reading": reading.reading,
    "explore": explore.explore,
    "atlas": maps.atlas,
    "mapped": maps.mapped,
    "tested": maps.tested,
    "call": interpret.call,
    "calls": interpret.calls,
    "predict": predict.predict,
    "report": report.report,
}
MAX_FILES = 100
_LONGEST_MESSAGE = 100_000
_MOST_FIELDS = 2_000
_SECONDS_TO_RELOAD = 5
_FAULT = "amrstats has a fault here. The terminal that runs the dashboard has the details."
_log = logging.getLogger(__name__)


@dataclass
class Visit:
    """What one tab has uploaded, and the downloads on offer in each of its panels."""

    data: Data
    files: dict[str, dict[str, Writer]] = field(default_factory=dict)

    def answer(self, panel: str, asked: Mapping[str, Any]) -> dict[str, Any]:
        data, choices = self.data, {name: str(value) for name, value in asked.items()}
        view = View(panel, choices, data.simulated)
        try:
            if choices.get("guideline") in data.guidelines:
                data = data.under(choices["guideline"])
            PANELS[panel](view, data)
        except InputError as error:
            view.warning(for_visitors(error.message))
        except Exception:
            _log.exception("The panel %r failed.", panel)
            view.warning(_FAULT)
        self.files[panel] = view.files
        return view.message() | {"serial": asked.get("serial")}

    def take(self, uploads: list[UploadFile], kind: str | None) -> None:
        """Read the files. A bad one leaves the open data as they were."""
        if not uploads:
            raise InputError("Choose a file.")
        files = [File(_plain_name(upload), upload.file.read()) for upload in uploads]
        if kind in ("breakpoints", "stays"):
            read = self.data.with_stays if kind == "stays" else self.data.with_breakpoints
            with files[0].path() as path:
                self.data = read(path)
        else:
            self.data = replace(self.data, refused=())
            self._open(self.data.recognised(files))

    def mend(self, form: Mapping[str, str]) -> None:
        self._open(reading.corrected(self.data.refused or self.data.files, form))

    def _open(self, files: list[File]) -> None:
        try:
            self.data = self.data.opened(files)
        except InputError:
            self.data = replace(self.data, refused=files)
            raise


def _plain_name(upload: UploadFile) -> str:
    # The readers' messages give the file's name, so it is kept, but not as a path.
    name = PureWindowsPath(upload.filename or "").name[-60:]
    return "".join(c if c.isalnum() or c in " .-()" else "_" for c in name).strip(". ") or "upload"


def _written(name: str, write: Writer) -> bytes:
    with TemporaryDirectory(prefix="amrstats-") as folder, DRAWING:
        write(path := Path(folder, name))
        return path.read_bytes()


def _follow(panel: str, visit: Visit, inputs: Inputs, session: Session) -> None:
    """Answer a panel's latest request, in a thread, so that no page waits for another."""
    started = None

    @reactive.extended_task
    async def answer(asked: Mapping[str, Any]) -> None:
        await session.send_custom_message(
            "view", await asyncio.to_thread(visit.answer, panel, asked)
        )

    @reactive.effect
    def start() -> None:
        nonlocal started
        asked = inputs[panel]()
        if answer.status() != "running" and asked != started:
            started = asked
            answer.invoke(asked)


def build_app(start: Data) -> ASGIApp:
    """Return the dashboard, which every visitor finds open on `start`."""
    visits: dict[str, Visit] = {}
    left: dict[str, Data] = {}

    def server(inputs: Inputs, _: Outputs, session: Session) -> None:
        visit = visits[session.id] = Visit(start)

        @session.on_ended
        def forget() -> None:
            del visits[session.id]
            # A reload looks like a closed tab, so its data wait a moment to be claimed.
            left[session.id] = visit.data
            asyncio.get_running_loop().call_later(_SECONDS_TO_RELOAD, left.pop, session.id, None)
            visit.data, visit.files = start, {}

        for panel in PANELS:
            _follow(panel, visit, inputs, session)

    def visit_of(request: Request) -> Visit:
        if (visit := visits.get(request.path_params["session"])) is None:
            raise HTTPException(404, "This visit has ended. Reload the page.")
        return visit

    # Shiny's own upload has no limit on size, and takes the path to read from the browser.
    async def upload(request: Request) -> Response:
        visit, kind = visit_of(request), request.query_params.get("kind")
        async with request.form(max_files=MAX_FILES, max_fields=_MOST_FIELDS) as form:
            files = [file for file in form.values() if isinstance(file, UploadFile)]
            fields = {name: text for name, text in form.items() if isinstance(text, str)}
            if kind == "reload":
                visit.data = left.pop(fields.get("earlier", ""), visit.data)
            elif kind == "mend":
                await asyncio.to_thread(visit.mend, fields)
            else:
                await asyncio.to_thread(visit.take, files, kind)
        return Response(status_code=204)

    async def download(request: Request) -> Response:
        panel, name = request.path_params["panel"], request.path_params["name"]
        if (write := visit_of(request).files.get(panel, {}).get(name)) is None:
            raise HTTPException(404)
        return Response(
            await asyncio.to_thread(_written, name, write),
            media_type="application/octet-stream",
            headers={"Content-Disposition": f'attachment; filename="{name}"'},
        )

    head = ui.tags.head(ui.HTML(rendered("head.html")))
    body = ui.tags.body(ui.HTML(rendered("dashboard.html", limit=MAX_UPLOAD, too_large=TOO_LARGE)))
    routes = [
        Route("/upload/{session}", upload, methods=["POST"]),
        Route("/download/{session}/{panel}/{name}", download),
        Mount("/", App(ui.tags.html(head, body, lang="en"), server)),
    ]
    handlers: dict[Any, Any] = {
        InputError: lambda _, error: PlainTextResponse(for_visitors(error.message), 400),
        Exception: lambda *_: PlainTextResponse(_FAULT, 500),
    }
    return guarded(Starlette(routes=routes, exception_handlers=handlers))


def serve(start: Data, port: int, ready: Callable[[str], None]) -> None:
    """Serve on loopback until interrupted. `ready` gets the address; port 0 is any free one."""
    config = uvicorn.Config(
        build_app(start),
        lifespan="off",
        log_level="warning",
        proxy_headers=False,
        ws_max_size=_LONGEST_MESSAGE,
        # A tab that the browser has put to sleep keeps its uploads.
        ws_ping_timeout=None,
        timeout_graceful_shutdown=2,
    )
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Port {port} cannot be used: {error.strerror}. Choose another with --port."
        ) from None
    # Notes may quote a visitor's file, so they go on that visitor's page and not the terminal.
    with listener, one_thread(), quietly():
        ready("http://{}:{}/".format(*listener.getsockname()))
        uvicorn.Server(config).run([listener])
