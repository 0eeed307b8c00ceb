"""Asking the foreman which nodes a general comment or a failed check is about."""

import zlib
from collections.abc import Sequence

from rootrun.agents.assignments import Assignments, RoleAgents
from rootrun.agents.turn import InvalidAnswer
from rootrun.base.text import excerpt, one_line, quoted
from rootrun.config import Config
from rootrun.errors import NeedsPerson
from rootrun.forge import Outcome
from rootrun.forge.feedback import Feedback
from rootrun.planning.session import Task, open_session
from rootrun.project.project import Project
from rootrun.project.status import read_status
from rootrun.roles.answers import Routes
from rootrun.roles.briefs import Briefs
from rootrun.roles.prompting import Brief

BATCH = 20  # items in one turn
_UNDECIDED = "rootrun could not tell which node this is about, and has left it for a person."


async def route(project: Project, config: Config, feedback: Sequence[Feedback], outcome: Outcome) -> None:
    """Log what is to come of each item. The items of one pull request share a turn."""
    for item in feedback:
        if item.node:
            project.log.append(item.heard({item.node: ""}))
    for number in dict.fromkeys(item.pull for item in feedback):
        items = [item for item in feedback if item.pull == number and not item.node]
        for start in range(0, len(items), BATCH):
            await _ask_foreman(project, config, items[start : start + BATCH], outcome)


async def _ask_foreman(project: Project, config: Config, items: Sequence[Feedback], outcome: Outcome) -> None:
    graph, sources, status = project.graph, [item.source for item in items], read_status(project)
    pull, name = project.log.state.publication.pulls[items[0].pull], f"pull-{items[0].pull}"

    async def check(answer: Routes) -> None:
        if sorted(found.item for found in answer.routes) != sorted(sources):
            raise InvalidAnswer(f"Give exactly one route for each of: {', '.join(sources)}.")
        if unknown := {to.node for found in answer.routes for to in found.nodes} - graph.nodes.keys():
            raise InvalidAnswer(f"The graph has no node {', '.join(sorted(unknown))}.")

    brief, commits = Brief(), {id: node.commit for id, node in status.nodes.items() if id in pull.nodes}
    files = (f"{id}: {', '.join(project.repo.changed(commit))}" for id, commit in commits.items() if commit)
    brief.add(
        "The pull request's nodes, and the files that they changed", quoted(excerpt("\n".join(files), 50_000))
    )
    for item in items:
        brief.add(f"Item {item.source}", item.text)
    facts = {"items": [{"id": item.source, "text": item.text} for item in items], "nodes": pull.nodes}
    roles = Assignments(config).for_node()
    agents: dict[str, RoleAgents] = {
        name: {role: roles[role] for role in roles if role in ("foreman", "researcher")}
    }
    try:
        async with open_session(project.repo, config, project.log, agents, project.tip()) as session:
            whole = Briefs(lambda: graph, session.prompts).whole_graph()
            documents = {"The requirements": graph.issue, "The plan": graph.plan, "The whole graph": whole}
            task = Task(name, "foreman", "route", documents, facts, zlib.crc32(" ".join(sources).encode()))
            routes = {
                found.item: found for found in (await session.ask(task, brief, Routes, check))[0].routes
            }
    except (
        NeedsPerson
    ) as trouble:  # it is not asked again, or --watch would pay for the same failure each time
        outcome.needs_you.append(
            f"The foreman could not route what came in on {pull.url}. {one_line(str(trouble), 500)}"
        )
        for item in items:
            project.log.append(item.heard({}, _UNDECIDED))
        return
    for item in items:
        nodes, reply = routes[item.source].nodes, routes[item.source].reply.strip()
        parts = {
            to.node: to.part and f"The foreman gives this node this part:\n\n{quoted(to.part)}"
            for to in nodes
        }
        project.log.append(item.heard(parts, reply))
        if item.checks and not nodes:
            outcome.needs_you.append(
                f"CI fails on {pull.url}, and no node is at fault. {one_line(reply, 500)}"
            )
