"""Dividing a run's commits among pull requests."""

import itertools
from dataclasses import dataclass, field

from rootrun.base.text import slug
from rootrun.project.picks import Pick
from rootrun.project.project import Project


@dataclass
class Part:
    """What one pull request holds."""

    branch: str = ""
    picks: list[Pick] = field(default_factory=list)
    nodes: list[str] = field(default_factory=list)

    @property
    def head(self) -> str:
        return self.picks[-1].commit


def divide(project: Project, picks: list[Pick], stack: bool, avoid: set[str]) -> list[Part]:
    """In a stack, each node starts a part. A commit that is no node's goes with the node before it."""
    parts = [Part("" if stack else project.branch.name)] if picks else []
    for pick in picks:
        new = sorted(pick.nodes.difference(parts[-1].nodes))
        if stack and new:
            if parts[-1].nodes and not _was_merged_into(project, parts[-1], new[0]):
                parts.append(Part())
            parts[-1].branch = parts[-1].branch or _branch(project, new[0], avoid | {p.branch for p in parts})
        parts[-1].picks.append(pick)
        parts[-1].nodes += new
    if parts and not parts[0].branch:
        parts[0].branch = _branch(project, "rest", avoid)
    return parts


def _was_merged_into(project: Project, part: Part, id: str) -> bool:
    """Whether a person has merged the node's pull request into the one below it, which is still open."""
    publication = project.log.state.publication
    merged = (pull for pull in publication.pulls.values() if pull.state == "merged" and id in pull.nodes)
    below = {part.branch, *(f"{project.branch.name}--{slug(other)}" for other in part.nodes)}
    return bool(publication.unmerged(part.branch)) and any(pull.base in below for pull in merged)


def _branch(project: Project, id: str, taken: set[str]) -> str:
    """`rootrun/NAME/NODE` cannot exist beside `rootrun/NAME`. A node's follow-up gets a number."""
    stem = f"{project.branch.name}--{slug(id)}"
    pulls = sorted(project.log.state.publication.pulls.values(), key=lambda pull: pull.number)
    in_use = (
        p.branch for p in pulls if p.state != "merged" and p.branch.partition(f"{stem}.")[0] in ("", stem)
    )
    names = itertools.chain(in_use, [stem], (f"{stem}.{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)
