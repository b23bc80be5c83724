"""Writes the documents in this folder from the code. `make proto` runs it."""

import json
from dataclasses import dataclass
from importlib.metadata import version
from inspect import getdoc
from pathlib import Path

from pydantic import AliasChoices, BaseModel
from pydantic.json_schema import models_json_schema

from sabar.blocks.base import Block, CalledBlock
from sabar.blocks.catalog import installed_blocks
from sabar.blocks.tools import WrappingTool
from sabar.contracts import apis, consents, invitations, sso, subjects, subscriptions
from sabar.contracts import messages as m
from sabar.contracts.base import Json
from sabar.contracts.subjects import Queue
from sabar.contracts.workflow import Node, Workflow
from sabar.runtime.hosting.web.app import build_app
from sabar.runtime.messaging import bus
from sabar_api import main as api
from sabar_trigger import main as trigger

FOLDER = Path(__file__).parent
Document = dict[str, Json]


def openapi() -> Document:
    document = build_app([*api.ROUTERS, *trigger.ROUTERS]).openapi()
    problem = {"schema": {"$ref": "#/components/schemas/Problem"}}
    openai_error = {"schema": {"$ref": "#/components/schemas/ErrorBody"}}
    for route, path in document["paths"].items():
        for operation in path.values():
            # FastAPI gives an error the media type of the route's success.
            operation["responses"]["default"]["content"] = (
                {"application/json": openai_error}
                if route.startswith("/v1/")
                else {"application/problem+json": problem}
            )
    return document


@dataclass(frozen=True)
class Channel:
    address: str
    description: str
    messages: tuple[type[m.Message], ...]
    senders: tuple[str, ...]
    receivers: tuple[str, ...]
    stream: str | None = None
    is_request: bool = False


_ENTRANCES = ("api", "trigger")
_CALLERS = ("model-gateway", "tool-executor", "guardrail")
_ORCHESTRATOR = ("orchestrator",)


def _queue(
    queue: Queue,
    description: str,
    messages: tuple[type[m.Message], ...],
    senders: tuple[str, ...],
    receiver: str,
) -> Channel:
    return Channel(queue.subject, description, messages, senders, (receiver,), queue.stream)


CHANNELS = {
    "starts": _queue(Queue.STARTS, "Runs to begin.", (m.StartRun,), _ENTRANCES, "orchestrator"),
    "results": _queue(
        Queue.RESULTS,
        "What moves a run on.",
        (m.CallFinished, m.WakeRun, m.CancelRun, m.RetryRun, m.AnswerCall, m.CheckCall, m.FailRun),
        (*_ENTRANCES, "orchestrator", "approval", *_CALLERS),
        "orchestrator",
    ),
    "models": _queue(Queue.MODELS, "Model calls.", (m.CallModel,), _ORCHESTRATOR, "model-gateway"),
    "network": _queue(Queue.NETWORK, "Actions.", (m.RunAction,), _ORCHESTRATOR, "tool-executor"),
    "sandbox": _queue(
        Queue.SANDBOX, "Users' and models' code.", (m.RunAction,), _ORCHESTRATOR, "tool-executor"
    ),
    "hosted": _queue(
        Queue.HOSTED,
        "Tools that a model provider serves.",
        (m.RunAction,),
        _ORCHESTRATOR,
        "model-gateway",
    ),
    "children": _queue(
        Queue.CHILDREN,
        "Child runs to start, or to read the end of.",
        (m.RunAction,),
        _ORCHESTRATOR,
        "orchestrator",
    ),
    "guardrails": _queue(
        Queue.GUARDRAILS,
        "Text to check, mask or unmask.",
        (m.ScreenText,),
        _ORCHESTRATOR,
        "guardrail",
    ),
    "approvals": _queue(
        Queue.APPROVALS,
        "Requests to people, to store or to read the end of.",
        (m.AskPerson,),
        _ORCHESTRATOR,
        "approval",
    ),
    "records": _queue(
        Queue.RECORDS, "Turns to remember.", (m.RememberTurn,), _ORCHESTRATOR, "orchestrator"
    ),
    "backlog": Channel(
        subjects.BACKLOG, "A workflow has queued runs.", (m.BacklogGrew,), _ENTRANCES, _ORCHESTRATOR
    ),
    "evaluation": Channel(
        subjects.EVALUATION_DUE, "An evaluation has begun.", (m.Message,), ("api",), _ORCHESTRATOR
    ),
    "stopped": Channel(
        subjects.STOPPED,
        "A run ended with calls in flight.",
        (m.RunStopped,),
        _ORCHESTRATOR,
        _CALLERS,
    ),
    "changed": Channel(
        subjects.CHANGED,
        "A workflow, key or connection changed, so caches are stale.",
        (m.Message,),
        ("api",),
        (*_ENTRANCES, "orchestrator", *_CALLERS),
    ),
    "model_answer": Channel(
        subjects.MODEL_ANSWER,
        "One model call outside any run, to write a transformation's code.",
        (m.AskModel, m.ModelAnswered),
        ("api",),
        ("model-gateway",),
        is_request=True,
    ),
    "code_trial": Channel(
        subjects.CODE_TRIAL,
        "What a transformation's code makes of its sample, in the sandbox.",
        (m.TryCode, m.CodeTried),
        ("api",),
        ("tool-executor",),
        is_request=True,
    ),
    "model_list": Channel(
        subjects.MODEL_LIST,
        "Which models a connection has.",
        (m.ListModels, m.ModelsListed),
        ("api",),
        ("model-gateway",),
        is_request=True,
    ),
    "server_check": Channel(
        subjects.SERVER_CHECK,
        "Whether an SSH, HTTP or MCP connection works.",
        (m.CheckServer, m.ServerChecked),
        ("api",),
        ("tool-executor",),
        is_request=True,
    ),
    "subscribe": Channel(
        subjects.SUBSCRIBE,
        "Have a channel's service call an address.",
        (subscriptions.Subscribe, m.ServerChecked),
        ("api",),
        ("tool-executor",),
        is_request=True,
    ),
    "consent_start": Channel(
        subjects.CONSENT_START,
        "Where a person consents to an OAuth connection.",
        (consents.StartConsent, consents.ConsentStarted),
        ("api",),
        ("tool-executor",),
        is_request=True,
    ),
    "consent_finish": Channel(
        subjects.CONSENT_FINISH,
        "Exchange a consent's code for tokens, or ask the provider of single sign-on.",
        (consents.FinishConsent, consents.ConsentFinished, sso.AskProvider, sso.ProviderAnswer),
        ("api",),
        ("tool-executor",),
        is_request=True,
    ),
    "description_read": Channel(
        subjects.DESCRIPTION_READ,
        "Read and store the description of a connection's API.",
        (apis.ReadDescription, apis.DescriptionRead),
        ("api",),
        ("tool-executor",),
        is_request=True,
    ),
    "mail_check": Channel(
        subjects.MAIL_CHECK,
        "Whether an SMTP connection works, or mail an invitation through one.",
        (m.CheckServer, m.ServerChecked, invitations.MailInvitation, invitations.InvitationMailed),
        ("api",),
        ("approval",),
        is_request=True,
    ),
    "offer_list": Channel(
        subjects.OFFER_LIST,
        "What a tool, such as an MCP server, offers.",
        (m.ListOffers, m.OffersListed),
        _ENTRANCES,
        ("tool-executor",),
        is_request=True,
    ),
    "embeddings": Channel(
        subjects.EMBEDDINGS,
        "The embeddings of some texts.",
        (m.EmbedTexts, m.TextsEmbedded),
        ("tool-executor",),
        ("model-gateway",),
        is_request=True,
    ),
    "index": Channel(
        subjects.INDEX_DUE,
        "A file is waiting to be indexed.",
        (m.Message,),
        ("api", "tool-executor"),
        ("tool-executor",),
    ),
    "advanced": Channel(
        subjects.advanced("{run}"), "A run's log grew.", (m.RunAdvanced,), _ORCHESTRATOR, _ENTRANCES
    ),
    "answered": Channel(
        subjects.answered("{run}"),
        "A run ended, or has a response for its webhook.",
        (m.RunAnswered,),
        _ORCHESTRATOR,
        _ENTRANCES,
    ),
    "text": Channel(
        subjects.text("{run}"),
        "A piece of a model's reply.",
        (m.TextStreamed,),
        ("model-gateway",),
        _ENTRANCES,
    ),
    "text-asked": Channel(
        subjects.TEXT_ASKED,
        "A reader may have missed some of a model's reply. With `stop`, it is a request: the "
        "gateway ends that reply, and says what readers were sent.",
        (m.TextAsked, m.TextStopped),
        (*_ENTRANCES, *_ORCHESTRATOR),
        ("model-gateway",),
    ),
}

_HEADERS = {
    "traceparent": "The W3C trace context.",
    bus.ORG_HEADER: "The run's organisation.",
    bus.RUN_HEADER: "The run's id.",
    bus.BLOB_HEADER: "Set when the body is empty: the id of the stored blob that holds it.",
    "Nats-Msg-Id": f"A repeat within {bus.DEDUPLICATION_SECONDS} seconds is dropped.",
}


def asyncapi() -> Document:
    queued = {kind: bool(each.stream) for each in CHANNELS.values() for kind in each.messages}
    headers = {
        "type": "object",
        "properties": {
            name: {"type": "string", "description": text} for name, text in _HEADERS.items()
        },
        "required": ["traceparent", bus.ORG_HEADER, bus.RUN_HEADER],
    }
    messages = {
        kind.__name__: {"payload": _ref("components/schemas", kind.__name__)}
        | ({"headers": _ref("components/schemas", "WorkHeaders")} if has_headers else {})
        for kind, has_headers in queued.items()
    }
    schemas = _definitions(list(queued), "#/components/schemas/{model}")
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "Sabar", "version": version("sabar"), "description": subjects.__doc__},
        "defaultContentType": "application/json",
        "channels": {name: _channel(channel) for name, channel in CHANNELS.items()},
        "operations": {
            f"{service}.{action}.{name}": {
                "action": action,
                "channel": _ref("channels", name),
                "tags": [{"name": service}],
            }
            for name, channel in CHANNELS.items()
            for action, services in (("send", channel.senders), ("receive", channel.receivers))
            for service in services
        },
        "components": {"messages": messages, "schemas": schemas | {"WorkHeaders": headers}},
    }


def _channel(channel: Channel) -> Document:
    delivery = (
        f"Delivered at least once, from the JetStream stream {channel.stream}."
        if channel.stream
        else "The messages are in pairs: a request, and then its reply."
        if channel.is_request
        else "A hint, which may be lost."
    )
    names = [kind.__name__ for kind in channel.messages]
    parameters = {"parameters": {"run": {"description": "The run's id."}}}
    return {
        "address": channel.address,
        "description": f"{channel.description} {delivery}",
        "messages": {name: _ref("components/messages", name) for name in names},
    } | (parameters if "{run}" in channel.address else {})


def workflow_schema() -> Document:
    blocks = installed_blocks()
    definitions = _definitions([Workflow, *blocks.values()], "#/$defs/{model}")
    workflow = definitions.pop(Workflow.__name__)
    shared = definitions.pop(Node.__name__)["properties"]
    actions = [name for name, block in blocks.items() if issubclass(block, CalledBlock)]
    for name, block in blocks.items():
        settings = _settings(block, definitions.pop(block.__name__))
        own = {"type": {"const": name}} | settings["properties"]
        definitions[f"node.{name}"] = settings | {"properties": shared | own}
        if name in actions:
            definitions[f"action.{name}"] = settings | {"properties": own}
    definitions["Node"] = _by_type("node", list(blocks))
    definitions["Action"] = _by_type("action", actions)
    # Pydantic ties the values to the pattern of the keys, which would leave other keys unchecked.
    nodes = workflow["properties"]["nodes"]
    for pattern in nodes.pop("patternProperties"):
        nodes["propertyNames"]["pattern"] = pattern
    nodes["additionalProperties"] = _ref("$defs", "Node")
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **workflow,
        "title": "Sabar workflow",
        "$defs": definitions,
    }


def _settings(block: type[Block], schema: Document) -> Document:
    properties = schema["properties"]
    for name in block.templates():
        properties[name] = _or_placeholder(properties[name])
    for name, info in block.model_fields.items():
        if isinstance(info.validation_alias, AliasChoices):
            properties |= dict.fromkeys(map(str, info.validation_alias.choices), properties[name])
    if issubclass(block, WrappingTool):
        description = properties[block.action_setting]["description"]
        properties[block.action_setting] = _ref("$defs", "Action") | {"description": description}
    return schema | {"description": getdoc(block)}


def _or_placeholder(schema: Document) -> Document:
    noted = ("title", "description", "default", "x-editor")
    notes = {key: schema[key] for key in noted if key in schema}
    rules = {key: rule for key, rule in schema.items() if key not in notes}
    if rules in ({}, {"type": "string"}):
        return schema
    if "items" in rules:
        rules["items"] = _or_placeholder(rules["items"])
    return notes | {"anyOf": [rules, {"type": "string", "pattern": r"\{.+\}"}]}


def _by_type(kind: str, names: list[str]) -> Document:
    """With `if`, unlike `oneOf`, an editor reports only the mistakes against the named block."""
    return {
        "type": "object",
        "properties": {"type": {"enum": names}},
        "required": ["type"],
        "allOf": [
            {
                "if": {"properties": {"type": {"const": name}}, "required": ["type"]},
                "then": _ref("$defs", f"{kind}.{name}"),
            }
            for name in names
        ],
    }


def _definitions(models: list[type[BaseModel]], template: str) -> Document:
    _, schema = models_json_schema(
        [(model, "validation") for model in models], ref_template=template
    )
    definitions: Document = schema["$defs"]
    return definitions


def _ref(section: str, name: str) -> Document:
    return {"$ref": f"#/{section}/{name}"}


def documents() -> dict[str, Document]:
    return {
        "openapi.json": openapi(),
        "asyncapi.json": asyncapi(),
        "workflow.schema.json": workflow_schema(),
    }


if __name__ == "__main__":
    for file_name, content in documents().items():
        (FOLDER / file_name).write_text(json.dumps(content, indent=2) + "\n")
