"""The routes of the OpenAPI document, and requests that fit them."""

import re
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote

from proto import generate

# Where the least that a schema asks for is still refused. By operationId.
BODIES = {
    "answer_call": {"result": 1},
    "send_chat_message": {"conversation": "talk", "text": "Hello"},
    "save_draft": {"format": 1, "nodes": {"start": {"type": "manual"}}},
    "start_bulk_job": {"action": "cancel", "filter": {"workflow": "flow"}, "dry_run": True},
    "import_table": {"text": "Hello"},
    "complete_chat": {"model": "flow", "messages": [{"role": "user", "content": "Hello"}]},
}
_SCALARS = {"string": "text", "integer": 1, "number": 1, "boolean": True, "array": [], "null": None}


@dataclass(frozen=True)
class Operation:
    verb: str
    path: str
    spec: dict

    def __str__(self):
        return f"{self.verb} {self.path}"

    @property
    def name(self):
        return self.spec["operationId"]

    @property
    def role(self):
        return self.spec.get("x-role")

    @property
    def slots(self):
        """Each parameter of the path, with the segment before it: `runs/{run_id}`."""
        return re.findall(r"(?=/([^/]+/\{\w+\}))", self.path)

    @property
    def filters(self):
        return [each["name"] for each in self.spec.get("parameters", ()) if each["in"] == "query"]

    @property
    def body(self):
        content = self.spec.get("requestBody", {}).get("content", {})
        if self.name in BODIES or "application/json" not in content:
            return BODIES.get(self.name)
        return _least(content["application/json"]["schema"])

    def url(self, ids=None):
        """Without `ids`, or where they have none, its parameters name nothing that exists."""
        values = iter((ids or {}).get(slot, "999") for slot in self.slots)
        return re.sub(r"\{\w+\}", lambda _: quote(str(next(values)), safe=""), self.path)

    async def send(self, client, ids=None, **options):
        if "content" not in options:
            options["json"] = self.body
        return await client.request(self.verb, client.base_url.join(self.url(ids)), **options)


@cache
def _document():
    return generate.openapi()


def operations():
    return [
        Operation(verb.upper(), path, spec)
        for path, verbs in _document()["paths"].items()
        for verb, spec in verbs.items()
    ]


def _least(schema):
    if "$ref" in schema:
        return _least(_document()["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return _least(options[0])
    if "const" in schema or "enum" in schema:
        return schema.get("enum", [schema.get("const")])[0]
    if schema.get("type") == "object":
        properties = schema.get("properties", {})
        return {name: _least(properties.get(name, {})) for name in schema.get("required", ())}
    return _SCALARS.get(schema.get("type"), "text")
