"""A world whose repository is on a forge, with a colleague who has a clone of their own."""

import copy
import json
import os
import shutil

import pytest

from tests.support.forges.gitea import running_gitea
from tests.support.forges.github_server import running_github
from tests.support.launch import Launched
from tests.support.world import BRANCH, needs_tool, node

_GITEA = pytest.param("gitea", marks=needs_tool("gitea"))
on_gitea = pytest.mark.parametrize("forge", [_GITEA], indirect=True)
on_both = pytest.mark.parametrize("forge", ["github", _GITEA], indirect=True)
# Gitea takes a second for each push, so most stories meet it only on request.
on_either = on_both if os.environ.get("ROOTRUN_TEST_GITEA") else lambda test: test


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as new_repository:
        yield new_repository


@pytest.fixture
def forge(request, tmp_path):
    if getattr(request, "param", "github") == "gitea":
        yield request.getfixturevalue("gitea")()
    else:
        with running_github(tmp_path / "github") as github:
            yield github


@pytest.fixture
def team(world, forge):
    return Team(world, forge)


class Team:
    def __init__(self, world, forge):
        self.world, self.forge, self._colleague = world, forge, None
        world.env[forge.token_variable] = forge.tokens["owner"]
        world.git("remote", "add", "origin", forge.address())

    def start(self, ids, *flags):
        """Drain a chain of nodes, and publish it."""
        ids = ids.split()
        self.world.graph(*(node(id, dep, overlap=False) for dep, id in zip(["", *ids], ids, strict=False)))
        self.drain()
        return self.publish(*flags)

    def drain(self, code=0):
        self.world.git("push", "-q", self.forge.address(by="owner"), "main")
        self.world.drain(code=code)

    def publish(self, *flags, code=0):
        return self.world.rootrun("publish", "graph.yaml", *flags, code=code)

    def sync(self, *flags, code=0):
        return self.world.rootrun("sync", "graph.yaml", *flags, code=code)

    def launch(self, *args, prepare=None, clone=None):
        world = clone or self.world
        world.started.append(Launched(args, world.repo, world.env, world.root / "output", prepare))
        return world.started[-1]

    @property
    def colleague(self):
        """Their clone, as a world. It shares the scripted agents and their record of turns."""
        if not self._colleague:
            self._colleague = other = copy.copy(self.world)
            other.repo = self.world.root / "their clone"
            other.env = other.env | {
                "GIT_AUTHOR_NAME": "Colleague",
                "GIT_AUTHOR_EMAIL": "colleague@example.com",
            }
            self.world.git("clone", "-q", self.forge.address(by="writer"), str(other.repo))
            for file in ("rootrun.yaml", ".git/hooks/pre-commit"):
                shutil.copy(self.world.repo / file, other.repo / file)
        return self._colleague

    def push(self, branch, command):
        """The colleague changes a branch with plain git."""
        other = self.colleague
        other.sh(f"git fetch -q && git switch -q --detach origin/{branch} && {command}")
        other.sh(f"git push -qf origin HEAD:{branch} && git switch -q main")

    def add_file(self, branch, path, text="theirs"):
        self.push(branch, f"echo {text} > {path} && git add {path} && git commit -qnm 'Write {path}'")

    def remote(self, *args):
        """Ask git about what the forge has now."""
        self.world.git("fetch", "-qp", self.forge.address(), "+refs/heads/*:refs/forge/*")
        return self.world.git(*args)

    def shape(self):
        """For each open pull request: its base without the run's prefix, and the subjects of its commits."""
        pulls = {number: pull for number, pull in self.forge.pulls().items() if pull["state"] == "open"}
        self.remote("version")
        return {
            number: (
                pull["base"].removeprefix(f"{BRANCH}--"),
                self.world.git(
                    "log", "--reverse", "--format=%s", f"forge/{pull['base']}..forge/{pull['branch']}"
                ).splitlines(),
            )
            for number, pull in pulls.items()
        }

    def is_on_the_base(self):
        return not self.remote("rev-list", f"{BRANCH}..forge/main")

    def prompts(self):
        return "".join(
            file.read_text() for kind in ("prompt", "request") for file in self.world.stage.glob(f"*.{kind}")
        )

    def routes(self, pull, *decisions):
        """Script the foreman. Each decision is a node or else a reply, for the items in their order."""
        code = (
            "import json, os, sys; items = json.load(open(os.environ['ROOTRUN_REQUEST']))['items']; "
            "routes = [{'item': i['id'], **d} for i, d in zip(items, json.load(sys.stdin))]; "
            "print(json.dumps({'routes': routes}))"
        )
        routes = [{"nodes": [{"node": d}]} if len(d) == 1 else {"nodes": [], "reply": d} for d in decisions]
        self.world.on(f"pull-{pull}.route", f"python3 -c \"{code}\" <<'END'", json.dumps(routes), "END")
