"""The server's port and token. Both stay the same after a restart, so that an open page can reconnect."""

import hashlib
import os
import secrets
import socket
from contextlib import suppress

from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.system.locks import locked
from rootrun.system.sandbox import token_folder

HOST = "127.0.0.1"
PORTS = range(20000, 30000)  # below the ports that operating systems assign automatically


def token(repo: Repo) -> str:
    file = token_folder() / _digest(repo)
    with locked(file.with_suffix(".lock")):
        file.touch(0o600)
        if not file.read_text().strip():
            file.write_text(secrets.token_urlsafe(32))
        return file.read_text().strip()


def listen(repo: Repo, port: int | None) -> socket.socket:
    """By default, listen on a port that is derived from the repository's path, or on any if it is taken."""
    if port is None:
        with suppress(OSError):
            return socket.create_server((HOST, PORTS[int(_digest(repo), 16) % len(PORTS)]))
    try:
        return socket.create_server((HOST, port or 0))
    except OSError as error:
        cause = f"Cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        raise RootrunError(cause, "Choose another port with --port, or leave the option out.") from None


def url(listener: socket.socket, token: str) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"


def _digest(repo: Repo) -> str:
    return hashlib.sha256(bytes(repo.git_dir)).hexdigest()[:16]
