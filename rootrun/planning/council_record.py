"""What a council has said about one version of issue, plan and graph, and what follows from it."""

import hashlib
import json

from rootrun import events as ev
from rootrun.agents.assignments import JUDGES
from rootrun.base.text import one_line, printable, quoted
from rootrun.graph.deny import denied
from rootrun.project.project import Project
from rootrun.record.log import Log


class CouncilRecord:
    """Its log is separate from the run's, so that neither --fresh nor renaming a graph resets a verdict."""

    def __init__(self, project: Project, hash: str | None = None) -> None:
        """Without `hash`, this is the record for the current graph file, ignoring nodes added in a run."""
        graph = project.graph
        documents = [text.split() for text in (graph.issue, graph.plan)]
        self.nodes = [id for id in graph.nodes if id not in graph.added and id not in graph.left]
        in_file = [graph.nodes[id] for id in self.nodes]
        nodes = {node.id: node.model_dump(exclude_defaults=True) | node.text for node in in_file}
        judged = json.dumps([documents, nodes], sort_keys=True)
        self.hash = hash or hashlib.sha256(judged.encode()).hexdigest()[:16]
        writes = (pattern for id in self.nodes for pattern in graph.writes[id].patterns)
        self.denied = denied(writes, project.config.deny, project.layout.tree)
        self.events: list[ev.Event] = []
        self.verdicts: dict[str, ev.Judged] = {}
        self.second: dict[str, ev.Judged] = {}  # the dissenters' verdicts after the rebuttal
        self.rebuttal: ev.Rebutted | None = None
        self.override: ev.Overridden | None = None
        self.failures: list[ev.Failed] = []
        self.log = Log(project.repo.folder / "councils" / self.hash, self._apply)

    @property
    def dissenters(self) -> list[str]:
        return [judge for judge, said in self.verdicts.items() if said.verdict == "dissent"]

    @property
    def standing(self) -> list[str]:
        """The judges who still dissent. To withdraw, one must approve and give a reason per objection."""

        def withdrew(judge: str) -> bool:
            again, own = self.second.get(judge), self.verdicts[judge].objections
            return bool(again and again.verdict == "approve" and own.keys() <= again.withdrawn.keys())

        return [judge for judge in self.dissenters if not withdrew(judge)]

    @property
    def finished(self) -> bool:
        all_answered = len(self.verdicts) == JUDGES and len(self.second) == len(self.dissenters)
        return all_answered or bool(self.override)

    @property
    def stop(self) -> str | None:
        """Why the graph may not be drained."""
        standing = self.standing
        if self.override:
            return None
        if len(self.verdicts) < JUDGES:
            return f"Only {len(self.verdicts)} of the {JUDGES} judges gave a verdict."
        if len(standing) > 1:
            return f"{' and '.join(standing)} still object."
        if standing and self.denied:
            return f"{standing[0]} still objects, and the graph writes to the deny list: {self.denied[0]}."
        return None

    @property
    def outcome(self) -> str:
        if self.override:
            return f"Overridden by {self.override.person}: {one_line(self.override.reason, 2000)}"
        if self.stop:
            return f"Stopped. {self.stop}"
        if self.standing:
            rule = "one dissent stops only a graph that changes a path on the deny list"
            return f"Passed. {self.standing[0]} still objects, but {rule}."
        return "Passed. No objection stands."

    def still_objects(self, judge: str) -> dict[str, str]:
        own = self.verdicts[judge].objections
        if not (again := self.second.get(judge)):
            return own
        return {id: text for id, text in own.items() if id not in again.withdrawn} | again.objections

    def minutes(self) -> str:
        """The whole record, as Markdown. It is made from the log, and nothing is read back from it."""
        parts = ["# The council's record", f"On issue, plan and graph `{self.hash}`.", _fenced(self.outcome)]
        for said in self.verdicts.values():
            parts += _judgement(f"{said.judge} ({said.family})", said)
        if self.rebuttal:
            parts += ["## The planner's rebuttal", _fenced(self.rebuttal.rebuttal)]
        for judge, said in self.second.items():
            parts += _judgement(f"{judge}, after the rebuttal", said)
            parts.append(f"The dissent {'stands' if judge in self.standing else 'is withdrawn'}.")
        if self.failures:
            parts += ["## Failures", *(_fenced(f"{f.who}: {f.reason}") for f in self.failures)]
        return "\n\n".join(parts) + "\n"

    def _apply(self, event: ev.Event) -> None:
        self.events.append(event)
        match event:
            case ev.Judged():
                (self.verdicts if event.step == "judge" else self.second).setdefault(event.judge, event)
            case ev.Rebutted():
                self.rebuttal = event
            case ev.Failed():
                self.failures.append(event)
            case ev.Overridden():
                self.override = event


def _judgement(who: str, said: ev.Judged) -> list[str]:
    points = [f"{id}: {text}" for id, text in said.objections.items()]
    points += [f"{id} is withdrawn: {reason}" for id, reason in said.withdrawn.items()]
    return [f"## {one_line(who)}: {said.verdict}", *map(_fenced, points)]


def _fenced(text: str) -> str:
    return quoted(printable(text))
