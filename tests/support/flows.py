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
    """An example's nodes, with settings changed per node."""
    nodes = source.read((EXAMPLES / f"{name}.yaml").read_text(), Limits()).data["nodes"]
    for node_id, settings in changes.items():
        nodes[node_id] = nodes.get(node_id, {}) | settings
    return nodes


def order_help(**changes):
    """Its webhook is at `orders`."""
    return example("order-help", **changes)


def question(order_id):
    return {"shop": "Acme", "order": order_id}


def look_up_then_answer(seen):
    """Asks for the order in the question, then repeats what the tool said."""
    if not seen.tool_results:
        return Call("lookup", {"id": json.loads(seen.user)["order"]})
    found = json.loads(seen.tool_results[-1])
    return Say(f"Order {found['id']} is {found['status']}.")


def answer_to(order_id):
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
