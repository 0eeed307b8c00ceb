"""Gitea and Forgejo."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2

from rootrun.base.proxy import client_options
from rootrun.forge import Check, Comment, Forge, Pull
from rootrun.forge.rest import TIMEOUT, Response, RestForge, as_comment, ignoring

DRAFT = "WIP: "  # a title that starts with this makes a draft


@asynccontextmanager
async def connect(url: str, name: str, token: str, token_source: str) -> AsyncIterator[Forge]:
    options = {"headers": {"Authorization": f"token {token}"}, "timeout": TIMEOUT, **client_options(url)}
    async with httpx2.AsyncClient(base_url=f"{url}/api/v1", follow_redirects=True, **options) as client:
        yield Gitea(client, url, name, token_source)


class Gitea(RestForge):
    page_size = {"limit": 50}  # noqa: RUF012

    def __init__(self, client: httpx2.AsyncClient, url: str, name: str, token_source: str) -> None:
        super().__init__(url, name, token_source)
        self._client = client

    async def send(self, method: str, path: str, params: dict[str, Any], body: object) -> Response:
        try:
            reply = await self._client.request(method, path, params=params, json=body)
        except httpx2.RequestError as error:
            return Response(0, repr(error))
        after = reply.headers.get("retry-after", "")
        wait = (int(after) if after.isdigit() else 60) if reply.status_code == 429 else None
        # Some lists have no Link header, and a server may cap a page, so only an empty page is the end.
        return Response(reply.status_code, reply.text, True, wait)

    async def request(self, method: str, path: str, body: object = None, **params: Any) -> Response:
        """Gitea learns of a push through a queue, and until then a pull request cannot name the branch."""
        for pause in (0.5, 1, 2, 4, 8) if isinstance(body, dict) and "base" in body else ():
            with ignoring(404):
                return await super().request(method, path, body, **params)
            await anyio.sleep(pause)
        return await super().request(method, path, body, **params)

    async def find(self, branches: Collection[str], since: float) -> list[Pull]:
        """Gitea cannot list the pull requests of one branch."""
        found = [pull async for pull in self.pages(f"{self.here}/pulls", state="open")]
        async for pull in self.pages(f"{self.here}/pulls", state="closed", sort="recentupdate"):
            if datetime.fromisoformat(pull["updated_at"]).timestamp() < since:
                break
            found.append(pull)
        return [pull for pull in map(self.as_pull, filter(self.is_ours, found)) if pull.branch in branches]

    async def open(self, branch: str, base: str, title: str, body: str, draft: bool) -> Pull:
        return await self.create(branch, base=base, title=DRAFT * draft + title, body=body)

    async def comments(self, number: int) -> list[Comment]:
        comments, lines, reviews = [], [], f"{self.here}/pulls/{number}/reviews"
        async for review in self.pages(reviews):
            # `dismissed` is no guide, since a reviewer's next verdict sets it too.
            if review["state"] in ("PENDING", "REQUEST_REVIEW"):
                continue
            comments.append(as_comment("R", review, approves=review["state"] == "APPROVED"))
            if review["comments_count"]:
                own = await self.json("GET", f"{reviews}/{review['id']}/comments")
                lines += [(found, review["commit_id"]) for found in own]
        firsts: dict[
            object, Any
        ] = {}  # a reply joins the review and the line of the comment that it is under
        for found, commit in sorted(lines, key=lambda pair: pair[0]["id"]):
            thread = (
                found[key] for key in ("pull_request_review_id", "path", "position", "original_position")
            )
            first = firsts.setdefault(tuple(thread), found)
            if not (found["resolver"] or first["resolver"]):
                place = {"path": found["path"], "line": found["position"] or None, "commit": commit}
                comments.append(
                    as_comment("C", found, **place, follows=f"C{first['id']}" * (first is not found))
                )
        return comments + [
            as_comment("G", c) for c in await self.json("GET", f"{self.here}/issues/{number}/comments")
        ]

    async def resolved(self, number: int) -> set[int]:
        return set()

    async def checks(self, commit: str) -> list[Check]:
        return await self.statuses(commit)

    async def log(self, commit: str, check: Check) -> str:
        """A status of Gitea Actions links to its job's page, but the API knows the job by another number."""
        if "/actions/runs/" in check.url:
            with ignoring(403, 404):
                async for run in self.pages(f"{self.here}/actions/runs", "workflow_runs", head_sha=commit):
                    async for job in self.pages(f"{self.here}/actions/runs/{run['id']}/jobs", "jobs"):
                        if urlsplit(job.get("html_url", "")).path == urlsplit(check.url).path:
                            return await self.job_log(job["id"])
        return ""

    async def stack(self, numbers: Sequence[int]) -> None:
        return None

    async def unstack(self, number: int) -> None:
        return None
