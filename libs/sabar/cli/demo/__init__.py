"""`sabar demo`: the platform, a model and an example that has just run."""

import json
import shutil
import sys
import threading
from contextlib import suppress
from importlib.resources import files
from typing import Annotated

import typer

from sabar.cli.client import Client
from sabar.cli.demo.model import cheapest_model, choose_model
from sabar.cli.demo.shop import shop
from sabar.cli.following import follow, show_outcome
from sabar.cli.home import DEFAULT_PORT, default_data
from sabar.cli.output import show
from sabar.cli.serving import Data, Port, announce
from sabar.cli.stack import running
from sabar.cli.workflows import publish
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.engine import source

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
    nodes = example["nodes"]
    with (
        running(data or default_data(), "127.0.0.1", port, 1, quiet=True) as stack,
        shop(stack.folder) as shop_url,
    ):
        client = stack.client
        chosen = choose_model(stack, model, usual=nodes["mini"]["model"])
        _connect(client, _MODEL, chosen.connection)
        model = chosen.name or cheapest_model(client, _MODEL)
        _connect(client, _SHOP, {"provider": "http", "base_url": shop_url})
        nodes["hook"]["path"] = "demo/orders"
        nodes["mini"] |= {"connection": _MODEL, "model": model}
        nodes["lookup"]["block"]["connection"] = _SHOP
        text = json.dumps(example | {"name": _WORKFLOW}, indent=2)
        hook = publish(client, _WORKFLOW, text)["urls"][0]

        show(f"\nAsking {model}: {_QUESTION['question']}\n")
        run = client.call("POST", "workflows", _WORKFLOW, "runs", json={"input": _QUESTION})["id"]
        follow(client, run)
        show_outcome(client.call("GET", "runs", run))

        show()
        announce(stack)
        again = json.dumps(_QUESTION).replace("A-1001", "A-1002")
        show(f"\nNext, in another terminal:\n  curl {client.url}{hook} -d '{again}'")
        show(f"  {_command()} runs\n  {_command()} apply YOUR-WORKFLOW.yaml")
        threading.Event().wait()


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
