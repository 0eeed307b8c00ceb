"""Answering comments, once what came of them is on the remote."""

import re
from collections.abc import Container, Iterator

from rootrun import events as ev
from rootrun.base.forge_text import markdown
from rootrun.base.text import excerpt, printable, quoted
from rootrun.forge import Comment, Forge, Outcome
from rootrun.forge.remote_run import RemoteRun
from rootrun.forge.rest import Refused
from rootrun.project.project import Project
from rootrun.project.revision_diff import diff_since_revision
from rootrun.project.status import NodeStatus, Status

DIFF_CHARACTERS = 3000

_MARK = re.compile(r"<!-- rootrun answers (\w+) -->")


def answered_by(comment: Comment) -> str | None:
    """The source that a reply of rootrun's is about. A person who quotes one has the mark further in."""
    return found[1] if (found := _MARK.match(comment.body)) else None


def conclusions(project: Project, status: Status, unpushed: Container[str]) -> Iterator[ev.Concluded]:
    """For each comment or check that has been dealt with. The nodes in `unpushed` stay off the remote."""
    publication = project.log.state.publication
    for source, heard in publication.heard.items():
        if source in publication.concluded or any(id in unpushed for id in heard.revisions):
            continue
        results = [_result(project, source, id, status.nodes.get(id)) for id in heard.revisions]
        if all(results):
            text = "\n\n".join(results) or (heard.answer and f"Nothing was changed. {markdown(heard.answer)}")
            yield ev.Concluded(
                source, heard.pull, heard.thread, text and f"{heard.title}\n\n{text}", heard.checks
            )


async def send_replies(run: RemoteRun, forge: Forge, outcome: Outcome) -> None:
    """The forge is asked which replies it has, since the log may lack one after a kill or a take-over."""
    publication, comments = run.project.log.state.publication, dict[int, list[Comment]]()
    for due in [found for found in publication.concluded.values() if found.source not in publication.replied]:
        body = f"<!-- rootrun answers {due.source} -->\n\n{due.text}"
        try:
            if due.text and due.pull not in comments:
                comments[due.pull] = await forge.comments(due.pull)
            marked = [comment for comment in comments.get(due.pull, ()) if answered_by(comment) == due.source]
            if due.text and not [c for c in marked if c.body == body or await forge.can_write(c.author)]:
                await forge.reply(due.pull, due.thread, body)
                gist = due.text.splitlines()[2].partition(". ")[0].rstrip(".")
                outcome.changes.append(f"Replied on #{due.pull}: {gist}.")
        except Refused as refused:  # as when the conversation is locked
            outcome.notes.append(f"A reply on #{due.pull} is still due. {refused.cause}")
        else:
            run.log(ev.Replied(due.source))


def _result(project: Project, source: str, id: str, node: NodeStatus | None) -> str:
    """Empty while the node is still to deal with it."""
    notes = project.log.state.publication.notes
    if not node or node.state == "skipped":
        return f"Node {markdown(id)} has been dropped, so it was not revised."
    if node.state != "landed" or (source, id) not in notes or node.record.revisions:
        return ""
    if (note := notes[source, id]) is None:
        return f"A person has settled node {markdown(id)} without this revision."
    since = node.record.revised_from
    diff = diff_since_revision(project, id, node) if not since or since in project.repo.objects else ""
    if not diff:
        return f"Node {markdown(id)} was left as it is. {markdown(note) or 'Its specialist gave no reason.'}"
    shown = re.sub("^`+", r"\g<0>diff", quoted(excerpt(printable(diff), DIFF_CHARACTERS)))
    return (
        f"Node {markdown(id)} was revised in {str(node.commit)[:10]}. {markdown(note)}".rstrip()
        + f"\n\n{shown}"
    )
