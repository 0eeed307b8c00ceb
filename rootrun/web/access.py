"""Checks the Host, Origin and token of every request, and adds security headers to every response."""

import re
import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rootrun.web.document import policy

# Any port is allowed, so that `ssh -L` works. Checking the host name is what prevents DNS rebinding.
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")


def guarded(app: ASGIApp, token: str) -> ASGIApp:
    safety = {
        "content-security-policy": f"{policy(live=True)}; frame-ancestors 'none'",
        "cache-control": "no-store",
        "referrer-policy": "no-referrer",
        "x-content-type-options": "nosniff",
        "cross-origin-opener-policy": "same-origin",
        "cross-origin-resource-policy": "same-origin",
    }

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(safety)
            await send(message)

        # Routes are matched before escapes are undone, since names and ids may hold a slash.
        scope["path"] = scope["raw_path"].decode("latin-1")
        await (_refusal(scope, token) or app)(scope, receive, send_safely)

    return guard


def failure(status: int, cause: str, hint: str, headers: dict[str, str] | None = None) -> Response:
    return JSONResponse({"cause": cause, "hint": hint}, status, headers)


def _refusal(scope: Scope, token: str) -> Response | None:
    headers = Headers(scope=scope)
    host, hint = headers.get("host", ""), "Use the address that `rootrun serve` printed."
    if not _LOOPBACK.fullmatch(host):
        return failure(403, "This server accepts only the host names 127.0.0.1 and localhost.", hint)
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return failure(403, "This server does not accept requests from other web pages.", hint)
    # No cookie is used: a browser would send it to every port, and a model's code may listen on one.
    scheme, _, given = headers.get("authorization", "").partition(" ")
    known = scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())
    if not known and scope["path"] != "/":  # the page itself holds no data
        hint = "Send the token that `rootrun serve` printed as `Authorization: Bearer TOKEN`."
        return failure(401, "The token is missing or wrong.", hint, {"www-authenticate": "Bearer"})
    return None
