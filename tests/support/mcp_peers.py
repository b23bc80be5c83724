"""MCP servers and clients to test against: the MCP project's own, and a scripted server."""

import asyncio
import inspect
import json
import socket
from contextlib import suppress
from functools import cache
from pathlib import Path

from aiohttp import web

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.node import ensure_packages
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from tests.support.tools import ToolServer

FOLDER = Path(__file__).with_name("node")
PATHS = {"streamableHttp": "mcp", "sse": "sse"}


@cache
def node_command(script):
    """The command that runs a script of tests/support/node, listening on loopback only."""
    ensure_packages(FOLDER)
    return [ensure_program("node"), "--import", FOLDER / "loopback.js", FOLDER / script]


def official(package):
    """The command that runs one of the MCP project's npm packages."""
    return node_command(f"node_modules/@modelcontextprotocol/{package}/dist/index.js")


async def output_of(*command, cwd=None, check=True):
    """Run a command, and return its standard output."""
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdout=pipe, stderr=pipe, cwd=cwd)
    out, errors = await process.communicate()
    assert not (check and process.returncode), (out + errors).decode()
    return out.decode()


def everything_server(path, transport):
    """The MCP project's "everything" server, not yet started."""
    folder = DataFolder(path)
    port = stable_port(folder, transport)

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True
        return False

    # One of its tools gives away its environment, so it gets none.
    command = ["env", "-i", f"PORT={port}", *official("server-everything"), transport]
    process = Process(transport, command, log=folder.log_file(transport), ready=listens)
    process.url = f"http://127.0.0.1:{port}/{PATHS[transport]}"
    return process


def tool(name, **fields):
    """A tool as `tools/list` describes it."""
    return {"name": name, "description": f"Does {name}", "inputSchema": {"type": "object"}} | fields


def text(words):
    """A result of `tools/call` that holds this text."""
    return {"content": [{"type": "text", "text": words}]}


class ScriptedMcp(ToolServer):
    """An MCP server that can be made to misbehave.

    Set `page` (for `tools/list`) and `call` to give a result or a whole HTTP response.
    """

    def __init__(self, *names):
        super().__init__(self._answer)
        self.page = lambda cursor: {"tools": [tool(name) for name in names]}
        self.call = lambda params, received: text(f"{params['name']} done")
        self.calls = []

    async def _answer(self, received):
        if received.method != "POST":
            return web.Response(status=405)
        asked = json.loads(received.body)
        params, reply = asked.get("params", {}), {"jsonrpc": "2.0", "id": asked.get("id")}
        match asked["method"]:
            case "initialize":
                result = {
                    "protocolVersion": "2025-06-18",
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "scripted", "version": "1"},
                }
            case "tools/list":
                result = self.page(params.get("cursor"))
            case "tools/call":
                self.calls.append(params)
                result = self.call(params, received)
                result = await result if inspect.isawaitable(result) else result
            case _ if "id" in asked:
                return reply | {"error": {"code": -32601, "message": "Method not found"}}
            case _:
                return web.Response(status=202)
        if isinstance(result, web.StreamResponse):
            return result
        return reply | (result if "error" in result else {"result": result})
