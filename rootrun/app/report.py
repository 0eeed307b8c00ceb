"""`rootrun report`: the time and money that a run took, and the problems that it caught."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rootrun import events as ev
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.project import Project
from rootrun.project.status import read_status
from rootrun.record.log import Log
from rootrun.record.phases import Phase, entered
from rootrun.record.timeline import Timeline

_USAGE = ("calls", "input_tokens", "cached_tokens", "output_tokens", "spend_usd", "subscription_calls")
_NOT_SETTINGS = ("base", "jobs", "budget_usd", "name", "graph", "config", "only")
_REVIEWS = ("reviews", "raised", "upheld")
_RESULTS = ("runs", "green", "red", "rewrote", "void")
_EARLY = entered("", Phase.IMPLEMENT, early=True).doing

Tally = defaultdict[str, float]


def measure(project: Project, folder: Path | None = None) -> dict[str, Any]:
    """The JSON report of the graph's run, or of an earlier run whose log is in `folder`."""
    counts, timeline = _Counts(), Timeline()
    log = Log(folder or project.folder, counts.apply, timed=timeline.apply)
    for id, role, took in timeline.seconds_by_role():
        counts.use[id, role]["seconds"] += took
    seconds = timeline.seconds(running=False)
    if folder:
        states: dict[str, str] = {id: r.state for id, r in log.state.nodes.items() if r.attempt.text}
    else:
        states = {id: node.state for id, node in read_status(project).nodes.items()}
    roles = sorted({role for _, role in counts.use})
    by_node = defaultdict[str, dict[str, Tally]](dict)
    for (id, role), used in counts.use.items():
        by_node[id][role] = used
    nodes = {
        id: {"state": state, **_total(*by_node[id].values()), "fixes": counts.fixes[id]}
        | {"roles": {role: _total(used) for role, used in by_node[id].items()}}
        for id, state in states.items()
    }
    busy = sum(used["seconds"] for (_, role), used in counts.use.items() if role != "gate")
    return {
        "branch": project.branch.name,
        "complete": [id for id, state in states.items() if state == "landed"],
        "incomplete": {id: state for id, state in states.items() if state != "landed"},
        **_total(*counts.use.values()),
        "seconds": round(seconds, 1),
        "spend_usd": log.state.spend,  # with the reservations of calls that a kill left uncharged
        "drains": len(counts.harnesses),
        "parallelism": {"peak": timeline.most_agents, "average": round(busy / seconds, 2) if seconds else 0},
        "overlap": _overlap(counts, timeline),
        "fixes": counts.fixes.total(),
        "findings": {key: sum(r[key] for r in counts.reviewers.values()) for key in ("raised", "upheld")},
        "out_of_scope": [
            {"node": id, **asdict(dispute.finding), "reason": dispute.ruling and dispute.ruling.reason}
            for id in states
            for dispute in log.state.nodes[id].out_of_scope
        ],
        "reviewers": {name: {key: r[key] for key in _REVIEWS} for name, r in counts.reviewers.items()},
        "gate": {key: counts.gate[key] for key in _RESULTS},
        "hooks": {name: {key: h[key] for key in ("runs", "caught")} for name, h in counts.hooks.items()},
        "council": [_council(CouncilRecord(project, hash)) for hash in timeline.councils],
        "escalations": counts.escalations,
        "roles": {role: _total(*(u for (_, r), u in counts.use.items() if r == role)) for role in roles},
        "nodes": nodes,
        "harnesses": [h for number, h in enumerate(counts.harnesses) if h not in counts.harnesses[:number]],
    }


class _Counts:
    def __init__(self) -> None:
        self.use = defaultdict[tuple[str, str], Tally](lambda: defaultdict(float))  # by node and role
        self.reviewers = defaultdict[str, Counter[str]](Counter)
        self.hooks = defaultdict[str, Counter[str]](Counter)
        self.gate, self.fixes = Counter[str](), Counter[str]()
        self.harnesses: list[dict[str, Any]] = []
        self.escalations = 0
        self.early: dict[str, None] = {}  # the nodes that started before their deps had landed
        self.catch_up: Tally = defaultdict(float)  # what those nodes used in catching up
        self._doing: dict[str, str] = {}
        self._raised_by: dict[tuple[str, str], str] = {}

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.DrainStarted():
                self.harnesses.append({k: v for k, v in asdict(event).items() if k not in _NOT_SETTINGS})
            case ev.Charged():
                used, tokens = self.use[event.node, event.role], event.usage or ev.Usage(0, 0)
                amounts = 1, tokens.input, tokens.cache_read, tokens.output, event.usd, event.subscription
                for key, amount in zip(_USAGE, amounts, strict=True):
                    used[key] += amount
                    if event.node in self.early and self._doing[event.node] == Phase.CATCH_UP:
                        self.catch_up[key] += amount
            case ev.Entered():
                self._doing[event.node] = event.doing
                if event.doing == _EARLY:
                    self.early[event.node] = None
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
            case ev.Gated(reused=False) | ev.Tried():
                self.gate.update(["runs", event.result])
                for name, passed in event.hooks.items():
                    self.hooks[name].update(runs=1, caught=int(not passed))
            case ev.Escalated():
                self.escalations += 1

    def _raise(self, node: str, finding: ev.Finding, reviewer: str) -> None:
        self._raised_by[node, finding.id] = reviewer = "rootrun" if finding.strays else reviewer
        self.reviewers[reviewer]["raised"] += 1


def _overlap(counts: _Counts, timeline: Timeline) -> dict[str, Any]:
    seconds: Tally = defaultdict(float)
    for id, spans in timeline.as_json(running=False)["rows"]:
        for _, doing, start, end in spans if id in counts.early else ():
            seconds[doing] += end - start
    catch_up = _total(counts.catch_up) | {"seconds": round(seconds[Phase.CATCH_UP], 1)}
    return {
        "early": list(counts.early),
        "head_start_seconds": round(seconds[_EARLY], 1),
        "catch_up": catch_up,
    }


def _total(*uses: Tally) -> dict[str, float]:
    digits = {"seconds": 1, "spend_usd": 6}
    return {key: round(sum(used[key] for used in uses), digits.get(key)) for key in ("seconds", *_USAGE)}


def _council(council: CouncilRecord) -> dict[str, Any]:
    raised = sum(len(said.objections) for said in council.verdicts.values())
    standing = [text for judge in council.standing for text in council.still_objects(judge).values()]
    overridden = bool(council.override)
    return {"hash": council.hash, "objections": raised, "standing": standing, "overridden": overridden}
