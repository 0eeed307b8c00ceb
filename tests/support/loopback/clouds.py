"""What Bedrock, Vertex and Azure add to the usual wires: their paths, credentials and framing."""

import base64
import hashlib
import hmac
import json
import re
import struct
import zlib
from urllib.parse import parse_qs, quote, unquote

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding

from . import chat, messages, responses
from .rules import require
from .script import Fail
from .server import Handler

AWS_ID, AWS_SECRET, AWS_SESSION = "AKIDDUMMY", "dummy-aws-secret", "dummy-aws-session"
BEDROCK_KEY, AZURE_KEY, AZURE_SECRET = "dummy-bedrock-key", "dummy-azure-key", "dummy-azure-secret"
GOOGLE_TOKEN, AZURE_TOKEN = "dummy-google-token", "dummy-azure-token"

_ENDINGS = {"messages": messages, "responses": responses, "completions": chat}
_MODEL_IN_PATH = re.compile(r"/models?/([^/]+)(/invoke-with-response-stream|:streamRawPredict)$")
_SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


class CloudHandler(Handler):
    """The server gets `signed_in`, a list of each call's path and of what its credentials proved.

    It needs `google_key`, the public key of a service account.
    """

    def do_POST(self):
        raw = self.rfile.read(int(self.headers["content-length"]))
        if self.path.endswith("/token"):
            return self.give_token({name: values[0] for name, values in parse_qs(raw.decode()).items()})
        wire = _ENDINGS.get(self.path.rpartition("/")[2], messages)
        if not (who := self.caller(raw)):
            return self.refuse(wire, Fail(403, message="The credentials are not valid."))
        self.server.signed_in.append((self.path, who))
        self.answer(wire, raw)

    def do_GET(self):
        """Microsoft's library asks its authority where the token endpoint is."""
        base = f"https://{self.headers['host']}/adfs"
        self.send_json(
            200,
            {
                "issuer": base,
                "authorization_endpoint": f"{base}/authorize",
                "token_endpoint": f"{base}/token",
            },
        )

    def give_token(self, form):
        token = None
        if "assertion" in form and self.scope_signed_by_google_key(form["assertion"]).endswith(
            "/cloud-platform"
        ):
            token = GOOGLE_TOKEN
        elif form.get("client_secret") == AZURE_SECRET and form["scope"] == "https://ai.azure.com/.default":
            token = AZURE_TOKEN
        granted = {"access_token": token, "token_type": "Bearer", "expires_in": 3600}
        self.send_json(*((200, granted) if token else (400, {"error": "invalid_grant"})))

    def scope_signed_by_google_key(self, jwt):
        signed, _, signature = jwt.rpartition(".")
        claims, signature = (
            base64.urlsafe_b64decode(f"{part}==") for part in (signed.split(".")[1], signature)
        )
        try:
            self.server.google_key.verify(signature, signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        except InvalidSignature:
            return ""
        return json.loads(claims)["scope"]

    def caller(self, raw):
        given = self.headers["authorization"] or f"Bearer {self.headers['api-key']}"
        if not (found := _SIGNED.fullmatch(given)):
            known = (BEDROCK_KEY, AZURE_KEY, GOOGLE_TOKEN, AZURE_TOKEN)
            return next((token for token in known if given == f"Bearer {token}"), None)
        id, scope, names, signature = found.groups()
        # Signature Version 4, from AWS's description of it. The path is escaped a second time.
        lines = "".join(f"{name}:{' '.join(self.headers[name].split())}\n" for name in names.split(";"))
        request = "\n".join(["POST", quote(self.path), "", lines, names, hashlib.sha256(raw).hexdigest()])
        digest = hashlib.sha256(request.encode()).hexdigest()
        key = f"AWS4{AWS_SECRET}".encode()
        for part in [*scope.split("/"), f"AWS4-HMAC-SHA256\n{self.headers['x-amz-date']}\n{scope}\n{digest}"]:
            key = hmac.digest(key, part.encode(), "sha256")
        valid = (id, signature, self.headers["x-amz-security-token"]) == (AWS_ID, key.hex(), AWS_SESSION)
        return "/".join(scope.split("/")[1:3]) if valid and "host" in names.split(";") else None

    def read_request(self, wire, raw):
        if found := _MODEL_IN_PATH.search(self.path):
            body, on_vertex = json.loads(raw), found[2].startswith(":")
            require(body.pop("anthropic_version", None), "anthropic_version: Field required")
            require(not {"model", "cache_control"} & body.keys(), "body: Extra inputs are not permitted")
            raw = json.dumps(body | {"model": unquote(found[1])} | ({} if on_vertex else {"stream": True}))
        return super().read_request(wire, raw)

    def send_stream(self, chunks, headers):
        if self.path.endswith("/invoke-with-response-stream"):
            return self.send_body(
                200, "application/vnd.amazon.eventstream", b"".join(map(_frame, filter(None, chunks)))
            )
        return super().send_stream(chunks, headers)

    def send_json(self, status, value):
        self.send_body(status, "application/json", json.dumps(value).encode())

    def send_body(self, status, kind, body):
        self.start(status, {"content-type": kind, "content-length": len(body)})
        self.wfile.write(body)


def _frame(event):
    """A server-sent event, as a message of AWS's binary event stream."""
    data = event.partition("data: ")[2].strip()
    payload = json.dumps({"bytes": base64.b64encode(data.encode()).decode()}).encode()
    fields = {b":event-type": b"chunk", b":content-type": b"application/json", b":message-type": b"event"}
    headers = b"".join(bytes([len(k)]) + k + struct.pack(">BH", 7, len(v)) + v for k, v in fields.items())
    prelude = struct.pack(">II", len(headers) + len(payload) + 16, len(headers))
    message = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + payload
    return message + struct.pack(">I", zlib.crc32(message))
