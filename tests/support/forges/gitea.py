"""A real Gitea on loopback. It is served under a path, as many companies serve theirs."""

import itertools
import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.support.forges import ACCOUNTS
from tests.support.world import tool, wait_for

SETTINGS = """
WORK_PATH = {folder}
RUN_USER = {user}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/git/
USE_SUB_URL_PATH = true
LOCAL_ROOT_URL = http://127.0.0.1:{port}/git/
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = 127.0.0.1
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = {ssh_port}
SSH_SERVER_HOST_KEYS = {folder}/host_key
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/db.sqlite
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
[api]
MAX_RESPONSE_ITEMS = 3
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
"""
WORKFLOW = {
    ".gitea/workflows/ci.yml": "on: pull_request\njobs:\n  test:\n    runs-on: here\n    steps: [run: make]\n"
}


@contextmanager
def running_gitea():
    """Yields a function that makes a new repository."""
    user = pwd.getpwnam("nobody") if os.getuid() == 0 else pwd.getpwuid(os.getuid())  # it refuses to be root
    with tempfile.TemporaryDirectory(prefix="rootrun-gitea-") as name:
        folder = Path(name)
        with socket.create_server(("127.0.0.1", 0)) as web, socket.create_server(("127.0.0.1", 0)) as ssh:
            port, ssh_port = web.getsockname()[1], ssh.getsockname()[1]
        settings = SETTINGS.format(folder=folder, port=port, ssh_port=ssh_port, user=user.pw_name)
        (folder / "app.ini").write_text(settings)
        _make_key(folder / "host_key")
        program = shutil.copy(tool("gitea"), folder)  # that account may be unable to reach the original
        for path in (folder, *folder.iterdir()):
            os.chown(path, user.pw_uid, -1)
        env = {"HOME": name, "USER": user.pw_name, "PATH": "/usr/local/bin:/usr/bin:/bin"}
        how = {"user": user.pw_uid, "cwd": folder, "env": env, "stdin": subprocess.DEVNULL}
        gitea, tokens = [program, "-c", str(folder / "app.ini")], {}
        subprocess.run([*gitea, "migrate"], check=True, stdout=subprocess.DEVNULL, **how)
        for account in ACCOUNTS:
            create = ["admin", "user", "create", "--username", account, "--email", f"{account}@example.com"]
            create += ["--random-password", "--must-change-password=false", "--admin=false"]
            create += ["--access-token", "--access-token-scopes", "all"]
            tokens[account] = re.search(
                "[0-9a-f]{40}", subprocess.check_output([*gitea, *create], text=True, **how)
            )[0]
        url, numbers = f"http://127.0.0.1:{port}/git", itertools.count()
        with subprocess.Popen(
            [*gitea, "web"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **how
        ) as server:
            try:
                with httpx2.Client(base_url=url, timeout=60, trust_env=False) as client:
                    wait_for(lambda: server.poll() is not None or _is_up(client))
                    yield lambda: Gitea(client, url, tokens, f"project{next(numbers)}")
            finally:
                server.kill()


def _make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)


def _is_up(client):
    with suppress(httpx2.TransportError):
        return client.get("/api/v1/version").is_success


class Gitea:
    kind, token_variable = "gitea", "GITEA_TOKEN"

    def __init__(self, client, url, tokens, name):
        self._client, self.url, self.tokens, self.name = client, url, tokens, name
        self.here = f"/repos/owner/{name}"
        self.call("POST", "/user/repos", name=name, default_branch="main")
        self.call("PUT", f"{self.here}/collaborators/writer", permission="write")

    def call(self, method, path, by="owner", expect=True, **body):
        headers = {"Authorization": f"token {self.tokens[by]}"}
        reply = self._client.request(method, f"/api/v1{path}", json=body or None, headers=headers)
        if not expect:
            return reply.is_success
        assert reply.is_success, reply.text
        return reply.json() if "json" in reply.headers.get("content-type", "") and reply.text else reply.text

    def address(self, account="owner", by=None):
        """Of the repository, or of an account's fork. With `by`, it holds that account's credentials."""
        url = self.url.replace("//", f"//{by}:{self.tokens[by]}@") if by else self.url
        return f"{url}/{account}/{self.name}.git"

    def ssh_address(self, key):
        """Make a key at this path, and let the owner log in with it."""
        _make_key(key)
        self.call("POST", "/user/keys", title=self.name, key=Path(f"{key}.pub").read_text())
        return self.call("GET", self.here)["ssh_url"]

    def fork(self, account):
        self.call("POST", f"{self.here}/forks", by=account, name=self.name)

    def pulls(self):
        pages = (self.call("GET", f"{self.here}/pulls?state=all&page={page}") for page in itertools.count(1))
        found = itertools.chain.from_iterable(itertools.takewhile(bool, pages))
        return {
            pull["number"]: {key: pull[key] for key in ("title", "body", "draft")}
            | {"state": "merged" if pull["merged"] else pull["state"]}
            | {"branch": pull["head"]["label"], "base": pull["base"]["ref"], "head": pull["head"]["sha"]}
            for pull in sorted(found, key=lambda pull: pull["number"])
        }

    def edit(self, number, **changes):
        self.call("PATCH", f"{self.here}/pulls/{number}", by="writer", **changes)

    def say(self, number, by, body):
        self.call("POST", f"{self.here}/issues/{number}/comments", by=by, body=body)

    def review(self, number, by, body="", lines=(), event="COMMENT"):
        """`lines` has a path, a line and a text for each comment."""
        comments = [{"path": path, "new_position": line, "body": text} for path, line, text in lines]
        review = {
            "body": body,
            "comments": comments,
            "event": event,
            "commit_id": self.pulls()[number]["head"],
        }
        self.call("POST", f"{self.here}/pulls/{number}/reviews", by=by, **review)

    def replies(self, number):
        bodies = (comment["body"] for comment in self.call("GET", f"{self.here}/issues/{number}/comments"))
        return [body for body in bodies if body.startswith("<!-- rootrun")]

    def page(self, number):
        return self._client.get(f"/owner/{self.name}/pulls/{number}").text

    def set_status(self, commit, name, state, text=""):
        self.call("POST", f"{self.here}/statuses/{commit}", context=name, state=state, description=text)

    def fail_job(self, number, log):
        """Act as the runner of WORKFLOW's jobs, and pass all of them but this pull request's."""
        token, headers = self.call("POST", f"{self.here}/actions/runners/registration-token")["token"], {}

        def runner(action, **body):
            reply = self._client.post(
                f"/api/actions/runner.v1.RunnerService/{action}", json=body, headers=headers
            )
            assert reply.is_success, reply.text
            return reply.json()

        made = runner("Register", name="runner", token=token, labels=["here"])["runner"]
        headers |= {"x-runner-uuid": made["uuid"], "x-runner-token": made["token"]}
        while task := runner("FetchTask").get("task"):
            fails = task["context"]["event"]["number"] == number
            rows = [{"time": "2026-01-01T00:00:00Z", "content": line} for line in log.splitlines()]
            runner("UpdateLog", taskId=task["id"], index=0, rows=rows, noMore=True)
            runner(
                "UpdateTask",
                state={"id": task["id"], "result": "RESULT_FAILURE" if fails else "RESULT_SUCCESS"},
            )

    def merge(self, number, how, delete=True):
        """Gitea refuses while it is still checking a push."""
        path = f"{self.here}/pulls/{number}/merge"
        wait_for(lambda: self.call("POST", path, expect=False, Do=how, delete_branch_after_merge=delete))
