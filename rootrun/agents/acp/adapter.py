"""Starting a protocol agent in a worktree. Subclasses add what is known about one particular agent."""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

import anyio

from rootrun.agents.clis.adapter import Adapter, Login, Prompts
from rootrun.agents.clis.session import Session
from rootrun.agents.clis.stream import Failed
from rootrun.agents.turn import Turn
from rootrun.base.background import in_background
from rootrun.config import AgentConfig
from rootrun.config.acp_agents import ACP_AGENTS
from rootrun.config.vendors import VENDORS
from rootrun.errors import RootrunError
from rootrun.system import process, sandbox
from rootrun.workspace import CliHost, Output, Report
from rootrun.workspace.clis import POLL_SECONDS, Shell
from rootrun.workspace.confined_agent import AgentProgram, open_agent
from rootrun.workspace.logs import finish_log

LOG_BYTES_PER_POLL = 64_000

_KEYRING = ("~/Library/Keychains", "$XDG_RUNTIME_DIR/bus")


class AcpAdapter(Adapter):
    hears_revisions = True
    reports_cost = True
    counts_thoughts_apart = False  # against the protocol, neither its output nor its total includes them
    forgets_if_cancelled = False  # it then deletes all that it did for the prompt from its session

    def __init__(self, name: str, config: AgentConfig) -> None:
        super().__init__(name, config)
        self.known = known = ACP_AGENTS.get(config.cli or "")
        self.title = known.title if known else f"Agent '{name}'"
        self.install = known.install if known else "as its makers say, and check the agent's `acp` command"
        self.log_in = known.log_in if known else "Log in with the agent's own program"
        self.vendor = (known and known.vendor) or config.cli or "acp"
        usual = VENDORS[known.vendor].default_model if known and known.vendor else ""
        self.model_id = config.model_id or usual  # empty if the choice is left to the agent
        self.model = self.model_id or config.trained_by
        if missing := [variable for variable in config.env if variable not in os.environ]:
            raise RootrunError(f"Agent '{name}' needs {missing[0]}, which is not set.", "Export it.")

    async def program(self, turn: Turn, host: CliHost, shell: Shell, may_run: bool) -> AgentProgram:
        """`may_run` says whether the role may have a shell."""
        name, *arguments = self.config.acp_command
        passed = [*self.config.env, *filter(None, [self.config.api_key_env])]
        env = {variable: os.environ[variable] for variable in passed}
        if (option := self.known and self.known.model_option) and self.model_id:
            arguments = [option, self.model_id, *arguments] if option.startswith("-") else arguments
            env |= {} if option.startswith("-") else {option: self.model_id}
        env |= shell.variables if self.known and self.known.own_shell else {}
        names = self.state()
        for path in (Path(os.path.expandvars(name)).expanduser() for name in names):
            if path.is_absolute() and not path.exists():  # only a path that exists can be made writable
                with suppress(OSError):
                    path.mkdir(0o700, parents=True)
        state = sandbox.existing([*names, *(_KEYRING if self.known and self.known.keyring else ())])
        return AgentProgram([host.program(name), *arguments], env, state if names else None)

    def state(self) -> list[str]:
        return [*(self.known.state.split() if self.known else ()), *self.config.state]

    def retry_in(self, text: str) -> Failed | None:
        """The failed call that a thought or a line of standard error tells of, if it tells of one."""
        return None

    async def run(
        self, turn: Turn, host: CliHost, shell: Shell, session: Session, prompts: Prompts, report: Report
    ) -> Output:
        await anyio.to_thread.run_sync(
            import_module, "rootrun.agents.acp.client"
        )  # the SDK is slow to import
        from rootrun.agents.acp.client import Conversation
        from rootrun.agents.acp.permissions import Permissions

        writes, confined = turn.role == "specialist", bool(shell.policy and self.state())
        permissions = Permissions(
            host, writes, confined, may_run=writes or (confined and turn.role != "judge")
        )
        variables = {"ROOTRUN_ROLE": turn.role, "ROOTRUN_STEP": turn.step, "ROOTRUN_NODE": turn.node}
        shell.variables.update(variables)
        program = await self.program(turn, host, shell, permissions.may_run)
        conversation = Conversation(self, turn, host.path, permissions, report)
        statuses: list[process.Status] = []
        async with host.hold_for_cli(not writes) as log:
            with log.open("ab") as errors:
                started = open_agent(
                    program, shell, Path(host.path), session.events.stem, errors, statuses.append
                )
                async with (
                    started as stream,
                    in_background(partial(self._follow, log, conversation.retrying)),
                ):
                    problem = await conversation.hold(stream, session, prompts)
        status = "flood" if conversation.flooded else next(iter(statuses), process.KILLED)
        text = f"{problem}\n{await finish_log(log, 2000)}".strip()
        if confined and "read-only file system" in text.lower():
            text += "\nThe sandbox refused a write. If the folder is the agent's own, list it under `state`."
        return Output(status, text)

    async def _follow(self, log: Path, retrying: Callable[[str], None]) -> None:
        """Reads a bounded amount at a time, since the log may be growing without end."""
        with log.open("rb") as file:
            while True:
                for line in file.read(LOG_BYTES_PER_POLL).splitlines():
                    retrying(line.decode(errors="replace"))
                await anyio.sleep(POLL_SECONDS)

    def _ask_login(self) -> Login:
        """The protocol does not say who pays, so a `price` is taken to mean that tokens are billed."""
        return "metered" if self.config.price else "plan"
