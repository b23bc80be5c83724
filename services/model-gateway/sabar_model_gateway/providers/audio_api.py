"""Transcribe speech with OpenAI's audio API, which other servers imitate."""

import re
from dataclasses import dataclass
from urllib.parse import quote

from sabar.blocks.transcribe import Transcription
from sabar.contracts.base import Json
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import Usage
from sabar.sdk import Upload, multipart
from sabar_model_gateway.providers import faults, json_fields
from sabar_model_gateway.providers.endpoint import Encoded, Endpoint
from sabar_model_gateway.providers.visible_text import well_formed
from sabar_model_gateway.providers.wire import JsonObject

_AZURE_VERSION = "2025-03-01-preview"
_OTHER_NAME = {"language": "languages[]", "languages[]": "language"}


@dataclass(frozen=True)
class Audio:
    """How much a model listened to, as far as its provider says."""

    seconds: float | None = None
    tokens: int = 0
    """Those of the input tokens that were sound."""


@dataclass(frozen=True)
class Transcript:
    text: str
    usage: Usage
    audio: Audio
    stated_cost: float | None


async def transcribe(
    endpoint: Endpoint, asked: Transcription, file: Upload, limits: Limits
) -> Transcript:
    fields = _fields(asked)
    while True:
        try:
            return _read(await _post(endpoint, fields, file, limits), endpoint)
        except faults.Fault as fault:
            if fault.code != "provider_rejected" or not _amend(fields, asked, fault.quote):
                raise


def _fields(asked: Transcription) -> dict[str, str]:
    model = asked.model.lower()
    fields = {
        "model": asked.model,
        # Only in this format do most servers of Whisper say how long the audio was.
        "response_format": "verbose_json" if "whisper" in model else "json",
        _language_field(asked): asked.language.strip(),
        "prompt": asked.hint,
    }
    return {name: value for name, value in fields.items() if value}


def _language_field(asked: Transcription) -> str:
    return "languages[]" if "gpt-transcribe" in asked.model.lower() else "language"


def _amend(fields: dict[str, str], asked: Transcription, refusal: str) -> bool:
    """Undo, once, what was guessed from the model's name. A deployment may have any name."""
    if fields["response_format"] != "json" and re.search("response_format|verbose_json", refusal):
        fields["response_format"] = "json"
        return True
    guessed = _language_field(asked)
    if guessed in fields and "languages" in refusal:
        fields[_OTHER_NAME[guessed]] = fields.pop(guessed)
        return True
    return False


async def _post(
    endpoint: Endpoint, fields: dict[str, str], file: Upload, limits: Limits
) -> JsonObject:
    url = f"{endpoint.base_url}/audio/transcriptions"
    if endpoint.cloud == "azure":  # Its v1 API does not find every deployment for audio.
        root, name = endpoint.base_url.removesuffix("/v1"), quote(fields["model"], safe="")
        url = f"{root}/deployments/{name}/audio/transcriptions?api-version={_AZURE_VERSION}"
    body = Encoded(*multipart([*fields.items(), ("file", file)]))
    refusal = limits.exceeded("max_value_bytes", "The transcript")
    return await endpoint.post(url, body, limits.max_value_bytes, refusal)


def _read(reply: JsonObject, endpoint: Endpoint) -> Transcript:
    if reply.get("error"):
        raise faults.from_event(reply)
    if not isinstance(reply.get("text"), str):
        raise faults.bad_reply()
    used = json_fields.mapping(reply.get("usage"))
    usage = Usage(
        input_tokens=json_fields.count(used.get("input_tokens") or used.get("prompt_tokens")),
        output_tokens=json_fields.count(used.get("output_tokens") or used.get("completion_tokens")),
    )
    seconds = used.get("seconds") or used.get("prompt_audio_seconds") or reply.get("duration")
    details = json_fields.mapping(used.get("input_token_details"))
    sound = json_fields.count(details.get("audio_tokens", usage.input_tokens))
    audio = Audio(_amount(seconds), min(sound, usage.input_tokens))
    text = endpoint.credentials.scrub(well_formed(reply["text"])).strip()
    return Transcript(text, usage, audio, _amount(used.get("cost")))


def _amount(value: Json) -> float | None:
    """Some servers write a number as text."""
    try:
        return amount if 0 <= (amount := float(value)) < 1e9 else None
    except (TypeError, ValueError, OverflowError):
        return None
