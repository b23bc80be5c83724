"""Workflows and model scripts that many tests start from."""

import json
from pathlib import Path

from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from tests.support.provider import Call, Say

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
EXAMPLE = EXAMPLES / "order-help.yaml"


def example(name, **changes):
    """Load the nodes of a workflow in examples/, with settings changed per node."""
    nodes = source.read((EXAMPLES / f"{name}.yaml").read_text(), Limits()).data["nodes"]
    for node_id, settings in changes.items():
        nodes[node_id] = nodes.get(node_id, {}) | settings
    return nodes


def order_help(**changes):
    """The nodes of examples/order-help.yaml. Its webhook is at `orders`."""
    return example("order-help", **changes)


def question(order_id):
    """A request body for `order_help`."""
    return {"shop": "Acme", "order": order_id}


def look_up_then_answer(seen):
    """A model script: look up the order in the question, then repeat what the tool said."""
    if not seen.tool_results:
        return Call("lookup", {"id": json.loads(seen.user)["order"]})
    found = json.loads(seen.tool_results[-1])
    return Say(f"Order {found['id']} is {found['status']}.")


def answer_to(order_id):
    """What `look_up_then_answer` says of this order."""
    return f"Order {order_id} is shipped."


def one_step(**step):
    """A manual trigger and one node, `step`."""
    return {"start": {"type": "manual", "next": "step"}, "step": step}


def agent_with(**tools):
    """A manual trigger and an agent, `helper`, on the connection `openai`."""
    return {
        "start": {"type": "manual", "next": "helper"},
        "helper": {"type": "agent", "uses": {"model": "llm", "tools": list(tools)}},
        "llm": {"type": "chat_model", "connection": "openai", "model": "small-1"},
        **tools,
    }
