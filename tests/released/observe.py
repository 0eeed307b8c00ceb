"""What an installed rootrun shows of a world, through its own program and its own Python."""

import json
import re
import subprocess
import urllib.request
from contextlib import contextmanager
from pathlib import Path

from tests.released import surface

VIEWS = ("", "/overview", "/timeline", "/council", "/report", "/nodes/a", "/nodes/talk/transcript")


class Installed:
    def __init__(self, python, world):
        self._python, self._world = str(python), world

    def run(self, *args, code=0):
        done = subprocess.run(
            [self._python, "-P", "-m", "rootrun", *args], capture_output=True, **self._where
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    def outputs(self):
        return {
            verb: json.loads(self.run(verb, "graph.yaml", "--json")) for verb in ("status", "check", "report")
        }

    def surface(self):
        """This drains, so it comes last."""
        found = {}
        with self._served() as get:
            document = get("/openapi.json")
            found |= {f"{method} {path}": None for path, item in document["paths"].items() for method in item}
            for name, schema in document["components"]["schemas"].items():
                found |= {f"body {name}.{field}": None for field in schema["properties"]}
            for view in VIEWS:
                found |= surface.keys(f"GET {view}", get(f"/api/runs/graph{view}"))
        return found | json.loads(
            subprocess.check_output([self._python, "-P", surface.__file__], **self._where)
        )

    @contextmanager
    def _served(self):
        command = [self._python, "-P", "-m", "rootrun", "serve", "--port=0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, **self._where) as server:
            try:
                origin, token = re.fullmatch(r"(.*)/\?token=(.*)\n", server.stdout.readline()).groups()
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                opener.addheaders = [("Authorization", f"Bearer {token}")]
                yield lambda path: json.load(opener.open(origin + path))
            finally:
                server.terminate()

    @property
    def _where(self):
        return {"cwd": self._world.repo, "env": self._world.env, "text": True}


def agent_requests(world):
    """The keys of each request file that the test agent was given."""
    found = {}
    for file in Path(world.stage).glob("*.request"):
        found |= surface.keys(f"ROOTRUN_REQUEST of {file.stem}", json.loads(file.read_text()))
    return found
