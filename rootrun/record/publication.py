"""What the log says about a run's pull requests, and about the comments and checks that came from them."""

from dataclasses import dataclass, field

from rootrun import events as ev


@dataclass
class Publication:
    settings: ev.Publishing | None = None
    pulls: dict[int, ev.PullChanged] = field(default_factory=dict)
    heard: dict[str, ev.Heard] = field(default_factory=dict)  # this and the next two are by source
    concluded: dict[str, ev.Concluded] = field(default_factory=dict)
    replied: set[str] = field(default_factory=set)
    # By source and node: each revision that was asked for, and the specialist's words once it has answered.
    notes: dict[tuple[str, str], str | None] = field(default_factory=dict)
    unpushed: list[ev.Revised] = field(default_factory=list)  # revisions whose result the remote lacks

    def pull_of(self, node: str) -> ev.PullChanged | None:
        """An open one comes first, and then the newest."""
        own = (pull for pull in self.pulls.values() if node in pull.nodes)
        return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def link(self, node: str) -> dict[str, object] | None:
        """A node's pull request, as `status --json`, the report and the page give it."""
        pull = self.pull_of(node)
        return {"number": pull.number, "url": pull.url, "state": pull.state} if pull else None

    def unmerged(self, branch: str) -> ev.PullChanged | None:
        """The pull request that a branch's commits belong to now."""
        own = (p for p in self.pulls.values() if p.branch == branch and p.state != "merged")
        return max(own, key=lambda pull: (pull.state == "open", pull.number), default=None)

    def in_hand(self) -> list[ev.Heard]:
        """The comments and checks whose revisions are not published yet."""
        return [h for h in self.heard.values() if h.revisions and h.source not in self.concluded]

    def apply(self, event: ev.Event) -> None:
        match event:
            case ev.Publishing():
                if self.settings and self.settings.run != event.run:  # it has moved to another repository
                    self.pulls, self.heard, self.concluded, self.notes = {}, {}, {}, {}
                    self.replied = set()
                self.settings = event
            case ev.PullChanged(withdrawn=True):
                self.pulls.pop(event.number, None)
            case ev.PullChanged():
                self.pulls[event.number] = event
            case ev.Heard():
                self.heard[event.source] = event
            case ev.Concluded():
                self.concluded[event.source] = event
            case ev.Replied():
                self.replied.add(event.source)
            case ev.Revised():
                self.unpushed.append(event)
                self.notes |= {(event.source, event.node): None} if event.source else {}
            case ev.Answered():
                self.notes |= {(source, event.node): note for source, note in event.notes.items()}
