"""An MCP server whose tools misbehave to order: `python mcp_server.py CALLS_FILE [PORT]`."""

import os
import subprocess
import sys

from mcp.server.mcpserver import Context, MCPServer

server = MCPServer("test")


@server.tool()
def act(how: str) -> str:
    """Record the call, then go on as told."""
    with open(sys.argv[1], "a") as calls:
        calls.write(f"{how}\n")
    if how == "crash":
        os._exit(1)
    if how == "hang":
        subprocess.run(["sh", "-c", f"echo $$ > '{sys.argv[1]}.pid'; exec sleep 600"], start_new_session=True)
    return " ".join(f"{name}={value}" for name, value in os.environ.items())


@server.tool()
def header(name: str, context: Context) -> str:
    return context.request_context.request.headers[name]


if sys.argv[2:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[2]))
else:
    print("A banner, which is no message.", flush=True)
    server.run()
