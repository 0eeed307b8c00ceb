"""Talking to a remote, with the user's own git settings, hooks, credentials and terminal."""

import fcntl
import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase

import anyio

from rootrun.base.masking import without_forge_tokens
from rootrun.base.text import excerpt
from rootrun.errors import Paused, RootrunError, suggest
from rootrun.git.program import git, without_git_variables
from rootrun.git.repo import Repo
from rootrun.system import process, sandbox
from rootrun.system.locks import is_locked

_OUTAGE = (
    *("Could not resolve", "Failed to connect", "Connection refused", "Connection reset", "timed out"),
    *("Network is unreachable", "returned error: 5", "returned error: 429", "Operation too slow"),
)
_STALLED = ("-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=300")
_FETCH = ("--quiet", "--no-tags", "--no-auto-gc", "--no-write-fetch-head", "--no-recurse-submodules")


class Unreachable(Paused):
    pass


class RemoteMoved(Paused):
    """Someone has changed the remote since it was read. Reading it again is all that is needed."""


@dataclass(frozen=True)
class Login:
    """A forge's token, for git to use if the user's credential helpers have nothing for that address."""

    url: str
    token: str


class Remote:
    def __init__(self, repo: Repo, name: str) -> None:
        """`name` may also be a URL, for a remote that is only read."""
        self._repo, self.name = repo, re.sub(r"//[^/]*@", "//", name)  # a URL may hold a password
        self.login: Login | None = None
        self.url = git(repo.root, "remote", "get-url", "--push", "--", name, check=False) or name
        fetched = git(repo.root, "remote", "get-url", "--", name, check=False)
        self._source = name if fetched == self.url else self.url
        self.url_as_written = _setting(repo, f"remote.{name}.url") or name  # before `insteadOf` applies

    async def default_branch(self) -> str:
        said = await self._git("ls-remote", "--symref", "--", self._source, "HEAD")
        return said.partition("ref: refs/heads/")[2].partition("\t")[0]

    async def fetch(self, *patterns: str) -> dict[str, str]:
        """The commit of each ref that matches. Their objects are then in the repository."""
        lines = (await self._git("ls-remote", "--refs", "--", self._source, *patterns)).splitlines()
        refs = {ref: commit for commit, _, ref in (line.partition("\t") for line in lines)}
        refs = {ref: refs[ref] for ref in refs if any(fnmatchcase(ref, pattern) for pattern in patterns)}
        if wanted := [ref for ref, commit in refs.items() if not self._has(ref, commit)]:
            await self._git("fetch", *_FETCH, "--", self._source, *wanted)
        if not all(commit in self._repo.objects for commit in refs.values()):
            raise self._moved()
        return refs

    async def push(self, commits: Mapping[str, str], expected: Mapping[str, str]) -> None:
        """Move all of these refs or none, and only if each is where it is expected to be."""
        leases = (f"--force-with-lease={ref}:{expected.get(ref, '')}" for ref in commits)
        refspecs = (f"{commit}:{ref}" for ref, commit in commits.items())
        await self._git("push", "--atomic", "--no-follow-tags", *leases, "--", self.name, *refspecs)

    def _has(self, ref: str, commit: str) -> bool:
        """A drain reads the remote-tracking branch, so an outdated one is fetched in any case."""
        tracked = ref.startswith("refs/heads/") and self._source != self.url
        known = self._repo.ref(ref.replace("refs/heads", f"refs/remotes/{self.name}", 1)) if tracked else None
        return commit in self._repo.objects and known in (None, commit)

    def _moved(self) -> RemoteMoved:
        return RemoteMoved(f"Someone has just pushed to {self.name}.", "Run the same command again.")

    async def _git(self, *args: str) -> str:
        env = without_forge_tokens(without_git_variables())  # the pre-push hook inherits this
        env |= {"LANGUAGE": "en"} | ({} if os.isatty(0) else {"GIT_TERMINAL_PROMPT": "0"})
        # Files, because ssh may leave a process behind that would keep a pipe open.
        with self._credentials() as options, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            command = [process.program("git"), *_STALLED, *options, *args]
            done = await anyio.run_process(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                check=False,
                cwd=self._repo.root,
                env=env,
            )
            out.seek(0)
            err.seek(0)
            printed, complained = os.fsdecode(out.read()), os.fsdecode(err.read())
        if not done.returncode:
            return printed
        said = excerpt(f"{printed}{complained}".strip(), 4000)
        if any(
            words in complained for words in ("(stale info)", "couldn't find remote ref", "cannot lock ref")
        ):
            raise RemoteMoved(f"{self.name} changed during `git {args[0]}`:\n{said}", self._moved().hint)
        fatal = [line for line in complained.splitlines() if line.startswith(("fatal:", "ssh:"))]
        if any(words in line for line in fatal for words in _OUTAGE):
            raise Unreachable(f"{self.name} cannot be reached:\n{said}", "Run the same command later.")
        hint = "Fix the problem that git or your pre-push hook reports, then run the same command again."
        raise RootrunError(f"`git {args[0]} {self.name}` failed:\n{said}", hint)

    @contextmanager
    def _credentials(self) -> Iterator[list[str]]:
        """The token goes through a file that the sandbox hides, so no command line or variable has it."""
        if not self.login:
            yield []
            return
        for left in sandbox.token_folder().glob("git-*"):  # by a kill
            with suppress(FileNotFoundError):
                if left.stat().st_size and not is_locked(left):
                    left.unlink()
        with tempfile.NamedTemporaryFile("w", prefix="git-", dir=sandbox.token_folder()) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(f"username=x-access-token\npassword={self.login.token}\n")
            file.flush()
            yield ["-c", f"credential.{self.login.url}.helper=!cat {shlex.quote(file.name)}; :"]


def remote_names(repo: Repo) -> list[str]:
    return git(repo.root, "remote").split()


def choose_remote(repo: Repo, named: str | None, branch: str) -> Remote:
    """With no name, the remote that `git push` would use, or the only one."""
    if not (names := remote_names(repo)):
        raise RootrunError("This repository has no remote.", "Add one with `git remote add origin URL`.")
    usual = _setting(repo, f"branch.{branch}.pushRemote") or _setting(repo, "remote.pushDefault")
    name = named or usual or (names[0] if len(names) == 1 else "origin")
    if name not in names:
        raise RootrunError(f"There is no remote '{name}'.", f"Name one with --remote. {suggest(name, names)}")
    return Remote(repo, name)


def _setting(repo: Repo, key: str) -> str:
    return git(repo.root, "config", "--get", key, check=False)
