"""What a script is shown, and what it may answer."""

import json
from dataclasses import dataclass, field


class Request:
    """One accepted request, in terms that are the same on every wire."""

    def __init__(self, wire, body, headers, tools, transcript):
        self.wire = wire
        self.model = body["model"]
        self.body = body
        self.headers = headers
        self.tools = tools
        self.system = "\n".join(text for kind, text in transcript if kind == "system")
        self.prompts = []
        self.results = []
        self.replies = 0
        for kind, text in transcript:
            if kind == "prompt":
                self.prompts.append(text)
                self.results, self.replies = [], 0
            elif kind == "result":
                self.results.append(text)
            elif kind == "reply":
                self.replies += 1

    def __repr__(self):
        return f"<Request {self.wire} {self.model}: {len(self.prompts)} prompts, {self.replies} replies>"


@dataclass
class Call:
    """A tool call. A string for `arguments` is sent as it is, so it need not be JSON."""

    name: str
    arguments: dict | str


class Say:
    """A reply. `stop` is the vendor's own word for why it ended.

    `tier` and `region` are the account's defaults. With `rethinks`, Claude follows its thinking with an empty
    text block and more thinking.
    """

    def __init__(self, *calls, text="", stop=None, usage=True, tier=None, region=None, rethinks=False):
        self.calls = calls
        self.text = text
        self.stop = stop
        self.usage = usage
        self.tier = tier
        self.region = region
        self.rethinks = rethinks

    def encoded_calls(self, output_limits=()):
        """Return (name, JSON) pairs, the last cut short if the reply ran into a limit."""
        calls = [
            (call.name, call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments))
            for call in self.calls
        ]
        if calls and self.stop in output_limits:
            name, arguments = calls.pop()
            calls.append((name, arguments[: len(arguments) * 2 // 3]))
        return calls


@dataclass
class Fail:
    """An HTTP error or, with status 200, a stream that breaks after one whole tool call.

    Such a stream ends in an error event of type `kind`, except that "cut" drops the connection
    and "silent" just stops. With `early`, it breaks before any output.
    """

    status: int
    kind: str = ""
    message: str = ""
    headers: dict = field(default_factory=dict)
    details: dict = field(default_factory=dict)  # more fields for the error object
    early: bool = False
    body: dict | list | None = None  # a vendor's own error or error event, to send as it is
