"""Pushing a run, and making its pull requests match. Each step first looks at what is there already."""

from collections.abc import Iterator
from dataclasses import replace

from rootrun import events as ev
from rootrun.base.text import one_line, plural
from rootrun.errors import RootrunError, Undecided
from rootrun.forge import Forge, Outcome, Pull
from rootrun.forge.description import describe, title
from rootrun.forge.gitea import DRAFT
from rootrun.forge.manifest import Manifest, PublishedPart, manifest_ref, tip_ref, write_manifest
from rootrun.forge.parts import Part, divide
from rootrun.forge.pushes import Pushes
from rootrun.forge.remote_run import RemoteRun
from rootrun.forge.replies import conclusions, send_replies
from rootrun.forge.section import is_our_title, with_section
from rootrun.git.repo import NOTES
from rootrun.project.picks import Pick, picks_of
from rootrun.project.staleness import BranchState, read_branch_state
from rootrun.project.status import Status, status_of
from rootrun.project.view import read_view


class Behind(Undecided):
    """The remote has something that only `sync` can take in."""


class Publisher:
    def __init__(self, run: RemoteRun, outcome: Outcome) -> None:
        self._run, self._outcome = run, outcome
        self._project, self._repo = run.project, run.repo
        self._publication = run.project.log.state.publication

    async def publish(self, replace_closed: bool = False) -> None:
        """The run and its pull requests have been read."""
        run, project = self._run, self._project
        status, branch = status_of(read_view(project, running=False)), read_branch_state(project)
        self._refuse_if_not_ready(status)
        picks = picks_of(project, run.own_commits(str(branch.tip)), branch.commits)
        if not has_something(run, status):
            cause = f"{project.branch.name} has no commit that {run.settings.base} lacks."
            raise RootrunError(cause, f"See where the run stands with `{project.command('status')}`.")
        parts = divide(project, picks, run.settings.stack, self._others_branches())
        await run.find_pulls({part.branch: part.nodes for part in parts if run.head(part.branch)})
        self._refuse_if_behind()
        for pull in [p for p in run.pulls.values() if p.state == "closed"] if replace_closed else ():
            await self._withdraw(pull, "A new pull request takes the place of this one.")
        self._note_other_work(picks)
        live = self._below_closed(parts)
        if live or run.settings.stack or not parts:
            await self._push(parts, live, branch, status)
        if not run.forge:
            return self._outcome.notes.append(
                f"{run.remote.name} is not on GitHub, Gitea or Forgejo, so rootrun cannot open a pull "
                "request or read comments there. If it is, set `forge.kind` and `forge.url` in the config."
            )
        await self._update_pulls(run.forge, parts, live, status)
        if not run.dry_run:
            await send_replies(run, run.forge, self._outcome)

    def _others_branches(self) -> set[str]:
        """Branches that are no part of the stack now, but hold commits that must not be overwritten."""
        run = self._run
        ours = {part.branch for part in run.manifest.parts} if run.manifest else set()
        return {branch for branch, head in run.heads().items() if branch not in ours and run.unseen(head)}

    def _refuse_if_not_ready(self, status: Status) -> None:
        project, hint = self._project, f"Finish that with `{self._project.command('drain')}`."
        project.refuse_if_branch_is_gone()
        if not project.tip():
            raise RootrunError("The run has not started.", f"Start it with `{project.command('drain')}`.")
        if status.to_replay:
            cause = f"{project.branch.name} is partway through a replay, and lacks "
            raise RootrunError(f"{cause}{plural(len(status.to_replay), 'commit')}.", hint)
        if status.to_drop:
            raise RootrunError(
                f"These are dropped, but still on the branch: {', '.join(status.to_drop)}.", hint
            )

    def _refuse_if_behind(self) -> None:
        if self._run.has_news():
            raise self._behind("Another clone has published a run of this name.")
        for pull in self._run.newly_merged():
            raise self._behind(f"Pull request #{pull.number} has been merged.")

    def _behind(self, cause: str) -> Behind:
        return Behind(f"{cause} Nothing was pushed.", f"Take that in with `{self._project.command('sync')}`.")

    def _below_closed(self, parts: list[Part]) -> list[Part]:
        """A closed pull request's branch is left alone, or it could not be reopened. So are those above."""
        for place, part in enumerate(parts):
            if (pull := self._publication.unmerged(part.branch)) and pull.state == "closed":
                above = "" if part is parts[-1] else " Those above it wait too."
                new = self._project.command("publish", flags="--replace-closed")
                choices = f"Reopen it, take its work out with `rootrun drop`, or open a new one with `{new}`."
                self._outcome.needs_you.append(f"{pull.url} was closed without a merge.{above} {choices}")
                return parts[:place]
        return parts

    async def _push(self, parts: list[Part], live: list[Part], branch: BranchState, status: Status) -> None:
        run, repo, name, tip = self._run, self._repo, self._project.graph.name, str(branch.tip)
        heads = ({self._project.branch.name: tip} if parts else {}) | {
            part.branch: part.head for part in live
        }
        self._refuse_to_undo_pushes(heads, parts, tip)
        manifest = self._manifest(parts, live, branch, status)
        refs = {f"refs/heads/{head}": commit for head, commit in heads.items()}
        refs[tip_ref(name)] = tip
        if not run.dry_run:
            refs |= self._notes([pick for part in parts for pick in part.picks])
        commit = write_manifest(repo, self._project.graph, manifest)
        if not (run.manifest_commit and repo.tree(commit) == repo.tree(run.manifest_commit)):
            refs[manifest_ref(name)] = commit
        if not (refs := {ref: commit for ref, commit in refs.items() if run.refs.get(ref) != commit}):
            return
        branches = [ref.removeprefix("refs/heads/") for ref in refs if ref.startswith("refs/heads/")]
        what = ", ".join(branches[:3]) + f" and {len(branches) - 3} more" * (len(branches) > 3)
        if not run.dry_run:
            run.see(*refs.values())  # first, or after a kill this clone would take its own push for news
            await self._avoid_false_merges(heads)
            await run.remote.push(refs, run.refs)
            run.refs, run.manifest = run.refs | refs, manifest
            record_push(run)
        self._did("Pushed", "push", f"{what or 'the record of the run'} to {run.remote.name}.")

    def _refuse_to_undo_pushes(self, heads: dict[str, str], parts: list[Part], tip: str) -> None:
        """A pull request that is about to be withdrawn would take a colleague's commits with it."""
        run, repo, wanted = self._run, self._repo, {part.branch for part in parts}
        leaving = {pull.branch for pull in run.pulls.values() if pull.state == "open"} - wanted
        for head in [*heads, *(branch for branch in run.pushed() if branch in leaving)]:
            where = f"{head} on {run.remote.name}"
            if (theirs := run.head(head)) and (unseen := run.unseen(theirs)):
                newest = f"{unseen[-1][:10]} {one_line(repo.message(unseen[-1]).partition(chr(10))[0], 72)}"
                count = plural(len(unseen), "commit")
                raise self._behind(f"{where} has {count} that the run lacks, such as {newest!r}.")
            if gone := run.taken_off(head):
                (pushes := Pushes(run, own := run.own_commits(tip))).take_off(gone)
                if pushes.wanted != own:
                    raise self._behind(f"Someone has taken commit {gone[-1][:10]} off {where}.")

    def _note_other_work(self, picks: list[Pick]) -> None:
        run, start = self._run, str(self._project.base())
        if before := [pick for pick in picks if self._repo.contains(start, pick.commit)]:
            self._outcome.notes.append(
                f"The run started from {plural(len(before), 'commit')} that {run.settings.base} lacks, which "
                "it publishes too. To merge into another branch, push that branch and name it with --base."
            )
        merged = {pull.branch for pull in self._publication.pulls.values() if pull.state == "merged"}
        for branch in sorted(merged - run.pushed().keys()):
            if (head := run.head(branch)) and (late := run.unseen(head)):
                self._outcome.notes.append(
                    f"{branch} has gained {plural(len(late), 'commit')} since its pull request was merged. "
                    "That stays there, and is in no pull request."
                )

    async def _avoid_false_merges(self, heads: dict[str, str]) -> None:
        """In a reordered stack, a base may come to hold its pull request, which would count as a merge."""
        run = self._run
        for pull in [pull for pull in run.pulls.values() if pull.state == "open" and pull.base in heads]:
            head = heads.get(pull.branch) or run.head(pull.branch)
            if run.forge and head and self._repo.contains(heads[pull.base], head):
                await run.forge.unstack(pull.number)
                run.pulls[pull.number] = await run.forge.edit(pull.number, base=run.settings.base)

    def _notes(self, picks: list[Pick]) -> dict[str, str]:
        """The remote's notes with this run's added. The notes of runs that are not published stay here."""
        repo, ref = self._repo, f"{self._project.refs}/notes"
        repo.set_ref(ref, theirs) if (theirs := self._run.refs.get(NOTES)) else repo.delete_ref(ref)
        for commit in (pick.commit for pick in picks):
            if (note := repo.note(commit)) and note != repo.note(commit, ref):
                repo.add_note(commit, note, ref)
        return {NOTES: ours} if (ours := repo.ref(ref)) else {}

    def _manifest(self, parts: list[Part], live: list[Part], branch: BranchState, status: Status) -> Manifest:
        run, project, state, tip = self._run, self._project, self._project.log.state, str(branch.tip)
        published = [PublishedPart(part.branch, part.head, part.nodes) for part in live]
        waiting = parts[len(live) :]
        published += [
            old
            for part in waiting
            for old in (run.manifest.parts if run.manifest else ())
            if old.branch == part.branch
        ]
        new = conclusions(project, status, {id for part in waiting for id in part.nodes})
        pushed = {project.branch.name, *(part.branch for part in parts)} if parts else set()
        landings = sorted(branch.commits.items())
        return Manifest(
            replace(run.settings, remote=""),
            str(project.base()),
            state.onto,
            self._repo.parent(parts[0].picks[0].commit) if parts else tip,
            tip,
            published,
            sorted(
                {head for name, head in run.heads().items() if name not in pushed and not run.unseen(head)}
            ),
            [pull for _, pull in sorted(self._publication.pulls.items()) if pull.state == "merged"],
            [ev.Landed(id, found.commit, found.spec, found.reads, found.inside) for id, found in landings],
            list(_additions(state.additions)),
            sorted(
                id
                for id, record in state.nodes.items()
                if record.dropped or (record.skipped and id not in branch.commits)
            ),
            sorted([*self._publication.concluded.values(), *new], key=lambda concluded: concluded.source),
            round(state.spend, 6),
        )

    async def _update_pulls(self, forge: Forge, parts: list[Part], live: list[Part], status: Status) -> None:
        run, wanted = self._run, {part.branch for part in parts}
        unfinished = {id for id, node in status.nodes.items() if not node.commit and node.state != "skipped"}
        # A base must be a branch of the same repository, so from a fork every part is based on the trunk.
        chained, base, numbers = forge.name == forge.source, run.settings.base, list[int]()
        for place, part in enumerate(live):
            where = f"This is part {place + 1} of {len(parts)} in a stack." * (len(parts) > 1)
            if numbers:
                where += f" It builds on #{numbers[-1]}, which is to be merged first."
                where += " Until then it shows those commits too, so review only these." * (not chained)
            text = describe(self._project, status, part.picks, where, last=part is parts[-1])
            numbers += await self._update_pull(forge, part, base, text)
            base = part.branch if chained else base
        for pull in [
            pull for pull in run.pulls.values() if pull.state != "merged" and pull.branch not in wanted
        ]:
            if unfinished.isdisjoint(
                self._publication.pulls[pull.number].nodes
            ):  # or its node will land again
                await self._withdraw(pull, "The run no longer has commits for this pull request.")
        if chained and len(live) == len(parts) and not run.dry_run:
            await forge.stack(numbers)

    async def _update_pull(self, forge: Forge, part: Part, base: str, text: str) -> list[int]:
        """Returns its number, unless a dry run has left it unopened."""
        run, wanted = self._run, title(self._project, part.picks)
        if not (known := self._publication.unmerged(part.branch)):
            if run.dry_run:
                self._did(
                    "",
                    "open",
                    f"a pull request from {part.branch} into {forge.name}:{base}: {wanted}\n\n{text}\n",
                )
                return []
            body = with_section("", run.settings.run, wanted, text)
            run.track(
                pull := await forge.open(part.branch, base, wanted, body, run.settings.draft), part.nodes
            )
            self._did("Opened", "", f"{pull.url}: {wanted}")
            return [pull.number]
        pull = run.pulls[known.number]
        fields = {"base": base, "body": with_section(pull.body, run.settings.run, wanted, text)}
        if is_our_title(pull.body, pull.title.removeprefix(DRAFT)):
            fields["title"] = DRAFT * pull.title.startswith(DRAFT) + wanted
        if changes := {key: value for key, value in fields.items() if value != getattr(pull, key)}:
            if "base" in changes and not run.dry_run:
                await forge.unstack(pull.number)
            pull = pull if run.dry_run else await forge.edit(pull.number, **changes)
            self._did("Updated", "update", pull.url)
        run.track(pull, part.nodes)
        return [pull.number]

    async def _withdraw(self, pull: Pull, why: str) -> None:
        """Its description then names no run, which tells other clones that no person closed it."""
        run = self._run
        if run.forge and not run.dry_run:
            closing = {"state": "closed"} if pull.state == "open" else {}
            await run.forge.unstack(pull.number)
            await run.forge.edit(pull.number, body=with_section(pull.body, "", pull.title, why), **closing)
        run.track(replace(pull, state="closed"), [], withdrawn=True)
        self._did("Withdrew", "withdraw", f"{pull.url}. {why}")

    def _did(self, past: str, verb: str, what: str) -> None:
        self._outcome.changes.append(f"Would {verb} {what}" if self._run.dry_run else f"{past} {what}")


def has_something(run: RemoteRun, status: Status) -> bool:
    """Whether there are commits to publish, or it is news that the published ones are merged or dropped."""
    tip = run.project.tip()
    return bool((tip and run.own_commits(tip)) or (run.manifest and status.having("landed", "skipped")))


def record_push(run: RemoteRun) -> None:
    """Log what the remote's manifest shows to be published, in case a kill has kept that from the log."""
    project, ref = run.project, manifest_ref(run.project.graph.name)
    publication, manifest = project.log.state.publication, run.manifest
    if not manifest or manifest.settings.repository != run.settings.repository or run.has_news():
        return
    for concluded in manifest.concluded:
        if concluded.source not in publication.concluded:
            project.log.append(concluded)
    if project.repo.ref(ref) != run.manifest_commit:
        if manifest.tip == project.tip():
            project.log.append(ev.Pushed())
        project.repo.set_ref(ref, str(run.manifest_commit))


def _additions(events: list[ev.Added | ev.Ruled]) -> Iterator[ev.Added]:
    for event in events:
        yield from (
            [event] if isinstance(event, ev.Added) else (ev.Added(new, event.node) for new in event.subtasks)
        )
