"""MCP servers' tools, for the length of one turn. No call is ever sent twice."""

import json
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import anyio
import httpx2
from anyio.streams.buffered import BufferedByteReceiveStream
from mcp import Client, MCPError, types
from mcp.client.stdio import get_default_environment
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from rootrun.agents.tools.action import PAGE_CHARACTERS, Failure, Refusal
from rootrun.agents.turn import BoundTool
from rootrun.base.proxy import client_options
from rootrun.base.text import excerpt
from rootrun.config import McpServer
from rootrun.errors import RootrunError, suggest
from rootrun.models.messages import Tool
from rootrun.system import process

CALL_SECONDS = 300
MAX_MESSAGE_BYTES = 50_000_000

logging.getLogger("mcp").addHandler(logging.NullHandler())  # its errors reach us as exceptions


@asynccontextmanager
async def connected(name: str, server: McpServer, root: Path, cwd: Path) -> AsyncIterator[list[BoundTool]]:
    began, turn_error = False, None
    with tempfile.TemporaryFile() as errors:
        try:
            transport = _http(server) if server.url else _stdio(server, root, cwd, errors)
            async with Client(transport, read_timeout_seconds=CALL_SECONDS) as client:
                tools, began = await _tools(name, server, client), True
                try:
                    yield tools
                except Exception as error:  # raised again below, or the client's task groups would wrap it
                    turn_error = error
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            if not began:  # a server that only fails to close cleanly has done no harm
                errors.seek(0)
                said = excerpt(f"{error}\n{errors.read().decode(errors='replace')}".strip(), 2000)
                hint = "Check its entry under `mcp:` in the config."
                raise RootrunError(f"The MCP server '{name}' cannot be used. {said}", hint) from None
    if turn_error:
        raise turn_error


async def _tools(name: str, server: McpServer, client: Client) -> list[BoundTool]:
    page = await client.list_tools()
    tools = {tool.name: tool for tool in page.tools}
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools |= {tool.name: tool for tool in page.tools}
    for wanted in set(server.tools) - tools.keys():
        raise LookupError(f"It has no tool '{wanted}'. {suggest(wanted, tools)}")
    bound = []
    for tool in (tools[wanted] for wanted in sorted(server.tools or tools)):
        described = Tool(f"{name}__{tool.name}", tool.description or "", tool.input_schema)
        bound.append(BoundTool(described, partial(_call, client, tool.name)))
    return bound


async def _call(client: Client, tool: str, arguments: str) -> str:
    try:
        result = await client.call_tool(tool, json.loads(arguments))
    except (MCPError, RuntimeError) as error:  # RuntimeError: the result does not fit the tool's own schema
        raise Refusal(f"{error}. The call may have had its effect, and was not tried again.") from None
    text = "\n".join(map(_shown, result.content)) or json.dumps(result.structured_content)
    if result.is_error:
        raise Failure(f"Error: {excerpt(text, PAGE_CHARACTERS)}")
    return excerpt(text, PAGE_CHARACTERS)


def _shown(part: types.ContentBlock) -> str:
    if isinstance(part, types.ResourceLink):
        return f"[{part.name}: {part.uri}]"
    inner = part.resource if isinstance(part, types.EmbeddedResource) else part
    return str(getattr(inner, "text", f"[{part.type} left out]"))


def _expanded(values: Mapping[str, str]) -> dict[str, str]:
    return {name: os.path.expandvars(value) for name, value in values.items()}


@asynccontextmanager
async def _http(server: McpServer) -> AsyncIterator[Any]:
    options = client_options(str(server.url))
    async with (
        httpx2.AsyncClient(headers=_expanded(server.headers), timeout=CALL_SECONDS, **options) as http,
        streamable_http_client(str(server.url), http_client=http, keep_open_on_network_error=True) as streams,
    ):
        yield streams


@asynccontextmanager
async def _stdio(server: McpServer, root: Path, cwd: Path, errors: IO[bytes]) -> AsyncIterator[Any]:
    """The mcp package's own transport would leave the server running if the runner were killed."""
    command = process.from_checkout(server.command, root)
    env = get_default_environment() | _expanded(server.env)
    received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        lines = BufferedByteReceiveStream(stream)
        with received, suppress(anyio.IncompleteRead, anyio.DelimiterNotFound, anyio.BrokenResourceError):
            while True:
                line = await lines.receive_until(b"\n", MAX_MESSAGE_BYTES)
                with suppress(ValueError):  # servers print banners
                    await received.send(SessionMessage(types.jsonrpc_message_adapter.validate_json(line)))

    async def write() -> None:
        with to_send, suppress(anyio.BrokenResourceError):
            async for item in to_send:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                await stream.send(f"{line}\n".encode())

    async with (
        process.open_stream(command, cwd=cwd, env=env, stderr=errors) as stream,
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(read)
        tasks.start_soon(write)
        yield incoming, outgoing
        tasks.cancel_scope.cancel()
