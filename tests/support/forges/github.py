"""What the loopback GitHub holds and does. This follows GitHub's docs, and has not been compared with it."""

import itertools
import os
import subprocess
import tempfile
import threading
from collections import defaultdict

from tests.support.forges import ACCOUNTS


class Refusal(Exception):
    def __init__(self, status, message, headers=()):
        self.status, self.message, self.headers = status, message, headers


class GitHub:
    kind, token_variable, name = "github", "GH_ENTERPRISE_TOKEN", "project"

    def __init__(self, folder, url):
        self.folder, self.url, self.lock = folder, url, threading.RLock()
        self.tokens = {account: f"token-of-the-{account}-0123" for account in ACCOUNTS}
        self.requests, self.violations, self.unchanged, self.logs = [], [], 0, {}
        self.fault = lambda request: None  # may return `status`, `headers`, `message` and `takes_effect`
        self.stacks, self.has_stacks, self.resolved = {}, True, set()  # the texts that start such threads
        self._pulls, self._ids = {}, itertools.count(100)
        self._reviews, self._lines, self._said = defaultdict(list), defaultdict(list), defaultdict(list)
        self._statuses, self._runs = defaultdict(dict), defaultdict(list)
        (folder / "owner").mkdir(parents=True)
        self._git(
            "init", "--bare", "--template=", "--initial-branch=main", "project.git", cwd=folder / "owner"
        )

    # What people do

    def address(self, account="owner", by=None):
        url = self.url.replace("//", f"//{by}:{self.tokens[by]}@") if by else self.url
        return f"{url}/{account}/project.git"

    def fork(self, account):
        self._git("clone", "--bare", ".", str(self.folder / account / "project.git"))

    def pulls(self):
        return {number: dict(pull) for number, pull in self._pulls.items()}

    def edit(self, number, **changes):
        self._pulls[number] |= changes

    def say(self, number, by, body):
        self._said[number].append(self._comment(number, by, body))

    def review(self, number, by, body="", lines=(), event="COMMENT"):
        with self.lock:
            review = self._comment(number, by, body) | {"state": "COMMENTED" if event == "COMMENT" else event}
            self._reviews[number].append(review)
            for path, line, text in lines:
                place = {
                    "path": path,
                    "original_line": line,
                    "side": "RIGHT",
                    "pull_request_review_id": review["id"],
                }
                place |= {"original_commit_id": self._pulls[number]["head"]}
                self._lines[number].append(self._comment(number, by, text) | place)

    def say_in_thread(self, number, by, body, first=None):
        first = next(found for found in self._lines[number] if first in (None, found["id"]))
        self._lines[number].append(first | self._comment(number, by, body) | {"in_reply_to_id": first["id"]})
        return self._lines[number][-1]

    def replies(self, number):
        bodies = (comment["body"] for comment in (*self._lines[number], *self._said[number]))
        return [body for body in bodies if body.startswith("<!-- rootrun")]

    def set_status(self, commit, name, state, text=""):
        self._statuses[commit][name] = {"context": name, "state": state, "description": text}

    def fail_job(self, number, log):
        run = {"id": (id := next(self._ids)), "name": "test", "status": "completed", "conclusion": "failure"}
        passed = [run | {"name": name, "conclusion": "success"} for name in ("lint", "docs")]
        self._runs[self._pulls[number]["head"]] += [*passed, run | {"app": {"slug": "github-actions"}}]
        self.logs[id] = f"{log}\n##[error]Process completed with exit code 1.\nPost job cleanup.\n"

    def merge(self, number, how, delete=True):
        pull = self._pulls[number]
        with self.lock, tempfile.TemporaryDirectory() as clone:
            self._git("clone", "-q", "--branch", pull["base"], ".", clone)
            steps = {
                "merge": [["merge", "--no-ff", "-m", f"Merge #{number}", pull["head"]]],
                "squash": [
                    ["merge", "--squash", pull["head"]],
                    ["commit", "-m", f"{pull['title']} (#{number})"],
                ],
                "rebase": [["rebase", "--force-rebase", f"origin/{pull['base']}", pull["head"]]],
            }
            for step in (*steps[how], ["push", "origin", f"HEAD:refs/heads/{pull['base']}"]):
                self._git(*step, cwd=clone)
            pull["state"] = "merged"
            if delete and pull["account"] == "owner":
                self._git("branch", "-D", pull["branch"])
                for other in self._pulls.values():
                    if other["state"] == "open" and other["base"] == pull["branch"]:
                        other["base"] = pull["base"]
            self.follow_pushes()

    # What GitHub does

    def follow_pushes(self):
        """A pull request follows its branch, and counts as merged once its base holds it."""
        heads = {
            account: self._heads(account)
            for account in {"owner", *(p["account"] for p in self._pulls.values())}
        }
        for number, pull in self._pulls.items():
            if pull["state"] == "open" and (head := heads[pull["account"]].get(pull["branch"])):
                if head != pull["head"]:
                    source = self.folder / pull["account"] / "project.git"
                    self._git(
                        "fetch", "-q", str(source), f"+refs/heads/{pull['branch']}:refs/pull/{number}/head"
                    )
                    pull["head"] = head
                if not self._git("rev-list", "-1", f"{pull['base']}..{head}"):
                    pull["state"] = "merged"

    def threads(self, number, after="0", **_):
        """The answer to the one GraphQL query, with one thread in a page."""
        firsts, start = [found for found in self._lines[number] if "in_reply_to_id" not in found], int(after)
        nodes = [
            {
                "isResolved": c["body"] in self.resolved,
                "comments": {"nodes": [{"fullDatabaseId": str(c["id"])}]},
            }
            for c in firsts[start : start + 1]
        ]
        page = {"hasNextPage": start + 1 < len(firsts), "endCursor": str(start + 1)}
        return {
            "data": {"repository": {"pullRequest": {"reviewThreads": {"nodes": nodes, "pageInfo": page}}}}
        }

    def handle(self, operation, values, account, query, body):
        owner, _, *values = (int(value) if value.isdigit() and len(value) < 40 else value for value in values)
        route = operation.route.removeprefix("/repos/{owner}/{repo}")
        if route.startswith("/stacks"):
            return self._handle_stacks(operation.method, route, values, query, body)
        match operation.method, route, *values:
            case "GET", "":
                parent = {} if owner == "owner" else {"parent": {"full_name": "owner/project"}}
                return {"full_name": f"{owner}/project", "default_branch": "main", **parent}
            case "GET", "/pulls":
                return [
                    self._pull(n)
                    for n, p in self._pulls.items()
                    if f"{p['account']}:{p['branch']}" == query["head"]
                ]
            case "POST", "/pulls":
                return self._open(body)
            case "GET", "/pulls/{pull_number}", number:
                return self._pull(number)
            case "PATCH", "/pulls/{pull_number}", number:
                if "base" in body and any(number in stack for stack in self.stacks.values()):
                    raise Refusal(422, "Cannot change the base branch of a pull request in a stack.")
                self.edit(number, **body)
                return self._pull(number)
            case "GET", "/pulls/{pull_number}/reviews", number:
                return self._reviews[number]
            case "GET", "/pulls/{pull_number}/comments", number:
                return self._lines[number]
            case "POST", "/pulls/{pull_number}/comments/{comment_id}/replies", number, first:
                return self.say_in_thread(number, account, body["body"], first)
            case "GET", "/issues/{issue_number}/comments", number:
                return self._said[number]
            case "POST", "/issues/{issue_number}/comments", number:
                self.say(number, account, body["body"])
                return self._said[number][-1]
            case "GET", "/collaborators/{username}/permission", name:
                if account == "stranger":
                    raise Refusal(403, "Must have push access to view collaborator permission.")
                return {"permission": {"owner": "admin", "writer": "write"}.get(name, "read")}
            case "GET", "/commits/{ref}/status", commit:
                return {"statuses": list(self._statuses[commit].values())}
            case "GET", "/commits/{ref}/check-runs", commit:
                return {"check_runs": self._runs[commit]}
            case "GET", "/actions/jobs/{job_id}/logs", job:
                raise Refusal(
                    302, "", {"Location": f"{self.url.replace('127.0.0.1', 'localhost')}/logs/{job}"}
                )
        raise AssertionError(f"rootrun has no reason to {operation.method} {operation.route}")

    def _handle_stacks(self, method, route, values, query, body):
        if not self.has_stacks:
            raise Refusal(404, "Not Found")
        if method == "GET":
            return [self._stack(n) for n, pulls in self.stacks.items() if int(query["pull_request"]) in pulls]
        if route.endswith("/unstack"):
            del self.stacks[values[0]]
            return None
        number = values[0] if values else next(self._ids)
        pulls = [*self.stacks.get(number, ()), *body["pull_requests"]]
        unmerged = [self._pulls[pull] for pull in pulls if self._pulls[pull]["state"] != "merged"]
        assert all(below["branch"] == above["base"] for below, above in itertools.pairwise(unmerged))
        assert not any(set(body["pull_requests"]) & set(stack) for stack in self.stacks.values())
        self.stacks[number] = pulls
        return {"number": number}

    def _stack(self, number):
        pulls = map(self._pull, self.stacks[number])
        return {
            "number": number,
            "pull_requests": [{key: p[key] for key in ("number", "state", "merged_at")} for p in pulls],
        }

    def _open(self, body):
        account, _, branch = body["head"].rpartition(":")
        new = {"account": account or "owner", "branch": branch, "base": body["base"], "state": "open"}
        if branch not in self._heads(new["account"]) or body["base"] not in self._heads("owner"):
            raise Refusal(422, "Validation Failed")
        assert not any(new.items() <= pull.items() for pull in self._pulls.values()), "It exists already."
        self._pulls[number := len(self._pulls) + 1] = new | {
            key: body[key] for key in ("title", "body", "draft")
        }
        self._pulls[number]["head"] = None
        self.follow_pushes()
        return self._pull(number)

    def _pull(self, number):
        pull = self._pulls[number]
        head = {"label": f"{pull['account']}:{pull['branch']}", "ref": pull["branch"], "sha": pull["head"]}
        return {key: pull[key] for key in ("title", "body", "draft")} | {
            "number": number,
            "html_url": f"{self.url}/owner/project/pull/{number}",
            "state": "open" if pull["state"] == "open" else "closed",
            "merged_at": "2026-01-01T00:00:00Z" if pull["state"] == "merged" else None,
            "head": head | {"repo": {"full_name": f"{pull['account']}/project"}},
            "base": {"ref": pull["base"]},
        }

    def _comment(self, number, by, body):
        url = f"{self.url}/owner/project/pull/{number}#{(id := next(self._ids))}"
        return {"id": id, "user": {"login": by}, "body": body, "html_url": url}

    def _heads(self, account):
        where = self.folder / account / "project.git"
        listed = self._git(
            "for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads", cwd=where
        )
        return dict(line.split() for line in listed.splitlines())

    def _git(self, *args, cwd=None):
        command = ["git", "-c", "user.name=GitHub", "-c", "user.email=noreply@example.com", *args]
        where, env = cwd or self.folder / "owner/project.git", {"PATH": os.environ["PATH"]}
        return subprocess.run(command, cwd=where, env=env, check=True, capture_output=True, text=True).stdout
