"""A real Dask cluster, started with the commands of docs/running.md: on loopback, or as separate hosts."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.support.offline import enter
from tests.support.world import wait_for

DASK = str(Path(sys.executable).with_name("dask"))
CERTIFY = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 -subj /CN=rootrun"
CAN_ISOLATE = sys.platform == "linux" and os.getuid() == 0 and bool(shutil.which("ip"))


def certificate(folder, name):
    key, cert = folder / f"{name}.key", folder / f"{name}.pem"
    subprocess.run([*CERTIFY.split(), "-keyout", key, "-out", cert], check=True, capture_output=True)
    return {"ca": str(cert), "cert": str(cert), "key": str(key)}


def processes_of(world):
    """Those with this world's environment, and what each is."""
    found = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"STAGE={world.stage}".encode() in (folder / "environ").read_bytes().split(b"\0"):
                found[int(folder.name)] = (folder / "cmdline").read_text().replace("\0", " ")
    return found


class Cluster:
    """`isolated`: each process has a network of its own, and no worker can see the coordinator's files."""

    def __init__(self, world, isolated=False):
        self.world, self.workers = world, {}
        self._isolated, self._started, self._hosts = isolated, [], {}
        self._env = dict(world.env)  # before a test adds keys
        self.tls = certificate(world.root, "cluster")
        file = world.root / "scheduler.json"
        self.scheduler = self._dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        world.where = ["--cluster", self.address]
        if isolated:
            self._host("coordinator")
            world.prepare = partial(enter, self._hosts["coordinator"])
        self.config()

    def config(self, tls=None, silence=30, wait=1, **settings):
        times = {"silence_seconds": silence, "wait_minutes": wait}
        self.world.config(cluster=(tls or self.tls) | times, **settings)

    def add(self, *names, slots=1, **env):
        for name in names:
            (home := self.world.root / name).mkdir(exist_ok=True)
            own = {"WORKER": name, "HOME": str(home), "ROOTRUN_HOME": str(home / "trees")} | env
            options = ["--name", name, "--nthreads", str(slots), "--no-nanny", "--memory-limit", "0"]
            self.workers[name] = self._dask(name, "worker", self.address, *options, **own)
        for name in names:
            wait_for(lambda name=name: "Registered to" in (self.world.root / f"{name}.log").read_text())

    def plug(self, name, state):
        self._inside("scheduler", f"ip link set {name} {state}")

    def close(self):
        for process in self._started:
            process.send_signal(signal.SIGCONT)
            process.kill()
            process.wait()

    def _dask(self, name, *args, **env):
        tls = ["--tls-ca-file", self.tls["ca"], "--tls-cert", self.tls["cert"], "--tls-key", self.tls["key"]]
        common = ["--host", self._host(name), "--protocol", "tls", "--no-dashboard"]
        command = [DASK, *args, *tls, *common, "--dashboard-address", "127.0.0.1:0"]
        if self._isolated:
            hide = 'for f in "$1" "$2"; do mkdir -p "$f" && mount -t tmpfs none "$f" || exit; done; shift 2'
            command = [
                "sh",
                "-c",
                f'{hide}; exec "$@"',
                "-",
                self.world.repo,
                self._env["ROOTRUN_HOME"],
                *command,
            ]
            command = ["nsenter", "--net", "--target", str(self._hosts[name]), "unshare", "--mount", *command]
        env = self._env | {"DASK_TEMPORARY_DIRECTORY": str(self.world.root / "dask")} | env
        with (self.world.root / f"{name}.log").open("w") as log:
            self._started.append(subprocess.Popen(command, cwd="/", env=env, stdout=log, stderr=log))
        return self._started[-1]

    def _host(self, name):
        """Its address. The scheduler's namespace has the bridge, and nothing leads outside."""
        if not self._isolated:
            return "127.0.0.1"
        holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        holder.stdout.readline()
        self._started.append(holder)
        self._hosts[name] = holder.pid
        if name == "scheduler":
            self._inside(name, "ip link add lan type bridge")
        else:
            pair = f"ip link add {name} type veth peer name lan netns {holder.pid}"
            self._inside("scheduler", f"{pair} && ip link set {name} master lan up")
        address = f"10.0.0.{len(self._hosts)}"
        self._inside(name, f"ip address add {address}/24 dev lan && ip link set lan up && ip link set lo up")
        return address

    def _inside(self, name, script):
        subprocess.run(
            ["nsenter", "--net", "--target", str(self._hosts[name]), "sh", "-c", script], check=True
        )
