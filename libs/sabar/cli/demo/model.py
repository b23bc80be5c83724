"""Finding the demo a model that can call tools."""

import os
from dataclasses import dataclass

from sabar.cli.client import Client
from sabar.cli.local.models import DEMO_MODEL, ensure_model
from sabar.cli.local.ollama import OllamaServer, running_ollama, tool_models
from sabar.cli.local.progress import say
from sabar.cli.stack import Stack
from sabar.contracts.failures import SabarError

_OTHER_KEYS = {"anthropic": "ANTHROPIC_API_KEY", "gemini": "GEMINI_API_KEY"}
_FAMILIES = {"claude": "anthropic", "gemini": "gemini"}


@dataclass(frozen=True)
class Chosen:
    name: str | None
    """None leaves the choice to `cheapest_model`, as no name is built in for that provider."""
    connection: dict[str, str]


def choose_model(stack: Stack, asked: str | None, *, usual: str) -> Chosen:
    ollama = running_ollama()
    local = tool_models(ollama) if ollama else []
    key, address = os.getenv("OPENAI_API_KEY"), os.getenv("OPENAI_BASE_URL")
    if ollama and asked and {asked, f"{asked}:latest"} & set(local):
        return _from_ollama(ollama, asked)
    if "/" not in (asked or "") and (keyed := _from_another_key(asked, has_openai=bool(key))):
        return keyed
    # OpenAI's own names have no slash; those of other servers may.
    if key and (address or "/" not in (asked or "")):
        say("Using OPENAI_API_KEY, which is stored encrypted as a connection.")
        elsewhere = {"provider": "openai_compatible", "base_url": address} if address else {}
        return Chosen(asked or usual, {"provider": "openai", "secret": key, **elsewhere})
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
    return Chosen(name, {"provider": "ollama", "base_url": server.url})


def cheapest_model(client: Client, connection: str) -> str:
    listed = list(client.items("connections", connection, "models", limit=500))
    if not listed:
        raise SabarError("model_not_found", "The provider lists no model. Name one with --model")
    priced = [model for model in listed if model["price"]]
    best = min(priced, key=lambda m: m["price"]["input"] + m["price"]["output"], default=listed[0])
    say(f"Using {best['id']}; --model picks another.")
    return str(best["id"])


def _from_another_key(asked: str | None, *, has_openai: bool) -> Chosen | None:
    """OpenAI's key comes first, unless the model that was asked for is plainly another's."""
    keyed = [provider for provider, variable in _OTHER_KEYS.items() if os.getenv(variable)]
    maker = _FAMILIES.get((asked or "").partition("-")[0])
    if not keyed or (has_openai and maker not in keyed):
        return None
    provider = maker if maker in keyed else keyed[0]
    say(f"Using {_OTHER_KEYS[provider]}, which is stored encrypted as a connection.")
    return Chosen(asked, {"provider": provider, "secret": os.environ[_OTHER_KEYS[provider]]})


def _from_ollama(url: str, name: str) -> Chosen:
    say(f"Using {name} from the Ollama at {url}.")
    return Chosen(name, {"provider": "ollama", "base_url": url})
