"""Google's generateContent, as far as Gemini CLI needs it. Its model is named in the path."""

import json
import re

from .rules import check_fields, require
from .signing import sign
from .sse import pieces, unnamed

NAME = "gemini"
KEY = "dummy-gemini-key"
PATH = re.compile(r"/v1(?:beta)?/models/([\w.-]+):streamGenerateContent")


def authorized(headers):
    return headers["x-goog-api-key"] == KEY


def tools(body):
    return [tool for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])]


def parts(body):
    return [tools(body), body.get("systemInstruction"), *body["contents"]]


def breakpoints(body):
    return [len(parts(body)) - 1]


def check(body):
    check_fields(body, "body", "model stream contents", "generationConfig systemInstruction toolConfig tools")
    require(body["contents"][-1]["role"] == "user", "contents: the last turn must be the user's")


def transcript(body):
    for part in body.get("systemInstruction", {}).get("parts", []):
        yield "system", part["text"]
    for turn in body["contents"]:
        if turn["role"] == "model":
            yield "reply", ""
            continue
        for part in turn["parts"]:
            yield (
                ("prompt", part["text"])
                if "text" in part
                else ("result", json.dumps(part["functionResponse"]))
            )


def stream(body, say, usage):
    """Return the events of the reply's content, and the one that ends it."""
    said = [{"text": piece} for piece in pieces(say.text)]
    for name, arguments in say.encoded_calls():
        call = {"name": name, "args": json.loads(arguments)}
        said.append({"functionCall": call, "thoughtSignature": sign(call)})
    *content, last = [{"content": {"role": "model", "parts": [part]}, "index": 0} for part in said]
    counts = {
        "promptTokenCount": usage["input"],
        "candidatesTokenCount": usage["output"],
        "totalTokenCount": usage["input"] + usage["output"],
    }
    ending = {"candidates": [last | {"finishReason": say.stop or "STOP"}], "usageMetadata": counts}
    return [unnamed({"candidates": [candidate]}) for candidate in content], [unnamed(ending)]


def error(status, kind, message):
    return {"error": {"code": status, "message": message, "status": kind}}
