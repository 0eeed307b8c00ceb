"""`--cluster local:N`: a scheduler and N workers, as one program that ends when the coordinator does.

They use TLS even on loopback, since a model's shell can reach loopback. The key lives only in memory.
"""

import asyncio
import multiprocessing
import pickle
import sys
from pathlib import Path
from typing import Any

import dask
from distributed import Scheduler, Security, Worker

import rootrun.cluster.host  # noqa: F401 - imported once, before the workers fork

_SETTINGS = {
    "distributed.scheduler.reuse-broadcast-comm": True,
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
}


def main(file: Path, security: Security, workers: int, slots: int) -> None:
    """Returns when the last worker has ended."""
    common = {"scheduler_file": str(file), "security": security}
    multiprocessing.Process(target=_serve, args=(Scheduler, common), daemon=True).start()
    started = []
    for number in range(1, workers + 1):
        options = common | {"nthreads": slots, "memory_limit": 0, "name": str(number)}
        started.append(multiprocessing.Process(target=_serve, args=(Worker, options)))
        started[-1].start()
    for worker in started:
        worker.join()


def _serve(kind: Any, options: dict[str, Any]) -> None:
    async def serve() -> None:
        loopback = {"host": "127.0.0.1", "port": 0, "protocol": "tls", "dashboard_address": "127.0.0.1:0"}
        async with kind(dashboard=False, **loopback, **options) as server:
            server.http_server.stop()  # Dask cannot be told not to start it
            await server.finished()

    dask.config.set(_SETTINGS | {"temporary-directory": str(Path(options["scheduler_file"]).parent)})
    asyncio.run(serve())


if __name__ == "__main__":
    main(*pickle.load(sys.stdin.buffer))
