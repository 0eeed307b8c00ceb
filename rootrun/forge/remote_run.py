"""A run as its remote and its forge have it. `publish` and `sync` both start by reading this."""

import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from urllib.parse import urlsplit

from rootrun import events as ev
from rootrun.config import Config
from rootrun.errors import RootrunError
from rootrun.forge import Forge, Pull, Repository
from rootrun.forge.locate import find_token, locate, place_of
from rootrun.forge.manifest import Manifest, manifest_ref, read_manifest, tip_ref
from rootrun.forge.section import run_named_in
from rootrun.git import walks
from rootrun.git.remote import Login, Remote, choose_remote, remote_names
from rootrun.git.repo import NOTES, Repo
from rootrun.project.project import Project
from rootrun.project.remote_copy import once_had

CLOCK_SLACK = 86_400  # seconds by which a forge's clock may differ from this machine's


@dataclass(frozen=True)
class Choices:
    """What a person has asked for this time. None leaves a choice as it was."""

    remote: str | None = None
    base: str | None = None
    stack: bool | None = None
    draft: bool | None = None


@asynccontextmanager
async def open_remote(
    repo: Repo, config: Config, name: str | None, branch: str
) -> AsyncIterator[tuple[Remote, Forge | None]]:
    remote = choose_remote(repo, name, branch)
    place = await locate(remote, config.forge)
    if not place.kind:
        yield remote, None
        return
    token, source = find_token(place, config.forge)
    address = urlsplit(place.url)
    remote.login = Login(f"{address.scheme}://{address.netloc}", token)
    if place.kind == "github":
        from rootrun.forge.github import connect
    else:
        from rootrun.forge.gitea import connect
    async with connect(place.url, place.repository, token, source) as forge:
        yield remote, forge


class RemoteRun:
    """`read` fills it in. With `dry_run`, what it learns stays out of the log."""

    settings: ev.Publishing
    base_tip: str

    def __init__(self, project: Project, remote: Remote, forge: Forge | None, dry_run: bool = False) -> None:
        self.project, self.remote, self.forge, self.dry_run = project, remote, forge, dry_run
        self.repo, self._base_remote = project.repo, remote
        self.refs: dict[str, str] = {}  # the remote's, as far as they are this run's
        self.manifest: Manifest | None = None
        self.pulls: dict[int, Pull] = {}

    @property
    def manifest_commit(self) -> str | None:
        return self.refs.get(manifest_ref(self.project.graph.name))

    def head(self, branch: str) -> str | None:
        return self.refs.get(f"refs/heads/{branch}")

    def heads(self) -> dict[str, str]:
        branches = (ref for ref in self.refs if ref.startswith("refs/heads/"))
        return {ref.removeprefix("refs/heads/"): self.refs[ref] for ref in branches}

    async def read(self, choices: Choices) -> None:
        name, branch = self.project.graph.name, self.project.branch
        self.refs = await self.remote.fetch(
            branch.ref, f"{branch.ref}--*", NOTES, manifest_ref(name), tip_ref(name)
        )
        self.manifest = read_manifest(self.repo, self.manifest_commit) if self.manifest_commit else None
        if self.manifest and self._is_a_finished_namesake(self.manifest):
            self.see_manifest()
            self.manifest = None
        self.settings = await self._settle(choices)
        if self.settings.base == branch.name:
            cause = f"{branch.name} cannot be both the run's branch and the base of its pull request."
            raise RootrunError(cause, "Name another base with --base.")
        await self.fetch_base()

    async def fetch_base(self) -> None:
        ref = f"refs/heads/{self.settings.base}"
        if not (tip := (await self._base_remote.fetch(ref)).get(ref)):
            cause = f"{self.settings.repository or self.remote.name} has no branch '{self.settings.base}'."
            raise RootrunError(
                cause, "Push the branch that the run is to be merged into, or name it with --base."
            )
        self.base_tip = tip
        self.repo.fetch_files(tip)

    async def read_pulls(self) -> None:
        """A merge is logged by whoever moves the branch past it, so that this is done once."""
        self.pulls = {}
        for known in list(self.project.log.state.publication.pulls.values()):
            if known.state != "merged" and self.forge:
                self._take(await self.forge.pull(known.number), known.nodes)
        await self.find_pulls(
            {part.branch: part.nodes for part in self.manifest.parts} if self.manifest else {}
        )

    async def find_pulls(self, nodes: Mapping[str, list[str]]) -> None:
        """Look for these branches' pull requests that a kill, another clone or a person kept from the log."""
        publication = self.project.log.state.publication
        known = {pull.branch for pull in self.pulls.values() if pull.state != "closed"}
        if self.forge and (unknown := [branch for branch in nodes if branch not in known]):
            for pull in await self.forge.find(unknown, self.settings.since - CLOCK_SLACK):
                is_ours = pull.state == "open" or run_named_in(pull.body) == self.settings.run
                if is_ours and pull.number not in publication.pulls:
                    self._take(pull, nodes[pull.branch])

    async def fetch_merged(self, pull: Pull) -> None:
        """A forge keeps a ref for each pull request, even once its branch is deleted."""
        if pull.head not in self.repo.objects:
            await self._base_remote.fetch(f"refs/pull/{pull.number}/head")

    def newly_merged(self) -> list[Pull]:
        known = self.project.log.state.publication.pulls
        return [p for p in self.pulls.values() if p.state == "merged" and known[p.number].state != "merged"]

    def track(self, pull: Pull, nodes: list[str], withdrawn: bool = False) -> None:
        self.pulls[pull.number] = pull
        event = ev.PullChanged(pull.number, pull.url, pull.state, pull.branch, pull.base, nodes, withdrawn)
        if event != self.project.log.state.publication.pulls.get(pull.number):
            self.log(event)
        if withdrawn:
            del self.pulls[pull.number]

    def log(self, event: ev.Event) -> None:
        if self.dry_run:
            self.project.log.state.apply(event, 0)
        else:
            self.project.log.append(event)

    def remember_settings(self) -> None:
        if self.settings != self.project.log.state.publication.settings:
            self.log(self.settings)

    def has_news(self) -> bool:
        """Whether another clone has published the run since this one last did."""
        return bool(self.manifest and not self.has_seen(str(self.manifest_commit)))

    def has_seen(self, commit: str) -> bool:
        seen = self.repo.ref(f"{self.project.refs}/seen")
        return bool(seen and self.repo.contains(seen, commit))

    def see(self, *commits: str) -> None:
        """From now on, a push may overwrite these. The user's own `git fetch` never makes that so."""
        if new := [commit for commit in dict.fromkeys(commits) if not self.has_seen(commit)]:
            earlier = self.repo.ref(ref := f"{self.project.refs}/seen")
            empty = self.repo.tree(self.repo.nothing())
            self.repo.set_ref(ref, self.repo.snapshot(empty, *filter(None, [earlier]), *new))

    def see_manifest(self) -> None:
        """What the clone that published it had taken in, this one has now taken in too."""
        assert self.manifest
        heads = [self.manifest.tip, *self.manifest.retired, *(part.head for part in self.manifest.parts)]
        self.see(str(self.manifest_commit), *filter(self.repo.objects.__contains__, heads))

    def unseen(self, head: str, *also_known: str) -> list[str]:
        """The commits that someone else has put on a remote branch, oldest first."""
        known = filter(None, [self.project.tip(), self.base_tip, *once_had(self.project), *also_known])
        return walks.with_parents(self.repo, head, *known)

    def pushed(self) -> dict[str, str | None]:
        """Where rootrun last left each of the run's branches, from the bottom of the stack up."""
        parts = self.manifest.parts if self.manifest else []
        pushed: dict[str, str | None] = {part.branch: part.head for part in parts}
        pushed.setdefault(self.project.branch.name, self.manifest.tip if self.manifest and parts else None)
        return pushed

    def taken_off(self, branch: str) -> list[str]:
        """People's commits that a forced push has removed from the end of a branch, adding nothing.

        If a node's commit went too, the push more likely came from an outdated clone, and is undone.
        """
        head, pushed = self.head(branch), self.pushed().get(branch)
        if not (head and pushed and pushed in self.repo.objects and self.repo.contains(pushed, head)):
            return []
        gone = walks.with_parents(self.repo, pushed, head, self.base_tip)
        return [] if any(map(self.project.branch.trailers, gone)) else gone

    def own_commits(self, tip: str) -> list[str]:
        """What the base branch lacks. If that branch was rewritten, its old commits are not the run's."""
        fork = [self.manifest.fork] if self.manifest else []
        return walks.with_parents(self.repo, tip, self.base_tip, *fork)

    def _take(self, pull: Pull, nodes: list[str]) -> None:
        withdrawn = pull.state == "closed" and run_named_in(pull.body) == ""
        self.track(replace(pull, state="open") if pull.state == "merged" else pull, nodes, withdrawn)
        if not withdrawn:
            self.pulls[pull.number] = pull

    def _is_a_finished_namesake(self, manifest: Manifest) -> bool:
        state, ids = self.project.log.state, {landed.node for landed in manifest.landed}
        if manifest.parts or ((own := state.publication.settings) and own.run == manifest.settings.run):
            return False
        return bool(state.drain) or ids.isdisjoint(self.project.graph.nodes)

    async def _settle(self, choices: Choices) -> ev.Publishing:
        """A choice comes from the command, or else from whichever clone published last."""
        project, own, news = self.project, self.project.log.state.publication.settings, self.has_news()
        if own and own.remote != self.remote.name and not self.manifest:
            own = None
        earlier = self.manifest.settings if self.manifest and (news or not own) else own
        if earlier and earlier.repository and not self.forge:
            cause = f"The run has pull requests, but no forge answers at the host of {self.remote.name}."
            raise RootrunError(cause, "Try again later, or set `forge.kind` and `forge.url` in the config.")
        repository, base = await self._target(choices.base, earlier)
        new = ev.Publishing(secrets.token_hex(6), project.log.clock.now(), "", "", "")
        stays = earlier and (own or news) and earlier.repository.lower() in ("", repository.lower())
        return replace(
            earlier if earlier and stays else new,
            remote=self.remote.name,
            repository=repository,
            base=base,
            stack=bool(earlier and earlier.stack) if choices.stack is None else choices.stack,
            draft=bool(earlier and earlier.draft) if choices.draft is None else choices.draft,
        )

    async def _target(self, named: str | None, earlier: ev.Publishing | None) -> tuple[str, str]:
        """The repository and the branch to merge into. For a fork, that is its parent unless --base says."""
        remote, base = self._split(named or "")
        base = base or (earlier.base if earlier else "")
        target = await self._choose_repository(self.forge, remote, earlier) if self.forge else None
        if not base and (graphs := self._split(self.project.graph.base or "")[1]):
            base = graphs if await self._base_remote.fetch(f"refs/heads/{graphs}") else ""
        base = base or (target.default_branch if target else await self.remote.default_branch())
        return target.name if target else "", base

    async def _choose_repository(
        self, forge: Forge, remote: str, earlier: ev.Publishing | None
    ) -> Repository:
        own = await forge.repository(forge.source)
        has_own_base = earlier and earlier.repository == own.name and not remote
        target = own
        if own.parent and remote != self.remote.name and not has_own_base:
            target = await forge.repository(own.parent)
            remotes = (Remote(self.repo, name) for name in remote_names(self.repo))
            named = [r for r in remotes if place_of(r.url).repository.lower() == target.name.lower()]
            front, _, end = self.remote.url.rpartition(place_of(self.remote.url).repository)
            self._base_remote = named[0] if named else Remote(self.repo, f"{front}{target.name}{end}")
            self._base_remote.login = self.remote.login
        forge.source, forge.name = own.name, target.name
        return target

    def _split(self, branch: str) -> tuple[str, str]:
        remote, _, rest = branch.partition("/")
        return (remote, rest) if rest and remote in remote_names(self.repo) else ("", branch)
