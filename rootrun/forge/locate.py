"""Finding the forge behind a remote, and the user's token for it."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx2

from rootrun.base import masking
from rootrun.base.proxy import client_options
from rootrun.config.forge import ForgeConfig
from rootrun.errors import RootrunError
from rootrun.git.remote import Remote

SECONDS = 15
_KNOWN = {"github.com": "github", "codeberg.org": "gitea", "gitea.com": "gitea"}
_SCP_FORM = re.compile(r"(?:[^@/]+@)?([^:/]+):(?!//)(.*)")


@dataclass(frozen=True)
class Place:
    url: str  # of the forge's front page, or "" for a folder
    repository: str  # OWNER/NAME
    kind: str | None = None


def place_of(address: str) -> Place:
    """What a remote's URL says by itself."""
    if scp := _SCP_FORM.fullmatch(address):
        address = f"ssh://{scp[1]}/{scp[2]}"
    parts = urlsplit(address)
    segments = parts.path.strip("/").removesuffix(".git").split("/")
    url = f"https://{parts.hostname}" if parts.hostname else ""
    if parts.scheme in ("http", "https"):
        url = "/".join([f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}", *segments[:-2]])
    elif parts.scheme == "ssh" and url and parts.hostname not in _KNOWN:  # it may be an alias
        alias = re.sub(r".*@|:\d+$", "", parts.netloc)  # ssh matches it in the case that it was written in
        real = re.search(r"(?m)^hostname (\S+)", _output("ssh", "-G", "--", alias))
        url = f"https://{real[1]}" if real else url
    return Place(re.sub(r"//(ssh|www)\.github\.com$", "//github.com", url), "/".join(segments[-2:]))


async def locate(remote: Remote, config: ForgeConfig) -> Place:
    """Its `kind` is None if the host is not a forge that rootrun knows."""
    place = place_of(remote.url)
    place = place if place.url else place_of(remote.url_as_written)
    url = config.url.rstrip("/") if config.url else place.url
    if config.kind and not url:
        raise RootrunError(f"The remote {remote.name} is a folder.", "Set `forge.url` in the config.")
    host = urlsplit(url).hostname or ""
    kind = config.kind or ("github" if host.endswith(".ghe.com") else _KNOWN.get(host))
    return Place(url, place.repository, kind or (await _ask(url) if url else None))


def find_token(place: Place, config: ForgeConfig) -> tuple[str, str]:
    """The token, and where it came from."""
    host = urlsplit(place.url).netloc
    if config.token_env:
        names = [config.token_env]
    elif place.kind == "gitea":
        names = ["GITEA_TOKEN", "FORGEJO_TOKEN"]
    elif host == "github.com" or host.endswith(".ghe.com"):
        names = ["GH_TOKEN", "GITHUB_TOKEN"]
    else:
        # A token for github.com must not go to a host merely because it says that it is GitHub Enterprise.
        named = os.environ.get("GH_HOST") == host or os.environ.get("GITHUB_SERVER_URL") == place.url
        names = ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
        names += ["GH_TOKEN", "GITHUB_TOKEN"] if named or config.kind or config.url else []
    found = {name: os.environ.get(name, "").strip() for name in names}
    if uses_gh := place.kind == "github" and not config.token_env and not any(found.values()):
        found["`gh auth token`"] = _output("gh", "auth", "token", "--hostname", host).strip()
    for source, token in found.items():
        if token and not re.fullmatch(r"[!-~]+", token):
            raise RootrunError(f"What {source} holds is not a token.", "Set it to the token alone.")
        if token:
            masking.learn_forge_token(token)
            return token, source
    hint = f"Put one that may write pull requests in {names[0]}{', or run `gh auth login`' * uses_gh}."
    raise RootrunError(f"There is no token for {place.url}.", hint)


async def _ask(url: str) -> str | None:
    """No token is sent. A server that wants a login for everything still shows what it is."""
    async with httpx2.AsyncClient(timeout=SECONDS, **client_options(url)) as client:
        with suppress(httpx2.RequestError, httpx2.InvalidURL):
            said = await client.get(f"{url}/api/v1/version")
            if re.match(r'\s*\{\s*"(version"|message":\s*"Only signed in user)', said.text):
                return "gitea"
            if "x-github-enterprise-version" in (await client.get(f"{url}/api/v3/meta")).headers:
                return "github"
    return None


def _output(*command: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            command, input="", capture_output=True, text=True, timeout=SECONDS, check=True
        ).stdout
    return ""
