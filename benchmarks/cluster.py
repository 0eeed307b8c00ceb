"""A cluster, for docs/performance.md: `python -m benchmarks.cluster`. Exits 1 on a miss."""

import heapq
import json
import random
import socket
import socketserver
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks import graphs
from benchmarks.runs import Result, Site, Work, Wrong, rootrun, site

RUNS = 3
FEW, MANY = 5, 65
CALLS = 10  # from the coordinator to a worker, for a node whose agents are commands
DASK = str(Path(sys.executable).with_name("dask"))
CERTIFY = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=rootrun"


@contextmanager
def cluster(here: Site, workers: int) -> Iterator[int]:
    """A scheduler and one-slot workers on loopback, over TLS. Gives the scheduler's port."""
    key, cert, file = (here.bench / name for name in ("key", "cert", "scheduler.json"))
    subprocess.run([*CERTIFY.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    here.write_graph(cluster={"ca": str(cert), "cert": str(cert), "key": str(key)})
    common = ["--host=127.0.0.1", "--protocol=tls", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    common += [f"--tls-ca-file={cert}", f"--tls-cert={cert}", f"--tls-key={key}", f"--scheduler-file={file}"]
    env = here.env | {"DASK_DISTRIBUTED__SCHEDULER__REUSE_BROADCAST_COMM": "True", "TMPDIR": str(here.bench)}
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * workers]
    with ExitStack() as stack:
        log = stack.enter_context((here.bench / "dask.log").open("a"))
        for command in commands:
            started = subprocess.Popen([DASK, *command, *common], env=env, stdout=log, stderr=log)
            stack.callback(stack.enter_context(started).kill)
        deadline = time.monotonic() + 60
        while (said := Path(log.name).read_text()).count("Registered to") < workers:
            if time.monotonic() > deadline:
                raise Wrong(f"the cluster did not start:\n{said}")
            time.sleep(0.1)
        yield int(json.loads(file.read_text())["address"].rpartition(":")[2])


def on_cluster(work: Work, workers: int = 1) -> Result:
    with site(work) as here, cluster(here, workers) as port:
        return here.drain("--cluster", f"tls://127.0.0.1:{port}")


def traffic(work: Work) -> tuple[int, int]:
    """The bytes that leave the coordinator and those that reach it, counted by a relay."""
    sent: list[int] = []
    received: list[int] = []

    def copy(source: socket.socket, target: socket.socket, sizes: list[int]) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sizes.append(len(data))
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection(("127.0.0.1", port)) as onward:
                threading.Thread(target=copy, args=(onward, self.request, received), daemon=True).start()
                copy(self.request, onward, sent)

    relay = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay)
    with site(work) as here, cluster(here, 1) as port, relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        here.drain("--cluster", f"tls://127.0.0.1:{relay.server_address[1]}")
        relay.shutdown()
    return sum(sent), sum(received)


def serial(count: int, files: int = 1) -> Work:
    return Work(graphs.chain(count), jobs=1, files=graphs.many_files(files), header={"overlap": False})


def per_node(drain: Callable[[Work], Result]) -> Result:
    """Start-up and the first transfer cancel out of the difference."""
    few, many = drain(serial(FEW)), drain(serial(MANY))
    seconds, cpu = many.seconds - few.seconds, many.cpu_seconds - few.cpu_seconds
    return replace(many, seconds=seconds / (MANY - FEW), cpu_seconds=cpu / (MANY - FEW))


def simulate(workers: int, seconds: float, cost: float) -> float:
    """The share of their time that one-slot workers are busy, when all calls queue at one coordinator.

    A node is CALLS stretches of work of random length, each followed by its share of `cost`. Each worker
    is also pinged once a second, which is priced as a call.
    """
    rng, call = random.Random(0), cost / CALLS
    if (spare := 1 - workers * call) <= 0:
        return 0
    stretches = (rng.expovariate(CALLS / seconds) for _ in iter(int, 1))
    heapq.heapify(due := [next(stretches) for _ in range(workers)])
    free, busy = 0.0, sum(due)
    for _ in range(300 * workers):
        free = max(free, due[0]) + call / spare
        heapq.heapreplace(due, free + (stretch := next(stretches)))
        busy += stretch
    return busy / sum(due)


def main() -> int:
    work = Work(graphs.independent(16), jobs=8, hook="sleep 3", limits={"gates": 4})
    rounds = [[on_cluster(work, workers).seconds for workers in (1, 2, 4)] for _ in range(RUNS)]
    for index, workers in enumerate((1, 2, 4)):
        seconds, gain = median(r[index] for r in rounds), median(r[0] / r[index] for r in rounds)
        print(f"16 nodes, 3 s hook, {workers} workers: {seconds:.1f} s, {gain:.2f} x", flush=True)
    pairs = [(per_node(rootrun), per_node(on_cluster)) for _ in range(RUNS)]
    local, remote = (median(result.seconds for result in side) * 1000 for side in zip(*pairs, strict=True))
    cost = median(result.cpu_seconds for _, result in pairs)
    print(
        f"An instant node: {local:.0f} ms here, {remote:.0f} ms on a worker, {cost * 1000:.0f} ms of our CPU"
    )
    for files in (1, 20_000):
        few, many = traffic(serial(FEW, files)), traffic(serial(MANY, files))
        out, back = ((b - a) / (MANY - FEW) for a, b in zip(few, many, strict=True))
        first = (few[0] - FEW * out) / 1000
        each = f"{out / 1000:.1f} kB out and {back / 1000:.1f} kB back a node"
        print(f"Among {files} files: {each}; {first:.0f} kB first", flush=True)
    for seconds in (10, 60, 600):
        most = next(n for n in range(4, 10_000, 4) if simulate(n + 4, seconds, cost) < 0.9)
        print(f"Simulated, with {seconds} s of work a node: up to {most} workers are 90% busy", flush=True)
    return gain < 3.2


if __name__ == "__main__":
    sys.exit(main())
