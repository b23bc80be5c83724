"""`sabar demo`: the platform, a model and an example that has just run."""

import json
import shutil
import sys
import threading
from contextlib import suppress
from importlib.resources import files
from typing import Annotated

import typer

from sabar.cli.authoring.workflows import publish
from sabar.cli.common.client import Client
from sabar.cli.common.data_path import DEFAULT_PORT, default_data
from sabar.cli.common.output import show
from sabar.cli.hosting.demo.model import ModelChoice, candidates, choose_model, is_unavailable
from sabar.cli.hosting.demo.shop import shop
from sabar.cli.hosting.serve import Data, Port, announce
from sabar.cli.hosting.stack import run_stack
from sabar.cli.local.progress import show_status
from sabar.cli.runs.progress import follow, show_outcome
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine.definition import source

# The demo replaces what has these names, so they keep clear of the user's own.
_WORKFLOW = "demo-order-help"
_MODEL = "demo-model"
_SHOP = "demo-shop"
_QUESTION = {"shop": "Acme", "question": "Where is order A-1001?"}


def demo(
    data: Data = None,
    port: Port = DEFAULT_PORT,
    model: Annotated[
        str | None,
        typer.Option(
            help="A model of your provider or your Ollama, or OWNER/NAME on Hugging Face."
        ),
    ] = None,
) -> None:
    """Start the platform with a model, run an example, and stay up.

    The model comes from OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY, else from a running
    Ollama, else from Hugging Face.
    """
    packaged = files("sabar_examples") / "order-help.yaml"
    example = source.read(packaged.read_text("utf-8"), Limits()).data
    with (
        run_stack(data or default_data(), "127.0.0.1", port, 1, quiet=True) as stack,
        shop(stack.folder) as shop_url,
    ):
        chosen = choose_model(stack, model, usual=example["nodes"]["mini"]["model"])
        hook = run_example(stack.client, example, chosen, shop_url)

        show()
        announce(stack)
        again = json.dumps(_QUESTION).replace("A-1001", "A-1002")
        show(f"\nNext, in another terminal:\n  curl {stack.client.url}{hook} -d '{again}'")
        show(f"  {_command()} runs\n  {_command()} apply YOUR-WORKFLOW.yaml")
        threading.Event().wait()


def run_example(client: Client, example: Json, chosen: ModelChoice, shop_url: str) -> str:
    """Publish and run it on the first model that the provider serves. Gives its webhook's path."""
    _connect(client, _MODEL, chosen.connection)
    _connect(client, _SHOP, {"provider": "http", "base_url": shop_url})
    nodes = example["nodes"]
    nodes["hook"]["path"] = "demo/orders"
    nodes["lookup"]["block"]["connection"] = _SHOP
    for model in candidates(client, _MODEL, chosen):
        if model != chosen.name:
            show_status(f"Trying {model}; --model picks another.")
        nodes["mini"] |= {"connection": _MODEL, "model": model}
        text = json.dumps(example | {"name": _WORKFLOW}, indent=2)
        hook: str = publish(client, _WORKFLOW, text)["urls"][0]

        show(f"\nAsking {model}: {_QUESTION['question']}\n")
        run = client.call("POST", "workflows", _WORKFLOW, "runs", json={"input": _QUESTION})["id"]
        follow(client, run)
        ended = client.call("GET", "runs", run)
        if not is_unavailable(ended["error"]):
            break
    show_outcome(ended)
    return hook


def _connect(client: Client, name: str, connection: dict[str, Json]) -> None:
    with suppress(SabarError):
        client.call("DELETE", "connections", name)
    client.call("POST", "connections", json={"name": name, **connection})
    # Whoever runs the demo is the platform's administrator, and chose this address.
    if address := connection.get("base_url"):
        allowance = {"private": True, "http": address.startswith("http:")}
        client.call("PUT", "connections", name, "allowance", json=allowance)


def _command() -> str:
    return "sabar" if shutil.which("sabar") else sys.argv[0]
