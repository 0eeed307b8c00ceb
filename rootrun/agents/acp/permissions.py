"""What an agent may do when it asks. Nobody is there to answer, so every request is decided at once."""

from dataclasses import dataclass
from pathlib import Path

from rootrun.agents.acp.updates import ToolUse
from rootrun.workspace import CliHost, paths


@dataclass(frozen=True)
class Permissions:
    host: CliHost
    writes: bool
    confined: bool  # the agent's whole program is in the sandbox
    may_run: bool

    async def refusal(self, use: ToolUse) -> str:
        """Why the call is refused, or '' if it is allowed."""
        try:
            if use.kind in ("read", "search", "think"):
                for path in use.paths:
                    await self.host.locate(path, "libraries")
            elif use.kind == "execute":
                return "" if self.may_run else "this role has no shell"
            elif use.kind in ("fetch", "switch_mode"):
                return "web tools and other modes are off"
            elif not self.writes:
                return "this role is read-only"
            elif not use.paths and use.kind != "other" and not self.confined:
                return "it names no file"
            else:
                for path in use.paths:
                    paths.in_worktree(path, Path(self.host.path))
        except (OSError, ValueError) as error:
            return getattr(error, "strerror", None) or str(error)
        return ""
