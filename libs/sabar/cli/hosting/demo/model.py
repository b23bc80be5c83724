"""Find a model that can call tools, for the demo."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from sabar.cli.common.client import Client
from sabar.cli.hosting.stack import Stack
from sabar.cli.local.models import DEMO_MODEL, ensure_model
from sabar.cli.local.ollama import OllamaServer, running_ollama, tool_models
from sabar.cli.local.progress import show_status
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

_OTHER_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
_FAMILIES = {"claude": "anthropic", "gemini": "gemini"}
_MAX_CANDIDATES = 10
# Google keeps listing the models that it has retired. These names follow the current ones.
_ALIAS = re.compile(r"gemini-[a-z-]+-latest")
# Lists do not say which models chat and call tools.
_OTHER_PURPOSE = re.compile(
    r"tts|audio|image|live|realtime|transcribe|embed|moderation|search|robotics|computer-use|"
    r"^gemma|^lyria|banana"
)


@dataclass(frozen=True)
class ModelChoice:
    name: str | None
    """None leaves the choice to the provider's list, as no name is built in for it."""
    connection: dict[str, str]
    is_guess: bool = False
    """Nobody asked for this name, and the provider may lack it."""


def choose_model(stack: Stack, asked: str | None, *, usual: str) -> ModelChoice:
    ollama = running_ollama()
    local = tool_models(ollama) if ollama else []
    key, address = os.getenv("OPENAI_API_KEY"), os.getenv("OPENAI_BASE_URL")
    if ollama and asked and {asked, f"{asked}:latest"} & set(local):
        return _from_ollama(ollama, asked)
    if "/" not in (asked or "") and (keyed := _from_another_key(asked, has_openai=bool(key))):
        return keyed
    # OpenAI's own names have no slash; those of other servers may.
    if key and (address or "/" not in (asked or "")):
        show_status("Using OPENAI_API_KEY, which is stored encrypted as a connection.")
        elsewhere = {"provider": "openai_compatible", "base_url": address} if address else {}
        connection = {"provider": "openai", "secret": key, **elsewhere}
        return ModelChoice(asked or usual, connection, is_guess=not asked)
    if ollama and local and not asked:
        return _from_ollama(ollama, local[0])
    if asked and "/" not in asked:
        raise SabarError(
            "model_not_found",
            f"No running Ollama has a model '{asked}' that calls tools, and no provider's key is "
            f"set. A model on Hugging Face is named with its owner, as in {DEMO_MODEL}",
        )
    server = OllamaServer(stack.folder)
    stack.supervisor.start(server)
    name = ensure_model(server.url, asked or DEMO_MODEL)
    return ModelChoice(name, {"provider": "ollama", "base_url": server.url})


def candidates(client: Client, connection: str, chosen: ModelChoice) -> Iterator[str]:
    """The models to try in turn, until the provider serves one. At least one."""
    if chosen.name is None:
        yield from _list_models(client, connection)
        return
    yield chosen.name
    if chosen.is_guess:
        with suppress(SabarError):  # The run has shown what is wrong.
            yield from (name for name in _list_models(client, connection) if name != chosen.name)


def is_unavailable(error: Json) -> bool:
    """Whether a run's error says that this key cannot use its model, though it may use another."""
    if error is None:
        return False
    from_provider = error["code"].startswith(("provider_", "rate_limited"))
    said = from_provider and re.search(r"\(HTTP 404\)|\blimit: 0\b", error["message"])
    return bool(said or error["code"] == "model_not_found")


def _list_models(client: Client, connection: str) -> list[str]:
    listed = list(client.items("connections", connection, "models", limit=500))
    able = [
        model
        for model in listed
        if model["capabilities"]["tools"] != "unsupported"
        and not _OTHER_PURPOSE.search(model["id"])
    ]
    if not listed:
        raise SabarError("model_not_found", "The provider lists no model. Name one with --model")
    return [model["id"] for model in sorted(able or listed, key=_preference)[:_MAX_CANDIDATES]]


def _preference(model: Json) -> tuple[bool, bool, float, bool]:
    """Rank a model: aliases first, then stable models, each from the cheapest."""
    name, price = model["id"], model["price"]
    cost = price["input"] + price["output"] if price else math.inf
    is_preview = bool(re.search(r"preview|-exp\b", name))
    return not _ALIAS.fullmatch(name), is_preview, cost, "lite" not in name


def _from_another_key(asked: str | None, *, has_openai: bool) -> ModelChoice | None:
    """Choose by the keys that are set. OpenAI's wins, unless the model asked for is another's."""
    keyed = [provider for provider, variable in _OTHER_KEYS.items() if os.getenv(variable)]
    maker = _FAMILIES.get((asked or "").partition("-")[0])
    if not keyed or (has_openai and maker not in keyed):
        return None
    provider = maker if maker in keyed else keyed[0]
    show_status(f"Using {_OTHER_KEYS[provider]}, which is stored encrypted as a connection.")
    return ModelChoice(asked, {"provider": provider, "secret": os.environ[_OTHER_KEYS[provider]]})


def _from_ollama(url: str, name: str) -> ModelChoice:
    show_status(f"Using {name} from the Ollama at {url}.")
    return ModelChoice(name, {"provider": "ollama", "base_url": url})
