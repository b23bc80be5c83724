"""The set-up guide of each channel's trigger, and registering its address with its service."""

import asyncio
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from fastapi import Request
from pydantic import TypeAdapter, ValidationError

from sabar.blocks.base import Catalog
from sabar.blocks.settings import ConnectionOf, UrlPath
from sabar.blocks.triggers.channel import ChannelTrigger
from sabar.blocks.triggers.push import PushTrigger
from sabar.contracts import subjects
from sabar.contracts.base import Contract, Json, UserInput
from sabar.contracts.connections import Connection
from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.messages import ServerChecked
from sabar.contracts.pages import Page
from sabar.contracts.polls import PollStatus
from sabar.contracts.servers import CHECK_SECONDS
from sabar.contracts.subscriptions import Subscribe
from sabar.engine.definition import source
from sabar.runtime.connections.documents import unconfirmed_warning
from sabar.runtime.connections.kinds import Kind, installed_kinds, kind_of
from sabar.runtime.messaging.rpc import NETWORK_POOL, ask
from sabar.runtime.storage.channel_refusals import RefusedRequest, last_refusal
from sabar.runtime.storage.polls.timers import poll_statuses
from sabar.runtime.storage.workflows import Release, Workflows
from sabar.sdk import ChannelKind
from sabar_api.public_addresses import address_warnings, check_may_register, trigger_base
from sabar_api.routing import Caller, api_router
from sabar_api.translation import reader
from sabar_api.wiring import (
    TheAudit,
    TheBus,
    TheCatalog,
    TheConnections,
    TheSettings,
    TheSummaries,
    TheTriggerUrl,
    TheWorkflows,
)

router = api_router("workflows")

_PATH: TypeAdapter[str] = TypeAdapter(UrlPath)


class ChannelSetup(Contract):
    node: str
    service: str
    """Such as Slack."""
    connection: str | None
    """None until the draft names a connection that exists."""
    url: str | None
    """The address that the service must call. None if the trigger has no path, or polls."""
    steps: list[str]
    snippet: str | None
    """Text to paste at the service, such as an app's manifest."""
    warnings: list[str]
    error: Failure | None
    """Why the trigger can take no message, even if its connection's test passes."""
    published: Literal["yes", "changed", "no"]
    """`changed` means that the published trigger has another connection or path."""
    can_register: bool
    """Sabar can tell the service the address itself."""
    last_message_at: datetime | None
    refused: RefusedRequest | None
    """The last request refused or ignored, unless a message came or the connection changed."""
    poll: PollStatus | None
    """Of the published trigger, if it polls."""


class Registration(UserInput):
    node: str


class Registered(Contract):
    url: str | None
    """None if the trigger polls, so that the service now calls no address."""
    checked: list[str]
    unchecked: list[str]


@dataclass(frozen=True)
class _DraftTrigger:
    """What a draft says of a channel's trigger, which may be far from valid yet."""

    node: str
    kind: Kind
    connection: str | None
    route: str | None
    is_exclusive: bool
    """Its service gives each message to one listener, unlike a mailbox."""


@router.get("/workflows/{name}/channels")
async def list_channels(
    workflows: TheWorkflows,
    connections: TheConnections,
    summaries: TheSummaries,
    catalog: TheCatalog,
    settings: TheSettings,
    trigger_url: TheTriggerUrl,
    request: Request,
    caller: Caller,
    name: str,
) -> Page[ChannelSetup]:
    """How to set up each channel's trigger in the draft, and how far that has come."""
    org, base = caller.org, trigger_base(trigger_url, settings, request)
    document = await workflows.get(org, name)
    release = await workflows.release(document) if document.get("published") else None
    draft = await asyncio.to_thread(source.read, document["draft"], settings)
    generation, items = document.get("generation", 0), []
    for each in _triggers_in(draft.data.get("nodes"), catalog, await connections.providers(org)):
        kind, url = each.kind, _url(base, org, each.route)
        shown = url or f"https://…/hooks/{org}/…"
        last = await summaries.received.last_at(org, name, generation, each.node)
        warnings = address_warnings(base) if each.route else []
        if each.connection and each.is_exclusive:
            warnings += await _rival_warnings(workflows, org, each.connection, (name, each.node))
        stored = await connections.get(org, each.connection) if each.connection else None
        if stored and stored.vouches_for_people is False:
            warnings.append(unconfirmed_warning(stored.name))
        if refused := last_refusal(document, each.node):
            changed = await connections.changed_at(org, each.connection) if each.connection else 0
            refused = refused if refused.at.timestamp() > max(last or 0, changed or 0) else None
        setup = ChannelSetup(
            node=each.node,
            service=kind.title,
            connection=each.connection,
            url=url,
            steps=[_say(kind, step).replace("{url}", shown) for step in kind.setup_steps],
            snippet=kind.setup_snippet(url) if url else None,
            warnings=warnings,
            error=_missing_secret(kind, stored) if stored else None,
            published=_published(each, release),
            can_register=_can_register(kind),
            last_message_at=last,
            refused=refused,
            poll=poll_statuses(document, time.time()).get(each.node),
        )
        items.append(setup)
    return Page(items=items, next=None)


@router.post("/workflows/{name}/channels/register")
async def register_channel(
    workflows: TheWorkflows,
    connections: TheConnections,
    bus: TheBus,
    audit: TheAudit,
    settings: TheSettings,
    trigger_url: TheTriggerUrl,
    request: Request,
    caller: Caller,
    name: str,
    asked: Registration,
) -> Registered:
    """Have the service call a published trigger's address or, if the trigger polls, none.

    It takes the place of any address that the service had for that connection.
    """
    org, base = caller.org, trigger_base(trigger_url, settings, request)
    release = await workflows.release(await workflows.get(org, name, {"draft": 0}))
    trigger = release.plan.triggers.get(asked.node)
    if not (isinstance(trigger, ChannelTrigger) and (connection := trigger.channel_connection())):
        message = f"The published version has no channel's trigger '{asked.node}'"
        raise SabarError("not_found", message)
    kind = kind_of(stored := await connections.get(org, connection))
    if not _can_register(kind):
        message = "This service takes its address only by hand. Follow the set-up guide"
        raise SabarError("wrong_connection", message)
    if trigger.route() and base is None:
        raise SabarError("invalid_setting", address_warnings(base)[0])
    if url := _url(base, org, trigger.route()):
        check_may_register(caller, stored, trigger_url, settings)
    wanted = Subscribe(org=org, connection=connection, url=url)
    async with audit.recording(org, caller, "connection.subscribed", connection, {"url": url}):
        answer = await ask(
            bus, NETWORK_POOL, subjects.SUBSCRIBE, wanted, ServerChecked, CHECK_SECONDS + 10
        )
    rivals = await _rival_warnings(workflows, org, connection, (name, asked.node))
    doubts = (*answer.unchecked, *(address_warnings(base) if url else ()), *rivals)
    return Registered(
        url=url,
        checked=[_say(kind, each) for each in answer.checked],
        unchecked=[_say(kind, each) for each in doubts],
    )


async def _rival_warnings(
    workflows: Workflows, org: str, connection: str, own: tuple[str, str]
) -> list[str]:
    """Name the other published triggers of a connection. `own` is a workflow and a node."""
    warnings = []
    for workflow in await workflows.using(org, "connections", connection):
        name, plan = workflow["name"], await workflows.plan_if_loadable(workflow)
        warnings += [
            f"The trigger '{node}' of the workflow '{name}' uses this connection too, and only "
            "one of them can get its messages. Give each a bot of its own"
            for node, trigger in (plan.triggers.items() if plan else ())
            if isinstance(trigger, ChannelTrigger)
            and trigger.channel_connection() == connection
            and (name, node) != own
        ]
    return warnings


def _triggers_in(
    nodes: Json, catalog: Catalog, providers: Mapping[str, str]
) -> Iterator[_DraftTrigger]:
    for id_, node in nodes.items() if isinstance(nodes, dict) else ():
        block = catalog.get(str(node.get("type"))) if isinstance(node, dict) else None
        if not (block and issubclass(block, ChannelTrigger)):
            continue
        # The first connection that it names is the one that messages come through.
        for setting, field in block.model_fields.items():
            markers = (each for each in field.metadata if isinstance(each, ConnectionOf))
            fitting = [p for each in markers for p in each.providers if p in installed_kinds()]
            if fitting:
                name = str(node.get(setting))
                exists = providers.get(name) in fitting
                kind = installed_kinds()[providers[name] if exists else fitting[0]]
                route = _route(block, node) if issubclass(block, PushTrigger) else None
                is_exclusive = issubclass(block, PushTrigger)
                yield _DraftTrigger(id_, kind, name if exists else None, route, is_exclusive)
                break


def _route(block: type[PushTrigger], node: Json) -> str | None:
    with suppress(ValidationError):
        return block.route_to(_PATH.validate_python(node.get("path")))
    return None


def _url(base: str | None, org: str, route: str | None) -> str | None:
    if base is None or route is None:
        return None
    prefix, _, path = route.partition("/")
    return f"{base}/{prefix}/{org}/{path}"


def _published(draft: _DraftTrigger, release: Release | None) -> Literal["yes", "changed", "no"]:
    trigger = release.plan.triggers.get(draft.node) if release else None
    if not isinstance(trigger, ChannelTrigger):
        return "no"
    named = [getattr(trigger, setting) for setting in trigger.connections()]
    return "yes" if draft.connection in named and trigger.route() == draft.route else "changed"


def _missing_secret(kind: Kind, stored: Connection) -> Failure | None:
    for field in kind.secrets_to_receive if issubclass(kind, ChannelKind) else ():
        if field not in stored.secrets:
            name = _say(kind, kind.model_fields[field].title or field)
            message = f"The trigger can take no message until its connection's '{name}' is set"
            return Failure(code="invalid_setting", message=message)
    return None


def _can_register(kind: Kind) -> bool:
    return issubclass(kind, ChannelKind) and kind.subscribe is not ChannelKind.subscribe


def _say(kind: Kind, sentence: str) -> str:
    """In the reader's language. A plug-in's kind brings its own translations."""
    translator = reader.get()
    return kind.translations.get(translator.language, {}).get(sentence) or translator.say(sentence)
