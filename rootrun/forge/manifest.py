"""What a remote holds of a run besides its branch, so that another clone can take the run over.

The manifest is a commit with the graph, its plan and issue, and `run.json`. It never has the config.
"""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, TypeAdapter, ValidationError

from rootrun import events as ev
from rootrun.base.files import replace_file
from rootrun.base.masking import mask
from rootrun.base.text import slug
from rootrun.errors import RootrunError
from rootrun.git.repo import Repo
from rootrun.graph.nodes import Graph
from rootrun.project.graph_files import fetched_file

Commit = Annotated[str, Field(pattern="^[0-9a-f]{40}$")]
GRAPH = "graph.yaml"


@dataclass(frozen=True)
class PublishedPart:
    branch: str
    head: Commit
    nodes: list[str]


@dataclass(frozen=True)
class Manifest:
    settings: ev.Publishing
    start: Commit  # the run's first base, which its trailers name
    onto: Commit | None  # the base that it has been moved to since
    fork: Commit  # where the branch left the base branch
    tip: Commit
    parts: list[PublishedPart]  # from the bottom up
    retired: list[Commit]  # the heads of branches that are merged or withdrawn, and have not been deleted
    merged: list[ev.PullChanged]
    landed: list[ev.Landed]
    added: list[ev.Added]
    dropped: list[str]
    concluded: list[ev.Concluded]
    spend_usd: ev.Usd


def manifest_ref(name: str) -> str:
    """On the remote. In a clone, it is the last manifest that the clone has pushed or taken in."""
    return f"refs/rootrun/{slug(name)}/published/manifest"


def tip_ref(name: str) -> str:
    """On the remote. It keeps the published commits when their branches are deleted."""
    return f"refs/rootrun/{slug(name)}/published/tip"


def write_manifest(repo: Repo, graph: Graph, manifest: Manifest) -> str:
    documents = {"run.json": TypeAdapter(Manifest).dump_json(manifest, indent=1).decode()}
    documents |= {"plan.md": mask(graph.plan), "issue.md": mask(graph.issue)}
    files = {name: text.encode(errors="replace") for name, text in documents.items()}
    return repo.holding(files | {GRAPH: graph.source}, f"Publish the run {graph.name}")


def read_manifest(repo: Repo, commit: str) -> Manifest:
    try:
        return TypeAdapter(Manifest).validate_json(repo.read(commit, "run.json") or b"")
    except ValidationError:
        cause = f"The published run cannot be read from commit {commit[:10]}."
        raise RootrunError(cause, "A newer rootrun may have published it. Upgrade rootrun.") from None


def save_graph(repo: Repo, name: str, commit: str) -> None:
    """Put the published graph and its documents where a command that is given the run's name finds them."""
    (file := fetched_file(repo, name)).parent.mkdir(parents=True, exist_ok=True)
    for document in ("plan.md", "issue.md"):
        replace_file(file.with_name(document), repo.read(commit, document) or b"")
    replace_file(file, repo.read(commit, GRAPH) or b"")
