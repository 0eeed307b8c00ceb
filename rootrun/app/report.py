"""What a run took and what it caught: a fold of its events, in the shape of `report --json`."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rootrun import events as ev
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.project import Project
from rootrun.project.status import read_status
from rootrun.record.log import Log
from rootrun.record.transitions import by_a_person, target

_ROLES = dict.fromkeys(("implement", "catch-up", "reconcile", "fix"), "specialist") | {
    "review": "reviewer",
    "recheck": "reviewer",
    "rule": "foreman",
    "research": "researcher",
    "amend": "planner",
    "running the hook": "gate",
}
_USE = (
    "seconds",
    "calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "spend_usd",
    "subscription_calls",
)
_NOT_HARNESS = ("base", "jobs", "budget_usd", "name", "graph", "config")
_RESULTS = ("runs", "green", "red", "rewrote", "void")

Tally = defaultdict[str, float]


def measure(project: Project, folder: Path | None = None) -> dict[str, Any]:
    """Of the graph's run, or of an earlier one whose log is in `folder`."""
    fold = _Fold()
    log = Log(folder or project.folder, fold.take, timed=fold.tick)
    if folder:
        states: dict[str, str] = {id: r.state for id, r in log.state.nodes.items() if r.attempt.text}
    else:
        states = {id: node.state for id, node in read_status(project).nodes.items()}
    roles = sorted({role for _, role in fold.use})
    by_node = defaultdict[str, dict[str, Tally]](dict)
    for (id, role), used in fold.use.items():
        by_node[id][role] = used
    nodes = {
        id: {"state": state, **_total(*by_node[id].values()), "fixes": fold.fixes[id]}
        | {"roles": {role: _total(used) for role, used in by_node[id].items()}}
        for id, state in states.items()
    }
    agents = sum(used["seconds"] for (_, role), used in fold.use.items() if role != "gate")
    return {
        "branch": project.branch.name,
        "complete": [id for id, state in states.items() if state == "landed"],
        "incomplete": {id: state for id, state in states.items() if state != "landed"},
        **_total(*fold.use.values()),
        "seconds": round(fold.seconds, 1),
        "spend_usd": log.state.spend,  # with the reservations of calls that a kill left uncharged
        "drains": len(fold.harnesses),
        "parallelism": {"peak": fold.peak, "average": round(agents / fold.seconds, 2) if fold.seconds else 0},
        "fixes": fold.fixes.total(),
        "findings": {key: sum(r[key] for r in fold.reviewers.values()) for key in ("raised", "upheld")},
        "reviewers": {
            name: {key: r[key] for key in ("reviews", "raised", "upheld")}
            for name, r in fold.reviewers.items()
        },
        "gate": {key: fold.gate[key] for key in _RESULTS},
        "hooks": {name: {key: h[key] for key in ("runs", "caught")} for name, h in fold.hooks.items()},
        "council": [_council(CouncilRecord(project, sat)) for sat in fold.sittings],
        "escalations": fold.escalations,
        "roles": {role: _total(*(u for (_, r), u in fold.use.items() if r == role)) for role in roles},
        "nodes": nodes,
        "harnesses": [h for number, h in enumerate(fold.harnesses) if h not in fold.harnesses[:number]],
    }


class _Fold:
    def __init__(self) -> None:
        self.use = defaultdict[tuple[str, str], Tally](lambda: defaultdict(float))  # by node and role
        self.reviewers = defaultdict[str, Counter[str]](Counter)
        self.hooks = defaultdict[str, Counter[str]](Counter)
        self.gate, self.fixes = Counter[str](), Counter[str]()
        self.harnesses: list[dict[str, Any]] = []
        self.sittings: dict[str, None] = {}
        self.seconds, self.peak, self.escalations = 0.0, 0, 0
        self._now: float | None = None  # None between drains
        self._busy: dict[str, str] = {}  # the role at work on each node
        self._raised_by: dict[tuple[str, str], str] = {}

    def tick(self, event: ev.Event, at: float) -> None:
        """Time counts only while a drain runs. A killed one ends at its last event."""
        if isinstance(event, ev.DrainStarted):
            self._now, self._busy = at, {}
        elif self._now is not None and not by_a_person(event):
            self.seconds += at - self._now
            for id, role in self._busy.items():
                self.use[id, role]["seconds"] += at - self._now
            self._now = None if isinstance(event, ev.DrainEnded) else at
        if isinstance(event, ev.NodeEvent) and target(event):
            self._busy.pop(event.node, None)
            if isinstance(event, ev.Entered) and (doing := event.doing.removesuffix(", early")) in _ROLES:
                self._busy[event.node] = _ROLES[doing]
            self.peak = max(self.peak, sum(role != "gate" for role in self._busy.values()))

    def take(self, event: ev.Event) -> None:
        match event:
            case ev.DrainStarted():
                self.harnesses.append({k: v for k, v in asdict(event).items() if k not in _NOT_HARNESS})
            case ev.Convened():
                self.sittings[event.sitting] = None
            case ev.Charged():
                used, tokens = self.use[event.node, event.role], event.usage or ev.Usage(0, 0)
                amounts = (
                    0,
                    1,
                    tokens.input,
                    tokens.cache_read,
                    tokens.output,
                    event.usd,
                    event.subscription,
                )
                for key, amount in zip(_USE, amounts, strict=True):
                    used[key] += amount
            case ev.Answered(step="fix"):
                self.fixes[event.node] += 1
            case ev.Reviewed():
                self.reviewers[event.agent]["reviews"] += 1
                for finding in event.findings:
                    self._raise(event.node, finding, event.agent)
            case ev.Strayed():
                self._raise(event.node, event.finding, "rootrun")
            case ev.Ruled():
                for ruling in event.rulings:
                    self.reviewers[self._raised_by[event.node, ruling.finding]]["upheld"] += ruling.uphold
            case ev.Gated():
                self._busy.pop(event.node, None)
                self.gate.update(["runs", event.result])
                for name, passed in event.hooks.items():
                    self.hooks[name].update(runs=1, caught=int(not passed))
            case ev.Escalated():
                self.escalations += 1

    def _raise(self, node: str, finding: ev.Finding, reviewer: str) -> None:
        self._raised_by[node, finding.id] = reviewer = "rootrun" if finding.strays else reviewer
        self.reviewers[reviewer]["raised"] += 1


def _total(*uses: Tally) -> dict[str, float]:
    digits = {"seconds": 1, "spend_usd": 6}
    return {key: round(sum(used[key] for used in uses), digits.get(key)) for key in _USE}


def _council(sitting: CouncilRecord) -> dict[str, Any]:
    raised = sum(len(said.objections) for said in sitting.verdicts.values())
    standing = [text for judge in sitting.standing for text in sitting.still_objects(judge).values()]
    return {
        "hash": sitting.hash,
        "objections": raised,
        "standing": standing,
        "overridden": bool(sitting.override),
    }
