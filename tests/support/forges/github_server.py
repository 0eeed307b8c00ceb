"""The wire of a GitHub Enterprise server: git over HTTP, tokens, paging, ETags, faults and schemas."""

import base64
import hashlib
import json
import os
import subprocess
import threading
import traceback
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from tests.support.forges.github import GitHub, Refusal
from tests.support.forges.github_schemas import find_operation

PAGE = 2  # items, whatever the client asks for


@contextmanager
def running_github(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.github = github = GitHub(folder, f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield github
        finally:
            server.shutdown()
    assert not github.violations, github.violations[0]


class _Handler(BaseHTTPRequestHandler):
    def _answer(self):
        github, url = self.server.github, urlsplit(self.path)
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        kind, _, secret = self.headers.get("Authorization", "").partition(" ")
        secret = base64.b64decode(secret).decode().partition(":")[2] if kind == "Basic" else secret
        account = next((name for name, token in github.tokens.items() if token == secret), None)
        try:
            with github.lock:
                if ".git/" in url.path:
                    status, headers, body = self._git(github, url, data, account)
                elif url.path.startswith("/logs/"):
                    assert not secret, "Logs are on another host, which must not get the token."
                    status, headers, body = 200, {}, github.logs[int(url.path[6:])].encode()
                elif url.path == "/api/graphql" and account:
                    found = github.threads(**json.loads(data)["variables"])
                    status, headers, body = 200, {}, json.dumps(found).encode()
                elif url.path.startswith("/api/v3/"):
                    status, headers, body = self._api(github, url, data, account)
                    headers |= {"X-GitHub-Enterprise-Version": "3.20.0", "Content-Type": "application/json"}
                else:
                    status, headers, body = 404, {}, b""
        except Exception:
            github.violations.append(f"{self.command} {self.path}\n{traceback.format_exc()}")
            status, headers, body = 400, {}, b"{}"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _answer

    def _git(self, github, url, data, account):
        if not account and "receive-pack" in self.path:
            return 401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, b""
        env = {"PATH": os.environ["PATH"], "GIT_PROJECT_ROOT": str(github.folder), "GIT_HTTP_EXPORT_ALL": "1"}
        env |= {"REQUEST_METHOD": self.command, "PATH_INFO": url.path, "QUERY_STRING": url.query}
        env |= {"REMOTE_USER": account or "", "CONTENT_TYPE": self.headers.get("Content-Type", "")}
        env |= {"HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", "")}
        said = subprocess.run(["git", "http-backend"], input=data, env=env, capture_output=True).stdout
        head, _, body = said.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        if url.path.endswith("/git-receive-pack"):
            github.follow_pushes()
        return int(headers.pop("Status", "200")[:3]), headers, body

    def _api(self, github, url, data, account):
        if not account:
            return 401, {}, b'{"message": "Bad credentials"}'
        query, path = dict(parse_qsl(url.query)), url.path.removeprefix("/api/v3")
        operation, values = find_operation(self.command, path)
        operation.check_request(query, body := json.loads(data) if data else None)
        github.requests.append(request := f"{self.command} {path}")
        if fault := github.fault(request):
            if fault.get("takes_effect"):
                github.handle(operation, values, account, query, body)
            return (
                fault["status"],
                fault.get("headers", {}),
                json.dumps({"message": fault.get("message", "")}).encode(),
            )
        try:
            result = github.handle(operation, values, account, query, body)
        except Refusal as refusal:
            return refusal.status, dict(refusal.headers), json.dumps({"message": refusal.message}).encode()
        if result is None:
            return 204, {}, b""
        result, headers = self._page(result, url, query) if "page" in operation.parameters else (result, {})
        text = json.dumps(operation.full_reply(result)).encode()
        if self.command != "GET":
            return 201 if self.command == "POST" else 200, {}, text
        headers |= {"ETag": f'"{hashlib.sha256(text).hexdigest()}"', "Cache-Control": "private, max-age=60"}
        if self.headers.get("If-None-Match") == headers["ETag"]:
            github.unchanged += 1
            return 304, headers, b""
        return 200, headers, text

    def _page(self, result, url, query):
        key = (
            next(key for key in result if isinstance(result[key], list)) if isinstance(result, dict) else None
        )
        items, page = result[key] if key else result, int(query.get("page", 1))
        link = f'<{self.server.github.url}{url.path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        shown = items[(page - 1) * PAGE : page * PAGE]
        return result | {key: shown} if key else shown, {"Link": link} if len(items) > page * PAGE else {}

    def log_message(self, *_):
        pass
