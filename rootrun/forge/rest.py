"""What the APIs of GitHub and Gitea have in common: most routes, the shape of a pull request, and errors."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from json import loads
from typing import Any
from urllib.parse import quote

import anyio

from rootrun.base.text import one_line
from rootrun.errors import Paused, RootrunError
from rootrun.forge import Check, Comment, Pull, Repository

TRIES = 4
FIRST_PAUSE = 0.5  # seconds. It doubles with each try
LONGEST_WAIT = 60  # seconds. If the forge asks for more, the command pauses instead
TIMEOUT = 60
MAX_PAGES = 1000


@dataclass(frozen=True)
class Response:
    status: int  # 0 if there was no answer
    text: str
    has_next_page: bool = False
    wait: float | None = None  # the seconds until a rate limit ends


class Refused(RootrunError):
    def __init__(self, cause: str, hint: str, status: int) -> None:
        super().__init__(cause, hint)
        self.status = status


class Down(Paused):
    def __init__(self, cause: str, until: float = 0) -> None:
        super().__init__(cause, "Nothing is lost. Run the same command later.")
        self.until = until


class Unconfirmed(Down):
    """The forge may have created what it was asked to, so it must be read before it is asked again."""


class RestForge(ABC):
    page_size: dict[str, int]

    def __init__(self, url: str, name: str, token_source: str) -> None:
        self.url, self.name, self.source = url, name, name
        self._token_source = token_source

    @abstractmethod
    async def send(self, method: str, path: str, params: dict[str, Any], body: object) -> Response: ...

    @property
    def here(self) -> str:
        return f"/repos/{self.name}"

    async def request(self, method: str, path: str, body: object = None, **params: Any) -> Response:
        for attempt in itertools.count(1):
            response, pause = await self.send(method, path, params, body), FIRST_PAUSE * 2 ** (attempt - 1)
            if response.wait is not None:
                if (pause := max(pause, response.wait)) > LONGEST_WAIT or attempt == TRIES:
                    until = time.time() + pause
                    ends = time.strftime("%H:%M", time.localtime(until))
                    raise Down(f"The rate limit of {self.url} is reached until {ends}.", until)
            elif 0 < response.status < 500:
                break
            elif method == "POST" or attempt == TRIES:
                kind = Unconfirmed if method == "POST" else Down
                raise kind(f"{self.url} failed to answer {method} {path}: {_said(response)}")
            await anyio.sleep(pause)
        if response.status >= 300:
            hint = "Fix the problem that the forge reports, then run the same command again."
            if response.status in (401, 403, 404):
                hint = f"Check that the token from {self._token_source} is valid, and may do this."
            raise Refused(f"{self.url} refused {method} {path}: {_said(response)}", hint, response.status)
        return response

    async def json(self, method: str, path: str, body: object = None, **params: Any) -> Any:
        return self._parsed(await self.request(method, path, body, **params))

    async def pages(self, path: str, key: str = "", **params: Any) -> AsyncIterator[Any]:
        """Each item of a list. `key` names the list, if the reply is an object."""
        for page in range(1, MAX_PAGES):
            response = await self.request("GET", path, page=page, **self.page_size, **params)
            parsed = self._parsed(response)
            items = (parsed[key] if isinstance(parsed, dict) else parsed) or []
            for item in items:
                yield item
            if not (items and response.has_next_page):
                return

    async def repository(self, name: str) -> Repository:
        found = await self.json("GET", f"/repos/{name}")
        return Repository(
            found["full_name"], found["default_branch"], (found.get("parent") or {}).get("full_name")
        )

    async def pull(self, number: int) -> Pull:
        return self.as_pull(await self.json("GET", f"{self.here}/pulls/{number}"))

    async def create(self, branch: str, **fields: object) -> Pull:
        head = branch if self.source == self.name else f"{self.source.partition('/')[0]}:{branch}"
        return self.as_pull(await self.json("POST", f"{self.here}/pulls", {"head": head, **fields}))

    async def edit(self, number: int, **changes: str) -> Pull:
        return self.as_pull(await self.json("PATCH", f"{self.here}/pulls/{number}", changes))

    async def reply(self, number: int, thread: int, text: str) -> None:
        await self.request("POST", f"{self.here}/issues/{number}/comments", {"body": text})

    async def can_write(self, account: str) -> bool | None:
        if account.lower() == self.name.partition("/")[0].lower():
            return True
        with ignoring(403, 404):
            found = await self.json("GET", f"{self.here}/collaborators/{quote(account, safe='')}/permission")
            return found["permission"] in ("write", "admin", "owner")
        return None

    async def job_log(self, job: int) -> str:
        """Logs are kept on another host. If a firewall blocks that, the rest of `sync` must still work."""
        try:
            with ignoring(403, 404, 410):
                return (await self.request("GET", f"{self.here}/actions/jobs/{job}/logs")).text
        except Down as down:
            if down.until:
                raise
        return ""

    async def statuses(self, commit: str) -> list[Check]:
        checks = []
        async for found in self.pages(f"{self.here}/commits/{commit}/status", "statuses"):
            said, about = found.get("state") or found["status"], found["description"] or ""
            # Gitea reports a cancelled job as a failure.
            failed = said in ("failure", "error") and about != "Has been cancelled"
            state: Any = "failed" if failed else "pending" if said == "pending" else "passed"
            checks.append(Check(found["context"], state, about, found["target_url"] or ""))
        return checks

    def is_ours(self, pull: Any) -> bool:
        return bool((pull["head"]["repo"] or {}).get("full_name") == self.source)

    def as_pull(self, found: Any) -> Pull:
        return Pull(
            found["number"],
            found["html_url"],
            "merged" if found["merged_at"] else found["state"],
            found["title"],
            (found["body"] or "").replace("\r\n", "\n"),
            found["head"]["label"].rpartition(":")[2],  # in Gitea, `ref` changes once the branch is deleted
            found["head"]["sha"],
            found["base"]["ref"],
            found.get("merge_commit_sha"),
        )

    def _parsed(self, response: Response) -> Any:
        try:
            return loads(response.text)
        except ValueError:
            hint = "Check `forge.url` and `forge.kind` in the config."
            raise RootrunError(f"{self.url} answered with something other than JSON.", hint) from None


def as_comment(prefix: str, found: Any, **place: Any) -> Comment:
    author = (found["user"] or {}).get("login", "ghost")  # a deleted account
    body = (found.get("body") or "").replace("\r\n", "\n").strip()
    return Comment(f"{prefix}{found['id']}", author, body, found["html_url"], **place)


@contextmanager
def ignoring(*statuses: int) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        if refused.status not in statuses:
            raise


def _said(response: Response) -> str:
    text = response.text
    with suppress(ValueError, KeyError, TypeError):
        said = loads(text)
        text = f"{said['message']} {said.get('errors') or ''}"
    return one_line(f"{response.status or ''} {text}", 400)
