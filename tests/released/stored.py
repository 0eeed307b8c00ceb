"""Packing a world into an archive, and unpacking it into another, wherever that is."""

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

from tests.support.scripts import WIRES
from tests.support.world import AGENTS

VERSION_1 = Path(__file__).with_name("version-1")
JUDGES = {
    name: {"command": ["sh", "-c", """echo '{"verdict": "approve"}'"""], "family": name} for name in "xyz"
}


def configure(world, council=False):
    """The config names this checkout's test agent, so it is written afresh and not stored."""
    roles = {"specialist": "writer", "reviewer": "reader", "council": list(JUDGES) if council else []}
    agents = AGENTS | JUDGES | {"model": {"model": WIRES["anthropic"]}}
    world.config(agents=agents, roles=roles, limits={"jobs": 8})


def pack(world, name):
    def wanted(path):
        scratch = any(part.endswith(".tmp") for part in path.parts)
        return not (scratch or path.name == "rootrun.yaml" or path.suffix == ".sample")

    with tarfile.open(VERSION_1 / f"{name}.tar.xz", "w:xz") as tar:
        for path in sorted([*world.repo.rglob("*"), *world.root.glob("work trees/*/graph/[0-9]*/**/*")]):
            if path.is_file() and wanted(path):
                content = anonymous(world, path.read_bytes())
                member = tarfile.TarInfo(anonymous(world, bytes(path.relative_to(world.root))).decode())
                member.size, member.mode = len(content), path.stat().st_mode
                tar.addfile(member, io.BytesIO(content))


def unpack(world, name):
    shutil.rmtree(world.repo)
    with tarfile.open(VERSION_1 / f"{name}.tar.xz") as tar:
        for member in tar:
            path = world.root / _located(world, member.name.encode()).decode()
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(_located(world, tar.extractfile(member).read()))
            path.chmod(member.mode)
    configure(world, council=name == "finished")


def said_by_the_release(world, name):
    return json.loads(_located(world, (VERSION_1 / f"{name}.json").read_bytes()))


def anonymous(world, content):
    for placeholder, value in _places(world).items():
        content = content.replace(value, placeholder)
    return content


def _located(world, content):
    for placeholder, value in _places(world).items():
        content = content.replace(placeholder, value)
    return content


def _places(world):
    pool = hashlib.sha256(bytes(world.repo / ".git")).hexdigest()[:8]
    return {b"@ROOT@": bytes(world.root), b"@POOL@": pool.encode()}
