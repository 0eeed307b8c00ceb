"""Connects to a Dask scheduler that is already running, or starts one for the drain."""

import asyncio
import json
import logging
import pickle
import re
import shutil
import ssl
import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from os import environ
from pathlib import Path
from typing import Any

import anyio
from distributed import Security, rpc

from rootrun.config import ClusterConfig
from rootrun.errors import RootrunError
from rootrun.system import process

CONNECT_SECONDS = 10
START_SECONDS = 120

logging.getLogger("distributed.comm").setLevel(logging.CRITICAL)  # its errors reach us as exceptions


def running(address: str, config: ClusterConfig, root: Path) -> AbstractAsyncContextManager[Any]:
    if not address.startswith("tls"):
        return _connected(address, Security(require_encryption=False))
    ca, cert, key = (str(root / Path(str(f)).expanduser()) for f in (config.ca, config.cert, config.key))
    for file in (ca, cert, key):
        if not Path(file).is_file():
            raise RootrunError(f"{file} is not a file.", "Correct its path under `cluster:` in the config.")
    security = Security(tls_ca_file=ca, tls_client_cert=cert, tls_client_key=key, require_encryption=True)
    return _connected(address, security)


@asynccontextmanager
async def started(workers: int, slots: int, folder: Path) -> AsyncIterator[Any]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    file, log, security = folder / "scheduler.json", folder / "dask.log", Security.temporary()

    async def serve() -> None:
        command = [sys.executable, "-P", "-m", "rootrun.cluster.local"]
        with scope, log.open("wb") as out:
            given = pickle.dumps((file, security, workers, slots))
            await process.run(command, cwd=Path.cwd(), env=environ, stdin=given, stdout=out, stderr=out)

    async def wait() -> None:
        if serving.done() or anyio.current_time() > deadline:
            raise RootrunError("The local cluster did not start.", f"Its output is in {log}")
        await anyio.sleep(0.05)

    # This is outside any task group, because a cancelled drain needs the workers until its work is fetched.
    scope, deadline = anyio.CancelScope(), anyio.current_time() + START_SECONDS
    serving = asyncio.create_task(serve())
    try:
        while not (address := _address_in(file)):
            await wait()
        async with _connected(address, security) as scheduler:
            while len(await listed(scheduler)) < workers:
                await wait()
            yield scheduler
    finally:
        scope.cancel()
        with anyio.CancelScope(shield=True):
            await serving


async def listed(scheduler: Any) -> dict[str, dict[str, Any]]:
    """The workers, by address."""
    found = await asyncio.wait_for(asyncio.ensure_future(scheduler.identity()), 2 * CONNECT_SECONDS)
    return dict(found["workers"])


@asynccontextmanager
async def _connected(address: str, security: Security) -> AsyncIterator[Any]:
    try:
        tls = security.get_connection_args("client")
        scheduler: Any = rpc(address, timeout=CONNECT_SECONDS, connection_args=tls)
    except ssl.SSLError as error:
        hint = "`ca`, `cert` and `key` must be PEM files, and the key must belong to the certificate."
        raise RootrunError(f"The cluster's certificates cannot be used: {error}", hint) from None
    try:
        try:
            await listed(scheduler)
        except (OSError, KeyError) as error:
            hint = "Check the address, and that one authority signed the scheduler's certificate and ours."
            why = re.sub(r"in <.*?>: ", "", str(error.__cause__ or error))  # Dask names its own object
            raise RootrunError(f"No Dask scheduler answers at {address}. {why}", hint) from None
        yield scheduler
    finally:
        for comm in list(scheduler.comms):
            comm.abort()  # a normal close would hang if the connection is broken


def _address_in(file: Path) -> str | None:
    with suppress(FileNotFoundError, ValueError):
        return str(json.loads(file.read_text())["address"])
    return None
