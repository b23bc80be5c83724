"""The official conformance suite, in the scenarios that apply to a server and client of tools."""

import json
import sys
from base64 import b64encode

import pytest

from tests.mcp_blocks.flows import address, served
from tests.support.flows import ROOT
from tests.support.mcp_peers import official, output_of, text

DATA = b64encode(b"some bytes").decode()
IMAGE = {"type": "image", "data": DATA, "mimeType": "image/png"}
FILE = {"type": "resource", "resource": {"uri": "x://a.pdf", "mimeType": "a/b", "blob": DATA}}
# The suite calls tools by these names.
RESULTS = {
    "test_simple_text": text("Words"),
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [{"type": "audio", "data": DATA, "mimeType": "audio/wav"}]},
    "test_embedded_resource": {"content": [FILE]},
    "test_multiple_content_types": {"content": [*text("Words")["content"], IMAGE, FILE]},
    "test_error_handling": text("It failed") | {"isError": True},
    "json_schema_2020_12_tool": text("Words"),
}
PARAMETERS = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "$defs": {"address": {"type": "object"}},
    "properties": {"address": {"$ref": "#/$defs/address"}},
    "additionalProperties": False,
}
SERVER_SCENARIOS = {
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-image",
    "tools-call-audio",
    "tools-call-embedded-resource",
    "tools-call-mixed-content",
    "tools-call-error",
    "json-schema-2020-12",
    "dns-rebinding-protection",
}


def statuses(folder, pattern="*"):
    [report] = folder.glob(f"{pattern}/checks.json")
    # One check is of milliseconds, which a busy machine cannot promise.
    checks = (each for each in json.loads(report.read_text()) if "timing" not in each["id"])
    return {check["status"] for check in checks} - {"INFO"}


async def test_the_server(user, remote, tmp_path):
    remote.call = lambda params, _: RESULTS[params["name"]]
    tool = {"type": "tool", "description": "A tool", "effect": "read", "parameters": PARAMETERS}
    call = {"type": "mcp_call", "connection": "remote", "effect": "read"}
    tools = {name: tool | {"block": call | {"tool": name}} for name in RESULTS}
    # The suite can send no key.
    await user.publish(served(tools, auth="none"))
    options = "--url", address(user), "--suite", "all", "-o", tmp_path
    # It exits with 1, for the prompts, resources and sampling that Sabar does not offer.
    print(await output_of(*official("conformance"), "server", *options, check=False))
    found = {name: statuses(tmp_path, f"server-{name}-2*") for name in SERVER_SCENARIOS}
    assert found == {name: {"SUCCESS"} for name in SERVER_SCENARIOS}


@pytest.mark.parametrize("scenario", ["initialize", "tools_call", "sse-retry"])
async def test_the_client(deployment, tmp_path, scenario):
    client = f"{sys.executable} -m tests.mcp_blocks.conformance_client"
    command = f"{client} {deployment.services[0].url} {deployment.admin_key}"
    options = "--command", command, "--scenario", scenario, "--timeout", "120000", "-o", tmp_path
    print(await output_of(*official("conformance"), "client", *options, cwd=ROOT, check=False))
    assert statuses(tmp_path) == {"SUCCESS"}
