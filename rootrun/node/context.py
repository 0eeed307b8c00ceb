"""A node in flight: its worktree, its saved work and its record. The protocol's steps work through this."""

import shutil
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import asdict
from typing import Any

import anyio

from rootrun import events as ev
from rootrun.agents.turn import A, Turn, schema_of
from rootrun.base.masking import mask_own
from rootrun.base.text import excerpt
from rootrun.base.writeset import WriteSet
from rootrun.config import Role
from rootrun.drain.start import Run
from rootrun.errors import RootrunError
from rootrun.node.protocol import next_step
from rootrun.record.attempt import Attempt, Dispute
from rootrun.roles.prompting import Brief, quoted
from rootrun.workspace import Workspace

DIFF_CHARACTERS = 120_000
FULL_DISK_BYTES = 1_000_000


class Job:
    def __init__(self, run: Run, id: str, workspace: Workspace) -> None:
        self.run = run
        self.id = id
        self.node = run.project.graph.nodes[id]
        self.repo = run.project.repo
        self.log = run.project.log
        self.record = self.log.state.nodes[id]
        self.ref = run.project.work_ref(id)
        self.workspace = workspace
        self.ahead: list[str] = []  # the ancestors that had not landed when the work last moved

    @property
    def attempt(self) -> Attempt:
        return self.record.attempt

    @property
    def step(self) -> ev.Step:
        return next_step(self.attempt, self.run.limits.fixes, self.node.research)

    @property
    def work(self) -> str:
        """The latest snapshot."""
        return str(self.repo.ref(self.ref))

    async def save(self) -> None:
        if self.workspace.work:
            with anyio.CancelScope(shield=True):
                await self.workspace.snapshot()

    def keep(self, work: str) -> None:
        """Make a snapshot the node's work. The worktree is out of date until `restore`."""
        self.workspace.invalidate()
        self.repo.set_ref(self.ref, work)

    async def restore(self) -> None:
        """Lay the work out again if a hook or a reviewer has had the worktree."""
        if not self.workspace.work and self.repo.ref(self.ref):
            await self.workspace.move(self.work)

    async def bring_to_tip(self) -> None:
        """Make the worktree show the node's work on the tip of the branch."""
        await self.save()  # a killed drain or a person may have left edits
        early = self.run.scheduler.unlanded_deps(self.id)
        ancestors = self.run.project.graph.ancestors(self.id) if early else []
        self.ahead = [id for id in ancestors if id not in self.run.landed]
        work = self.onto_tip()
        if work != self.workspace.work:
            failure = await self.workspace.move(work)
            # With changes of its own, the node may be the cause, and the gate will tell it so.
            if failure and not self.repo.changed(work):
                self.workspace.invalidate()
                raise RootrunError(failure, "Correct `setup:` in the config, then run the same command.")

    def onto_tip(self) -> str:
        """A snapshot of the work on the tip. If that calls for a catch-up, the record says so."""
        tip = self.run.project.branch.tip()
        if not self.repo.ref(self.ref):
            return self.repo.snapshot(self.repo.tree(tip), tip)
        since = self.repo.parent(self.work)
        work, conflicts = self.run.merger.move(self.work, tip)
        deps = () if self.attempt.accepted or self.attempt.carried else self.run.project.graph.deps[self.id]
        if conflicts or self.landed_since(since, tip, deps):
            self.log.append(ev.Moved(self.id, since, conflicts))
        return work

    def landed_since(self, since: str, tip: str, ids: Iterable[str]) -> list[str]:
        """These nodes' commits between two commits, oldest first."""
        commits = {self.run.landed[id].commit for id in ids if id in self.run.landed}
        return [c for c in self.repo.history(tip, since) if c in commits][::-1] if commits else []

    def comparable(self, earlier: str) -> str:
        """An earlier snapshot on the work's present parent, so that a diff shows this node's edits alone."""
        return self.run.merger.move(earlier, self.repo.parent(self.work))[0]

    def gate_files(self, paths: list[str]) -> list[str]:
        """Those of the paths that are part of the gate, and that the node's writes do not name."""
        named = self.run.project.graph.writes[self.id].without_wildcards()
        return [
            path for path in paths if self.run.settings.hooks.files.covers(path) and not named.covers(path)
        ]

    def strays(self, work: str) -> list[str]:
        """The changed paths that the node may not write."""
        graph, landed_once = (
            self.run.project.graph,
            set(self.attempt.carried.paths if self.attempt.carried else ()),
        )
        changed = [path for path in self.repo.changed(work) if path not in landed_once]
        writes = graph.writes[self.id] | graph.hot.patterns
        outside = {path for path in changed if not writes.covers(path)} - set(self.attempt.widened)
        return sorted(outside.union(self.gate_files(changed)))

    def awaits_approval(self, work: str) -> str | None:
        """Why a person must approve this diff before it lands, unless one has."""
        project, changed = self.run.project, self.repo.changed(work)
        guarded = [path for path in changed if self.run.settings.hooks.files.covers(path)]
        added = self.id in project.graph.added
        # By its real diff, since a glob or a widening can reach what its declared writes do not.
        denied = added and any(map(WriteSet(project.config.deny).covers, changed))
        if (
            not (guarded or denied or self.node.approve)
            or self.repo.fingerprint(work) == self.attempt.approved
        ):
            return None
        if self.attempt.approved:
            return "Its diff has changed since it was approved."
        if guarded:
            return f"It changes the gate's own files: {', '.join(guarded)}."
        if denied or (added and self.id not in self.log.state.added):
            return "It was added during the run, where a person must agree."
        return "It has `approve: true`."

    def stray_finding(self, strays: list[str], number: int) -> ev.Finding:
        listed = excerpt(", ".join(strays), 2000)
        evidence = f"The node's writes are: {', '.join(self.run.project.graph.writes[self.id].patterns)}"
        claim = f"The change touches paths outside the write set: {listed}"
        return ev.Finding(f"F{number}", "high", claim, evidence, strays[0], None, strays)

    async def ask(
        self,
        role: Role,
        brief: Brief,
        facts: dict[str, Any],
        kind: type[A],
        check: Callable[[A], Awaitable[None]] | None = None,
        step: str | None = None,
    ) -> A:
        writes = self.run.project.graph.writes[self.id] | self.attempt.widened
        node = self.node.model_dump(mode="json") | {"writes": writes.patterns}
        facts |= {"node": node, "guidance": "\n\n".join(self.attempt.guidance)}
        turn = Turn(
            node=self.id,
            role=role,
            step=step or self.step,
            number=self.record.turn,
            system=self.run.briefs.system(role),
            prompt=str(brief),
            request={key: value for key, value in facts.items() if value or isinstance(value, list)},
            schema=schema_of(kind),
            workspace=self.workspace,
            early=bool(self.ahead) and role == "specialist",
        )
        if role != "specialist" and any(role in s.roles for s in self.run.project.config.mcp.values()):
            self.workspace.invalidate()  # nothing stops an MCP server from writing
        return await self.run.dispatcher.ask(turn, kind, check)

    def refuse_full_disk(self) -> None:
        """Anything can fail on a full disk, and it is no node's fault."""
        here = shutil.disk_usage(self.repo.git_dir).free
        for folder, free in ((self.workspace.path, self.workspace.free_bytes()), (self.repo.git_dir, here)):
            if free < FULL_DISK_BYTES:
                hint = "Free some space, then run the same command. The worktrees are kept."
                raise RootrunError(f"The disk that holds {folder} is full.", hint)

    def label(self, role: Role) -> str:
        return self.run.dispatcher.label(self.id, role)


async def shown(workspace: Workspace, name: str, diff: str) -> str:
    """A diff for a prompt. One that is too long is cut, and the reader is told where the whole is."""
    diff = mask_own(diff)
    if len(diff) <= DIFF_CHARACTERS:
        return quoted(diff) if diff else "Nothing."
    where = (
        f"The diff is too long for this prompt. Read all of it in {await workspace.write_scratch(name, diff)}"
    )
    return f"{where}\n\n{quoted(excerpt(diff, DIFF_CHARACTERS))}"


def dispute_facts(disputes: list[Dispute], replied: list[Dispute]) -> dict[str, Any]:
    """For a command agent's request file."""
    findings = [asdict(d.finding) | ({"ruling": d.ruling.reason} if d.ruling else {}) for d in disputes]
    return {"findings": findings, "replies": [asdict(d.reply) for d in replied if d.reply]}
