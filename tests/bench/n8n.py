"""n8n as a peer: the same workflows, on loopback, with every call home turned off.

It is installed from npm into Sabar's cache on first use, which takes several minutes.
"""

import asyncio
import json
import shutil
import subprocess
import tempfile
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx

from sabar.cli.local.cache import cache_folder, fetch_lock
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.node import node_environment
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from sabar.cli.local.progress import waiting_status
from tests.support.flows import look_up_then_answer

VERSION = "2.41.1"
# n8n's dependencies are not locked: later ones change what is measured, or fail to install.
PUBLISHED_BEFORE = "2026-09-24"
FASTEST = {"N8N_EXPRESSION_ENGINE": "legacy"}
SETTINGS = {"n8n, default": {}, "n8n, fastest": FASTEST}

_SWITCHED_OFF = (
    *("SECURE_COOKIE", "DIAGNOSTICS_ENABLED", "TEMPLATES_ENABLED", "PERSONALIZATION_ENABLED"),
    *("VERSION_NOTIFICATIONS_ENABLED", "VERSION_NOTIFICATIONS_WHATS_NEW_ENABLED"),
    *("LICENSE_AUTO_RENEW_ENABLED", "LICENSE_DETACH_FLOATING_ON_SHUTDOWN"),
    *("COMMUNITY_PACKAGES_ENABLED", "VERIFIED_PACKAGES_ENABLED", "UNVERIFIED_PACKAGES_ENABLED"),
    *("MCP_COMMUNITY_NODE_DISCOVERY_ENABLED", "DYNAMIC_BANNERS_ENABLED", "HIRING_BANNER_ENABLED"),
    *("AI_ENABLED", "AI_GATEWAY_ENABLED"),
)


def script(seen):
    """n8n gives the model a tool's result as a list of one."""
    seen.tool_results = [result.strip("[]") for result in seen.tool_results]
    return look_up_then_answer(seen)


def install():
    home = cache_folder() / "programs" / f"n8n-{VERSION}"
    with fetch_lock("n8n") as scratch:
        if not home.exists():
            node = ensure_program("node").parents[1]
            environment = node_environment() | {"CPATH": str(node / "include")}
            gyp = node / "lib/node_modules/npm/node_modules/node-gyp/bin/node-gyp.js"
            options = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefix", scratch]
            options += ["--before", PUBLISHED_BEFORE]
            with waiting_status(f"Installing n8n {VERSION}"):
                _run(["npm", "install", *options, f"n8n@{VERSION}"], environment, scratch)
                build = ["node", gyp, "rebuild", "--jobs=max", f"--nodedir={node}"]
                _run(build, environment, scratch / "node_modules/sqlite3")
            shutil.move(scratch, home)
    return home / "node_modules/.bin/n8n"


class N8n(Process):
    def __init__(self, path, model, settings, workflows):
        self._folder, self._program = DataFolder(path), install()
        port = stable_port(self._folder, "n8n")
        self.url = f"http://127.0.0.1:{port}"
        environment = {
            **node_environment(),
            **{f"N8N_{name}": "false" for name in _SWITCHED_OFF},
            **settings,
            "NODE_ENV": "production",
            "N8N_DISABLED_MODULES": "mcp-registry,community-packages,instance-ai",
            "N8N_USER_FOLDER": str(self._folder.path),
            "N8N_LISTEN_ADDRESS": "127.0.0.1",
            "N8N_HOST": "127.0.0.1",
            "N8N_PORT": str(port),
            "N8N_RUNNERS_BROKER_PORT": str(stable_port(self._folder, "runners")),
        }
        secret = {"apiKey": model.key, "url": model.base_url("chat_completions")}
        self._imports = {
            "credentials": [{"id": "model", "name": "model", "type": "openAiApi", "data": secret}],
            "workflow": [*workflows, _intake()],
        }
        log = self._folder.log_file("n8n")
        super().__init__("n8n", [self._program], env=environment, log=log, ready=self._listens)

    def _prepare(self):
        for kind, content in self._imports.items():
            file = self._folder.write(f"{kind}.json", json.dumps(content))
            _run([self._program, f"import:{kind}", f"--input={file}"], self.env)
        for workflow in self._imports["workflow"]:
            _run([self._program, "publish:workflow", f"--id={workflow['id']}"], self.env)

    def _listens(self):
        with suppress(httpx.TransportError):
            probe = httpx.post(f"{self.url}/webhook/intake", json={"order": "0"}, trust_env=False)
            return probe.is_success and probe.text.startswith("{")
        return False


def _run(command, environment, folder=None):
    done = subprocess.run(command, env=environment, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[:2]} failed:\n{(done.stdout + done.stderr)[-3000:]}")


def _node(name, kind, version, **parameters):
    node = {"id": name, "name": name, "type": kind, "typeVersion": version, "position": [0, 0]}
    return node | {"parameters": {"options": {}, **parameters}}


def _workflow(name, respond, nodes, links):
    hook = _node("hook", "n8n-nodes-base.webhook", 2.1, httpMethod="POST", path=name)
    hook["parameters"]["responseMode"] = respond
    return {
        "id": name,
        "name": name,
        "active": False,
        "nodes": [hook | {"webhookId": name}, *nodes],
        "connections": {
            source: {kind: [[{"node": target, "type": kind, "index": 0}]]}
            for source, kind, target in links
        },
        "settings": {"executionOrder": "v1"},
    }


def _intake():
    field = {"id": "order", "name": "order", "value": "={{ $json.body.order }}", "type": "string"}
    keep = _node("keep", "n8n-nodes-base.set", 3.4, assignments={"assignments": [field]})
    return _workflow("intake", "onReceived", [keep], [("hook", "main", "keep")])


def agent_workflow(path, shop_url, tools, **options):
    """A webhook and an agent. Each tool, by its name and description, looks an order up."""
    prefix, prompt = "@n8n/n8n-nodes-langchain", "={{ JSON.stringify($json.body) }}"
    helper = _node("helper", f"{prefix}.agent", 3.1, promptType="define", text=prompt)
    helper["parameters"]["options"] = options
    name = {"__rl": True, "mode": "id", "value": "gpt-5.4-mini"}
    mini = _node("mini", f"{prefix}.lmChatOpenAi", 1.3, model=name, responsesApiEnabled=False)
    mini["credentials"] = {"openAiApi": {"id": "model", "name": "model"}}
    url = "=" + shop_url + "/orders/{{ $fromAI('id', 'The order', 'string') }}"
    lookups = [
        _node(name, "n8n-nodes-base.httpRequestTool", 4.2, toolDescription=about, url=url)
        for name, about in tools.items()
    ]
    links = [
        ("hook", "main", "helper"),
        ("mini", "ai_languageModel", "helper"),
        *((name, "ai_tool", "helper") for name in tools),
    ]
    return _workflow(path, "lastNode", [helper, mini, *lookups], links)


@asynccontextmanager
async def running(model, settings, *workflows):
    with tempfile.TemporaryDirectory() as folder:
        server = N8n(Path(folder), model, settings, workflows)
        try:
            await asyncio.to_thread(server.start)
            yield server
        finally:
            await asyncio.to_thread(server.kill)
