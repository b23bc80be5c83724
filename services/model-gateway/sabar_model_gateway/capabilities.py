"""Refuse what a model is known not to support, and learn its capabilities from its calls."""

import asyncio
import re
from contextlib import suppress

import structlog
from pydantic_core import from_json

from sabar.contracts.failures import Failure, SabarError
from sabar.contracts.models import LISTING_SECONDS, Capability
from sabar.contracts.schemas import Schema
from sabar.contracts.transcript import ModelReply, ModelRequest
from sabar.runtime.hosting.outages import is_outage
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.connections import Connections
from sabar.runtime.storage.model_notes import ModelNotes, field_of
from sabar.sdk import ProviderTraits
from sabar_model_gateway.providers import Providers

log = structlog.get_logger()

_REFUSING = ("provider_rejected", "provider_unavailable")
_WORDS: dict[Capability, tuple[str, str]] = {
    "tools": ("tools", "unlink the agent's tools"),
    "json_schema": ("JSON Schema output", "unlink the output format"),
    "images": ("images", "turn `allow_images` off"),
}
# Narrow on purpose: a complaint about one schema or one image says nothing about the model.
_NAMES: dict[Capability, str] = {
    "tools": r"tools|tool (?:use|calling|calls)|function calling",
    "json_schema": r"json_schema|structured outputs?|output format|json mode|response_format type",
    "images": r"images|image (?:inputs?|content|input modality)|image_url|vision|multimodal \w+",
}
_REFUSALS = {
    capability: re.compile(
        rf"(?:not support|doesn't support|no endpoints found that support) (?:{names})(?:\.|$| for)"
        rf"|\b(?:{names})['`]? (?:is|are) (?:not supported|not enabled|unsupported|unavailable)"
        r"(?:\.| -| now| (?:with|by|for) (?:this |the )?models?\b)"
        rf"|\b(?:{names}) is only supported by certain models"
        rf"|missing data required for (?:{names})",
        re.IGNORECASE,
    )
    for capability, names in _NAMES.items()
}


def _needed(request: ModelRequest) -> list[Capability]:
    uses: dict[Capability, object] = {
        "tools": request.tools and not request.answer_only,
        "json_schema": request.output is not None,
        "images": request.images,
    }
    return [capability for capability, used in uses.items() if used]


def _unsupported(request: ModelRequest, capability: Capability, quote: str = "") -> SabarError:
    (thing, remedy), choice = _WORDS[capability], request.choice
    return SabarError(
        "unsupported_capability",
        f"Model '{choice.model}' on connection '{choice.connection}' does not support {thing}. "
        f"Choose another model, or {remedy}. If the provider has changed, test it again in "
        f"Connections (`sabar connections test {choice.connection}`){quote}",
    )


class CapabilityWatch:
    def __init__(self, connections: Connections, providers: Providers) -> None:
        self._providers = providers
        self._connections = connections
        self._writing: set[tuple[str, str, str, Capability, bool]] = set()

    async def check(
        self, org: str, request: ModelRequest, credentials: Credentials, notes: ModelNotes
    ) -> ModelNotes:
        """Raise if the request needs what the model lacks. Return the notes, perhaps updated."""
        model, needed = request.choice.model, _needed(request)
        # Some answer without a word about the images that their model cannot see.
        ignores = self._providers.traits(credentials).unseen_images == "ignored"
        support = notes.support(model, "images")
        in_doubt = request.images or (request.tool_images and support != "unsupported")
        if ignores and in_doubt and support != "confirmed":
            with suppress(SabarError, TimeoutError):
                notes = await self._look_up_images(org, model, credentials, notes)
        for capability in needed:
            if notes.support(model, capability) == "unsupported":
                raise _unsupported(request, capability)
        return notes

    async def _look_up_images(
        self, org: str, model: str, credentials: Credentials, notes: ModelNotes
    ) -> ModelNotes:
        async with asyncio.timeout(LISTING_SECONDS):
            listed = await self._providers.models(credentials)
        seeing = (each.id for each in listed if each.capabilities.images == "confirmed")
        if field_of(notes.connection, model) in (field_of(notes.connection, id) for id in seeing):
            await self._record(org, notes, model, "images", works=True)
        return await self._connections.note_list(org, notes, listed)

    async def succeeded(
        self,
        org: str,
        request: ModelRequest,
        notes: ModelNotes,
        traits: ProviderTraits,
        reply: ModelReply,
    ) -> None:
        """Record the capabilities that a reply proves."""
        model = request.choice.model
        for capability in _needed(request):
            is_news = notes.observed(model, capability) != "confirmed"
            if is_news and _proves(capability, request, reply, traits):
                await self._record(org, notes, model, capability, works=True)

    async def failed(
        self, org: str, request: ModelRequest, notes: ModelNotes, failure: Failure
    ) -> None:
        """Record a capability that the provider says the model lacks, and raise a clearer error."""
        if failure.code not in _REFUSING:
            return
        for capability in _needed(request):
            if found := _REFUSALS[capability].search(failure.message):
                await self._record(org, notes, request.choice.model, capability, works=False)
                raise _unsupported(request, capability, f'. It said: "{found[0].rstrip(".- ")}"')

    async def may_blame_images(
        self, org: str, request: ModelRequest, notes: ModelNotes, failure: Failure
    ) -> bool:
        """Whether a failed call is worth making again without its tools' images."""
        if not request.tool_images or failure.code not in _REFUSING:
            return False
        if _REFUSALS["images"].search(failure.message):
            await self._record(org, notes, request.choice.model, "images", works=False)
            return True
        return not failure.retryable

    async def _record(
        self, org: str, notes: ModelNotes, model: str, capability: Capability, *, works: bool
    ) -> None:
        finding = org, notes.connection.name, model, capability, works
        if finding in self._writing:
            return
        self._writing.add(finding)
        try:
            await self._connections.observe(org, notes.connection, model, capability, works=works)
        except Exception as error:
            # A later call learns it again. This one, which was paid for, must not be repeated.
            if not is_outage(error):
                log.exception("a model's capability was not recorded")
        finally:
            self._writing.discard(finding)


def _proves(
    capability: Capability, request: ModelRequest, reply: ModelReply, traits: ProviderTraits
) -> bool:
    """True if the reply shows that the model has a capability.

    Servers accept tools, schemas and images that they then ignore, so only their use counts.
    """
    if capability == "tools":
        return bool(reply.message.tool_calls)
    if capability == "images":
        return traits.unseen_images == "refused"
    if reply.schema_withheld or request.output is None:
        return False
    try:
        value = from_json(reply.message.text)
        return Schema(request.output).mismatch(value) is None
    except ValueError:
        return False
