"""`rootrun serve` in a world, and a client of it."""

import json
import re
from http.client import HTTPConnection

from tests.support.launch import Launched
from tests.support.world import wait_for

RUN = "/api/runs/graph"
HOLD = "await 'test -e \"$STAGE/go\"'"


class Served:
    def __init__(self, world, *args, verb="serve"):
        self.output = world.root / f"served-{len(world.started)}"
        self.process = Launched([verb, *args], world.repo, world.env, self.output)
        world.started.append(self.process)
        wait_for(lambda: "\n" in self.output.read_text())
        found = re.match(r"(http://127\.0\.0\.1:(\d+))/\?token=([\w-]+)\n", self.output.read_text())
        assert found, self.output.read_text()
        self.url, self.origin, self.port, self.token = found[0].strip(), found[1], int(found[2]), found[3]

    def open(self, method, path, body=None, headers=None):
        connection = HTTPConnection("127.0.0.1", self.port, timeout=90)
        usual = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connection.request(method, path, None if body is None else json.dumps(body), usual | (headers or {}))
        return connection.getresponse()

    def call(self, method, path, body=None, code=200, headers=None):
        response = self.open(method, path, body, headers)
        text = response.read().decode()
        assert response.status == code, text + self.output.read_text()
        return json.loads(text) if "json" in response.getheader("content-type") else text

    def get(self, path="", code=200):
        return self.call("GET", RUN + path, code=code)

    def post(self, path, body=None, code=200):
        return self.call("POST", RUN + path, body, code)

    def states(self):
        return {id: node["state"] for id, node in self.get()["nodes"].items()}

    def drain(self):
        self.post("/drain", code=202)
        wait_for(lambda: not self.get()["running"])

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) is not None
