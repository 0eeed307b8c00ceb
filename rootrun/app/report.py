"""`rootrun report`: the time and money that a run took, and the problems that it caught."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rootrun import events as ev
from rootrun.planning.council_record import CouncilRecord
from rootrun.project.project import Project
from rootrun.project.status import read_status
from rootrun.project.stops import why_stopped
from rootrun.record.log import Log
from rootrun.record.phases import Phase, entered
from rootrun.record.timeline import Timeline

_USAGE = ("calls", "input_tokens", "cached_tokens", "output_tokens", "subscription_calls")
_NOT_SETTINGS = ("base", "jobs", "budget_usd", "budget_given", "name", "graph", "config", "only")
_REVIEWS = ("reviews", "raised", "upheld")
_RESULTS = ("runs", "green", "red", "rewrote", "void")
_EARLY = entered("", Phase.IMPLEMENT, early=True).doing

Sums = defaultdict[str, float]


def measure(project: Project, folder: Path | None = None) -> dict[str, Any]:
    """The JSON report of the graph's run, or of an earlier run whose log is in `folder`."""
    counts, timeline = _Counts(), Timeline()
    log = Log(folder or project.folder, counts.apply, timed=timeline.apply)
    states: dict[str, str] = {id: r.state for id, r in log.state.nodes.items() if r.attempt.text}
    running, stop, payers = False, None, timeline.payers()
    if not folder:
        status = read_status(project)
        states = {id: node.state for id, node in status.nodes.items()}
        running, stop = status.running, why_stopped(project, status)

    def used(ids: Collection[str], role: str | None = None) -> dict[str, float]:
        calls = (use for id in ids for who, use in counts.use[id].items() if role in (None, who))
        return _total(*calls) | {
            key: round(n, 6) for key, n in asdict(timeline.of(ids, running, role)).items()
        }

    nodes = {
        id: {"state": state, **used([id]), "fixes": counts.fixes[id]}
        | {"roles": {role: used([id], role) for role in timeline.roles(id)}}
        | {"pull_request": log.state.publication.link(id)}
        for id, state in states.items()
    }
    seconds, busy = timeline.now(running), timeline.agent_seconds(running)
    return {
        "branch": project.branch.name,
        "complete": [id for id, state in states.items() if state == "landed"],
        "incomplete": {id: state for id, state in states.items() if state != "landed"},
        "stopped": stop and asdict(stop),
        **used(payers),
        **asdict(timeline.of_run(running)),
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
        "roles": {
            role: used(payers, role) for role in sorted({r for id in payers for r in timeline.roles(id)})
        },
        "nodes": nodes,
        "harnesses": [h for number, h in enumerate(counts.harnesses) if h not in counts.harnesses[:number]],
    }


class _Counts:
    def __init__(self) -> None:
        self.use = defaultdict[str, defaultdict[str, Sums]](lambda: defaultdict(lambda: Sums(float)))
        self.reviewers = defaultdict[str, Counter[str]](Counter)
        self.hooks = defaultdict[str, Counter[str]](Counter)
        self.gate, self.fixes = Counter[str](), Counter[str]()
        self.harnesses: list[dict[str, Any]] = []
        self.escalations = 0
        self.early: dict[str, None] = {}  # the nodes that started before their deps had landed
        self.catch_up: Sums = defaultdict(float)  # what those nodes used in catching up
        self._doing: dict[str, str] = {}
        self._raised_by: dict[tuple[str, str], str] = {}

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.DrainStarted():
                self.harnesses.append({k: v for k, v in asdict(event).items() if k not in _NOT_SETTINGS})
            case ev.Charged():
                used, tokens = self.use[event.node][event.role], event.usage or ev.Usage(0, 0)
                amounts = 1, tokens.input, tokens.cache_read, tokens.output, event.subscription, event.usd
                for key, amount in zip((*_USAGE, "spend_usd"), amounts, strict=True):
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
    seconds: Sums = defaultdict(float)
    for id, spans in timeline.as_json(running=False)["rows"]:
        for _, doing, start, end in spans if id in counts.early else ():
            seconds[doing] += end - start
    spent = round(counts.catch_up["spend_usd"], 6)
    catch_up = _total(counts.catch_up) | {"seconds": round(seconds[Phase.CATCH_UP], 1), "spend_usd": spent}
    return {
        "early": list(counts.early),
        "head_start_seconds": round(seconds[_EARLY], 1),
        "catch_up": catch_up,
    }


def _total(*uses: Sums) -> dict[str, float]:
    return {key: round(sum(used[key] for used in uses)) for key in _USAGE}


def _council(council: CouncilRecord) -> dict[str, Any]:
    raised = sum(len(said.objections) for said in council.verdicts.values())
    standing = [text for judge in council.standing for text in council.still_objects(judge).values()]
    overridden = bool(council.override)
    return {"hash": council.hash, "objections": raised, "standing": standing, "overridden": overridden}
