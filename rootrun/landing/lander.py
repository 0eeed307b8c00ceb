"""Landing a commit: queue on the train, pass the gate on the predicted tree, and move the branch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from rootrun import events as ev
from rootrun.base.text import around_failure, slug
from rootrun.config import Config
from rootrun.errors import NeedsApproval, NeedsPerson
from rootrun.git import trailers
from rootrun.git.branch import Branch
from rootrun.git.committer import Committer
from rootrun.git.merging import Merger
from rootrun.landing.forbid import forbidden
from rootrun.landing.gate import Gate, refuse_full_disk
from rootrun.landing.train import Entry, Train
from rootrun.landing.trial import MAX_REWRITES
from rootrun.landing.write_policy import WritePolicy
from rootrun.record.phases import Phase, entered
from rootrun.workspace import Workspace
from rootrun.workspace.results import Forbidden, GateResult, Green, Red, Rewrote, SetupFailed

FORBID_CHECK = "forbid or regenerate"  # its name among the results of the hook's checks


@dataclass(frozen=True)
class CandidateNode:
    id: str
    ref: str  # keeps the node's work, including what a formatter makes of it
    policy: WritePolicy
    trailers: str
    words: str  # the specialist's own part of the message, which `forbid` checks
    secret_in_words: bool = False


@dataclass(frozen=True)
class Candidate:
    snapshot: str
    message: str
    note: str = ""
    author_of: str | None = None  # a commit whose author and notes this one keeps
    node: CandidateNode | None = None  # a commit without a node lands exactly as it is, or not at all
    wanted: Callable[[], bool] = lambda: True  # a person can change their mind while it waits
    omit_if_empty: bool = False
    keeps_message: bool = False  # it has been through the message hooks, which may add the same words again


@dataclass(frozen=True)
class Published:
    commit: str


@dataclass(frozen=True)
class Omitted:
    """The branch has the whole change already."""


@dataclass(frozen=True)
class Conflicted:
    paths: list[str]  # none, if the change has only followed a file to its new name


class Lander:
    def __init__(
        self, branch: Branch, committer: Committer, config: Config, record: Callable[[ev.Event], None]
    ) -> None:
        self.gate = Gate(branch.repo, config)
        self.train = Train(config.limits.gates, lambda: branch.repo.tree(branch.tip()))
        self._refs = f"refs/rootrun/{slug(branch.graph)}/gate"
        self._branch, self._repo, self._committer, self._record = branch, branch.repo, committer, record
        self.merger, self._forbid = Merger(branch.repo, config.merge), config.forbid
        # Files are generated again only for a node. In any other commit, their conflicts are real.
        self._exact_merger = Merger(branch.repo, {p: r for p, r in config.merge.items() if not r.regenerate})

    async def land(
        self, candidate: Candidate, workspace: Workspace, entry: Entry
    ) -> Published | Omitted | Conflicted | GateResult | None:
        """Gate the candidate once, from its place on the train, and publish it if it is green.

        A GateResult is why it did not land. None means that the run did not count: try again.
        """
        repo, train, node = self._repo, self.train, candidate.node
        if node:
            self._record(entered(node.id, Phase.QUEUED))
        predicted, tip = await train.place(entry), self._branch.tip()
        if not candidate.wanted():
            return None
        parent = tip if predicted == repo.tree(tip) else repo.snapshot(predicted, tip)
        work, conflicts = (self.merger if node else self._exact_merger).move(candidate.snapshot, parent)
        if conflicts or (node and not set(repo.changed(work)) <= set(repo.changed(candidate.snapshot))):
            train.withdraw(entry)  # conflicts are real only once the other side has landed
            return Conflicted(conflicts) if await train.confirmed(entry) and candidate.wanted() else None
        if candidate.omit_if_empty and not repo.changed(work):
            train.promise(entry, predicted)
            return Omitted() if await train.confirmed(entry) and candidate.wanted() else None

        self._protect(entry, work)
        with entry.scope:
            work, result = await self._run_gate(candidate, workspace, entry, work)
        if entry.scope.cancelled_caught:
            self._void(node, work)
            return None
        self._protect(entry, result.work)
        rewrote = isinstance(result, Rewrote)
        train.ran(entry, rewrote)
        unconfirmed = rewrote and not (entry.rewrites or train.at_front(entry))
        if node and unconfirmed and (own := self._own_rewrites(candidate.snapshot, work, result.work)):
            return await self._fail(candidate, workspace, entry, replace(result, work=own))
        if not isinstance(result, Green):
            train.withdraw(entry)

        confirmed, tip = await train.confirmed(entry), self._branch.tip()
        if not confirmed or repo.tree(tip) != entry.on or not candidate.wanted():
            self._void(node, work)
            return None
        if isinstance(result, Green):
            return await self._publish(candidate, workspace, result, tip)
        on_tip = repo.snapshot(repo.tree(result.work), tip, candidate.snapshot)
        return await self._fail(candidate, workspace, entry, replace(result, work=on_tip))

    def release_snapshots(self) -> None:
        for seat in range(self.train.seats):
            self._repo.delete_ref(f"{self._refs}/{seat}")

    async def _run_gate(
        self, candidate: Candidate, workspace: Workspace, entry: Entry, work: str
    ) -> tuple[str, GateResult]:
        """The snapshot that would land, which has its generated files, and the gate's result for it."""
        expected = work
        if node := candidate.node:
            work, refusal = await self.gate.regenerate(workspace, work, node.policy)
            refusal = refusal or forbidden(self._repo, work, node.words, node.secret_in_words, self._forbid)
            if refusal:
                return work, Forbidden(work, refusal, {FORBID_CHECK: False})
            expected = self._repo.parent(work) if self._why_approval(node, work) else work
            self._record(entered(node.id, Phase.HOOK))
        self.train.promise(entry, self._repo.tree(expected))
        return work, await self.gate.run_to_land(workspace, work, candidate.message)

    async def _publish(
        self, candidate: Candidate, workspace: Workspace, green: Green, tip: str
    ) -> Published | None:
        tree, message = self._repo.tree(green.work), candidate.message
        if node := candidate.node:
            if why := self._why_approval(node, green.work):
                work = self._repo.snapshot(tree, tip, candidate.snapshot)
                self._keep(
                    node, workspace, ev.Gated(node.id, work, "green", "", green.checks, reused=green.reused)
                )
                reason = f"It passed the gate, and waits for your approval. {why}"
                raise NeedsApproval(reason, self._repo.fingerprint(work))
            self._record(ev.Gated(node.id, green.work, "green", "", green.checks, reused=green.reused))
            # A commit-msg hook may add to the message, but the trailers are the record of the run.
            message = trailers.restore(message if candidate.keeps_message else green.message, node.trailers)
            for doubt in await self.gate.doubts(green, workspace):
                self._record(ev.Notice(doubt))
        commit = await self._committer.commit(tree, tip, message, candidate.author_of)
        if not (candidate.wanted() and self._branch.publish(commit, candidate.note, candidate.author_of)):
            return None  # a person has just moved the branch, or asked for something else
        self.train.landed()
        return Published(commit)

    async def _fail(
        self, candidate: Candidate, workspace: Workspace, entry: Entry, result: GateResult
    ) -> GateResult:
        """Keep what the hook made of a node's work, and record why it did not land."""
        if not (node := candidate.node):
            return result
        work, output, rewrote = result.work, result.output, isinstance(result, Rewrote)
        refuse_full_disk(workspace, self._repo)
        if isinstance(result, Red):
            self.gate.failed_trees.add(self._repo.tree(work))
        details = output, result.checks, isinstance(result, SetupFailed)
        self._keep(node, workspace, ev.Gated(node.id, work, "rewrote" if rewrote else "red", *details))
        if rewrote:
            entry.rewrites += 1
            if entry.rewrites > MAX_REWRITES:
                raise NeedsPerson(f"The hook rewrote files on each of {entry.rewrites} runs.\n{output}")
        elif not isinstance(result, Forbidden) and self.gate.base_failure is None:
            # Before anyone pays for a fix, find out whether the gate passes at all.
            self._record(ev.Acted(node.id, "trying the hook on the untouched base"))
            await self.gate.try_base(workspace, self._repo.parent(work), candidate.message)
            if failure := self.gate.base_failure:
                lead = "The hook also fails on the untouched base, with every file staged:"
                self._record(ev.Notice(f"{lead}\n{around_failure(failure, 2000)}"))
        return result

    def _own_rewrites(self, snapshot: str, gated: str, rewritten: str) -> str | None:
        """While the prediction may still fail, only the hook's changes to the node's own files are kept."""
        repo = self._repo
        own = set(repo.changed(rewritten, gated)).intersection(repo.changed(snapshot))
        work, conflicts = self.merger.move(self.merger.part(rewritten, gated, own), snapshot)
        if conflicts or repo.tree(work) == repo.tree(snapshot):
            return None
        return repo.snapshot(repo.tree(work), repo.parent(snapshot), snapshot)

    def _why_approval(self, node: CandidateNode, work: str) -> str | None:
        why = node.policy.why_approval(self._repo.changed(work))
        return why if why and self._repo.fingerprint(work) != node.policy.approved else None

    def _keep(self, node: CandidateNode, workspace: Workspace, gated: ev.Gated) -> None:
        """The event goes first, or after a kill nothing would account for what the hook has changed."""
        workspace.invalidate()
        self._record(gated)
        self._repo.set_ref(node.ref, gated.work)

    def _protect(self, entry: Entry, work: str) -> None:
        """No other ref keeps a snapshot on a predicted tree from `git gc --prune=now`."""
        self._repo.set_ref(f"{self._refs}/{entry.seat}", work)

    def _void(self, node: CandidateNode | None, work: str) -> None:
        if node:
            self._record(ev.Gated(node.id, work, "void", ""))
