"""GitHub and GitHub Enterprise, through githubkit."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

import githubkit
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed

from rootrun.base.proxy import is_local
from rootrun.forge import Check, Comment, Forge, Pull
from rootrun.forge.rest import MAX_PAGES, TIMEOUT, Down, Response, RestForge, as_comment, ignoring

MAX_STACK = 100
_FAILED = ("failure", "timed_out")
_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $after) {
        nodes { isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}
"""


@asynccontextmanager
async def connect(url: str, name: str, token: str, token_source: str) -> AsyncIterator[Forge]:
    """The client keeps each reply's ETag. A request for what has not changed costs no rate limit."""
    host = urlsplit(url).hostname or ""
    api = f"https://api.{host}" if host == "github.com" or host.endswith(".ghe.com") else f"{url}/api/v3"
    # Its own retries would repeat a POST that has taken effect.
    client = githubkit.GitHub(
        token, base_url=api, timeout=TIMEOUT, auto_retry=False, trust_env=not is_local(host)
    )
    async with client:
        yield GitHub(client, url, name, token_source)


class GitHub(RestForge):
    """No API version is named, because each release of GitHub Enterprise knows different ones."""

    page_size = {"per_page": 100}  # noqa: RUF012

    def __init__(self, client: githubkit.GitHub[Any], url: str, name: str, token_source: str) -> None:
        super().__init__(url, name, token_source)
        self._client = client

    async def send(self, method: str, path: str, params: dict[str, Any], body: object) -> Response:
        try:
            reply = (await self._client.arequest(method, path, params=params or None, json=body)).raw_response
            return Response(reply.status_code, reply.text, "next" in reply.links)
        except RateLimitExceeded as limit:
            return Response(limit.response.status_code, "", wait=limit.retry_after.total_seconds())
        except RequestFailed as failed:
            status, text = failed.response.status_code, failed.response.text
            limited = status == 429 or (status == 403 and "rate limit" in text)
            return Response(status, text, wait=60 if limited else None)  # the wait that GitHub's docs ask for
        except RequestError as error:
            return Response(0, repr(error.exc))

    async def find(self, branches: Collection[str], since: float) -> list[Pull]:
        owner = self.source.partition("/")[0]
        return [
            self.as_pull(pull)
            for branch in branches
            async for pull in self.pages(f"{self.here}/pulls", state="all", head=f"{owner}:{branch}")
            if self.is_ours(pull)
        ]

    async def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        fork = {} if self.source == self.name else {"head_repo": self.source}
        return await self.create(branch, base=base, title=title, body=body, draft=draft, **fork)

    async def comments(self, number: int) -> list[Comment]:
        comments, hidden = [], set()
        async for review in self.pages(f"{self.here}/pulls/{number}/reviews"):
            if review["state"] in ("PENDING", "DISMISSED"):
                hidden.add(review["id"])
            else:
                comments.append(as_comment("R", review, approves=review["state"] == "APPROVED"))
        async for found in self.pages(f"{self.here}/pulls/{number}/comments"):
            if found["pull_request_review_id"] not in hidden:
                first = found.get("in_reply_to_id")
                line = None if found.get("side") == "LEFT" else found.get("original_line")
                place = {"path": found["path"], "line": line, "commit": found["original_commit_id"]}
                thread = {"thread": first or found["id"], "follows": f"C{first}" if first else ""}
                comments.append(as_comment("C", found, **place, **thread))
        return comments + [
            as_comment("G", c) async for c in self.pages(f"{self.here}/issues/{number}/comments")
        ]

    async def resolved(self, number: int) -> set[int]:
        """Only the GraphQL API knows. Where that is refused, every thread counts as open."""
        owner, name = self.name.split("/")
        url = f"{str(self._client.config.base_url).rstrip('/').removesuffix('/v3')}/graphql"
        variables, found = {"owner": owner, "name": name, "number": number}, set[int]()
        with ignoring(403, 404):
            for _ in range(MAX_PAGES):
                said = await self.json("POST", url, {"query": _THREADS, "variables": variables})
                if any(error.get("type", "").startswith("RATE_LIMIT") for error in said.get("errors", ())):
                    raise Down(f"The rate limit of {self.url} is reached.")
                if "errors" in said:
                    break
                threads = said["data"]["repository"]["pullRequest"]["reviewThreads"]
                for thread in (thread for thread in threads["nodes"] if thread["isResolved"]):
                    found |= {int(first["fullDatabaseId"]) for first in thread["comments"]["nodes"]}
                if not threads["pageInfo"]["hasNextPage"]:
                    break
                variables["after"] = threads["pageInfo"]["endCursor"]
        return found

    async def reply(self, number: int, thread: int, text: str) -> None:
        if thread:
            with ignoring(404, 422):  # the comment has been deleted
                await self.request(
                    "POST", f"{self.here}/pulls/{number}/comments/{thread}/replies", {"body": text}
                )
                return
        await super().reply(number, 0, text)

    async def checks(self, commit: str) -> list[Check]:
        checks = await self.statuses(commit)
        async for run in self.pages(f"{self.here}/commits/{commit}/check-runs", "check_runs"):
            state: Any = (
                "failed" if run["conclusion"] in _FAILED else "passed" if run["conclusion"] else "pending"
            )
            said = "\n".join(run["output"][key] or "" for key in ("title", "summary", "text")).strip()
            job = run["id"] if (run["app"] or {}).get("slug") == "github-actions" else None
            checks.append(Check(run["name"], state, said, run["html_url"] or "", job))
        return checks

    async def log(self, commit: str, check: Check) -> str:
        return await self.job_log(check.job) if check.job else ""

    async def stack(self, numbers: Sequence[int]) -> None:
        if not 2 <= len(numbers) <= MAX_STACK:
            return
        with ignoring(403, 404, 409, 422):  # stacks are a preview, and the bases chain without them
            path, linked = await self._stack_of(numbers[0])
            if linked != list(numbers[: len(linked)]):
                await self.request("POST", f"{path}/unstack")
                linked = []
            if rest := list(numbers[len(linked) :]):
                await self.request(
                    "POST", f"{path}/add" if linked else f"{self.here}/stacks", {"pull_requests": rest}
                )

    async def unstack(self, number: int) -> None:
        with ignoring(403, 404):
            path, linked = await self._stack_of(number)
            if linked:
                await self.request("POST", f"{path}/unstack")

    async def _stack_of(self, number: int) -> tuple[str, list[int]]:
        """The route of the pull request's stack, and those of its pull requests that are not merged."""
        for stack in await self.json("GET", f"{self.here}/stacks", pull_request=number):
            unmerged = [pull["number"] for pull in stack["pull_requests"] if not pull["merged_at"]]
            return f"{self.here}/stacks/{stack['number']}", unmerged
        return "", []
