"""Import a Hugging Face model into Ollama, once."""

import hashlib
import re
from importlib.resources import files
from pathlib import Path
from typing import Any

import httpx

from sabar.cli.local.cache import fetch_lock
from sabar.cli.local.hugging_face import download_model
from sabar.cli.local.ollama import calls_tools, ollama_client, prune_model_store
from sabar.cli.local.progress import show_status, waiting_status
from sabar.contracts.failures import SabarError

DEMO_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_QUANTIZATION = "q8_0"
_REPO = re.compile(r"(\w[\w-]{0,79}/)?\w[\w.-]{0,79}", re.ASCII)
_CHATML_MARK = "<|im_start|>"
# Ollama says nothing while it converts and quantizes, which takes minutes for a large model.
_IMPORT_TIMEOUT = 3600.0


def ensure_model(ollama_url: str, repo: str = DEMO_MODEL) -> str:
    """Return the name that `repo` has in that Ollama, downloading and importing it if need be."""
    if not _REPO.fullmatch(repo):
        raise SabarError(
            "model_not_found",
            f"'{repo}' does not name a Hugging Face model. Write owner/model, as in {DEMO_MODEL}.",
        )
    name = f"{repo.lower()}:{_QUANTIZATION}"
    with ollama_client(ollama_url, _IMPORT_TIMEOUT) as client:
        if _template(client, name) is None:
            # One import at a time: each ends by deleting the files that no finished model uses.
            with fetch_lock("models"):
                if _template(client, name) is None:
                    _import(client, repo, name)
        _refresh_template(client, name)
        if not calls_tools(client, name):
            show_status(f"Ollama knows no tool format for {repo}: it can chat, but not call tools.")
    return name


def _template(client: httpx.Client, name: str) -> str | None:
    shown = client.post("/api/show", json={"model": name})
    return str(shown.json().get("template", "")) if shown.is_success else None


def _import(client: httpx.Client, repo: str, name: str) -> None:
    model_files = download_model(repo)
    # Any other prompt format is left to Ollama, which recognises the common ones.
    settings = _chatml_settings() if _uses_chatml(model_files) else {}
    try:
        with waiting_status(f"Importing {repo} into Ollama, once; this can take a few minutes"):
            digests = {file.name: _upload(client, file) for file in model_files}
            _create(client, name, {"files": digests, "quantize": _QUANTIZATION, **settings})
    finally:
        prune_model_store()


def _refresh_template(client: httpx.Client, name: str) -> None:
    """Give a model that an earlier Sabar imported the current template, keeping its weights."""
    imported, settings = _template(client, name) or "", _chatml_settings()
    if "<tool_call>[" in imported and imported != settings["template"]:
        _create(client, name, {"from": name, **settings})


def _uses_chatml(model_files: list[Path]) -> bool:
    return any(
        _CHATML_MARK in file.read_text("utf-8")
        for file in model_files
        if file.name in ("tokenizer_config.json", "chat_template.jinja")
    )


def _chatml_settings() -> dict[str, Any]:
    return {
        "template": files(__package__).joinpath("chatml_tools.gotmpl").read_text("utf-8"),
        # A repeat penalty would steer the model away from copying an id out of the question.
        "parameters": {"temperature": 0, "repeat_penalty": 1, "stop": [_CHATML_MARK, "<|im_end|>"]},
    }


def _upload(client: httpx.Client, file: Path) -> str:
    with file.open("rb") as content:
        digest = f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
        if not client.head(f"/api/blobs/{digest}").is_success:
            content.seek(0)
            _check(client.post(f"/api/blobs/{digest}", content=content), file.name)
    return digest


def _create(client: httpx.Client, name: str, settings: dict[str, Any]) -> None:
    _check(client.post("/api/create", json={"model": name, "stream": False, **settings}), name)


def _check(response: httpx.Response, subject: str) -> None:
    if response.is_error:
        raise SabarError(
            "model_unusable",
            f"Ollama could not import {subject}: {response.text.strip()}. Check the free disk "
            f"space, or name a chat model of a kind that Ollama supports, such as {DEMO_MODEL}.",
        )
