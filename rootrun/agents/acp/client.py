"""rootrun's side of the protocol: open or load a session, send one prompt, and answer requests."""

import asyncio
import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

import acp
import anyio
from acp import schema
from anyio.abc import ByteStream
from pydantic import ValidationError

from rootrun import __version__
from rootrun.agents.acp.adapter import AcpAdapter
from rootrun.agents.acp.answer import AnswerFinder
from rootrun.agents.acp.options import choose_options
from rootrun.agents.acp.permissions import Permissions
from rootrun.agents.acp.transport import Transport
from rootrun.agents.acp.updates import Updates
from rootrun.agents.clis.adapter import Prompts
from rootrun.agents.clis.session import NOTHING, Session
from rootrun.agents.clis.stream import Activity, Failed, FailureKind, Finished, Started, failure_in
from rootrun.agents.turn import Turn, explain
from rootrun.workspace import Report

START_SECONDS = 120
GRACE_SECONDS = 3  # for the agent to report its usage and save its session, before it is killed

_ERRORS: dict[int, FailureKind] = {-32000: "setup", -32003: "limit", -32004: "outage"}
_STOPS: dict[str, Failed] = {
    "max_tokens": Failed("too_long", "It ran out of tokens."),
    "max_turn_requests": Failed("endless", "It reached its own limit on calls, or found itself in a loop."),
    "refusal": Failed("rejected", "Its model refused."),
    "cancelled": Failed("unknown", "It cancelled the turn."),
}
_HOW_TO_ANSWER = (
    "End your last message with the line {} and then your answer: one JSON object of this schema, "
    "and no text after it."
)
_READ_ONLY = "Your shell has no network, and can write only to $TMPDIR."

logging.getLogger("acp").addHandler(logging.NullHandler())  # it logs each message that is not valid


class Conversation:
    """The SDK calls `session_update` and `request_permission`, and refuses every other request."""

    def __init__(
        self, cli: AcpAdapter, turn: Turn, cwd: str, permissions: Permissions, report: Report
    ) -> None:
        self._cli, self._turn, self._cwd, self._permissions, self._report = (
            cli,
            turn,
            cwd,
            permissions,
            report,
        )
        self._id = ""
        self._updates: Updates | None = None  # None outside the prompt, as while a session is replayed
        self._scope = anyio.CancelScope()
        self._error: Exception | None = None
        self._is_busy = False  # with a prompt that was abandoned

    @property
    def flooded(self) -> bool:
        return self._transport.flooded

    async def hold(self, stream: ByteStream, session: Session, prompts: Prompts) -> str:
        """Report the outcome. If there is none, return what is known of the reason."""
        self._transport = Transport(stream)
        self._agent = acp.connect_to_agent(cast(acp.Client, self), self._transport)
        try:
            with self._scope:
                with anyio.fail_after(START_SECONDS):
                    loaded = await self._open(session)
                self._report(Started(self._id, fresh=not loaded))
                charged, answer = session.charged if loaded else NOTHING, AnswerFinder(prompts.first)
                updates = Updates(self._cli, self._cwd, charged, self._report, answer)
                await self._prompt(prompts.later if loaded and session.briefed else prompts.first, updates)
        except acp.RequestError as error:
            self._report(_failure(error))
        except ValidationError as error:
            return f"Its reply does not follow the protocol: {explain(error)}"
        except TimeoutError:
            return f"It opened no session in {START_SECONDS} seconds. It may be waiting for a login."
        except ConnectionError:
            return self._transport.stray
        finally:
            if not self._is_busy:
                with anyio.move_on_after(GRACE_SECONDS, shield=True):
                    await self._transport.finish()
            with anyio.CancelScope(shield=True):
                await self._agent.close()
        if self._error:
            raise self._error
        return ""

    async def _open(self, session: Session) -> bool:
        """Returns whether the agent still has the session."""
        us = schema.Implementation(name="rootrun", version=__version__)
        hello = await self._agent.initialize(acp.PROTOCOL_VERSION, client_info=us)
        if hello.protocol_version != acp.PROTOCOL_VERSION:
            raise acp.RequestError(-32022, f"It speaks version {hello.protocol_version} of the protocol.")
        can = hello.agent_capabilities or schema.AgentCapabilities()
        resumes = can.session_capabilities and can.session_capabilities.resume is not None
        opened: Any = None
        if session.id and (resumes or can.load_session):
            load = self._agent.load_session if can.load_session else self._agent.resume_session
            try:
                opened, self._id = (
                    await load(session_id=session.id, cwd=self._cwd, mcp_servers=[]),
                    session.id,
                )
            except acp.RequestError:
                self._report(Activity("its session cannot be resumed; starting a new one"))
        if not (loaded := bool(self._id)):
            opened = await self._agent.new_session(self._cwd, mcp_servers=[])
            self._id = opened.session_id
        await choose_options(self._cli, self._agent, self._id, opened.config_options, self._transport.result)
        return loaded

    async def _prompt(self, prompt: str, updates: Updates) -> None:
        note = _READ_ONLY if self._permissions.may_run and not self._permissions.writes else ""
        parts = [prompt, note, _HOW_TO_ANSWER.format(updates.answer.mark), json.dumps(self._turn.schema)]
        prompt = "\n\n".join(filter(None, parts))
        prompt = prompt.encode(errors="replace").decode()
        self._report({"type": "rootrun.prompt", "step": self._turn.step, "text": prompt})
        self._updates, self._transport.result = updates, {}
        reply = asyncio.ensure_future(
            self._agent.prompt(self._id, [schema.TextContentBlock(type="text", text=prompt)])
        )
        try:
            stop = (await asyncio.shield(reply)).stop_reason
            answer = updates.answer.find(updates.end_message())
            self._report(Finished(answer) if stop == "end_turn" else _STOPS[stop])
        finally:
            if not (reply.done() or self._cli.forgets_if_cancelled):
                with anyio.move_on_after(GRACE_SECONDS, shield=True), suppress(Exception):
                    await self._agent.cancel(self._id)
                    await asyncio.shield(reply)
            self._is_busy = reply.cancel()
            self._updates = None
            updates.end_message()
            updates.count_prompt(self._transport.result.get("usage"))

    def retrying(self, line: str) -> None:
        if self._updates:
            self._updates.retrying(line)

    async def session_update(self, session_id: str, update: object, **_: object) -> None:
        if self._updates and session_id == self._id:
            with self._own_errors():
                self._updates.read(update)

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: object
    ) -> schema.RequestPermissionResponse:
        # Never "always": each call is judged by itself, and an agent may save such a rule.
        wanted = ""
        if updates := self._updates:
            with self._own_errors():
                refusal = await self._permissions.refusal(use := updates.tool(tool_call))
                updates.show(use, refusal)
                wanted = "reject_once" if refusal else "allow_once"
        for option in (option for option in options if option.kind == wanted):
            chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    async def create_terminal(self, **_: object) -> None:
        raise acp.RequestError.method_not_found("terminal/create")  # the SDK would report success

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        """The SDK would swallow an error of rootrun's own, such as a full disk."""
        try:
            yield
        except Exception as error:
            self._error = self._error or error
            self._scope.cancel()


def _failure(error: acp.RequestError) -> Failed:
    text = f"{error} {json.dumps(error.data)}" if error.data else str(error)
    code = error.code if type(error.code) is int else 0
    if kind := _ERRORS.get(code):
        worded = failure_in(text, kind)  # to JSON-RPC, -32000 is any error of a server
        return worded if worded.kind == "limit" else Failed(kind, text, worded.until)
    # Gemini CLI gives its server's HTTP status as the code.
    return failure_in(text, "unknown", code if 400 <= code < 600 else None)
