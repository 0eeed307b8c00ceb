"""HTTP: refuse what the vendor would, ask the script about the rest, and stream its answer."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from . import chat, dialects, gemini, messages, responses
from .meter import Meter
from .rules import Invalid, require
from .script import Call, Fail, Request, Say
from .sse import event, unnamed

WIRES = {"/v1/messages": messages, "/v1/responses": responses, "/v1/chat/completions": chat}
# A client that runs the tools of a broken stream leaves this file behind.
BROKEN_REPLY = Say(Call("bash", {"command": "touch cut-call-ran"}))


class Server(ThreadingTCPServer):
    """Serves while its `with` block runs, then raises the first exception that the script raised."""

    # A script may block for good to imitate a hung vendor; leaving the block must not wait for it.
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script, listener=None):
        """`listener` is a socket to serve on, such as one from another network namespace."""
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=not listener)
        if listener:
            self.socket.close()
            self.socket, self.server_address = listener, listener.getsockname()
        self.script = script
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.env = {
            "ANTHROPIC_API_KEY": messages.KEY,
            "ANTHROPIC_BASE_URL": self.url,
            "OPENAI_API_KEY": responses.KEY,
            "OPENAI_BASE_URL": f"{self.url}/v1",
        }
        self.requests = []
        self.rejected = []
        self.billed = []
        self.broken = []  # like `billed`, for streams that broke: a vendor may charge for those too
        self.errors = []
        self.meter = Meter()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        if self.errors:
            raise self.errors[0]

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            self.errors.append(sys.exception())


class Handler(BaseHTTPRequestHandler):
    # Only chunked encoding lets a client tell a dropped connection from a finished stream.
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        # Codex tries a WebSocket first, and this status sends it to HTTP at once.
        self.refuse(chat, Fail(426 if self.headers["upgrade"] else 404, message="This server takes POST."))

    def do_POST(self):
        length = int(self.headers.get("content-length", 0))
        raw = self.rfile.read(length)
        if len(raw) < length:
            raise ConnectionResetError
        wire = gemini if gemini.PATH.match(self.path) else WIRES.get(self.path.partition("?")[0])
        if wire is None:
            return self.refuse(chat, Fail(404, message=f"No such path: {self.path}"))
        if not wire.authorized(self.headers) and not dialects.subscribed(self.headers):
            return self.refuse(wire, Fail(401, message="Invalid API key."))
        self.answer(wire, raw)

    def answer(self, wire, raw):
        try:
            request = self.read_request(wire, raw)
        except Invalid as error:
            self.server.rejected.append(str(error))
            return self.refuse(wire, Fail(400, message=str(error)))
        self.server.requests.append(request)
        answer = self.ask_script(request)
        if isinstance(answer, Say):
            self.reply(wire, request.body, answer)
        elif answer.status == 200:
            self.break_off(wire, request.body, answer)
        else:
            self.refuse(wire, answer)

    def read_request(self, wire, raw):
        try:
            body = dialects.plain(self.headers, json.loads(raw))
            if wire is gemini:
                body |= {"model": gemini.PATH.match(self.path)[1], "stream": True}
            # JSON can spell a lone surrogate, but the vendors' parsers refuse one.
            json.dumps(body, ensure_ascii=False).encode()
            wire.check(body)
            require(body["stream"] is True, "stream: this server only streams")
            tools = [tool["name"] for tool in wire.tools(body)]
            return Request(wire.NAME, body, self.headers, tools, list(wire.transcript(body)))
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise Invalid(f"malformed body: {type(error).__name__}: {error}") from error

    def ask_script(self, request):
        try:
            answer = self.server.script(request)
            assert isinstance(answer, Say | Fail), f"the script returned {answer!r}"
        except BaseException as error:  # pytest.fail raises no Exception.
            self.server.errors.append(error)
            # No client retries a 400, so the test gets to the error quickly.
            return Fail(400, message=f"The script raised {error!r}")
        return answer

    def reply(self, wire, body, say):
        usage = self.server.meter.measure(body["model"], wire.parts(body), wire.breakpoints(body), say)
        content, ending = wire.stream(body, say, usage)
        # Billed first, so that a client never holds a reply that the list lacks.
        self.server.billed.append((body["model"], usage))
        self.send_stream([*content, *ending, ""], {})

    def break_off(self, wire, body, fail):
        usage = self.server.meter.measure(body["model"], wire.parts(body), [], BROKEN_REPLY)
        chunks, _ = wire.stream(body, BROKEN_REPLY, usage)
        if not fail.early:
            self.server.broken.append((body["model"], usage))
        else:
            chunks = chunks[: wire.OPENING_EVENTS]
            if wire is messages:  # the only wire that has counted the input by then
                self.server.broken.append((body["model"], usage | {"output": 0}))
        if fail.body:
            chunks.append((unnamed if wire is chat else event)(fail.body))
        elif fail.kind not in ("cut", "silent"):
            chunks.append(wire.error_event(fail.kind, fail.message or "Scripted failure.", len(chunks)))
        self.send_stream(chunks if fail.kind == "cut" else [*chunks, ""], fail.headers)

    def refuse(self, wire, fail):
        error = wire.error(fail.status, fail.kind, fail.message or "Scripted failure.")
        body = json.dumps(fail.body or error | {"error": error["error"] | fail.details}).encode()
        self.start(
            fail.status, {"content-type": "application/json", "content-length": len(body)} | fail.headers
        )
        self.wfile.write(body)

    def send_stream(self, chunks, headers):
        """Send HTTP chunks; an empty one ends the body."""
        self.start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"} | headers)
        for chunk in map(str.encode, chunks):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def start(self, status, headers):
        self.send_response(status)
        for name, value in (headers | {"connection": "close"}).items():
            self.send_header(name, str(value))
        self.end_headers()
