"""The application, and the server that runs it."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable

import anyio
import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse
from starlette.exceptions import HTTPException

from rootrun import __version__
from rootrun.base.text import one_line, printable
from rootrun.errors import RootrunError
from rootrun.project.requests import InvalidRequest
from rootrun.web.access import failure, guarded
from rootrun.web.document import document
from rootrun.web.routes import router
from rootrun.web.runs import Runs, Unknown

MAX_BODY_BYTES = 1_000_000
LINGER_SECONDS = 1.5  # lets an open page show how the drain ended

_SEE = "See /openapi.json."


def serve(
    runs: Runs, token: str, listener: socket.socket, ask_to_stay: Callable[[], object] = lambda: None
) -> None:
    """Serve until a signal arrives."""
    app = _application(runs, lambda: not server.should_exit)
    app.state.ask_to_stay = ask_to_stay
    config = uvicorn.Config(
        guarded(app, token),
        lifespan="off",
        ws="none",
        proxy_headers=False,
        access_log=False,  # the page's address has the token in it
        log_level="error",
        timeout_graceful_shutdown=3,
    )
    # asyncio sets this only on sockets of its own making. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = uvicorn.Server(config)
    server.run([listener])


def serve_beside(runs: Runs, token: str, descriptor: int) -> None:
    """Serve on a socket that was inherited from a drain, until that drain closes our standard input.

    Any output asks the drain to leave it open.
    """

    def follow_parent() -> None:
        os.read(0, 1)
        time.sleep(LINGER_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=follow_parent, daemon=True).start()
    serve(runs, token, socket.socket(fileno=descriptor), lambda: os.write(1, b"\n"))


def _application(runs: Runs, is_open: Callable[[], bool]) -> FastAPI:
    app = FastAPI(
        title="rootrun",
        version=__version__,
        docs_url=None,  # these two load from the network
        redoc_url=None,
        redirect_slashes=False,
        max_body_size=MAX_BODY_BYTES,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.runs, app.state.open, app.state.changing = runs, is_open, anyio.Lock()
    app.include_router(router)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return HTMLResponse(document())

    @app.exception_handler(RootrunError)
    async def refused(request: Request, error: RootrunError) -> Response:
        status = 404 if isinstance(error, Unknown) else 422 if isinstance(error, InvalidRequest) else 409
        return failure(status, printable(error.cause), printable(error.hint))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        causes, hints = [], []
        for problem in error.errors()[:20]:
            where = ".".join(map(str, problem["loc"][1:])) or problem["loc"][0]
            causes.append(one_line(f"{where}: {problem['msg'].rstrip('.')}.", 500))
            hints.append(problem.get("ctx", {}).get("hint", _SEE))
        return failure(422, "\n".join(causes), " ".join(dict.fromkeys(hints)))

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        return failure(error.status_code, f"{error.detail}.", _SEE, dict(error.headers or {}))

    return app
