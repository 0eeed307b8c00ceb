"""Worktrees and gates on a Dask cluster. This file imports no Dask, so a plain install can read `--cluster`.

On the coordinator, `provider` hands out workspaces, `workers` keeps track of the workers, `link` calls one of
them, and `remote` is the workspace. On a worker, `host` serves those calls with the repository in `clone`.
"""

import importlib.util
import ipaddress
import re
from contextlib import suppress
from urllib.parse import urlsplit

from rootrun.config import Config
from rootrun.errors import RootrunError

MAX_LOCAL_WORKERS = 64


def parse(cluster: str, config: Config) -> int | str:
    """Return a number of local workers or a scheduler's address. Raises RootrunError if it is unusable."""
    if not importlib.util.find_spec("distributed"):
        raise RootrunError("--cluster needs Dask.", 'In a clone of rootrun, run `pip install ".[cluster]"`.')
    if (local := re.fullmatch(r"local:(\d{1,3})", cluster)) and 1 <= int(local[1]) <= MAX_LOCAL_WORKERS:
        return int(local[1])
    found = re.fullmatch(r"(tcp://|tls://)?(\[[\w:]+\]|[\w.-]+):(\d{1,5})/?", cluster.strip())
    if not found or found[2] == "local" or not 0 < int(found[3]) < 65536:
        hint = f"Give local:N for 1 to {MAX_LOCAL_WORKERS} local workers, or an address like tls://HOST:8786."
        raise RootrunError(f"'{cluster}' is not a cluster.", hint)
    tls = config.cluster
    address = f"{found[1] or ('tls://' if tls.cert else 'tcp://')}{found[2]}:{found[3]}"
    if not is_safe(address) or (address.startswith("tls") and not (tls.ca and tls.cert and tls.key)):
        cause = f"{cluster} needs mutual TLS, because anyone who can reach a Dask cluster can run code on it."
        hint = "Use tls://, with `ca`, `cert` and `key` under `cluster:` in the config. See docs/running.md."
        raise RootrunError(cause, hint)
    for name, server in config.mcp.items():
        if server.command:
            cause = f"The MCP server '{name}' is a program on this machine, but the worktrees are on workers."
            raise RootrunError(cause, "Give it a `url`, or take it out of the config for this run.")
    return address


def is_safe(address: str) -> bool:
    parts = urlsplit(address)
    if parts.scheme == "tls" or parts.hostname == "localhost":
        return True
    with suppress(ValueError):
        return ipaddress.ip_address(str(parts.hostname)).is_loopback
    return False
