"""OpenAI's API for transcriptions, also at Azure's route."""

import re

from openai.types.audio import Transcription, TranscriptionVerbose
from openai.types.audio.transcription_create_params import TranscriptionCreateParamsBase

from tests.support.provider import checks

OGG = b"OggS\x00\x02" + bytes(range(256)) * 8
SECONDS = 30
_PATH = r"/v1/audio/transcriptions|/openai/deployments/[^/]+/audio/transcriptions"
_SUFFIXES = ("flac", "m4a", "mp3", "mp4", "mpeg", "mpga", "oga", "ogg", "wav", "webm")


def is_for(request):
    return request.method == "POST" and re.fullmatch(_PATH, request.path)


async def read(request):
    """Give the form's fields, with the file as its name and bytes."""
    checks.require(request.content_type == "multipart/form-data", "Could not parse multipart form")
    checks.require("deployments" not in request.path or "api-version" in request.query, "Not found")
    form = {}
    async for part in await request.multipart():
        content = bytes(await part.read())
        form[part.name] = (part.filename, content) if part.filename else content.decode()
    for name in form:
        known = name.removesuffix("[]") in TranscriptionCreateParamsBase.__annotations__
        checks.require(known, f"Unknown parameter: '{name}'.")
    checks.require({"model", "file"} <= form.keys(), "you must provide a model and a file")
    checks.require(form["file"][0].rpartition(".")[2] in _SUFFIXES, "Invalid file format.")
    if not _is_whisper(form):
        checks.require(form.get("response_format", "json") == "json", "Invalid response_format.")
    if form["model"] in ("gpt-transcribe", "my-deployment"):
        checks.require("language" not in form, "Use 'languages' instead of 'language'.")
    else:
        checks.require("languages[]" not in form, "This model does not support 'languages'.")
    return form


def reply(form, text):
    if form.get("response_format") == "verbose_json":
        whole = TranscriptionVerbose(text=text, duration=SECONDS, language="english")
    elif _is_whisper(form) or form["model"] == "gpt-transcribe":
        whole = Transcription(text=text, usage={"type": "duration", "seconds": SECONDS})
    else:
        counts = {"input_tokens": 300, "output_tokens": 20, "total_tokens": 320}
        details = {"input_token_details": {"audio_tokens": 290, "text_tokens": 10}}
        whole = Transcription(text=text, usage={"type": "tokens", **counts, **details})
    return whole.model_dump(exclude_unset=True)


def _is_whisper(form):
    return form["model"].startswith("whisper")
