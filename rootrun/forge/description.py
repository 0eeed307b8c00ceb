"""What a pull request says. Models wrote most of the words, so none of them is left as markup."""

import re
from collections.abc import Sequence

from rootrun.base.forge_text import inert, markdown
from rootrun.base.text import plural
from rootrun.git import trailers, walks
from rootrun.graph.nodes import Graph
from rootrun.project.picks import Pick, picks_of
from rootrun.project.project import Project
from rootrun.project.staleness import read_branch_state
from rootrun.project.status import Status

MAX_TITLE = 120
MAX_LIST_CHARACTERS = 20_000  # of each list. GitHub takes 65,536 for a whole description

_REVIEW = re.compile(
    r"(?m)^(Reviewed with|Rechecked with|Not reviewed|Revised at|Edited after|Accepted by) ?"
)
_ISSUE_URL = re.compile(r"(?m)^(?:Issue: )?<?(https?://[\w.:/-]+/issues/\d+)>?\s*$")


def title(project: Project, picks: Sequence[Pick]) -> str:
    own = [pick for pick in picks if pick.nodes] or picks
    heading = re.search(r"(?m)^# +(.+)", project.graph.plan)
    if len({pick.nodes for pick in own}) > 1:
        return inert(_unescaped(heading[1]) if heading else project.graph.name, MAX_TITLE)
    return inert(_subject(project, own[0].commit) or project.graph.name, MAX_TITLE)


def describe(
    project: Project, status: Status, picks: Sequence[Pick], place: str = "", last: bool = True
) -> str:
    """`place` says where it is in a stack. Only the `last` one says what is missing, and closes the issue."""
    graph, sections = project.graph, [_purpose(project.graph), place]
    if picks:
        sections += ["### Commits", _listed([_commit(project, pick) for pick in picks])]
    missing = [
        f"{markdown(id)} ({status.nodes[id].state}): {markdown(graph.nodes[id].intent, 200)}"
        for id in graph.nodes
        if status.nodes[id].state != "landed" and id not in graph.left
    ]
    if last and missing:
        sections += ["### Not complete", _listed([f"Node {line}" for line in missing])]
    if issue := _issue(graph):
        sections.append(f"Closes {issue}" if last and not missing else f"Part of {issue}")
    return "\n\n".join(filter(None, sections))


def describe_run(project: Project, status: Status) -> str:
    """What one pull request for the whole run would say."""
    tip, bases = project.tip(), filter(None, [project.base(), project.log.state.onto])
    commits = walks.with_parents(project.repo, tip, *bases) if tip else []
    return describe(project, status, picks_of(project, commits, read_branch_state(project).commits))


def _purpose(graph: Graph) -> str:
    """The plan's section on why, or else the first paragraph of the plan or of the requirements."""
    why = re.search(r"(?ims)^#+ +(?:why|purpose)\b[^\n]*\n(.*?)(?=^#|\Z)", graph.plan)
    text = re.sub(r"(?m)^#.*", "", _ISSUE_URL.sub("", why[1] if why else graph.plan or graph.issue))
    paragraphs = [part for part in re.split(r"\n\s*\n", text) if part.strip()][: 3 if why else 1]
    return f"**Purpose.** {markdown(_unescaped(' '.join(paragraphs)))}" if paragraphs else ""


def _commit(project: Project, pick: Pick) -> str:
    lines = [f"{pick.commit[:10]} {markdown(_subject(project, pick.commit), 200)}"]
    for id in sorted(pick.nodes & project.graph.nodes.keys()):
        lines.append(f"Node {markdown(id)}: {markdown(project.graph.nodes[id].intent, 500)}")
    paragraphs = trailers.strip(project.repo.message(pick.commit)).split("\n\n")[1:]
    if pick.nodes and (review := " ".join(filter(_REVIEW.search, paragraphs))):
        named = project.branch.trailers(pick.commit)
        reviewer = f" by {markdown(named[-1].get('Reviewer', 'none'))}" if named else ""
        lines.append(f"Review{reviewer.removesuffix(' by none')}: {markdown(review, 700)}")
    return "\n  - ".join(lines)


def _listed(items: Sequence[str]) -> str:
    lines, room = [], MAX_LIST_CHARACTERS
    for item in items:
        if (room := room - len(item)) >= 0:
            lines.append(f"- {item}")
    left_out = len(items) - len(lines)
    return "\n".join(lines) + (
        f"\n\nThere is no room for {plural(left_out, 'further item')}." if left_out else ""
    )


def _issue(graph: Graph) -> str:
    """`rootrun plan` puts the URL under "The request", which is the only part that no model writes."""
    if found := _ISSUE_URL.search(re.split(r"(?m)^## The request\s*$", graph.issue, maxsplit=1)[-1]):
        return found[1]
    numbered = re.search(r"(?:^|/)issues/0*(\d+)\.\w+$", graph.issue_path or "")
    return f"#{numbered[1]}" if numbered else ""


def _subject(project: Project, commit: str) -> str:
    return project.repo.message(commit).partition("\n")[0].strip()


def _unescaped(text: str) -> str:
    return re.sub(r"\\(?=[<#!`])", "", text)
